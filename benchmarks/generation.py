"""Generate the same completions with cds and with each peer, and compare times and texts. Loading is not timed."""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.floor import compute_floor_seconds, measure_cpu_ceilings
from benchmarks.jobs import build_prompts, create_job, run_peer
from cds.generation.server import Server
from cds.types import Stop
from tests.generation.llama_server import export, llama_server


def time_generation(generator, requests):
    started = time.perf_counter()
    finished = dict(generator.generate(requests))
    return time.perf_counter() - started, [finished[index] for index in range(len(requests))]


def time_llama_server(model, requests, precision, slots, flash):
    longest = max(len(request.tokens) + request.decoding.max_new_tokens for request in requests)
    options = [
        "--parallel",
        slots,
        "--ctx-size",
        str(int(slots) * (longest + 256)),
        "--flash-attn",
        flash,
    ]
    options += [
        "--threads",
        str(os.cpu_count()),
        "--cache-type-k",
        precision,
        "--cache-type-v",
        precision,
    ]
    with tempfile.TemporaryDirectory() as directory:
        weights = export(model.name, Path(directory, "model.gguf"), half=precision == "f16")
        with llama_server(weights, "--cache-ram", "0", *options) as url:
            seconds, completions = time_generation(
                Server(model, url, concurrency=int(slots), timeout=3600), requests
            )
    return seconds, [completion.text for completion in completions]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="+", help="as for run.py")
    parser.add_argument("--peer-python", help="a Python that has lm-eval")
    parser.add_argument("--lm-eval", nargs="*", type=int, default=[], metavar="BATCH_SIZE")
    parser.add_argument("--generate-batch", nargs="*", type=int, default=[], metavar="STEP_TOKENS")
    parser.add_argument(
        "--llama-server", nargs="*", default=[], metavar="f16|f32,SLOTS,on|off", help="on the PATH"
    )
    parser.add_argument(
        "--timeout-factor",
        type=float,
        default=3,
        help="stop a Python peer at this many times our time",
    )
    arguments = parser.parse_args()

    job = create_job(["model.device=cpu", *arguments.overrides])
    # The peers know only stop strings, so cds does not stop at the answer line here.
    requests = job.scorer.build_requests(build_prompts(job))
    decoding = replace(requests[0].decoding, stop=Stop(job.task.stop.strings))
    requests = [replace(request, decoding=decoding) for request in requests]
    job.generator.backend.generate([])  # loads the model
    speeds = measure_cpu_ceilings()
    ours, completions = time_generation(job.generator.backend, requests)
    prompt_lengths = [len(r.tokens) for r in requests]
    lengths = [c.token_count for c in completions]
    floor = compute_floor_seconds(job.model.config, prompt_lengths, lengths, *speeds)
    print(f"{len(requests)} prompts, {sum(prompt_lengths):,} tokens in, {sum(lengths):,} out")
    print(f"floor at {speeds[0] / 1e9:.0f} GFLOP/s and {speeds[1] / 1e9:.0f} GB/s: {floor:.1f} s")
    print(f"cds: {ours:.1f} s, {ours / floor:.2f} times the floor", flush=True)

    def compare(name, result):
        if result is None:
            print(f"{name}: stopped at {arguments.timeout_factor:g} times cds", flush=True)
            return
        seconds, texts = result
        equal = sum(
            t[: decoding.stop.find_end(t)] == c.text
            for t, c in zip(texts, completions, strict=True)
        )
        print(
            f"{name}: {seconds:.1f} s, {seconds / ours:.2f} times cds, {equal} texts equal",
            flush=True,
        )

    work = {
        "model": job.model.name,
        "prompts": [job.model.render_prompt(request.prompt) for request in requests],
        "tokens": [list(request.tokens) for request in requests],
        "stops": decoding.stop.strings,
        "max_new_tokens": decoding.max_new_tokens,
        "lengths": lengths,
    }
    python, timeout = arguments.peer_python, arguments.timeout_factor * ours
    for setting in arguments.llama_server:
        compare(
            f"llama-server {setting}", time_llama_server(job.model, requests, *setting.split(","))
        )
    for size in arguments.lm_eval:
        # One prompt at a time is the reference for the texts, so it always runs to its end.
        result = run_peer(python, "lm_eval", timeout if size > 1 else None, batch_size=size, **work)
        compare(f"lm-eval, batch {size}", result)
    for size in arguments.generate_batch:
        compare(
            f"generate_batch, {size}",
            run_peer(python, "generate_batch", timeout, step_tokens=size, **work),
        )


if __name__ == "__main__":
    main()
