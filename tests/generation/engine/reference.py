"""Slow, plain references for attention and generation. The GPU benchmark checks parity with them too."""

import random
from array import array
from types import SimpleNamespace

import torch
from tokenizers import Tokenizer, models
from transformers import GenerationConfig, PreTrainedTokenizerFast

from cds.generation.engine.blocks import count_blocks
from cds.generation.engine.detokenizer import Detokenizer
from cds.generation.engine.sequence import SequenceState
from cds.generation.engine.step import Segment, Step
from cds.types import Decoding, Request
from tests import tiny

NEW_TOKEN_COUNT = 12


def _build_prompts():
    """Mixed lengths, shared prefixes, a duplicate, and a cycle that invites drafts."""
    rng = random.Random(0)
    short, shared, other, long = (
        [rng.randrange(3, tiny.VOCABULARY) for _ in range(n)] for n in (1, 70, 33, 300)
    )
    return [
        short,
        shared,
        shared,
        shared[:40],
        shared + other,
        other[:5] * 9,
        long,
        long[:200] + other,
    ]


PROMPTS = _build_prompts()


def generate_one_at_a_time(network, prompts=PROMPTS, new_token_count=NEW_TOKEN_COUNT):
    end_token = network.config.eos_token_id
    config = GenerationConfig(
        max_new_tokens=new_token_count, do_sample=False, eos_token_id=end_token
    )
    rows = [torch.tensor([list(prompt)], device=network.device) for prompt in prompts]
    outputs = [
        network.generate(row, attention_mask=torch.ones_like(row), generation_config=config)
        for row in rows
    ]
    return [output[0, row.shape[1] :].tolist() for row, output in zip(rows, outputs, strict=True)]


def create_detokenizer(vocabulary_size, end_token):
    """Every 25th token ends a line."""
    words = {f"w{token}" + "\n" * (token % 25 == 24): token for token in range(vocabulary_size)}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.WordLevel(words, unk_token="w1"))
    )
    return Detokenizer(SimpleNamespace(tokenizer=tokenizer, eos_token_ids={end_token}))


def create_states(requests):
    detokenizer = create_detokenizer(tiny.VOCABULARY, end_token=2)
    return [SequenceState(index, request, detokenizer) for index, request in enumerate(requests)]


def run_requests(engine, requests, **options):
    states = create_states(requests)
    assert sorted(state.index for state in engine.generate(states, **options)) == list(
        range(len(requests))
    )
    return states


def generate_tokens(engine, prompts=PROMPTS, decoding=None, **options):
    decoding = decoding or Decoding(NEW_TOKEN_COUNT)
    requests = [Request(None, array("i", prompt), decoding, seed=len(prompt)) for prompt in prompts]
    return [state.output_tokens for state in run_requests(engine, requests, **options)]


def score_continuations(engine, pairs, **options):
    requests = [
        Request(
            None,
            array("i", prompt),
            Decoding(len(continuation)),
            continuation=array("i", continuation),
        )
        for prompt, continuation in pairs
    ]
    return [state.completion.log_likelihood for state in run_requests(engine, requests, **options)]


def score_plainly(network, pairs):
    totals = []
    for prompt, continuation in pairs:
        logits = network(torch.tensor([prompt + continuation], device=network.device)).logits[
            0, len(prompt) - 1 : -1
        ]
        totals.append(
            logits.float().log_softmax(-1)[range(len(continuation)), continuation].sum().item()
        )
    return totals


def measure_attention_error(
    create_backend,
    lengths,
    shape,
    window=None,
    sharpness=1,
    block_size=128,
    dtype=torch.float32,
    device="cpu",
):
    """The largest difference from float64 attention. `lengths` are pairs of cached and new token counts.

    Blocks are shuffled, and unused slots hold NaN. Each sequence's first cached token arrives by a slot copy.
    """
    kv_head_count, group_size, head_dim = shape
    block_counts = [count_blocks(cached + new, block_size) for cached, new in lengths]
    free_blocks = (torch.randperm(sum(block_counts)) + 1).split(block_counts)
    cache = torch.full(
        (2, kv_head_count, (sum(block_counts) + 1) * block_size, head_dim), torch.nan
    ).to(dtype)
    scale = sharpness * head_dim**-0.5
    segments, slot_copies, queries, new_states, expected = [], {}, [], [], []
    for (cached_count, new_count), blocks in zip(lengths, free_blocks, strict=True):
        states = torch.randn(2, kv_head_count, cached_count + new_count, head_dim).to(dtype)
        slots = (blocks[:, None] * block_size + torch.arange(block_size)).flatten()[:cached_count]
        if cached_count and len(slot_copies) < block_size:
            target, slots[0] = int(slots[0]), len(slot_copies)
            slot_copies[target] = int(slots[0])
        cache[:, :, slots] = states[:, :, :cached_count]
        segments.append(Segment(blocks.tolist(), cached_count, [0] * new_count))
        queries.append(torch.randn(new_count, kv_head_count * group_size, head_dim).to(dtype))
        new_states.append(states[:, :, cached_count:].transpose(1, 2))
        expected.append(
            _attend_in_float64(queries[-1].to(device), states.to(device), scale, window)
        )

    backend, cache = create_backend(Step(segments, block_size, slot_copies)), cache.to(device)
    backend.write_cache(*torch.cat(new_states, dim=1).contiguous().to(device), cache)
    output = backend.attend(torch.cat(queries).to(device), cache, scale, window)
    assert output.dtype == dtype
    return (output.double() - torch.cat(expected)).abs().max().nan_to_num(torch.inf).item()


def _attend_in_float64(query, states, scale, window):
    length = states.shape[2]
    key, value = states.double().repeat_interleave(query.shape[1] // states.shape[1], dim=1)
    positions = torch.arange(length, device=query.device)
    distances = positions[length - len(query) :, None] - positions
    scores = query.double().transpose(0, 1) @ key.mT * scale
    is_hidden = (distances < 0) | (distances >= (window or length))
    return (scores.masked_fill(is_hidden, -torch.inf).softmax(-1) @ value).transpose(0, 1)
