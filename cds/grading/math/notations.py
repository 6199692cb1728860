"""Compare notations that sympy would parse as arithmetic.

Each comparison returns None if its notation does not apply.
"""

import re

_CHOICE_LETTERS = re.compile(r"\(?\s*[A-Z]\s*\)?(?:\s*,\s*[A-Z])*")
_LETTER_AND_TEXT = re.compile(r"\(?\s*([A-Z])\s*[).:]\s+(?!.*\([A-Z]\)).+")
_WORDS = re.compile(r"[a-zA-Z]{3,}(?: [a-zA-Z\d]+)*")
_CLOCK_TIME = re.compile(r"(?i)0?(\d{1,2})(?:(:\d\d)|(?= ?[ap]\.?m)) ?(?:([ap])\.?m)?")
_NUMERAL = re.compile(r"(-?[\dA-F.]+)(?: ?_ ?(\d+)| base (\d+))?")


def compare_special_notations(gold: str, answer: str) -> bool | None:
    for compare in (_compare_letters, _compare_words, _compare_clock_times, _compare_numerals):
        verdict = compare(gold, answer)
        if verdict is not None:
            return verdict
    return None


def _compare_letters(gold: str, answer: str) -> bool | None:
    if not _CHOICE_LETTERS.fullmatch(gold):
        return None
    letter_and_text = _LETTER_AND_TEXT.fullmatch(answer)
    words = re.findall(r"\w+", re.sub(r"\band\b", "", answer).upper())
    letters = [letter_and_text[1]] if letter_and_text else words
    return sorted(letters) == sorted(re.findall("[A-Z]", gold))


def _compare_words(gold: str, answer: str) -> bool | None:
    return gold.casefold() == answer.casefold() if _WORDS.fullmatch(gold) else None


def _compare_clock_times(gold: str, answer: str) -> bool | None:
    expected, actual = _CLOCK_TIME.fullmatch(gold), _CLOCK_TIME.fullmatch(answer)
    if not expected:
        return None
    if not actual:
        return gold.split(" ")[0] == answer
    meridiems = {meridiem.lower() for meridiem in (expected[3], actual[3]) if meridiem}
    same_minutes = (expected[2] or ":00") == (actual[2] or ":00")
    return expected[1] == actual[1] and same_minutes and len(meridiems) < 2


def _compare_numerals(gold: str, answer: str) -> bool | None:
    """Apply if either answer has an explicit base, as in `213_5`."""
    expected, actual = _NUMERAL.fullmatch(gold), _NUMERAL.fullmatch(answer)
    numerals = filter(None, (expected, actual))
    bases = {base for numeral in numerals for base in numeral.groups()[1:] if base}
    if not bases:
        return None
    if not (expected and actual):
        return False
    return expected[1].lstrip("0") == actual[1].lstrip("0") and len(bases) == 1
