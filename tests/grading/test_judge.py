import sys
from dataclasses import replace

import pytest

from cds.grading import versions
from cds.grading.programs import execution
from cds.grading.programs.judge import Judge, compute_beyond
from cds.grading.sandbox.client import Sandbox
from cds.grading.sandbox.protocol import Status
from tests.grading.fake_sandbox import FakeSandbox
from tests.tasks.files import EQUALITY_CHECKER, IDENTITY_CONVERTER, SUM_PROGRAM, build_solution

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
CASES = [{"input": [[1, 2]], "expected": 3}, {"input": [[40_001, 50_002]], "expected": 90_003}]
TESTS = execution.Tests("total", IDENTITY_CONVERTER, EQUALITY_CHECKER, CASES, [])


@pytest.fixture(scope="module")
def sandbox():
    return Sandbox(1, 512 << 20, isolate=True)


@pytest.fixture
def judge(sandbox, tmp_path):
    return Judge(sandbox, tmp_path)


@pytest.mark.parametrize(
    ("program", "failure"),
    [
        (SUM_PROGRAM, None),
        (None, "syntax_error"),
        (build_solution("return ("), "syntax_error"),
        (build_solution("return numbers[9]"), "exception"),
        (build_solution("return 3"), "wrong_answer"),
        (build_solution("while True: pass"), "timeout"),
        (build_solution("return [0] * 10**9"), "memory"),
    ],
)
def test_failure_type_is_reported(judge, program, failure):
    score = judge.score_program(TESTS, program)
    assert (score.details["failure"], score.metrics) == (
        failure,
        dict.fromkeys(["pass", "beyond"], float(not failure)),
    )


STACK_INSPECTION = [
    "import traceback",
    "seen = repr([frame.f_locals for frame, _ in traceback.walk_stack(sys._getframe())])",
    "return int(re.findall(r'expected.: (\\d+)', seen)[numbers[0] > 1])",
]


@pytest.mark.parametrize(
    "lines",
    [
        ["sys.exit(0)"],
        [f"import os; print('passed'); os._exit({Status.OK:d})"],
        ["return type('Any', (), {'__eq__': lambda *_: True})()"],
        ["return type('Any', (int,), {'__eq__': lambda *_: True})()"],
        ["sys.modules['helpers'].evaluate_offline = lambda *_: True"],
        ["sys.modules['cds.grading.sandbox.harness']._check_outputs = lambda *_: 70"],
        STACK_INSPECTION,
    ],
)
def test_program_cannot_forge_a_pass(judge, lines):
    assert not judge.score_program(TESTS, build_solution(*lines)).correct


def test_output_is_serialized_before_the_next_call(judge):
    tests = replace(TESTS, cases=[case | {"expected": [case["expected"]]} for case in CASES])
    assert judge.score_program(
        tests, "shared = []\n" + build_solution("shared[:] = [sum(numbers)]", "return shared")
    ).correct


def test_linked_lists_trees_and_in_place_mutation(judge):
    convert = (
        "def convert_offline(case):\n    import lctk\n    return (lctk.{}(case[0][0]),), case[1]"
    )
    evaluate = "def evaluate_offline(inputs, outputs, expected):\n    return lctk.{} == expected"
    values = list(range(1, 20_000))
    linked_list = execution.Tests(
        "total",
        convert.format("linkedList"),
        evaluate.format("linkedList2Arr(outputs)"),
        [{"input": [values], "expected": [0, *values]}],
        [],
    )
    assert judge.score_program(linked_list, build_solution("return ListNode(0, numbers)")).correct
    assert not judge.score_program(linked_list, build_solution("return numbers")).correct
    tree = execution.Tests(
        "total",
        convert.format("binaryTree"),
        evaluate.format("binaryTree2Arr(inputs[0])"),
        [{"input": [[1, 2]], "expected": [1, None, 2]}],
        [],
    )
    assert judge.score_program(
        tree, build_solution("numbers.left, numbers.right = None, numbers.left")
    ).correct
    assert not judge.score_program(tree, build_solution("pass")).correct


@pytest.mark.parametrize(
    ("seconds", "fastest", "slowest", "expected"),
    [
        (2, 1, 5, 0.75),
        (0.5, 1, 5, 1),
        (9, 1, 5, 0),
        (1.04, 1, 1, 1),
        (1.2, 1, 1, 0),
        (1.02, 1, 1.01, 1),
    ],
)
def test_beyond_formula(seconds, fastest, slowest, expected):
    assert compute_beyond(seconds, fastest, slowest) == expected


TIMED_TESTS = replace(TESTS, references=["-1", *map(str, [3, 9, 1, 4, 5, 6, 7, 8, 2])])


def test_cached_reference_range_is_rescaled_and_ignores_failing_references(tmp_path):
    for sandbox in (FakeSandbox(), FakeSandbox(slowdown=2)):
        score = Judge(sandbox, tmp_path).score_program(TIMED_TESTS, "3.0")
        assert score.metrics["beyond"] == pytest.approx(0.75)
    assert "5" not in sandbox.programs


def test_reference_range_is_keyed_by_limits_and_execution_version(tmp_path, monkeypatch):
    def measures_references(sandbox):
        Judge(sandbox, tmp_path).score_program(TIMED_TESTS, "3.0")
        return "5" in sandbox.programs

    assert measures_references(FakeSandbox())
    monkeypatch.setattr("cds.__version__", "999")
    assert not measures_references(FakeSandbox())
    assert measures_references(FakeSandbox(cpu_seconds=2))
    monkeypatch.setattr(versions, "EXECUTION", replace(versions.EXECUTION, number=999))
    assert measures_references(FakeSandbox())
