"""Landlock for file access, seccomp for all other system calls, and rlimits for resources."""

import errno
import math
import os
import resource
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

lazy import pyseccomp
lazy from landlock import FSAccess, Ruleset

_ALLOWED_LIBRARIES = ("lctk", "sortedcontainers", "numpy")
_MAX_OUTPUT_BYTES = 64 << 20
# Sufficient for computation and imports. None of these creates a process, a socket or a file, or
# affects another process.
_ALLOWED_SYSCALLS = """
    read pread64 write lseek close fstat newfstatat getdents64 getcwd
    mmap munmap mremap mprotect madvise brk futex getrandom uname getpid gettid
    sched_getaffinity sched_yield clock_gettime clock_getres gettimeofday clock_nanosleep nanosleep
    rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall stat exit exit_group
"""


def apply_resource_limits(cpu_seconds: float, memory_bytes: int) -> None:
    """Every kernel supports rlimits, so they also apply with dataset.isolate=false."""
    limits = {
        resource.RLIMIT_CPU: math.ceil(cpu_seconds),
        resource.RLIMIT_AS: memory_bytes,
        resource.RLIMIT_FSIZE: _MAX_OUTPUT_BYTES,
        resource.RLIMIT_NOFILE: 64,
        resource.RLIMIT_CORE: 0,
    }
    for resource_id, requested in limits.items():
        hard_limit = resource.getrlimit(resource_id)[1]
        limit = requested if hard_limit == resource.RLIM_INFINITY else min(requested, hard_limit)
        resource.setrlimit(resource_id, (limit, limit))


class IsolationPolicy:
    """Built once in the server, and applied in each child process."""

    def __init__(self) -> None:
        self._ruleset = Ruleset()
        for path in filter(Path.exists, _list_readable_paths()):
            directory_access = FSAccess.READ_DIR if path.is_dir() else 0
            self._ruleset.allow(path, rules=FSAccess.READ_FILE | directory_access)
        # Importing a library lists its parent directory.
        self._ruleset.allow(*find_library_roots(), rules=FSAccess.READ_DIR)

        self._syscall_filter = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
        for name in _ALLOWED_SYSCALLS.split():
            self._syscall_filter.add_rule(pyseccomp.ALLOW, name)
        # Before Linux 6.2, Landlock allows O_TRUNC to truncate a readable file.
        write_flags = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
        is_read_only = pyseccomp.Arg(2, pyseccomp.MASKED_EQ, write_flags, os.O_RDONLY)
        self._syscall_filter.add_rule(pyseccomp.ALLOW, "openat", is_read_only)

    def restrict_process(self) -> None:
        self._ruleset.apply()
        self._syscall_filter.load()


def find_library_roots() -> list[Path]:
    """Return the sys.path entries that contain the allowed libraries."""
    return sorted({directory.parent for directory in _find_library_directories()})


def _find_library_directories() -> list[Path]:
    specs = filter(None, map(find_spec, _ALLOWED_LIBRARIES))
    return [Path(spec.origin).parent for spec in specs if spec.origin]


def _list_readable_paths() -> list[Path]:
    """The standard library, the allowed libraries, and the shared objects that they load."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    paths = [path for path in stdlib.iterdir() if not path.name.endswith("-packages")]
    for directory in _find_library_directories():
        paths += [directory, directory.with_suffix(".libs")]
    multiarch_directory = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
    paths += map(Path, ["/etc/ld.so.cache", "/lib64", "/usr/lib64", multiarch_directory])
    return [*paths, *Path(sys.base_prefix, "lib").glob("lib*.so*")]
