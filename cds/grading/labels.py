"""Identify the labels of a classification task, and parse an answer as one or several of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cds.grading.commitments import Candidate
from cds.grading.options import OptionIndex, choose_mention, remove_markup
from cds.grading.text import normalize_spelling

# A short symbol with a capital after a lowercase letter, such as mW or kPa, is case-sensitive.
_CASE_SENSITIVE_SYMBOL = re.compile(r"[a-zµμ][A-Z][a-z]?")


def group_spellings(answers: Iterable[str]) -> list[list[str]]:
    """Return the sorted spellings of each label. `Yes` is `yes`; `A*` is not `A`, nor `mW` `MW`."""
    groups: dict[str, list[str]] = defaultdict(list)
    spellings = {answer: normalize_spelling(answer) for answer in sorted(set(answers))}
    symbols = {
        text.casefold() for text in spellings.values() if _CASE_SENSITIVE_SYMBOL.fullmatch(text)
    }
    for answer, text in spellings.items():
        groups[text if text.casefold() in symbols else text.casefold()].append(answer)
    return list(groups.values())


def find_label(text: str, labels: Sequence[str]) -> str | None:
    """Return the label that `text` is a spelling of."""
    return _build_index(tuple(labels)).find_option(text)


def parse_label(candidate: Candidate, labels: Sequence[str]) -> str | None:
    index = _build_index(tuple(labels))
    line = remove_markup(candidate.text)
    label = index.find_option(candidate.text) or index.find_option(line)
    return label or choose_mention(candidate, line, index.find_mentions(line))


@lru_cache(maxsize=16)
def _build_index(labels: tuple[str, ...]) -> OptionIndex:
    return OptionIndex({label: label for label in labels})
