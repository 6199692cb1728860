"""Start the sandbox server, and send it requests."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import cds
from cds.errors import UserError
from cds.grading.sandbox.protocol import CallRequest, CheckRequest, SandboxSettings, Status
from cds.grading.sandbox.syscalls import Syscalls

_BOOTSTRAP_SCRIPT = """
import json, sys
sys.path[:], settings = json.loads(sys.argv.pop())
from cds.grading.sandbox.protocol import SandboxSettings
from cds.grading.sandbox.server import serve_requests
serve_requests(SandboxSettings(*settings))
"""
# A fixed hash seed gives sets the same iteration order in every process.
_ENVIRONMENT = frozendict(PYTHONHASHSEED="0", PYTHONUTF8="1", OPENBLAS_NUM_THREADS="1")
_MAX_RESPONSE_BYTES = 100


@dataclass(frozen=True)
class ExecutionResult:
    status: Status
    seconds: float
    output: bytes
    """Untrusted: one JSON list per test case, or an exception's message on the first line."""


class Sandbox:
    def __init__(self, cpu_seconds: float, memory_bytes: int, isolate: bool) -> None:
        self.settings = SandboxSettings(cpu_seconds, memory_bytes, isolate)

    def check_available(self) -> None:
        if sys.platform != "linux":
            raise UserError(
                f"The sandbox requires Linux, and this platform is {sys.platform}. "
                "Use action=select here, and action=score on a Linux machine."
            )
        if self.run_request(CheckRequest(convert="", evaluate="", cases=[])).status != Status.OK:
            raise self._build_unavailable_error()

    def run_request(
        self,
        request: CallRequest | CheckRequest,
        attachment: bytes = b"",
        timed: bool = False,
    ) -> ExecutionResult:
        """Handle `request` in a new process. `timed` prefaults that process's memory first."""
        # Unlike pipes, in-memory files need no draining, and RLIMIT_FSIZE bounds the output.
        with self._open_memfd("request") as request_file, self._open_memfd("output") as output_file:
            request_file.write(json.dumps(request).encode() + b"\n" + attachment)
            request_file.seek(0)
            descriptors = [request_file.fileno(), output_file.fileno()]
            try:
                socket.send_fds(self._connection, [bytes([timed])], descriptors)
                status, seconds = json.loads(self._connection.recv(_MAX_RESPONSE_BYTES))
            except (OSError, ValueError) as error:
                raise self._build_unavailable_error() from error
            output_file.seek(0)
            return ExecutionResult(Status(status), seconds, output_file.read())

    @cached_property
    def _syscalls(self) -> Syscalls:
        return Syscalls()

    def _open_memfd(self, name: str) -> BinaryIO:
        return os.fdopen(self._syscalls.create_memfd(name), "w+b")

    @cached_property
    def _connection(self) -> socket.socket:
        """The socket to the server, which starts on first use."""
        client_socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        import_path = [*map(os.path.abspath, sys.path), str(Path(cds.__file__).parent.parent)]
        argument = json.dumps([import_path, self.settings])
        environment = dict(_ENVIRONMENT)
        if "LD_LIBRARY_PATH" in os.environ:
            environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        self._server_stderr = tempfile.TemporaryFile()  # noqa: SIM115
        with server_socket:
            server = subprocess.Popen(
                [sys.executable, "-S", "-B", "-P", "-c", _BOOTSTRAP_SCRIPT, argument],
                stdin=server_socket.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._server_stderr,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        weakref.finalize(self, _stop_server, client_socket, server)
        return client_socket

    def _build_unavailable_error(self) -> UserError:
        self._server_stderr.seek(0)
        stderr = self._server_stderr.read().decode(errors="replace")
        reason = stderr.strip().rpartition("\n")[2] or "the server process exited"
        return UserError(
            f"The sandbox is unavailable ({reason[:200]}). It requires libseccomp and Linux 5.13 "
            "with Landlock. Inside a disposable container, set dataset.isolate=false."
        )


def _stop_server(connection: socket.socket, server: subprocess.Popen[bytes]) -> None:
    connection.close()
    server.wait()
