"""`stored/` holds real run directories of each format. They are never rewritten, because users have equal ones."""

import csv
import shutil

import pytest

from cds.runs.records import FORMAT
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"


def read_table(cds, name):
    return list(
        csv.DictReader((cds.output_dir / f"report/{name}.csv").read_text("utf-8-sig").splitlines())
    )


def test_every_format_has_a_stored_directory():
    assert {path.name for path in STORED.iterdir()} == {
        f"format_{number + 1}" for number in range(FORMAT)
    }


@pytest.mark.parametrize("format_number", [1, 2])
def test_a_stored_run_is_reported_and_repeated(cds, capsys, format_number):
    [directory] = STORED.glob(f"format_{format_number}/*-cds_bm25-*")
    shutil.copytree(directory, cds.output_dir / directory.name)
    cds("action=report")
    row = read_table(cds, "scores")[0]
    assert (row["Selector"], row["Questions"], row["Mean"]) == ("CDS, bm25 retrieval", "3", "66.67")

    del cds.defaults["retriever.encoder"]
    cds(f"repeat={directory}", "model.revision=null")
    stderr = capsys.readouterr().err
    assert "Of 6 samples" in stderr and "data/" not in stderr and "stop_hash" not in stderr


def test_a_format_2_run_supersedes_its_format_1_run_and_pairs_with_another(cds, capsys):
    shutil.copytree(STORED, cds.output_dir)
    contents = {path: path.read_bytes() for path in cds.output_dir.rglob("*.json*")}
    cds("action=report")
    assert [row["Pair"] for row in read_table(cds, "comparisons")] == [
        "CDS, bm25 retrieval vs Uniform"
    ]
    assert "bd61d2f7381e: it is superseded by" in capsys.readouterr().out
    assert contents == {path: path.read_bytes() for path in contents}
