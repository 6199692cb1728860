"""Both CPU backends against float64, on shapes that fill no vector, tile or block evenly."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cds.generation.engine.cpu_attention import NumbaAttention, TorchAttention
from cds.generation.engine.step import Segment, Step
from cds.runtime.cpu_kernels.support import supports_cpu_kernels
from tests.generation.engine.reference import measure_attention_error

pytestmark = pytest.mark.skipif(
    not supports_cpu_kernels(torch.device("cpu"), torch.float32),
    reason="needs an x86 CPU and OpenMP",
)


@pytest.fixture(autouse=True)
def _restore_thread_count():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


@pytest.mark.parametrize("backend", [NumbaAttention, TorchAttention])
@given(
    lengths=st.lists(st.tuples(st.integers(0, 200), st.integers(1, 150)), min_size=1, max_size=3),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 7), st.integers(1, 130)),
    window=st.none() | st.integers(1, 150),
    sharpness=st.sampled_from([1, 40]),
    block_size=st.sampled_from([5, 128]),
    thread_count=st.sampled_from([1, 2, 5]),
)
@settings(max_examples=60)
def test_attention_is_softmax_over_the_visible_keys(
    backend, lengths, shape, window, sharpness, block_size, thread_count
):
    torch.manual_seed(0)
    torch.set_num_threads(thread_count)
    assert (
        measure_attention_error(backend, lengths, shape, window, sharpness, block_size)
        <= 1e-5 * sharpness
    )


def test_rounding_does_not_accumulate_over_a_long_sequence():
    torch.manual_seed(0)
    cache, query = torch.randn(2, 1, 32_000, 64), torch.randn(1, 3, 64)
    # shows any drift between old and new weights
    cache[1] += torch.linspace(-1, 1, 32_000)[:, None]
    output = NumbaAttention(Step([Segment(range(250), 31_999, [0])], 128)).attend(
        query, cache, 0.125, None
    )
    key, value = cache.double()
    torch.testing.assert_close(
        output.double(), (query.double() @ key.mT / 8).softmax(-1) @ value, atol=1e-6, rtol=1e-6
    )


@pytest.mark.parametrize("invalid", [torch.nan, torch.inf])
def test_an_overflow_propagates_only_within_its_sequence(invalid):
    torch.manual_seed(0)
    cache = torch.randn(2, 1, 256, 8)
    step = Step([Segment([0], 100, [0, 0]), Segment([1], 100, [0, 0])], 128)
    cache[0, 0, 10] = invalid
    output = NumbaAttention(step).attend(torch.randn(4, 2, 8), cache, 1.0, None)
    assert output[:2].isnan().all() and output[2:].isfinite().all()


def test_kernels_work_with_avx2_alone_fewer_threads_than_requested_and_no_cache():
    program = """
import torch
from cds.generation.engine.cpu_attention import NumbaAttention
from cds.runtime.cpu_kernels.compiling import LANES
from cds.runtime.cpu_kernels.layers import PackedLinear
from tests.generation.engine.reference import measure_attention_error

assert LANES == 16
torch.set_num_threads(5)
linear, rows = torch.nn.Linear(900, 70).requires_grad_(False), torch.randn(140, 900)
torch.testing.assert_close(PackedLinear(linear)(rows), linear(rows))
assert measure_attention_error(NumbaAttention, [(90, 19), (170, 1), (0, 2)], (2, 3, 10), window=50) < 1e-5
"""
    avx2 = {"ATEN_CPU_CAPABILITY": "avx2", "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    no_cache = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    environment = os.environ | avx2 | no_cache | {"OMP_THREAD_LIMIT": "3"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=300)
