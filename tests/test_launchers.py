import os
import pickle
import socket

import pytest

from cds.cli.job_factory import JobFactory
from cds.runtime import gpus
from tests.helpers import read_samples
from tests.test_cli import run_python
from tests.test_tracking import read_offline_runs, read_uploaded_bytes

SWEEP = ["-m", "selector=uniform", "dataset.temperature=0.8"]


def run_without_launcher(cds, *arguments):
    cds.defaults["output_dir"] = cds.output_dir = cds.output_dir.with_name("plain")
    return [read_samples(run) for run in cds(*arguments)]


def test_a_failed_job_stops_no_other_and_is_listed(cds):
    message = cds.get_error(*SWEEP, "k=1,500,2")
    assert "1 of 3 jobs failed" in message and "k=500: k=500 needs at least" in message
    assert [run.is_complete for run in cds.read_runs()] == [True, True]


def test_two_accelerate_processes_make_one_run_with_no_secret_in_it(cds):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
        f"--main_process_port={port}",
    ]
    keys = {
        "WANDB_API_KEY": "5ec2e7" * 6 + "abcd",
        "OPENAI_API_KEY": "sk-5ec2e7",
        "HF_TOKEN": "hf_5ec2e7",
    }
    arguments = cds.build_arguments(*SWEEP, "k=1", "wandb.mode=offline")
    process = run_python([*launch, "run.py", *arguments], GLOO_SOCKET_IFNAME="lo", **keys)
    assert process.returncode == 0, process.stderr
    assert (
        len(list(cds.output_dir.glob("completions/*/*"))) == 2
        and len(read_offline_runs(cds.output_dir)) == 1
    )
    written = b"".join(path.read_bytes() for path in cds.output_dir.rglob("*") if path.is_file())
    assert [engine["engine"] for engine in cds.read_runs()[0].record.engines] == ["packed"]
    assert b"5ec2e7" not in written + read_uploaded_bytes(cds.output_dir)
    assert [read_samples(run) for run in cds.read_runs()] == run_without_launcher(
        cds, *SWEEP, "k=1"
    )


@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_a_launcher_gives_a_plain_sweeps_samples_and_one_table(cds, launcher):
    process = run_python(
        ["run.py", *cds.build_arguments(*SWEEP, "k=1,2", launcher)], CUDA_VISIBLE_DEVICES="5,7"
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("\nScores\n") == 1
    if launcher == "launcher=joblib":
        assert {run.record.hardware["visible_gpus"] for run in cds.read_runs()} <= {"5", "7"}
    assert [read_samples(run) for run in cds.read_runs()] == run_without_launcher(
        cds, *SWEEP, "k=1,2"
    )


@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_a_launchers_workers_explain_bad_input(cds, launcher):
    process = run_python(
        ["run.py", *cds.build_arguments(*SWEEP, "k=-1,-2", launcher)], CUDA_VISIBLE_DEVICES="5,7"
    )
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "2 of 2 jobs failed.\n  k=-1: k=-1 is not valid" in process.stderr


def test_a_worker_keeps_its_model_between_pickled_jobs():
    factory = JobFactory()
    for shared in (factory, factory._engine_cache):
        first, second = (pickle.loads(pickle.dumps(shared)) for _ in range(2))
        assert first is second and first is not shared and type(first) is type(shared)


def test_processes_share_out_the_gpus(monkeypatch, tmp_path):
    def visible_after(take, *arguments):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
        held.append(take(*arguments))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    held = []
    assert [visible_after(gpus.assign_gpus, n, 2) for n in (0, 1)] == ["4,6", "5,7"]
    assert [visible_after(gpus.acquire_worker_gpus.__wrapped__, tmp_path, 5) for _ in range(5)] == [
        "4",
        "5",
        "6",
        "7",
        "4",
    ]
