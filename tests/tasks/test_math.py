from dataclasses import replace

import pytest

from cds.errors import UserError
from cds.tasks.math import Math
from cds.tasks.math_loader import SUBJECTS
from tests.helpers import create_template
from tests.tasks.files import build_math_row, write_math


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    irregular_rows = [
        build_math_row("algebra", 7, level="?"),
        build_math_row("algebra", 8) | {"solution": r"It is $\boxed{}$."},
    ]
    return Math(
        create_template(), "unused", write_math(tmp_path_factory.mktemp("math"), irregular_rows)
    )


def test_rows_become_examples(task):
    train = {example.question: example for example in task.load("train")}
    assert len(train) == 5 * len(SUBJECTS) + 1
    example = train["In geometry, what is $3 + 3$?"]
    assert (example.answer, example.metadata) == ("6", {"subject": "geometry", "difficulty": 4})
    assert train["In algebra, what is $7 + 7$?"].metadata["difficulty"] is None


def test_prompt_matches_the_paper(task):
    first, second = task.load("test")[:2]
    assert task.prompt([first], second).as_text() == (
        "### Question: In algebra, what is $10 + 10$?\n"
        "### Solution: First $\\boxed{10}$.\n\nTwice that is $\\boxed{20}$.\n"
        "### Extracted Answer: 20\n\n"
        "### Question: In algebra, what is $11 + 11$?\n"
        "### Solution:"
    )


@pytest.mark.parametrize(
    ("completion", "prediction"),
    [
        ("\\boxed{3}\n### Extracted Answer: 20", "20"),
        ("\\boxed{3} or \\boxed{20}", None),
        ("\\boxed{3}, so \\boxed{20}", "20"),
        ("It is 20.", "20"),
        ("Add 5 to 20.", None),
    ],
)
def test_prediction_is_the_last_commitment(task, completion, prediction):
    score = task.score(task.load("test")[0], completion)
    assert (score.prediction, score.correct) == (prediction, prediction is not None)


def test_a_solution_that_boxes_each_part_accepts_the_whole_list(task):
    example = replace(task.load("test")[0], solution="\\boxed{3} and \\boxed{20}", answer="20")
    replies = ("\\boxed{20, 3}", "\\boxed{20}", "\\boxed{3}")
    assert [task.score(example, reply).correct for reply in replies] == [True, True, False]


def test_missing_directory_or_corrupt_file_is_reported(tmp_path):
    with pytest.raises(UserError, match=r"no directory .*algebra\. Set dataset\.path"):
        Math(create_template(), "unused", tmp_path).load("test")
    (write_math(tmp_path) / "geometry/test-0.parquet").write_text("truncated")
    with pytest.raises(UserError, match=r"Cannot read the test split of .*geometry"):
        Math(create_template(), "unused", tmp_path).load("test")
