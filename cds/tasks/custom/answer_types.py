"""Infer a dataset's answer type, which selects its grader, and collect its labels."""

import logging
import re
from collections.abc import Sequence
from typing import Literal

from cds.errors import UserError
from cds.grading.grader import AnswerType
from cds.grading.json_values import is_json
from cds.grading.label_sets import split_members
from cds.grading.labels import group_spellings

__all__ = ["AnswerType", "build_answer_metadata", "infer_answer_type"]

log = logging.getLogger(__name__)

MAX_LABELS = 200
MAX_SET_LABELS = 2000
_MIN_EXAMPLES_PER_LABEL = 3
_MIN_NUMERIC_FRACTION = 0.9
_NUMBER = re.compile(
    r"[-+]?[$€£]?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+|(?=\.\d))(?:\.\d+|/\d+)?(?:[eE][-+]?\d{1,3})?%?"
)
_LATEX_COMMAND = re.compile(r"\\(?:d?frac|sqrt|pi\b|times|cdot)")


def build_answer_metadata(
    answers: Sequence[str],
    answer_type: AnswerType | Literal["auto"],
) -> dict[str, object]:
    """Return the metadata that all examples share: `answer_type`, `labels` and `multiline`."""
    if answer_type == "auto":
        answer_type = infer_answer_type(answers)
    metadata: dict[str, object] = {"answer_type": answer_type}
    if answer_type != "choice" and any("\n" in answer for answer in answers):
        metadata["multiline"] = True
    match answer_type:
        case "json":
            _check_json(answers)
        case "set":
            members = [member for answer in answers for member in split_members(answer)]
            metadata["labels"] = _collect_labels(members, MAX_SET_LABELS)
        case "label":
            metadata["labels"] = _collect_labels(answers, MAX_LABELS)
    return metadata


def infer_answer_type(answers: Sequence[str]) -> AnswerType:
    if (
        all(answer.startswith(("{", "[")) for answer in answers)
        and any('"' in answer for answer in answers)
        and all(map(is_json, answers))
    ):
        return "json"
    number_count = sum(bool(_NUMBER.fullmatch(answer)) for answer in answers)
    is_mostly_numeric = number_count >= _MIN_NUMERIC_FRACTION * len(answers)
    has_latex = any(map(_LATEX_COMMAND.search, answers))
    has_leading_zeros = any(re.fullmatch(r"0\d+", answer) for answer in answers)
    if not has_leading_zeros and (is_mostly_numeric or (number_count and has_latex)):
        return "math"
    max_label_count = min(MAX_LABELS, len(answers) / _MIN_EXAMPLES_PER_LABEL)
    return "label" if len(group_spellings(answers)) <= max_label_count else "text"


def _check_json(answers: Sequence[str]) -> None:
    for answer in answers:
        if not is_json(answer):
            raise UserError(
                f"The answer {answer[:80]!r} is not valid JSON, or repeats a key. Correct it, or "
                "set dataset.answer_type=text."
            )


def _collect_labels(answers: Sequence[str], max_label_count: int) -> list[str]:
    """Return one spelling of each label, independent of row order."""
    groups = group_spellings(answers)
    if len(groups) > max_label_count:
        raise UserError(
            f"The dataset has {len(groups)} labels, over the limit of {max_label_count}. "
            "Set dataset.answer_type=text to grade the answers as free text."
        )
    merged = [" = ".join(map(repr, group)) for group in groups if len(group) > 1]
    if merged:
        log.info("Spellings of one label: %s", "; ".join(merged[:5]))
    return sorted(group[-1] for group in groups)
