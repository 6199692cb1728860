"""Paged attention on CUDA: a step's metadata as one device buffer, and the launches that read it."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from triton import next_power_of_2

from cds.generation.engine import triton_kernels
from cds.generation.engine.limits import Limits
from cds.generation.engine.memory import copy_to_device
from cds.generation.engine.step import Step, compute_offsets, concatenate_ranges

_HEADER_LENGTH = 12
# 16 bytes apart: Triton specialises on alignment
_DECODE_RANGE = 0
_PREFILL_RANGE = 4
_COPY_RANGE = 8
_MAX_DECODE_TOKENS = 32
_MAX_DECODE_PROGRAMS = 4096
_COPY_PROGRAMS = 512
_NO_WINDOW = 1 << 30


@dataclass(frozen=True)
class TileConfig:
    row_count: int
    key_count: int
    warp_count: int
    stage_count: int


DECODE_TILE = TileConfig(32, 64, 4, 3)
PREFILL_TILE = TileConfig(128, 64, 8, 3)
FLOAT32_TILE = TileConfig(16, 16, 4, 2)  # Without tensor cores, a larger tile spills registers.


def get_buffer_length(limits: Limits, max_length: int, max_token_count: int) -> int:
    """An upper bound for the inputs of any step within `limits`, padded to `max_token_count` tokens."""
    per_sequence = max_length // limits.block_size + 1 + 2 * limits.block_size
    return _HEADER_LENGTH + 7 * max_token_count + limits.max_batch_size * per_sequence


class CudaAttention:
    """The buffer holds a header; the tokens, positions and slots; then block tables, tiles and slot copies.

    Only `token_count` decides the addresses and grids of the launches. With a static `buffer`, a
    CUDA graph that was captured for one step therefore serves all others of that padded size.
    """

    def __init__(
        self,
        step: Step,
        device: torch.device,
        dtype: torch.dtype,
        group_size: int,
        token_count: int | None = None,
        buffer: torch.Tensor | None = None,
    ) -> None:
        self._block_size, self._group_size = step.block_size, group_size
        self._decode_tile = FLOAT32_TILE if dtype == torch.float32 else DECODE_TILE
        self._prefill_tile = FLOAT32_TILE if dtype == torch.float32 else PREFILL_TILE
        self._token_count = token_count or len(step.tokens)
        self._inputs = copy_to_device(torch.from_numpy(self._pack_inputs(step)), device, buffer)
        row_length = _align(self._token_count)
        rows = self._inputs[_HEADER_LENGTH : _HEADER_LENGTH + 3 * row_length].view(3, row_length)
        self.tokens, self.positions, self._slots = rows[:, : self._token_count]

    def write_cache(
        self, key: torch.Tensor, value: torch.Tensor, layer_cache: torch.Tensor
    ) -> None:
        _, kv_head_count, slot_count, head_dim = layer_cache.shape
        shape = slot_count, kv_head_count, head_dim, next_power_of_2(kv_head_count * head_dim)
        with torch.cuda.device_of(key):
            triton_kernels.write_cache_kernel[(len(key),)](
                key, value, layer_cache, self._slots, *shape
            )
            copy_range = self._inputs[_COPY_RANGE:]
            triton_kernels.copy_slots_kernel[(min(len(key), _COPY_PROGRAMS),)](
                layer_cache, self._inputs, copy_range, *shape
            )

    def attend(
        self, query: torch.Tensor, layer_cache: torch.Tensor, scale: float, window: int | None
    ) -> torch.Tensor:
        """The output rows of padding tokens are left uninitialised."""
        _, kv_head_count, slot_count, head_dim = layer_cache.shape
        output, tile_dim = torch.empty_like(query), max(16, next_power_of_2(head_dim))
        # A program loops over tiles, so any grid is correct. These give most programs one tile.
        program_count = min(self._token_count, _MAX_DECODE_PROGRAMS // kv_head_count)
        launches = [(self._decode_tile, _DECODE_RANGE, program_count)]
        if self._token_count > _MAX_DECODE_TOKENS:
            program_count = self._token_count // self._count_tile_tokens(self._prefill_tile) + 8
            launches.append((self._prefill_tile, _PREFILL_RANGE, program_count))
        with torch.cuda.device_of(query):
            for tile, range_offset, program_count in launches:
                tile = _fit_shared_memory(tile, tile_dim * query.element_size(), query.device)
                triton_kernels.attention_kernel[kv_head_count, program_count](
                    query, layer_cache, output, self._inputs, self._inputs[range_offset:],
                    slot_count, scale * math.log2(math.e), window or _NO_WINDOW, bool(window),
                    kv_head_count, self._group_size, head_dim, self._block_size,
                    self._count_tile_rows(tile), min(tile.key_count, self._block_size), tile_dim,
                    num_warps=tile.warp_count, num_stages=tile.stage_count,
                )  # fmt: skip
        return output

    def _count_tile_rows(self, tile: TileConfig) -> int:
        return max(tile.row_count, int(next_power_of_2(self._group_size)))

    def _count_tile_tokens(self, tile: TileConfig) -> int:
        return self._count_tile_rows(tile) // self._group_size

    def _pack_inputs(self, step: Step) -> np.ndarray:
        rows = np.zeros((3, _align(self._token_count)), np.int32)
        rows[2] = -1
        rows[:, : len(step.tokens)] = step.tokens, step.positions, step.slots
        table_offsets = _HEADER_LENGTH + rows.size + step.block_table_offsets
        first_tokens = compute_offsets(step.token_counts)
        columns = first_tokens, step.token_counts, step.cached_token_counts, table_offsets
        segments, is_decode = np.stack(columns, axis=1), step.token_counts <= _MAX_DECODE_TOKENS
        decode_tokens = self._count_tile_tokens(self._decode_tile)
        prefill_tokens = self._count_tile_tokens(self._prefill_tile)
        copies = [list(step.slot_copies), list(step.slot_copies.values())]
        sections = {
            _DECODE_RANGE: _split_into_tiles(segments[is_decode], decode_tokens),
            _PREFILL_RANGE: _split_into_tiles(segments[~is_decode], prefill_tokens),
            _COPY_RANGE: np.array(copies, np.int32).T,
        }
        header = np.zeros(_HEADER_LENGTH, np.int32)
        offset = _HEADER_LENGTH + rows.size + len(step.block_tables)
        for range_offset, section in sections.items():
            header[range_offset : range_offset + 2] = offset, len(section)
            offset += section.size
        return np.concatenate(
            [header, rows, step.block_tables, *sections.values()], axis=None, dtype=np.int32
        )


def _split_into_tiles(segments: np.ndarray, tile_token_count: int) -> np.ndarray:
    """Segments and tiles are rows of (first token, token count, first position, block table offset)."""
    tile_counts = -(-segments[:, 1] // tile_token_count)
    token_offsets = concatenate_ranges(np.zeros_like(tile_counts), tile_counts) * tile_token_count
    tiles = segments.repeat(tile_counts, axis=0)
    tiles[:, 0] += token_offsets
    tiles[:, 1] = np.minimum(tiles[:, 1] - token_offsets, tile_token_count)
    tiles[:, 2] += token_offsets
    # Longest first, so that the last wave of programs is short.
    return tiles[np.argsort(-tiles[:, 2])]


def _align(length: int) -> int:
    return length + -length % 4


@cache
def _fit_shared_memory(tile: TileConfig, row_bytes: int, device: torch.device) -> TileConfig:
    """The tiles are tuned for Hopper in half precision. Less memory or wider rows get fewer stages and keys."""
    if device.type != "cuda":  # Triton's interpreter
        return tile
    available_bytes = torch.cuda.get_device_properties(device).shared_memory_per_block_optin
    while (tile.row_count + 2 * tile.stage_count * tile.key_count) * row_bytes > available_bytes:
        if tile.stage_count > 2:
            tile = replace(tile, stage_count=tile.stage_count - 1)
        elif tile.key_count > 16:
            tile = replace(tile, key_count=tile.key_count // 2)
        else:
            break
    return tile
