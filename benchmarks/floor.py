"""The least time that this machine needs to generate without drafts or shared prefixes."""

import time
import timeit
from functools import partial

import torch

from cds.runtime.cpu_kernels.layers import PackedLinear
from cds.runtime.cpu_kernels.support import supports_cpu_kernels


def measure_cpu_ceilings():
    """The best float32 FLOP/s of a matrix product, and bytes/s of reading memory."""
    layer = torch.nn.Linear(1536, 1536, bias=False).requires_grad_(False)
    rows = torch.randn(2048, 1536)
    layers = (
        [layer, PackedLinear(layer)] if supports_cpu_kernels(rows.device, rows.dtype) else [layer]
    )
    flops = (
        2 * 2048 * 1536**2 / min(_measure_best_seconds(partial(layer, rows)) for layer in layers)
    )
    memory = torch.ones(1 << 28)
    return flops, memory.nbytes / _measure_best_seconds(memory.sum)


def measure_gpu_ceilings():
    """The sustained bfloat16 FLOP/s of a matrix product, and bytes/s (read and written) of a copy."""
    left, right = torch.randn(2, 8192, 8192, dtype=torch.bfloat16, device="cuda")
    source, target = torch.randn(2, 1 << 29, device="cuda")
    flops = 2 * 8192**3 / _measure_sustained_seconds(partial(torch.mm, left, right.T))
    return flops, 2 * source.nbytes / _measure_sustained_seconds(partial(target.copy_, source))


def compute_floor_seconds(
    config, prompt_lengths, output_lengths, flops, bandwidth, element_bytes=4
):
    """2 FLOP per weight and token, causal attention, the output layer, and one KV cache read per output token."""
    width, layer_count = config.hidden_size, config.num_hidden_layers
    kv_width = config.num_key_value_heads * config.head_dim
    weight_count = layer_count * width * (2 * width + 2 * kv_width + 3 * config.intermediate_size)
    seconds = 0
    for prompt_length, output_length in zip(prompt_lengths, output_lengths, strict=True):
        token_count = prompt_length + output_length - 1
        flop_count = 2 * weight_count * token_count + 2 * layer_count * width * token_count**2
        flop_count += 2 * width * config.vocab_size * output_length
        slot_read_count = output_length * (prompt_length + output_length / 2)
        seconds += (
            flop_count / flops
            + slot_read_count * layer_count * 2 * kv_width * element_bytes / bandwidth
        )
    return seconds


def _measure_best_seconds(operation):
    return min(timeit.repeat(operation, number=1, repeat=30))


def _measure_sustained_seconds(operation, repeat_count=1000):
    """The second of two rounds, by which time the GPU has settled at its power limit."""
    for _ in range(2):
        start = time.perf_counter()
        for _ in range(repeat_count):
            operation()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeat_count
