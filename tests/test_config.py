import re

import pytest

from cds.defaults import CONF_DIR
from tests.helpers import ROOT, create_job

REQUIRED_OVERRIDES = {
    "backend=server": ["backend.url=http://127.0.0.1:1/v1"],
    "selector=cached_prefix": ["k=20"],
    "dataset=custom": ["dataset.train=absent.csv"],
}
CHOICES = [
    f"{path.parent.name}={path.stem}"
    for group in ("dataset", "measurer", "retriever", "selector", "model", "backend")
    for path in sorted((CONF_DIR / group).glob("*.yaml"))
]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_builds_a_job_without_touching_anything(choice, tmp_path):
    job = create_job(choice, *REQUIRED_OVERRIDES.get(choice, []), f"cache_dir={tmp_path}")
    assert job.seeds == [0, 1, 2]
    assert not list(tmp_path.iterdir())


def test_the_manuals_plug_ins_run_and_their_options_are_checked(cds, tmp_path, monkeypatch):
    manual = (ROOT / "docs/architecture.md").read_text()
    for name, content in re.findall(r"```\w+\n# (\S+\.(?:py|yaml))\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.syspath_prepend(tmp_path)
    [command] = re.findall(r"^PYTHONPATH=\. cds (.*)", manual, re.MULTILINE)
    runs = cds(*command.split())
    assert [run.record.labels["selector"] for run in runs] == ["cds_by_digits", "shortest"]
    assert all(run.record.labels["dataset"] == "doubling" and run.is_complete for run in runs)
    assert "selector.skip=x is not valid" in cds.get_error(
        "--config-dir=mine", "selector=shortest", "selector.skip=x"
    )

    (tmp_path / "mine/selector/shortest.yaml").rename(tmp_path / "mine/selector/kate.yaml")
    assert "Rename it" in cds.get_error("--config-dir=mine", "selector=kate")
