"""The model-labelled replies in cases/, graded through `action=score`."""

import logging
from pathlib import Path

import pytest

from cds import cli
from cds.runs.metrics import group_by
from tests.helpers import read_lines, write_lines

CASES_DIRECTORY = Path(__file__).with_name("cases")
MATH_CASES = [
    {
        "answer_type": "math",
        "has_solutions": True,
        "answer": pair["gold"],
        "completion": f"So.\n### Extracted Answer: {pair['answer']}",
        "correct": pair["correct"],
    }
    for pair in read_lines(CASES_DIRECTORY / "math_answers.jsonl")
]
CASES_BY_DATASET = group_by(
    read_lines(CASES_DIRECTORY / "extraction.jsonl") + MATH_CASES,
    lambda case: (case["answer_type"], case["has_solutions"], tuple(case.get("labels", ()))),
)


@pytest.mark.parametrize(("answer_type", "has_solutions", "labels"), CASES_BY_DATASET)
def test_each_case_gets_its_verdict(tmp_path, monkeypatch, answer_type, has_solutions, labels):
    monkeypatch.setattr(logging.root, "handlers", [])  # Hydra replaces them.
    cases = CASES_BY_DATASET[answer_type, has_solutions, labels]
    rows = [
        {"id": index, "question": f"q{index}", "work": "So.", "answer": case["answer"]}
        | ({"options": case["choices"]} if answer_type == "choice" else {})
        for index, case in enumerate([*cases, *({"answer": label} for label in labels)])
    ]
    replies = [{"id": index, "completion": case["completion"]} for index, case in enumerate(cases)]
    data = write_lines(tmp_path / "data.jsonl", rows)
    overrides = [f"dataset.train={data}", f"dataset.test={data}", "dataset.decimal_separator=point"]
    overrides += [f"dataset.answer_type={answer_type}", f"output_dir={tmp_path / 'outputs'}"]
    overrides += [f"completions={write_lines(tmp_path / 'replies.jsonl', replies)}"]
    if has_solutions:
        overrides.append("dataset.solution=work")
    if answer_type == "choice":
        overrides += ["dataset.choices=options", "dataset.answer_is=letter"]
    cli.main(["dataset=custom", "action=score", "wandb.mode=disabled", *overrides])

    [samples_path] = tmp_path.glob("outputs/*/samples.jsonl")
    verdicts = {int(sample["id"]): sample["correct"] for sample in read_lines(samples_path)}
    assert [case for index, case in enumerate(cases) if verdicts[index] != case["correct"]] == []
