"""Lexical retrieval with BM25, which needs no encoder."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
lazy import bm25s

from cds.selection.pool import get_or_compute
from cds.selection.scores import rank_candidates, score_selections
from cds.selection.terms import split_words
from cds.types import Example


@dataclass(frozen=True)
class Bm25:
    """Lucene's variant. IDF is computed over `candidates`, so per partition under CDS."""

    k1: Annotated[float, Field(ge=0)] = 1.5
    b: Annotated[float, Field(ge=0, le=1)] = 0.75

    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> list[list[int]]:
        return rank_candidates(self, queries, candidates, n)

    def similarities(
        self,
        queries: Sequence[Example],
        picks: Sequence[Sequence[Example]],
        pool: Sequence[Example],
    ) -> list[list[float]]:
        return score_selections(self, queries, picks, pool)

    def score_candidates(
        self, queries: Sequence[Example], candidates: Sequence[Example]
    ) -> Iterator[np.ndarray]:
        index = get_or_compute(candidates, self, "index", lambda: self._build_index(candidates))
        return (index.get_scores(_extract_terms(query)) for query in queries)

    def _build_index(self, candidates: Sequence[Example]) -> bm25s.BM25:
        index = bm25s.BM25(k1=self.k1, b=self.b)
        # Importing bm25s sets its logger to DEBUG, which bypasses the application's log level.
        logging.getLogger("bm25s").setLevel(logging.WARNING)
        index.index([_extract_terms(candidate) for candidate in candidates], show_progress=False)
        return index


def _extract_terms(example: Example) -> list[str]:
    return split_words(example.question) or [example.question]
