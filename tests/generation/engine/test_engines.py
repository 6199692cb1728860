"""Every engine gives what transformers' `generate` gives for one prompt at a time."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from cds.errors import UserError
from cds.generation.engine import loader
from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.limits import Limits
from cds.generation.engine.loader import PACKED_ARCHITECTURES, load_engine
from cds.generation.engine.packed import PackedEngine
from cds.generation.engine.padded import PaddedEngine
from cds.generation.model import PROBE_TEXT
from cds.types import Decoding
from tests import tiny
from tests.generation.engine.reference import (
    NEW_TOKEN_COUNT,
    PROMPTS,
    generate_one_at_a_time,
    generate_tokens,
    score_continuations,
    score_plainly,
)

LONG_PROMPT = max(PROMPTS, key=len)


def load_copy(network, **options):
    return load_engine(
        lambda: copy.deepcopy(network), tiny.tokenizer().encode(PROBE_TEXT), **options
    )


def record_token_counts(engine):
    token_counts = []
    embedding = engine.runner.network.get_input_embeddings()
    embedding.register_forward_hook(lambda _, inputs, __: token_counts.append(inputs[0].numel()))
    return token_counts


@pytest.fixture(scope="module")
def mistral():
    return tiny.network("mistral")


@pytest.fixture(scope="module")
def expected_tokens(mistral):
    return generate_one_at_a_time(mistral)


@pytest.fixture(scope="module")
def engines(mistral):
    """By `use_cpu_kernels`."""
    return {
        use_cpu_kernels: load_copy(mistral, use_cpu_kernels=use_cpu_kernels).engine
        for use_cpu_kernels in (True, False)
    }


@pytest.mark.parametrize("architecture", sorted(PACKED_ARCHITECTURES | set(tiny.ARCHITECTURES)))
def test_each_architecture_matches_generate(architecture, caplog):
    network = tiny.network(architecture)
    loaded = load_copy(network)
    if architecture in PACKED_ARCHITECTURES:
        assert (loaded.describe()["engine"], loaded.fallback_reason) == ("packed", None)
    else:
        assert loaded.describe()["engine"] == "padded" and architecture in loaded.fallback_reason
        assert [
            record.levelname
            for record in caplog.records
            if loaded.fallback_reason in record.message
        ] == ["WARNING"]
    assert generate_tokens(loaded.engine) == generate_one_at_a_time(network)


@pytest.mark.parametrize("architecture", ["gemma2", "lfm2", "bloom"])
def test_the_check_at_load_catches_what_the_list_lets_through(architecture, monkeypatch):
    monkeypatch.setattr(loader, "PACKED_ARCHITECTURES", {architecture})
    assert isinstance(load_copy(tiny.network(architecture)).engine, PaddedEngine)


def test_a_failed_graph_runner_falls_back_to_the_packed_engine(
    mistral, expected_tokens, monkeypatch, caplog
):
    monkeypatch.setattr(loader, "_supports_graphs", lambda _: True)  # It cannot work on a CPU.
    loaded = load_copy(mistral, use_triton=True)
    assert isinstance(loaded.engine, PackedEngine) and loaded.fallback_reason in caplog.text
    assert generate_tokens(loaded.engine) == expected_tokens


def test_cpu_kernels_can_be_turned_off(engines):
    runner = engines[False].runner
    assert runner.kernels == "torch"
    assert not any("cpu_kernels" in type(module).__module__ for module in runner.network.modules())


def test_rope_that_depends_on_length_is_never_batched():
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 10_000.0}
    network = tiny.network(rope_parameters=rope, max_position_embeddings=100)
    expected = [generate_one_at_a_time(copy.deepcopy(network), [prompt])[0] for prompt in PROMPTS]
    assert generate_tokens(load_copy(network).engine) == expected


@settings(max_examples=25)
@given(
    slot_count=st.integers(312, 900),
    block_size=st.sampled_from([5, 16, 128]),
    use_cpu_kernels=st.booleans(),
    token_budget=st.integers(8, 400),
    max_batch_size=st.integers(1, 8),
    pipeline_depth=st.integers(1, 2),
)
def test_no_schedule_or_kernel_changes_the_output(
    engines, expected_tokens, slot_count, block_size, use_cpu_kernels, **limits
):
    limits = Limits(count_blocks(slot_count, block_size), block_size=block_size, **limits)
    assert generate_tokens(engines[use_cpu_kernels], limits=limits) == expected_tokens


@pytest.mark.parametrize("limits", [None, Limits(3, 8, 2), Limits(16, 100, 8, 2), "padded"])
def test_likelihoods_are_those_of_the_plain_forward_pass(mistral, engines, limits):
    pairs = [(prompt, ending) for prompt in PROMPTS[:5] for ending in ([7], [9, 2, 9], PROMPTS[3])]
    engine, options = (
        (PaddedEngine(mistral), {}) if limits == "padded" else (engines[True], {"limits": limits})
    )
    assert score_continuations(engine, pairs, **options) == pytest.approx(
        score_plainly(mistral, pairs), abs=2e-3
    )


def test_a_prompt_is_computed_once_for_all_its_choices():
    engine = load_copy(tiny.network()).engine
    token_counts = record_token_counts(engine)
    score_continuations(
        engine, [(LONG_PROMPT, [choice, 5]) for choice in range(3, 8)], limits=Limits(8, 256, 8, 2)
    )
    assert sum(token_counts) == 299 + 5 * 2


def test_a_shared_prefix_is_computed_once():
    engine = load_copy(tiny.network()).engine
    token_counts = record_token_counts(engine)
    generate_tokens(
        engine,
        [[*LONG_PROMPT, last] for last in range(3, 13)],
        Decoding(1),
        limits=Limits(8, 256, 8, 2),
    )
    assert sum(token_counts) == 310


def test_attention_is_correct_for_scores_too_large_to_exponentiate():
    network = tiny.network(initializer_range=1.0)
    assert generate_tokens(load_copy(network).engine) == generate_one_at_a_time(network)


def test_sampling_depends_on_the_request_alone(mistral, engines, expected_tokens):
    decoding = Decoding(NEW_TOKEN_COUNT, temperature=0.9, top_p=0.95)
    batched_tokens = generate_tokens(engines[True], decoding=decoding)
    assert batched_tokens != expected_tokens
    assert batched_tokens == [
        generate_tokens(engines[True], [prompt], decoding)[0] for prompt in PROMPTS
    ]
    assert batched_tokens == generate_tokens(PaddedEngine(mistral), decoding=decoding)


@pytest.mark.parametrize("is_packed", [True, False])
def test_out_of_memory_halves_the_limits_and_continues(mistral, expected_tokens, is_packed):
    engine = load_copy(mistral).engine if is_packed else PaddedEngine(copy.deepcopy(mistral))
    calls = []

    def allocate_too_much(*_):
        calls.append(None)
        if len(calls) in failing_calls:
            torch.empty(1 << 60, dtype=torch.uint8)

    (engine.runner if is_packed else engine).network.model.layers[1].register_forward_pre_hook(
        allocate_too_much
    )
    failing_calls = (1, 5)
    assert generate_tokens(engine) == expected_tokens
    failing_calls = range(10**6)
    with pytest.raises(UserError, match="Out of memory on a single prompt"):
        generate_tokens(engine)


def test_a_model_that_accelerate_dispatched_keeps_the_packed_engine(tmp_path):
    tiny.network().save_pretrained(tmp_path)
    resident_modules = [
        "model.embed_tokens",
        "model.rotary_emb",
        "model.layers.0",
        "model.norm",
        "lm_head",
    ]
    options = {"device_map": dict.fromkeys(resident_modules, "cpu") | {"model.layers.1": "disk"}}
    loaded = load_engine(
        lambda: AutoModelForCausalLM.from_pretrained(
            tmp_path, offload_folder=tmp_path / "offload", **options
        ),
        PROMPTS[1],
    )
    assert isinstance(loaded.engine, PackedEngine)
    assert generate_tokens(loaded.engine) == generate_one_at_a_time(tiny.network())
