"""The order of a prompt's demonstrations. Sorting is stable and follows a shuffle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cds.errors import UserError
from cds.selection.measurers import measure_difficulties
from cds.selection.pool import get_or_compute
from cds.storage.hashing import stable_hash
from cds.types import Comparer, Difficulty, Example, Measurer

type Selections = Sequence[Sequence[Example]]
"""The demonstrations of each query."""


class Order(Protocol):
    def sort_selections(
        self, queries: Sequence[Example], selections: Selections, pool: Sequence[Example]
    ) -> Selections: ...


def shuffle_demonstrations(
    demonstrations: Sequence[Example], query: Example, seed: int
) -> list[Example]:
    return sorted(
        demonstrations, key=lambda example: stable_hash(seed, query.id, "order", example.id)
    )


class AsSelected:
    """The selector's own order. No shuffle precedes it."""

    def sort_selections(
        self, queries: Sequence[Example], selections: Selections, pool: Sequence[Example]
    ) -> Selections:
        return selections


@dataclass(frozen=True)
class ByDifficulty:
    """An unknown difficulty sorts as the hardest."""

    measurer: Measurer
    hardest_first: bool = False

    def sort_selections(
        self, queries: Sequence[Example], selections: Selections, pool: Sequence[Example]
    ) -> Selections:
        keys = get_or_compute(pool, self, "keys", lambda: self._compute_sort_keys(pool))
        return [
            sorted(demonstrations, key=lambda example: keys[example.id], reverse=self.hardest_first)
            for demonstrations in selections
        ]

    def _compute_sort_keys(
        self, pool: Sequence[Example]
    ) -> dict[str, tuple[bool, Difficulty | None]]:
        measured = measure_difficulties(self.measurer, pool)
        if all(difficulty is None for difficulty in measured):
            raise UserError(
                "No example has a difficulty to order by. Set order=shuffled, or choose another measurer."
            )
        return {
            example.id: (difficulty is None, difficulty)
            for example, difficulty in zip(pool, measured, strict=True)
        }


@dataclass(frozen=True)
class MostSimilarLast:
    retriever: Comparer

    def sort_selections(
        self, queries: Sequence[Example], selections: Selections, pool: Sequence[Example]
    ) -> Selections:
        similarities = self.retriever.similarities(queries, selections, pool)
        ordered = []
        for demonstrations, scores in zip(selections, similarities, strict=True):
            indices = sorted(range(len(demonstrations)), key=scores.__getitem__)
            ordered.append([demonstrations[index] for index in indices])
        return ordered
