"""Run a program against a Mercury task's test cases."""

from dataclasses import dataclass

from cds.grading.sandbox.client import ExecutionResult, Sandbox
from cds.grading.sandbox.protocol import CallRequest, CheckRequest, Status, TestCase


@dataclass(frozen=True)
class Tests:
    """`convert` and `evaluate` are source code from the dataset, as untrusted as a program.

    The field names are stored: they are hashed into each example's `tests_hash`.
    """

    entry_point: str
    convert: str
    evaluate: str
    cases: list[TestCase]
    references: list[str]


def call_program(sandbox: Sandbox, tests: Tests, program: str) -> ExecutionResult:
    """Run and time `program` on every input, without checking its outputs."""
    request = CallRequest(
        program=program,
        entry_point=tests.entry_point,
        convert=tests.convert,
        inputs=[case["input"] for case in tests.cases],
    )
    return sandbox.run_request(request, timed=True)


def verify_program(sandbox: Sandbox, tests: Tests, program: str) -> ExecutionResult:
    """Run `program`, then check its outputs in a second process that runs none of its code."""
    result = call_program(sandbox, tests, program)
    if result.status != Status.OK:
        return result
    request = CheckRequest(convert=tests.convert, evaluate=tests.evaluate, cases=tests.cases)
    if sandbox.run_request(request, result.output).status != Status.OK:
        return ExecutionResult(Status.WRONG_ANSWER, result.seconds, b"")
    return result
