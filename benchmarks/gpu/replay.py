"""Time cds's engine on a workload. Random weights write noise, so the reference outputs are replayed."""

import time
from array import array
from collections import Counter

import torch

from benchmarks.gpu.workloads import END_TOKEN, MAX_NEW_TOKENS
from cds.generation.engine.sequence import SequenceState
from cds.types import Decoding, Request, Stop
from tests.generation.engine.reference import create_detokenizer

_STOP = Stop(("\n### Question",), "### Extracted Answer:")
_KERNEL_KINDS = {
    "attention": ("attention_kernel",),
    "matrix products": ("gemm", "nvjet", "cutlass", "splitk"),
    "fused layers": ("triton_",),
}


class ReplayedSequence(SequenceState):
    """The model's token is computed and read back, then replaced before drafts are checked against it."""

    def __init__(self, reference, *arguments):
        super().__init__(*arguments)
        self._reference = reference

    def append_token(self, token, log_probability=0.0):
        super().append_token(self._reference[len(self.output_tokens)], log_probability)


def create_states(workload):
    detokenizer, states = create_detokenizer(32000, END_TOKEN), []
    for index, (prompt, output) in enumerate(workload.pairs):
        if workload.is_likelihood:
            request = Request(
                None, array("i", prompt), Decoding(len(output)), continuation=array("i", output)
            )
        else:
            request = Request(
                None,
                array("i", prompt),
                Decoding(MAX_NEW_TOKENS, _STOP, **workload.sampling),
                index,
            )
        states.append(ReplayedSequence(output, index, request, detokenizer))
    return states


def time_engine(engine, workload, **options):
    """Includes allocating the KV cache and capturing CUDA graphs."""
    states = create_states(workload)
    start = time.perf_counter()
    finished_count = sum(1 for _ in engine.generate(states, **options))
    seconds = time.perf_counter() - start
    assert finished_count == len(states)
    assert [state.output_tokens for state in states] == [output for _, output in workload.pairs]
    return seconds


def profile_engine(engine, workload, **options):
    """The seconds under the profiler, and the GPU's share of them by kind of kernel."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        seconds = time_engine(engine, workload, **options)
    nanoseconds = Counter()
    for (
        event
    ) in profile.profiler.kineto_results.events():  # `key_averages` takes minutes on so many
        if event.device_type() == torch.autograd.DeviceType.CUDA:
            nanoseconds[event.name()] += event.duration_ns()
    shares = Counter()
    for name, duration in nanoseconds.items():
        kinds = (
            kind
            for kind, parts in _KERNEL_KINDS.items()
            if any(part in name.lower() for part in parts)
        )
        shares[next(kinds, "other kernels")] += duration / 1e9 / seconds
    return seconds, dict(shares.most_common()) | {"idle": 1 - shares.total()}
