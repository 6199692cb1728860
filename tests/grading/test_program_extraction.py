import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.grading.programs.extraction import extract_program, parse_module
from tests.tasks.files import STARTER_CODE, SUM_PROGRAM

HELPERS = "import math\n\n@cache\ndef helper():\n    return 1\n\nclass Box:\n    pass\n\nLIMIT = 3"
PROGRAM = f"{HELPERS}\n\n{SUM_PROGRAM}\n\nMOD = 7\n\ndef later():\n    return 2"


@pytest.mark.parametrize(
    "completion",
    [
        f"\n{PROGRAM}\n\n",
        f" {PROGRAM}",
        PROGRAM.replace("\n", "\r\n"),
        f"Here's my answer (in Python):\n```python\n{PROGRAM}\n```\nIt's O(n).\n```\nclass Solution: pass\n```",
        f"Sure: ```python\n{PROGRAM}```",
        f"```\n{PROGRAM}",
        f"{PROGRAM}\n```\nDone.",
        f"[PYTHON]\n{PROGRAM}\n[/PYTHON]",
        "1. The code:\n   ```py\n"
        + "".join(f"   {line}\n" for line in PROGRAM.split("\n"))
        + "   ```",
        f"First the helpers:\n```\n{HELPERS}\n```\nThen:\n```\n{PROGRAM.removeprefix(HELPERS).lstrip()}\n```",
        f"We don't need much.\n\n{PROGRAM}\n\nThis works, since it's a sum.\n    Really.",
        f"{PROGRAM}\n\nExplanation\nTime: O(n)",
        f"{PROGRAM}\n\nmine = Solution()\nassert mine.total([]) == 1",
        f"{PROGRAM}\n\nprint(later(",
    ],
)
def test_program_is_extracted_without_surrounding_text(completion):
    assert extract_program(completion, STARTER_CODE) == PROGRAM


@pytest.mark.parametrize(
    "completion",
    [
        "Use this:\n```python\ndef total(self, numbers):\n    return sum(numbers)\n```",
        "\n        whole = sum(numbers)\n        return whole",
        "whole = sum(numbers)\n        return whole",
        "```\nif numbers:\n    return sum(numbers)\n```",
    ],
)
def test_method_or_body_completes_the_starter_code(completion):
    namespace = {}
    exec(extract_program(completion, STARTER_CODE), namespace)
    assert namespace["Solution"]().total([1, 2]) == 3


@pytest.mark.parametrize(
    "earlier",
    [
        STARTER_CODE,
        f"{STARTER_CODE}\n        pass",
        SUM_PROGRAM.replace("sum(", "max("),
        "class Solution:\n    def (",
    ],
)
def test_the_final_solution_is_preferred_to_a_draft_or_the_starter_code(earlier):
    final = f"```python\n{SUM_PROGRAM}\n```"
    for completion in (
        f"```python\n{earlier}\n```\nNow:\n{final}",
        f"<think>\n{earlier}\n</think>\n{final}",
    ):
        assert extract_program(completion, STARTER_CODE) == SUM_PROGRAM
    assert extract_program(f"<think>\n{final}", STARTER_CODE) is None


@pytest.mark.parametrize("indentation", ["", " " * 4, " " * 8])
def test_a_method_with_a_helper_method_needs_no_class_line(indentation):
    lines = [
        "    return self.add(numbers)",
        "",
        "def add(self, numbers):",
        "    return sum(numbers)",
    ]
    completion = "\n".join(["def total(self, numbers):", *(indentation + line for line in lines)])
    namespace = {}
    exec(extract_program(completion, STARTER_CODE), namespace)
    assert namespace["Solution"]().total([1, 2]) == 3


def test_syntax_error_inside_the_class_is_kept():
    invalid_program = f"{SUM_PROGRAM}\n    def other(self:\n"
    assert extract_program(invalid_program, STARTER_CODE) == invalid_program.strip()


@pytest.mark.parametrize("completion", ["", "Sorry", "I cannot return an answer."])
def test_prose_gives_no_program(completion):
    assert extract_program(completion, STARTER_CODE) is None


@given(
    st.lists(
        st.sampled_from(
            ["class Solution:", "```", "\n", "    ", "\t", "x = (", "pass", "'", "\0", "\f", "#"]
        )
    )
)
def test_any_text_gives_a_program_or_none(tokens):
    program = extract_program("".join(tokens), STARTER_CODE)
    assert program is None or "class Solution" in program or parse_module(program)
