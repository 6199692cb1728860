"""Inference-only replacements for a model's layers, which run on the CPU kernels."""

from typing import Any, cast

import numpy as np
import torch
from torch import nn
from torch.nn.functional import pad

from cds.runtime.cpu_kernels.support import supports_cpu_kernels


class PackedLinear(nn.Module):
    """Packs the weights into the kernel's layout once. torch repacks them on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        from cds.runtime.cpu_kernels.compiling import LANES

        super().__init__()
        self.in_features = linear.in_features
        self.out_features = linear.out_features
        self.bias = linear.bias
        padding = -self.out_features % LANES
        # `pad` copies even when the padding is zero.
        weight = pad(linear.weight, (0, 0, 0, padding)) if padding else linear.weight
        # [panels, in_features, LANES]
        self._panels = weight.detach().unflatten(0, (-1, LANES)).mT.contiguous().numpy()
        bias = torch.zeros(self.out_features) if linear.bias is None else linear.bias.detach()
        self._padded_bias = pad(bias, (0, padding)).numpy()

    @property
    def weight(self) -> torch.Tensor:
        """An unpacked copy, for models that read it, as T5 does."""
        return torch.from_numpy(self._panels).mT.flatten(0, 1)[: self.out_features]

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        from cds.runtime.cpu_kernels.matmul_kernel import multiply_packed

        padded_size = len(self._padded_bias)
        output = hidden_states.new_empty(*hidden_states.shape[:-1], padded_size)
        inputs = _view_as_matrix(hidden_states, self.in_features)
        multiply_packed(
            inputs, self._panels, self._padded_bias, _view_as_matrix(output, padded_size)
        )
        if padded_size == self.out_features:
            return output
        return output[..., : self.out_features].contiguous()


class FusedRmsNorm(nn.Module):
    def __init__(self, norm: Any) -> None:
        super().__init__()
        self._weight = norm.weight.detach().numpy()
        self._epsilon = norm.variance_epsilon

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        from cds.runtime.cpu_kernels.norm_kernel import normalize_rows

        hidden_size = len(self._weight)
        output = hidden_states.new_empty(hidden_states.shape)
        inputs = _view_as_matrix(hidden_states, hidden_size)
        normalize_rows(inputs, self._weight, self._epsilon, _view_as_matrix(output, hidden_size))
        return output


def _view_as_matrix(tensor: torch.Tensor, feature_count: int) -> np.ndarray:
    if tensor.shape[-1] != feature_count:  # The kernels check no bounds.
        raise ValueError(f"The layer expects {feature_count} features, and got {tensor.shape[-1]}.")
    return tensor.contiguous().numpy().reshape(-1, feature_count)


def pack_linears(network: nn.Module) -> None:
    """Holds names, not layers, so that each layer's weights are freed as soon as it is replaced."""
    names = [
        name
        for name, layer in network.named_modules()
        if type(layer) is nn.Linear and _supports_layer(layer)
    ]
    for name in names:
        network.set_submodule(name, PackedLinear(cast(nn.Linear, network.get_submodule(name))))


def fuse_norms(network: nn.Module) -> None:
    """Detects Llama-style RMSNorm by class name alone, so the caller must verify the output."""
    for name, layer in list(network.named_modules()):
        is_rms_norm = type(layer).__name__.endswith("RMSNorm") and hasattr(
            layer, "variance_epsilon"
        )
        if is_rms_norm and _supports_layer(layer):
            network.set_submodule(name, FusedRmsNorm(layer))


def _supports_layer(layer: nn.Module) -> bool:
    weight = cast(torch.Tensor, layer.weight)
    return supports_cpu_kernels(weight.device, weight.dtype)
