"""Detect whether the kernels can run, without importing Numba."""

import ctypes
from functools import cache

import torch


def supports_cpu_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    """The kernels need float32 on a CPU with AVX2 or AVX-512, and GNU's OpenMP interface."""
    if device.type != "cpu" or dtype != torch.float32:
        return False
    has_avx = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return has_avx and hasattr(load_torch_library(), "GOMP_parallel")


@cache
def load_torch_library() -> ctypes.CDLL:
    """The handle also resolves the symbols of the OpenMP library that torch links."""
    return ctypes.CDLL(torch._C.__file__)
