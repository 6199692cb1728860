"""Assign GPUs to a machine's processes. Call this before the process initializes CUDA."""

import os
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

_VISIBLE_DEVICES_VARIABLE = "CUDA_VISIBLE_DEVICES"


def list_visible_gpus() -> list[str]:
    if _VISIBLE_DEVICES_VARIABLE in os.environ:
        return [name for name in os.environ[_VISIBLE_DEVICES_VARIABLE].split(",") if name]
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]  # does not initialize CUDA


def assign_gpus(rank: int, process_count: int) -> None:
    """Assigns GPUs round-robin. If there are more processes than GPUs, processes share them."""
    devices = list_visible_gpus()
    if devices:
        assigned_devices = devices[rank % len(devices) :: process_count]
        os.environ[_VISIBLE_DEVICES_VARIABLE] = ",".join(assigned_devices)


@cache  # The lock and CUDA_VISIBLE_DEVICES must last as long as the worker process.
def acquire_worker_gpus(lock_directory: Path, process_count: int) -> FileLock:
    """For workers without a rank: locks the lowest free rank, and assigns its GPUs."""
    for rank in count():
        lock = FileLock(lock_directory / f"worker-{rank}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        assign_gpus(rank, process_count)
        return lock
    raise AssertionError
