"""An immutable sequence of examples that memoizes the values derived from it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Self, cast

from cds.types import Example


class Pool(tuple[Example, ...]):
    """Its indexes and partitions are freed with it. If `transient`, nothing is cached on disk.

    A partition of a pool has a `source`, from `get_source`, which retrievers may learn from.
    """

    transient: bool
    source: Sequence[Example] | None
    cache: dict[Hashable, tuple[object, object]]

    def __new__(
        cls,
        examples: Iterable[Example],
        transient: bool = False,
        source: Sequence[Example] | None = None,
    ) -> Self:
        pool = super().__new__(cls, examples)
        pool.transient, pool.source, pool.cache = transient, source, {}
        return pool


def ensure_pool(examples: Sequence[Example]) -> Pool:
    return examples if isinstance(examples, Pool) else Pool(examples)


def get_or_compute[T](
    examples: Sequence[Example], owner: object, key: Hashable, compute: Callable[[], T]
) -> T:
    """Memoizes `compute()` by `owner` and `key` if `examples` is a `Pool`. A list is mutable."""
    cache = examples.cache if isinstance(examples, Pool) else {}
    if (id(owner), key) not in cache:
        cache[id(owner), key] = owner, compute()  # The reference prevents reuse of the owner's id.
    return cast(T, cache[id(owner), key][1])


def get_source(examples: Sequence[Example]) -> Sequence[Example]:
    """Returns a copy of the whole pool that `examples` is a part of.

    A pool caches its partitions, so a reference to the pool itself would be a cycle.
    """
    if isinstance(examples, Pool) and examples.source:
        return examples.source
    return get_or_compute(examples, get_source, None, lambda: Pool(examples))


def is_transient(examples: Sequence[Example]) -> bool:
    return isinstance(examples, Pool) and examples.transient


def get_rows(pool: Sequence[Example], examples: Iterable[Example]) -> list[int]:
    """Returns the index in `pool` of each of `examples`."""
    row_by_id = get_or_compute(
        pool, get_rows, None, lambda: {example.id: row for row, example in enumerate(pool)}
    )
    return [row_by_id[example.id] for example in examples]
