"""Call a program, or check its outputs, in a confined process.

The process that calls the program never receives the expected values.
"""

import json
import random
import sys
from collections.abc import Callable
from types import ModuleType
from typing import BinaryIO

from cds.grading.sandbox.namespace import build_predefined_names
from cds.grading.sandbox.protocol import CallRequest, CheckRequest, Status
from cds.grading.sandbox.serialization import decode_value, encode_value

# Built on import, so that every child inherits the imported modules from the server.
_PREDEFINED_NAMES = frozendict(build_predefined_names())
_RECURSION_LIMIT = 10_000


def handle_request(source: BinaryIO, output: BinaryIO, toggle_timer: Callable[[], None]) -> Status:
    """`source` holds a line of JSON. After a `CheckRequest`, the program's output follows."""
    try:
        request = json.loads(source.readline())
        sys.setrecursionlimit(_RECURSION_LIMIT)
        random.seed(0)
        if "program" in request:
            return _call_solution(request, output, toggle_timer)
        return _check_outputs(request, source)
    except MemoryError:
        return Status.MEMORY
    except BaseException as error:
        output.seek(0)
        output.write(f"{type(error).__name__}: {error}\n".encode(errors="replace"))
        return Status.SYNTAX_ERROR if isinstance(error, SyntaxError) else Status.EXCEPTION


def _call_solution(
    request: CallRequest,
    output: BinaryIO,
    toggle_timer: Callable[[], None],
) -> Status:
    convert = _load_module("helpers", request["convert"]).convert_offline
    cases = [convert((inputs, None))[0] for inputs in request["inputs"]]
    # Through vars, so that a program without the class fails with KeyError: 'Solution'.
    solution_class = vars(_load_module("program", request["program"]))["Solution"]
    entry_point = request["entry_point"]
    toggle_timer()  # The first interval is a warm-up, which the stopwatch discards.
    toggle_timer()
    for inputs in cases:
        toggle_timer()
        outputs = getattr(solution_class(), entry_point)(*inputs)
        toggle_timer()
        # Serialize immediately, because the next call may reuse the object. The inputs are
        # included because some tasks mutate them in place.
        output.write(encode_value((inputs, outputs)) + b"\n")
    return Status.OK


def _check_outputs(request: CheckRequest, program_output: BinaryIO) -> Status:
    helpers = _load_module("helpers", f"{request['convert']}\n{request['evaluate']}")
    for case, line in zip(request["cases"], program_output, strict=True):
        _, expected = helpers.convert_offline((case["input"], case["expected"]))
        if not helpers.evaluate_offline(*decode_value(line), expected):
            return Status.WRONG_ANSWER
    return Status.OK


def _load_module(name: str, source: str) -> ModuleType:
    # dataclasses looks up a class's module in sys.modules.
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(_PREDEFINED_NAMES)
    exec(compile(source, f"<{name}>", "exec"), vars(module))
    return module
