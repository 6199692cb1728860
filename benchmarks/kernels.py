"""The CPU kernels against torch's, on the shapes of a small and a large model."""

import statistics
import timeit
from functools import partial

import torch

from cds.generation.engine.cpu_attention import NumbaAttention, TorchAttention
from cds.generation.engine.limits import BLOCK_SIZE
from cds.generation.engine.step import Segment, Step
from cds.runtime.cpu_kernels.layers import PackedLinear

# hidden size, intermediate size, heads, KV heads
SHAPES = {
    "SmolLM2-135M": (576, 1536, 9, 3),
    "Llama 2 7B": (4096, 11008, 32, 32),
    "Llama 3 8B": (4096, 14336, 32, 8),
}
MIN_WEIGHT_COUNT = 1 << 26  # so that they come from memory, as in a whole model
CACHED_TOKEN_COUNT = 1500
BLOCKS_PER_SEQUENCE = 16


def compare_kernels(name, flop_count, run_ours, run_torch):
    run_ours()
    pairs = [[timeit.timeit(run, number=1) for run in (run_ours, run_torch)] for _ in range(5)]
    our_seconds, torch_seconds = map(statistics.median, zip(*pairs, strict=True))
    ratio = torch_seconds / our_seconds
    print(
        f"{name}: {flop_count / our_seconds / 1e9:.0f} GFLOP/s; torch takes {ratio:.2f} times as long"
    )


def run_layers(layers, states):
    for up, down in layers:
        down(up(states))


def compare_linear_layers(model, hidden_size, intermediate_size):
    layer_count = -(-MIN_WEIGHT_COUNT // (2 * hidden_size * intermediate_size))
    sizes = hidden_size, intermediate_size
    plain = [(torch.nn.Linear(*sizes), torch.nn.Linear(*sizes[::-1])) for _ in range(layer_count)]
    packed = [(PackedLinear(up), PackedLinear(down)) for up, down in plain]
    for row_count in (1, 24, 512):
        runs = [
            partial(run_layers, layers, torch.randn(row_count, hidden_size))
            for layers in (packed, plain)
        ]
        flop_count = 4 * layer_count * row_count * hidden_size * intermediate_size
        compare_kernels(f"{model}, linear layers, {row_count} rows", flop_count, *runs)


def compare_attention(model, hidden_size, head_count, kv_head_count):
    head_dim = hidden_size // head_count
    for sequence_count, token_count in ((32, 1), (32, 5), (1, 512)):
        tables = torch.arange(sequence_count * BLOCKS_PER_SEQUENCE).view(sequence_count, -1)
        tables = tables.roll(BLOCKS_PER_SEQUENCE // 2, dims=1)  # not contiguous, as in a real cache
        step = Step(
            [Segment(table, CACHED_TOKEN_COUNT, [0] * token_count) for table in tables.tolist()],
            BLOCK_SIZE,
        )
        query = torch.randn(sequence_count * token_count, head_count, head_dim)
        cache = torch.randn(2, kv_head_count, tables.numel() * BLOCK_SIZE, head_dim)
        backends = NumbaAttention(step), TorchAttention(step)
        runs = [partial(backend.attend, query, cache, head_dim**-0.5, None) for backend in backends]
        flop_count = (
            4 * hidden_size * sequence_count * token_count * (CACHED_TOKEN_COUNT + token_count / 2)
        )
        compare_kernels(
            f"{model}, attention, {sequence_count} × {token_count} tokens", flop_count, *runs
        )


@torch.inference_mode()
def main():
    print(f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    for model, (hidden_size, intermediate_size, head_count, kv_head_count) in SHAPES.items():
        compare_linear_layers(model, hidden_size, intermediate_size)
        compare_attention(model, hidden_size, head_count, kv_head_count)


if __name__ == "__main__":
    main()
