"""Linux system calls, made through libc.

`os.memfd_create` and `os.pidfd_open` are absent from Python builds that target an old glibc,
such as conda-forge's, even where the running kernel has both calls.
"""

import ctypes
import os
import signal

_MFD_CLOEXEC = 1
_PR_SET_PDEATHSIG = 1
_SYS_PIDFD_OPEN = 434  # The same on x86, Arm, POWER and RISC-V. glibc has no wrapper before 2.36.


class Syscalls:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)

    def create_memfd(self, name: str) -> int:
        """Return the descriptor of a new anonymous in-memory file."""
        return _check_result("memfd_create", self._libc.memfd_create(name.encode(), _MFD_CLOEXEC))

    def open_pidfd(self, pid: int) -> int:
        """Return a descriptor that becomes readable when the process `pid` exits."""
        arguments = map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0))
        return _check_result("pidfd_open", self._libc.syscall(*arguments))

    def get_current_cpu(self) -> int:
        return _check_result("sched_getcpu", self._libc.sched_getcpu())

    def request_kill_on_parent_exit(self) -> None:
        self._libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def advise_memory(self, address: int, length: int, advice: int) -> None:
        """Errors are ignored: kernels before 5.14 reject the advice that prefaults pages."""
        self._libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(length), advice)


def _check_result(call_name: str, result: int) -> int:
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{call_name}: {os.strerror(error_number)}")
    return result
