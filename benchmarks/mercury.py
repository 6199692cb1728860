"""Score one model's programs several times over, to see how well Beyond repeats and how long scoring takes."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from benchmarks.jobs import create_job
from cds.grading.sandbox.client import Sandbox
from cds.pipeline.completions_file import read_completions


def score_programs(task, questions, lines):
    """Each line's score and seconds."""
    results = []
    for line in lines:
        started = time.perf_counter()
        results.append(
            (task.score(questions[line.id], line.completion), time.perf_counter() - started)
        )
    return results


def print_results(name, results):
    seconds = sum(seconds for score, seconds in results if score.details["failure"] != "timeout")
    means = ", ".join(
        f"{key} {100 * fmean(s.metrics[key] for s, _ in results):.2f}" for key in ("pass", "beyond")
    )
    print(f"{name}: {means}, {seconds:.1f} s without timeouts", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("completions", type=Path, help="as for action=score")
    parser.add_argument("overrides", nargs="*", help="as for run.py")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    with ExitStack() as stack:
        for repeat in range(arguments.repeats):
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            task = create_job(["dataset=mercury", f"cache_dir={cache}", *arguments.overrides]).task
            questions = {example.id: example for example in task.load("eval")}
            lines = read_completions(arguments.completions, questions)
            busy = repeat == 1 and subprocess.Popen([sys.executable, "-c", "while True: pass"])
            try:
                results = score_programs(task, questions, lines)
            finally:
                if busy:
                    busy.kill()
            print_results(
                "references timed afresh" + (", another core busy" if busy else ""), results
            )
        lines = [
            line
            for line, (s, _) in zip(lines, results, strict=True)
            if s.details["failure"] != "timeout"
        ]
        print_results(
            f"references cached, {len(lines)} programs", score_programs(task, questions, lines)
        )

        ours = print_results("every 16th program", score_programs(task, questions, lines[::16]))
        run = Sandbox.run_request
        Sandbox.run_request = lambda self, *request, **options: run(
            Sandbox(*self.settings), *request, **options
        )
        fresh = print_results(
            "the same with a fresh interpreter for each run",
            score_programs(task, questions, lines[::16]),
        )
        print(f"a fresh interpreter takes {fresh / ours:.1f} times as long")


if __name__ == "__main__":
    main()
