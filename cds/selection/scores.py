"""Rankings and similarities for the retrievers that score every candidate."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from cds.selection.pool import get_or_compute, get_rows
from cds.types import Example


class CandidateScorer(Protocol):
    def score_candidates(
        self, queries: Sequence[Example], candidates: Sequence[Example]
    ) -> Iterator[np.ndarray]:
        """Yields each query's scores, one for each candidate. Larger is more relevant."""


def rank_candidates(
    scorer: CandidateScorer, queries: Sequence[Example], candidates: Sequence[Example], n: int
) -> list[list[int]]:
    """Memoized, because the result is the same for every seed."""

    def compute_rankings() -> list[list[int]]:
        all_scores = scorer.score_candidates(queries, candidates)
        return [find_top_indices(scores, n) for scores in all_scores]

    owner = get_or_compute(candidates, scorer, "rankings", object)
    return get_or_compute(queries, owner, n, compute_rankings)


def score_selections(
    scorer: CandidateScorer,
    queries: Sequence[Example],
    selections: Sequence[Sequence[Example]],
    pool: Sequence[Example],
) -> list[list[float]]:
    all_scores = scorer.score_candidates(queries, pool)
    return [
        scores[get_rows(pool, demonstrations)].tolist()
        for scores, demonstrations in zip(all_scores, selections, strict=True)
    ]


def find_top_indices(scores: np.ndarray, n: int) -> list[int]:
    """Best first. Ties go to the lower index."""
    indices = np.flatnonzero(scores >= np.partition(scores, -n)[-n])
    top_indices: list[int] = indices[np.argsort(-scores[indices], kind="stable")[:n]].tolist()
    return top_indices


def standardize_scores(scores: np.ndarray) -> np.ndarray:
    """Returns z-scores, or zeros if `scores` is constant."""
    standardized: np.ndarray = (scores - scores.mean()) / (scores.std() or 1)
    return standardized


def normalize_vector(vector: np.ndarray) -> np.ndarray:
    """Returns a unit vector, or zeros if `vector` is zero."""
    unit_vector: np.ndarray = vector / (np.linalg.norm(vector) or np.float32(1))
    return unit_vector
