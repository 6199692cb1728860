"""Uniform, KATE, CDS and hardest-first."""

from collections.abc import Iterator, Sequence
from itertools import islice

from cds.errors import UserError
from cds.selection.measurers import measure_difficulties
from cds.selection.partitions import partition_by_difficulty
from cds.selection.pool import Pool, get_or_compute, get_source
from cds.selection.retrievers import Fixed, Random
from cds.selection.subsets import deduplicate_by_question
from cds.storage.hashing import stable_hash
from cds.types import Example, Measurer, Retriever


class TopK:
    """The retriever's top `k` of the pool: Uniform with random retrieval, KATE with similarity."""

    def __init__(self, retriever: Retriever) -> None:
        self.retriever = retriever

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        return _select_round_robin([pool], self.retriever, queries, k, seed)

    def get_drop_order(self, k: int) -> range | None:
        return None if isinstance(self.retriever, Random | Fixed) else range(k)[::-1]


class Curriculum:
    """CDS: the retriever's top candidate from each of `k` difficulty partitions."""

    def __init__(self, measurer: Measurer, retriever: Retriever) -> None:
        self.measurer = measurer
        self.retriever = retriever

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        partitions = get_or_compute(pool, self, k, lambda: self._build_partitions(pool, k))
        duplicate_count = get_or_compute(pool, self, "duplicates", lambda: _count_duplicates(pool))
        return _select_round_robin(partitions, self.retriever, queries, k, seed, duplicate_count)

    def _build_partitions(self, pool: Sequence[Example], k: int) -> list[Pool]:
        source = get_source(pool)
        partitions = [
            Pool(deduplicate_by_question([pool[index] for index in indices]), source=source)
            for indices in partition_by_difficulty(measure_difficulties(self.measurer, pool), k)
        ]
        example_count = sum(map(len, partitions))
        if example_count < k:
            raise UserError(
                f"CDS needs k={k} examples of known difficulty, and the pool has {example_count}. "
                "Decrease k, increase pool_limit, or choose another measurer or selector."
            )
        return partitions


class Hardest:
    """Complexity-based prompting (Fu et al., 2023): the `k` hardest. `seed` breaks ties."""

    def __init__(self, measurer: Measurer) -> None:
        self.measurer = measurer

    def select(
        self, queries: Sequence[Example], pool: Sequence[Example], k: int, seed: int
    ) -> list[list[Example]]:
        ranked = get_or_compute(pool, self, seed, lambda: self._rank_examples(pool, seed))
        return [list(islice(_exclude_query(ranked, query), k)) for query in queries]

    def _rank_examples(self, pool: Sequence[Example], seed: int) -> list[Example]:
        sort_keys = {
            index: (difficulty, stable_hash(seed, pool[index].id, "hardest"))
            for index, difficulty in enumerate(measure_difficulties(self.measurer, pool))
            if difficulty is not None
        }
        return [pool[index] for index in sorted(sort_keys, key=sort_keys.__getitem__, reverse=True)]


def retrieve_shortlists(
    retriever: Retriever, queries: Sequence[Example], pool: Sequence[Example], size: int, seed: int
) -> list[list[int]]:
    """Returns the indices of each query's `size` best examples other than itself, best first."""
    rankings = retriever.retrieve(queries, pool, min(size + 1, len(pool)), seed)
    return [
        [row for row in ranking if pool[row].normalised_question != query.normalised_question][
            :size
        ]
        for query, ranking in zip(queries, rankings, strict=True)
    ]


def _exclude_query(examples: Sequence[Example], query: Example) -> Iterator[Example]:
    query_text = query.normalised_question
    return (example for example in examples if example.normalised_question != query_text)


def _count_duplicates(pool: Sequence[Example]) -> int:
    return len(pool) - len({example.normalised_question for example in pool})


def _select_round_robin(
    partitions: Sequence[Sequence[Example]],
    retriever: Retriever,
    queries: Sequence[Example],
    k: int,
    seed: int,
    duplicate_count: int = 0,
) -> list[list[Example]]:
    """Cycles through `partitions`, largest first, until each query has `k` demonstrations."""
    partitions = sorted(partitions, key=len, reverse=True)
    round_count = 1
    while round_count < k and sum(min(round_count, len(partition)) for partition in partitions) < k:
        round_count += 1
    # Retrieve extra candidates to replace the query itself and duplicates across partitions.
    depth = round_count + 1 + min(duplicate_count, k - 1)
    rankings = [
        retriever.retrieve(queries, partition, min(depth, len(partition)), seed)
        for partition in partitions
    ]

    selections = []
    for query, *query_rankings in zip(queries, *rankings, strict=True):
        iterators = [
            map(partition.__getitem__, ranking)
            for partition, ranking in zip(partitions, query_rankings, strict=True)
        ]
        seen = {query.normalised_question: query}
        for candidates in iterators * depth:
            for candidate in candidates:
                if candidate.normalised_question not in seen:
                    seen[candidate.normalised_question] = candidate
                    break
            if len(seen) > k:
                break
        selections.append(list(seen.values())[1:])
    return selections
