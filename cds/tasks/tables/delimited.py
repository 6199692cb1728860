"""Read CSV and TSV. The header row determines the delimiter and the start of the table."""

import csv
from _csv import Reader
from collections.abc import Iterable, Iterator
from itertools import islice, product, tee
from pathlib import Path
from typing import Literal

from cds.errors import UserError
from cds.tasks.tables.limits import HEADER_SEARCH_ROWS, MAX_CELL_CHARACTERS
from cds.tasks.tables.rows import ColumnSpec, Row, select_header_columns

_DELIMITERS = ",;\t|"
_MAX_HEADER_CHARACTERS = 10_000


def read_delimited_rows(
    path: Path,
    column_spec: ColumnSpec,
    encoding: str = "utf-8-sig",
    decode_errors: str = "strict",
) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    with path.open(encoding=encoding, errors=decode_errors) as file:
        header_index, delimiter = _find_header(path, file, column_spec)
        file.seek(0)
        lines = islice(file, header_index, None)
        is_unquoted = delimiter == "\t" and _has_literal_quotes(lines, column_spec)
        file.seek(0)
        reader = _create_reader(islice(file, header_index, None), delimiter, is_unquoted)
        yield from select_header_columns(_locate_rows(path, reader, header_index + 1), column_spec)


def find_delimiter(path: Path, column_spec: ColumnSpec, encoding: str) -> str:
    with path.open(encoding=encoding) as file:
        return _find_header(path, file, column_spec)[1]


def _find_header(path: Path, lines: Iterable[str], column_spec: ColumnSpec) -> tuple[int, str]:
    """Return the index and the delimiter of the first line that has the required columns."""
    first_lines, candidates = islice(lines, HEADER_SEARCH_ROWS), []
    for (index, line), delimiter in product(enumerate(first_lines), _DELIMITERS):
        prefix = line[:_MAX_HEADER_CHARACTERS]
        header = next(csv.reader([prefix], delimiter=delimiter, skipinitialspace=True), [])
        if not column_spec.find_missing(header):
            return index, delimiter
        candidates.append(header)
    raise column_spec.build_header_error(path, candidates)


def _has_literal_quotes(lines: Iterator[str], column_spec: ColumnSpec) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV, and most other programs write them verbatim.

    Quotes are literal if they are invalid as CSV, or if the lines that they join are whole rows.
    """
    header_line = next(lines)
    if '"' in header_line:
        return False
    required_indices = [
        index
        for index, name in enumerate(header_line.split("\t"))
        if len(column_spec.find_missing([name])) < len(column_spec.required)
    ]

    def is_whole_row(line: str) -> bool:
        cells = line.split("\t")
        if len(cells) <= required_indices[-1]:
            return False
        value_count = sum(bool(cells[index].strip(' "\n')) for index in required_indices)
        return value_count >= min(2, len(required_indices))

    parsed_lines, raw_lines = tee(lines)
    reader = _create_reader(parsed_lines, "\t")
    line_count = multiline_count = joined_rows_count = 0
    try:
        for _ in reader:
            record_lines = list(islice(raw_lines, reader.line_num - line_count))
            line_count = reader.line_num
            if len(record_lines) > 1:
                multiline_count += 1
                joined_rows_count += all(map(is_whole_row, filter(str.strip, record_lines)))
    except csv.Error:
        return True
    return 2 * joined_rows_count > multiline_count


def _create_reader(lines: Iterable[str], delimiter: str, is_unquoted: bool = False) -> Reader:
    quoting: Literal[0, 3] = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )


def _locate_rows(
    path: Path, reader: Reader, first_line_number: int
) -> Iterator[tuple[str, list[str]]]:
    location = f"{path}, line {first_line_number}"
    try:
        for cells in reader:
            yield location, cells
            location = f"{path}, line {first_line_number + reader.line_num}"
    except csv.Error as error:
        raise UserError(
            f"{location} has an unmatched quote or an oversized cell ({error}). "
            'Escape a quote inside a quoted cell as "".'
        ) from error
