import json
import shutil

import pytest

from cds.report.collect import collect_results, find_runs
from tests.report.records import write_runs


def collect_labels(output_dir):
    runs, notes = find_runs(output_dir)
    results, collection_notes = collect_results(runs)
    return [result.label for result in results], notes + collection_notes


def truncate_samples(run):
    run.write_records("samples.jsonl", list(run.read_samples())[:-1])


def test_copies_count_once_and_unfinished_runs_are_listed(tmp_path):
    write_runs(tmp_path / "a", {"selector=kate": 1, "selector=cds": 1}, 5)
    shutil.copytree(tmp_path / "a", tmp_path / "b/outputs")
    [failed] = write_runs(tmp_path / "b", {"selector=uniform": 1}, 5)
    with pytest.raises(ZeroDivisionError), failed.track_status():
        _ = 1 / 0
    note = f"Left out {failed.directory.name}: it is unfinished."
    assert collect_labels(tmp_path) == (["KATE", "CDS"], [note])


def test_a_run_with_truncated_samples_is_listed_and_an_intact_copy_is_used(tmp_path):
    runs = write_runs(tmp_path / "a", {"selector=kate": 1, "selector=cds": 1}, 5)
    shutil.copytree(runs[1].directory, tmp_path / "b" / runs[1].directory.name)
    for run in runs:
        truncate_samples(run)
    labels, notes = collect_labels(tmp_path)
    assert labels == ["CDS"]
    assert len(notes) == 2 and all("has 14 of its 15 samples" in note for note in notes)


def test_damaged_and_foreign_records_are_listed_and_do_not_block_the_report(cds, capsys):
    [run] = write_runs(cds.output_dir, {"selector=kate": 1}, 5)
    record = run.record.to_dict()
    contents = {
        "truncated": json.dumps(record)[:100],
        "empty": "",
        "foreign": '{"experiment": "another tool"}',
        "array": "[]",
        "newer": json.dumps(record | {"format": 99}),
        "no_config": json.dumps(record | {"config": {}}),
        "no_labels": json.dumps(record | {"labels": {}}),
    }
    for name, content in contents.items():
        (cds.output_dir / name).mkdir()
        (cds.output_dir / name / "run.json").write_text(content)
    (run.directory / "examples.jsonl").write_text('{"role": "quest')
    cds.run("action=report")
    stdout, page = capsys.readouterr().out, (cds.output_dir / "report/index.html").read_text()
    assert stdout.split("\n")[2].startswith("  Only run: KATE: accuracy 20.00")
    assert all(f"Left out {name}: " in text for name in contents for text in (stdout, page))
