"""RMS normalization that reads each row from memory once."""

import numpy as np
from numba import njit

from cds.runtime.cpu_kernels.compiling import jit_inline, jit_kernel
from cds.runtime.cpu_kernels.threads import run_in_parallel


@njit(fastmath={"reassoc", "contract"})  # Reassociation lets LLVM vectorize the reduction.
def _sum_squares(row: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(len(row)):
        total += row[column] * row[column]
    return total


@jit_inline
def _normalize_shard(
    inputs: np.ndarray,
    weight: np.ndarray,
    epsilon: float,
    output: np.ndarray,
    thread_index: int,
    thread_count: int,
) -> None:
    start = len(inputs) * thread_index // thread_count
    end = len(inputs) * (thread_index + 1) // thread_count
    for row_index in range(start, end):
        input_row, output_row = inputs[row_index], output[row_index]
        scale = np.float32(1 / np.sqrt(_sum_squares(input_row) / len(input_row) + epsilon))
        for column in range(len(input_row)):
            output_row[column] = input_row[column] * scale * weight[column]


@jit_kernel("f4[:, ::1], f4[::1], f8, f4[:, ::1]")
def normalize_rows(
    inputs: np.ndarray, weight: np.ndarray, epsilon: float, output: np.ndarray, thread_count: int
) -> None:
    run_in_parallel(_normalize_shard, (inputs, weight, epsilon, output), thread_count)
