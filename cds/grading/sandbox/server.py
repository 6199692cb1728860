"""A fork server: creates a child process for each request, and supervises and times it.

Requests and outputs pass through as file descriptors that the server never reads, so a child
cannot find another request's data in the memory that it inherits.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import sysconfig
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from cds.grading.sandbox.confinement import (
    IsolationPolicy,
    apply_resource_limits,
    find_library_roots,
)
from cds.grading.sandbox.harness import handle_request
from cds.grading.sandbox.protocol import SandboxSettings, Status
from cds.grading.sandbox.stopwatch import Stopwatch
from cds.grading.sandbox.syscalls import Syscalls

_MADV_POPULATE_READ = 22
_MADV_POPULATE_WRITE = 23
_WALL_SECONDS_PER_CPU_SECOND = 3  # Allows for a program that sleeps, or a shared core.
_DESCRIPTOR_BOUND = 32  # The client's socket is stdin, so the server holds only low descriptors.


def serve_requests(settings: SandboxSettings) -> None:
    """Serve the socket on stdin until the client closes it."""
    client = socket.socket(fileno=0)
    syscalls = Syscalls()
    isolation = IsolationPolicy() if settings.isolate else None
    stdlib = sysconfig.get_path("stdlib")
    sys.path[:] = [stdlib, f"{stdlib}/lib-dynload", *map(str, find_library_roots())]
    os.sched_setaffinity(0, {syscalls.get_current_cpu()})
    gc.collect()
    gc.freeze()
    memory_regions = _list_memory_regions()

    def prepare_child(timed: bool) -> None:
        # Otherwise page faults on inherited memory would be timed, and exceed most runtimes.
        for region in memory_regions if timed else []:
            syscalls.advise_memory(*region)
        os.dup2(1, 0)  # With the client's socket, a program could send its own verdict.
        syscalls.request_kill_on_parent_exit()
        apply_resource_limits(settings.cpu_seconds, settings.memory_bytes)
        if isolation:
            isolation.restrict_process()

    while True:
        message, descriptors, _, _ = socket.recv_fds(client, 1, 2)
        if not descriptors:
            return
        parent_channel, child_channel = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            prepare = partial(prepare_child, timed=bool(message[0]))
            _run_child(descriptors, child_channel.detach(), prepare)
        child_channel.close()
        for descriptor in descriptors:
            os.close(descriptor)
        timeout = _WALL_SECONDS_PER_CPU_SECOND * settings.cpu_seconds
        with parent_channel:
            seconds = _supervise_child(pid, syscalls, parent_channel, client, timeout)
        client.send(json.dumps([_reap_child(pid), seconds]).encode())


def _run_child(descriptors: list[int], channel: int, prepare: Callable[[], None]) -> NoReturn:
    def toggle_timer() -> None:
        os.write(channel, b".")
        os.read(channel, 1)

    exit_code = 1
    try:
        prepare()
        for descriptor in set(range(2, _DESCRIPTOR_BOUND)) - {*descriptors, channel}:
            with suppress(OSError):
                os.close(descriptor)
        sys.stderr = sys.stdout
        with os.fdopen(descriptors[0], "rb") as source, os.fdopen(descriptors[1], "wb") as output:
            exit_code = handle_request(source, output, toggle_timer)
    except Exception as error:
        print(error, file=sys.stderr)
    finally:
        os._exit(exit_code)


def _supervise_child(
    pid: int,
    syscalls: Syscalls,
    channel: socket.socket,
    client: socket.socket,
    timeout: float,
) -> float:
    """Return the timed seconds once the child exits, `timeout` expires or `client` disconnects."""
    deadline = time.monotonic() + timeout
    pidfd = syscalls.open_pidfd(pid)
    watched: list[int | socket.socket] = [pidfd, client, channel]
    with closing(Stopwatch(pid)) as stopwatch:
        while True:
            remaining = deadline - time.monotonic()
            if remaining <= 0 or select.select(watched, [], [], remaining)[0] != [channel]:
                break
            with suppress(OSError):
                if channel.recv(1):
                    stopwatch.toggle_interval()
                    channel.send(b".", socket.MSG_DONTWAIT)
                    continue
            watched.remove(channel)
    os.kill(pid, signal.SIGKILL)
    os.close(pidfd)
    return stopwatch.elapsed_seconds


def _reap_child(pid: int) -> Status:
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if exit_code == -signal.SIGKILL:
        return Status.TIMEOUT
    return Status(exit_code) if exit_code in Status else Status.EXCEPTION


def _list_memory_regions() -> list[tuple[int, int, int]]:
    """Return the address, length and prefault advice of the private data and of Python's code."""
    regions = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        address_range, permissions = line.split()[:2]
        start, end = (int(address, 16) for address in address_range.split("-"))
        if permissions == "rw-p":
            regions.append((start, end - start, _MADV_POPULATE_WRITE))
        elif permissions.startswith("r") and ("python" in line or "/libc." in line):
            regions.append((start, end - start, _MADV_POPULATE_READ))
    return regions
