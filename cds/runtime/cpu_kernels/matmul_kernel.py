"""A linear layer's matrix product. It prefetches the next weights, which helps small batches."""

import numpy as np

from cds.runtime.cpu_kernels.compiling import LANES, jit_inline, jit_kernel
from cds.runtime.cpu_kernels.simd import accumulate_weighted_sums, load, store, zeros
from cds.runtime.cpu_kernels.threads import run_in_parallel

_TILE_ROWS = 6
# One block of inputs and two of weights fit in a core's L2 cache.
_BLOCK_ROWS = 22 * _TILE_ROWS
_BLOCK_DEPTH = 768
_FLOATS_PER_CACHE_LINE = 16


@jit_inline
def _count_chunks(size: int, chunk_size: int) -> int:
    return max(1, -(-size // chunk_size))


@jit_inline
def _multiply_shard(
    inputs: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray,
    output: np.ndarray,
    thread_index: int,
    thread_count: int,
) -> None:
    zero_tile = zeros(_TILE_ROWS, LANES)
    row_count, in_features = inputs.shape
    out_features = output.shape[1]
    block_count = _count_chunks(row_count, _BLOCK_ROWS)
    tiles_per_block = _count_chunks(row_count, block_count * _TILE_ROWS)
    # Spreads the prefetching evenly over a block's tiles.
    prefetch_stride = min(_FLOATS_PER_CACHE_LINE, _count_chunks(LANES, tiles_per_block))
    task_count = block_count * len(panels)
    first_task = task_count * thread_index // thread_count
    for task in range(first_task, task_count * (thread_index + 1) // thread_count):
        block, panel = divmod(task, len(panels))
        start_row = block * tiles_per_block * _TILE_ROWS
        end_row = min(row_count, (block + 1) * tiles_per_block * _TILE_ROWS)
        for column in range(0, in_features, _BLOCK_DEPTH):
            weights = panels[panel, column:]
            depth = min(_BLOCK_DEPTH, in_features - column)
            for row in range(start_row, end_row, _TILE_ROWS):
                starts = (
                    row * in_features + column,
                    in_features,
                    (end_row - 1) * in_features + column,
                )
                prefetch_start = depth * (LANES + (row - start_row) // _TILE_ROWS * prefetch_stride)
                prefetch = weights, prefetch_start, prefetch_stride
                sums = accumulate_weighted_sums(
                    zero_tile, weights, depth, inputs, starts, 1, prefetch
                )
                for offset in range(_TILE_ROWS):
                    if row + offset < end_row:
                        index = (row + offset) * out_features + panel * LANES
                        if column:
                            partial_sum = load(output, index, zero_tile[0])
                        else:
                            partial_sum = load(bias, panel * LANES, zero_tile[0])
                        store(output, index, partial_sum + sums[offset])


@jit_kernel("f4[:, ::1], f4[:, :, ::1], f4[::1], f4[:, ::1]")
def multiply_packed(
    inputs: np.ndarray, panels: np.ndarray, bias: np.ndarray, output: np.ndarray, thread_count: int
) -> None:
    """Writes `inputs` [rows, in_features] times `panels` [panels, in_features, LANES], plus
    `bias` [panels * LANES], to `output` [rows, panels * LANES].
    """
    run_in_parallel(_multiply_shard, (inputs, panels, bias, output), thread_count)
