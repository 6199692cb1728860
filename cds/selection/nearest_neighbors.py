"""Exact Euclidean nearest-neighbor search at the cost of a float32 matrix product."""

import numpy as np

_SCORES_PER_BLOCK = 1 << 22
_PAIR_BATCH_SIZE = 128


class NearestNeighborIndex:
    """Prunes candidates in float32 with a worst-case error bound, and ranks the rest in float64."""

    def __init__(self, candidates: np.ndarray) -> None:
        self._candidates = candidates
        # CLS vectors are nearly parallel. Subtracting their mean removes most rounding error.
        self._mean = candidates.mean(axis=0)
        self._centered = candidates - self._mean
        self._half_squared_norms = np.einsum("ij,ij->i", self._centered, self._centered) / 2
        self._max_norm = np.sqrt(2 * self._half_squared_norms.max())

    def find_nearest(self, queries: np.ndarray, n: int) -> np.ndarray:
        """Returns the indices of each query's `n` nearest candidates, nearest first.

        Ties go to the lower index.
        """
        block_size = max(256, _SCORES_PER_BLOCK // len(self._candidates))
        starts = range(0, len(queries), block_size)
        blocks = [queries[start : start + block_size] for start in starts]
        return np.concatenate([self._search_block(block, n) for block in blocks])

    def _search_block(self, queries: np.ndarray, n: int) -> np.ndarray:
        centered_queries = queries - self._mean
        # A score is half the squared distance, minus a constant for each query.
        scores = centered_queries @ self._centered.T
        np.subtract(self._half_squared_norms, scores, out=scores)

        relative_error = (queries.shape[1] + 8) * np.finfo(np.float32).eps
        query_norms = np.linalg.norm(centered_queries, axis=1)
        error_bounds = relative_error * self._max_norm * (self._max_norm + query_norms)
        thresholds = _bound_nth_smallest(scores, n) + error_bounds
        unpruned = np.flatnonzero(scores <= thresholds[:, None])
        rows, columns = np.divmod(unpruned, len(self._candidates))

        distances = _compute_squared_distances(queries, rows, self._candidates, columns)
        ranked_columns = columns[np.lexsort((distances, rows))]
        row_starts = np.searchsorted(rows, np.arange(len(queries)))
        nearest: np.ndarray = ranked_columns[row_starts[:, None] + np.arange(n)]
        return nearest


def _bound_nth_smallest(scores: np.ndarray, n: int) -> np.ndarray:
    """Returns an upper bound on each row's `n`th smallest score, from the minima of its slices."""
    slice_size = max(1, scores.shape[1] // (16 * n))
    minima = np.minimum.reduceat(scores, np.arange(0, scores.shape[1], slice_size), axis=1)
    return np.partition(minima, n - 1, axis=1)[:, n - 1]


def _compute_squared_distances(
    queries: np.ndarray, rows: np.ndarray, candidates: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Between `queries[rows[i]]` and `candidates[columns[i]]`, in float64."""
    distances = np.empty(len(rows))
    for start in range(0, len(rows), _PAIR_BATCH_SIZE):
        batch = slice(start, start + _PAIR_BATCH_SIZE)
        differences = np.subtract(
            queries[rows[batch]], candidates[columns[batch]], dtype=np.float64
        )
        distances[batch] = np.einsum("ij,ij->i", differences, differences)
    return distances
