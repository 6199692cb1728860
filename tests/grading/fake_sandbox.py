from cds.grading.sandbox.client import ExecutionResult
from cds.grading.sandbox.protocol import SandboxSettings, Status


class FakeSandbox:
    """A program's source is its runtime in milliseconds. A negative one raises an exception."""

    def __init__(self, cpu_seconds=1, slowdown=1):
        self.settings = SandboxSettings(cpu_seconds, 1 << 30, isolate=True)
        self.slowdown = slowdown
        self.programs = []

    def run_request(self, request, attachment=b"", timed=False):
        program = request.get("program", "0")
        self.programs.append(program)
        status = Status.EXCEPTION if program.startswith("-") else Status.OK
        return ExecutionResult(status, float(program) * self.slowdown / 1000, b"")
