"""Paged attention over sequences packed into one row, plugged into an unmodified transformers model."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Protocol

import torch
from transformers import AttentionInterface

from cds.generation.engine.kv_cache import KVCache
from cds.generation.engine.step import Step

IMPLEMENTATION = "cds_packed"
_UNSUPPORTED_OPTIONS = ("softcap", "s_aux", "position_bias")


class AttentionBackend(Protocol):
    """Attention for one step on one device. Queries, keys and values are [tokens, heads, head dimension]."""

    def write_cache(
        self, key: torch.Tensor, value: torch.Tensor, layer_cache: torch.Tensor
    ) -> None:
        """Writes the step's tokens to their slots, then makes its slot copies."""

    def attend(
        self, query: torch.Tensor, layer_cache: torch.Tensor, scale: float, window: int | None
    ) -> torch.Tensor: ...


type BackendFactory = Callable[[Step, torch.device], AttentionBackend]


class ForwardPass:
    """The state that the layers of one forward pass share."""

    def __init__(
        self,
        step: Step,
        kv_cache: KVCache,
        create_backend: BackendFactory,
        narrow_layer_index: int | None = None,
    ) -> None:
        """The layer at `narrow_layer_index` attends only for the tokens that need logits."""
        self._step, self._kv_cache, self._create_backend = step, kv_cache, create_backend
        self._narrow_layer_index = narrow_layer_index
        self._layer_index = 0
        self._get_backend = cache(lambda device: create_backend(step, device))

    @cached_property
    def logit_row_indices(self) -> torch.Tensor:
        """On the CPU. Row 0 stands in where there are none, because some layers refuse empty inputs."""
        indices = self._step.logit_row_indices
        return torch.from_numpy(indices) if len(indices) else torch.zeros(1, dtype=torch.int64)

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float,
        window: int | None,
    ) -> torch.Tensor:
        backend = self._get_backend(key.device)
        layer_cache = self._kv_cache.get_layer(self._layer_index, key)
        is_narrow = self._layer_index == self._narrow_layer_index
        self._layer_index += 1
        backend.write_cache(key, value, layer_cache)
        if not is_narrow:
            return backend.attend(query, layer_cache, scale, window)
        output, narrow_step = torch.zeros_like(query), self._step.select_logit_rows()
        if narrow_step.segments:
            backend, rows = self._create_backend(narrow_step, key.device), self.logit_row_indices
            output[rows] = backend.attend(query[rows], layer_cache, scale, window)
        return output


current_pass: ContextVar[ForwardPass] = ContextVar("current_pass")
"""Of this thread. Neither a custom operator nor a layer's MLP has an argument that could carry it."""


@torch.library.custom_op("cds::paged_attention", mutates_args=())
def _paged_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float, window: int | None
) -> torch.Tensor:
    """A custom operator, so that `torch.compile` traces a whole layer without a graph break."""
    return current_pass.get().attend(query, key, value, scale, window)


_paged_attention.register_fake(lambda query, *_: torch.empty_like(query))


def _compute_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: object,
) -> tuple[torch.Tensor, None]:
    """transformers' interface: [1, heads, tokens, head dimension] in, [1, tokens, heads, head dimension] out."""
    if attention_mask is not None or any(
        options.get(name) is not None for name in _UNSUPPORTED_OPTIONS
    ):
        raise NotImplementedError("its attention has a mask, bias, soft cap or sink")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    query, key, value = (states[0].transpose(0, 1).contiguous() for states in (query, key, value))
    return _paged_attention(query, key, value, scale, sliding_window)[None], None


AttentionInterface.register(IMPLEMENTATION, _compute_attention)
