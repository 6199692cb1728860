"""Runs in the peers' environment. Each function loads a peer and returns the work to time."""

import json
import signal
import sys
import time
from pathlib import Path

import torch


def lm_eval(model, prompts, stops, max_new_tokens, batch_size, **_):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    peer = HFLM(model, dtype="float32", device="cpu", batch_size=batch_size)
    options = {"until": stops, "max_gen_toks": max_new_tokens, "do_sample": False}
    return lambda: peer.generate_until(
        [Instance("generate_until", {}, (text, options), 0) for text in prompts]
    )


def lm_eval_likelihoods(model, pairs, batch_size):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    peer = HFLM(model, dtype="float32", device="cpu", batch_size=batch_size)
    return lambda: [
        total
        for total, _ in peer.loglikelihood([Instance("loglikelihood", {}, (*p,), 0) for p in pairs])
    ]


def generate_batch(model, tokens, lengths, step_tokens, **_):
    """It has no stop strings, so each request is told how long its answer is."""
    from transformers import (
        AutoModelForCausalLM,
        AutoTokenizer,
        ContinuousBatchingConfig,
        GenerationConfig,
    )

    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(model)
    blocks = sum(
        (len(row) + length) // 256 + 2 for row, length in zip(tokens, lengths, strict=True)
    )
    batching = ContinuousBatchingConfig(max_batch_tokens=step_tokens, num_blocks=blocks)
    greedy = GenerationConfig(do_sample=False, eos_token_id=tokenizer.eos_token_id)

    def work():
        with network.continuous_batching_context_manager(
            greedy, continuous_batching_config=batching
        ) as manager:
            ids = [
                manager.add_request(row, max_new_tokens=n)
                for row, n in zip(tokens, lengths, strict=True)
            ]
            results = {result.request_id: result for result in (manager.get_result() for _ in ids)}
        return [
            tokenizer.decode(results[name].generated_tokens, skip_special_tokens=True)
            for name in ids
        ]

    return work


def sentence_transformers(encoder, texts, batch_size):
    from sentence_transformers import SentenceTransformer, models

    words = models.Transformer(encoder, max_seq_length=512, model_args={"dtype": torch.float32})
    first_token = models.Pooling(words.auto_model.config.hidden_size, "cls")
    peer = SentenceTransformer(modules=[words, first_token], device="cpu")
    return lambda: peer.encode(texts, batch_size=batch_size).tolist()


if __name__ == "__main__":
    path = Path(sys.argv[2])
    work = globals()[sys.argv[1]](**json.loads(path.read_text()))
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[3]))
    started = time.perf_counter()
    outputs = work()
    path.write_text(json.dumps([time.perf_counter() - started, outputs]))
    signal.setitimer(signal.ITIMER_REAL, 0)
