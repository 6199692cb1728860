"""The messages between the sandbox's client, its server and their child processes."""

from enum import IntEnum
from typing import NamedTuple, TypedDict


class SandboxSettings(NamedTuple):
    cpu_seconds: float
    memory_bytes: int
    isolate: bool


class TestCase(TypedDict):
    input: object
    expected: object


class CallRequest(TypedDict):
    """Call `Solution().<entry_point>` of `program` on each of `inputs`."""

    program: str
    entry_point: str
    convert: str
    inputs: list[object]


class CheckRequest(TypedDict):
    """Compare the attached output of a `CallRequest` with `cases`."""

    convert: str
    evaluate: str
    cases: list[TestCase]


class Status(IntEnum):
    """Exit codes. A program can forge any of them, so only the checker's OK is a verdict."""

    OK = 70
    SYNTAX_ERROR = 71
    EXCEPTION = 72
    WRONG_ANSWER = 73
    TIMEOUT = 74
    MEMORY = 75
