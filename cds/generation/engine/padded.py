"""Generation through transformers' own `generate`, in padded batches. Correct for every architecture."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from cds.generation.engine.memory import (
    create_out_of_memory_error,
    get_free_bytes,
    is_out_of_memory,
    release_memory,
)
from cds.generation.engine.sampling import choose_tokens
from cds.generation.engine.sequence import SequenceState


class PaddedEngine:
    def __init__(self, network: Any, max_batch_size: int | None = None) -> None:
        self.network = network
        self._max_batch_size = max_batch_size or (16 if network.device.type == "cpu" else 64)

    def generate(self, states: Sequence[SequenceState]) -> Iterator[SequenceState]:
        """Longest first, so that batches hold little padding and memory runs out early or not at all."""
        waiting = sorted(states, key=lambda state: -len(state.request.tokens))
        byte_budget = get_free_bytes(self.network.device) // 2
        while waiting:
            row_bytes = self._estimate_row_bytes(waiting[0])
            batch = waiting[: max(1, min(self._max_batch_size, byte_budget // row_bytes))]
            if not self._complete_batch(batch):
                release_memory()
                if len(batch) == 1:
                    raise create_out_of_memory_error()
                byte_budget = len(batch) // 2 * row_bytes
            yield from (state for state in batch if state.completion)
            waiting[: len(batch)] = [state for state in batch if not state.completion]

    def _estimate_row_bytes(self, state: SequenceState) -> int:
        """An overestimate of a row's KV cache, activations and attention mask."""
        config = self.network.config.get_text_config()
        elements_per_token = (
            config.hidden_size * (2 * config.num_hidden_layers + 16) + state.max_length
        )
        return int(state.max_length * elements_per_token * self.network.dtype.itemsize)

    @torch.inference_mode()
    def _complete_batch(self, batch: Sequence[SequenceState]) -> bool:
        """False if memory ran out. The states keep their output tokens, and a later call continues them."""
        device = self.network.device
        requests = [state.request for state in batch]

        def force_chosen_tokens(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            choices = choose_tokens(logits, requests, [len(state.output_tokens) for state in batch])
            for state, choice in zip(batch, choices.to_list(), strict=True):
                if not state.completion:
                    state.append_token(*choice)
            return torch.zeros_like(logits).scatter_(1, choices.tokens[:, None], 1.0)

        def get_finished_rows(tokens: torch.Tensor, _: object, **__: object) -> torch.Tensor:
            return torch.tensor(
                [state.completion is not None for state in batch], device=tokens.device
            )

        max_new_tokens = max(
            state.request.decoding.max_new_tokens - len(state.output_tokens) for state in batch
        )
        try:
            if self._max_batch_size == 1:
                # Dynamic RoPE keeps the scale of the longest sequence so far, until it sees a short one.
                self.network(**pad_left([[0]], device), use_cache=False)
            self.network.generate(
                **pad_left(
                    [[*state.request.tokens, *state.output_tokens] for state in batch], device
                ),
                generation_config=GenerationConfig(
                    max_new_tokens=max_new_tokens, do_sample=False, use_cache=True
                ),
                logits_processor=LogitsProcessorList([force_chosen_tokens]),
                stopping_criteria=StoppingCriteriaList([get_finished_rows]),
            )
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True


def pad_left(rows: Sequence[Sequence[int]], device: torch.device) -> dict[str, torch.Tensor]:
    """The mask hides the padding, so any token serves and the tokenizer needs no pad token."""
    width = max(map(len, rows))
    return {
        "input_ids": torch.tensor(
            [[0] * (width - len(row)) + list(row) for row in rows], device=device
        ),
        "attention_mask": torch.tensor(
            [[0] * (width - len(row)) + [1] * len(row) for row in rows], device=device
        ),
    }
