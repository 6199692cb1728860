"""Install the CPU kernels in an encoder, and verify them against its plain forward pass."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from cds.errors import get_first_line
from cds.runtime.cpu_kernels.layers import pack_linears
from cds.runtime.cpu_kernels.support import supports_cpu_kernels

log = logging.getLogger(__name__)

# Of different lengths, so that the batch is padded.
_PROBE_TEXTS = ("A baker sells 5 of her 148 rolls to each of 17 customers.", "How many remain?")
# Relative L2 error. float32 rounding gives about 1e-6.
_TOLERANCE = 1e-4


def load_verified_network[Network: nn.Module](
    load_network: Callable[[], Network],
    embed_texts: Callable[[Network, list[str]], np.ndarray],
    device: torch.device,
    cpu_kernels: bool,
) -> tuple[Network, str]:
    """Returns a float32 encoder, and the kernels that it runs on: "numba" or "torch"."""
    network = load_network()
    if not (cpu_kernels and supports_cpu_kernels(device, torch.float32)):
        return network, "torch"
    expected = embed_texts(network, list(_PROBE_TEXTS))
    try:
        pack_linears(network)
        _validate_embeddings(embed_texts(network, list(_PROBE_TEXTS)), expected)
    except Exception as error:  # torch's forward pass has just succeeded, so it is a safe fallback.
        log.warning(
            "The encoder falls back from the CPU kernels to torch: %s.", get_first_line(error)
        )
    else:
        return network, "numba"
    del network  # Packing is in place. Free the weights before reloading them.
    return load_network(), "torch"


def _validate_embeddings(actual: np.ndarray, expected: np.ndarray) -> None:
    errors = np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)
    if not errors.max() <= _TOLERANCE:  # also true for NaN
        raise ValueError(
            f"the relative error against the plain forward pass is {errors.max():.1e}, "
            f"and the tolerance is {_TOLERANCE:.0e}"
        )
