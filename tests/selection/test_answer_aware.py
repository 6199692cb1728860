import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cds.errors import UserError
from cds.selection.answer_aware.features import AnswerShapes
from cds.selection.answer_aware.model import ShapeModel
from cds.selection.answer_aware.retriever import AnswerAware
from cds.selection.answer_aware.ridge import RidgeRegression
from cds.selection.demonstrations import Strategy
from cds.selection.measurers import Complexity
from cds.selection.pool import Pool
from cds.selection.retrievers import Similarity
from cds.selection.selectors import Curriculum, TopK
from cds.types import Example

TOPICS = ["ducks swim ponds", "trains leave stations", "bakers sell rolls", "cats chase mice"]
SLOT_BY_CUE = {"by": "artist", "in": "city", "at": "time", "for": "guest"}


def create_examples(count, seed):
    """One word decides the answer's shape, and the other words decide a question's similarity."""
    rng = random.Random(seed)
    examples = []
    for index in range(count):
        cue, name = rng.choice(list(SLOT_BY_CUE)), "".join(rng.choices("bcdfghjk", k=6))
        question = f"{' '.join(rng.sample(TOPICS, 3))} {cue} {name}"
        answer = json.dumps({SLOT_BY_CUE[cue]: name})
        examples.append(Example(f"{seed}-{index:03}", question, "", answer))
    return Pool(examples)


POOL, QUERIES = create_examples(120, 0), create_examples(20, 1)


def compute_shape_accuracy(cases):
    return np.mean(
        [
            json.loads(example.answer).keys() == json.loads(case.question.answer).keys()
            for case in cases
            for example in case.demonstrations
        ]
    )


@pytest.fixture(scope="module")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def retriever(encoder_directory, cache_dir):
    return AnswerAware(str(encoder_directory), cache_dir)


def test_retrieved_answers_have_the_required_shape(retriever, encoder_directory, cache_dir):
    def evaluate_selector(selector):
        return compute_shape_accuracy(Strategy(selector).select_cases(QUERIES, POOL, 5, [0]))

    nearest = Similarity(str(encoder_directory), cache_dir, vectors="sentence")
    assert evaluate_selector(TopK(nearest)) < 0.6
    assert evaluate_selector(TopK(retriever)) > 0.95
    assert evaluate_selector(Curriculum(Complexity(), retriever)) > 0.9


def test_a_ranking_ignores_the_querys_answer_and_the_other_queries(retriever):
    expected = retriever.retrieve(QUERIES, POOL, 8, 0)
    blind = [replace(query, answer="", solution="x") for query in QUERIES[3:6]]
    assert retriever.retrieve(blind, POOL, 8, 0) == expected[3:6]


def test_a_query_that_is_in_the_pool_does_not_benefit_from_its_stored_answer():
    """The first 120 answers are predictable, so the model is in use. The others are coin flips."""
    rng = np.random.default_rng(0)
    questions = [example.question for example in POOL] + [f"item {n}" for n in range(100)]
    answers = [example.answer for example in POOL] + rng.choice(["yes", "no"], 100).tolist()
    embeddings = rng.normal(size=(220, 256)).astype(np.float32) / 16
    model = ShapeModel(questions, answers, embeddings)

    def compute_accuracy(leave_out):
        matches = []
        for row in range(120, 220):
            query = model.pool.features.select_rows([row])
            shape = model.predict_shape(query, row if leave_out else None)
            scores = model.score_candidates(query, shape, model.pool)
            scores[row] = -np.inf
            matches.append(answers[scores.argmax()] == answers[row])
        return np.mean(matches)

    assert compute_accuracy(leave_out=False) > 0.95
    assert compute_accuracy(leave_out=True) < 0.65


def test_the_retriever_leaves_out_a_respaced_copy_of_a_pool_question(retriever, monkeypatch):
    own_rows, predict_shape = [], ShapeModel.predict_shape

    def record_own_row(model, query, own_row):
        own_rows.append(own_row)
        return predict_shape(model, query, own_row)

    monkeypatch.setattr(ShapeModel, "predict_shape", record_own_row)
    copy = Example("copy", POOL[7].question.upper().replace(" ", "  "), "", "")
    retriever.retrieve([copy, QUERIES[0]], POOL, 3, 0)
    assert own_rows == [7, None]


def test_unpredictable_answers_leave_the_ranking_to_question_similarity():
    rng = np.random.default_rng(1)
    embeddings = rng.normal(size=(120, 16)).astype(np.float32) / 4
    letters = rng.choice(list("ABCD"), 120).tolist()
    model = ShapeModel([example.question for example in POOL], letters, embeddings)
    assert not model.mixture.any()


@pytest.mark.parametrize("answers", [["same"] * 8, [""] * 8, list("12345678"), ["a", "b"], ["a"]])
def test_degenerate_pools_give_finite_scores(retriever, answers):
    pool = [Example(str(n), "?" * (n + 1), "", answer) for n, answer in enumerate(answers)]
    for scores in retriever.score_candidates([QUERIES[0], pool[0]], pool):
        assert len(scores) == len(pool) and np.isfinite(scores).all()


def test_copied_words_do_not_change_a_shape():
    questions = ["Ann offered pie", "Bob rolled a cake", "Cy slept", "Di sang"]
    shapes = AnswerShapes(questions, ["offer(Ann, pie)", "roll(Bob, cake)", "Cy!", "Di!"])
    cosines = shapes.compute_cosines(shapes.rows, shapes.expand_row(shapes.rows[0].toarray()))
    assert cosines == pytest.approx([1, 1, -1, -1], abs=1e-5)


def test_a_solution_target_needs_solutions(encoder_directory, cache_dir):
    retriever = AnswerAware(str(encoder_directory), cache_dir, target="solution")
    with pytest.raises(UserError, match=r"retriever.target=solution needs worked solutions"):
        retriever.retrieve(QUERIES, POOL, 1, 0)


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_ridge_regression_equals_its_definition_with_and_without_a_row(seed):
    rng = np.random.default_rng(seed)
    features = (rng.normal(size=(15, 10)) * (rng.random((15, 10)) < 0.6)).astype(np.float32)
    targets = rng.normal(size=(15, 3)).astype(np.float32)
    sparse, dense = csr_array(features[:, :6]), features[:, 6:]
    ridge = RidgeRegression(sparse, dense, csr_array(targets), 0.5)
    for start, own_targets in [(0, None), (1, targets[0])]:
        x, y = features[start:], targets[start:]
        expected = features[0] @ np.linalg.solve(x.T @ x + 0.5 * np.eye(10), x.T @ y)
        actual = ridge.predict_targets(sparse[:1], dense[0], own_targets)
        assert actual == pytest.approx(expected, abs=2e-3)
