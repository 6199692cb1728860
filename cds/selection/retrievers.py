"""Rank candidates for each query."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cds.selection.embeddings import EmbeddingCache, EmbeddingKind
from cds.selection.nearest_neighbors import NearestNeighborIndex
from cds.selection.pool import get_or_compute, is_transient
from cds.storage.hashing import stable_hash
from cds.types import Example


class Random:
    """Samples without replacement. A query's sample depends only on `seed` and its own id."""

    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> list[list[int]]:
        # Salting with the first candidate's id makes the partitions' samples independent.
        return [
            _sample_indices(n, len(candidates), seed, query.id, "retrieve", candidates[0].id)
            for query in queries
        ]


class Fixed:
    """One random sample for each seed, shared by all queries."""

    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> list[list[int]]:
        return [_sample_indices(n, len(candidates), seed, "fixed", candidates[0].id)] * len(queries)


def _sample_indices(n: int, population_size: int, *salt: str | int) -> list[int]:
    """The first `n` steps of a sparse Fisher-Yates shuffle of `range(population_size)`."""
    swaps: dict[int, int] = {}
    indices = []
    for step in range(n):
        index = step + stable_hash(*salt, step) % (population_size - step)
        indices.append(swaps.get(index, index))
        swaps[index] = swaps.get(step, step)
    return indices


class Similarity:
    """Nearest first, by Euclidean distance between the questions' embeddings."""

    def __init__(
        self,
        encoder: str,
        cache_dir: Path,
        revision: str | None = None,
        device: str = "auto",
        vectors: EmbeddingKind = "cls",
        cpu_kernels: bool = True,
    ) -> None:
        self.vectors = vectors
        cache_dir = Path(cache_dir).expanduser()
        self._embeddings = EmbeddingCache(
            encoder, revision, device, cache_dir, vectors, cpu_kernels
        )

    @property
    def encoder_kernels(self) -> str | None:
        """The kernels that the encoder runs on, "numba" or "torch". None until it is loaded."""
        return self._embeddings.encoder_kernels

    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> list[list[int]]:
        index = get_or_compute(
            candidates, self, "index", lambda: NearestNeighborIndex(self.embed_examples(candidates))
        )
        # Memoized, because the result is the same for every seed.
        rankings: list[list[int]] = get_or_compute(
            queries, index, n, lambda: index.find_nearest(self.embed_examples(queries), n).tolist()
        )
        return rankings

    def embed_examples(self, examples: Sequence[Example]) -> np.ndarray:
        def embed_questions() -> np.ndarray:
            questions = [example.question for example in examples]
            return self._embeddings.embed_texts(questions, use_cache=not is_transient(examples))

        return get_or_compute(examples, self, "vectors", embed_questions)

    def similarities(
        self,
        queries: Sequence[Example],
        picks: Sequence[Sequence[Example]],
        pool: Sequence[Example],
    ) -> list[list[float]]:
        questions = (example.question for demonstrations in picks for example in demonstrations)
        texts = list(dict.fromkeys(questions))
        vector_by_text = dict(zip(texts, self._embeddings.embed_texts(texts), strict=True))
        similarities = []
        for query_vector, demonstrations in zip(self.embed_examples(queries), picks, strict=True):
            vectors = [vector_by_text[example.question] for example in demonstrations]
            distances = np.linalg.norm(vectors - query_vector.astype(np.float64), axis=1)
            similarities.append((-distances).tolist())
        return similarities
