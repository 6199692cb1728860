"""The real selectors' demonstrations, answered by a stand-in model with their majority label."""

from statistics import mode

import numpy as np
import pytest

from cds.report.answers import create_answer
from cds.report.comparison_tables import format_verdict
from cds.report.observations import has_shared_draw
from cds.report.statistics import Scores, estimate_difference
from cds.selection.demonstrations import Strategy
from cds.selection.measurers import Annotated
from cds.selection.retrievers import Fixed, Random
from cds.selection.selectors import Curriculum, Hardest, TopK
from tests.helpers import create_example
from tests.report.records import compare_runs, create_sample, write_run

# The subject is the label, split 70 to 30.
POOL = [create_example(f"p{i:03}", i % 7, subject=i % 10 < 7) for i in range(200)]
QUESTIONS = [create_example(f"q{i:03}", subject=i % 10 < 7) for i in range(200)]


class SharedPrefix:
    """A plug-in whose first demonstration is drawn once for each seed."""

    def select(self, queries, pool, k, seed):
        others = [example for example in pool if example is not pool[seed]]
        return [[pool[seed], *rest] for rest in TopK(Random()).select(queries, others, k - 1, seed)]


def simulate_samples(selector, seeds):
    samples = []
    for case in Strategy(selector).select_cases(QUESTIONS, POOL, 5, seeds):
        prediction = mode(example.metadata["subject"] for example in case.demonstrations)
        scores = {"accuracy": float(prediction == case.question.metadata["subject"])}
        ids = [example.id for example in case.demonstrations]
        samples.append(create_sample(case.seed, case.question.id, scores, demonstrations=ids))
    return samples


def simulate_scores(retriever, seeds):
    samples = simulate_samples(TopK(retriever), seeds)
    values = np.reshape([100.0 * sample.correct for sample in samples], (3, -1))
    return Scores(values, seeds, has_shared_draw(samples))


def write_simulated_run(output_dir, name, selector, seeds):
    samples = simulate_samples(selector, seeds)

    def get_sample(seed, index):
        return samples[seeds.index(seed) * len(QUESTIONS) + index]

    return write_run(
        output_dir,
        f"selector={name} seeds=[{','.join(map(str, seeds))}]",
        QUESTIONS,
        lambda *key: get_sample(*key).scores,
        lambda *key: {"demonstrations": get_sample(*key).demonstrations},
        pool=POOL,
    )


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]])
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (TopK(Random()), False),
        (Curriculum(Annotated(), Random()), False),
        (TopK(Fixed()), True),
        (Hardest(Annotated()), True),
        (SharedPrefix(), True),
    ],
)
def test_a_shared_draw_is_detected_from_the_demonstrations(selector, expected, seeds):
    assert has_shared_draw(simulate_samples(selector, seeds)) is expected


def test_a_set_that_no_seed_changes_is_no_draw_and_unknown_sets_may_be_one():
    for demonstrations, expected in ((["a", "b"], False), (None, True)):
        samples = [
            create_sample(seed, question.id, {"accuracy": 1}, demonstrations=demonstrations)
            for seed in range(3)
            for question in QUESTIONS
        ]
        assert has_shared_draw(samples) is expected


def test_fixed_and_uniform_are_rarely_told_apart_when_equal_by_construction():
    p_values = []
    for seeds in np.arange(90).reshape(-1, 3).tolist():
        scores = [simulate_scores(retriever, seeds) for retriever in (Fixed(), Random())]
        p_values.append(estimate_difference(*scores).compute_p_value())
    assert np.mean(np.less(p_values, 0.05)) <= 0.07


def test_one_seed_of_a_fixed_set_gets_no_verdict(tmp_path):
    selectors = {"fixed": TopK(Fixed()), "uniform": TopK(Random())}
    runs = [write_simulated_run(tmp_path, *item, seeds=[0]) for item in selectors.items()]
    [group] = compare_runs(runs)
    assert "one seed is one draw" in format_verdict(group.comparisons[0])
    assert dict(create_answer(group).findings)["Not tested"].startswith("Fixed set. ")
