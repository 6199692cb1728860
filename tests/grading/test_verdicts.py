import shutil
import sys
from dataclasses import replace
from importlib import metadata

import pytest

from cds.grading import text, versions
from cds.tasks.custom.task import Custom
from tests.grading.verdicts import (
    GOLDEN_DIRECTORY,
    GRADERS,
    TASK_NAMES,
    build_task,
    compute_verdicts,
    read_golden,
    record_golden,
)
from tests.helpers import create_template

SUITES_AND_TASKS = [(suite, name) for suite, names in TASK_NAMES.items() for name in names]


@pytest.mark.parametrize(("suite", "task_name"), SUITES_AND_TASKS)
def test_verdicts_change_only_with_the_grader_version(suite, task_name, tmp_path):
    if task_name == "mercury" and sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    recorded_version, cases = read_golden(GOLDEN_DIRECTORY / f"{suite}.jsonl")
    version, verdicts = compute_verdicts(suite, task_name, cases, tmp_path)
    assert version == recorded_version, "Run `python -m tests.grading.verdicts`."
    for case, verdict in zip(cases, verdicts, strict=True):
        assert verdict == case["verdict"], (
            f"{case}: increment a version in cds/grading/versions.py."
        )


def test_recording_a_changed_verdict_requires_a_new_version(tmp_path, monkeypatch):
    path = shutil.copy(GOLDEN_DIRECTORY / "text.jsonl", tmp_path / "text.jsonl")
    original = read_golden(path)
    monkeypatch.setattr(text, "normalize_answer", str)
    with pytest.raises(SystemExit, match="Increment its version"):
        record_golden(path, tmp_path)
    assert read_golden(path) == original

    monkeypatch.setattr(versions, "EXTRACTION", replace(versions.EXTRACTION, number=999))
    record_golden(path, tmp_path)
    version, cases = read_golden(path)
    assert "extraction=999" in version and cases != original[1]


def test_every_grader_has_golden_verdicts():
    recorded = {
        pair for path in GOLDEN_DIRECTORY.iterdir() for pair in read_golden(path)[0].split()
    }
    assert recorded == {f"{grader.name}={grader.number}" for grader in GRADERS}


def test_inferred_answer_type_covers_every_possible_grader():
    def get_pairs(answer_type):
        return set(
            Custom(create_template(), "unused", answer_type=answer_type).grader_version.split()
        )

    assert get_pairs("auto") == set().union(*map(get_pairs, ("math", "label", "text", "json")))


@pytest.mark.parametrize(
    ("library", "affected_tasks"),
    [("math-verify", {"math", "demo"}), ("sympy", {"math", "demo"}), ("lctk", {"mercury"})],
)
def test_library_upgrade_affects_only_tasks_that_use_it(
    library, affected_tasks, tmp_path, monkeypatch
):
    tasks = {
        name: build_task(name, None, None, tmp_path) for name in ("math", "demo", "arc", "mercury")
    }
    before = {name: task.grader_version for name, task in tasks.items()}
    get_version = metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "999" if name == library else get_version(name)
    )
    assert {
        name for name, task in tasks.items() if task.grader_version != before[name]
    } == affected_tasks
