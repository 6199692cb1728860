"""Convert cell values and column names to canonical text."""

import json
import re
import unicodedata
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache

from cds.errors import UserError
from cds.storage.jsonl import NumberText

_POSITIONAL_EXPONENTS = range(-12, 21)


@lru_cache(maxsize=1024)
def normalize_column_name(name: object) -> str:
    """Return a key that ignores case, whitespace, underscores, hyphens and byte order marks."""
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFC", format_cell(name)).casefold())


def format_cell(value: object) -> str:
    """Return `value` as text, or an empty string if it is missing."""
    if isinstance(value, NumberText):
        return _expand_exponent(value)
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value)
        return text.replace("\r\n", "\n").replace("\xa0", " ").strip()
    if value is None or repr(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(_parse_number_texts(value), ensure_ascii=False, default=str)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return _expand_exponent(f"{value:.15g}") if isinstance(value, float) else str(value)


def check_unicode(location: str, text: str) -> None:
    """A JSON escape can spell half of a surrogate pair, which no encoding or tokenizer accepts."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(
            f"{location} has the unpaired surrogate {text[error.start]!a}, such as a truncated "
            "emoji leaves. Remove it."
        ) from error


def _expand_exponent(number: str) -> str:
    """Return 1e-05 as 0.00001."""
    _, _, exponent = number.lower().partition("e")
    if 0 < len(exponent) <= 4 and int(exponent) in _POSITIONAL_EXPONENTS:
        return f"{Decimal(number):f}"
    return str(number)


def _parse_number_texts(value: object) -> object:
    match value:
        case NumberText():
            return json.loads(value)
        case list():
            return list(map(_parse_number_texts, value))
        case dict():
            return {key: _parse_number_texts(element) for key, element in value.items()}
        case _:
            return value
