import operator
import re
from collections import Counter

from cds.tasks.demo import Demo
from tests.helpers import create_template

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def test_problems_are_distinct_balanced_and_correct():
    task = Demo(create_template(), 1000, 1000)
    examples = task.load("train") + task.load("test")
    assert len({example.normalised_question for example in examples}) == 2000
    assert Counter(example.metadata["difficulty"] for example in examples) == dict.fromkeys(
        range(1, 6), 400
    )
    for example in examples:
        total, *operands = map(int, re.findall(r"\d+", example.question))
        for sign, operand in zip(
            re.findall(r"\d ([-+*/]) \d", example.solution), operands, strict=True
        ):
            total = OPERATORS[sign](total, operand)
        assert total == int(example.answer)
