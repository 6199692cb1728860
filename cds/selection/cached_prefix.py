"""Many-shot prompts that start with the same demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from cds.errors import UserError
from cds.selection.pool import get_or_compute
from cds.selection.selectors import retrieve_shortlists
from cds.storage.hashing import stable_hash
from cds.types import Example, Retriever


@dataclass(frozen=True)
class CachedPrefix:
    """A random block for each seed, then the `retrieved` best examples outside it, best last."""

    retriever: Retriever
    retrieved: Annotated[int, Field(ge=0)] = 5

    def get_prefix_length(self, k: int) -> int:
        if k <= self.retrieved:
            raise UserError(
                f"k={k} leaves no shared block before selector.retrieved={self.retrieved} "
                "examples. Increase k, such as k=100, or decrease selector.retrieved."
            )
        return k - self.retrieved

    def get_drop_order(self, k: int) -> list[int]:
        """The block is shortened from its end, so that the rest of it stays shared."""
        prefix_length = self.get_prefix_length(k)
        return [*reversed(range(prefix_length)), *range(prefix_length, k)]

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        prefix_length = self.get_prefix_length(k)
        shuffled = get_or_compute(pool, self, seed, lambda: _shuffle_rows(pool, seed))
        shortlists = retrieve_shortlists(self.retriever, queries, pool, k, seed)
        selections = []
        for query, shortlist in zip(queries, shortlists, strict=True):
            # The extra row replaces the query, if the block contains it.
            block = [
                row
                for row in shuffled[: prefix_length + 1]
                if pool[row].normalised_question != query.normalised_question
            ][:prefix_length]
            block_rows = set(block)
            neighbors = [row for row in shortlist if row not in block_rows][: self.retrieved]
            selections.append([pool[row] for row in [*block, *reversed(neighbors)]])
        return selections


def _shuffle_rows(pool: Sequence[Example], seed: int) -> list[int]:
    return sorted(range(len(pool)), key=lambda row: stable_hash(seed, pool[row].id, "prefix"))
