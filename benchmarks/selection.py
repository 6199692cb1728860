"""Time CDS's selection for 5,000 questions and three seeds from two pools, reading embeddings from the cache."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.jobs import create_job
from cds.selection.embeddings import EmbeddingCache
from cds.types import Example

QUESTIONS, POOLS, WIDTH = 5_000, (7_500, 75_000), 1024


def create_examples(count):
    texts = (f"Problem {number}: {'some words of a question ' * 8}" for number in range(count))
    return [
        Example(f"{index:06}", text, "", "", {"difficulty": index % 5})
        for index, text in enumerate(texts)
    ]


class RandomEncoder:
    """Random vectors with a mean cosine of 0.96, as RoBERTa-large's have."""

    def __init__(self):
        self._rng = np.random.default_rng(0)
        self._common = self._rng.standard_normal(WIDTH, np.float32)

    def encode_batches(self, texts):
        vectors = self._common + 0.2 * self._rng.standard_normal((len(texts), WIDTH), np.float32)
        yield list(range(len(texts))), vectors


def fill_cache(directory, pool):
    (directory / "config.json").write_text("{}")
    embeddings = EmbeddingCache(str(directory), None, "cpu", directory / "cache")
    embeddings._encoder = RandomEncoder()
    embeddings.embed_texts([example.question for example in create_examples(QUESTIONS + pool)])


def time_selection(directory, pool):
    job = create_job([f"retriever.encoder={directory}", f"cache_dir={directory / 'cache'}"])
    everything = create_examples(QUESTIONS + pool)
    started = time.perf_counter()
    job.create_strategy().select_cases(
        everything[:QUESTIONS], everything[QUESTIONS:], job.k, job.seeds
    )
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    times = []
    # A process for each call, so that each peak of memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for pool in POOLS:
            with tempfile.TemporaryDirectory() as directory:
                processes.submit(fill_cache, Path(directory), pool).result()
                seconds, peak = sorted(
                    processes.submit(time_selection, Path(directory), pool).result()
                    for _ in range(3)
                )[1]
            times.append(seconds)
            print(
                f"pool of {pool:,}: {seconds:.2f} s ({seconds / times[0]:.1f} times the first), peak {peak:.2f} GB"
            )


if __name__ == "__main__":
    main()
