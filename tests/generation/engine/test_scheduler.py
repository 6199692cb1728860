"""The scheduler against a simulated model, whose KV slots hold the token prefix that produced them."""

import random
from array import array
from statistics import fmean

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cds.generation.engine import limits
from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.limits import Limits
from cds.generation.engine.scheduler import Scheduler
from cds.types import Decoding, Request
from tests.generation.engine.reference import create_states


def predict_token(prefix):
    return 3 + hash(prefix[-3:]) % 3 if len(prefix) % 7 else 3 + hash(prefix) % 3


def simulate_step(step, slots):
    """Asserts that every slot that a segment reads was computed from that segment's own tokens."""

    def get_slot(segment, position):
        return (
            segment.block_table[position // step.block_size] * step.block_size
            + position % step.block_size
        )

    def resolve(slot):
        return slots[step.slot_copies.get(slot, slot)]

    choices = []
    for segment in step.segments:
        cached_count = segment.cached_token_count
        prefix = resolve(get_slot(segment, cached_count - 1)) if cached_count else ()
        assert len(prefix) == cached_count
        for offset, token in enumerate(segment.tokens):
            prefix += (token,)
            slots[get_slot(segment, cached_count + offset)] = prefix
            if offset >= len(segment.tokens) - segment.logit_count:
                choices.append((predict_token(prefix), 0.0))
    assert not step.slot_copies.keys() & step.slot_copies.values()
    slots.update({target: slots[source] for target, source in step.slot_copies.items()})
    for segment in step.segments:
        length = segment.cached_token_count + len(segment.tokens)
        whole = slots[get_slot(segment, length - 1)]
        assert all(
            slots[get_slot(segment, position)] == whole[: position + 1]
            for position in range(length)
        )
    return choices


def iterate_steps(scheduler, compute_choices, rng):
    """Steps in flight run and finish in any order, as on a CPU's threads."""
    in_flight = []
    for _ in range(100_000):
        if scheduler.is_done:
            return
        in_flight += scheduler.schedule_steps()
        step = in_flight.pop(rng.randrange(len(in_flight)))
        yield step
        scheduler.complete_step(step, compute_choices(step))
    raise AssertionError("The scheduler made no progress.")


def create_requests(prompts, max_new_tokens):
    return [Request(None, array("i", prompt), Decoding(max_new_tokens)) for prompt in prompts]


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    block_size=st.sampled_from([4, 7, 32]),
    spare_block_count=st.sampled_from([0, 1, 5, 20, 100]),
    token_budget=st.integers(1, 120),
    max_batch_size=st.integers(1, 10),
    pipeline_depth=st.integers(1, 2),
    min_pipelined_tokens=st.sampled_from([1, 20]),
)
def test_any_schedule_gives_each_sequence_its_own_context(
    seed, block_size, spare_block_count, **options
):
    rng, prompts = random.Random(seed), [[3]]
    for _ in range(9):
        prefix = rng.choice(prompts)[: rng.choice([0, 17, 25, 40, 99])]
        prompts.append(prefix + [rng.randrange(3, 6) for _ in range(rng.choice([0, 3, 30]))] or [4])
    states = create_states(create_requests(prompts, 30))
    block_count = (
        count_blocks(max(state.max_length for state in states), block_size) + spare_block_count
    )
    scheduler, slots = Scheduler(states, Limits(block_count, block_size=block_size, **options)), {}
    for step in iterate_steps(scheduler, lambda step: simulate_step(step, slots), rng):
        assert len(step.tokens) <= options["token_budget"] and max(step.block_tables) < block_count
    for prompt, state in zip(prompts, states, strict=True):
        expected = tuple(prompt)
        for _ in range(30):
            expected += (predict_token(expected),)
        assert state.output_tokens == list(expected[len(prompt) :])


def test_200_prompts_compute_and_hold_100_shared_demonstrations_once():
    rng = random.Random(0)
    prefix = [rng.randrange(3, 400) for _ in range(100 * 60)]
    prompts = [prefix + [rng.randrange(3, 400) for _ in range(20)] for _ in range(200)]
    prefix_block_count = len(prefix) // 128
    limits = Limits(
        prefix_block_count + 2 * 200 + 60, token_budget=4096, max_batch_size=200, pipeline_depth=2
    )
    scheduler = Scheduler(create_states(create_requests(prompts, 8)), limits)
    tables, prompt_token_count, batch_sizes = set(), 0, []
    for step in iterate_steps(scheduler, lambda step: [(401, 0.0)] * len(step.logit_requests), rng):
        tables |= {tuple(segment.block_table[:prefix_block_count]) for segment in step.segments}
        prompt_token_count += (step.positions < len(prompts[0])).sum()
        batch_sizes.append(len(scheduler._running))
    assert len(tables) == 1 and max(batch_sizes) == 200
    assert prompt_token_count <= len(prefix) + 200 * 20


@pytest.mark.parametrize("block_size", [limits.BLOCK_SIZE, limits.FLASH_BLOCK_SIZE])
def test_llama_2_7b_on_80_gb_keeps_50_sequences_running(block_size, monkeypatch):
    rng = random.Random(0)
    prompts = [
        [rng.randrange(3, 400) for _ in range(rng.randrange(1200, 2400))] for _ in range(150)
    ]
    states = create_states(create_requests(prompts, 1024))
    lengths = {id(state.request): rng.randrange(37, 437) for state in states}
    monkeypatch.setattr(limits, "get_free_bytes", lambda _: 80 * 10**9 - 2 * 6_738_415_616)
    bytes_per_slot = {torch.device("cuda"): 32 * 2 * 4096 * 2}
    scheduler = Scheduler(
        states,
        limits.choose_limits([state.max_length for state in states], bytes_per_slot, 2, block_size),
    )

    def compute_choices(step):
        rows = zip(step.logit_requests, step.output_indices, strict=True)
        return [
            (2 if index >= lengths[id(request)] else rng.randrange(3, 400), 0.0)
            for request, index in rows
        ]

    batch_sizes = [
        len(scheduler._running)
        for _ in iterate_steps(scheduler, compute_choices, rng)
        if scheduler._waiting
    ]
    assert fmean(batch_sizes) >= 50
