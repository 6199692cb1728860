"""Synthetic datasets in the formats of MATH, ARC and Mercury."""

import csv
import json

import pyarrow
import pyarrow.parquet

from cds.tasks.math_loader import SUBJECTS
from tests.helpers import write_lines


def write_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def build_math_row(subject, number, level=None):
    return {
        "problem": f"In {subject}, what is ${number} + {number}$?",
        "level": f"Level {level or 1 + number % 5}",
        "type": subject,
        "solution": f"First $\\boxed{{{number}}}$.\n\nTwice that is $\\boxed{{{2 * number}}}$.",
    }


def write_math(directory, extra_train_rows=()):
    card = ["---", "configs:"]
    for subject in SUBJECTS:
        card += [f"- config_name: {subject}", "  data_files:"]
        (directory / subject).mkdir(parents=True)
        for split, numbers in (("train", range(5)), ("test", range(10, 12))):
            rows = [build_math_row(subject, number) for number in numbers]
            rows += extra_train_rows if (subject, split) == ("algebra", "train") else []
            pyarrow.parquet.write_table(
                pyarrow.Table.from_pylist(rows), directory / subject / f"{split}-0.parquet"
            )
            card += [f"  - split: {split}", f"    path: {subject}/{split}-*"]
    (directory / "README.md").write_text("\n".join([*card, "---", ""]))
    return directory


def write_arc(directory):
    data_directory = directory / "ARC-V1-Feb2018-2" / "ARC-Challenge"
    for split, count in (("Train", 14), ("Dev", 2), ("Test", 3)):
        rows, csv_lines = [], ["questionID,AnswerKey,schoolGrade,question,category"]
        for number in range(count):
            labels = "1234" if number == 0 else "ABCD"
            choices = [
                {"label": label, "text": f"rock {index}"} for index, label in enumerate(labels)
            ]
            question = {"stem": f"Which rock is in {split} box {number}?", "choices": choices}
            rows.append({"id": f"{split}_{number}", "question": question, "answerKey": labels[1]})
            csv_lines.append(
                f'{split}_{number},{labels[1]},{3 + number % 7},"Which rock, really?",{split}'
            )
        write_lines(data_directory / f"ARC-Challenge-{split}.jsonl", rows)
        (data_directory / f"ARC-Challenge-{split}.csv").write_text("\n".join(csv_lines) + "\n")
    return directory


SUM_PROGRAM = "class Solution:\n    def total(self, numbers):\n        return sum(numbers)"
STARTER_CODE = (
    "class Solution(object):\n    def total(self, numbers):\n"
    '        """\n        :rtype: int\n        """\n        \n'
)
IDENTITY_CONVERTER = "def convert_offline(case):\n    return case"
EQUALITY_CHECKER = (
    "def evaluate_offline(inputs, outputs, expected):\n    return outputs == expected"
)


def build_mercury_row(number, difficulty="Easy", acceptance_rate="50.0%", **overrides):
    source = {
        "content": f"<p>Add up list <code>{number}</code>.</p>",
        "stats": json.dumps({"acRate": acceptance_rate}),
    }
    return {
        "slug_name": f"add-up-{number}",
        "meta_info": {"data": {"question": source}},
        "difficulty": difficulty,
        "pretty_content": [f"Add up list {number}."],
        "solutions": [{"runtime": "30ms", "solution": SUM_PROGRAM}],
        "prompt": STARTER_CODE,
        "convert_offline": IDENTITY_CONVERTER,
        "evaluate_offline": EQUALITY_CHECKER,
        "entry_point": "total",
        "test_cases": json.dumps([{"input": [[1, 2, number]], "expected": 3 + number}]),
    } | overrides


def write_mercury(directory):
    (directory / "data").mkdir(parents=True)
    table = pyarrow.Table.from_pylist([build_mercury_row(number) for number in range(3)])
    pyarrow.parquet.write_table(table, directory / "data/eval-00000-of-00001.parquet")
    levels = ["Easy", "Medium", "Hard"]
    train = [
        build_mercury_row(n, levels[n % 3], f"{n}.5%", test_cases="None") for n in range(10, 20)
    ]
    write_lines(directory / "train.jsonl", train)
    return directory


def build_solution(*lines):
    return "class Solution:\n    def total(self, numbers):\n" + "".join(
        f"        {line}\n" for line in lines
    )
