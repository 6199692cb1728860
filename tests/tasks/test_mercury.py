import sys

import pytest

from cds.errors import UserError
from cds.selection.measurers import Annotated
from cds.tasks.mercury_records import parse_record
from tests.helpers import read_lines, write_lines
from tests.tasks.files import (
    STARTER_CODE,
    SUM_PROGRAM,
    build_mercury_row,
    build_solution,
    write_mercury,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


def test_scraping_artifacts_are_removed():
    solutions = [
        {"runtime": "100ms", "solution": SUM_PROGRAM + "  # slow"},
        {"runtime": "2ms", "solution": build_solution("print numbers")},
        {
            "runtime": "3ms",
            "solution": build_solution("return sum(numbers[i] for i in xrange(len(numbers)))"),
        },
        {"runtime": "N/A", "solution": SUM_PROGRAM + "  # unknown"},
        {
            "runtime": "20ms",
            "solution": "import math\n" + SUM_PROGRAM.replace("    ", " \xa0 \xa0"),
        },
    ]
    scraped = {
        "pretty_content": [],
        "prompt": f"\n[\x1b[33m7\x1b[0m] Add up\n\n{STARTER_CODE}",
        "test_cases": "None",
    }
    example, tests = parse_record("", build_mercury_row(7, solutions=solutions, **scraped))
    assert (example.question, example.solution, tests) == (
        "Add up list 7.",
        f"import math\n{SUM_PROGRAM}",
        None,
    )
    assert example.metadata["starter_code"] == STARTER_CODE.rstrip()


def test_difficulty_orders_by_level_then_acceptance_rate():
    easiest_first = [
        ("Easy", "80.0%"),
        ("Easy", "9.5%"),
        ("Medium", "90.0%"),
        ("Hard", "50.1%"),
        ("Hard", "50.0%"),
    ]
    difficulties = Annotated().measure(
        [parse_record("", build_mercury_row(1, *pair))[0] for pair in easiest_first]
    )
    assert difficulties == sorted(set(difficulties))


def test_invalid_row_error_has_its_location():
    with pytest.raises(UserError, match="Row 3 is not a Mercury task"):
        parse_record("Row 3", build_mercury_row(1, "Impossible"))


def test_select_score_and_evaluate_actions(cds, tmp_path, capsys):
    data = ["dataset=mercury", f"dataset.path={write_mercury(tmp_path / 'data')}"]
    [selected] = cds(*data, "action=select", "k=1", "limit=1", "seeds=0")
    [line] = read_lines(selected.directory / "prompts.jsonl")
    block = (
        "### Question: Add up list {}.\n### Code Prompt:\n"
        + STARTER_CODE.rstrip()
        + "\n### Code Completion:"
    )
    demonstration_id, question_id = (
        name.removeprefix("add-up-") for name in (line["demonstrations"][0], line["id"])
    )
    assert (
        line["prompt"]
        == f"{block.format(demonstration_id)}\n{SUM_PROGRAM}\n\n{block.format(question_id)}"
    )

    answers = [
        f"\n{SUM_PROGRAM}\n\n### Question: next",
        build_solution("return 1 // 0"),
        "No idea.",
    ]
    lines = [{"id": f"add-up-{number}", "completion": text} for number, text in enumerate(answers)]
    [scored] = cds(
        *data, "action=score", f"completions={write_lines(tmp_path / 'answers.jsonl', lines)}"
    )
    assert scored.metrics.scores["pass"].mean == pytest.approx(100 / 3)
    assert "Failures: 1 exception, 1 syntax error." in capsys.readouterr().out
    assert read_lines(scored.directory / "samples.jsonl")[1]["error"].startswith(
        "ZeroDivisionError"
    )

    [run] = cds(*data, "k=2")
    assert (run.record.identity.temperature, run.metrics.scores["beyond"].mean) == (0.2, 0)
    assert "has no test cases" in cds.get_error(*data, "dataset.test_split=train")
