"""Select columns by name, from records or from positional rows below a header."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cds.errors import UserError
from cds.tasks.tables.cells import check_unicode, format_cell, normalize_column_name

type Cells = Mapping[str, object]
"""A row's values, keyed by `normalize_column_name`."""

type Row = tuple[str, Cells]
"""A source location for error messages, such as "a.csv, line 3", and the cells."""


@dataclass(frozen=True)
class ColumnSpec:
    """The names of the columns to read."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    require_full_rows: bool = False
    """Whether a row must span the whole header, and not only the last column that is read."""

    @property
    def column_keys(self) -> set[str]:
        return {normalize_column_name(name) for name in (*self.required, *self.optional)}

    def find_missing(self, header: Iterable[object]) -> list[str]:
        keys = set(map(normalize_column_name, header))
        return [name for name in self.required if normalize_column_name(name) not in keys]

    def build_header_error(self, source: object, headers: Iterable[Sequence[object]]) -> UserError:
        """Describe the closest match among the candidate `headers`."""
        closest = min(headers, key=lambda row: (len(self.find_missing(row)), -len(row)), default=[])
        column_names = ", ".join(filter(None, map(format_cell, closest)))[:200] or "none"
        return UserError(
            f"{source} has no header with the column {self.find_missing(closest)[0]!r}. "
            f"Detected columns: {column_names}. Add a header row, or set the column options."
        )


def attach_locations[T](source: object, records: Iterable[T]) -> Iterator[tuple[str, T]]:
    return ((f"{source}, row {number}", record) for number, record in enumerate(records, 1))


def select_record_columns(
    source: object,
    records: Iterable[tuple[str, object]],
    column_spec: ColumnSpec,
) -> Iterator[Row]:
    """Yield the requested columns of each non-empty record."""
    keys = column_spec.column_keys
    seen_names: dict[str, None] = {}  # An ordered set.
    for location, record in records:
        if not isinstance(record, Mapping):
            raise UserError(
                f"{location} has no named fields. "
                "Each example must be an object with a question field and an answer field."
            )
        seen_names |= dict.fromkeys(record)
        names = list(record)
        indices = _find_column_indices(location, names, keys)
        if any(map(format_cell, record.values())):
            cells = {key: record[names[index]] for key, index in indices.items()}
            check_unicode(location, "".join(map(format_cell, cells.values())))
            yield location, cells
    if seen_names and column_spec.find_missing(seen_names):
        raise column_spec.build_header_error(source, [list(seen_names)])


def select_header_columns(
    rows: Iterator[tuple[str, Sequence[object]]],
    column_spec: ColumnSpec,
) -> Iterator[Row]:
    """Yield the requested columns of each non-empty row. The first of `rows` is the header."""
    location, header = next(rows)
    indices = _find_column_indices(location, header, column_spec.column_keys)
    min_width = len(header) if column_spec.require_full_rows else max(indices.values()) + 1
    max_width = None
    for location, cells in rows:
        if cells == header or not any(map(format_cell, cells)):
            continue
        # Empty cells beyond the header are valid if every row has them. In a single row, they
        # indicate an unquoted delimiter.
        max_width = max_width or max(len(header), len(cells))
        has_extra_values = any(map(format_cell, cells[len(header) :]))
        if has_extra_values or not min_width <= len(cells) <= max_width:
            raise UserError(
                f"{location} has {len(cells)} cells, but the header has {len(header)}. "
                "Quote any cell that contains a delimiter or a line break."
            )
        yield location, {key: cells[index] for key, index in indices.items()}


def _find_column_indices(location: str, header: Sequence[object], keys: set[str]) -> dict[str, int]:
    indices: dict[str, int] = {}
    for index, name in enumerate(header):
        key = normalize_column_name(name)
        if key in keys and indices.setdefault(key, index) != index:
            raise UserError(f"{location} has two columns named {name!r}. Rename one.")
    return indices
