"""Retrieval by words and embeddings together."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from cds.selection.bm25 import Bm25
from cds.selection.retrievers import Similarity
from cds.selection.scores import rank_candidates, score_selections, standardize_scores
from cds.types import Example


class Hybrid:
    """A weighted mean of BM25 and the sentence embeddings' cosine, as z-scores over the candidates."""

    def __init__(
        self,
        encoder: str,
        cache_dir: Path,
        revision: str | None = None,
        device: str = "auto",
        lexical_weight: Annotated[float, Field(ge=0, le=1)] = 0.5,
        cpu_kernels: bool = True,
    ) -> None:
        self._lexical = Bm25()
        self._semantic = Similarity(encoder, cache_dir, revision, device, "sentence", cpu_kernels)
        self._lexical_weight = lexical_weight

    @property
    def encoder_kernels(self) -> str | None:
        return self._semantic.encoder_kernels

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
        candidate_vectors = self._semantic.embed_examples(candidates)
        query_vectors = self._semantic.embed_examples(queries)
        bm25_scores = self._lexical.score_candidates(queries, candidates)
        for query_vector, scores in zip(query_vectors, bm25_scores, strict=True):
            lexical = standardize_scores(scores)
            semantic = standardize_scores(candidate_vectors @ query_vector)
            yield self._lexical_weight * lexical + (1 - self._lexical_weight) * semantic
