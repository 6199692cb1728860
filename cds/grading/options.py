"""Decide which one of a closed set of labels or choices a line of text commits to."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cds.grading.assertions import is_asserted
from cds.grading.commitments import Candidate
from cds.grading.extraction import HedgeError
from cds.grading.language import HEDGE, NEGATION, REASON, check_not_abstaining
from cds.grading.text import fold_unicode, normalize_spelling

MAX_LINE_CHARACTERS = 2000

_LATEX_TEXT = re.compile(r"\\(?:boxed|text(?:bf|it|rm|tt)?|math(?:rm|bf))\s*\{([^{}]*)\}")
_SPAN = re.compile(
    r"""(?<![\w*])(?:\*\*(.+?)\*\*|\*([^*\s][^*]*)\*|`([^`]+)`|"([^"]+)"|'([^']+)'|\$([^$]+)\$)(?![\w*])"""
    r"|\\\((.+?)\\\)|\\\[(.+?)\\\]|[「«]([^」»]+)[」»]"
)
_BULLET = re.compile(r"(?:[-*•>✅]|#+) +")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")
_UNSPACED_SCRIPT = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MENTION_START = rf"(?<![^\W{_UNSPACED_SCRIPT}])(?<![\w][-.'])"
_MENTION_END = rf"""(?=$|\s|[.,:](?!\d)|[;!?)\]"、—/{_UNSPACED_SCRIPT}]|'(?!\w))"""

_INTRODUCTION = re.compile(
    r"(?i)(?:\b(?:is|are|be|as|it's|that's|choose|pick|select|say|with|under|to|so|thus|hence|therefore)|[:→是为]|->)"
    r",?(?: (?:an?|the|most|likely|probably|clearly|definitely|indeed|label|category|class|intent)\b)*:? ?[(\[]?$"
    r"|^(?:most likely|likely|probably|clearly|definitely) $"
)
_CLAUSE_END = re.compile(r"\s*(?:$|[^\w\s])")
_CONTINUATION = re.compile(
    r"(?i)\s*(?:because|since|as|given|due|which|with|it|this|that|there|I"
    r"|message|email|category|label|class|intent|sentiment)\b"
    r"|\s*(?:is|seems|would be) (?:the )?(?:correct|right|best|answer|most|closest)\b|です|입니다"
)
_REJECTION = re.compile(
    r"(?i)[\s)\]]*(?:\?|(?:[-:—–,(] ?)?(?:(?:(?:this |that |which )?is )?"
    r"(?:wrong|incorrect|ruled out)\b|is(?: not|n't)\b)"
    r"|[-:—–] ?no[,.]|[-:—–] ?no$)"
)
_NEGATED = re.compile(
    r"(?i)(?:\b(?:not|no|never|nor|than|instead of|unlike|opposed to)|n't|不是)(?: \w+){0,2} ?[(\[]?$"
)
_CORRECTION = re.compile(r"(?i)\b(?:actually|wait|also|too|as well|alternatively|equally)\b")
_SENTENCE_END = re.compile(r"[.!?](?: |$)")
_PREDICATE = re.compile(
    r"(?i)[)\]]? (?:is|are|was|would|does|has)\b(?! (?:also )?(?:correct|right)\b)"
)


class Mention(NamedTuple):
    start: int
    end: int
    option: str


class OptionIndex:
    """Looks up options by their text: exactly, then without case, then without word separators.

    A looser key applies only if one option has it, so `mW` and `MW` stay distinct.
    """

    def __init__(self, text_by_option: Mapping[str, str]) -> None:
        self._tables: list[dict[str, list[str]]] = [{}, {}, {}, {}]
        for option, text in text_by_option.items():
            for table, key in zip(self._tables, _compute_keys(text), strict=True):
                table.setdefault(key, []).append(option)
        texts = sorted(map(normalize_spelling, text_by_option.values()), key=len, reverse=True)
        patterns = (
            "[ _-]+".join(map(re.escape, _WORD_SEPARATOR.split(text))) for text in texts if text
        )
        self._pattern = re.compile(f"(?i){_MENTION_START}(?:{'|'.join(patterns)}){_MENTION_END}")

    def find_option(self, text: str) -> str | None:
        for table, key in zip(self._tables, _compute_keys(text), strict=True):
            if len(table.get(key, ())) == 1:
                return table[key][0]
        return None

    def find_mentions(self, line: str) -> list[Mention]:
        options = ((match, self.find_option(match[0])) for match in self._pattern.finditer(line))
        return [Mention(*match.span(), option) for match, option in options if option]


def _compute_keys(text: str) -> tuple[str, str, str, str]:
    spelling = normalize_spelling(text)
    return (
        text.strip(),
        spelling,
        spelling.casefold(),
        _WORD_SEPARATOR.sub(" ", spelling.casefold()),
    )


def remove_markup(text: str) -> str:
    """Return one line without LaTeX text commands, paired emphasis, quotes or a bullet."""
    line = " ".join(fold_unicode(text[:MAX_LINE_CHARACTERS]).replace(r"\_", "_").split())
    for _ in range(2):
        line = _SPAN.sub(
            lambda span: span[span.lastindex or 0].strip(), _LATEX_TEXT.sub(r"\1", line)
        )
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet else line


def choose_mention(candidate: Candidate, line: str, mentions: Sequence[Mention]) -> str | None:
    """Return the option that opens `line`, or that its first sentence states, as in "It is spam".

    Raise `HedgeError` if the rest of `line` offers another option.
    """
    check_not_abstaining(line)
    asserted = [mention for mention in mentions if not _is_rejected(line, mention)]
    if not asserted:
        return None
    first, *others = asserted
    before = line[mentions[0].end if mentions[0] != first else 0 : first.start]
    after = line[first.end :]
    is_opening = not line[: first.start].strip("([ ")
    if is_opening and candidate.source == "conclusion" and re.match(r"\s*[-:—–(]", after):
        return None  # The last item of a discussion of each option.
    if not is_opening and _SENTENCE_END.search(before):
        return None
    if any(_offers_alternative(line, first, other) for other in others):
        raise HedgeError
    if not is_opening:
        if HEDGE.search(before) and candidate.source in ("header", "phrase"):
            raise HedgeError
        if HEDGE.search(before) or NEGATION.search(before.rpartition(",")[2]):
            return None
        if not is_asserted(before, line[first.start :]):
            return None
        if not (_INTRODUCTION.search(before) or _is_emphasized(candidate.text, line, first)):
            return None
    if any(other.option == first.option and _is_rejected(line, other) for other in mentions):
        raise HedgeError
    is_delimited = line[first.end - 1] in ").:" or _is_emphasized(candidate.text, line, first)
    is_complete = _CLAUSE_END.match(after) or _CONTINUATION.match(after) or is_delimited
    return first.option if is_complete and not _has_stray_symbol(after) else None


def _is_rejected(line: str, mention: Mention) -> bool:
    before = line[max(0, mention.start - 40) : mention.start]
    return bool(_NEGATED.search(before) or _REJECTION.match(line, mention.end))


def _is_emphasized(text: str, line: str, mention: Mention) -> bool:
    spelling = line[mention.start : mention.end]
    return any(f"{mark}{spelling}{mark}" in text for mark in ("**", '"', "`"))


def _has_stray_symbol(text: str) -> bool:
    """`C ++` or `] ] ]` continues the label, and `C (a language)` or `C - a language` does not."""
    return bool(re.match(r" [\]+#*=]", text))


def _offers_alternative(line: str, first: Mention, other: Mention) -> bool:
    if other.option == first.option:
        return False
    gap = line[first.end : other.start]
    lead = _SENTENCE_END.split(gap)[-1]
    tail = _SENTENCE_END.split(line[other.end :], maxsplit=1)[0]
    if REASON.search(lead) and not _CORRECTION.search(lead):
        return False
    is_discussed = _PREDICATE.match(tail) is not None
    if _CORRECTION.search(lead + tail[:20]) or (HEDGE.search(lead) and not is_discussed):
        return True
    if is_discussed or NEGATION.search(lead + tail):
        return False
    return len(gap.split()) <= 1 or _CLAUSE_END.match(tail) is not None
