"""BERTScore recall (BSR) and its set version (Set-BSR), by Gupta et al. (2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from cds.errors import UserError
from cds.selection.bm25 import Bm25
from cds.selection.embeddings import EmbeddingCache
from cds.selection.pool import get_or_compute, get_rows, is_transient
from cds.selection.scores import find_top_indices, normalize_vector
from cds.types import Example, Retriever

_BLOCK_SIZE = 64
_ShortlistSize = Annotated[int, Field(ge=1, le=100_000)]


class BertScore:
    """An example's score is the mean, over the query's tokens, of their best cosine in it.

    Only a shortlist is scored: half by BM25, and the rest by the cosine of the mean token vectors.
    """

    def __init__(
        self,
        encoder: str,
        cache_dir: Path,
        revision: str | None = None,
        device: str = "auto",
        layer: int = -2,
        shortlist: _ShortlistSize = 200,
        cpu_kernels: bool = True,
    ) -> None:
        self._embeddings = EmbeddingCache(
            encoder, revision, device, Path(cache_dir).expanduser(), "tokens", cpu_kernels, layer
        )
        self._lexical = Bm25()
        self._shortlist = shortlist

    @property
    def encoder_kernels(self) -> str | None:
        return self._embeddings.encoder_kernels

    def retrieve(
        self, queries: Sequence[Example], candidates: Sequence[Example], n: int, seed: int
    ) -> list[list[int]]:
        def compute_rankings() -> list[list[int]]:
            matches = self.match_shortlists(queries, candidates, max(self._shortlist, 2 * n))
            return [
                rows[find_top_indices(recalls.mean(axis=1), n)].tolist()
                for rows, recalls in matches
            ]

        return get_or_compute(queries, self._embed_tokens(candidates), n, compute_rankings)

    def similarities(
        self,
        queries: Sequence[Example],
        picks: Sequence[Sequence[Example]],
        pool: Sequence[Example],
    ) -> list[list[float]]:
        pool_tokens = self._embed_tokens(pool)
        similarities = []
        for query_tokens, demonstrations in zip(self._embed_tokens(queries), picks, strict=True):
            tokens = [pool_tokens[row] for row in get_rows(pool, demonstrations)]
            similarities.append(compute_recalls(query_tokens, tokens).mean(axis=1).tolist())
        return similarities

    def match_shortlists(
        self, queries: Sequence[Example], candidates: Sequence[Example], size: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields each query's shortlist, as ascending indices into `candidates`, and its recalls."""
        tokens = self._embed_tokens(candidates)
        means = get_or_compute(
            candidates, self, "means", lambda: np.array(list(map(_compute_unit_mean, tokens)))
        )
        size = min(size, len(candidates))
        bm25_scores = self._lexical.score_candidates(queries, candidates)
        for query_tokens, lexical in zip(self._embed_tokens(queries), bm25_scores, strict=True):
            scores = means @ _compute_unit_mean(query_tokens)
            lexical_rows = np.array(find_top_indices(lexical, (size + 1) // 2))
            scores[lexical_rows[lexical[lexical_rows] > 0]] = np.inf
            rows = np.sort(find_top_indices(scores, size))
            yield rows, compute_recalls(query_tokens, [tokens[row] for row in rows])

    def _embed_tokens(self, examples: Sequence[Example]) -> list[np.ndarray]:
        def embed_questions() -> list[np.ndarray]:
            questions = [example.question for example in examples]
            return self._embeddings.get_embeddings(questions, use_cache=not is_transient(examples))

        return get_or_compute(examples, self, "tokens", embed_questions)


def _compute_unit_mean(tokens: np.ndarray) -> np.ndarray:
    return normalize_vector(tokens.sum(axis=0, dtype=np.float32))


def compute_recalls(query_tokens: np.ndarray, examples: Sequence[np.ndarray]) -> np.ndarray:
    """Returns [examples, query tokens]: each query token's largest dot product in each example.

    The vectors are int8, so the products are exact integers: cosines times 127 squared.
    """
    query_matrix = query_tokens.T.astype(np.float32)
    recalls = []
    for start in range(0, len(examples), _BLOCK_SIZE):
        block = examples[start : start + _BLOCK_SIZE]
        products = np.concatenate(block, dtype=np.float32) @ query_matrix
        offsets = np.cumsum([0, *map(len, block[:-1])])
        recalls.append(np.maximum.reduceat(products, offsets))
    return np.concatenate(recalls, dtype=np.float64)


@dataclass(frozen=True)
class Coverage:
    """Set-BSR: the set that best covers the query's tokens, in ascending order of BSR."""

    retriever: Retriever
    shortlist: _ShortlistSize = 1000

    def __post_init__(self) -> None:
        if not isinstance(self.retriever, BertScore):
            raise UserError("selector=coverage compares token embeddings. Use retriever=bertscore.")

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        owner = get_or_compute(pool, self, "selections", object)
        return get_or_compute(queries, owner, k, lambda: self._cover_queries(queries, pool, k))

    def get_drop_order(self, k: int) -> range:
        return range(k)

    def _cover_queries(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int
    ) -> list[list[Example]]:
        assert isinstance(self.retriever, BertScore)
        matches = self.retriever.match_shortlists(queries, pool, max(self.shortlist, 2 * k))
        selections = []
        for query, (rows, recalls) in zip(queries, matches, strict=True):
            is_other = [pool[row].normalised_question != query.normalised_question for row in rows]
            selected = rows[is_other][select_by_coverage(recalls[is_other], k)]
            selections.append([pool[row] for row in selected])
        return selections


def select_by_coverage(recalls: np.ndarray, k: int) -> list[int]:
    """Greedily adds the row that most raises the columns' maxima, and resets them when none does."""
    selected: list[int] = []
    covered = None
    while len(selected) < min(k, len(recalls)):
        gains = (recalls if covered is None else (recalls - covered).clip(0)).sum(axis=1)
        gains[selected] = -np.inf
        best = int(gains.argmax())
        if covered is not None and gains[best] <= 0:
            covered = None
        else:
            covered = recalls[best] if covered is None else np.maximum(covered, recalls[best])
            selected.append(best)
    return sorted(selected, key=lambda row: -recalls[row].sum())[::-1]
