"""Each restriction is tested with isolation on and off, on resources that the test creates."""

import os
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import ExitStack
from textwrap import indent

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.errors import UserError
from cds.grading.sandbox import client
from cds.grading.sandbox.client import Sandbox
from cds.grading.sandbox.protocol import Status
from cds.grading.sandbox.serialization import decode_value, encode_value
from cds.grading.sandbox.syscalls import Syscalls
from tests.helpers import ROOT
from tests.tasks.files import IDENTITY_CONVERTER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
TIMEOUT_SECONDS = 30
ISOLATED, UNISOLATED = (Sandbox(1, 512 << 20, isolate) for isolate in (True, False))


def build_request(body, convert=IDENTITY_CONVERTER):
    program = f"import os\nclass Solution:\n    def run(self):\n{indent(body, ' ' * 8)}"
    return {"program": program, "entry_point": "run", "convert": convert, "inputs": [[]]}


def evaluate_body(body, sandbox=ISOLATED):
    result = sandbox.run_request(build_request(body))
    assert result.status == Status.OK, result
    return decode_value(result.output)[1]


def is_denied(body):
    result = ISOLATED.run_request(build_request(body))
    return result.status == Status.EXCEPTION and result.output.startswith(b"PermissionError")


@pytest.mark.parametrize(
    "statement",
    [
        "open({file}).read()",
        "os.listdir({directory})",
        "open({file}, 'a').write('x')",
        "open({file} + '.new', 'w')",
        "os.truncate({file}, 0)",
        "os.chmod({file}, 0o777)",
        "os.utime({file})",
        "os.remove({file})",
        "os.mkdir({file} + '.directory')",
        "open('/proc/{pid}/environ').read()",
    ],
)
def test_file_access_is_denied(tmp_path, statement):
    (tmp_path / "data.txt").write_text("original")
    body = statement.format(
        file=repr(str(tmp_path / "data.txt")), directory=repr(str(tmp_path)), pid=os.getpid()
    )
    assert is_denied(body)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]
    assert UNISOLATED.run_request(build_request(body)).status == Status.OK


def test_dataset_helper_code_is_isolated(tmp_path):
    helper = f"open({str(tmp_path / 'created')!r}, 'w')\n{IDENTITY_CONVERTER}"
    assert ISOLATED.run_request(build_request("pass", helper)).status == Status.EXCEPTION
    check_request = {"convert": IDENTITY_CONVERTER, "evaluate": helper, "cases": []}
    assert ISOLATED.run_request(check_request).status == Status.EXCEPTION
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("socket_type", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_network_access_is_denied(socket_type):
    with socket.socket(type=getattr(socket, socket_type)) as listener:
        listener.bind(("127.0.0.1", 0))
        if socket_type == "SOCK_STREAM":
            listener.listen()
        body = f"import socket\nsocket.socket(type=socket.{socket_type}).connect({listener.getsockname()})"
        assert is_denied(body)
        assert UNISOLATED.run_request(build_request(body)).status == Status.OK


def test_signals_to_other_processes_are_denied():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        body = f"os.kill({other.pid}, {signal.SIGTERM:d})"
        assert is_denied(body) and other.poll() is None
        UNISOLATED.run_request(build_request(body))
        assert other.wait(TIMEOUT_SECONDS) == -signal.SIGTERM


MEMFD_CREATE = """
import ctypes
if ctypes.CDLL(None, use_errno=True).memfd_create(b'buffer', 0) < 0:
    raise OSError(ctypes.get_errno(), 'memfd_create')
"""


@pytest.mark.parametrize("body", ["if not os.fork(): os._exit(0)", MEMFD_CREATE, "os.pipe()"])
def test_process_and_kernel_buffer_creation_is_denied(body):
    assert is_denied(body)
    assert UNISOLATED.run_request(build_request(body)).status == Status.OK


def test_environment_and_descriptors_are_not_inherited(monkeypatch):
    monkeypatch.setenv("FAKE_API_KEY", "secret")
    with ExitStack() as stack:
        for _ in range(70):
            stack.enter_context(socket.socket())
        sandbox = Sandbox(1, 512 << 20, True)
        assert "FAKE_API_KEY" not in evaluate_body("return list(os.environ)", sandbox)
    modes = "for n in range(999):\n    try: yield os.fstat(n).st_mode\n    except OSError: pass"
    # The null device twice, the request, the output and the timer socket.
    assert sorted(stat.filemode(mode)[0] for mode in evaluate_body(modes, sandbox)) == [
        "-",
        "-",
        "c",
        "c",
        "s",
    ]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("while True: pass", Status.TIMEOUT),
        ("import time; time.sleep(60)", Status.TIMEOUT),
        ("bytearray(600 << 20)", Status.MEMORY),
        ("return 'x' * (70 << 20)", Status.EXCEPTION),
        ("import resource; resource.setrlimit(resource.RLIMIT_CPU, (1, 1))", Status.EXCEPTION),
        ("import ctypes; ctypes.string_at(0)", Status.EXCEPTION),
        ("return (", Status.SYNTAX_ERROR),
    ],
)
def test_limits_are_enforced_and_the_server_survives(body, status):
    assert ISOLATED.run_request(build_request(body)).status == status
    assert evaluate_body("print('x' * 10**7); return 1") == 1


@pytest.mark.parametrize("ancestor", ["client", "server"])
def test_program_exits_when_an_ancestor_is_killed(ancestor):
    request = build_request("import time; time.sleep(60)")
    script = f"from cds.grading.sandbox.client import Sandbox; Sandbox(60, 1 << 30, True).run_request({request})"
    with psutil.Popen([sys.executable, "-c", script], cwd=ROOT) as process:

        def find_program():
            assert process.poll() is None, "The client exited before the program started."
            return next(filter(is_sleeping_in_sandbox, process.children(recursive=True)), None)

        try:
            program = wait_until(find_program)
            (process if ancestor == "client" else program.parent()).kill()
            wait_until(lambda: not is_sleeping_in_sandbox(program))
        finally:
            if process.poll() is None:
                process.kill()


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"Timed out after {TIMEOUT_SECONDS} s."
        time.sleep(0.05)
    return value


def is_sleeping_in_sandbox(process):
    try:
        has_cpu_limit = process.rlimit(psutil.RLIMIT_CPU)[0] == 60
        return has_cpu_limit and process.status() == psutil.STATUS_SLEEPING
    except psutil.NoSuchProcess:
        return False


def test_sandbox_needs_neither_os_memfd_create_nor_os_pidfd_open(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    prefix = "import os; vars(os).pop('pidfd_open', None)"
    monkeypatch.setattr(client, "_BOOTSTRAP_SCRIPT", prefix + client._BOOTSTRAP_SCRIPT)
    assert evaluate_body("return 1", Sandbox(1, 512 << 20, True)) == 1


def test_failed_system_call_raises_os_error():
    with pytest.raises(OSError, match="memfd_create: Invalid argument"):
        Syscalls().create_memfd("x" * 1000)


def test_predefined_names_and_libraries():
    body = """
import numpy, fractions, dataclasses
@dataclasses.dataclass
class Pair:
    left: 'int'
values: Dict[int, List[Optional[TreeNode]]] = defaultdict(list)
heappush(heap := [], gcd(4, 6))
return [Counter('aa')['a'], heap[0], bisect.bisect_left([1], 2), pow(2, 3, 5), SortedList([2, 1])[0],
        ListNode(4).val, numpy.arange(3).sum(), numpy.True_, reduce(max, accumulate([1, 2])), inf]
"""
    assert evaluate_body(body) == [2, 2, 1, 3, 1, 4, 3, True, 3, float("inf")]


def test_runs_are_stateless_and_deterministic():
    body = "seen = hasattr(math, 'memo')\nmath.memo = 1\nreturn [seen, random.random(), hash('a')]"
    first = evaluate_body(body)
    assert first[0] is False and first == evaluate_body(body) == evaluate_body(body, UNISOLATED)


def test_program_cannot_patch_the_timer():
    patched = (
        "import time\nsleep = time.sleep\n"
        "time.monotonic_ns = time.perf_counter = time.time = lambda: 0\nsleep(0.2)"
    )
    assert ISOLATED.run_request(build_request(patched)).seconds > 0.1


def test_missing_seccomp_error_suggests_isolate_false(monkeypatch):
    monkeypatch.setattr(
        client,
        "_BOOTSTRAP_SCRIPT",
        f"import sys; sys.modules['pyseccomp'] = None\n{client._BOOTSTRAP_SCRIPT}",
    )
    with pytest.raises(UserError, match=r"pyseccomp.*dataset\.isolate=false"):
        Sandbox(1, 512 << 20, True).check_available()
    Sandbox(1, 512 << 20, False).check_available()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(
    st.recursive(
        SCALARS | st.sets(SCALARS),
        lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(SCALARS, x),
    )
)
def test_serialization_round_trip(value):
    assert decode_value(encode_value(value)) == value
