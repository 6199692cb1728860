"""Size the KV cache and the steps for a workload and its hardware."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.memory import get_free_bytes

BLOCK_SIZE = 128
FLASH_BLOCK_SIZE = 256  # torch's kernel requires a multiple of it
_MIN_ACTIVATION_BYTES = 2 << 30


@dataclass(frozen=True)
class Limits:
    block_count: int
    token_budget: int
    """The most tokens in one step."""
    max_batch_size: int
    """The most sequences that hold KV blocks at once."""
    pipeline_depth: int = 1
    """The most steps in flight. They have no sequence in common."""
    min_pipelined_tokens: int = 1
    """With fewer tokens ready, the scheduler waits for the step in flight and merges the two batches."""
    block_size: int = BLOCK_SIZE

    def halve(self, max_length: int) -> "Limits":
        """The KV cache still holds one sequence of `max_length` tokens."""
        return replace(
            self,
            block_count=max(count_blocks(max_length, self.block_size), self.block_count // 2),
            token_budget=max(1, self.token_budget // 2),
            max_batch_size=max(1, self.max_batch_size // 2),
        )


def choose_limits(
    max_lengths: Sequence[int],
    bytes_per_slot: Mapping[torch.device, int],
    pipeline_depth: int,
    block_size: int,
) -> Limits:
    """`max_lengths` are those of each sequence's prompt and longest completion together."""
    if all(device.type == "cpu" for device in bytes_per_slot):
        token_budget = min(1024, 512 * (torch.get_num_threads() // pipeline_depth))
        limits = Limits(0, token_budget, 32 * pipeline_depth, pipeline_depth)
    else:
        limits = Limits(0, 4096, 512, pipeline_depth, min_pipelined_tokens=512)
    block_counts = [count_blocks(length, block_size) for length in max_lengths]
    useful_count = min(
        sum(block_counts), int(fmean(block_counts) * limits.max_batch_size) + max(block_counts)
    )
    affordable_count = min(
        _get_cache_bytes(device) // (size * block_size) for device, size in bytes_per_slot.items()
    )
    block_count = max(*block_counts, min(useful_count, affordable_count))
    return replace(limits, block_count=block_count, block_size=block_size)


def _get_cache_bytes(device: torch.device) -> int:
    """The rest of the free memory is for activations, logits and CUDA graphs."""
    free_bytes = get_free_bytes(device)
    if device.type == "cpu":
        return free_bytes // 2
    return max(free_bytes // 2, free_bytes - max(free_bytes // 12, _MIN_ACTIVATION_BYTES))
