from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from cds.errors import UserError
from cds.generation.local import Local
from cds.selection.measurers import (
    Complexity,
    Length,
    Steps,
    describe_measurer,
    measure_difficulties,
)
from cds.types import Completion
from tests import tiny
from tests.helpers import create_example, create_job


def test_steps_are_sentences_or_lines():
    solutions = ["It is 2.5 m.", "First add. Then $x=1.$ Done!\n\n1 + 1 = 2\n"]
    assert Steps().measure([replace(create_example(0), solution=text) for text in solutions]) == [
        1,
        4,
    ]


def test_without_solutions_complexity_uses_the_question_and_length_raises():
    pool = [
        replace(create_example(0, question=text), solution="")
        for text in ("Why?", "Why is the sky blue?")
    ]
    short, long = Complexity().measure(pool)
    assert short < long
    with pytest.raises(UserError, match="measurer=complexity"):
        Length().measure(pool)


def test_a_nan_difficulty_is_rejected():
    class NanMeasurer:
        def measure(self, examples):
            return [float("nan")]

    with pytest.raises(UserError, match="not NaN"):
        measure_difficulties(NanMeasurer(), [create_example(0)])


def test_spearman_correlation_uses_only_labelled_examples():
    pool = [create_example(index, level) for index, level in enumerate([1, 2, 3, 4, None])]
    assert describe_measurer("mine", [1, 30, 20, 40, 0], pool) == pytest.approx(
        {"name": "mine", "labelled": 4, "spearman": 0.8}
    )
    assert describe_measurer("mine", [1] * 5, pool)["spearman"] is None


def measure_pool(cds, *overrides):
    job = create_job(*cds.build_arguments("dataset.train_size=6", *overrides))
    pool = job.data.load_pool()
    return job, pool, job.create_strategy().measurer.measure(pool)


def test_loss_matches_transformers_and_is_cached(cds, model_directory, monkeypatch):
    job, pool, losses = measure_pool(cds, "measurer=loss")
    network, tokenizer = AutoModelForCausalLM.from_pretrained(model_directory), tiny.tokenizer()
    for pool_example, loss in zip(pool, losses, strict=True):
        question, response = job.task.prompt([pool_example], pool_example).demonstrations[0]
        tokens = torch.tensor([tokenizer.encode(question + response)])
        start = len(tokenizer.encode(question))
        labels = tokens.masked_fill(torch.arange(tokens.shape[1]) < start, -100)
        assert loss == pytest.approx(
            network(tokens, labels=labels).loss.item() * (tokens.shape[1] - start), rel=1e-4
        )
    monkeypatch.delattr(Local, "generate")
    assert measure_pool(cds, "measurer=loss")[2] == losses


def test_failure_rate_counts_wrong_attempts(cds, monkeypatch):
    def generate(_, requests):
        """Answers correctly only at difficulty 1."""
        for index, request in enumerate(requests):
            [pool_example] = [
                candidate for candidate in pool if candidate.question in request.prompt.question
            ]
            assert pool_example.question not in str(request.prompt.demonstrations)
            answer = pool_example.answer if pool_example.metadata["difficulty"] == 1 else "-1"
            yield index, Completion(f" So.\n### Extracted Answer: {answer}", "stop", 9)

    pool = measure_pool(cds)[1]
    monkeypatch.setattr(Local, "generate", generate)
    assert measure_pool(cds, "measurer=failure_rate")[2] == [
        float(candidate.metadata["difficulty"] > 1) for candidate in pool
    ]


def test_the_report_lists_each_measurers_rank_correlation(cds, capsys):
    cds("-m", "action=select", "measurer=steps,random", "retriever=random", "seeds=0")
    assert "Spearman" in capsys.readouterr().out
    cds("action=report")
    rows = (cds.output_dir / "report/measurers.csv").read_text().splitlines()[1:]
    control, steps = (float(row.split(",")[-1]) for row in rows)
    assert abs(control) < 0.25 and steps > 0.8
