"""The features of questions, and the shapes of answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
lazy from scipy import sparse

from cds.selection.scores import normalize_vector
from cds.selection.terms import TfIdf, extract_ngrams, split_tokens

_PLACEHOLDER = "<>"
_MAX_TOKENS = 256
_POSITION_COUNT = 24
_STEM_LENGTH = 4


def _tokenize_text(text: str) -> list[str]:
    return split_tokens(text)[:_MAX_TOKENS]


def _find_shared_words(tokens: Sequence[str], other_tokens: Sequence[str]) -> set[str]:
    """Returns the words of `tokens` whose stem is in `other_tokens`, as "offer" is in "offered"."""
    stems = {token[:_STEM_LENGTH] for token in other_tokens}
    stems |= {token[:3] for token in other_tokens if len(token) <= 6}
    return {token for token in tokens if token.isalnum() and token[:_STEM_LENGTH] in stems}


def _count_shared_words(
    texts: Sequence[str], other_texts: Sequence[str]
) -> tuple[Counter[str], Counter[str]]:
    """Returns how many of `texts` have each token, and how many share it with their other text."""
    total_counts: Counter[str] = Counter()
    shared_counts: Counter[str] = Counter()
    for text, other_text in zip(texts, other_texts, strict=True):
        tokens = _tokenize_text(text)
        total_counts.update(set(tokens))
        shared_counts.update(_find_shared_words(tokens, _tokenize_text(other_text)))
    return total_counts, shared_counts


class AnswerShapes:
    """A shape is the centered, unit TF-IDF vector of an answer whose copied words are masked.

    Centering would make the vectors dense, so a row of `rows` is the uncentered vector and a
    coefficient of the mean. `expand_row` converts such a row to the shape itself.
    """

    def __init__(self, questions: Sequence[str], answers: Sequence[str]) -> None:
        total_counts, copy_counts = _count_shared_words(answers, questions)
        # A keyword that the question happens to contain, such as "find", stays.
        copied_words = {
            word for word, count in copy_counts.items() if count >= 0.8 * total_counts[word]
        }

        def extract_terms(question: str, answer: str) -> list[str]:
            tokens = _tokenize_text(answer)
            masked_words = _find_shared_words(tokens, _tokenize_text(question)) & copied_words
            shape: list[str] = []
            for is_masked, run in groupby(tokens, masked_words.__contains__):
                shape += [_PLACEHOLDER] if is_masked else run
            return extract_ngrams(shape, 4)

        tf_idf = TfIdf(
            map(extract_terms, questions, answers, strict=True), 1000, min_document_count=2
        )
        vectors = tf_idf.vectorize_documents(map(extract_terms, questions, answers, strict=True))
        precise = vectors.astype(np.float64)
        mean = precise.mean(axis=0)
        squared_norms = precise.power(2).sum(axis=1) - 2 * (precise @ mean) + mean @ mean
        scales = np.where(squared_norms > 1e-4, squared_norms.clip(1e-4) ** -0.5, 0)[:, None]
        self.rows = sparse.hstack([vectors * scales, scales], format="csr", dtype=np.float32)
        self._mean = mean.astype(np.float32)

    def expand_row(self, row: np.ndarray) -> np.ndarray:
        """Also normalizes, so that `row` may be any linear combination of rows."""
        return normalize_vector(row[:-1] - row[-1] * self._mean)

    def compute_cosines(self, rows: sparse.csr_array, shape: np.ndarray) -> np.ndarray:
        cosines: np.ndarray = rows @ np.append(shape, -self._mean @ shape)
        return cosines


@dataclass(frozen=True)
class QuestionFeatures:
    """One row for each question. `regressors` and `embeddings` predict the answer's shape."""

    ngrams: sparse.csr_array
    regressors: sparse.csr_array
    embeddings: np.ndarray

    def select_rows(self, rows: Sequence[int] | slice) -> Self:
        return type(self)(self.ngrams[rows], self.regressors[rows], self.embeddings[rows])


class QuestionVectorizer:
    """A question's template has a placeholder for each word that is rare, or that answers copy."""

    def __init__(self, questions: Sequence[str], answers: Sequence[str]) -> None:
        total_counts, copy_counts = _count_shared_words(questions, answers)
        self._template_words = {
            word
            for word, count in total_counts.items()
            if count >= 3 and copy_counts[word] < 0.7 * count
        }
        self._ngrams = TfIdf(map(_extract_word_terms, questions), 200_000)
        self._regressors: list[tuple[TfIdf, Callable[[str], list[str]]]] = [
            (TfIdf(map(extract_terms, questions), max_terms, min_document_count=2), extract_terms)
            for extract_terms, max_terms in [
                (_extract_word_terms, 2048),
                (self._extract_template_terms, 1536),
            ]
        ]

    def vectorize_questions(
        self, questions: Sequence[str], embeddings: np.ndarray
    ) -> QuestionFeatures:
        ngrams = self._ngrams.vectorize_documents(map(_extract_word_terms, questions))
        blocks = [
            tf_idf.vectorize_documents(map(extract_terms, questions))
            for tf_idf, extract_terms in self._regressors
        ]
        return QuestionFeatures(ngrams, sparse.hstack(blocks, format="csr"), embeddings)

    def _extract_template_terms(self, question: str) -> list[str]:
        template = [
            token if token in self._template_words else _PLACEHOLDER
            for token in _tokenize_text(question)
        ]
        positions = [f"{index}@{token}" for index, token in enumerate(template[:_POSITION_COUNT])]
        return extract_ngrams(template, 3) + positions


def _extract_word_terms(question: str) -> list[str]:
    return extract_ngrams(_tokenize_text(question), 2)
