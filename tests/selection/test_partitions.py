from collections import Counter
from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from cds.selection.partitions import describe_partitions, partition_by_difficulty


def summarize_partitions(sizes, k):
    difficulties = [level for level, size in sizes.items() for _ in range(size)]
    return [tuple(partition.values()) for partition in describe_partitions(difficulties, k)]


def test_arc_grades_fall_into_the_documented_partitions():
    grades = {3: 47, 4: 105, 5: 210, 6: 27, 7: 175, 8: 456, 9: 99}
    assert summarize_partitions(grades, 5) == [
        (3, 4, 152),
        (5, 5, 210),
        (6, 7, 202),
        (8, 8, 456),
        (9, 9, 99),
    ]


def test_fewer_levels_than_k_get_one_partition_each():
    assert summarize_partitions({1: 3, 2: 9, None: 4}, 5) == [(1, 1, 3), (2, 2, 9)]


def test_distinct_difficulties_are_partitioned_evenly():
    assert [
        len(partition)
        for partition in partition_by_difficulty(
            [(level % 3, level / 7) for level in range(1000)], 5
        )
    ] == [200] * 5


@given(st.lists(st.none() | st.integers(0, 9), max_size=60), st.integers(1, 7))
def test_partitioning_is_optimal_among_those_that_keep_equal_difficulties_together(difficulties, k):
    partitions = partition_by_difficulty(difficulties, k)
    known_indices = [
        index for index, difficulty in enumerate(difficulties) if difficulty is not None
    ]
    assert sorted(index for partition in partitions for index in partition) == known_indices
    for easier, harder in pairwise(partitions):
        assert max(difficulties[index] for index in easier) < min(
            difficulties[index] for index in harder
        )

    sizes = [
        size for _, size in sorted(Counter(difficulties[index] for index in known_indices).items())
    ]
    assert len(partitions) == min(k, len(sizes))
    if sizes:
        min_cost = min(
            sum(sum(sizes[start:end]) ** 2 for start, end in pairwise([0, *boundaries, len(sizes)]))
            for boundaries in combinations(range(1, len(sizes)), len(partitions) - 1)
        )
        assert sum(len(partition) ** 2 for partition in partitions) == min_cost
