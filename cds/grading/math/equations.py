"""Read an equation that is given where the gold answer is a value."""

import re

_LIST_SEPARATOR = re.compile(r"[,;]|\b(?:and|or)\b")
_GROUP = re.compile(r"\([^()]*\)")
_SUBSCRIPT_OR_ARGUMENT = re.compile(r"_(?:\{[^{}]*\}|\d+)|(?<=[a-zA-Z])(?:\^\{-1\})?\([^()]*\)")
_UNIT_WORD = re.compile(r"(?<=\d) [a-z]{3,}\b")


def split_equation(answer: str) -> tuple[str, str] | None:
    """Return the last two sides of `a = b = c`. None for a list, such as `x = 1, x = 2`."""
    *left_sides, right_side = re.split(r"(?<![<>!])=", answer)
    if not left_sides or any(
        _LIST_SEPARATOR.search(_GROUP.sub("", side)) for side in left_sides[1:]
    ):
        return None
    return _UNIT_WORD.sub("", left_sides[-1]).strip(), right_side.strip()


def is_quantity_name(left_side: str, right_side: str) -> bool:
    """True for `x`, `f(2)`, `a_1 + b` or `Total`, and false for `x^2`, `2x + 1` or `x + y` = 0."""
    name = _SUBSCRIPT_OR_ARGUMENT.sub("", left_side)
    is_implicit_equation = right_side == "0" and re.search("[-+]", name)
    return not (re.search(r"[\d^]", name) or is_implicit_equation)
