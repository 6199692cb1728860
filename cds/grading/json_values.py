"""Parse, compare and flatten JSON answers."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from decimal import Decimal
from itertools import islice

from cds.grading.commitments import Candidate
from cds.grading.extraction import HedgeError
from cds.grading.language import OR
from cds.grading.text import unwrap_text

_MAX_DEPTH = 100
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[][{}]')
_OPENER = re.compile(r"[\[{]")
_ALTERNATIVE = re.compile(rf"[\s`,]*{OR}(?: maybe| perhaps)?[\s`:]*")
_MAX_SPANS = 1000


def parse_json(candidate: Candidate) -> str | None:
    """Return the text of the candidate's JSON value: its last object or array, if it has prose."""
    text = candidate.text.strip()
    for whole in (text, unwrap_text(text), text.removesuffix(".")):
        if is_json(whole):
            return whole
    spans = list(islice(_find_bracketed_spans(text), _MAX_SPANS))
    # A citation such as [1] is valid JSON, and an invalid final object is not replaced by a draft.
    objects = [span for span in spans if "{" in text[slice(*span)]] or spans
    if not objects:
        return None
    if (
        objects[0][0] == 0
        and not text[objects[0][1] :].partition("\n")[0].strip()
        and len(objects) > 1
    ):
        gap = text[objects[0][1] : objects[1][0]]
        if not gap.strip():
            raise HedgeError
        if not re.search(r"(?i)\b(?:or|actually|wait|correct\w*|final)\b", gap):
            objects = objects[:1]  # The rest is an explanation.
    if len(objects) > 1 and _ALTERNATIVE.fullmatch(text, objects[-2][1], objects[-1][0]):
        raise HedgeError
    value = text[slice(*objects[-1])]
    return value if is_json(value) else None


def is_json(text: str) -> bool:
    try:
        load_json(text)
    except ValueError, RecursionError, ArithmeticError:
        return False
    return True


def load_json(text: str) -> Hashable:
    """Return a value that is equal for equal JSON: key order is ignored, and `true` is not 1."""
    value = json.loads(
        text, parse_float=Decimal, parse_int=Decimal, object_pairs_hook=_build_object
    )
    return _freeze_value(value, 0)


def count_json_fields(text: str) -> Counter[Hashable]:
    """Count the leaves with their paths. A path omits array indices."""
    return Counter(_flatten_value(load_json(text), ()))


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(f"The key {key!r} has two values.")
    return fields


def _freeze_value(value: object, depth: int) -> Hashable:
    if depth > _MAX_DEPTH:
        raise ValueError(f"The value is nested over {_MAX_DEPTH} levels deep.")
    match value:
        case dict():
            return frozendict({key: _freeze_value(item, depth + 1) for key, item in value.items()})
        case list():
            return tuple(_freeze_value(item, depth + 1) for item in value)
        case Decimal():
            return value
        case _:
            return json.dumps(value)


def _flatten_value(value: Hashable, path: tuple[str, ...]) -> Iterator[Hashable]:
    if isinstance(value, frozendict) and value:
        for key, item in value.items():
            yield from _flatten_value(item, (*path, key))
    elif isinstance(value, tuple) and value:
        for item in value:
            yield from _flatten_value(item, path)
    else:
        yield path, value


def _find_bracketed_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the outermost spans, so that part of a truncated object is never an answer."""
    position = 0
    while opener := _OPENER.search(text, position):
        depth, position = 0, len(text)
        for token in _TOKEN.finditer(text, opener.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                position = token.end()
                break
        yield opener.start(), position
