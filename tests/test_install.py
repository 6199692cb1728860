import os
import shutil
import subprocess
import sys

from cds.runs.directory import Run
from tests.helpers import ROOT


def test_an_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    site = tmp_path / "site"
    other_directory = tmp_path / "other_directory"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, source], check=True
    )
    shutil.rmtree(source)
    other_directory.mkdir()

    small = [
        "limit=10",
        "seeds=0",
        "retriever.encoder=sentence-transformers/all-MiniLM-L6-v2",
        "cache_dir=cache",
    ]
    environment = os.environ | {"PYTHONPATH": str(site)}
    process = subprocess.run(
        [site / "bin/cds", *small],
        cwd=other_directory,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    [run] = [Run.read(path.parent) for path in other_directory.glob("outputs/*/run.json")]
    assert run.record.git_commit is None
    assert run.metrics.scores["accuracy"].mean > 0
    assert "Warning" not in process.stderr
    shipped = {path.relative_to(site / "cds") for path in site.glob("cds/conf/**/*.yaml")}
    assert shipped == {path.relative_to(ROOT) for path in ROOT.glob("conf/**/*.yaml")}
