"""A run's identity follows the behaviour of its graders, and a report shows the latest version of each run."""

import csv
import importlib
import shutil
import sys
from array import array

import pytest

import cds as package
from cds.errors import UserError
from cds.generation.local import Local
from cds.grading import likelihood
from cds.pipeline import identity, scoring
from cds.tasks.demo import Demo
from cds.types import Decoding, Request, Stop
from tests.helpers import create_job
from tests.tasks.files import write_arc

SUBCLASS_SOURCE = "from cds.tasks.demo import Demo\n\nclass Mine(Demo): ...\n"
TEMPLATE_SOURCE = "from cds.tasks.template import Template\n\nclass Mine(Template): ...\n"


def read_report(cds, table_name):
    cds("action=report")
    path = cds.output_dir / "report" / f"{table_name}.csv"
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) if path.exists() else []


def get_grader_id(*overrides):
    job = create_job(*overrides)
    return identity.get_grader_id(job.settings, job.task)


def test_a_new_release_with_the_same_graders_keeps_its_runs(cds, monkeypatch):
    [run] = cds("selector=uniform")
    assert run.record.identity.grader == create_job().task.grader_version
    monkeypatch.setattr(package, "__version__", "99.0")
    shutil.rmtree(cds.output_dir / ".finished")
    assert cds("selector=uniform") == []


def test_a_new_grader_regrades_and_supersedes_until_it_is_reverted(cds, monkeypatch, capsys):
    cds("-m", "selector=uniform,fixed")
    old_fixed, old_uniform = cds.read_runs()
    monkeypatch.delattr(Local, "generate")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(Demo, "grader_version", "next")
        [new_uniform] = cds("selector=uniform")
        assert len(read_report(cds, "scores")) == 2 * 2 and read_report(cds, "comparisons") == []
        stdout = capsys.readouterr().out
        assert (
            f"{old_uniform.directory.name}: it is superseded by {new_uniform.directory.name}"
            in stdout
        )
        assert f"{old_fixed.directory.name} has an earlier grader" in stdout
        cds("selector=fixed")
        assert [row["Pair"] for row in read_report(cds, "comparisons")] == ["Fixed set vs Uniform"]
    assert cds("selector=uniform") == [] and len(cds.read_runs()) == 4
    cds("action=report")
    assert (
        f"{new_uniform.directory.name}: it is superseded by {old_uniform.directory.name}"
        in capsys.readouterr().out
    )


def test_a_new_likelihood_grader_or_new_continuations_make_a_new_run(cds, tmp_path, monkeypatch):
    arguments = [
        "dataset=arc_challenge",
        f"dataset.path={write_arc(tmp_path / 'arc')}",
        "scoring=likelihood",
    ]
    arguments += ["k=0", "max_new_tokens=40"]
    assert len(cds(*arguments)) == 1
    monkeypatch.setattr(likelihood, "GRADER_VERSION", "likelihood=next")
    assert len(cds(*arguments)) == 1
    monkeypatch.setattr(scoring, "render_response", lambda _, example: f" So {example.answer}")
    shutil.rmtree(cds.output_dir / ".finished")
    assert len(cds(*arguments)) == 1


def test_the_stop_rule_and_the_cache_version_are_part_of_the_identity(monkeypatch):
    job = create_job()

    def compute_run_id():
        inputs = identity.describe_requests([Request(None, array("i"), Decoding(1))])
        return identity.create_identity(
            job.settings, job.task, identity.describe_data([]), **inputs
        ).compute_run_id()

    run_ids = {compute_run_id()}
    monkeypatch.setattr(job.task, "stop", Stop(("other",)))
    run_ids.add(compute_run_id())
    monkeypatch.setattr(identity, "CACHE_VERSION", 99)
    assert len(run_ids | {compute_run_id()}) == 3


@pytest.mark.parametrize(
    ("key", "source"), [("dataset", SUBCLASS_SOURCE), ("dataset.template", TEMPLATE_SOURCE)]
)
def test_a_class_from_outside_cds_is_identified_by_its_source(tmp_path, monkeypatch, key, source):
    path, override = tmp_path / "own_module.py", f"{key}._target_=own_module.Mine"
    path.write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "own_module", importlib.import_module("own_module"))
    try:
        first = get_grader_id(override)
        path.write_text(source + "# An edit.\n")
        assert len({get_grader_id(), first, get_grader_id(override)}) == 3
        path.unlink()
        with pytest.raises(UserError, match="Cannot read the source file of Mine"):
            get_grader_id(override)
    finally:
        monkeypatch.undo()
        del sys.modules["own_module"]


def test_the_engine_is_recorded_and_cpu_kernels_are_not_part_of_the_identity(cds):
    [run] = cds("cpu_kernels=false")
    assert run.record.engines == [{"engine": "packed", "kernels": "torch", "fallback_reason": None}]
    assert run.record.encoder_kernels == "torch"
    assert cds("cpu_kernels=true") == []
    [from_cache] = cds("limit=2")
    assert from_cache.record.engines == [] and from_cache.record.encoder_kernels is None


def test_a_sweep_loads_its_model_once(cds, capsys):
    cds("-m", "selector=uniform", "k=1,2")
    assert capsys.readouterr().err.count("Loading ") == 1
