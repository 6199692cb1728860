"""Score the same choices with cds and with lm-eval, and compare times and likelihoods. Loading is not timed."""

import argparse
from itertools import accumulate, chain

import numpy as np

from benchmarks.generation import time_generation
from benchmarks.jobs import build_prompts, create_job, run_peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="+", help="as for run.py")
    parser.add_argument("--peer-python", required=True, help="a Python that has lm-eval")
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1, 8])
    arguments = parser.parse_args()

    job = create_job(["model.device=cpu", "scoring=likelihood", *arguments.overrides])
    prompts = build_prompts(job)
    requests = [job.scorer.build_requests([prompt]) for prompt in prompts]
    job.generator.backend.generate([])  # loads the model
    ours, completions = time_generation(job.generator.backend, list(chain(*requests)))
    print(f"cds: {len(requests)} questions, {len(completions)} choices in {ours:.1f} s", flush=True)

    pairs = [
        (job.model.render_prompt(prompt.tokenized_prompt.prompt), text)
        for prompt in prompts
        for text in job.scorer.render_choices(prompt.case.question)
    ]
    lengths = np.array(
        [len(text) for prompt in prompts for text in prompt.case.question.metadata["choices"]]
    )
    own = np.array([c.log_likelihood for c in completions])
    cuts = list(accumulate(map(len, requests)))[:-1]
    for size in arguments.batch_sizes:
        work = {"model": job.model.name, "pairs": pairs, "batch_size": size}
        seconds, theirs = run_peer(arguments.peer_python, "lm_eval_likelihoods", **work)
        picks = [
            [[part.argmax() for part in np.split(v / by, cuts)] for v in (own, np.array(theirs))]
            for by in (1, lengths)
        ]
        plain, normalised = (np.equal(*both).sum() for both in picks)
        print(
            f"lm-eval, batch {size}: {seconds:.1f} s, {seconds / ours:.2f} times cds, {plain} picks equal "
            f"({normalised} normalised), largest difference {np.abs(own - theirs).max():.0e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
