"""Selectors that trade a demonstration's relevance against its similarity to those selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from cds.errors import UserError
from cds.selection.retrievers import Similarity
from cds.selection.selectors import retrieve_shortlists
from cds.types import Example, Retriever


@dataclass(frozen=True)
class Diverse:
    """`rule` selects among the `shortlist` nearest, which avoids a pool-by-pool matrix."""

    retriever: Retriever
    rule: Annotated[str, Field(pattern="^(mmr|dpp)$")]
    diversity: Annotated[float, Field(ge=0, le=1)] = 0.5
    shortlist: Annotated[int, Field(ge=1, le=10_000)] = 50

    def __post_init__(self) -> None:
        if not isinstance(self.retriever, Similarity):
            raise UserError(
                f"selector={self.rule} compares embeddings. Use retriever=similarity or retriever=sentence."
            )

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        assert isinstance(self.retriever, Similarity)
        shortlist_size = max(k, self.shortlist)
        shortlists = retrieve_shortlists(self.retriever, queries, pool, shortlist_size, seed)
        pool_vectors = self.retriever.embed_examples(pool)
        query_vectors = self.retriever.embed_examples(queries)
        selections = []
        for query_vector, rows in zip(query_vectors, shortlists, strict=True):
            selected = self._apply_rule(query_vector, pool_vectors[rows], k) if rows else []
            selections.append([pool[rows[index]] for index in selected])
        return selections

    def get_drop_order(self, k: int) -> range:
        return range(k)[::-1]

    def _apply_rule(self, query_vector: np.ndarray, vectors: np.ndarray, k: int) -> list[int]:
        select_indices = {"mmr": select_by_mmr, "dpp": select_by_dpp}[self.rule]
        unit_vectors = _normalize_vectors(vectors)
        relevance = unit_vectors @ _normalize_vectors(query_vector)
        return select_indices(relevance, unit_vectors, min(k, len(vectors)), self.diversity)


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float64)
    norms = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    unit_vectors: np.ndarray = vectors / norms[..., None].clip(1e-30)
    return unit_vectors


def select_by_mmr(
    relevance: np.ndarray, vectors: np.ndarray, k: int, diversity: float
) -> list[int]:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), by cosine similarity."""
    selected = [int(relevance.argmax())]
    redundancy = np.full(len(relevance), -np.inf)
    while len(selected) < k:
        redundancy = np.maximum(redundancy, vectors @ vectors[selected[-1]])
        gains = (1 - diversity) * relevance - diversity * redundancy
        selected.append(_find_best_unselected(gains, selected))
    return selected


def select_by_dpp(
    relevance: np.ndarray, vectors: np.ndarray, k: int, diversity: float
) -> list[int]:
    """Greedy MAP inference for a determinantal point process with a cosine kernel.

    Uses the incremental Cholesky factorization of Chen et al. (2018).
    """
    # Standardized, because the spread of cosine similarities differs 100-fold between encoders.
    quality = (relevance - relevance.mean()) / (relevance.std() or 1)
    selected = [int(relevance.argmax())]
    residual_variances = np.ones(len(relevance))
    factors = np.zeros((k, len(relevance)))
    while len(selected) < k:
        last_index = selected[-1]
        covariances = vectors @ vectors[last_index] - factors[:, last_index] @ factors
        factor = covariances / np.sqrt(residual_variances[last_index])
        factors[len(selected)] = factor
        residual_variances = (residual_variances - factor**2).clip(1e-12)
        gains = (1 - diversity) * quality + diversity * np.log(residual_variances)
        selected.append(_find_best_unselected(gains, selected))
    return selected


def _find_best_unselected(gains: np.ndarray, selected: list[int]) -> int:
    gains[selected] = -np.inf
    return int(gains.argmax())
