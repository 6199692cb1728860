"""Split a pool into difficulty partitions."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cds.types import Difficulty, Record


def partition_by_difficulty(difficulties: Sequence[Difficulty | None], k: int) -> list[list[int]]:
    """Returns up to `k` partitions of indices into `difficulties`, easiest first.

    Sizes are as equal as possible without separating equal difficulties. The index of an unknown
    difficulty is in no partition.
    """
    counts = Counter(difficulty for difficulty in difficulties if difficulty is not None)
    levels = sorted(counts)
    boundaries = _find_balanced_boundaries([counts[level] for level in levels], min(k, len(levels)))
    partition_index_by_level = {
        level: partition_index
        for partition_index, (start, end) in enumerate(pairwise(boundaries))
        for level in levels[start:end]
    }
    partitions: list[list[int]] = [[] for _ in boundaries[1:]]
    for index, difficulty in enumerate(difficulties):
        if difficulty is not None:
            partitions[partition_index_by_level[difficulty]].append(index)
    return partitions


def describe_partitions(difficulties: Sequence[Difficulty | None], k: int) -> list[Record]:
    known = [difficulty for difficulty in difficulties if difficulty is not None]
    descriptions: list[Record] = []
    for indices in partition_by_difficulty(known, k):
        values = [known[index] for index in indices]
        descriptions.append({"easiest": min(values), "hardest": max(values), "size": len(values)})
    return descriptions


def _find_balanced_boundaries(sizes: list[int], partition_count: int) -> list[int]:
    """Splits `sizes` into contiguous partitions, minimizing the sum of their squared totals."""
    prefix_sums = np.cumsum([0, *sizes], dtype=np.float64)
    costs = np.where(prefix_sums == 0, 0, np.inf)  # of each prefix, with the partitions so far
    backpointers = []
    for _ in range(partition_count):
        costs, starts = _add_partition(costs, prefix_sums)
        backpointers.append(starts)
    boundaries = [len(sizes)]
    for starts in reversed(backpointers):
        boundaries.append(int(starts[boundaries[-1]]))
    return boundaries[::-1]


def _add_partition(costs: np.ndarray, prefix_sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each prefix's minimum cost with one more partition, and that partition's start.

    The optimal start is monotonic in the prefix length, which allows divide and conquer: prefixes
    are solved at halving strides, each searching only between the starts of its solved neighbors.
    That is O(n log n) for n distinct difficulties.
    """
    level_count = len(prefix_sums) - 1
    new_costs = np.full(level_count + 1, np.inf)
    starts = np.zeros(level_count + 2, dtype=np.int64)
    starts[-1] = level_count
    stride = 1 << (level_count.bit_length() - 1)
    while stride:
        ends = np.arange(stride, level_count + 1, 2 * stride)
        min_starts = starts[ends - stride]
        max_starts = np.minimum(starts[np.minimum(ends + stride, level_count + 1)], ends - 1)
        range_sizes = max_starts - min_starts + 1
        offsets = np.cumsum(range_sizes) - range_sizes
        trial_starts = np.arange(range_sizes.sum()) + np.repeat(min_starts - offsets, range_sizes)
        partition_sizes = np.repeat(prefix_sums[ends], range_sizes) - prefix_sums[trial_starts]
        trial_costs = costs[trial_starts] + partition_sizes**2
        new_costs[ends] = np.minimum.reduceat(trial_costs, offsets)
        is_optimal = trial_costs == np.repeat(new_costs[ends], range_sizes)
        starts[ends] = np.minimum.reduceat(np.where(is_optimal, trial_starts, level_count), offsets)
        stride //= 2
    return new_costs, starts
