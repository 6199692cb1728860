"""ConE (Peng et al., 2024): rerank neighbors by how likely each makes the question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field

from cds.selection.selectors import retrieve_shortlists
from cds.types import Example, Retriever


class QuestionScorer(Protocol):
    def compute_question_losses(self, pairs: Sequence[tuple[Example, Example]]) -> Sequence[float]:
        """For each (demonstration, question), the question's negative log-likelihood after it."""


@dataclass(frozen=True)
class Cone:
    """The `k` of the retriever's `shortlist` that give the lowest loss, best last."""

    question_scorer: QuestionScorer
    retriever: Retriever
    shortlist: Annotated[int, Field(ge=1, le=10_000)] = 30

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        size = max(k, self.shortlist)
        shortlists = retrieve_shortlists(self.retriever, queries, pool, size, seed)
        pairs = [
            (pool[row], query)
            for query, rows in zip(queries, shortlists, strict=True)
            for row in rows
        ]
        losses = iter(self.question_scorer.compute_question_losses(pairs))
        selections = []
        for rows in shortlists:
            loss_by_row = {row: next(losses) for row in rows}
            best_rows = sorted(rows, key=loss_by_row.__getitem__)[:k]
            selections.append([pool[row] for row in reversed(best_rows)])
        return selections

    def get_drop_order(self, k: int) -> range:
        return range(k)
