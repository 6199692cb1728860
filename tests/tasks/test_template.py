import pytest

from cds.errors import UserError
from tests.helpers import create_example, create_template


def test_prompt_never_ends_in_a_space():
    prompt = create_template(
        question="Q: {question}\nA: ", response="{answer}\n### Extracted Answer: {answer}"
    ).render_prompt([create_example(1)], create_example(2))
    assert prompt.as_text() == "Q: question 1\nA: 1\n### Extracted Answer: 1\n\nQ: question 2\nA:"


def test_literal_braces_are_preserved():
    prompt = create_template(question=r"Use \boxed{}. {question}").render_prompt(
        [], create_example(1, question="{answer} {0}")
    )
    assert prompt.as_text() == r"Use \boxed{}. {answer} {0}"


def test_single_stop_string_is_not_split():
    assert create_template(stop="END").stop.strings == ("END",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" The Question is hard.\n\nSo ### Question aside", None),
        (" x\n### Extracted Answer: 12", None),
        (" x\n### Extracted Answer:\n", None),
        (" x\n### Extracted Answer: 12\nmore", " x\n### Extracted Answer: 12"),
        (" x\n### Extracted Answer:\n12\nmore", " x\n### Extracted Answer:\n12"),
        (" x\n### Question: y\n### Extracted Answer: 12\n", " x"),
    ],
)
def test_completion_is_truncated_at_the_stop_condition(text, expected):
    end = create_template().stop.find_end(text)
    assert (None if end is None else text[:end]) == expected


@pytest.mark.parametrize(
    "overrides",
    [
        {"question": "{question} {answer}"},
        {"question": "{qestion}"},
        {"response": "{answer}"},
        {"stop": [""]},
    ],
)
def test_invalid_template_is_rejected(overrides):
    with pytest.raises(UserError, match=r"dataset\.template"):
        create_template(**overrides)
