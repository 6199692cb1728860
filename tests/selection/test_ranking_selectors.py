"""The selectors that start from a shortlist, their order, and the truncation of their prompts."""

import logging

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from cds.errors import UserError
from cds.generation.local import Local
from cds.generation.model import Model
from cds.pipeline.generation import CachedGenerator
from cds.pipeline.question_loss import ModelQuestionScorer
from cds.selection.cached_prefix import CachedPrefix
from cds.selection.cone import Cone
from cds.selection.demonstrations import Strategy
from cds.selection.local_curriculum import LocalCurriculum
from cds.selection.measurers import Annotated
from cds.selection.order import AsSelected, ByDifficulty
from cds.selection.selectors import TopK
from tests.helpers import create_example, create_template, read_lines, write_lines
from tests.selection.test_selectors import get_ids
from tests.test_cli import run_python

POOL = [create_example(index, difficulty=index % 4) for index in range(40)]
QUERY = create_example("query")
AS_SELECTED = AsSelected()


class InPoolOrder:
    def retrieve(self, queries, candidates, n, seed):
        return [list(range(n))] * len(queries)


def select_ids(selector, k, pool=POOL, query=QUERY, order=AS_SELECTED):
    [case] = Strategy(selector, order).select_cases([query], pool, k, [0])
    return list(map(int, get_ids(case.demonstrations)))


def test_as_selected_keeps_the_selectors_order():
    assert select_ids(TopK(InPoolOrder()), 6) == [0, 1, 2, 3, 4, 5]
    assert select_ids(TopK(InPoolOrder()), 6, order=None) != [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("difficulties", "expected"),
    [
        ([1, 1, 2, 2, 3, 3, 9], [4, 2, 0]),
        ([1, 1, 1, 1, 1, 2, 9], [5, 1, 0]),
        ([1, 1, 1, 1, 1, 1, 9], [2, 1, 0]),
        ([None] * 6 + [9], [2, 1, 0]),
    ],
)
def test_local_cds_spreads_difficulties_within_the_neighborhood(difficulties, expected):
    pool = [create_example(index, difficulty) for index, difficulty in enumerate(difficulties)]
    assert select_ids(LocalCurriculum(Annotated(), InPoolOrder()), 3, pool) == expected


@given(st.integers(3, 39), st.integers(0, 99))
def test_a_cached_prefix_is_shared_under_every_order(k, seed):
    selector = CachedPrefix(InPoolOrder(), retrieved=2)
    queries = [QUERY, create_example("other"), *POOL[::8]]
    [block] = selector.select([QUERY], POOL, k, seed)
    block = block[:-2]
    for order in (None, ByDifficulty(Annotated()), AsSelected()):
        for case in Strategy(selector, order).select_cases(queries, POOL, k, [seed]):
            prefix, suffix = case.demonstrations[:-2], case.demonstrations[-2:]
            assert prefix == block or case.question in block
            best = [example for example in POOL if example not in [*prefix, case.question]][:2]
            assert sorted(get_ids(suffix)) == sorted(get_ids(best))
            dropped = [case.demonstrations[index] for index in case.drop_order]
            assert dropped == [*prefix[::-1], *best[::-1]]


def test_an_invalid_drop_order_is_an_error():
    class Invalid(TopK):
        def get_drop_order(self, k):
            return [0] * k

    with pytest.raises(UserError, match="each index from 0 to 2"):
        select_ids(Invalid(InPoolOrder()), 3)


def test_cone_ranks_by_the_models_likelihood_of_the_question(model_directory, tmp_path):
    model, template = Model(str(model_directory)), create_template()
    generator = CachedGenerator(Local(model), model, tmp_path)
    scorer = ModelQuestionScorer(template.render_prompt, model, generator.complete_requests)
    network = AutoModelForCausalLM.from_pretrained(model_directory)

    @torch.inference_mode()
    def compute_loss(demonstration):
        prompt = template.render_prompt([demonstration], QUERY)
        tokens = torch.tensor(model.tokenizer.encode(prompt.as_text()))
        count = len(model.tokenizer.encode(prompt.question, add_special_tokens=False))
        logits = network(tokens[None]).logits[0, -count - 1 : -1]
        return float(torch.nn.functional.cross_entropy(logits, tokens[-count:], reduction="sum"))

    expected = list(map(compute_loss, POOL[:8]))
    too_long = create_example("long", question="z " * 2000)
    pairs = [(example, QUERY) for example in [*POOL[:8], too_long]]
    assert scorer.compute_question_losses(pairs) == pytest.approx([*expected, torch.inf], abs=1e-2)
    generator.backend.generate = None  # The likelihoods are stored.
    best_first = sorted(range(8), key=expected.__getitem__)
    assert select_ids(Cone(scorer, InPoolOrder(), shortlist=8), 3) == best_first[2::-1]


def read_prompts(runs):
    [run] = runs
    return read_lines(run.directory / "prompts.jsonl")


@pytest.mark.parametrize(
    ("retriever", "limit", "is_by_relevance"),
    [
        ("bm25", "max_prompt_tokens=600", True),
        ("bm25", "model.window=606", True),
        ("similarity", "max_prompt_tokens=600", True),
        ("similarity", "model.window=606", False),
        ("random", "max_prompt_tokens=600", False),
    ],
)
def test_truncation_drops_the_least_relevant_except_in_the_papers_protocol(
    cds, retriever, limit, is_by_relevance
):
    arguments = ["action=select", "seeds=0", "selector=kate", f"retriever={retriever}"]
    rankings = read_prompts(cds(*arguments, "order=as_selected", "k=2"))
    prompts = read_prompts(cds(*arguments, limit, "k=20"))
    assert all(prompt["dropped"] and 400 < prompt["prompt_tokens"] <= 600 for prompt in prompts)
    keeps_best = [
        set(prompt["demonstrations"]) >= set(ranking["demonstrations"])
        for prompt, ranking in zip(prompts, rankings, strict=True)
    ]
    assert all(keeps_best) == is_by_relevance


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["selector=coverage", "retriever=bm25"], "Use retriever=bertscore"),
        (["selector=cached_prefix"], "k=5 leaves no shared block"),
        (["max_prompt_tokens=3"], "Increase max_prompt_tokens=3"),
        (["max_prompt_tokens=0"], "max_prompt_tokens=0 is not valid"),
    ],
)
def test_invalid_settings_are_explained(cds, arguments, message):
    assert message in cds.get_error(*arguments)


def test_a_run_is_labelled_by_its_retriever_and_identified_by_its_budget(cds):
    arguments = [
        "action=select",
        "selector=cds_local",
        "retriever=bm25",
        "max_prompt_tokens=null,999",
    ]
    runs = cds("-m", *arguments, "k=2")
    assert {run.record.identity.max_prompt_tokens for run in runs} == {None, 999}
    assert {run.record.labels["selector"] for run in runs} == {"cds_local_bm25"}


def test_bm25_logs_nothing_under_an_applications_log_handler():
    program = f"""
import logging, cds
logging.basicConfig(level={logging.INFO})
rows = [dict(question=f"question {{n}}", answer="1", difficulty=n) for n in range(9)]
print(len(cds.Demonstrations(rows, retriever="bm25").select("question")))
"""
    process = run_python(["-c", program])
    assert (process.stdout, process.stderr) == ("5\n", "")


def test_the_presets_read_their_authors_files(cds, tmp_path):
    (tmp_path / "authors").mkdir()
    for split, rows in [("train", range(8)), ("test", range(8, 11))]:
        lines = [f"query {n},intent_{n % 2}\n" for n in rows]
        (tmp_path / f"authors/{split}.csv").write_text("".join(["text,category\n", *lines]))
        problems = [{"question": f"{n} + 1?", "answer": f"Add.\n#### {n + 1}"} for n in rows]
        write_lines(tmp_path / f"gsm8k/{split}.jsonl", problems)
        records = [
            {"text": f"query {n}", "label": n % 2, "label_text": f"intent_{n % 2}"} for n in rows
        ]
        write_lines(tmp_path / f"hub/{split}.jsonl", records)
    for name, directory, answers in [
        ("banking77", "authors", {"intent_0", "intent_1"}),
        ("banking77", "hub", {"intent_0", "intent_1"}),
        ("gsm8k", "gsm8k", set(map(str, range(1, 12)))),
    ]:
        source = [f"dataset={name}", f"dataset.path={tmp_path / directory}"]
        cds.run(*source, "action=select", "selector=uniform", "k=8")
        [run] = [run for run in cds.read_runs() if run.record.labels["dataset"] == name]
        assert {line["answer"] for line in read_lines(run.directory / "examples.jsonl")} == answers
