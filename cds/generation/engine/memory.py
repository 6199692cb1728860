"""Free memory, transfers to a device, and out-of-memory errors."""

import gc
from pathlib import Path

import psutil
import torch

from cds.errors import UserError


def get_free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + cached_bytes)
    resident_bytes = psutil.Process().memory_info().rss
    cgroup_free_bytes = [limit - resident_bytes for limit in _read_cgroup_limits()]
    return int(max(0, min([psutil.virtual_memory().available, *cgroup_free_bytes])))


def _read_cgroup_limits() -> list[int]:
    """A container or a Slurm job is killed at its own limit, whatever the machine has free."""
    membership = Path("/proc/self/cgroup")
    lines = membership.read_text().splitlines() if membership.exists() else []
    groups = [Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")]
    paths = [
        Path("/sys/fs/cgroup", parent, "memory.max")
        for group in groups
        for parent in (group, *group.parents)
    ]
    limits = [path.read_text().strip() for path in paths if path.exists()]
    return [int(limit) for limit in limits if limit != "max"]


def copy_to_device(
    tensor: torch.Tensor, device: torch.device, buffer: torch.Tensor | None = None
) -> torch.Tensor:
    """Into the start of `buffer`, if given. A copy from unpinned memory would wait for the step in flight."""
    is_cuda = device.type == "cuda"
    source = tensor.pin_memory() if is_cuda else tensor
    if buffer is None:
        return source.to(device, non_blocking=is_cuda)
    return buffer[: len(source)].copy_(source, non_blocking=is_cuda)


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception class of its own.
    return isinstance(error, torch.OutOfMemoryError) or any(
        message in str(error) for message in ("can't allocate memory", "out of memory")
    )


def create_out_of_memory_error() -> UserError:
    return UserError(
        "Out of memory on a single prompt. Lower k or max_new_tokens, or free some memory."
    )


def release_memory() -> None:
    gc.collect()
    if torch.accelerator.is_available():
        torch.accelerator.empty_cache()
