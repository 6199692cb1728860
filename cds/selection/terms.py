"""Split text into terms, and weight them by TF-IDF."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nsmallest

import numpy as np
lazy from scipy.sparse import csr_array

# Chinese and Japanese have no word separators, so each of their characters is one word.
_WORD_PATTERN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_TOKEN_PATTERN = re.compile(rf"{_WORD_PATTERN.pattern}|\S")


def split_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(_normalize_text(text))


def split_tokens(text: str) -> list[str]:
    """Returns the words and each other character, except for whitespace."""
    return _TOKEN_PATTERN.findall(_normalize_text(text))


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def extract_ngrams(tokens: Sequence[str], max_length: int) -> list[str]:
    """Returns the 1- to `max_length`-grams. Empty tokens mark the start and the end."""
    padded = ["", *tokens, ""]
    ngrams = list(tokens)
    for length in range(2, max_length + 1):
        ngrams += map(" ".join, zip(*(padded[start:] for start in range(length)), strict=False))
    return ngrams


class TfIdf:
    """The vocabulary is the `max_terms` terms that occur in the most `documents`."""

    def __init__(
        self, documents: Iterable[Iterable[str]], max_terms: int, min_document_count: int = 1
    ) -> None:
        counts: Counter[str] = Counter()
        document_count = 0
        for terms in documents:
            counts.update(set(terms))
            document_count += 1
        eligible = (term for term, count in counts.items() if count >= min_document_count)
        vocabulary = nsmallest(max_terms, eligible, key=lambda term: (-counts[term], term))
        self._column_by_term = {term: column for column, term in enumerate(vocabulary)}
        frequencies = np.array([counts[term] for term in vocabulary], np.float32)
        self._idf = np.log((1 + document_count) / (1 + frequencies)) + 1

    def vectorize_documents(self, documents: Iterable[Iterable[str]]) -> csr_array:
        """Returns a unit row for each document, or zeros if it has no term of the vocabulary."""
        columns, counts, row_starts = array("i"), array("f"), array("i", [0])
        for terms in documents:
            count_by_column = Counter(map(self._column_by_term.get, terms))
            del count_by_column[None]
            columns.extend(count_by_column)  # type: ignore[arg-type]
            counts.extend(count_by_column.values())
            row_starts.append(len(columns))
        weights = (1 + np.log(counts)) * self._idf[np.asarray(columns)]
        row_count = len(row_starts) - 1
        rows = np.repeat(np.arange(row_count), np.diff(row_starts))
        weights /= np.sqrt(np.bincount(rows, weights**2, row_count))[rows]
        return csr_array((weights, columns, row_starts), shape=(row_count, len(self._idf)))
