"""Deduplication and stratified sampling. No result depends on the order of the dataset's rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cds.storage.hashing import stable_hash
from cds.types import Example


def deduplicate_by_id(examples: Sequence[Example]) -> list[Example]:
    return _deduplicate_by_key(examples, lambda example: example.id)


def deduplicate_candidates(examples: Sequence[Example]) -> list[Example]:
    """Keeps a question once for each difficulty that it has, so that it is in each partition.

    Texts that differ only in case or spacing are different questions if their answers differ.
    """

    def get_key(example: Example) -> Hashable:
        answers = frozenset(map(str.casefold, example.accepted_answers))
        return example.normalised_question, example.metadata.get("difficulty"), answers

    return _deduplicate_by_key(deduplicate_by_id(examples), get_key)


def deduplicate_by_question(examples: Sequence[Example]) -> list[Example]:
    return _deduplicate_by_key(examples, lambda example: example.normalised_question)


def _deduplicate_by_key(
    examples: Sequence[Example], get_key: Callable[[Example], Hashable]
) -> list[Example]:
    """Keeps the example with the smallest id for each key. The result is sorted by id."""
    example_by_key: dict[Hashable, Example] = {}
    for example in sorted(examples, key=_get_sort_key):
        example_by_key.setdefault(get_key(example), example)
    return list(example_by_key.values())


def _get_sort_key(example: Example) -> tuple[str, ...]:
    return example.id, example.solution, example.question, str(example.metadata.get("difficulty"))


def sample_stratified(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Returns up to `limit` examples, stratified by subject and difficulty, and sorted by id.

    Each step takes from the stratum with the largest deficit against its proportional quota. No
    step depends on `limit`, so a larger sample contains every smaller one.
    """
    if limit is None or limit >= len(examples):
        return sorted(examples, key=lambda example: example.id)
    strata: dict[tuple[Hashable, Hashable], list[Example]] = defaultdict(list)
    for example in sorted(examples, key=lambda example: stable_hash(example.id, "sample")):
        strata[example.metadata.get("subject"), example.metadata.get("difficulty")].append(example)
    sizes = np.array([len(stratum) for stratum in strata.values()])
    groupings = [
        _encode_labels([subject for subject, _ in strata]),
        _encode_labels([difficulty for _, difficulty in strata]),
        np.arange(len(sizes)),
    ]

    counts = np.zeros_like(sizes)
    for step in range(1, limit + 1):
        deficits = sizes * step - counts * len(examples)
        total_deficits = sum(np.bincount(groups, deficits)[groups] for groups in groupings)
        counts[np.argmax(np.where(counts < sizes, total_deficits, -np.inf))] += 1
    sampled = [*stratum[:count] for stratum, count in zip(strata.values(), counts, strict=True)]
    return sorted(sampled, key=lambda example: example.id)


def _encode_labels(labels: list[Hashable]) -> np.ndarray:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(label, len(codes)) for label in labels])
