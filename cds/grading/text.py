"""Normalize text, and compare free-text answers."""

import re
import unicodedata
from functools import cache
from textwrap import dedent

_NON_ASCII = re.compile(r"[^\x00-\x7f]")
# NFKC would turn 10⁴ into 104, and 3½ into 31⁄2.
_MEANINGFUL_DECOMPOSITIONS = ("<super>", "<sub>", "<fraction>", "<circle>")
_PUNCTUATION_TABLE = frozendict(
    str.maketrans("‘’‚ʼ“”„‐‑−。।۔", "''''\"\"\"---...", "\u200b\u2060\ufeff\u00ad")
)
_WRAPPERS = (
    *((mark, mark) for mark in ("**", "__", "```", "``", "`", "*", "_", '"', "'")),
    *("“”", "‘’", "„“", "«»", "「」", "『』"),
)
_MAX_WRAPPER_DEPTH = 8
# A period after a space, a slash or another period is a path or an ellipsis.
_FINAL_PERIOD = re.compile(r"(?<=[^\s./])[.。।۔]\Z")
_CASE_SENSITIVE_OPTION = re.compile(r"((?<!\S)-[A-Za-z]+(?!\S))")
_INDENTED_BLOCK = re.compile(r":[ \t]*\n[ \t]")


def fold_unicode(text: str) -> str:
    """Replace full-width forms, ligatures, digits and typographic punctuation by their ASCII forms."""
    composed = unicodedata.normalize("NFC", text)
    return _NON_ASCII.sub(lambda match: _fold_character(match[0]), composed)


@cache
def _fold_character(character: str) -> str:
    if unicodedata.decomposition(character).startswith(_MEANINGFUL_DECOMPOSITIONS):
        return character
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    return unicodedata.normalize("NFKC", character).translate(_PUNCTUATION_TABLE)


def unwrap_text(text: str) -> str:
    """Remove paired quotes and Markdown emphasis around `text`. An unpaired `*` is content."""
    text = text.strip()
    for _ in range(_MAX_WRAPPER_DEPTH):
        bare = _FINAL_PERIOD.sub("", text)
        for opener, closer in _WRAPPERS:
            inner = bare[len(opener) : -len(closer)]
            is_wrapped = bare.startswith(opener) and bare.endswith(closer)
            # `"a" and "b"` is two spans, and `_a_b_` or `'it's'` is one.
            has_two_spans = f"{closer} " in inner and f" {opener}" in inner
            if is_wrapped and inner.strip() and not has_two_spans:
                text = inner.strip()
                break
        else:
            break
    return text


def normalize_spelling(text: str) -> str:
    """Fold Unicode variants, collapse whitespace, and remove wrappers and a final period."""
    return _FINAL_PERIOD.sub("", unwrap_text(" ".join(fold_unicode(text).split())))


def normalize_answer(text: str) -> str:
    """Also casefold, except for command-line options: `-R` is not `-r`."""
    parts = _CASE_SENSITIVE_OPTION.split(normalize_spelling(text))
    parts[::2] = [part.casefold() for part in parts[::2]]
    return "".join(parts)


def are_equal_texts(gold: str, prediction: str) -> bool:
    """Indentation counts only if `gold` has an indented block, as Python and YAML do."""
    if normalize_answer(gold) != normalize_answer(prediction):
        return False
    return not _INDENTED_BLOCK.search(gold) or _get_indent_levels(gold) == _get_indent_levels(
        prediction
    )


def _get_indent_levels(text: str) -> list[int]:
    lines = dedent(text.expandtabs(4)).splitlines()
    widths = [len(line) - len(line.lstrip()) for line in lines if line.strip()]
    level_by_width = {width: level for level, width in enumerate(sorted(set(widths)))}
    return [level_by_width[width] for width in widths]
