"""Rewrite a column of numbers in the notation that graders read: ASCII, with decimal points."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from cds.errors import UserError
from cds.storage.jsonl import NumberText
from cds.tasks.tables.cells import format_cell
from cds.tasks.tables.rows import Row

DecimalSeparator = Literal["point", "comma"]

_MIN_NUMERIC_FRACTION = 0.9
_NUMBER_FORMAT = r"[-+]?(?:[$€£] ?)?(?:{digits})(?:[eE][-+]?\d+)?(?: ?[%$€£])?"
_POINT_NUMBER = re.compile(
    _NUMBER_FORMAT.format(digits=r"(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+")
)
_COMMA_NUMBER = re.compile(
    _NUMBER_FORMAT.format(digits=r"(?:\d+|[1-9]\d{0,2}(?:[. \u202f]\d{3})+)(?:,\d+)?")
)
_COMMA_TO_POINT = str.maketrans(",", ".", ". \u202f")
_FULL_WIDTH_OFFSET = 0xFEE0
_TO_ASCII = {ord(character) + _FULL_WIDTH_OFFSET: character for character in "0123456789.,%+-"}
_TO_ASCII[ord("\N{MINUS SIGN}")] = "-"
_INTEGER_LIST = re.compile(r"\d+(?:,\d+){2,}")
_IP_ADDRESS = re.compile(r"\d+(?:\.\d+){3}")
_ACCOUNTING_NEGATIVE = re.compile(r"[$€£]?(?:\([$€£]?\d[\d.,]*\)|\d[\d.,]*-)")
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")


def is_number(text: str) -> bool:
    return bool(_POINT_NUMBER.fullmatch(text) or _COMMA_NUMBER.fullmatch(text))


def normalize_numbers(
    rows: Sequence[Row],
    column_key: str,
    separator: DecimalSeparator | None,
    has_semicolons: bool,
    marker: str | None = None,
) -> list[Row]:
    """Rewrite the numbers of one column, in the text after `marker` if it is given.

    If `separator` is None, it is inferred, and a column with few digits is left as it is.
    """
    texts = _collect_texts(rows, column_key, marker)
    digit_count = sum(any(map(str.isdigit, text)) for text in texts.values())
    if separator is None and 2 * digit_count <= len(texts):
        return list(rows)
    numbers = {location: text for location, text in texts.items() if is_number(text)}
    if (separator or _infer_separator(texts, has_semicolons)) == "comma":
        numbers = {location: _convert_number(location, text) for location, text in numbers.items()}

    normalized_rows: list[Row] = []
    for location, cells in rows:
        if location in numbers:
            prefix = "".join(str(cells[column_key]).rpartition(marker)[:2]) if marker else ""
            cells = {**cells, column_key: prefix + numbers[location]}
        normalized_rows.append((location, cells))
    return normalized_rows


def check_numeric_answers(rows: Sequence[Row], column_key: str) -> None:
    """Reject the spreadsheet notations that, among numbers, would be graded as other values."""
    texts = {location: format_cell(cells.get(column_key)) for location, cells in rows}
    numbers = list(filter(is_number, texts.values()))
    has_minus_signs = any(number.startswith("-") for number in numbers)
    suspects = {
        location: text
        for location, text in texts.items()
        if _SPREADSHEET_ERROR.fullmatch(text)
        or (_ACCOUNTING_NEGATIVE.fullmatch(text) and not has_minus_signs)
    }
    if numbers and suspects and len(numbers) + len(suspects) >= _MIN_NUMERIC_FRACTION * len(texts):
        location, text = next(iter(suspects.items()))
        raise UserError(
            f"{location}: among numbers, {text!r} looks like an accounting negative or a formula's "
            "error. Write a number such as -3, or set dataset.answer_type to grade it as typed."
        )


def _collect_texts(rows: Sequence[Row], column_key: str, marker: str | None) -> dict[str, str]:
    """Return the non-empty text cells by location, without the numbers that their file types."""
    texts = {}
    for location, cells in rows:
        value = cells.get(column_key)
        if isinstance(value, str) and not isinstance(value, NumberText) and value.strip():
            text = value.rpartition(marker)[2] if marker else value
            texts[location] = format_cell(text).translate(_TO_ASCII)
    return texts


def _infer_separator(texts: Mapping[str, str], has_semicolons: bool) -> DecimalSeparator:
    """Spreadsheets separate cells with semicolons in the locales that use decimal commas."""
    punctuated = {
        location: text
        for location, text in texts.items()
        if {",", "."} & {*text} and (is_number(text) or _INTEGER_LIST.fullmatch(text))
    }
    point_only = [key for key, text in punctuated.items() if not _COMMA_NUMBER.fullmatch(text)]
    comma_only = [
        key
        for key, text in punctuated.items()
        if _COMMA_NUMBER.fullmatch(text)
        and not (_POINT_NUMBER.fullmatch(text) or _IP_ADDRESS.fullmatch(text))
    ]
    if has_semicolons:
        if comma_only and not point_only:
            return "comma"
        if not punctuated or (point_only and not comma_only):
            return "point"
    elif point_only or not comma_only:  # Among decimal points, `1,2` is a list of two numbers.
        return "point"
    location = next(iter(comma_only or punctuated))
    raise UserError(
        f"{location}: the decimal separator of {texts[location]!r} is ambiguous. Set "
        "dataset.decimal_separator=comma (1.234,5) or dataset.decimal_separator=point (1,234.5)."
    )


def _convert_number(location: str, text: str) -> str:
    if not _COMMA_NUMBER.fullmatch(text):
        raise UserError(
            f"{location} has the number {text!r}, but dataset.decimal_separator=comma. "
            "Write every number with the same decimal separator."
        )
    return text.translate(_COMMA_TO_POINT)
