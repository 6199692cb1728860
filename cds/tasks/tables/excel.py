"""Read the one worksheet that has the required columns, with values as Excel displays them."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from xml.parsers import expat

lazy from openpyxl import load_workbook
lazy from openpyxl.cell.cell import Cell, MergedCell
lazy from openpyxl.worksheet.cell_range import CellRange

from cds.errors import UserError
from cds.storage.jsonl import NumberText
from cds.tasks.tables.cells import format_cell, normalize_column_name
from cds.tasks.tables.limits import HEADER_SEARCH_ROWS, check_size
from cds.tasks.tables.rows import ColumnSpec, Row, select_header_columns

_ZERO_PADDED_FORMAT = re.compile(r"(?:#,##)?(0+)(?:\.(0+))?(%?)")


def read_excel_rows(path: Path, column_spec: ColumnSpec, sheet_name: str | None) -> Iterator[Row]:
    with zipfile.ZipFile(path) as archive:
        check_size(path, byte_count=sum(member.file_size for member in archive.infolist()))
    with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
        sheets = workbook.worksheets
        if sheet_name is not None:
            key = normalize_column_name(sheet_name)
            sheets = [sheet for sheet in sheets if normalize_column_name(sheet.title) == key]
        if not sheets:
            hint = f"Set dataset.sheet to one of: {', '.join(workbook.sheetnames)}."
            raise UserError(f"{path} has no sheet {sheet_name!r}. {hint}")
        for sheet in sheets:
            sheet.reset_dimensions()  # Some writers store wrong dimensions, which would hide rows.
        first_rows = {sheet: list(islice(sheet.values, HEADER_SEARCH_ROWS)) for sheet in sheets}
        headers = {}
        for sheet, rows in first_rows.items():
            for row_number, row in enumerate(rows, 1):
                if sheet not in headers and not column_spec.find_missing(row):
                    headers[sheet] = row_number, len(row)
        if not headers:
            raise column_spec.build_header_error(path, chain(*first_rows.values()))
        if len(headers) > 1:
            raise UserError(
                f"Several sheets of {path} have the required columns. "
                f"Set dataset.sheet to one of: {', '.join(sheet.title for sheet in headers)}."
            )
        [(sheet, (header_number, column_count))] = headers.items()
        table = sheet.iter_rows(min_row=header_number, max_col=column_count)
        merged_ranges = _read_merged_ranges(path, sheet._worksheet_path)  # type: ignore[attr-defined]
        displayed_rows = (list(map(_format_as_displayed, cells)) for cells in table)
        numbered_rows = _fill_merged_cells(enumerate(displayed_rows, header_number), merged_ranges)
        located_rows = ((f"{path}, row {number}", cells) for number, cells in numbered_rows)
        yield from select_header_columns(located_rows, column_spec)


def _read_merged_ranges(path: Path, member_name: str) -> list[CellRange]:
    """openpyxl reports merged cells only if it loads the whole workbook into memory."""
    merged_ranges = []

    def handle_element(name: str, attributes: dict[str, str]) -> None:
        if name.endswith("mergeCell"):
            merged_ranges.append(CellRange(attributes["ref"]))

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_element
    with zipfile.ZipFile(path) as archive, archive.open(member_name) as file:
        parser.ParseFile(file)
    return merged_ranges


def _fill_merged_cells(
    rows: Iterator[tuple[int, list[str]]], merged_ranges: Iterable[CellRange]
) -> Iterator[tuple[int, list[str]]]:
    """Repeat a merged cell's value in each of its non-empty rows. The first row is the header.

    Only its first column gets the value, so that a heading across the table is not an example.
    """
    last_row_by_origin = {(area.min_row, area.min_col - 1): area.max_row for area in merged_ranges}
    merged_by_column: dict[int, tuple[int, str]] = {}
    yield next(rows)
    for row_number, cells in rows:
        is_empty = not any(cells)
        for column, value in enumerate(cells):
            if (row_number, column) in last_row_by_origin:
                merged_by_column[column] = last_row_by_origin[row_number, column], value
        for column, (last_row_number, value) in merged_by_column.items():
            if row_number <= last_row_number and not is_empty:
                cells[column] = value
        yield row_number, cells


def _format_as_displayed(cell: Cell | MergedCell) -> str:
    """Excel stores 007, 1.10 and 25% as a number and a format. Apply it, without rounding."""
    if cell.data_type == "e":  # An error value, such as #DIV/0!
        return ""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return format_cell(value)
    return NumberText(_apply_number_format(value, cell.number_format))


def _apply_number_format(value: float, number_format: str) -> str:
    match = _ZERO_PADDED_FORMAT.fullmatch(number_format)
    if not match:
        return format_cell(value)
    integer_zeros, fraction_zeros, percent_sign = match.groups("")
    number = format_cell(value * (100 if percent_sign else 1))
    if "e" in number:
        return format_cell(value)
    integer_part, _, fraction = number.partition(".")
    padded = f"{integer_part.zfill(len(integer_zeros))}.{fraction.ljust(len(fraction_zeros), '0')}"
    return padded.rstrip(".") + percent_sign
