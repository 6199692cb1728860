"""Predict the shape of a question's answer, and score examples against it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csr_array

from cds.selection.answer_aware.features import AnswerShapes, QuestionFeatures, QuestionVectorizer
from cds.selection.answer_aware.ridge import RidgeRegression
from cds.selection.scores import find_top_indices, normalize_vector

_RIDGE_PENALTY = 0.5
_EMBEDDING_SCALE = np.float32(2)
_SIMILARITY_WEIGHT = 0.25
_NEIGHBOR_TEMPERATURE = 0.03
_NEIGHBOR_COUNT = 32
_VALIDATION_SIZE = 400
_VALIDATION_DEPTH = 5
# The weights of the ridge regression's prediction, and of the nearest neighbors' mean shape.
_MIXTURES = np.array([[0, 0], [1, 0], [1, 0.3], [1, 1], [1, 3]], np.float32)


@dataclass(frozen=True)
class Candidates:
    features: QuestionFeatures
    shapes: csr_array


class ShapeModel:
    """`mixture` is chosen by leave-one-out validation on the pool.

    It is zero, and examples rank by question similarity alone, if shapes are not predictable.
    """

    def __init__(
        self, questions: Sequence[str], answers: Sequence[str], embeddings: np.ndarray
    ) -> None:
        self.vectorizer = QuestionVectorizer(questions, answers)
        self._shapes = AnswerShapes(questions, answers)
        features = self.vectorizer.vectorize_questions(questions, embeddings)
        self.pool = Candidates(features, self._shapes.rows)
        self._ridge = RidgeRegression(
            features.regressors, _EMBEDDING_SCALE * embeddings, self._shapes.rows, _RIDGE_PENALTY
        )
        self.mixture = self._choose_mixture()

    def select_candidates(self, rows: Sequence[int]) -> Candidates:
        return Candidates(self.pool.features.select_rows(rows), self.pool.shapes[rows])

    def predict_shape(self, query: QuestionFeatures, own_row: int | None) -> np.ndarray:
        """`own_row` is the query's index in the pool, if it has one. That row is left out."""
        return normalize_vector(self.mixture @ self._predict_components(query, own_row))

    def score_candidates(
        self, query: QuestionFeatures, shape: np.ndarray, candidates: Candidates
    ) -> np.ndarray:
        similarities = _compute_similarities(query, candidates.features)
        scores: np.ndarray = similarities + self._shapes.compute_cosines(candidates.shapes, shape)
        return scores

    def _predict_components(self, query: QuestionFeatures, own_row: int | None) -> np.ndarray:
        [embedding] = query.embeddings
        cosines = self.pool.features.embeddings @ embedding
        own_shape = None
        if own_row is not None:
            own_shape = self.pool.shapes[own_row].toarray()
            cosines[own_row] = -2
        regressed = self._ridge.predict_targets(
            query.regressors, _EMBEDDING_SCALE * embedding, own_shape
        )
        rows = find_top_indices(cosines, min(_NEIGHBOR_COUNT, len(cosines)))
        weights = np.exp((cosines[rows] - cosines.max()) / _NEIGHBOR_TEMPERATURE)
        averaged = weights @ self.pool.shapes[rows]
        return np.array([self._shapes.expand_row(row) for row in (regressed, averaged)])

    def _choose_mixture(self) -> np.ndarray:
        """The best mixture must beat question similarity alone by two standard errors."""
        row_count = len(self.pool.features.embeddings)
        if row_count <= _VALIDATION_DEPTH:
            return np.asarray(_MIXTURES[0])
        rows = np.linspace(0, row_count - 1, min(row_count, _VALIDATION_SIZE)).round().astype(int)
        qualities = np.array([self._validate_mixtures(row) for row in rows.tolist()])
        best = qualities.mean(axis=0).argmax()
        gains = qualities[:, best] - qualities[:, 0]
        is_significant = gains.mean() > 2 * gains.std() / np.sqrt(len(gains))
        return np.asarray(_MIXTURES[best if is_significant else 0])

    def _validate_mixtures(self, row: int) -> list[float]:
        """Returns how well the shapes that each mixture retrieves for `row` match its own."""
        query = self.pool.features.select_rows(slice(row, row + 1))
        components = self._predict_components(query, row)
        similarities = _compute_similarities(query, self.pool.features)
        similarities[row] = -np.inf
        own_shape = self._shapes.expand_row(self.pool.shapes[row].toarray())
        # The power rewards equal shapes far more than similar ones.
        matches = self._shapes.compute_cosines(self.pool.shapes, own_shape).clip(0) ** 4
        qualities = []
        for mixture in _MIXTURES:
            shape = normalize_vector(mixture @ components)
            scores = similarities + self._shapes.compute_cosines(self.pool.shapes, shape)
            qualities.append(float(matches[find_top_indices(scores, _VALIDATION_DEPTH)].mean()))
        return qualities


def _compute_similarities(query: QuestionFeatures, candidates: QuestionFeatures) -> np.ndarray:
    lexical = candidates.ngrams @ query.ngrams.toarray()[0]
    semantic = candidates.embeddings @ query.embeddings[0]
    similarities: np.ndarray = _SIMILARITY_WEIGHT * (lexical + semantic)
    return similarities
