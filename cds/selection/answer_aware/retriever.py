"""Fit a shape model to the pool, and retrieve with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from cds.selection.answer_aware.features import QuestionFeatures
from cds.selection.answer_aware.model import Candidates, ShapeModel
from cds.selection.measurers import require_solutions
from cds.selection.pool import get_or_compute, get_source
from cds.selection.retrievers import Similarity
from cds.selection.scores import rank_candidates, score_selections
from cds.selection.subsets import deduplicate_by_question
from cds.types import Example


@dataclass(frozen=True)
class _FittedPool:
    model: ShapeModel
    row_by_question: dict[str, int]


class AnswerAware:
    """It learns from the `target` of the pool's examples, and reads only the question of a query.

    Under CDS it learns from the whole pool, not from each partition.
    """

    def __init__(
        self,
        encoder: str,
        cache_dir: Path,
        revision: str | None = None,
        device: str = "auto",
        target: Literal["answer", "solution"] = "answer",
        cpu_kernels: bool = True,
    ) -> None:
        self._semantic = Similarity(encoder, cache_dir, revision, device, "sentence", cpu_kernels)
        self._target = target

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
        pool = get_source(candidates)
        fitted = get_or_compute(pool, self, "model", lambda: self._fit_pool(pool))
        index = get_or_compute(candidates, self, "index", lambda: _select_rows(fitted, candidates))
        predictions = get_or_compute(
            queries, fitted, "shapes", lambda: self._predict_shapes(fitted, queries)
        )
        return (fitted.model.score_candidates(query, shape, index) for query, shape in predictions)

    def _fit_pool(self, pool: Sequence[Example]) -> _FittedPool:
        examples = deduplicate_by_question(pool)
        if self._target == "solution":
            answers = require_solutions(
                examples, "retriever.target=solution", "retriever.target=answer"
            )
        else:
            answers = [example.answer for example in examples]
        questions = [example.question for example in examples]
        model = ShapeModel(questions, answers, self._semantic.embed_examples(examples))
        rows = {example.normalised_question: row for row, example in enumerate(examples)}
        return _FittedPool(model, rows)

    def _predict_shapes(
        self, fitted: _FittedPool, queries: Sequence[Example]
    ) -> list[tuple[QuestionFeatures, np.ndarray]]:
        model = fitted.model
        features = model.vectorizer.vectorize_questions(
            [query.question for query in queries], self._semantic.embed_examples(queries)
        )
        predictions = []
        for index, query in enumerate(queries):
            own_row = fitted.row_by_question.get(query.normalised_question)
            # Leaving a row out is exact only for that row's features, and spacing may differ.
            source, row = (features, index) if own_row is None else (model.pool.features, own_row)
            query_features = source.select_rows(slice(row, row + 1))
            predictions.append((query_features, model.predict_shape(query_features, own_row)))
        return predictions


def _select_rows(fitted: _FittedPool, candidates: Sequence[Example]) -> Candidates:
    rows = [fitted.row_by_question[candidate.normalised_question] for candidate in candidates]
    is_whole_pool = rows == list(range(len(fitted.row_by_question)))
    return fitted.model.pool if is_whole_pool else fitted.model.select_candidates(rows)
