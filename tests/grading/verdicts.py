"""Golden verdicts. `python -m tests.grading.verdicts` records them.

Each file in golden/ starts with the grader version that produced it, followed by one case per line.
A new case needs no `verdict` field. A recorded verdict is replaced only under a new version.
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from cds.grading import versions
from cds.grading.programs.execution import Tests
from cds.grading.programs.judge import Judge
from cds.tasks.arc import Arc
from cds.tasks.custom.task import Custom
from cds.tasks.demo import Demo
from cds.tasks.math import Math
from cds.tasks.mercury import Mercury
from cds.tasks.template import Template
from cds.types import Example
from tests.grading.fake_sandbox import FakeSandbox
from tests.tasks.files import build_mercury_row

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
# For each golden file, the tasks that must all give its verdicts.
TASK_NAMES = {
    "math": ("math", "demo", "custom"),
    "choice": ("arc", "custom"),
    "label": ("custom",),
    "text": ("custom",),
    "json": ("custom",),
    "set": ("custom",),
    "chrf": ("custom",),
    "program": ("mercury",),
    "timing": ("mercury",),
}
METRIC_SUITES = {"json": ("json", "f1"), "set": ("set", "f1"), "chrf": ("text", "chrf")}
GRADERS = [value for value in vars(versions).values() if isinstance(value, versions.GraderVersion)]


def build_task(task_name, suite, answer_header, directory):
    template = Template(
        "{question}", (answer_header or "") + "{answer}", answer_header, "\n### Question"
    )
    match task_name:
        case "math":
            return Math(template, "unused")
        case "demo":
            return Demo(template, 1, 1)
        case "arc":
            return Arc(template, "unused", directory)
        case "custom":
            choices = "choices" if suite == "choice" else None
            answer_type, metric = METRIC_SUITES.get(suite, (suite, "accuracy"))
            return Custom(
                template, "unused", answer_type=answer_type, choices=choices, metric=metric
            )
        case "mercury":
            # No reference passes, so Beyond is constant. The "timing" suite covers it.
            row = build_mercury_row(
                4, solutions=[{"runtime": "1ms", "solution": "class Solution: pass"}]
            )
            (directory / "eval.jsonl").write_text(json.dumps(row))
            return Mercury(template, "unused", directory, directory)


def get_own_version(task):
    """Omit dependencies, so that a library upgrade passes unless it changes a verdict."""
    names = {grader.name for grader in GRADERS}
    return " ".join(pair for pair in task.grader_version.split() if pair.split("=")[0] in names)


def compute_verdicts(suite, task_name, cases, directory):
    """Return the task's grader version, and the verdict for each of `cases`."""
    headers = {case.get("answer_header") for case in cases}
    tasks = {header: build_task(task_name, suite, header, directory) for header in headers}
    verdicts = []
    for case in cases:
        task = tasks[case.get("answer_header")]
        if suite == "timing":
            verdicts.append(compute_timing_verdict(case, directory))
            continue
        if suite == "program":
            [example] = task.load("eval")
        else:
            metadata = {
                "answer_type": METRIC_SUITES.get(suite, [suite])[0],
                **case.get("metadata", {}),
            }
            example = Example("id", "question", "", case["answer"], metadata)
        completion = case["completion"]
        if suite == "program":
            completion = completion[: task.stop.find_end(completion)]
        verdict = asdict(task.score(example, completion))
        verdict["details"].pop("error", None)  # The wording of an exception varies by interpreter.
        verdicts.append(verdict)
    return get_own_version(task), verdicts


def compute_timing_verdict(case, directory):
    sandbox = FakeSandbox()
    tests = Tests("total", "", "", [], case["references"])
    score = Judge(sandbox, directory).score_program(tests, case["program"])
    return {"beyond": round(score.metrics["beyond"], 9), "run_count": len(sandbox.programs)}


def read_golden(path):
    header, *cases = map(json.loads, path.read_text("utf-8").splitlines())
    return header["version"], cases


def record_golden(path, directory):
    recorded_version, cases = read_golden(path)
    version, verdicts = compute_verdicts(path.stem, TASK_NAMES[path.stem][0], cases, directory)
    for case, verdict in zip(cases, verdicts, strict=True):
        if version == recorded_version and case.get("verdict", verdict) != verdict:
            sys.exit(
                f"{case} now gives {verdict}. Increment its version in cds/grading/versions.py."
            )
        case["verdict"] = verdict
    lines = [json.dumps(line, ensure_ascii=False) + "\n" for line in [{"version": version}, *cases]]
    path.write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    for golden_path in sorted(GOLDEN_DIRECTORY.glob("*.jsonl")):
        with tempfile.TemporaryDirectory() as temporary_directory:
            record_golden(golden_path, Path(temporary_directory))
