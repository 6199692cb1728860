"""Time the retrievers that learn or match tokens: their build, a warm `select`, and peak memory.

    python -m benchmarks.retrievers DIRECTORY/nl2bash/train.jsonl

A pool's questions are spliced from halves of the file's. The real encoder is timed on a sample,
which is scaled to the pool. The pool then gets random vectors of the same shapes, so that
the other times are those beyond the encoder. All times are CPU times.
"""

import argparse
import json
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
from transformers import AutoTokenizer

import cds
from cds.selection.embeddings import EmbeddingCache

ENCODER, WIDTH = "sentence-transformers/all-MiniLM-L6-v2", 384
SAMPLE_SIZE, QUERY_COUNT = 500, 51
CHOICES = [
    ("kate", "hybrid"),
    ("kate", "answer_aware"),
    ("kate", "bertscore"),
    ("coverage", "bertscore"),
]


class RandomEncoder:
    def __init__(self, token_counts):
        self._rng, self._token_counts = np.random.default_rng(0), token_counts

    def encode_batches(self, texts):
        for index, text in enumerate(texts):
            if self._token_counts:
                shape = self._token_counts[text], WIDTH
                yield [index], [self._rng.integers(-11, 12, shape, np.int8)]
            else:
                yield [index], self._rng.standard_normal((1, WIDTH), np.float32) / WIDTH**0.5


def splice_rows(path, count):
    rng, rows = random.Random(0), [json.loads(line) for line in path.read_text().splitlines()]
    spliced = {}
    while len(spliced) < count:
        first, second = rng.sample(rows, 2)
        head, tail = first["question"].split(), second["question"].split()
        question = " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])
        spliced[question.casefold()] = {"question": question, "answer": first["answer"]}
    return list(spliced.values())


def time_encoder(texts, kind, directory):
    embeddings = EmbeddingCache(ENCODER, None, "cpu", directory, kind, layer=-2)
    embeddings.get_embeddings(texts[:2], use_cache=False)
    start_time = time.process_time()
    embeddings.get_embeddings(texts[:SAMPLE_SIZE], use_cache=False)
    return (time.process_time() - start_time) / SAMPLE_SIZE


def time_retriever(path, size, selector, retriever):
    rows = splice_rows(path, size + QUERY_COUNT)
    texts = [row["question"] for row in rows]
    token_counts = None
    if retriever == "bertscore":
        tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        token_counts = {text: len(tokenizer.tokenize(text)) for text in texts}
    with tempfile.TemporaryDirectory() as directory:
        kind = "tokens" if token_counts else "sentence"
        embedding_seconds = size * time_encoder(texts, kind, Path(directory))
        EmbeddingCache._encoder = RandomEncoder(token_counts)
        times = [time.process_time()]
        options = {"cache_dir": directory}
        demonstrations = cds.Demonstrations(rows[:size], selector, retriever, options=options)
        for text in texts[size:]:
            demonstrations.select(text)
            times.append(time.process_time())
    build_seconds, *warm_seconds = np.diff(times)
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{size:,} {selector} {retriever}: embedding {embedding_seconds:.0f} s, the rest of the "
        f"build {build_seconds:.1f} s, select {median(warm_seconds) * 1000:.1f} ms, "
        f"peak {peak_gigabytes:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--pools", nargs="+", type=int, default=[10_000, 100_000])
    arguments = parser.parse_args()
    # A process for each call, so that each peak of memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for size in arguments.pools:
            for choice in CHOICES:
                future = processes.submit(time_retriever, arguments.path, size, *choice)
                print(future.result(), flush=True)


if __name__ == "__main__":
    main()
