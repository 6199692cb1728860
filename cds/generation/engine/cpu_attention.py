"""Paged attention on a CPU: by the Numba kernel in float32, and otherwise by torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.kv_cache import IndexedCacheWriter
from cds.generation.engine.step import Step

_TILE_TOKENS = 128
_MAX_IN_PLACE_ROWS = 128


class NumbaAttention(IndexedCacheWriter):
    """One kernel call for all the sequences of a step."""

    def __init__(self, step: Step) -> None:
        super().__init__(step, torch.device("cpu"))
        self._step = step
        self._spans = np.stack(
            [step.block_table_offsets, step.cached_token_counts, step.token_counts], axis=1
        )

    def attend(
        self, query: torch.Tensor, layer_cache: torch.Tensor, scale: float, window: int | None
    ) -> torch.Tensor:
        from cds.runtime.cpu_kernels.attention_kernel import compute_attention

        step, output = self._step, torch.empty_like(query)
        arrays = [tensor.numpy() for tensor in (query, *layer_cache, output)]
        window = window or layer_cache.shape[2]
        compute_attention(*arrays, self._spans, step.block_tables, step.block_size, scale, window)
        return output


@dataclass(frozen=True)
class _Tile:
    rows: slice
    slot_ranges: list[slice]
    """Where its keys are, in order."""
    mask: torch.Tensor | None
    """[rows, keys], to add to the scores."""


class TorchAttention(IndexedCacheWriter):
    """One tile of a sequence's tokens at a time. The query heads of a KV head are rows of one product."""

    def __init__(self, step: Step) -> None:
        super().__init__(step, torch.device("cpu"))
        self._step = step
        self._tiles: dict[tuple[int | None, int], list[_Tile]] = {}

    def attend(
        self, query: torch.Tensor, layer_cache: torch.Tensor, scale: float, window: int | None
    ) -> torch.Tensor:
        token_count, head_count, head_dim = query.shape
        group_size = head_count // layer_cache.shape[1]
        if (window, group_size) not in self._tiles:
            self._tiles[window, group_size] = list(
                self._build_tiles(window, group_size, query.dtype)
            )
        # [KV heads, rows, head_dim]
        rows = query.unflatten(1, (-1, group_size)).transpose(0, 1).flatten(1, 2)
        outputs = [
            _attend_tile(rows[:, tile.rows], layer_cache, tile, scale)
            for tile in self._tiles[window, group_size]
        ]
        output = torch.cat(outputs, dim=1).view(-1, token_count, group_size, head_dim)
        return output.transpose(0, 1).reshape(query.shape).contiguous()

    def _build_tiles(
        self, window: int | None, group_size: int, dtype: torch.dtype
    ) -> Iterator[_Tile]:
        row, block_size = 0, self._step.block_size
        for segment in self._step.segments:
            length = segment.cached_token_count + len(segment.tokens)
            for start in range(segment.cached_token_count, length, _TILE_TOKENS):
                end = min(length, start + _TILE_TOKENS)
                first_key = max(0, start - window + 1) if window else 0
                mask = None
                if end - start > 1:
                    positions = torch.arange(start, end).repeat_interleave(group_size)
                    distances = positions[:, None] - torch.arange(first_key, end)
                    mask = torch.where(
                        (distances < 0) | (distances >= (window or end)), -torch.inf, 0
                    ).to(dtype)
                slot_ranges = _find_slot_ranges(segment.block_table, block_size, first_key, end)
                rows = slice(row, row + (end - start) * group_size)
                yield _Tile(rows, slot_ranges, mask)
                row = rows.stop


def _find_slot_ranges(
    block_table: Sequence[int], block_size: int, start: int, end: int
) -> list[slice]:
    """The slots of positions `start` to `end`, with adjacent blocks merged."""
    ranges: list[slice] = []
    for index in range(start // block_size, count_blocks(end, block_size)):
        offset = (block_table[index] - index) * block_size
        first_slot = offset + max(start, index * block_size)
        if ranges and ranges[-1].stop == first_slot:
            first_slot = ranges.pop().start
        ranges.append(slice(first_slot, offset + min(end, (index + 1) * block_size)))
    return ranges


def _attend_tile(
    rows: torch.Tensor, layer_cache: torch.Tensor, tile: _Tile, scale: float
) -> torch.Tensor:
    """For few rows, copying the keys together would cost more than the attention itself.

    In half precision they are copied anyway, because only torch's kernel keeps the scores in float32.
    """
    parts = [layer_cache[:, :, slots] for slots in tile.slot_ranges]
    if len(parts) == 1 or rows.shape[1] > _MAX_IN_PLACE_ROWS or rows.dtype != torch.float32:
        key, value = (parts[0] if len(parts) == 1 else torch.cat(parts, dim=2))[:, None]
        return scaled_dot_product_attention(rows[None], key, value, tile.mask, scale=scale)[0]
    scores = torch.cat([rows @ key.mT for key, _ in parts], dim=2) * scale
    weights = (scores if tile.mask is None else scores + tile.mask).softmax(dim=2)
    split_weights = weights.split([part.shape[2] for part in parts], dim=2)
    products = [weight @ part[1] for weight, part in zip(split_weights, parts, strict=True)]
    return torch.stack(products).sum(dim=0)
