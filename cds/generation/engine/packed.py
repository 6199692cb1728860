"""Generation with many sequences packed into each forward pass, without padding."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing

import torch

from cds.generation.engine.executors import CpuExecutor, CudaExecutor
from cds.generation.engine.kv_cache import KVCache
from cds.generation.engine.limits import Limits, choose_limits
from cds.generation.engine.memory import (
    create_out_of_memory_error,
    is_out_of_memory,
    release_memory,
)
from cds.generation.engine.runner import ModelRunner, is_dispatched
from cds.generation.engine.scheduler import Scheduler
from cds.generation.engine.sequence import SequenceState

log = logging.getLogger(__name__)


class PackedEngine:
    def __init__(self, runner: ModelRunner, template_cache: KVCache) -> None:
        """`template_cache` has been through a forward pass, so it has each layer's shape and device."""
        self.runner, self._template_cache = runner, template_cache

    def generate(
        self, states: Sequence[SequenceState], limits: Limits | None = None
    ) -> Iterator[SequenceState]:
        """Yields each state as it finishes. Out of memory, it halves its limits and keeps all output tokens."""
        pending = dict.fromkeys(states)
        while pending:
            limits = limits or self.choose_limits(states)
            try:
                for state in self._generate_within(list(pending), limits):
                    del pending[state]
                    yield state
                return
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            release_memory()
            halved_limits = limits.halve(max(state.max_length for state in pending))
            if halved_limits == limits:
                raise create_out_of_memory_error()
            log.warning(
                "Out of memory: continuing with at most %d sequences.", halved_limits.max_batch_size
            )
            limits = halved_limits

    def choose_limits(self, states: Sequence[SequenceState]) -> Limits:
        network = self.runner.network
        # Which of two concurrent steps takes a prompt depends on timing. In float32 that leaves the text alone.
        allows_concurrency = network.dtype == torch.float32 and not is_dispatched(network)
        is_pipelined = network.device.type == "cuda" or (
            allows_concurrency and torch.get_num_threads() > 1
        )
        max_lengths = [state.max_length for state in states]
        bytes_per_slot = self._template_cache.get_bytes_per_slot()
        pipeline_depth = 2 if is_pipelined else 1
        return choose_limits(max_lengths, bytes_per_slot, pipeline_depth, self.runner.block_size)

    def _generate_within(
        self, states: Sequence[SequenceState], limits: Limits
    ) -> Iterator[SequenceState]:
        scheduler = Scheduler([state for state in states if not state.completion], limits)
        finished = [state for state in states if state.completion]
        kv_cache = self._template_cache.allocate_like(limits.block_count * limits.block_size)
        run_step = self.runner.bind_cache(
            kv_cache, limits, max(state.max_length for state in states)
        )
        is_cuda = self.runner.network.device.type == "cuda"
        executor = (
            CudaExecutor(run_step) if is_cuda else CpuExecutor(run_step, limits.pipeline_depth)
        )
        with closing(executor):
            while not scheduler.is_done:
                executor.submit_steps(scheduler.schedule_steps())
                yield from finished  # The caller stores them while the device works.
                step, choices = executor.wait_for_step()
                finished = scheduler.complete_step(step, choices.to_list())
        yield from finished
