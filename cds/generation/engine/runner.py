"""Run one step through a transformers model."""

from collections.abc import Callable
from functools import partial

import torch
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from cds.generation.engine.attention import (
    IMPLEMENTATION,
    AttentionBackend,
    ForwardPass,
    current_pass,
)
from cds.generation.engine.cpu_attention import NumbaAttention, TorchAttention
from cds.generation.engine.flash_attention import FlashAttention
from cds.generation.engine.kv_cache import KVCache
from cds.generation.engine.last_layer import narrow_layer
from cds.generation.engine.limits import BLOCK_SIZE, FLASH_BLOCK_SIZE, Limits
from cds.generation.engine.memory import copy_to_device
from cds.generation.engine.step import Step
from cds.runtime.cpu_kernels.layers import fuse_norms, pack_linears
from cds.runtime.cpu_kernels.support import supports_cpu_kernels

type StepFunction = Callable[[Step], torch.Tensor]
"""Returns the logits that the step's segments ask for: [rows, vocabulary]."""


class ModelRunner:
    """Adapts `network` in place, after which only the runner can call it."""

    def __init__(
        self, network: PreTrainedModel, use_cpu_kernels: bool = True, use_triton: bool = False
    ) -> None:
        self.network = network
        self._uses_triton = use_triton
        uses_flash = network.device.type == "cuda" and not use_triton
        self.block_size = FLASH_BLOCK_SIZE if uses_flash else BLOCK_SIZE
        self._uses_numba = use_cpu_kernels and supports_cpu_kernels(network.device, network.dtype)
        self._narrow_layer_index: int | None = None
        network.set_attn_implementation(IMPLEMENTATION)
        if self._uses_numba:
            pack_linears(network)
            fuse_norms(network)
        if network.device.type == "cpu":
            layers = get_decoder_layers(network)
            self._narrow_layer_index = len(layers) - 1
            narrow_layer(layers[-1])
        decoder = network.base_model
        decoder.forward = partial(self._select_logit_rows, decoder.forward)

    @property
    def kernels(self) -> str:
        if self.network.device.type == "cuda":
            return "triton" if self._uses_triton else "flash"
        return "numba" if self._uses_numba else "torch"

    def bind_cache(self, kv_cache: KVCache, limits: Limits, max_length: int) -> StepFunction:
        """For steps within `limits`, of sequences of at most `max_length` tokens."""
        return partial(self._run_step, kv_cache=kv_cache)

    def _run_step(self, step: Step, kv_cache: KVCache) -> torch.Tensor:
        arrays = step.tokens, step.positions
        tokens, positions = (
            copy_to_device(torch.from_numpy(array), self.network.device) for array in arrays
        )
        forward_pass = ForwardPass(step, kv_cache, self._create_backend, self._narrow_layer_index)
        return self._call_network(forward_pass, tokens, positions)[: len(step.logit_row_indices)]

    @torch.inference_mode()
    def _call_network(
        self, forward_pass: ForwardPass, tokens: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        context_token = current_pass.set(forward_pass)
        try:
            output = self.network(
                input_ids=tokens[None], position_ids=positions[None], use_cache=False
            )
        finally:
            current_pass.reset(context_token)
        logits: torch.Tensor = output.logits[0]
        return logits

    def _select_logit_rows(
        self, decoder_forward: Callable[..., BaseModelOutput], *args: object, **kwargs: object
    ) -> BaseModelOutput:
        """In place of `logits_to_keep`, which accelerate moves to the first device of a model on several."""
        output = self._run_decoder(partial(decoder_forward, *args, **kwargs))
        states = output["last_hidden_state"]
        rows = copy_to_device(current_pass.get().logit_row_indices, states.device)
        return type(output)(last_hidden_state=states.index_select(1, rows))

    def _run_decoder(self, decoder_forward: Callable[[], BaseModelOutput]) -> BaseModelOutput:
        return decoder_forward()

    def _create_backend(self, step: Step, device: torch.device) -> AttentionBackend:
        if device.type == "cuda" and not self._uses_triton:
            return FlashAttention(step, device)
        if device.type == "cuda":
            from cds.generation.engine.cuda_attention import CudaAttention

            return CudaAttention(step, device, self.network.dtype, get_group_size(self.network))
        return NumbaAttention(step) if self._uses_numba else TorchAttention(step)


def get_decoder_layers(network: PreTrainedModel) -> list[torch.nn.Module]:
    return [module for module in network.modules() if hasattr(module, "mlp")]


def get_group_size(network: PreTrainedModel) -> int:
    """Query heads for each KV head."""
    head_count: int = network.config.num_attention_heads
    return head_count // (getattr(network.config, "num_key_value_heads", None) or head_count)


def is_dispatched(network: PreTrainedModel) -> bool:
    """Whether accelerate moves its inputs or weights between devices."""
    return any(hasattr(module, "_hf_hook") for module in network.modules())
