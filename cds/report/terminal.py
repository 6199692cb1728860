"""Print tables and text within the terminal's width."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from cds.report.answers import Answer
from cds.report.table import Abbreviated, Bold, Quoted, Row, Table, replace_control_characters
from cds.runs.metrics import group_by

_STYLES = frozendict[type, str]({Bold: "bold", Quoted: "dim italic"})
_GAP = "  "
_MAX_UNWRAPPED_HEADER_LENGTH = 13
# These are printed once, above the table, if all rows agree.
_HOISTED_COLUMNS = ("Metric", "Questions", "Models")
_MIN_LABELS_WIDTH = 22


def print_answers(answers: Sequence[Answer]) -> None:
    for answer in answers:
        print_heading(answer.heading)
        for term, text in answer.findings:
            _print_wrapped(f"{term}: {text}", first_indent="  ", indent="    ")


def print_table(table: Table) -> None:
    print_heading(table.title)
    if table.headings:
        for heading, rows in zip(table.headings, table.sections, strict=True):
            print_heading(heading, style="")
            for metric_rows in _split_by_metric(table, rows):
                print_sections(table, [metric_rows])
    else:
        print_sections(table, table.sections)
    if table.note:
        _create_console().line()
        _print_wrapped(table.note)
    if table.commands:
        print_lines(["To fill the missing cells:", *table.commands])


def print_sections(table: Table, sections: Sequence[Sequence[Row]]) -> None:
    """Numbers are never cut: columns that do not fit continue below, beside the same labels."""
    console = _create_console()
    rows = [row for section in sections for row in section]
    indices = [index for index in table.get_screen_columns() if _is_informative(table, index, rows)]
    constants = [
        index
        for index in indices
        if table.columns[index] in _HOISTED_COLUMNS and len({row[index] for row in rows}) == 1
    ]
    if constants:
        console.line()
        _print_wrapped(" ".join(f"{table.columns[i]}: {rows[0][i]}." for i in constants))
    widths = {i: _measure_column(table.columns[i], i, rows) for i in indices if i not in constants}
    labels = {index: widths[index] for index in widths if index < table.label_count}
    values = {index: widths[index] for index in widths if index >= table.label_count}
    max_values_width = console.width - min(_sum_widths(labels), _MIN_LABELS_WIDTH)
    for number, chunk in enumerate(_split_columns(values, max_values_width)):
        grid = _Grid(table, labels, chunk, console.width)
        if number or not constants:
            console.line()
        for line in grid.render_lines(sections):
            console.print(line)


def print_heading(text: str, style: str = "bold") -> None:
    _create_console().line()
    _print_wrapped(text, style=style)


def print_lines(lines: Iterable[str]) -> None:
    """Does not wrap, so that a path or a command can be copied."""
    console = _create_console()
    for line in lines:
        console.print(replace_control_characters(line), soft_wrap=True)


def _print_wrapped(text: str, first_indent: str = "", indent: str = "", style: str = "") -> None:
    console = _create_console()
    wrapped = textwrap.fill(
        replace_control_characters(text),
        console.width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
    console.print(wrapped, style=style, soft_wrap=True)


def _create_console() -> Console:
    # Names come from users and datasets, so nothing in them is markup.
    return Console(markup=False, highlight=False, emoji=False)


def _split_by_metric(table: Table, rows: Sequence[Row]) -> Iterable[Sequence[Row]]:
    if "Metric" not in table.columns:
        return [rows]
    return group_by(rows, itemgetter(table.columns.index("Metric"))).values()


def _is_informative(table: Table, index: int, rows: Sequence[Row]) -> bool:
    """False for a column that is empty or 0 in all of `rows`."""
    return index < table.label_count or any(row[index] not in ("", "0") for row in rows)


def _format_cell(cell: str) -> Text:
    text = cell.short_form if isinstance(cell, Abbreviated) else cell
    return Text(replace_control_characters(text), _STYLES.get(type(cell), ""))


def _measure_column(header: str, index: int, rows: Sequence[Row]) -> int:
    """A long header wraps between its words."""
    words = header.split() if len(header) > _MAX_UNWRAPPED_HEADER_LENGTH else [header]
    cell_widths = (_format_cell(row[index]).cell_len for row in rows)
    header_widths = (min(cell_len(word), _MIN_LABELS_WIDTH) for word in words)
    return max(1, *cell_widths, *header_widths)


def _sum_widths(widths: Mapping[int, int]) -> int:
    return sum(width + len(_GAP) for width in widths.values())


def _split_columns(widths: Mapping[int, int], max_width: int) -> Iterator[dict[int, int]]:
    chunk: dict[int, int] = {}
    for index, width in widths.items():
        if chunk and _sum_widths(chunk) + width > max_width:
            yield chunk
            chunk = {}
        chunk[index] = width
    yield chunk


@dataclass(frozen=True)
class _Grid:
    """Some of a table's columns, as widths by index. Labels that do not fit get their own line."""

    table: Table
    labels: dict[int, int]
    values: dict[int, int]
    max_width: int

    @property
    def labels_width(self) -> int:
        available_width = self.max_width - _sum_widths(self.values)
        return max(0, min(_sum_widths(self.labels) - len(_GAP), available_width))

    def render_lines(self, sections: Sequence[Sequence[Row]]) -> Iterator[Text]:
        headers = [
            textwrap.wrap(column, (self.labels | self.values).get(index, self.max_width))
            for index, column in enumerate(self.table.columns)
        ]
        for offset in range(max(len(headers[i]) for i in [*self.labels, *self.values]), 0, -1):
            yield from self._render_row([h[-offset] if offset <= len(h) else "" for h in headers])
        yield Text("─" * (self.labels_width + _sum_widths(self.values)))
        for number, rows in enumerate(sections):
            if number:
                yield Text()
            for row in rows:
                yield from self._render_row(row)

    def _render_row(self, row: Row) -> Iterator[Text]:
        if _sum_widths(self.labels) - len(_GAP) <= self.labels_width:
            line = self._join_cells(row, self.labels)
        else:
            line = Text(_GAP).join(_format_cell(row[index]) for index in self.labels)
        if line.cell_len > self.labels_width:
            yield line
            line = Text()
        line.align("left", self.labels_width)
        line = Text(_GAP).join([line, self._join_cells(row, self.values)])
        line.rstrip()
        yield line

    def _join_cells(self, row: Row, widths: Mapping[int, int]) -> Text:
        cells = {index: _format_cell(row[index]) for index in widths}
        for index, cell in cells.items():
            cell.align("left" if self.table.is_text_column(index) else "right", widths[index])
        return Text(_GAP).join(cells.values())
