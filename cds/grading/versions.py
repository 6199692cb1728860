"""Grader versions, which are part of a run's identity.

Increment a version whenever a prediction, verdict or metric can change, and then run
`python -m tests.grading.verdicts`. Existing runs are regraded from their cached completions.
"""

import sys
from dataclasses import dataclass
lazy from importlib import metadata


@dataclass(frozen=True)
class GraderVersion:
    """`dependencies` are the distributions, or "python", whose releases can change a verdict."""

    name: str
    number: int
    dependencies: tuple[str, ...] = ()


# The removal of reasoning, stop strings, and the search for the final commitment.
EXTRACTION = GraderVersion("extraction", 2)
CHOICE = GraderVersion("choice", 2)
LABEL = GraderVersion("label", 2)
TEXT = GraderVersion("text", 2)
JSON = GraderVersion("json", 1)
SET = GraderVersion("set", 1)
F1 = GraderVersion("f1", 1)
CHRF = GraderVersion("chrf", 1, ("sacrebleu",))
MATH = GraderVersion("math", 2, ("math-verify", "latex2sympy2-extended", "sympy"))
PROGRAM_EXTRACTION = GraderVersion("program-extraction", 2)
# The sandbox, the judge and the timing method. Cached reference timings are keyed by it.
EXECUTION = GraderVersion("execution", 1, ("python", "lctk", "sortedcontainers", "numpy"))


def format_grader_version(*graders: GraderVersion) -> str:
    """Return space-separated `name=version` pairs: the graders, then their dependencies."""
    pairs = [f"{grader.name}={grader.number}" for grader in graders]
    for grader in graders:
        pairs += [f"{name}={_get_installed_version(name)}" for name in grader.dependencies]
    return " ".join(pairs)


def _get_installed_version(dependency: str) -> str:
    if dependency == "python":
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    return metadata.version(dependency)
