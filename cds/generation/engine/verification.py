"""The checks at load: a faster path is used only if it gives the model's own logits."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import PreTrainedModel

from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.kv_cache import KVCache
from cds.generation.engine.limits import BLOCK_SIZE, Limits
from cds.generation.engine.packed import PackedEngine
from cds.generation.engine.padded import pad_left
from cds.generation.engine.runner import ModelRunner
from cds.generation.engine.step import Segment, Step

# Relative to the logits' standard deviation. Rounding stays well below, and attention to wrong tokens well above.
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.15}
_GPU_WARM_UP_TOKENS = 1536


@torch.inference_mode()
def build_verified_engine(
    network: PreTrainedModel,
    create_runner: Callable[[PreTrainedModel], ModelRunner],
    probe: Sequence[int],
) -> PackedEngine:
    """Checks a chunked prompt, a shared prefix, a draft and a single token against the plain forward pass."""
    shared_count = min(len(probe) // 4, BLOCK_SIZE - 1)
    first, second = list(probe), [*probe[:shared_count], *probe[-shared_count:]]
    expected = torch.cat(
        [_compute_logits(network, first)[-4:], _compute_logits(network, second)[-2:]]
    )

    runner, is_cuda = create_runner(network), network.device.type == "cuda"
    block_size = runner.block_size
    table_length = count_blocks(len(first), block_size)
    sequence_count = max(2, _GPU_WARM_UP_TOKENS // len(first)) if is_cuda else 2
    tables = [
        range(index, sequence_count * table_length, sequence_count)
        for index in range(sequence_count)
    ]
    block_count, token_budget = sequence_count * table_length, sequence_count * len(first)
    limits = Limits(block_count, token_budget, sequence_count, block_size=block_size)
    kv_cache = KVCache(limits.block_count * block_size)
    run_step = runner.bind_cache(kv_cache, limits, len(first))
    if is_cuda:  # The compiler tunes its kernels for the first size that it sees.
        run_step(Step([Segment(table, 0, first[::-1]) for table in tables], block_size))

    slot_copies = {block_size + offset: offset for offset in range(shared_count)}
    prefill = [
        Segment(tables[0], 0, first[:-4]),
        Segment(tables[1], shared_count, second[shared_count:-1], 1),
    ]
    decode = [
        Segment(tables[0], len(first) - 4, first[-4:], 4),
        Segment(tables[1], len(second) - 1, second[-1:], 1),
    ]
    for _ in range(2 if is_cuda else 1):  # The second round replays CUDA graphs.
        prefill_logits = run_step(Step(prefill, block_size, slot_copies))
        decode_logits = run_step(Step(decode, block_size))
        logits = torch.cat([decode_logits[:4], prefill_logits, decode_logits[4:]])
        if not _are_logits_close(logits, expected, network.dtype):
            raise ValueError("its logits did not match the plain forward pass")
    return PackedEngine(runner, kv_cache.allocate_like(1))


@torch.inference_mode()
def ignores_padding(network: Any, probe: Sequence[int]) -> bool:
    """Some recurrent models take no mask, so padding would become part of their prompt."""

    def get_first_logits(rows: list[Sequence[int]]) -> torch.Tensor:
        options = {
            "max_new_tokens": 1,
            "do_sample": False,
            "output_logits": True,
            "return_dict_in_generate": True,
        }
        logits: torch.Tensor = network.generate(**pad_left(rows, network.device), **options).logits[
            0
        ][:1]
        return logits

    return _are_logits_close(
        get_first_logits([probe[:8], probe]), get_first_logits([probe[:8]]), network.dtype
    )


def _compute_logits(network: PreTrainedModel, tokens: list[int]) -> torch.Tensor:
    logits: torch.Tensor = network(
        torch.tensor([tokens], device=network.device), use_cache=False
    ).logits[0]
    return logits


def _are_logits_close(logits: torch.Tensor, expected: torch.Tensor, dtype: torch.dtype) -> bool:
    errors = (logits.float() - expected.float()).std(dim=-1) / expected.float().std(dim=-1)
    return bool(errors.max() <= _TOLERANCES[dtype])
