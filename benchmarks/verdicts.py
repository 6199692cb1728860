"""Simulate how often a difference is significant, with three seeds, against the paired t-test."""

import numpy as np
from scipy import stats

from cds.report.statistics import ALPHA
from cds.selection.retrievers import Fixed, Random
from tests.report.test_seed_effects import simulate_scores
from tests.report.test_statistics import compute_rejection_rate, simulate_pair

TRIAL_COUNT = 2000
QUESTION_COUNT = 300


def print_rates(name, pairs):
    differences = [(first.values - second.values).mean(axis=0) for first, second in pairs]
    t_test_rate = np.mean(stats.ttest_1samp(differences, 0, axis=1).pvalue < ALPHA)
    print(f"{name}: {compute_rejection_rate(pairs):.1%} (paired t-test: {t_test_rate:.1%})")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for shift, seed_std in [(0, 0), (0, 0.05), (0, 0.15), (0, 0.5), (0, 1.5), (0.06, 0)]:
        pairs = [simulate_pair(rng, QUESTION_COUNT, shift, seed_std) for _ in range(TRIAL_COUNT)]
        print_rates(f"difference of {100 * shift:.0f} points, seed std {seed_std}", pairs)
    triples = np.arange(600).reshape(-1, 3).tolist()
    pairs = [[simulate_scores(draw, seeds) for draw in (Fixed(), Random())] for seeds in triples]
    print_rates("fixed against uniform, by majority label", pairs)
