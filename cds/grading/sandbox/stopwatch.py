"""Time another process with the kernel's scheduler statistics, which that process cannot alter."""

import os
import time

_MIN_SLEEP_NS = 1_000_000


class Stopwatch:
    """Both processes must share one core: schedstat is exact only for a descheduled process."""

    def __init__(self, pid: int) -> None:
        self._child_schedstat = os.open(f"/proc/{pid}/schedstat", os.O_RDONLY)
        self._own_schedstat = os.open("/proc/self/schedstat", os.O_RDONLY)
        self._start_ns: tuple[int, int] | None = None
        self._intervals_ns: list[int] = []

    def toggle_interval(self) -> None:
        """Start or stop an interval. CPU and sleep time count; run-queue wait time does not."""
        cpu_ns, wait_ns = _read_schedstat(self._child_schedstat)
        own_cpu_ns, own_wait_ns = _read_schedstat(self._own_schedstat)
        idle_ns = time.monotonic_ns() - cpu_ns - wait_ns - own_cpu_ns - own_wait_ns
        if self._start_ns is None:
            self._start_ns = cpu_ns, idle_ns
            return
        start_cpu_ns, start_idle_ns = self._start_ns
        sleep_ns = idle_ns - start_idle_ns
        counted_sleep_ns = sleep_ns if sleep_ns > _MIN_SLEEP_NS else 0
        self._intervals_ns.append(cpu_ns - start_cpu_ns + counted_sleep_ns)
        self._start_ns = None

    @property
    def elapsed_seconds(self) -> float:
        """The sum of all intervals except the first, which is a warm-up."""
        return sum(self._intervals_ns[1:]) / 1e9

    def close(self) -> None:
        os.close(self._child_schedstat)
        os.close(self._own_schedstat)


def _read_schedstat(descriptor: int) -> tuple[int, int]:
    """Return the nanoseconds spent on a CPU, and waiting on a run queue."""
    cpu_ns, wait_ns = os.pread(descriptor, 99, 0).split()[:2]
    return int(cpu_ns), int(wait_ns)
