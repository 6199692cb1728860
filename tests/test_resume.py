"""Real processes, really killed. They are forked from one that has imported torch, which is what takes the time."""

import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest

from cds.generation.local import Local
from cds.generation.prompting import PromptTokenizer
from cds.runs.directory import Run
from cds.selection.demonstrations import Strategy
from cds.tasks.demo import Demo
from tests import tiny
from tests.helpers import read_samples, run_with_limits, write_lines

JOB = ["selector=uniform", "k=1", "limit=20", "max_new_tokens=10"]
FORK_CONTEXT = multiprocessing.get_context("forkserver")
FORK_CONTEXT.set_forkserver_preload(
    ["cds.cli.runner", "cds.generation.engine.loader", "transformers.models.llama.modeling_llama"]
)


def start_job(cds, *arguments, **limits):
    process = FORK_CONTEXT.Process(
        target=run_with_limits,
        args=[cds.build_arguments(*arguments), cds.output_dir.parent],
        kwargs=limits,
    )
    process.start()
    return process


def read_cache_lines(cds):
    return [
        line
        for path in cds.output_dir.glob("completions/*/*")
        for line in path.read_bytes().splitlines()
    ]


def wait_for_cache_lines(cds, process, count):
    while process.is_alive() and len(read_cache_lines(cds)) <= count:
        time.sleep(0.002)


def run_uninterrupted(cds, *arguments):
    other_directory = cds.output_dir.with_name("other_directory")
    cds(*arguments, f"output_dir={other_directory}")
    [path] = other_directory.glob("*/samples.jsonl")
    return path.read_bytes()


@pytest.fixture
def generated_requests(monkeypatch):
    """Every request that reaches the model."""
    seen, generate = [], Local.generate
    monkeypatch.setattr(
        Local, "generate", lambda self, requests: seen.extend(requests) or generate(self, requests)
    )
    return seen


@pytest.mark.parametrize("temperature", [0, 0.9])
def test_a_job_killed_at_random_moments_ends_as_if_it_never_was(cds, temperature):
    job, rng = [*JOB, f"dataset.temperature={temperature}"], random.Random(0)
    for _ in range(3):
        process = start_job(cds, *job)
        wait_for_cache_lines(cds, process, len(read_cache_lines(cds)) + rng.randrange(6))
        process.kill()
        process.join()
        assert not any(run.is_complete for run in cds.read_runs())
    cds(*job)
    [run] = cds.read_runs()
    assert (run.directory / "samples.jsonl").read_bytes() == run_uninterrupted(cds, *job)
    assert len(set(read_cache_lines(cds))) == len(read_cache_lines(cds))


@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGTERM, "full disk"])
def test_a_stopped_job_says_how_to_go_on(cds, generated_requests, fault):
    process = start_job(
        cds, *JOB, "seeds=[0,1,2,3,4,5]", max_file_bytes=8000 if fault == "full disk" else None
    )
    if fault != "full disk":
        wait_for_cache_lines(cds, process, 0)
        os.kill(process.pid, fault)
    process.join()
    stderr = (cds.output_dir.parent / "stderr.txt").read_text()
    assert process.exitcode and "run the same command again" in stderr and "Traceback" not in stderr
    assert [run.record.status for run in cds.read_runs()] == ["failed"]
    whole = sum(line.endswith(b"]") for line in read_cache_lines(cds))
    cds(*JOB, "seeds=[0,1,2,3,4,5]")
    assert whole and len(generated_requests) <= 120 - whole + 1 and cds.read_runs()[0].is_complete


def test_two_processes_that_start_one_run_generate_it_once(cds):
    processes = [start_job(cds, *JOB) for _ in range(2)]
    assert [process.join() or process.exitcode for process in processes] == [0, 0]
    [run] = cds.read_runs()
    assert (run.directory / "samples.jsonl").read_bytes() == run_uninterrupted(cds, *JOB)
    assert len(set(read_cache_lines(cds))) == len(read_cache_lines(cds))


def test_damage_costs_only_what_was_damaged(cds, generated_requests):
    [run] = cds()
    expected, [log] = read_samples(run), cds.output_dir.glob("completions/*/*")
    log.write_bytes(b"\0\xff\n" + log.read_bytes().replace(b'"length"', b'"lengtH"', 1)[:-5])
    for name in ("samples.jsonl", "run.json"):
        (run.directory / name).write_bytes((run.directory / name).read_bytes()[:-9])
        for shortcut in cds.output_dir.glob(".finished/*") if name == "run.json" else []:
            shortcut.write_bytes(b"\xff")
        cds.run()
        assert read_samples(cds.read_runs()[0]) == expected
    assert len(generated_requests) == 9 + 2


def test_completions_are_reused_wherever_the_request_is_the_same(
    cds, generated_requests, monkeypatch
):
    cds("k=0", "limit=2")
    cds("k=0", "limit=3", "seeds=[7,8]")
    assert len(generated_requests) == 3
    cds("selector=kate", "k=1")
    cds("selector=cds", "k=1")  # One partition is the whole pool.
    assert len(generated_requests) == 6
    monkeypatch.setattr(Demo, "grader_version", "next")
    assert len(cds("k=0", "limit=2")) == 1 and len(generated_requests) == 6


def test_anything_that_affects_a_completion_generates_it_again(cds, generated_requests, tmp_path):
    directory = tiny.save_model(tmp_path / "own")
    job = ["k=0", "limit=1", f"model.name={directory}"]
    sampled = "dataset.temperature=0.5 seeds="
    changes = [
        "seeds=0",
        "max_new_tokens=5",
        "model.dtype=bfloat16",
        "dataset.template.stop=END",
        sampled + "0",
    ]
    changes += [
        sampled + "1",
        sampled + "1 dataset.top_p=0.5",
        "dataset.template.instruction=Think",
    ]
    for count, change in enumerate(changes, 1):
        assert len(cds(*job, *change.split())) == 1 and len(generated_requests) == count, change
    tiny.save_model(directory, seed=1)
    assert len(cds(*job, "seeds=0")) == 1 and len(generated_requests) == len(changes) + 1


def test_a_finished_job_makes_no_prompts_until_its_data_changes(cds, tmp_path, monkeypatch):
    rows = [{"question": f"What is {n}?", "answer": n} for n in range(10)]
    job = ["dataset=custom", f"dataset.train={write_lines(tmp_path / 'a.jsonl', rows)}"]
    [first] = cds(*job)
    with monkeypatch.context() as patched:
        patched.delattr(Strategy, "select_cases")
        patched.delattr(PromptTokenizer, "tokenize_prompts")
        assert cds(*job) == []
    write_lines(tmp_path / "a.jsonl", [row | {"answer": 1} for row in rows])
    [second] = cds(*job)
    assert read_samples(first) != read_samples(second)


def test_a_run_directory_is_enough_to_repeat_its_run(
    cds, tmp_path, generated_requests, capsys, monkeypatch
):
    rows = [{"question": f"What is {n}?", "answer": n} for n in range(10)]
    data = write_lines(tmp_path / "a.jsonl", rows)
    [run] = cds(
        "dataset=custom",
        f"dataset.train={data}",
        r"dataset.template.instruction='Use \${x}'",
        "seeds=0",
    )
    directory = shutil.move(run.directory, tmp_path / "sent")
    cds.defaults = {key: cds.defaults[key] for key in ("output_dir", "cache_dir", "wandb.mode")}
    cds(f"repeat={directory}")
    stderr = capsys.readouterr().err
    assert (
        "Differs" not in stderr
        and "Of 3 samples, 3 have the original's completion" in stderr
        and len(generated_requests) == 6
    )
    cds(f"repeat={directory}")
    assert len(generated_requests) == 9

    with monkeypatch.context() as interrupted, pytest.raises(ZeroDivisionError):
        interrupted.setattr(Run, "write_samples", lambda *_: 1 / 0)
        cds(f"repeat={directory}")
    cds(f"repeat={directory}")
    assert len(generated_requests) == 12 and len(list(cds.output_dir.glob("repeats/*"))) == 3

    cds(f"repeat={directory}", f"dataset.train={write_lines(tmp_path / 'b.jsonl', rows[1:])}")
    assert "Differs from the original: data/pool_hash" in capsys.readouterr().err
    assert "missing or damaged" in cds.get_error("repeat=absent")
