"""Resolve the answer column of a multiple-choice table to choice indices."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal, NamedTuple, get_args

from cds.errors import UserError
from cds.grading.text import normalize_answer
from cds.tasks.tables.cells import normalize_column_name

KeyFormat = Literal["text", "letter", "column", "from_0", "from_1"]


class AnswerKey(NamedTuple):
    location: str
    value: str
    choices: Sequence[str]


def resolve_answer_indices(
    keys: Sequence[AnswerKey],
    choice_columns: Sequence[str],
    key_format: KeyFormat | None,
) -> list[int]:
    """One format must parse all `keys`, because `2` may be a choice's text or its index.

    If `key_format` is None, all formats that parse every key must agree.
    """
    column_keys = [normalize_column_name(column) for column in choice_columns]
    candidates: Sequence[KeyFormat] = [key_format] if key_format else get_args(KeyFormat)
    indices_by_format = {
        candidate: [_parse_key(key, candidate, column_keys) for key in keys]  # None if invalid
        for candidate in candidates
    }
    best_indices = min(indices_by_format.values(), key=lambda indices: indices.count(None))
    if None in best_indices:
        invalid_key = keys[best_indices.index(None)]
        raise UserError(
            f"{invalid_key.location}: the answer {invalid_key.value[:40]!r} matches none of its "
            "choices. Use the same format as the other rows."
        )
    valid_formats = [name for name, indices in indices_by_format.items() if None not in indices]
    if any(indices_by_format[name] != best_indices for name in valid_formats):
        raise UserError(
            f"The format of the answers, such as {keys[0].value[:40]!r} at {keys[0].location}, is "
            f"ambiguous. Set dataset.answer_is to one of: {', '.join(valid_formats)}."
        )
    return [index for index in best_indices if index is not None]


def _parse_key(key: AnswerKey, key_format: KeyFormat, column_keys: Sequence[str]) -> int | None:
    try:
        match key_format:
            case "text" if key.value in key.choices:
                index = key.choices.index(key.value)
            case "text":
                index = [*map(normalize_answer, key.choices)].index(normalize_answer(key.value))
            case "letter":
                index = list(ascii_uppercase).index(key.value.strip("().").upper())
            case "column":
                index = column_keys.index(normalize_column_name(key.value))
            case "from_0":
                index = int(key.value)
            case "from_1":
                index = int(key.value) - 1
    except ValueError:
        return None
    return index if 0 <= index < len(key.choices) else None
