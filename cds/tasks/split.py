"""A loaded split, with the counts of the rows that its loader left out."""

from collections.abc import Iterable

from cds.types import Example


class Split(list[Example]):
    """`left_out_rows` maps each reason to its row count, and is recorded in run.json."""

    def __init__(self, examples: Iterable[Example], **left_out_rows: int) -> None:
        super().__init__(examples)
        self.left_out_rows = left_out_rows
