"""Convert table rows to examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from string import ascii_uppercase
from typing import Any, Literal

from cds.errors import UserError
from cds.grading.text import normalize_answer
from cds.tasks.custom.answer_keys import AnswerKey, KeyFormat, resolve_answer_indices
from cds.tasks.custom.difficulty import parse_difficulties
from cds.tasks.custom.question_keys import compute_question_id
from cds.tasks.multiple_choice import format_question
from cds.tasks.tables.cells import check_unicode, format_cell, normalize_column_name
from cds.tasks.tables.limits import MAX_CELL_CHARACTERS
from cds.tasks.tables.rows import Cells, ColumnSpec, Row
from cds.types import Example

_ColumnNames = str | list[str]
_OptionalColumn = str | Literal[False] | None
"""None selects the column named after the option, if it exists. False selects no column."""


@dataclass(frozen=True)
class Columns:
    """The column options of `dataset=custom` and of `cds.Demonstrations`."""

    question: _ColumnNames = "question"
    answer: str = "answer"
    solution: str | None = None
    choices: _ColumnNames | None = None
    difficulty: _OptionalColumn = None
    subject: _OptionalColumn = None
    id: _OptionalColumn = None
    difficulty_order: list[str] | None = None
    answer_after: str | None = None
    answer_is: KeyFormat | None = None

    @property
    def column_spec(self) -> ColumnSpec:
        names = [self.answer, self.solution, self.difficulty, self.subject, self.id]
        required = [*_as_list(self.question), *_as_list(self.choices)]
        required += [name for name in names if name]
        options = ("difficulty", "subject", "id", "solution")
        return ColumnSpec(required, [option for option in options if getattr(self, option) is None])

    def build_examples(self, rows: Sequence[Row], answer_type: str = "auto") -> list[Example]:
        """Return one example per row. All rows share a difficulty scale and an answer format."""
        locations = [location for location, _ in rows]
        labels = [self._get_optional_text(cells, "difficulty") for _, cells in rows]
        location_by_label: dict[str, str] = {}
        for label, location in zip(labels, locations, strict=True):
            location_by_label.setdefault(label, location)
        difficulties = parse_difficulties(location_by_label, self.difficulty_order)
        examples = [
            self._build_example(location, cells, difficulties[label], answer_type)
            for (location, cells), label in zip(rows, labels, strict=True)
        ]
        if not self.choices:
            return examples
        keys = [
            AnswerKey(location, answer, example.metadata["choices"])
            for location, example in zip(locations, examples, strict=True)
            for answer in example.accepted_answers
        ]
        indices = resolve_answer_indices(keys, _as_list(self.choices), self.answer_is)
        letters = (ascii_uppercase[index] for index in indices)
        return [
            replace_answers(example, list(islice(letters, len(example.accepted_answers))))
            for example in examples
        ]

    def build_query(self, location: str, cells: Cells) -> Example:
        """Return an example that has a question, and no solution or answer."""
        parts = [_get_text(cells, column) for column in _as_list(self.question)]
        if not any(parts):
            raise _build_empty_cell_error(location, self.question)
        if sum(map(len, parts)) > MAX_CELL_CHARACTERS:
            limit = f"{MAX_CELL_CHARACTERS:,} characters"
            raise UserError(f"{location} has a question of over {limit}. Shorten it.")
        choices = self._parse_choices(location, cells)
        question = format_question("\n".join(filter(None, parts)), choices)
        check_unicode(location, question)
        example_id = self._get_optional_text(cells, "id") or compute_question_id(question)
        return Example(example_id, question, "", "", {"choices": choices} if choices else {})

    def _build_example(
        self, location: str, cells: Cells, difficulty: float | None, answer_type: str
    ) -> Example:
        answers = _unpack_answers(cells.get(normalize_column_name(self.answer)), answer_type)
        solution = _get_text(cells, self.solution) if self.solution else ""
        if self.answer_after:
            if not all(self.answer_after in answer for answer in answers):
                raise UserError(
                    f"{location} has no {self.answer_after!r} before its answer. "
                    "Add this marker (dataset.answer_after), or remove the row."
                )
            if self.solution == self.answer:
                solution = answers[0].rpartition(self.answer_after)[0].strip()
            answers = [answer.rpartition(self.answer_after)[2].strip() for answer in answers]
        query = self.build_query(location, cells)
        if not all(answers):
            raise _build_empty_cell_error(location, self.answer)
        if len(answers) == len(query.metadata.get("choices", ())):
            raise UserError(
                f"{location} has an answer for each of its {len(answers)} choices. "
                "List only the right choices, and not a flag for each."
            )
        if self.solution and not solution:
            raise _build_empty_cell_error(location, self.solution)
        subject = normalize_answer(self._get_optional_text(cells, "subject")) or None
        metadata = {"difficulty": difficulty, "subject": subject, **query.metadata}
        answers = [answer if "\n" in answer else " ".join(answer.split()) for answer in answers]
        example = Example(query.id, query.question, solution, answers[0], metadata)
        return replace_answers(example, answers)

    def _get_optional_text(self, cells: Cells, option: str) -> str:
        column = getattr(self, option)
        return "" if column is False else _get_text(cells, column or option)

    def _parse_choices(self, location: str, cells: Cells) -> list[str]:
        if not self.choices:
            return []
        values = [cells.get(normalize_column_name(column)) for column in _as_list(self.choices)]
        if len(values) == 1:
            values = _unpack_choices(values[0])
        texts = [" ".join(format_cell(value).split()) for value in values]
        while texts and not texts[-1]:
            texts.pop()
        if not (all(texts) and 2 <= len(texts) <= len(ascii_uppercase)):
            raise UserError(
                f"{location} needs 2 to 26 consecutive non-empty choices. Use one column per "
                "choice, as in dataset.choices=[a,b,c], or one column that contains lists."
            )
        return texts


def replace_answers(example: Example, answers: Sequence[str]) -> Example:
    """Return `example` with all of `answers` accepted. A demonstration shows the first."""
    distinct_answers = list(dict.fromkeys(answers))
    if distinct_answers == example.accepted_answers:
        return example
    metadata = {**example.metadata, "accepted_answers": distinct_answers}
    if len(distinct_answers) == 1:
        del metadata["accepted_answers"]
    return replace(example, answer=answers[0], metadata=metadata)


def _unpack_answers(cell: object, answer_type: str) -> list[str]:
    """A flat list holds alternative answers, unless `answer_type` grades a list as one answer."""
    if not isinstance(cell, list):
        return [format_cell(cell)]
    if answer_type == "json" or any(isinstance(element, list | dict) for element in cell):
        return [format_cell(cell)]
    elements = list(filter(None, map(format_cell, cell)))
    return [", ".join(elements)] if answer_type == "set" or not elements else elements


def _unpack_choices(cell: Any) -> list[object]:
    """`cell` is an iterable, a dict with the key "text" as in the Hub's ARC, or a dict by label."""
    if isinstance(cell, dict):
        cell = cell.get("text", list(cell.values()))
    return [cell] if isinstance(cell, str | float | int | None) else list(cell)


def _get_text(cells: Cells, column: str) -> str:
    return format_cell(cells.get(normalize_column_name(column)))


def _build_empty_cell_error(location: str, column: _ColumnNames) -> UserError:
    message = f"{location} has no value in the column {column!r}. Add one, or remove the row."
    return UserError(message)


def _as_list(names: _ColumnNames | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])
