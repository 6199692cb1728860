"""In the last layer, a token that needs no logits needs only its key and value."""

import torch
from torch import nn

from cds.generation.engine.attention import current_pass


class _LogitRowsOnly(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows = current_pass.get().logit_row_indices
        computed = self.module(states[:, rows]).to(states.device)
        output = states.new_zeros(*states.shape[:2], computed.shape[2])
        output[:, rows] = computed
        return output


def narrow_layer(layer: nn.Module) -> None:
    for name, module in list(layer.named_modules()):
        if name in ("mlp", "self_attn.q_proj", "self_attn.o_proj"):
            layer.set_submodule(name, _LogitRowsOnly(module))
