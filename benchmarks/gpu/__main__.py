"""Check parity, measure the GPU's ceilings, and replay workloads on random bfloat16 weights."""

import argparse
import subprocess
import sys
import time

import torch
import transformers

from benchmarks.floor import compute_floor_seconds, measure_gpu_ceilings
from benchmarks.gpu import peers
from benchmarks.gpu.replay import profile_engine, time_engine
from benchmarks.gpu.workloads import SHAPES, create_network, read_workload, synthesise_workload
from cds.generation.engine.loader import load_engine
from cds.generation.engine.memory import release_memory

WORKLOADS_BY_SHAPE = {
    "llama3_8b": ["math", "arc"],
    "llama2_7b": ["math", "mercury"],
    "llama3_1b": ["math"],
}
_PROFILED_PROMPT_COUNT = 96
_GENERATE_BATCH_TIMEOUT = 2.5  # times cds


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--gpu-kernels", choices=["flash", "triton"], default="triton", help="as model.gpu_kernels"
    )
    for name in ("math", "arc", "mercury"):
        parser.add_argument(
            f"--{name}",
            metavar="RUN_DIRECTORY",
            help="of action=select; by default, synthetic text",
        )
    parser.add_argument(
        "--tokenizer", default="HuggingFaceTB/SmolLM2-135M", help="for those run directories"
    )
    parser.add_argument(
        "--vllm", metavar="URL", help="ends in /v1; serves the first of --shapes on another GPU"
    )
    return parser.parse_args()


def load_workload(name, arguments):
    if not getattr(arguments, name):
        return synthesise_workload(name)
    return read_workload(
        name,
        getattr(arguments, name),
        transformers.AutoTokenizer.from_pretrained(arguments.tokenizer),
    )


def check_parity():
    """The Triton kernels against float64, and Mistral's tokens against `generate`. Each shape is checked at load."""
    selection = "(float64 and float16 and 128) or (generate and mistral)"
    options = ["--noconftest", "-q", "--disable-warnings", "-k", selection]
    subprocess.run(
        [sys.executable, "-m", "pytest", "tests/generation/engine/test_cuda.py", *options],
        check=True,
    )


def report_workload(engine, workload, padded_seconds, ceilings):
    lengths = (
        [len(prompt) for prompt in workload.prompts],
        [len(output) for _, output in workload.pairs],
    )
    seconds = time_engine(engine, workload)
    print(
        f"  {workload.name}: {len(lengths[0])} prompts, {sum(lengths[0]):,} tokens in, {sum(lengths[1]):,} out"
    )
    print(f"    cds: {seconds:.1f} s")
    if not workload.is_likelihood:
        floor = compute_floor_seconds(
            engine.runner.network.config, *lengths, *ceilings, element_bytes=2
        )
        print(f"    floor: {floor:.1f} s; cds takes {seconds / floor:.2f} times that")
    ratios = ", ".join(
        f"{size}: {estimate / seconds:.2f}" for size, estimate in padded_seconds.items()
    )
    print(f"    padded transformers / cds, extrapolated, by batch size: {ratios}")
    return seconds


def benchmark_shape(shape, workloads, ceilings, gpu_kernels, vllm_url):
    network = create_network(shape, torch.device("cuda"))
    padded_seconds = [peers.estimate_padded_seconds(network, workload) for workload in workloads]
    start = time.perf_counter()
    loaded = load_engine(
        [network].pop, workloads[0].prompts[0][:80], use_triton=gpu_kernels == "triton"
    )
    print(
        f"{shape}: {loaded.describe()}, compiled and checked in {time.perf_counter() - start:.0f} s"
    )
    seconds = [
        report_workload(loaded.engine, *pair, ceilings)
        for pair in zip(workloads, padded_seconds, strict=True)
    ]
    if vllm_url:
        print(f"  vLLM / cds on math: {peers.time_vllm(vllm_url, workloads[0]) / seconds[0]:.2f}")

    subset = workloads[0].take_first(_PROFILED_PROMPT_COUNT)
    subset_seconds, shares = profile_engine(loaded.engine, subset)
    print(f"  first {len(subset.prompts)} math prompts, under the profiler: {subset_seconds:.1f} s")
    print("    " + ", ".join(f"{kind} {share:.0%}" for kind, share in shares.items()))
    del network, loaded
    release_memory()
    network = create_network(shape, torch.device("cuda"))
    timeout = _GENERATE_BATCH_TIMEOUT * subset_seconds
    batch_seconds, finished_count, implementation = peers.time_generate_batch(
        network, subset, timeout
    )
    ratio = batch_seconds / subset_seconds
    print(
        f"    generate_batch ({implementation}): {finished_count} finished in {ratio:.2f} times cds"
    )


def main():
    arguments = parse_arguments()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU. On a CPU, run benchmarks.generation.")
    sys.stdout.reconfigure(line_buffering=True)
    # It builds a new plan for each length, which would slow `generate`.
    torch.backends.cuda.enable_cudnn_sdp(False)
    workloads = {name: load_workload(name, arguments) for name in ("math", "arc", "mercury")}
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}"
    )
    check_parity()
    ceilings = measure_gpu_ceilings()
    print(f"sustained: {ceilings[0] / 1e12:.0f} TFLOP/s, {ceilings[1] / 1e12:.2f} TB/s")
    for index, shape in enumerate(arguments.shapes):
        shape_workloads = [workloads[name] for name in WORKLOADS_BY_SHAPE[shape]]
        benchmark_shape(
            shape,
            shape_workloads,
            ceilings,
            arguments.gpu_kernels,
            None if index else arguments.vllm,
        )
        release_memory()


if __name__ == "__main__":
    main()
