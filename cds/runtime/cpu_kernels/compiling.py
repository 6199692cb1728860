"""Compile each kernel once per CPU model."""

from collections.abc import Callable
from typing import Any

import torch
from llvmlite import binding
from numba import njit

from cds.storage.hashing import compute_digest, compute_source_hash

type _Kernel = Callable[..., None]

LANES = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16
"""Six vectors of this many lanes fill three quarters of the registers."""

jit_inline: Any = njit(
    error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""The decorator for inlined functions that only kernels call."""

# Numba invalidates its cache only for changes to a kernel's own file, and different CPU models on a
# shared file system can collide on a cache file name. So each kernel's name includes this hash.
_HOST_CPU = binding.get_host_cpu_name(), binding.get_host_cpu_features()
_BUILD_HASH = compute_digest([compute_source_hash("runtime/cpu_kernels"), LANES, _HOST_CPU])[:12]


def jit_kernel(argument_types: str) -> Callable[[_Kernel], _Kernel]:
    """`argument_types` is in Numba's syntax. The wrapper appends torch's thread count to them."""

    def compile_kernel(function: _Kernel) -> _Kernel:
        function.__qualname__ += f"_{_BUILD_HASH}"
        signature = f"void({argument_types}, int32)"
        try:
            compiled = njit(signature, nogil=True, cache=True)(function)
        except (OSError, RuntimeError):  # No cache directory is writable, as in some containers.
            compiled = njit(signature, nogil=True)(function)
        return lambda *arguments: compiled(*arguments, torch.get_num_threads())

    return compile_kernel
