"""`accelerate launch`: rank 0 runs the command, and the other ranks only generate completions.

So there is one set of prompts, one run directory and one W&B run for any world size.
"""

import os
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from cds.errors import UserError
from cds.runtime import gpus

_PROCESS_GROUP_TIMEOUT = timedelta(days=30)  # Workers block while rank 0 embeds a pool or grades.

type _WorkItem = tuple[Callable[..., object], Sequence[object]]
"""A function, and the shard to call it with."""


def get_world_size() -> int:
    # Slurm and MPI set no LOCAL_WORLD_SIZE, so their WORLD_SIZE is not mistaken for a launcher's.
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_WORLD_SIZE" in os.environ else 1


@contextmanager
def join_process_group() -> Iterator[bool]:
    """Yields whether this is rank 0. Other ranks yield only after their worker loop has ended."""
    if get_world_size() == 1:
        yield True
        return
    gpus.assign_gpus(int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"]))
    from torch import distributed

    # Only pickled objects are sent, so the gloo backend suffices.
    distributed.init_process_group("gloo", timeout=_PROCESS_GROUP_TIMEOUT)
    if distributed.get_rank() > 0:
        _run_worker_loop()
        yield False
    else:
        try:
            yield True
        except (Exception, SystemExit):
            _stop_workers()
            raise
        _stop_workers()
    distributed.destroy_process_group()


def map_across_ranks[Result](
    function: Callable[..., Result], items: Sequence[object], **rank_zero_kwargs: object
) -> list[Result]:
    """Calls `function` on one shard of `items` in each rank, and returns the results by rank."""
    world_size = get_world_size()
    if world_size == 1:
        return [function(items, **rank_zero_kwargs)]
    _scatter_work([None, *((function, items[rank::world_size]) for rank in range(1, world_size))])
    try:
        local_result = function(items[::world_size], **rank_zero_kwargs)
    except Exception:
        _gather_results(None)  # Lets the workers finish and cache their shards.
        raise
    worker_results = _gather_results(None)[1:]
    for result in worker_results:
        if isinstance(result, Exception):
            raise result
    return [local_result, *worker_results]


def _run_worker_loop() -> None:
    # Python's signal handlers would not run while this rank blocks in a collective.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_DFL)
    for function, shard in iter(_scatter_work, None):
        try:
            result = function(shard)
        except UserError as error:
            result = error
        except Exception:
            result = RuntimeError(f"Rank {os.environ['RANK']} failed:\n{traceback.format_exc()}")
        _gather_results(result)


def _stop_workers() -> None:
    _scatter_work([None] * get_world_size())


def _scatter_work(work_items: list[_WorkItem | None] | None = None) -> _WorkItem | None:
    """Rank 0 passes `work_items`, and each rank receives its own. None stops a worker."""
    from torch import distributed

    received: list[_WorkItem | None] = [None]
    distributed.scatter_object_list(received, work_items, src=0)
    return received[0]


def _gather_results(result: object) -> list[Any]:
    from torch import distributed

    results: list[object] = [None] * get_world_size()
    distributed.gather_object(result, results if distributed.get_rank() == 0 else None, dst=0)
    return results
