"""Read and write JSON Lines, with errors that give the line number."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from cds.errors import UserError
from cds.storage.files import open_atomic
from cds.types import Record


class NumberText(str):
    """The text of a value that its file types as a number, so it has a decimal point."""

    __slots__ = ()


NUMBERS_AS_TEXT_DECODER = json.JSONDecoder(parse_float=NumberText, parse_int=NumberText)
_DEFAULT_DECODER = json.JSONDecoder()


def read_jsonl(path: Path) -> Iterator[tuple[str, Record]]:
    """Yields each object's source location, for error messages, and the object."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from parse_jsonl(path, file)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def parse_jsonl(
    path: Path, lines: Iterable[str], decoder: json.JSONDecoder = _DEFAULT_DECODER
) -> Iterator[tuple[str, Record]]:
    """Blank lines are skipped."""
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            source_location = f"{path}, line {line_number}"
            yield source_location, _parse_line(source_location, line, decoder)


def _parse_line(source_location: str, line: str, decoder: json.JSONDecoder) -> Record:
    hint = "Write one whole object on each line."
    try:
        record = decoder.decode(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{source_location} is not JSON ({error.msg}). {hint}") from error
    if not isinstance(record, dict):
        raise UserError(f"{source_location} is not a JSON object. {hint}")
    return record


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    with open_atomic(path) as file:
        file.writelines(json.dumps(record).encode() + b"\n" for record in records)
