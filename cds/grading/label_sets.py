"""Parse an answer that is a set of labels."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from cds.grading.commitments import Candidate
from cds.grading.extraction import HedgeError
from cds.grading.labels import find_label
from cds.grading.language import HEDGE, NEGATION, check_not_abstaining
from cds.grading.options import MAX_LINE_CHARACTERS
from cds.grading.text import normalize_answer, normalize_spelling, unwrap_text

_SEPARATOR = re.compile(r"[,;|\n，、；]")
_CONJUNCTION = re.compile(r"(?i)(?:^| )(?:and|&) ")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)]) +")
_ITEM_COMMENT = re.compile(r":| [-—–(]|\. | because ")
_LEAD_IN = re.compile(r"(?i)[^\n,]{0,200}?(?:\b(?:are|is)\b:?|:\**)\s+")
_EMPTY_SET = ("[]", "{}", "none")
_MAX_UNKNOWN_LABEL_WORDS = 3


def split_members(answer: str) -> list[str]:
    """`answer` is a JSON array, or members between commas, semicolons, bars or line breaks."""
    text = answer.strip()
    with suppress(ValueError, RecursionError):
        members = json.loads(text)
        if isinstance(members, list):
            return [str(member) for member in members]
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1]
    members = [unwrap_text(_BULLET.sub("", part)) for part in _SEPARATOR.split(text)]
    return [member for member in members if member]


def resolve_members(answer: str, labels: Sequence[str]) -> frozenset[str]:
    """A member that is no label is kept, so that it counts as a false positive."""
    members = split_members(answer)
    return frozenset(find_label(member, labels) or normalize_answer(member) for member in members)


def parse_label_set(candidate: Candidate, labels: Sequence[str]) -> str | None:
    """Return a sorted JSON array of the members in the first or, failing that, last paragraph."""
    paragraphs = re.split(r"(?<!:)(?<!:\*\*)\n\n(?![-*•\d])", candidate.text.strip())
    for paragraph in (paragraphs[0], paragraphs[-1]):
        text = unwrap_text(paragraph[:MAX_LINE_CHARACTERS])
        if normalize_answer(text) in _EMPTY_SET and not find_label(text, labels):
            return "[]"
        check_not_abstaining(text)
        lead_in = _LEAD_IN.match(text)
        members = _read_members(text, labels)
        if lead_in and not members and not NEGATION.search(lead_in[0]):
            members = _read_members(text[lead_in.end() :], labels)
        if members:
            return json.dumps(sorted(members), ensure_ascii=False)
    return None


def _read_members(text: str, labels: Sequence[str]) -> set[str] | None:
    """Return None if `text` is prose, or has no label."""
    lines = text.split("\n")
    is_list = all(_BULLET.match(line) for line in lines)
    if is_list:
        text = "\n".join(_remove_comment(_BULLET.sub("", line), labels) for line in lines)
    elif len(lines) == 1:
        text = re.split(r"\. (?=[A-Z])|,? because ", text, maxsplit=1)[0]
    members, has_label = set(), False
    for item in split_members(normalize_spelling(text) if "\n" not in text else text):
        for part in [item] if find_label(item, labels) else filter(None, _CONJUNCTION.split(item)):
            label = find_label(part, labels)
            if not label and HEDGE.search(part):
                raise HedgeError
            if not label and (len(part.split()) > _MAX_UNKNOWN_LABEL_WORDS or _LEAD_IN.match(part)):
                return None
            if label or not NEGATION.match(part):
                members.add(label or normalize_answer(part))
            has_label |= label is not None
    return members if has_label else None


def _remove_comment(item: str, labels: Sequence[str]) -> str:
    if find_label(item, labels):
        return item
    name, *comment = _ITEM_COMMENT.split(item.replace(":**", "**:"), maxsplit=1)
    if comment and re.match(r"(?i)\s*(?:no|not|false)\b", comment[0]):
        return ""
    return name
