"""CDS within a question's neighborhood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from cds.selection.measurers import measure_difficulties
from cds.selection.partitions import partition_by_difficulty
from cds.selection.selectors import retrieve_shortlists
from cds.types import Difficulty, Example, Measurer, Retriever


@dataclass(frozen=True)
class LocalCurriculum:
    """The best example of each difficulty partition of the `neighborhood` × k best. Best last."""

    measurer: Measurer
    retriever: Retriever
    neighborhood: Annotated[float, Field(ge=1, le=100)] = 2

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        difficulties = measure_difficulties(self.measurer, pool)
        size = round(self.neighborhood * k)
        selections = []
        for rows in retrieve_shortlists(self.retriever, queries, pool, size, seed):
            ranks = _select_ranks([difficulties[row] for row in rows], k)
            selections.append([pool[rows[rank]] for rank in sorted(ranks, reverse=True)])
        return selections

    def get_drop_order(self, k: int) -> range:
        return range(k)


def _select_ranks(difficulties: Sequence[Difficulty | None], k: int) -> list[int]:
    """With fewer than `k` partitions, the best of the remaining neighbors complete the selection."""
    partitions = partition_by_difficulty(difficulties, k)
    best_ranks = [partition[0] for partition in partitions]
    return list(dict.fromkeys([*best_ranks, *range(len(difficulties))]))[:k]
