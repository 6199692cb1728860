"""Against real offline W&B runs, read back from their files."""

import json
import logging
import struct

from wandb.proto.wandb_internal_pb2 import Record

from cds.runs.records import flatten_record
from tests.helpers import write_lines

BLOCK_SIZE = 32768


def read_wandb_records(path):
    """W&B's file is a LevelDB log: blocks of fragments, each behind a seven-byte header."""
    content, offset, pending = path.read_bytes(), 7, b""
    while offset + 7 <= len(content):
        if BLOCK_SIZE - offset % BLOCK_SIZE < 7:
            offset += BLOCK_SIZE - offset % BLOCK_SIZE
            continue
        length, kind = struct.unpack_from("<HB", content, offset + 4)
        pending += content[offset + 7 : offset + 7 + length]
        offset += 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def read_offline_runs(output_dir):
    runs = []
    for path in output_dir.glob("wandb/offline-run-*/*.wandb"):
        run = {"summary": {}, "history": set()}
        for record in read_wandb_records(path):
            run["summary"] |= {
                item.key: json.loads(item.value_json) for item in record.summary.update
            }
            run["history"] |= {item.key or item.nested_key[0] for item in record.history.item}
            if record.HasField("run"):
                config = {
                    item.key: json.loads(item.value_json) for item in record.run.config.update
                }
                run |= {
                    "name": record.run.display_name,
                    "group": record.run.run_group,
                    "config": config,
                }
            if record.HasField("exit"):
                run["exit_code"] = record.exit.exit_code
        runs.append(run)
    return runs


def read_uploaded_bytes(output_dir):
    return b"".join(
        path.read_bytes() for path in (output_dir / "wandb").rglob("*") if path.is_file()
    )


def test_each_job_of_a_sweep_is_a_run_with_the_directory_metrics(cds):
    cds.get_error("-m", "wandb.mode=auto", "k=1,500,2")
    runs = {run["config"]["k"]: run for run in read_offline_runs(cds.output_dir)}
    assert {k: run["exit_code"] for k, run in runs.items()} == {1: 0, 500: 1, 2: 0}
    assert len({run["group"] for run in runs.values()}) == 1 and runs[1]["group"]
    for directory in cds.read_runs():
        run = runs[directory.record.config["k"]]
        assert flatten_record(directory.metrics.to_dict()).items() <= run["summary"].items()
        assert "accuracy/per_seed/2" in run["summary"] and "progress/fraction" in run["history"]


def test_questions_are_uploaded_only_on_request(cds):
    cds("wandb.mode=offline")
    assert b"How many" not in read_uploaded_bytes(cds.output_dir)
    cds("wandb.mode=offline", "wandb.upload_samples=true")
    assert b"How many" in read_uploaded_bytes(cds.output_dir)


def test_instructions_and_subjects_are_uploaded_only_on_request(cds, tmp_path):
    rows = [{"question": f"q{n}", "answer": n, "subject": f"merger{n % 2}"} for n in range(20)]
    job = [
        *("dataset=custom", f"dataset.train={write_lines(tmp_path / 'a.jsonl', rows)}"),
        *("dataset.template.instruction=Confidential", "selector=uniform", "wandb.mode=offline"),
    ]
    cds(*job)
    cds("action=report", "wandb.mode=offline")
    uploaded = read_uploaded_bytes(cds.output_dir)
    assert b"accuracy/mean" in uploaded
    assert b"Confidential" not in uploaded and b"merger" not in uploaded
    assert not list(cds.output_dir.glob("wandb/**/*.png"))
    cds(*job, "k=1", "wandb.upload_samples=true")
    uploaded = read_uploaded_bytes(cds.output_dir)
    assert b"Confidential" in uploaded and b"merger" in uploaded


def test_a_full_disk_gives_one_line(cds, monkeypatch, capsys):
    """Every write to /dev/full fails with ENOSPC."""

    def write_to_full_disk(*_):
        with open("/dev/full", "wb", buffering=0) as file:  # noqa: PTH123
            file.write(b"x")

    monkeypatch.setattr(logging, "raiseExceptions", True)
    monkeypatch.setattr(logging.FileHandler, "flush", write_to_full_disk)
    monkeypatch.setattr("os.fsync", write_to_full_disk)
    error = cds.get_error("action=select", "k=0", "wandb.mode=offline")
    assert "No space left on device. Free disk space" in error and "\n" not in error
    assert capsys.readouterr().err == ""
