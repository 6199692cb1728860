"""Choose the next tokens, without waiting for the device."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import torch

from cds.errors import UserError
from cds.generation.engine.memory import copy_to_device
from cds.storage.hashing import stable_hash
from cds.types import Request

_OVERFLOW_TOKEN = -1
_CHUNK_ELEMENTS = 1 << 25  # of logits at a time, which bounds the memory for sorting and softmax


class Choices(NamedTuple):
    tokens: torch.Tensor
    log_probabilities: torch.Tensor
    """Of the tokens that a continuation prescribed; otherwise 0."""

    def to_list(self) -> list[tuple[int, float]]:
        tokens = self.tokens.tolist()
        if _OVERFLOW_TOKEN in tokens:
            raise UserError(
                "The model's logits overflowed to NaN or infinity. Set model.dtype=float32 or bfloat16."
            )
        return list(zip(tokens, self.log_probabilities.tolist(), strict=True))


@torch.inference_mode()
def choose_tokens(
    logits: torch.Tensor, requests: Sequence[Request], output_indices: Sequence[int]
) -> Choices:
    """Row `i` of `logits` predicts output token `output_indices[i]` of `requests[i]`.

    A random draw depends only on the request's seed and the output index, so no batch or schedule changes it.
    """
    device, chunk_size = logits.device, max(1, _CHUNK_ELEMENTS // logits.shape[1])
    max_logits, tokens = logits.max(dim=-1)
    log_probabilities = torch.zeros(len(logits), device=device)

    sampled_rows = [row for row, request in enumerate(requests) if request.decoding.temperature > 0]
    for rows in batched(sampled_rows, chunk_size):
        parameters = torch.tensor(
            [_get_sampling_parameters(requests[row], output_indices[row]) for row in rows]
        )
        temperatures, top_ps, draws = copy_to_device(parameters, device).T[..., None]
        indices = copy_to_device(torch.tensor(rows), device)
        tokens[indices] = _sample_nucleus(logits[indices].float() / temperatures, top_ps, draws)

    # A finished row of a padded batch is past its continuation's end.
    prescribed = [
        (row, request.continuation[output_indices[row] % len(request.continuation)])
        for row, request in enumerate(requests)
        if request.continuation
    ]
    for pairs in batched(prescribed, chunk_size):
        indices, prescribed_tokens = copy_to_device(torch.tensor(pairs), device).T
        tokens[indices] = prescribed_tokens
        scores = logits[indices].log_softmax(dim=-1, dtype=torch.float32)
        log_probabilities[indices] = scores.gather(1, prescribed_tokens[:, None])[:, 0]
    return Choices(torch.where(max_logits.isfinite(), tokens, _OVERFLOW_TOKEN), log_probabilities)


def _get_sampling_parameters(request: Request, output_index: int) -> tuple[float, float, float]:
    draw = stable_hash(request.seed, output_index, "sample") / 2**64
    return request.decoding.temperature, request.decoding.top_p, draw


def _sample_nucleus(
    logits: torch.Tensor, top_ps: torch.Tensor, draws: torch.Tensor
) -> torch.Tensor:
    probabilities, tokens = logits.softmax(dim=-1).sort(dim=-1, descending=True, stable=True)
    cumulative = probabilities.cumsum(dim=-1)
    max_rank = logits.shape[1] - 1  # A row of NaN would be searched past its end.
    last_ranks = torch.searchsorted(cumulative, top_ps * cumulative[:, -1:]).clamp_(max=max_rank)
    ranks = torch.searchsorted(cumulative, draws * cumulative.gather(1, last_ranks)).clamp_(
        max=max_rank
    )
    return tokens.gather(1, ranks)[:, 0]
