"""What a sweep costs beside its model, which is tiny here: resuming after kills, repeating, and memory."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests import tiny
from tests.helpers import ROOT


def start_command(directory, output, *overrides):
    own = [
        f"model.name={directory / 'model'}",
        f"cache_dir={directory / 'cache'}",
        f"output_dir={directory / output}",
    ]
    command = [
        sys.executable,
        ROOT / "run.py",
        *overrides,
        *own,
        f"retriever.encoder={directory / 'encoder'}",
    ]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=(directory / "log").open("w"))


def run_command(directory, output, *overrides):
    """Its seconds, and its most memory in GB at each count of finished jobs."""
    started, process, memory = time.perf_counter(), start_command(directory, output, *overrides), {}
    while process.poll() is None:
        jobs = len(list((directory / output).glob("sweeps/*/jobs/*.json")))
        with suppress(psutil.Error):
            memory[jobs] = max(memory.get(jobs, 0), process.memory_info().rss / 2**30)
        time.sleep(0.1)
    assert process.returncode == 0, (directory / "log").read_text()
    return time.perf_counter() - started, memory


def measure_kills(directory, _):
    rng = random.Random(0)
    for temperature in (0, 0.8):
        job = [
            f"dataset.temperature={temperature}",
            "dataset.test_size=300",
            "max_new_tokens=24",
            "wandb.mode=disabled",
        ]
        whole, _ = run_command(directory, f"whole{temperature}", *job)
        output, counts = directory / f"killed{temperature}", [0]

        def stored(output=output):
            return sum(path.read_bytes().count(b"\n") for path in output.glob("completions/*/*"))

        for kill in range(20):
            process = start_command(directory, output.name, *job)
            # Start-up takes most of the time, so three kills in four wait for generation.
            while kill % 4 and stored() == counts[-1] and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.15 if kill % 4 else whole / 3))
            process.kill()
            process.wait()
            counts.append(stored())
        run_command(directory, output.name, *job)
        [one], [other] = (
            list(path.glob("*/samples.jsonl"))
            for path in (output, directory / f"whole{temperature}")
        )
        print(f"temperature {temperature}: killed at {counts[1:]} of {stored()} completions")
        print(f"  same samples: {one.read_bytes() == other.read_bytes()}", flush=True)


def measure_repeat(directory, overrides):
    sweep = [
        "-m",
        "selector=uniform,kate,cds",
        "order=shuffled,easy_to_hard,hard_to_easy",
        "k=1",
        "max_new_tokens=1",
        *overrides,
    ]
    first, again = (run_command(directory, "repeat", *sweep)[0] for _ in range(2))
    print(f"nine jobs: {first:.1f} s, and {again:.1f} s once they are finished", flush=True)


def measure_memory(directory, _):
    seeds = ",".join(map(str, range(30)))
    _, peaks = run_command(
        directory, "memory", "-m", f"seeds={seeds}", "dataset.test_size=100", "max_new_tokens=8"
    )
    print("GB during job", {job + 1: round(peaks[job], 2) for job in (1, 9, 19, 29)}, flush=True)
    for seeds in (3, 30):
        job = [
            "dataset.test_size=5000",
            f"seeds={list(range(seeds))}",
            "selector=uniform",
            "k=1",
            "max_new_tokens=1",
        ]
        seconds, peaks = run_command(directory, f"size{seeds}", *job)
        print(f"{5000 * seeds:,} samples: {seconds:.0f} s, {peaks[0]:.2f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["kills", "repeat", "memory"])
    parser.add_argument("overrides", nargs="*", help="as for run.py, for `repeat`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tiny.save_model(Path(name, "model"), max_position_embeddings=8192)
        tiny.save_encoder(Path(name, "encoder"))
        globals()[f"measure_{arguments.part}"](Path(name), arguments.overrides)


if __name__ == "__main__":
    main()
