"""The Triton kernels against float64, and the engines on a GPU against `generate`.

Without a GPU, the kernel tests run in Triton's interpreter, which must be enabled before its import.
"""

import copy
import os
import subprocess
import sys
from functools import partial
from inspect import signature

import pytest
import torch
from accelerate import dispatch_model
from torch.nn.attention.varlen import varlen_attn

from cds.generation.engine.limits import Limits
from cds.generation.engine.loader import PACKED_ARCHITECTURES, load_engine
from cds.types import Decoding
from tests import tiny
from tests.generation.engine.reference import (
    NEW_TOKEN_COUNT,
    PROMPTS,
    generate_one_at_a_time,
    generate_tokens,
    measure_attention_error,
    score_continuations,
    score_plainly,
)

pytest.importorskip("triton")

HAS_GPU, IS_INTERPRETED = torch.cuda.is_available(), os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")

# Each is a few units of rounding in the largest output, which is about 4.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
LENGTHS = (
    [(2500, 1), (1000, 21), (0, 700), (130, 33), (0, 1)]
    if HAS_GPU
    else [(300, 1), (126, 9), (0, 70), (130, 33)]
)
# (KV heads, query heads per KV head, head dimension), window
KERNEL_CASES = [((2, 3, 24), None), ((1, 1, 16), 100)]
if HAS_GPU:
    KERNEL_CASES += [
        ((8, 4, 128), None),
        ((5, 1, 128), 300),
        ((2, 12, 128), 1024),
        ((1, 71, 64), None),
        ((3, 2, 256), 77),
    ]


def load_copy(network, use_triton=True):
    return load_engine(lambda: copy.deepcopy(network), PROMPTS[1], use_triton=use_triton)


@pytest.mark.skipif(HAS_GPU or IS_INTERPRETED, reason="the kernel tests run in this process")
def test_the_kernel_tests_pass_in_the_interpreter():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--noconftest",
        "-q",
        f"{__file__}::test_attention_matches_float64",
    ]
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0 and f"{len(KERNEL_CASES)} passed" in result.stdout, result.stdout


@pytest.mark.skipif(not (HAS_GPU or IS_INTERPRETED), reason="needs a GPU or Triton's interpreter")
@pytest.mark.parametrize("dtype", TOLERANCES if HAS_GPU else [torch.float32], ids=str)
@pytest.mark.parametrize(("shape", "window"), KERNEL_CASES, ids=str)
def test_attention_matches_float64(shape, window, dtype):
    from cds.generation.engine.cuda_attention import CudaAttention

    torch.manual_seed(0)
    create_backend = partial(CudaAttention, device=DEVICE, dtype=dtype, group_size=shape[1])
    error = measure_attention_error(
        create_backend, LENGTHS, shape, window, dtype=dtype, device=DEVICE
    )
    assert error <= TOLERANCES[dtype]


@needs_gpu
@pytest.mark.parametrize("architecture", sorted(PACKED_ARCHITECTURES))
def test_each_architecture_matches_generate_in_float32(architecture):
    network = tiny.network(architecture).to(DEVICE)
    loaded, expected = load_copy(network), generate_one_at_a_time(network)
    assert (loaded.describe()["engine"], loaded.fallback_reason) == ("packed", None)
    assert generate_tokens(loaded.engine) == expected
    assert generate_tokens(loaded.engine, limits=Limits(4, 100, 4, pipeline_depth=2)) == expected


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kernels", ["flash", "triton"])
def test_half_precision_likelihoods_are_as_accurate_as_the_plain_forward_pass(kernels, dtype):
    if kernels == "flash" and "block_table" not in signature(varlen_attn).parameters:
        pytest.skip("this torch has no paged FlashAttention")
    network = tiny.network("mistral").to(DEVICE, dtype)
    pairs = [(prompt, ending) for prompt in PROMPTS for ending in ([7], [9, 2, 9], PROMPTS[3])]
    loaded = load_copy(network, use_triton=kernels == "triton")
    exact = torch.tensor(score_plainly(copy.deepcopy(network).double(), pairs))
    error = (torch.tensor(score_continuations(loaded.engine, pairs)) - exact).norm()
    assert loaded.fallback_reason is None
    assert error <= 2 * (torch.tensor(score_plainly(network, pairs)) - exact).norm()


@needs_gpu
def test_sampling_gives_the_tokens_that_it_gives_on_a_cpu():
    network, decoding = tiny.network(), Decoding(NEW_TOKEN_COUNT, temperature=0.9, top_p=0.95)
    expected = generate_tokens(
        load_engine(lambda: copy.deepcopy(network), PROMPTS[1], False).engine, decoding=decoding
    )
    assert generate_tokens(load_copy(network.to(DEVICE)).engine, decoding=decoding) == expected


@needs_gpu
def test_a_model_split_over_two_devices_keeps_the_packed_engine():
    """With one GPU, the CPU is the other device."""
    first_device, second_device = (0, 1) if torch.cuda.device_count() > 1 else (0, "cpu")
    device_map = dict.fromkeys(
        ["model.embed_tokens", "model.rotary_emb", "model.layers.0"], first_device
    )
    device_map |= dict.fromkeys(["model.layers.1", "model.norm", "lm_head"], second_device)
    loaded = load_engine(
        lambda: dispatch_model(tiny.network(), device_map, main_device=second_device),
        PROMPTS[1],
        use_triton=True,
    )
    assert (loaded.describe()["engine"], loaded.fallback_reason) == ("packed", None)
    assert generate_tokens(loaded.engine) == generate_one_at_a_time(tiny.network())
