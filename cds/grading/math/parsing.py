"""Parse a line of a reply as a mathematical answer."""

import re
from dataclasses import dataclass

from cds.grading.assertions import is_asserted
from cds.grading.commitments import Candidate, Source
from cds.grading.extraction import HedgeError
from cds.grading.language import HEDGE, NEGATION, check_not_abstaining
from cds.grading.markup import remove_boxes
from cds.grading.math.normalization import VALUE_MODIFIER
from cds.grading.text import fold_unicode, unwrap_text

_MAX_LINE_CHARACTERS = 2000
_MAX_ANSWER_WORDS = 3

_LATEX = re.compile(r"\\(?:text\w*|mbox|mathrm|begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = re.compile(
    r"(?<![\w'])(?!(?:sqrt|pi|exp|sin|cos|tan|log|ln|[A-Z]{2,4})\b)(?:[^\W\d_]{2,}|I(?=[ ']))"
)
_SENTENCE_START = re.compile(rf"(?:[Aa] )?(?:{_WORD.pattern})")
_EXPLANATION = re.compile(
    r"(?<![ap]\.m)\. +(?=[A-Z])|,? (?:because|since)\b|, (?:as(?! well)|which)\b"
    r"| [-—–] (?=[a-zA-Z]{2,} [a-zA-Z])| \((?=[a-z]{2,} |i\.e)(?!or |base |mod )"
)
_LIST_ITEM = re.compile(r"\d+[.)] ")
_VALUE_SUFFIX = re.compile(rf"{VALUE_MODIFIER.pattern}|percent|squared|cubed|pi")
_BOLD = re.compile(r"(?<![\w)])\*\*(\S.*?)\*\*")
_MATH_SPAN = re.compile(r"\$(?!\d[\d,.]* [a-z]{2})([^$]+)\$|\\\((.+?)\\\)")
_NUMBER = re.compile(r"(?<![\w.])-?[$€£]?\d+(?:[,.:/]\d+)*(?:\\?%|[¼-¾⅐-⅞])?(?![\w^])")
_COPULA = re.compile(r"(?:\b(?:is|are|be|equals|get|gives|has|have|makes)\b:?|[a-z]:) ")
_BOUND = re.compile(
    r"(?i)\b(?:at (?:least|most)|(?:more|less|fewer|greater) than|negative|minus|twice|half"
    r"|wrong|incorrect|step|let)\b"
)
_OPERATOR = re.compile(
    r"(?i)[\\^√π+*<>≤≥≠±]|\b(?:root|power|factorial|log|sin|cos|tan|plus|over|under|below|above|up to"
    r"|double|triple|(?:square|cube|reciprocal|multiple|factor|third|quarter|fifth|tenth)s? of)\b"
)


@dataclass(frozen=True)
class _Statement:
    """`text` is `line` without its wrappers and the `explanation` that follows it."""

    line: str
    text: str
    explanation: str

    @property
    def word_count(self) -> int:
        return len(_WORD.findall(_LATEX.sub(" ", self.text)))

    @property
    def is_short(self) -> bool:
        return self.word_count <= _MAX_ANSWER_WORDS

    @property
    def has_value(self) -> bool:
        """False for prose, and for an answer in words."""
        return bool(re.search(r"[\d\\¼-¾⅐-⅞π∞]", self.text)) or not self.word_count

    @property
    def starts_with_value(self) -> bool:
        return self.has_value and not _SENTENCE_START.match(self.text.lstrip("*"))

    @property
    def plain_text(self) -> str:
        return _BOLD.sub(r"\1", self.text)


def parse_math(candidate: Candidate) -> str | None:
    if candidate.source == "box":
        return remove_boxes(candidate.text)
    is_code = candidate.source == "fence" and "\n" in candidate.text and "\\" not in candidate.text
    if is_code or "\\boxed" in candidate.text:  # A box is a candidate of its own.
        return None
    statement = _split_statement(candidate.text)
    if candidate.is_remark:
        return None if statement.word_count else statement.plain_text
    if candidate.source in ("reply", "first_line", "fence"):
        return statement.plain_text if _is_bare_answer(statement, candidate.source) else None
    return _read_answer(statement, candidate.source)


def _split_statement(candidate_text: str) -> _Statement:
    line = " ".join(fold_unicode(candidate_text[:_MAX_LINE_CHARACTERS]).split())
    boundary = _EXPLANATION.search(line)
    start, end = boundary.span() if boundary else (len(line), len(line))
    if re.match(r"(?i)or\b|maybe|perhaps|alternatively", line[end:]):
        raise HedgeError
    check_not_abstaining(line[:start])
    return _Statement(line, unwrap_text(line[:start]), line[start:])


def _is_bare_answer(statement: _Statement, source: Source) -> bool:
    """False for the first step of a solution."""
    if not statement.has_value:
        return statement.is_short and source != "first_line" and not statement.explanation
    text = statement.text
    is_step = "=" in text or text.endswith(":") or _LIST_ITEM.match(statement.line) is not None
    is_first_sentence = statement.explanation.startswith(". ") and statement.word_count > 0
    is_value = statement.starts_with_value and statement.is_short and not is_first_sentence
    return is_value and (source == "fence" or not is_step)


def _read_answer(statement: _Statement, source: Source) -> str | None:
    """`source` is a header, a phrase or a conclusion."""
    if not statement.has_value:
        is_word_answer = source == "header" or (source == "phrase" and statement.is_short)
        return statement.plain_text if is_word_answer else None
    is_list = source == "header" and len(_NUMBER.findall(statement.text)) != 1
    if statement.starts_with_value and (statement.is_short or is_list):
        return statement.plain_text
    is_step = statement.line.endswith(("?", ":")) or _LIST_ITEM.match(statement.line)
    lead = re.split(r"[\d$\\]", statement.line, maxsplit=1)[0]
    if source == "conclusion" and (is_step or not is_asserted(lead, statement.line[len(lead) :])):
        return None
    return _read_stated_value(statement.text, is_commitment=source != "conclusion")


def _read_stated_value(sentence: str, is_commitment: bool) -> str | None:
    """Return the value of a sentence such as "There are 58 apples", if it states only one."""
    if HEDGE.search(sentence) or NEGATION.search(sentence) or _BOUND.search(sentence):
        if is_commitment:
            raise HedgeError
        return None
    bold_values = [span for span in _BOLD.findall(sentence) if re.search(r"\d", span)]
    if len(bold_values) == 1 and not _WORD.match(bold_values[0]):
        return str(bold_values[0])
    sentence = _BOLD.sub(r"\1", sentence)
    predicate = _COPULA.split(sentence)[-1]
    if "=" in predicate:
        left_side, _, right_side = predicate.partition("=")
        start = re.search(r"[-$(\\]*\d|\b[a-zA-Z]\b(?!')|\\", left_side)
        return predicate[start.start() :] if start else right_side.strip()
    value = _find_only_value(sentence) or _find_only_value(predicate)
    is_expression = predicate != sentence and not _WORD.search(_LATEX.sub(" ", predicate))
    return value or (predicate if is_expression else None)


def _find_only_value(text: str) -> str | None:
    """Return the only number or LaTeX span of `text`."""
    spans = list(_MATH_SPAN.finditer(text))
    numbers = list(_NUMBER.finditer(_MATH_SPAN.sub(" ", text)))
    if len(spans) == 1 and not numbers and not _OPERATOR.search(_MATH_SPAN.sub(" ", text)):
        is_in_compound = text.startswith("-", spans[0].end())  # as in "the $y$-intercept"
        return None if is_in_compound else spans[0][1] or spans[0][2]
    if len(numbers) != 1 or spans or _OPERATOR.search(text):
        return None
    next_word = text[numbers[0].end() :].strip(" .").partition(" ")[0]
    return f"{numbers[0][0]} {next_word}" if _VALUE_SUFFIX.fullmatch(next_word) else numbers[0][0]
