"""Parse an answer that may be any text."""

import re

from cds.grading.commitments import Candidate
from cds.grading.extraction import HedgeError
from cds.grading.text import unwrap_text

_FINAL_SPAN = re.compile(
    r"[A-Z][^`*]{0,300}(?:\b(?:is|are|was|use|run|command)|:) (?:`([^`]+)`|\*\*([^*]+)\*\*)\.?"
)
_LEADING_SPAN = re.compile(r"(?:`([^`]+)`|\*\*([^*]+)\*\*)(?:[.,]| [-—–(]| because\b).*")
_ALTERNATIVE = re.compile(
    r"(?i)\bor (?:maybe|perhaps|possibly)\b|(?:`|\*\*),? or (?:`|\*\*)|^either .* or "
)
_COMMENT = re.compile(r"(?i)(?:not|based|derived|supported|obtained|found|because)\b")
_EXPLANATION = re.compile(
    r"(?<=[a-z]{3})\. (?=[A-Z][a-z]* [a-z])|,? because |, (?:since|as|which) "
)
_LATEX_TEXT = re.compile(r"\\text(?:bf|it|rm|tt)?\{([^{}]*)\}")


def parse_free_text(candidate: Candidate) -> str | None:
    """A bare reply is kept whole, because a sentence may be the answer."""
    text = candidate.text
    if candidate.is_remark or (candidate.source == "phrase" and _COMMENT.match(text)):
        return None
    if candidate.source == "fence" or "\n" in text:
        return text
    if candidate.source == "box":
        return _LATEX_TEXT.sub(r"\1", text)
    if candidate.source in ("header", "phrase") and _ALTERNATIVE.search(text):
        raise HedgeError
    span = _FINAL_SPAN.fullmatch(text)
    if not span and candidate.source in ("header", "phrase"):
        span = _LEADING_SPAN.fullmatch(text)
    if span:
        return span[1] or span[2]
    if candidate.source == "phrase":
        text = _EXPLANATION.split(text, maxsplit=1)[0]
    # Quotes may belong to the answer, and the comparison ignores them.
    return unwrap_text(text) if text.startswith(("`", "**")) else text
