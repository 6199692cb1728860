"""Embed a pool with cds and with sentence-transformers, and compare times and vectors. Loading is not timed."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.jobs import create_job, run_peer
from cds.selection.embeddings import EmbeddingCache


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="+", help="as for run.py")
    parser.add_argument(
        "--peer-python", required=True, help="a Python that has sentence-transformers"
    )
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[8, 32])
    arguments = parser.parse_args()

    job = create_job(arguments.overrides)
    encoder = job.config["retriever"]["encoder"]
    texts = [example.question for example in job.data.load_pool()]
    with tempfile.TemporaryDirectory() as cache:
        embeddings = EmbeddingCache(encoder, None, "cpu", Path(cache))
        embeddings.embed_texts(["This loads the encoder."])
        started = time.perf_counter()
        vectors = embeddings.embed_texts(texts)
        ours = time.perf_counter() - started
    print(f"cds: {len(texts)} texts in {ours:.1f} s", flush=True)
    for size in arguments.batch_sizes:
        work = {"encoder": encoder, "texts": texts, "batch_size": size}
        seconds, theirs = run_peer(arguments.peer_python, "sentence_transformers", **work)
        print(
            f"sentence-transformers, batch {size}: {seconds:.1f} s, {seconds / ours:.2f} times cds, "
            f"largest difference {np.abs(vectors - theirs).max():.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
