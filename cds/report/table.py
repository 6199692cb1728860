"""A table of plain text. No cell is ever interpreted as markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from cds.runs.records import ScoreSummary

type Row = Sequence[str]

_TEXT_COLUMNS = ("Verdict", "Run directory")


class Bold(str):
    """The highest score, or a significant difference."""


class Quoted(str):
    """A number from the paper, shown in italics."""


class Abbreviated(str):
    """A sentence with a `short_form` for the terminal."""

    short_form: str

    def __new__(cls, text: str, short_form: str) -> Self:
        cell = super().__new__(cls, text)
        cell.short_form = short_form
        return cell


@dataclass(frozen=True)
class Table:
    """`sections` are groups of rows, whose first `label_count` cells are names.

    On a screen, each of `headings` replaces the first `heading_column_count` cells of its section.
    `commands` create the runs of the missing cells.
    """

    name: str
    title: str
    columns: Sequence[str]
    label_count: int
    sections: Sequence[Sequence[Row]]
    note: str = ""
    commands: Sequence[str] = ()
    headings: Sequence[str] = ()
    heading_column_count: int = 0

    def is_text_column(self, index: int) -> bool:
        return index < self.label_count or self.columns[index] in _TEXT_COLUMNS

    def blank_repeated_labels(self, rows: Sequence[Row], start: int = 0) -> list[list[str]]:
        """Blanks each label that equals the previous row's, as do all from column `start` to it."""
        return [
            [
                ""
                if index < self.label_count
                and row[start : index + 1] == previous[start : index + 1]
                else cell
                for index, cell in enumerate(row)
            ]
            for previous, row in pairwise([[], *rows])
        ]

    def get_screen_columns(self) -> list[int]:
        """Returns the indices of the columns that are neither in the headings nor empty."""
        return [
            index
            for index in range(self.heading_column_count, len(self.columns))
            if any(row[index] for rows in self.sections for row in rows)
        ]


def format_score(score: ScoreSummary, std_width: int = 0) -> str:
    std = score.measured_std
    return f"{score.mean:.2f}" + ("" if std is None else f" ± {std:{std_width}.2f}")


def highlight_maximum(text: str, mean: float, competing_means: Iterable[float]) -> str:
    """Returns `text` in bold if `mean` is the highest as printed, unless all are equal."""
    rounded = [round(value, 2) for value in competing_means]
    return Bold(text) if min(rounded) < round(mean, 2) == max(rounded) else text


def replace_control_characters(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
