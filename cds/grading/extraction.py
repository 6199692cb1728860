"""Extract the final answer from a completion. No step sees the gold answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from textwrap import dedent
from typing import NamedTuple

from cds.grading.commitments import Candidate, Source, find_commitments
from cds.grading.markup import find_boxes
from cds.grading.reasoning import remove_reasoning
from cds.types import Stop

_RETRACTION = re.compile(
    r"(?i)(?<=[.!?\n…,—-])\s{0,4}(?:(?:oh,? )?wait[,.!…—-]* no\b|no[,.]? wait\b|actually,? (?:no\b|(?=it\b))"
    r"|(?:sorry, )?I meant?\b(?!,)|correction:|scratch that|on second thoughts?|I was wrong|my mistake)[,.!:]?"
)
_LEAD_IN = re.compile(r"(?i).*[:：]\**|(?:sure|certainly|of course|okay)\b[^.!]{0,20}[.!]")
_MULTILINE_LEAD_IN = re.compile(r"(?i)\s*+(?:here|sure|certainly|of course|the following)\b.*:\n+")
_LAYOUT_LINE = re.compile(r"\\[][]|\$\$|`{3,}\w*|[-*_=]{3,}")
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+(?=[A-Z\d$*(])|(?<=[。！])(?=.)")
_PLEASANTRY = re.compile(r"(?i)(?:I )?hope\b|(?:please )?let me know|feel free|(?:would|do) you ")
_CONCLUDING_WORD = re.compile(
    r"(?i)\W*(?:so|thus|hence|therefore|overall|in conclusion|this|it|the)\b"
)
_MAX_CONCLUSION_CHARACTERS = 4000
_MIN_CONCLUSION_WORDS = 3


class HedgeError(Exception):
    """A candidate gives several answers, or declines to give one. No earlier candidate is tried."""


@dataclass(frozen=True)
class AnswerFormat:
    """`parse` returns a candidate's answer, returns None if it holds none, or raises `HedgeError`.

    With `is_free_text`, any text is an answer, so prose cannot be told from it.
    """

    parse: Callable[[Candidate], str | None]
    is_free_text: bool = False
    multiline: bool = False


class Answer(NamedTuple):
    """`raw_text` is the candidate that `text` was parsed from."""

    text: str
    source: Source
    raw_text: str


def get_reply(completion: str, stop: Stop) -> str:
    """Remove the reasoning, and then the text from the first stop string on."""
    reply = remove_reasoning(completion).replace("\r\n", "\n")
    return reply[: Stop(stop.strings).find_end(reply)]


def extract_answer(reply: str, header: str | None, answer_format: AnswerFormat) -> Answer | None:
    """Return the last commitment that holds an answer or, without one, the bare reply's answer."""
    if not answer_format.is_free_text:
        reply = _RETRACTION.split(reply)[-1]
    try:
        for candidate in find_commitments(reply, header, answer_format.multiline):
            answer = _parse_candidate(candidate, answer_format)
            if answer:
                return answer
        if answer_format.is_free_text:
            return _extract_bare_text(reply, header, answer_format)
        return _extract_bare_value(reply, answer_format)
    except HedgeError:
        return None


def extract_last_boxed(text: str) -> str | None:
    """Return the argument of the last \\boxed, or None if it is missing, empty or unclosed."""
    boxes = find_boxes(text)
    return (boxes[-1].content or None) if boxes else None


def _parse_candidate(candidate: Candidate, answer_format: AnswerFormat) -> Answer | None:
    text = answer_format.parse(candidate) if candidate.text.strip() else None
    return Answer(text, candidate.source, candidate.text.strip()) if text else None


def _extract_bare_text(
    reply: str, header: str | None, answer_format: AnswerFormat
) -> Answer | None:
    """If the template has a `header`, a reply of several lines without it is only a solution."""
    if answer_format.multiline:
        lead_in = _MULTILINE_LEAD_IN.match(reply)
        text = reply[lead_in.end() :] if lead_in else reply.removeprefix(" ")
        candidate = Candidate(
            dedent(text).strip("\n").rstrip(), "conclusion" if header else "reply"
        )
        return _parse_candidate(candidate, answer_format)
    lines = _split_lines(reply)
    if not lines or (header and len(lines) > 1):
        return None
    source: Source = "first_line" if len(lines) > 1 else "conclusion" if header else "reply"
    return _parse_candidate(Candidate(lines[0], source), answer_format)


def _extract_bare_value(reply: str, answer_format: AnswerFormat) -> Answer | None:
    """The answer opens the reply, or concludes it. An item of an enumeration is neither."""
    lines = _split_lines(reply)
    if not lines:
        return None
    source: Source = "first_line" if len(lines) > 1 else "reply"
    conclusion = _find_conclusion(lines)
    try:
        opening = _parse_candidate(Candidate(lines[0], source), answer_format)
        if opening:
            _check_not_enumerated(opening, lines[1:2], answer_format)
            return opening
    except HedgeError:
        if len(lines) == 1 or len(conclusion.split()) < _MIN_CONCLUSION_WORDS:
            raise
    answer = _parse_candidate(Candidate(conclusion, "conclusion"), answer_format)
    if answer and len(lines) > 1 and not _CONCLUDING_WORD.match(conclusion):
        _check_not_enumerated(answer, lines[-2:-1], answer_format)
    return answer


def _check_not_enumerated(
    answer: Answer, neighbors: Sequence[str], answer_format: AnswerFormat
) -> None:
    if any(_parse_line(line, answer_format) not in (None, answer.text) for line in neighbors):
        raise HedgeError


def _parse_line(line: str, answer_format: AnswerFormat) -> str | None:
    try:
        return answer_format.parse(Candidate(line, "first_line"))
    except HedgeError:
        return None


def _split_lines(reply: str) -> list[str]:
    """Return the lines with content, without the lead-ins that precede the first."""
    stripped = (line.strip() for line in reply.split("\n"))
    lines = [line for line in stripped if line and not _LAYOUT_LINE.fullmatch(line)]
    first_index = next(
        (index for index, line in enumerate(lines) if not _LEAD_IN.fullmatch(line)), len(lines) - 1
    )
    return lines[first_index:] or [line for line in [reply.strip()] if line and "\n" not in line]


def _find_conclusion(lines: Sequence[str]) -> str:
    tail = "\n".join(lines[-3:])[-_MAX_CONCLUSION_CHARACTERS:]
    sentences = [part for line in tail.split("\n") for part in _SENTENCE_BOUNDARY.split(line)]
    return next((part for part in reversed(sentences) if not _PLEASANTRY.match(part)), "")
