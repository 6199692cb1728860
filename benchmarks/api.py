"""Time a warm `select` of the Python API, and take its peak memory. The encoder is a stand-in."""

import argparse
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import cds
from benchmarks.selection import RandomEncoder
from cds.selection.embeddings import EmbeddingCache

CHOICES = [
    (name, "similarity") for name in ("cds", "kate", "mmr", "dpp", "uniform", "fixed", "hardest")
]
CHOICES += [("cds", "bm25"), ("kate", "bm25")]


def time_selections(size, selector, retriever):
    rng, EmbeddingCache._encoder = random.Random(0), RandomEncoder()
    texts = [
        " ".join(f"w{int(rng.paretovariate(0.3)) % 50_000}" for _ in range(30))
        for _ in range(size + 101)
    ]
    rows = [
        {"question": text, "answer": "1", "difficulty": index % 5}
        for index, text in enumerate(texts[:size])
    ]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "config.json").write_text("{}")
        options = (
            {"retriever.encoder": directory, "cache_dir": directory}
            if retriever == "similarity"
            else {}
        )
        times = [time.perf_counter()]
        chooser = cds.Demonstrations(rows, selector, retriever, options=options)
        for text in texts[size:]:
            chooser.select(text)
            times.append(time.perf_counter())
    first, *warm = (later - earlier for earlier, later in pairwise(times))
    return first, median(warm), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", nargs="+", type=int, default=[10_000, 100_000])
    # A process for each call, so that each peak of memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for size in parser.parse_args().pools:
            for choice in CHOICES:
                first, warm, peak = processes.submit(time_selections, size, *choice).result()
                print(
                    f"{size:,} {choice}: first {first:.1f} s, then {warm * 1000:.2f} ms, peak {peak:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
