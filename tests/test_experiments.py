import sys

import pytest

from cds.generation.local import Local
from tests.tasks.files import write_arc, write_math, write_mercury
from tests.test_cli import run_python
from tests.test_tracking import read_offline_runs

PARTS = ["table1", "table2", "table3", "figure1", "figure2"]


@pytest.fixture
def small_overrides(tmp_path):
    writers = {"math": write_math, "arc_challenge": write_arc, "mercury": write_mercury}
    return [
        "model=smollm2_135m",
        "seeds=0",
        *(f"datasets.{n}.path={w(tmp_path / n)}" for n, w in writers.items()),
    ]


def list_artefacts(directory):
    return {path.stem for path in directory.iterdir()} & set(PARTS)


@pytest.mark.skipif(sys.platform != "linux", reason="Mercury needs Linux")
def test_the_paper_and_then_each_experiment_from_its_runs(cds, small_overrides, monkeypatch):
    assert len(cds("experiment=paper", *small_overrides)) == 11
    assert list_artefacts(cds.output_dir / "report/paper") == set(PARTS)
    monkeypatch.delattr(Local, "generate")
    for name in PARTS:
        assert cds(f"experiment={name}", *small_overrides) == []
        assert list_artefacts(cds.output_dir / "report" / name) == {name}
        assert "missing" not in (cds.output_dir / "report" / name / f"{name}.md").read_text()


def test_the_cost_comes_before_the_sweep(cds, small_overrides, capsys):
    runs = cds("experiment=table1", "action=select", *small_overrides)
    total = capsys.readouterr().out.split("6 runs")[1].split()
    assert total[:2] == ["18", f"{sum(run.record.metrics.prompt_tokens for run in runs):,}"]


def test_a_failed_job_leaves_a_missing_cell_whose_command_fills_it(cds, small_overrides):
    assert "order=wrong" in cds.get_error(
        "experiment=table3", *small_overrides, "order=shuffled,wrong"
    )
    [command] = [
        line
        for line in (cds.output_dir / "report/table3/table3.md").read_text().split("\n")
        if "run.py" in line
    ]
    assert len(cds(*command.split()[2:])) == 1
    cds("action=report", "experiment=table3")
    assert "missing" not in (cds.output_dir / "report/table3/table3.md").read_text()


def test_any_sweep_ends_with_its_comparison_and_can_be_reported_without_torch(cds, capsys):
    assert "no finished run" in cds.get_error("action=report")
    cds("-m", "selector=uniform,cds", "k=1,2")
    stdout = capsys.readouterr().out
    assert all(f"CDS, k={k} vs Uniform, k={k}" in stdout for k in (1, 2))

    process = run_python(
        ["-X", "importtime", "run.py", "action=report", f"output_dir={cds.output_dir}"]
    )
    assert process.returncode == 0 and (cds.output_dir / "report/over_k.pdf").exists()
    assert not {"torch", "transformers"} & {
        line.split()[-1] for line in process.stderr.splitlines() if line
    }
    [logged] = read_offline_runs(cds.output_dir)
    assert {"tables/scores", "figures/over_k"} <= logged["history"]
