"""Decide whether a sentence asserts its answer, or negates, doubts, supposes or attributes it."""

import re

_SENTENCE_BOUNDARY = re.compile(r"[.!?]\s|\n")
# These words end the scope of what precedes them, as in "Some say A, but the answer is B".
_SCOPE_END = re.compile(
    r"(?i)\b(?:but|however|so|thus|hence|therefore|then(?= the)|in fact|actually)\b|;"
)
_SUPPOSITION = re.compile(
    r"(?i)^\W*(?:if|suppose|supposing|assume|imagine|pretend|let's (?:say|assume|suppose)|at first|initially)\b"
)
_NON_ASSERTION = re.compile(
    r"(?i)\b(?:not|never|cannot|if|whether|unless|doubt\w*|unlikely|unsure|maybe|perhaps|possibl[ey]"
    r"|might|could|suppos(?:e|ing)|assum(?:e|ing)|thought|tempt\w+|mistaken\w*|wrongly|incorrectly"
    r"|misconception|(?:false|wrong) (?:that|to))\b|n['’]t\b"
    r"|\b(?:some|many|most|others|people|students|one|you|they)\b(?: \w+){0,2}"
    r" (?:think|say|believe|claim|argue|guess|expect)s?\b"
)
_DISOWNED = re.compile(
    r"(?i)[,;(]? ?(?:but|although|though|which)\b(?: that| this| it)?(?: is|'s| would be)"
    r" (?:wrong|incorrect|false|a mistake|not (?:right|correct|true))"
)


def is_asserted(before: str, after: str) -> bool:
    """`before` and `after` are the text on each side of the words that introduce an answer."""
    sentence = _SENTENCE_BOUNDARY.split(before)[-1]
    scope = _SCOPE_END.split(sentence)[-1]
    if _SUPPOSITION.match(scope) or _NON_ASSERTION.search(scope.rpartition(",")[2]):
        return False
    return not _DISOWNED.search(_SENTENCE_BOUNDARY.split(after)[0])
