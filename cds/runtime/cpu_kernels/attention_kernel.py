"""Flash attention over a paged KV cache, for every sequence of a step.

A row is one query head of one token. A tile's rows share a KV head and lie across the lanes of a
vector, so keys and values are read in place, and softmax never reduces across lanes. A tile is a
flat array of such vectors.
"""

import math

import numpy as np

from cds.runtime.cpu_kernels.compiling import LANES, jit_inline, jit_kernel
from cds.runtime.cpu_kernels.simd import (
    Vector,
    accumulate_weighted_sums,
    exp2,
    full,
    load,
    store,
    zeros,
)
from cds.runtime.cpu_kernels.threads import run_in_parallel

_HALF, _QUARTER = LANES // 2, LANES // 4
# Enough accumulators to hide an instruction's latency, and few enough to stay in registers.
_WIDE_ACCUMULATORS, _NARROW_ACCUMULATORS = 4, 8
_CHUNK_KEYS = 64
_CACHE_LINE_BYTES = 64
_LOWEST = np.finfo(np.float32).min  # Minus infinity, less itself, would be NaN.

type _Tiles = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@jit_inline
def _get_slot(block_table: np.ndarray, block_size: int, position: int) -> int:
    return int(block_table[position // block_size] * block_size + position % block_size)


@jit_inline
def _attend_tile(
    accumulators: tuple[Vector, ...],
    tiles: _Tiles,
    keys: np.ndarray,
    values: np.ndarray,
    block_table: np.ndarray,
    block_size: int,
    first_positions: np.ndarray,
    query_positions: np.ndarray,
) -> None:
    """Lane `i` attends to positions `first_positions[i]` through `query_positions[i]`, inclusive.

    The caller divides the sums by the totals.
    """
    queries, scores, sums, totals = tiles
    zero, accumulator_count = accumulators[0], len(accumulators)
    lane_count, head_dim, last_position = len(zero), keys.shape[1], query_positions[-1]
    max_score, total = full(_LOWEST, zero), zero
    for column in range(head_dim + accumulator_count):
        store(sums, column * lane_count, zero)
    position = first_positions[0]
    while position <= last_position:
        key_count = min(
            _CHUNK_KEYS, block_size - position % block_size, last_position + 1 - position
        )
        slot = _get_slot(block_table, block_size, position)
        next_slot = _get_slot(block_table, block_size, min(position + key_count, last_position))
        for key in range(0, key_count, accumulator_count):
            start = (slot + key) * head_dim
            starts = start, head_dim, (slot + key_count - 1) * head_dim
            prefetch = values, start, accumulator_count
            products = accumulate_weighted_sums(
                accumulators, queries, head_dim, keys, starts, 1, prefetch
            )
            for offset in range(accumulator_count):
                store(scores, (key + offset) * lane_count, products[offset])
        if position < first_positions[-1] or position + key_count - 1 > query_positions[0]:
            for lane in range(len(query_positions)):
                for key in range(min(key_count, first_positions[lane] - position)):
                    scores[key * lane_count + lane] = -np.inf
                for key in range(max(0, query_positions[lane] + 1 - position), key_count):
                    scores[key * lane_count + lane] = -np.inf

        previous_max_score, chunk_total = max_score, zero
        for key in range(key_count):
            max_score = np.maximum(load(scores, key * lane_count, zero), max_score)
        for key in range(key_count):
            weight = exp2(load(scores, key * lane_count, zero) - max_score)
            store(scores, key * lane_count, weight)
            chunk_total = chunk_total + weight
        correction = exp2(previous_max_score - max_score)
        total = total * correction + chunk_total

        for column in range(0, head_dim, accumulator_count):
            starts = slot * head_dim + column, 1, (slot + 1) * head_dim - 1
            prefetch = keys, next_slot * head_dim + _CHUNK_KEYS * column, accumulator_count
            products = accumulate_weighted_sums(
                accumulators, scores, key_count, values, starts, head_dim, prefetch
            )
            for offset in range(accumulator_count):
                index = (column + offset) * lane_count
                store(sums, index, load(sums, index, zero) * correction + products[offset])
        position += key_count
    store(totals, 0, total)


@jit_inline
def _allocate_tiles(head_dim: int) -> _Tiles:
    size = (max(head_dim, _CHUNK_KEYS) + _NARROW_ACCUMULATORS) * LANES
    memory = np.zeros(5 * size, np.float32)
    memory = memory[-np.intp(memory.ctypes.data) % _CACHE_LINE_BYTES // memory.itemsize :]
    return memory, memory[size:], memory[2 * size :], memory[3 * size :]


@jit_inline
def _attend_part(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    output: np.ndarray,
    spans: np.ndarray,
    block_tables: np.ndarray,
    block_size: int,
    scale: float,
    window: int,
    part_index: int,
    part_count: int,
) -> None:
    group_size, head_dim = query.shape[1] // len(keys), query.shape[2]
    tiles = queries, _, sums, totals = _allocate_tiles(head_dim)
    first_positions, query_positions = np.empty(LANES, np.intp), np.empty(LANES, np.intp)
    base_2_scale, first_token, tile_index = np.float32(scale / math.log(2)), 0, 0
    for table_offset, cached_count, token_count in spans:
        for head in range(len(keys)):
            for row in range(0, token_count * group_size, LANES):
                tile_index += 1
                if tile_index % part_count != part_index:
                    continue
                row_count = min(LANES, token_count * group_size - row)
                lane_count = (
                    LANES if row_count > _HALF else _HALF if row_count > _QUARTER else _QUARTER
                )
                for lane in range(row_count):
                    token, member = divmod(row + lane, group_size)
                    query_positions[lane] = cached_count + token
                    first_positions[lane] = max(0, cached_count + token - window + 1)
                    source = query[first_token + token, head * group_size + member]
                    for column in range(head_dim):
                        queries[np.uintp(column * lane_count + lane)] = (
                            source[column] * base_2_scale
                        )
                cache = keys[head], values[head], block_tables[table_offset:], block_size
                arguments = (
                    tiles,
                    *cache,
                    first_positions[:row_count],
                    query_positions[:row_count],
                )
                if lane_count == LANES:
                    _attend_tile(zeros(_WIDE_ACCUMULATORS, LANES), *arguments)
                elif lane_count == _HALF:
                    _attend_tile(zeros(_NARROW_ACCUMULATORS, _HALF), *arguments)
                else:
                    _attend_tile(zeros(_NARROW_ACCUMULATORS, _QUARTER), *arguments)
                for lane in range(row_count):
                    token, member = divmod(row + lane, group_size)
                    target = output[first_token + token, head * group_size + member]
                    reciprocal = np.float32(1) / totals[lane]
                    for column in range(head_dim):
                        target[column] = sums[np.uintp(column * lane_count + lane)] * reciprocal
        first_token += token_count


@jit_kernel(
    "f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], i8[:, ::1], i8[::1], i8, f8, i8"
)
def compute_attention(
    query: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    output: np.ndarray,
    spans: np.ndarray,
    block_tables: np.ndarray,
    block_size: int,
    scale: float,
    window: int,
    thread_count: int,
) -> None:
    """`query` and `output` are [tokens, heads, head_dim]; `keys` and `values` are [KV heads, slots, head_dim].

    A span is a sequence's offset in `block_tables`, its cached token count and its new token count.
    """
    arguments = query, keys, values, output, spans, block_tables, block_size, scale, window
    run_in_parallel(_attend_part, arguments, thread_count)
