"""Reconcile rows that repeat a question."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from cds.errors import UserError
from cds.tasks.custom.columns import replace_answers
from cds.tasks.custom.question_keys import (
    compute_exact_question_id,
    compute_question_id,
    compute_question_key,
)
from cds.tasks.tables.rows import Row
from cds.types import Example

type _ExamplesByLocation = Mapping[str, Example]


def reconcile_duplicates(rows: Sequence[Row], examples: Sequence[Example]) -> dict[str, Example]:
    """Return each row's example by its location. Every copy of a question accepts all its answers.

    Raise UserError if two different questions have the same id.
    """
    locations = [location for location, _ in rows]
    reconciled: dict[str, Example] = {}
    first_location_by_id: dict[str, str] = {}
    for copies in _group_copies(dict(zip(locations, examples, strict=True))):
        answers = sorted({*example.accepted_answers for example in copies.values()})
        # Deduplication keeps the first copy, whose answer must not depend on the row order.
        for location in sorted(copies, key=lambda location: _fold_answer(copies[location].answer)):
            example = copies[location]
            first_location = first_location_by_id.setdefault(example.id, location)
            if first_location not in copies:
                raise UserError(
                    f"{location} has the id of {first_location}, but a different question. "
                    "Make the ids unique, or set dataset.id=false."
                )
            reconciled[location] = replace_answers(example, [example.answer, *answers])
    return reconciled


def _group_copies(examples: _ExamplesByLocation) -> Iterator[_ExamplesByLocation]:
    """Spellings that differ in case or spacing are one question only if their answers agree."""
    for similar in _group_by_question(examples, compute_question_key):
        spellings = _group_by_question(similar, str)
        if len(spellings) == 1 or len(set(map(_collect_folded_answers, spellings))) == 1:
            yield similar
            continue
        for copies in spellings:
            yield {location: _assign_exact_id(example) for location, example in copies.items()}


def _group_by_question(
    examples: _ExamplesByLocation, get_key: Callable[[str], str]
) -> list[_ExamplesByLocation]:
    groups: dict[str, dict[str, Example]] = defaultdict(dict)
    for location, example in examples.items():
        groups[get_key(example.question)][location] = example
    return list(groups.values())


def _collect_folded_answers(examples: _ExamplesByLocation) -> frozenset[str]:
    answers = (*example.accepted_answers for example in examples.values())
    return frozenset(map(_fold_answer, answers))


def _fold_answer(answer: str) -> str:
    return " ".join(answer.casefold().split())


def _assign_exact_id(example: Example) -> Example:
    """An id from the dataset's id column is kept."""
    if example.id != compute_question_id(example.question):
        return example
    return replace(example, id=compute_exact_question_id(example.question))
