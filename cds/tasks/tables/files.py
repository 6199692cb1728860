"""Read a table from a file, in the format that its suffix indicates."""

import codecs
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from xml.parsers.expat import ExpatError

lazy from pyarrow.parquet import ParquetFile

from cds.errors import UserError, get_first_line
from cds.storage.jsonl import NUMBERS_AS_TEXT_DECODER, parse_jsonl
from cds.tasks.tables.cells import normalize_column_name
from cds.tasks.tables.class_labels import decode_class_labels
from cds.tasks.tables.delimited import find_delimiter, read_delimited_rows
from cds.tasks.tables.excel import read_excel_rows
from cds.tasks.tables.limits import MAX_ROWS, check_size
from cds.tasks.tables.rows import ColumnSpec, Row, attach_locations, select_record_columns

_READ_ERRORS = (
    *(OSError, ValueError, KeyError, SyntaxError, RecursionError),
    *(zipfile.BadZipFile, ExpatError),
)
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    delimiter: str | None = None


def read_table(
    path: Path, column_spec: ColumnSpec, sheet: str | None = None, encoding: str | None = None
) -> Table:
    encoding = _resolve_encoding(encoding)
    is_delimited = path.suffix.lower() in _DELIMITED_SUFFIXES
    match path.suffix.lower():
        case _ if is_delimited:
            rows = read_delimited_rows(path, column_spec, encoding)
        case ".xlsx" | ".xlsm":
            rows = read_excel_rows(path, column_spec, sheet)
        case ".jsonl" | ".ndjson":
            rows = select_record_columns(path, _read_jsonl(path, encoding), column_spec)
        case ".json":
            rows = select_record_columns(path, _read_json(path, encoding), column_spec)
        case ".parquet":
            rows = select_record_columns(path, _read_parquet(path, column_spec), column_spec)
        case _:
            formats = ".csv, .tsv, .xlsx, .json, .jsonl or .parquet"
            raise UserError(f"Cannot read {path}. Save it as {formats}.")
    with _translate_read_errors(path, encoding):
        check_size(path, byte_count=path.stat().st_size)
        first_rows = list(islice(rows, MAX_ROWS + 1))
        delimiter = find_delimiter(path, column_spec, encoding) if is_delimited else None
    check_size(path, row_count=len(first_rows))
    return Table(first_rows, delimiter)


def _resolve_encoding(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise UserError(
            f"dataset.encoding={encoding} is not a text encoding. Use a name such as cp1252."
        ) from error
    name = codecs.lookup(encoding or "utf-8").name
    return "utf-8-sig" if name == "utf-8" else name


def _read_jsonl(path: Path, encoding: str) -> Iterator[tuple[str, object]]:
    with path.open(encoding=encoding) as file:
        yield from parse_jsonl(path, file, NUMBERS_AS_TEXT_DECODER)


def _read_json(path: Path, encoding: str) -> Iterator[tuple[str, object]]:
    try:
        content = NUMBERS_AS_TEXT_DECODER.decode(path.read_text(encoding))
    except json.JSONDecodeError as error:
        is_json_lines = error.msg == "Extra data"
        hint = "If it has one object per line, name it .jsonl" if is_json_lines else "Correct it"
        message = f"{path}, line {error.lineno} is not JSON ({error.msg}). {hint}."
        raise UserError(message) from error
    values = content.values() if isinstance(content, dict) else [content]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) != 1:
        raise UserError(f"{path} has {len(lists)} top-level lists. Save it as one list of objects.")
    yield from attach_locations(path, lists[0])


def _read_parquet(path: Path, column_spec: ColumnSpec) -> Iterator[tuple[str, object]]:
    with ParquetFile(path) as file:
        names, metadata = file.schema_arrow.names, file.metadata
        if column_spec.find_missing(names):
            raise column_spec.build_header_error(path, [names])
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in row_groups), metadata.num_rows)
        columns = [name for name in names if normalize_column_name(name) in column_spec.column_keys]
        batches = (batch.to_pylist() for batch in file.iter_batches(columns=columns))
        dataset_info = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = dataset_info.get("info", {}).get("features", {})
        records = decode_class_labels(chain.from_iterable(batches), features)
        yield from attach_locations(path, records)


@contextmanager
def _translate_read_errors(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or name "
            "its encoding: dataset.encoding=cp1252 for Excel's Western CSV, or "
            "dataset.encoding=utf-16 for its Unicode Text."
        ) from error
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or get_first_line(error)
        message = f"Cannot read {path}: {reason}. Check the path, or save the file again."
        raise UserError(message) from error
