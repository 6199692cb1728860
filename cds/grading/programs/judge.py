"""Mercury's metrics: Pass, and Beyond, a program's runtime relative to the reference solutions."""

import json
import platform
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from cds.grading import versions
from cds.grading.programs.execution import Tests, verify_program
from cds.grading.programs.timing import ReferenceRange, measure_reference_range, measure_runtimes
from cds.grading.sandbox.client import Sandbox
from cds.grading.sandbox.protocol import Status
from cds.storage.files import open_atomic
from cds.storage.hashing import compute_digest
from cds.types import Score

# Runtimes within this ratio count as equal.
_TOLERANCE_RATIO = 1.05
_MAX_ERROR_BYTES = 200
_CPU_MODEL_FIELDS = ("model", "cpu family", "CPU part")


def compute_beyond(seconds: float, fastest: float, slowest: float) -> float:
    if slowest <= fastest * _TOLERANCE_RATIO:
        return float(seconds <= slowest * _TOLERANCE_RATIO)
    return (slowest - min(max(seconds, fastest), slowest)) / (slowest - fastest)


class Judge:
    def __init__(self, sandbox: Sandbox, cache_dir: Path) -> None:
        self._sandbox = sandbox
        self._cache_dir = cache_dir

    def score_program(self, tests: Tests, program: str | None) -> Score:
        if program is None:
            return _score_failure(None, Status.SYNTAX_ERROR, b"")
        result = verify_program(self._sandbox, tests, program)
        if result.status != Status.OK:
            return _score_failure(program, result.status, result.output)
        reference_range = self._get_reference_range(tests)
        if reference_range is None:
            return Score(program, True, {"pass": 1.0, "beyond": 1.0}, details={"failure": None})

        # Runtimes drift with the machine's load. The nearer extreme is therefore measured again,
        # interleaved with the program, and both cached times are rescaled by its drift.
        fastest, slowest = reference_range.seconds
        nearest = int(result.seconds**2 > fastest * slowest)
        pair = [program, tests.references[reference_range.indices[nearest]]]
        seconds, anchor_seconds = measure_runtimes(self._sandbox, tests, pair, slowest / fastest)
        cached_seconds = reference_range.seconds[nearest]
        fastest, slowest = (time * anchor_seconds / cached_seconds for time in (fastest, slowest))
        metrics = {"pass": 1.0, "beyond": compute_beyond(seconds, fastest, slowest)}
        details = {"failure": None, "seconds": seconds, "reference_seconds": [fastest, slowest]}
        return Score(program, True, metrics, details=details)

    def _get_reference_range(self, tests: Tests) -> ReferenceRange | None:
        cache_key = compute_digest([self._environment_key, vars(tests)])
        path = self._cache_dir / "mercury" / f"{cache_key}.json"
        with suppress(OSError, ValueError, TypeError):
            return ReferenceRange(**json.loads(path.read_bytes()))
        reference_range = measure_reference_range(self._sandbox, tests)
        if reference_range:
            with open_atomic(path) as file:
                file.write(json.dumps(asdict(reference_range)).encode())
        return reference_range

    @cached_property
    def _environment_key(self) -> list[object]:
        """Everything other than the task that affects a reference's verdict or runtime."""
        cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
        cpu_model = sorted({line for line in cpu_info if line.startswith(_CPU_MODEL_FIELDS)})
        grader_version = versions.format_grader_version(versions.EXECUTION)
        return [grader_version, sys.version, platform.release(), cpu_model, self._sandbox.settings]


def _score_failure(program: str | None, status: Status, output: bytes) -> Score:
    error = None
    if not output.startswith(b"["):  # A JSON list is a test case's result, not an exception.
        error = output[:_MAX_ERROR_BYTES].decode(errors="replace").split("\n")[0] or None
    details = {"failure": status.name.lower(), "error": error}
    return Score(program, False, {"pass": 0.0, "beyond": 0.0}, details=details)
