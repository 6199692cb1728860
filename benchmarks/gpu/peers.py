"""The same workloads through transformers and vLLM. Each is told the length of every output."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, pairwise
from statistics import median
from urllib.request import Request, urlopen

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig

from cds.generation.engine.memory import release_memory
from cds.generation.engine.padded import pad_left

_BATCH_SIZES = (16, 32, 64, 128, 256)
_TIMED_STEPS = 12


def estimate_padded_seconds(network, workload):
    """By batch size, until memory runs out or a larger batch is slower."""
    estimate = _estimate_likelihoods if workload.is_likelihood else _estimate_generate
    pairs = sorted(workload.pairs, key=lambda pair: len(pair[0]))
    estimate(network, [pairs[:2]], workload)  # warm-up
    seconds = {}
    for batch_size in _BATCH_SIZES:
        try:
            seconds[batch_size] = estimate(network, list(batched(pairs, batch_size)), workload)
        except torch.OutOfMemoryError:
            break
        if seconds[batch_size] > min(seconds.values()) or batch_size >= len(pairs):
            break
    release_memory()
    return seconds


def time_generate_steps(network, batch, step_count, sampling):
    """The seconds of the prefill and of each decode step."""
    timestamps = []

    def record_timestamp(tokens, *_, **__):
        torch.accelerator.synchronize()
        timestamps.append(time.perf_counter())
        return torch.zeros(len(tokens), dtype=torch.bool, device=tokens.device)

    inputs = pad_left([prompt for prompt, _ in batch], network.device)
    options = {"do_sample": True, "top_k": 0, **sampling} if sampling else {"do_sample": False}
    record_timestamp(inputs["input_ids"])
    network.generate(
        **inputs, max_new_tokens=step_count, stopping_criteria=[record_timestamp], **options
    )
    return [end - start for start, end in pairwise(timestamps)]


def _estimate_generate(network, batches, workload):
    """Extrapolated from the median batch's first steps. That favours `generate`, whose later steps are slower."""
    timed_batch = batches[(len(batches) - 1) // 2]
    prefill_seconds, *step_seconds = time_generate_steps(
        network, timed_batch, _TIMED_STEPS, workload.sampling
    )
    step_count = sum(max(len(output) for _, output in batch) - 1 for batch in batches)
    return (
        prefill_seconds * _count_batch_equivalents(batches, timed_batch)
        + median(step_seconds) * step_count
    )


@torch.inference_mode()
def _estimate_likelihoods(network, batches, _):
    """One padded forward pass for each batch of choices, which is faster than forcing them through `generate`."""
    timed_batch = batches[(len(batches) - 1) // 2]
    inputs = pad_left([prompt + output for prompt, output in timed_batch], network.device)
    logit_count, durations = max(len(output) for _, output in timed_batch) + 1, []
    for _ in range(2):
        start = time.perf_counter()
        logits = network(**inputs, logits_to_keep=logit_count, use_cache=False).logits[:, :-1]
        logits.log_softmax(-1).gather(
            2, inputs["input_ids"][:, 1 - logit_count :, None]
        ).sum().item()
        durations.append(time.perf_counter() - start)
    return min(durations) * _count_batch_equivalents(batches, timed_batch)


def _count_batch_equivalents(batches, timed_batch):
    padded_counts = [len(batch) * len(batch[-1][0]) for batch in [timed_batch, *batches]]
    return sum(padded_counts[1:]) / padded_counts[0]


def time_generate_batch(network, workload, timeout):
    """The seconds, how many prompts finished within `timeout`, and its attention implementation."""
    greedy, pairs = GenerationConfig(do_sample=False, eos_token_id=-1), workload.pairs
    config = ContinuousBatchingConfig(max_batch_tokens=2048, max_memory_percent=0.7)
    manager = network.init_continuous_batching(greedy, continuous_batching_config=config)
    manager.start()
    try:
        manager.add_request(pairs[0][0][:64], max_new_tokens=2)  # warm-up
        manager.get_result(timeout=60)
        start, finished_count = time.perf_counter(), 0
        for prompt, output in pairs:
            manager.add_request(prompt, max_new_tokens=len(output))
        while finished_count < len(pairs) and time.perf_counter() - start < timeout:
            result = manager.get_result(timeout=0.1)
            if not manager.is_running() or (result and result.error):
                raise RuntimeError(f"generate_batch failed: {result and result.error}")
            finished_count += result is not None
        return time.perf_counter() - start, finished_count, network.config._attn_implementation
    finally:
        manager.stop(block=True, hard_stop=True)


def time_vllm(url, workload):
    """On the server's first model."""
    with urlopen(f"{url}/models") as response:
        model = json.load(response)["data"][0]["id"]

    def request_completion(pair):
        fields = {
            "model": model,
            "prompt": pair[0],
            "max_tokens": len(pair[1]),
            "ignore_eos": True,
            "temperature": 0,
        }
        body = json.dumps(fields | workload.sampling).encode()
        with urlopen(
            Request(f"{url}/completions", body, {"Content-Type": "application/json"})
        ) as response:
            assert json.load(response)["usage"]["completion_tokens"] == len(pair[1])

    start = time.perf_counter()
    with ThreadPoolExecutor(len(workload.prompts)) as pool:
        list(pool.map(request_completion, workload.pairs))
    return time.perf_counter() - start
