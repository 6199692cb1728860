"""Decide which tokens go through the model in each step, and which KV blocks they use. Holds no tensors."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cds.generation.engine.blocks import BlockAllocator, count_blocks
from cds.generation.engine.drafts import propose_draft_tokens
from cds.generation.engine.limits import Limits
from cds.generation.engine.prefix_cache import PrefixCache
from cds.generation.engine.sequence import SequenceState
from cds.generation.engine.step import Segment, Step


@dataclass(eq=False, slots=True)
class _RunningSequence:
    state: SequenceState
    history: str
    """The prompt and the output so far, one character for each token."""
    block_table: list[int]
    cached_token_count: int = 0
    is_in_flight: bool = False
    prefix_owner: "_RunningSequence | None" = None
    """Until this sequence's first step ends: the sequence that computes its shared prefix."""
    partial_prefix_block: list[int] = field(default_factory=list)
    """Likewise: the block in which that prefix ends, if it ends inside one. It is copied, not shared."""

    @property
    def uncached_token_count(self) -> int:
        return len(self.history) - self.cached_token_count


class Scheduler:
    """Continuous batching with chunked prefill. Out of blocks, it preempts the newest sequence."""

    def __init__(self, states: Sequence[SequenceState], limits: Limits) -> None:
        self._limits = limits
        self._allocator = BlockAllocator(limits.block_count)
        self._prefix_cache = PrefixCache[_RunningSequence](self._allocator, limits.block_size)
        self._waiting = deque(sorted(states, key=lambda state: state.request.tokens))
        self._running: list[_RunningSequence] = []
        self._in_flight: dict[Step, list[_RunningSequence]] = {}

    @property
    def is_done(self) -> bool:
        return not (self._waiting or self._running)

    def schedule_steps(self) -> list[Step]:
        """New steps, until the pipeline is full or too little is ready."""
        steps = []
        while len(self._in_flight) < self._limits.pipeline_depth:
            scheduled = self._schedule_segments(self._collect_ready_sequences())
            if not scheduled:
                break
            steps.append(self._build_step(scheduled))
            self._in_flight[steps[-1]] = list(scheduled)
        return steps

    def complete_step(
        self, step: Step, choices: Sequence[tuple[int, float]]
    ) -> list[SequenceState]:
        """Takes a token and its log probability for each row of logits. Returns the finished sequences."""
        finished, row = [], 0
        for sequence, segment in zip(self._in_flight.pop(step), step.segments, strict=True):
            _accept_tokens(sequence, segment, choices[row : row + segment.logit_count])
            row += segment.logit_count
            sequence.is_in_flight = False
            if sequence.prefix_owner:
                self._allocator.release(sequence.partial_prefix_block)
                sequence.prefix_owner, sequence.partial_prefix_block = None, []
            if sequence.state.completion:
                self._allocator.release(sequence.block_table)
                self._running.remove(sequence)
                finished.append(sequence.state)
        return finished

    def _collect_ready_sequences(self) -> list[_RunningSequence]:
        """Oldest first. Admits prompts until their tokens fill a step."""
        ready: dict[_RunningSequence, None] = {}
        token_count = index = 0
        while index < len(self._running) or (
            token_count < self._limits.token_budget and self._admit_prompt()
        ):
            sequence = self._running[index]
            index += 1
            owner = sequence.prefix_owner
            has_prefix = (
                not owner
                or owner in ready
                or owner.cached_token_count >= sequence.cached_token_count
            )
            if has_prefix and not sequence.is_in_flight:
                ready[sequence] = None
                token_count += sequence.uncached_token_count
        return (
            []
            if self._in_flight and token_count < self._limits.min_pipelined_tokens
            else list(ready)
        )

    def _admit_prompt(self) -> bool:
        limits = self._limits
        if not self._waiting or len(self._running) >= min(
            limits.max_batch_size, limits.token_budget
        ):
            return False
        state = self._waiting[0]
        prompt = state.request.tokens
        # The last token is computed, for its logits.
        prefix = self._prefix_cache.match_prefix(prompt[:-1])
        shared_count = len(prefix.tokens) // limits.block_size if prefix else 0
        new_count = (
            count_blocks(len(prompt) + len(state.output_tokens), limits.block_size) - shared_count
        )
        growth_reserve = len(self._running) // 4
        if self._allocator.free_count < new_count + growth_reserve:
            if self._running or not prefix:
                return False
            self._prefix_cache.clear()
            return self._admit_prompt()

        history = "".join(map(chr, [*prompt, *state.output_tokens]))
        sequence = _RunningSequence(
            self._waiting.popleft(), history, self._allocator.allocate(new_count)
        )
        if prefix:
            sequence.block_table[:0] = self._allocator.retain(prefix.blocks[:shared_count])
            sequence.partial_prefix_block = self._allocator.retain(prefix.blocks[shared_count:])
            sequence.prefix_owner, sequence.cached_token_count = prefix.owner, len(prefix.tokens)
        self._prefix_cache.add_prompt(sequence, prompt, sequence.block_table)
        self._running.append(sequence)
        return True

    def _schedule_segments(self, ready: list[_RunningSequence]) -> dict[_RunningSequence, Segment]:
        """Each sequence has one token of the budget reserved, and the oldest take the rest."""
        scheduled: dict[_RunningSequence, Segment] = {}
        spare_token_count = self._limits.token_budget - len(ready)
        for sequence in ready:
            if owner := sequence.prefix_owner:
                computed_now = len(scheduled[owner].tokens) if owner in scheduled else 0
                if owner.cached_token_count + computed_now < sequence.cached_token_count:
                    continue
            is_preempted = not sequence.block_table
            if not is_preempted and self._reserve_blocks(sequence):
                scheduled[sequence] = self._build_segment(sequence, spare_token_count + 1)
                spare_token_count -= len(scheduled[sequence].tokens) - 1
                sequence.is_in_flight = True
        return scheduled

    def _reserve_blocks(self, sequence: _RunningSequence) -> bool:
        """Makes room for all of the history. False if the sequence has to wait."""
        while self._grow_block_table(sequence, len(sequence.history)) < len(sequence.history):
            newest = self._running[-1]
            if len(self._running) == 1:
                self._prefix_cache.clear()
                return self._grow_block_table(sequence, len(sequence.history)) >= len(
                    sequence.history
                )
            if newest is sequence or newest.is_in_flight:
                return False
            self._preempt_newest()
        return True

    def _grow_block_table(self, sequence: _RunningSequence, length: int) -> int:
        """Allocates free blocks towards `length` tokens, and returns the sequence's capacity."""
        block_size = self._limits.block_size
        missing_count = count_blocks(length, block_size) - len(sequence.block_table)
        if missing_count > 0:
            sequence.block_table += self._allocator.allocate(
                min(missing_count, self._allocator.free_count)
            )
        return len(sequence.block_table) * block_size

    def _preempt_newest(self) -> None:
        """It is recomputed later. No running sequence waits for its prefix, since they are all older."""
        sequence = self._running.pop()
        self._prefix_cache.evict_owner(sequence)
        self._allocator.release(sequence.block_table + sequence.partial_prefix_block)
        sequence.block_table = []
        self._waiting.appendleft(sequence.state)

    def _build_segment(self, sequence: _RunningSequence, max_token_count: int) -> Segment:
        history, start = sequence.history, sequence.cached_token_count
        tokens = list(map(ord, history[start : start + max_token_count]))
        if start + len(tokens) < len(history):
            return Segment(sequence.block_table, start, tokens)

        request, output_count = sequence.state.request, len(sequence.state.output_tokens)
        max_draft_count = min(
            max_token_count - len(tokens), request.decoding.max_new_tokens - output_count - 1
        )
        if request.continuation:  # a draft that is always accepted
            draft = list(request.continuation[output_count : output_count + max_draft_count])
        else:
            draft = propose_draft_tokens(history, max_draft_count) if output_count else []
        del draft[self._grow_block_table(sequence, len(history) + len(draft)) - len(history) :]
        return Segment(sequence.block_table, start, tokens + draft, 1 + len(draft))

    def _build_step(self, scheduled: dict[_RunningSequence, Segment]) -> Step:
        block_size = self._limits.block_size
        slot_copies: dict[int, int] = {}
        requests, output_indices = [], list[int]()
        for sequence, segment in scheduled.items():
            for source_block in sequence.partial_prefix_block:
                block_index, slot_count = divmod(sequence.cached_token_count, block_size)
                source = source_block * block_size
                target = sequence.block_table[block_index] * block_size
                for offset in range(slot_count):  # A source may itself be a target of this step.
                    slot_copies[target + offset] = slot_copies.get(source + offset, source + offset)
            output_count = len(sequence.state.output_tokens)
            requests += [sequence.state.request] * segment.logit_count
            output_indices += range(output_count, output_count + segment.logit_count)
        return Step(list(scheduled.values()), block_size, slot_copies, requests, output_indices)


def _accept_tokens(
    sequence: _RunningSequence, segment: Segment, choices: Sequence[tuple[int, float]]
) -> None:
    """Appends the model's tokens, up to the first that differs from the draft."""
    state = sequence.state
    draft = segment.tokens[len(segment.tokens) - segment.logit_count + 1 :]
    sequence.cached_token_count += len(segment.tokens) - len(draft)
    for index, choice in enumerate(choices):
        state.append_token(*choice)
        token = state.output_tokens[-1]
        sequence.history += chr(token)
        if state.completion or index == len(draft) or token != draft[index]:
            break
        sequence.cached_token_count += 1
