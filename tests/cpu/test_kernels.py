"""Each kernel against a reference, on shapes that are no multiple of a vector, tile or block."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from transformers import AutoConfig, AutoModelForTextEncoding
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from cds.runtime.cpu_kernels.layers import FusedRmsNorm, PackedLinear, fuse_norms, pack_linears
from cds.runtime.cpu_kernels.support import supports_cpu_kernels
from tests import tiny

pytestmark = pytest.mark.skipif(
    not supports_cpu_kernels(torch.device("cpu"), torch.float32),
    reason="needs an x86 CPU and OpenMP",
)
THREAD_COUNTS = st.sampled_from([1, 2, 5])


@contextmanager
def configure_torch(thread_count):
    original_thread_count = torch.get_num_threads()
    torch.manual_seed(0)
    torch.set_num_threads(thread_count)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(original_thread_count)


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.dtype == torch.float32
    torch.testing.assert_close(actual.double(), expected, atol=tolerance, rtol=tolerance)


@given(st.integers(0, 300), st.integers(1, 1700), st.integers(1, 200), st.booleans(), THREAD_COUNTS)
def test_packed_linear_matches_linear(row_count, in_features, out_features, bias, thread_count):
    with configure_torch(thread_count):
        linear = nn.Linear(in_features, out_features, bias)
        hidden_states = torch.randn(1, in_features, row_count).mT
        packed = PackedLinear(linear)
        assert torch.equal(packed.weight, linear.weight)
        assert_close(packed(hidden_states), linear.double()(hidden_states.double()))


@given(st.integers(0, 40), st.integers(1, 700), st.sampled_from([0, 1e-3, 1, 1e4]), THREAD_COUNTS)
def test_fused_norm_matches_rms_norm(row_count, hidden_size, scale, thread_count):
    with configure_torch(thread_count):
        norm = LlamaRMSNorm(hidden_size, eps=1e-5)
        hidden_states = scale * torch.randn(row_count, 2, hidden_size).transpose(0, 1)
        norm.weight.normal_()
        assert_close(FusedRmsNorm(norm)(hidden_states), norm(hidden_states).double())


def test_a_wrong_feature_count_is_rejected():
    with pytest.raises(ValueError, match="expects 8 features, and got 4"):
        PackedLinear(nn.Linear(8, 8))(torch.zeros(2, 4))


def test_each_thread_runs_once_and_its_exception_is_raised():
    from numba import njit

    from cds.runtime.cpu_kernels.threads import run_in_parallel

    @njit
    def record_thread(team_sizes, failing_index, thread_index, team_size):
        if thread_index == failing_index:
            raise MemoryError
        team_sizes[thread_index] += team_size

    run_threads = njit(
        lambda team_sizes, failing_index: run_in_parallel(
            record_thread, (team_sizes, failing_index), 4
        )
    )
    team_sizes = np.zeros(5)
    run_threads(team_sizes, -1)
    assert team_sizes.tolist() == [4, 4, 4, 4, 0]
    with pytest.raises(RuntimeError, match="A thread of a CPU kernel failed"):
        run_threads(team_sizes, 3)


@pytest.mark.parametrize(
    ("architecture", "fused_count"), [("llama", 5), ("qwen3", 9), ("gemma", 0), ("gpt_neox", 0)]
)
def test_only_llama_style_norms_are_fused(architecture, fused_count):
    network = tiny.network(architecture)
    fuse_norms(network)
    assert sum(isinstance(layer, FusedRmsNorm) for layer in network.modules()) == fused_count


def test_half_precision_layers_are_not_replaced():
    network = tiny.network().bfloat16()
    layers = list(network.modules())
    pack_linears(network)
    fuse_norms(network)
    assert list(network.modules()) == layers


def test_packing_supports_an_encoder_that_reads_its_weights():
    config = AutoConfig.for_model(
        "t5", vocab_size=50, d_model=24, d_kv=8, d_ff=40, num_layers=1, num_heads=3
    )
    with configure_torch(1):
        plain = AutoModelForTextEncoding.from_config(config).eval()
        tokens = torch.arange(20).view(2, 10)
        packed = copy.deepcopy(plain)
        pack_linears(packed)
        assert_close(packed(tokens).last_hidden_state, plain(tokens).last_hidden_state.double())
