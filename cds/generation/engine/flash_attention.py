"""Paged attention on CUDA by torch's FlashAttention kernel: one variable-length call for each layer."""

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.varlen import varlen_attn

from cds.generation.engine.kv_cache import IndexedCacheWriter
from cds.generation.engine.memory import copy_to_device
from cds.generation.engine.step import Step


class FlashAttention(IndexedCacheWriter):
    def __init__(self, step: Step, device: torch.device) -> None:
        super().__init__(step, device)
        self._block_size = step.block_size
        key_counts = step.cached_token_counts + step.token_counts
        self._max_query_count = int(step.token_counts.max())
        self._max_key_count = int(key_counts.max())

        table_lengths = np.diff(step.block_table_offsets, append=len(step.block_tables))
        block_table = np.zeros((len(table_lengths), table_lengths.max()), np.int32)
        block_table[np.arange(table_lengths.max()) < table_lengths[:, None]] = step.block_tables
        bounds = [np.cumsum([0, *counts]) for counts in (step.token_counts, key_counts)]
        self._query_bounds, self._key_bounds, self._key_counts, self._block_table = (
            copy_to_device(torch.from_numpy(array).int(), device)
            for array in (*bounds, key_counts, block_table)
        )

    def attend(
        self, query: torch.Tensor, layer_cache: torch.Tensor, scale: float, window: int | None
    ) -> torch.Tensor:
        # [blocks, block size, KV heads, head dimension], as views
        keys, values = layer_cache.transpose(1, 2).unflatten(1, (-1, self._block_size))
        # On Hopper torch prefers cuDNN, which has no sliding window and plans again for each shape.
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            output = varlen_attn(
                query,
                keys,
                values,
                self._query_bounds,
                self._key_bounds,
                self._max_query_count,
                self._max_key_count,
                scale=scale,
                # transformers' window counts the token itself, and torch's does not.
                window_size=(window - 1 if window else -1, 0),
                enable_gqa=True,
                seqused_k=self._key_counts,
                block_table=self._block_table,
            )
        assert isinstance(output, torch.Tensor)
        return output
