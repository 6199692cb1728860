"""Time `action=report` on synthetic runs of the paper's size, and its page in Chromium."""

import argparse
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from cds.report.layouts import LAYOUTS
from cds.report.paper import MODELS, list_models
from tests.helpers import ROOT
from tests.report.records import SIZES, SUBJECTS, create_questions, write_run

WORDS = [f"{word:x}" for word in random.Random(0).sample(range(1 << 20), 2000)]


def generate_text(word_count):
    return " ".join(random.choices(WORDS, k=word_count))


def generate_fields(*_):
    return {"completion": generate_text(120), "prompt_tokens": random.randrange(500, 2500)}


def write_runs(output_dir):
    """Completions of 700 characters and solutions of 500, about those of MATH."""
    questions = {
        name: create_questions(size, SUBJECTS if name == "math" else None, generate_text)
        for name, size in SIZES.items()
    }
    jobs = {
        (dataset, MODELS[model].preset, *method.overrides)
        for layout in LAYOUTS.values()
        for dataset in {column.dataset for column in layout.columns}
        for model in list_models(dataset)[: layout.max_model_count]
        for method in layout.methods
    }

    def score_program(*_):
        passed = float(random.random() < 0.4)
        return {"pass": passed, "beyond": passed * random.random()}

    sample_count = 0
    for dataset, model, *method_overrides in sorted(jobs):
        get_score = (
            score_program
            if dataset == "mercury"
            else lambda _, index: random.random() < (0.6 if index % 4 == 0 else 0.05)
        )
        overrides = " ".join([f"dataset={dataset} model={model}", *method_overrides])
        sample_count += write_run(
            output_dir, overrides, questions[dataset], get_score, generate_fields
        ).metrics.samples
    return sample_count


def time_report(output_dir):
    started, peak = time.perf_counter(), 0
    command = [
        sys.executable,
        ROOT / "run.py",
        "action=report",
        f"output_dir={output_dir}",
        "wandb.mode=offline",
    ]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            cpu_seconds = sum(process.cpu_times()[:2])
            time.sleep(0.02)
    assert process.returncode == 0
    seconds = time.perf_counter() - started
    print(
        f"action=report: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), peak {peak / 2**30:.2f} GB"
    )


def time_page(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )
        steps = {
            f"open {path.stat().st_size / 2**20:.0f} MB": lambda: page.goto(path.as_uri()),
            "choose a model's MATH runs": lambda: page.select_option(
                "[name=runs]", label="math, Qwen-7B, k=5"
            ),
            "filter": lambda: page.select_option("[name=outcome]", label="A right, B wrong"),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            expect(page.locator("#count")).to_contain_text(" of ", timeout=60_000)
            print(f"{name}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a new directory for the synthetic runs")
    directory = parser.parse_args().directory.resolve()
    directory.mkdir()
    random.seed(0)
    print(f"{write_runs(directory):,} samples")
    time_report(directory)
    time_page(directory / "report/index.html")
