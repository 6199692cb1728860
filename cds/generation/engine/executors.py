"""Run steps asynchronously, so that scheduling and detokenising overlap the forward pass."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import torch

from cds.generation.engine.runner import StepFunction
from cds.generation.engine.sampling import Choices, choose_tokens
from cds.generation.engine.step import Step


class CpuExecutor:
    """Steps run concurrently on threads. Two at once keep every core busy through Python and small operations."""

    def __init__(self, run_step: StepFunction, pipeline_depth: int) -> None:
        self._run_step = run_step
        self._pool = ThreadPoolExecutor(pipeline_depth)
        self._in_flight: dict[Future[Choices], Step] = {}
        self._thread_count = torch.get_num_threads()
        # Idle OpenMP threads of the main thread would spin on the workers' cores.
        torch.set_num_threads(max(1, self._thread_count // pipeline_depth))

    def submit_steps(self, steps: Sequence[Step]) -> None:
        step_count = len(self._in_flight) + len(steps)
        for step in steps:
            thread_count = max(1, self._thread_count // step_count)
            self._in_flight[self._pool.submit(self._compute_choices, step, thread_count)] = step

    def wait_for_step(self) -> tuple[Step, Choices]:
        future = wait(self._in_flight, return_when=FIRST_COMPLETED).done.pop()
        return self._in_flight.pop(future), future.result()

    def close(self) -> None:
        self._pool.shutdown()
        torch.set_num_threads(self._thread_count)

    def _compute_choices(self, step: Step, thread_count: int) -> Choices:
        if torch.get_num_threads() != thread_count:
            torch.set_num_threads(thread_count)  # for the calling thread
        return choose_tokens(self._run_step(step), step.logit_requests, step.output_indices)


class CudaExecutor:
    """Steps are queued on the GPU's stream, and only reading their tokens waits for it."""

    def __init__(self, run_step: StepFunction) -> None:
        self._run_step = run_step
        self._in_flight: deque[tuple[Step, Choices, torch.cuda.Event]] = deque()

    def submit_steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            logits = self._run_step(step)
            choices = choose_tokens(logits, step.logit_requests, step.output_indices)
            host_choices = Choices(*(tensor.to("cpu", non_blocking=True) for tensor in choices))
            self._in_flight.append(
                (step, host_choices, torch.cuda.current_stream(logits.device).record_event())
            )

    def wait_for_step(self) -> tuple[Step, Choices]:
        step, choices, event = self._in_flight.popleft()
        event.synchronize()
        return step, choices

    def close(self) -> None:
        """The graphs and the KV cache must outlive the steps that use them."""
        for _, _, event in self._in_flight:
            event.synchronize()
