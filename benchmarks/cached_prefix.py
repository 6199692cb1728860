"""Time `selector=cached_prefix` and KATE at the same k, in one process, and print both scores.

The arguments are overrides. Loading the model and embedding the pool are not timed, and no stored
completion is used.
"""

import sys
import tempfile
import time

from benchmarks.jobs import build_prompts, create_job


def time_selector(selector, overrides):
    with tempfile.TemporaryDirectory() as directory:
        job = create_job([*overrides, f"selector={selector}", f"output_dir={directory}"])
        build_prompts(job)
        warm_up = job.scorer.build_requests(build_prompts(create_job([*overrides, "k=0"])))
        job.generator.complete_requests(warm_up[:1])

        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        prompts = build_prompts(job)
        completions = job.generator.complete_requests(job.scorer.build_requests(prompts))
        cpu_seconds = time.process_time() - start_cpu_time
        seconds = time.perf_counter() - start_time
    samples = job.scorer.score_completions(prompts, completions)
    print(
        f"{selector}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU time, "
        f"{sum(sample.correct for sample in samples)} of {len(samples)} correct, "
        f"{sum(sample.prompt_tokens for sample in samples):,} prompt tokens, "
        f"{sum(len(sample.dropped) for sample in samples)} demonstrations dropped",
        flush=True,
    )
    return cpu_seconds


def main():
    overrides = ["k=100", "seeds=0", *sys.argv[1:]]
    cached, kate = (time_selector(name, overrides) for name in ("cached_prefix", "kate"))
    print(f"KATE takes {kate / cached:.1f} times the CPU time.")


if __name__ == "__main__":
    main()
