"""Find the spans in which a reply commits to an answer: headers, phrases, boxes and fences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from textwrap import dedent
from typing import Literal

from cds.grading.assertions import is_asserted
from cds.grading.markup import Span, find_boxes, find_fences, remove_boxes

type Source = Literal["header", "phrase", "box", "fence", "reply", "first_line", "conclusion"]

_MAX_COMMITMENTS = 20
_CONTEXT_CHARACTER_COUNT = 200

_ANSWER = r"(?:answers?|答案|答え|回答|정답|ответ|respuesta|réponse|antwort|resposta|risposta|उत्तर)"
_QUALIFIER = r"(?:final|correct|best|right|closest|extracted|short|appropriate|likely|最终|正确)"
_COLON = r"[*_]{0,3} ?[:：](?:[*_]{1,3}(?!\S))?"
_GENERIC_HEADER = re.compile(
    rf"(?im)^[ \t#>*_✅-]{{0,12}}(?:{_QUALIFIER} ?){{0,2}}{_ANSWER}{_COLON}"
    rf"|^[ \t]{{0,4}}[#*][ #*]{{0,8}}(?:{_QUALIFIER} )?{_ANSWER}[ *]{{0,4}}$"
    rf"|\bfinal answer{_COLON}|<answer>"
    r"|^####(?= ?[-$]?\d[\d,./]*+[ \t]*+$| ?\S[^\n]{0,40}\s{0,8}\Z)"  # GSM8K's, not a heading
)
_PHRASE = re.compile(
    r"(?i)(?<!['\"`])\b(?:(?:the|my|our|final|correct) |^)"
    rf"(?:(?:{_QUALIFIER} |most ){{0,3}}{_ANSWER}(?: choice| option)?"
    rf"|(?:{_QUALIFIER} |most ){{1,3}}(?:choice|option|label|category|class))"
    r"(?: (?:to|for|here|among|from)\b(?: [\w']{1,20}){0,5}?)?[*_]{0,3}"
    r" (?:is|are|(?:would|should|will|must) be)\b(?:\*\*(?!\S))?"
    rf"(?:,? (?:therefore|thus|then|indeed|clearly|simply|probably|(?:most )?likely)\b,?)?(?:{_COLON})?"
    rf"|(?<=[.,] ){_ANSWER}{_COLON}|答案[是为為：:][：:]?|故选|答えは|정답은",
    re.MULTILINE,
)
_DISPLAY_BLOCK = re.compile(
    r"(?s)\\\[(.{0,2000}?)\\\]|\$\$(.{0,2000}?)\$\$|(\$?\\begin\{.{0,2000}?\\end\{\w+\*?\}\$?)"
)
_WHITESPACE = re.compile(r"\s*")
_BOX_CONNECTOR = re.compile(
    r"(?:[\s$*]|\\[][() ,]|\\q?quad|\\text\{|\})*(,|;|,? ?and|,? ?or)"
    r"(?:[\s$*]|\\[][() ,]|\\q?quad|\})*(?:[a-z](?:_\d)? ?= ?)?"
)
_TRAILING_ALTERNATIVE = re.compile(
    r"(?:[ $*]|\\[])]){0,8}[,(]? ?or (?:maybe |perhaps |possibly )?(\S{1,20}?)\)?\.?(?:\n|\Z| (?=[A-Z]))"
)
_LEADING_ALTERNATIVE = re.compile(r"(?:either )?\S+ or \W{0,4}\\boxed")
_ASIDE_INTRODUCTION = re.compile(
    r"(?i)\b(?:example|e\.g\.|output|usage|alternative(?:ly)?|also|if you|prints?|returns|results?)\b"
)
_VARIANT_INTRODUCTION = re.compile(r"(?i)\W*(?:alternatively|or|(?:for )?example|output)\b")


@dataclass(frozen=True)
class Candidate:
    """Text that may hold the answer. A phrase after a header or a box is often only a remark."""

    text: str
    source: Source
    is_remark: bool = False


def find_commitments(reply: str, header: str | None, multiline: bool) -> list[Candidate]:
    """Return the last commitment first. Headers and phrases inside a fence are code."""
    fences = find_fences(reply)
    prose = _mask_spans(reply, fences)
    fence_by_start = {fence.start + _count_indent(reply, fence.start): fence for fence in fences}

    markers: dict[int, Source] = {
        match.end(): "phrase"
        for match in _PHRASE.finditer(prose)
        if _is_asserted(prose, *match.span())
    }
    for pattern in (_GENERIC_HEADER, *_compile_header(header)):
        markers |= {match.end(): "header" for match in pattern.finditer(prose)}
    boxes = _merge_boxes(prose, find_boxes(prose)[-_MAX_COMMITMENTS:])
    located = {box.start: Candidate(box.content, "box") for box in boxes}
    for end in sorted(markers)[-_MAX_COMMITMENTS:]:
        if multiline and markers[end] == "phrase" and prose[end - 1] != ":":
            continue
        start = _skip_whitespace(reply, end)
        fence = fence_by_start.get(start)
        text = fence.content if fence else _read_body(reply, end, multiline)
        if _LEADING_ALTERNATIVE.match(text):
            text, end = remove_boxes(text), start + len(text)
        located[end - 1] = Candidate(dedent(text), markers.get(end, "header"))

    candidates: list[Candidate] = []
    for _, candidate in sorted(located.items()):
        follows_commitment = any(earlier.source != "phrase" for earlier in candidates)
        is_remark = candidate.source == "phrase" and follows_commitment
        candidates.append(replace(candidate, is_remark=is_remark))
    return [*reversed(candidates), *_choose_fence(reply, fences)]


def _is_asserted(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - _CONTEXT_CHARACTER_COUNT) : start]
    return is_asserted(before, text[end : end + _CONTEXT_CHARACTER_COUNT])


def _compile_header(header: str | None) -> Iterator[re.Pattern[str]]:
    """The template's header, also with other Markdown or case."""
    if not header:
        return
    yield re.compile(re.escape(header) + r"(?:[*_]{1,3}(?!\S))?")
    words = re.escape(header.strip("#*: "))
    if len(words) > 2:
        yield re.compile(rf"(?im)(?<![^\W_]){words}{_COLON}|^[ #*]{{0,8}}{words}[ *]{{0,4}}$")


def _mask_spans(text: str, spans: Sequence[Span]) -> str:
    parts, position = [], 0
    for span in spans:
        parts += [text[position : span.start], "\0" * (span.end - span.start)]
        position = span.end
    return "".join([*parts, text[position:]])


def _skip_whitespace(text: str, index: int) -> int:
    whitespace = _WHITESPACE.match(text, index)
    return whitespace.end() if whitespace else index


def _count_indent(text: str, index: int) -> int:
    return _skip_whitespace(text, index) - index


def _read_body(reply: str, marker_end: int, multiline: bool) -> str:
    """Return the answer that follows a marker: a display block, a line, or the rest of `reply`."""
    body = reply[marker_end:].partition("</answer>")[0].lstrip(" ")
    if multiline or reply.endswith("<answer>", 0, marker_end):
        return body.strip("\n").rstrip()
    body = body.lstrip()
    block = _DISPLAY_BLOCK.match(body)
    if block:
        return " ".join(block[block.lastindex or 0].split())
    line = body.partition("\n")[0].strip()
    if line.startswith("}"):  # as in \text{The answer is } 5
        line = line[1:].removesuffix("\\]").strip()
    context = reply[max(0, marker_end - _CONTEXT_CHARACTER_COUNT) : marker_end]
    is_inside_bold = context.rpartition("\n")[2].count("**") % 2
    return line.replace("**", "", 1) if is_inside_bold else line


def _merge_boxes(text: str, boxes: Sequence[Span]) -> list[Span]:
    """`\\boxed{1} and \\boxed{2}` is one answer, and `\\boxed{1} or 2` is one hedge."""
    merged: list[Span] = []
    for box in boxes:
        gap = text[merged[-1].end : box.start] if merged else ""
        connector = len(gap) < _CONTEXT_CHARACTER_COUNT and _BOX_CONNECTOR.fullmatch(gap)
        if connector and box.content != merged[-1].content:
            previous = merged.pop()
            separator = " or " if connector[1].endswith("or") else ", "
            box = Span(previous.start, box.end, previous.content + separator + box.content)
        merged.append(box)
    for index, box in enumerate(merged):
        alternative = _TRAILING_ALTERNATIVE.match(text, box.end)
        if alternative:
            merged[index] = box._replace(content=f"{box.content} or {alternative[1]}")
    return merged


def _choose_fence(reply: str, fences: Sequence[Span]) -> list[Candidate]:
    """The last revision of the first fence. Usage examples, outputs and variants are skipped."""
    fences = [fence for fence in fences if fence.content.strip()]
    if not fences:
        return []
    bare_answer, _, introduction = reply[: fences[0].start].strip().rpartition("\n")
    if bare_answer and _VARIANT_INTRODUCTION.match(introduction):
        return []
    chosen = fences[0]
    for previous, fence in pairwise(fences):
        introduction = reply[previous.end : fence.start].strip().rpartition("\n")[2]
        if fence.language == fences[0].language and not _ASIDE_INTRODUCTION.search(introduction):
            chosen = fence
    return [Candidate(dedent(chosen.content), "fence")]
