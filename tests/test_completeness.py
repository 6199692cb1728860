"""A run directory counts the rows that it leaves out, and a rerun restores its files."""

import pytest

from tests.tasks.files import build_math_row, write_csv, write_math

HEADER = ["question", "answer", "difficulty"]
JOB = ["retriever=random", "k=2", "seeds=0"]


def test_left_out_rows_and_unplaced_examples_are_counted(cds, tmp_path, capsys):
    rows = [[f"q{n}", "a", n if n < 4 else ""] for n in range(10)]
    train = write_csv(tmp_path / "train.csv", [HEADER, *rows, rows[0], ["q1", "b", 1]])
    test = write_csv(tmp_path / "test.csv", [HEADER, ["r", "a", 1]])
    job = [*JOB, "dataset=custom", f"dataset.train={train}", f"dataset.test={test}"]
    [run] = cds(*job)
    assert run.record.to_dict()["left_out_rows"] == {"pool": {"repeated_question": 2}}
    assert run.record.unplaced_examples == 6
    summary = capsys.readouterr().out
    assert "2 repeated question" in summary and "6 of 10 pool examples have no" in summary

    write_csv(test, [HEADER, *[["r", "a", 1]] * 4])
    assert cds(*job) == []
    assert cds.read_runs()[0].record.left_out_rows["questions"] == {"repeated_question": 3}
    [uniform] = cds(*job, "selector=uniform", "order=easy_to_hard")
    assert uniform.record.unplaced_examples is None


def test_math_problems_without_an_answer_are_counted(cds, tmp_path):
    path = write_math(tmp_path / "math", [build_math_row("algebra", 8) | {"solution": "Clear."}])
    [run] = cds(*JOB, "action=select", "dataset=math", f"dataset.path={path}")
    assert run.record.to_dict()["left_out_rows"] == {"pool": {"no_boxed_answer": 1}}


@pytest.mark.parametrize("action", ["evaluate", "select"])
def test_a_truncated_examples_file_is_rewritten(cds, action):
    [run] = cds(*JOB, f"action={action}")
    path = run.directory / "examples.jsonl"
    expected = path.read_bytes()
    for length in (len(expected) - 9, expected.index(b"\n") + 1, 0):
        path.write_bytes(expected[:length])
        cds(*JOB, f"action={action}")
        assert path.read_bytes() == expected
