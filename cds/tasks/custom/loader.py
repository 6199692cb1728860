"""Load the splits of a custom dataset from files or from the Hub."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Literal

lazy from datasets import Dataset

from cds.errors import UserError
from cds.storage.hashing import stable_hash
from cds.tasks.custom.answer_types import AnswerType, build_answer_metadata
from cds.tasks.custom.columns import Columns
from cds.tasks.custom.duplicates import reconcile_duplicates
from cds.tasks.custom.numbers import (
    DecimalSeparator,
    check_numeric_answers,
    is_number,
    normalize_numbers,
)
from cds.tasks.custom.question_keys import compute_question_key
from cds.tasks.tables.cells import format_cell, normalize_column_name
from cds.tasks.tables.files import Table, read_table
from cds.tasks.tables.hub import load_hub_splits, read_dataset_rows
from cds.tasks.tables.rows import Row
from cds.types import Example

log = logging.getLogger(__name__)

_TOTAL_ROW_LABELS = ("total", "total:", "totals", "grandtotal")
_FILE_NAME = re.compile(r"(?i).*\.(csv|tsv|txt|xls\w?|ods|jsonl?|ndjson|parquet|gz|zip)")

type _ExamplesBySplit = dict[str, list[Example]]


@dataclass
class CustomLoader:
    """The fields are the options of `dataset=custom`."""

    train: str
    test: str | None
    subset: str | None
    sheet: str | None
    test_fraction: float
    answer_type: AnswerType | Literal["auto"]
    columns: Columns
    encoding: str | None = None
    decimal_separator: DecimalSeparator | None = None
    path: Path | None = None
    _cache: dict[tuple[str, ...], _ExamplesBySplit] = field(default_factory=dict, init=False)

    def load_split(self, split: str) -> list[Example]:
        """A dataset with a single source is partitioned into "train" and "test"."""
        is_single_source = len(self._sources) == 1
        split_names = ["train", "test"] if is_single_source else list(self._sources)
        if split not in split_names:
            raise UserError(
                f"{self.train} has no split {split!r}. "
                f"Set dataset.test_split or dataset.train_split to one of {split_names}."
            )
        base_split = "train" if "train" in self._sources else next(iter(self._sources))
        source_split = base_split if is_single_source else split
        other_split = "test" if source_split == base_split and self.test else source_split
        group = tuple(dict.fromkeys([base_split, other_split]))
        if group not in self._cache:
            has_test_split = is_single_source or len(group) > 1
            self._cache[group] = self._load_group(group, has_test_split)
        examples = self._cache[group][source_split]
        return self._select_partition(examples, split) if is_single_source else examples

    def _load_group(self, splits: Sequence[str], has_test_split: bool) -> _ExamplesBySplit:
        """The answer type, the labels and the difficulty scale are inferred from all `splits`."""
        rows_by_split = {split: self._read_rows(split) for split in splits}
        examples = self.columns.build_examples(
            list(chain(*rows_by_split.values())), self.answer_type
        )
        answers = [*example.accepted_answers for example in examples]
        shared = build_answer_metadata(answers, self.answer_type)
        if has_test_split:
            log.info("Scoring answers as dataset.answer_type=%s", shared["answer_type"])
            if len(answers) > len(examples):
                hint = "If a list is one answer, set dataset.answer_type=json or set."
                log.info("Any element of a list in the answer column is accepted. %s", hint)
            _, first_cells = rows_by_split[splits[-1]][0]
            if "solution" in first_cells and not self.columns.solution:
                hint = "To show the solution column, add dataset.solution=solution."
                log.warning("Demonstrations have no solutions. %s", hint)
        annotated = (replace(item, metadata={**item.metadata, **shared}) for item in examples)
        return {
            split: list(reconcile_duplicates(rows, list(islice(annotated, len(rows)))).values())
            for split, rows in rows_by_split.items()
        }

    def _select_partition(self, examples: Sequence[Example], split: str) -> list[Example]:
        """Partition by the question's hash: duplicates stay together, and row order is ignored."""
        keys = [compute_question_key(example.question) for example in examples]
        ordered_keys = sorted(set(keys), key=lambda key: stable_hash(key, "split"))
        test_count = max(1, round(self.test_fraction * len(ordered_keys)))
        selected = set(ordered_keys[:test_count] if split == "test" else ordered_keys[test_count:])
        return [example for example, key in zip(examples, keys, strict=True) if key in selected]

    def _read_rows(self, split: str) -> list[Row]:
        source, column_spec = self._sources[split], self.columns.column_spec
        if isinstance(source, Path):
            table = read_table(source, column_spec, self.sheet, self.encoding)
        else:
            table = Table(list(read_dataset_rows(f"{self.train} ({split})", source, column_spec)))
        if not table.rows:
            name = source if isinstance(source, Path) else self.train
            raise UserError(f"{name} has no examples. Add at least one row.")
        if isinstance(source, Path):
            self._check_not_total_row(table.rows[-1])
        return self._normalize_numbers(table)

    def _check_not_total_row(self, row: Row) -> None:
        location, cells = row
        question = self.columns.build_query(location, cells).question
        answer = format_cell(cells.get(normalize_column_name(self.columns.answer)))
        is_total = normalize_column_name(question) in _TOTAL_ROW_LABELS
        if is_total and (not answer or is_number(answer)):
            raise UserError(
                f"{location} looks like a row of totals. "
                "Remove it or, if it is a question, move it above the last row."
            )

    def _normalize_numbers(self, table: Table) -> list[Row]:
        columns, rows, separator = self.columns, table.rows, self.decimal_separator
        has_semicolons = table.delimiter == ";"
        if self.answer_type in ("auto", "math"):
            key = normalize_column_name(columns.answer)
            rows = normalize_numbers(rows, key, separator, has_semicolons, columns.answer_after)
            if self.answer_type == "auto":
                check_numeric_answers(rows, key)
        has_numeric_difficulties = columns.difficulty is not False and not columns.difficulty_order
        if has_numeric_difficulties and (has_semicolons or separator):
            key = normalize_column_name(columns.difficulty or "difficulty")
            rows = normalize_numbers(rows, key, separator, has_semicolons)
        return rows

    def _load_local_copy(self, directory: Path) -> dict[str, Dataset]:
        """Files called train.* and test.* at the top of `directory` belong to no subset."""
        if not directory.is_dir():
            raise UserError(
                f"There is no directory {directory}. Set dataset.path to a copy of {self.train}, "
                "or omit it to download one."
            )
        has_split_files = any(directory.glob("train.*")) and any(directory.glob("test.*"))
        return load_hub_splits(str(directory), None if has_split_files else self.subset)

    @cached_property
    def _sources(self) -> Mapping[str, Path | Dataset]:
        train_path = Path(self.train).expanduser()
        sources: dict[str, Path | Dataset]
        is_file = train_path.is_file() or _FILE_NAME.fullmatch(self.train)
        if self.path and (is_file or train_path.is_absolute()):
            raise UserError(
                f"dataset.path replaces the download of a Hub id, and dataset.train={self.train} "
                "is local. Omit one of them."
            )
        if self.path:
            sources = self._load_local_copy(self.path.expanduser())
        elif is_file:
            sources = {"train": train_path}
        else:
            sources = load_hub_splits(str(train_path), self.subset)
        return sources | ({"test": Path(self.test).expanduser()} if self.test else {})
