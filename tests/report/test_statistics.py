import numpy as np
import pytest
from scipy import special, stats

from cds.report.statistics import (
    Scores,
    adjust_p_values,
    compute_score_interval,
    estimate_difference,
    estimate_mean,
)

SEEDS = (0, 1, 2)


def simulate_pair(rng, count, shift=0.0, seed_std=0.0, question_std=0.7, other_seeds=SEEDS):
    """A probit model, in which `shift` is the true difference in accuracy, as a fraction.

    Each question suits each selector to its own degree under every seed, so seeds are correlated.
    """
    latent = rng.normal(-1, 1.5, count) + rng.normal(0, question_std, (2, 1, count))
    probabilities = special.ndtr(latent + rng.normal(0, seed_std, (2, 3, 1)))
    mean = special.ndtr(-1 / np.sqrt(1 + 1.5**2 + question_std**2 + seed_std**2))
    probabilities[0] += shift * (1 - probabilities[0]) / (1 - mean)
    first, second = 100.0 * (rng.random((2, 3, count)) < probabilities)
    return Scores(first, SEEDS, seed_std > 0), Scores(second, other_seeds, seed_std > 0)


def compute_rejection_rate(pairs):
    return np.mean([estimate_difference(*pair).compute_p_value() < 0.05 for pair in pairs])


def estimate_one_seed(differences):
    return estimate_mean(Scores(np.array([differences], dtype=float)))


@pytest.mark.parametrize("count", [50, 500])
def test_without_a_difference_or_a_seed_effect_one_in_twenty_is_significant(count):
    rng = np.random.default_rng(0)
    estimates = [estimate_difference(*simulate_pair(rng, count)) for _ in range(1200)]
    is_significant = [estimate.compute_p_value() < 0.05 for estimate in estimates]
    assert 0.035 < np.mean(is_significant) < 0.065
    assert 0.935 < np.mean([abs(e.mean) <= e.compute_margin() for e in estimates]) < 0.965


@pytest.mark.parametrize("seed_std", [0.05, 0.15, 0.5, 1.5])
@pytest.mark.parametrize(("question_std", "other_seeds"), [(0, SEEDS), (0.7, (3, 4, 5))])
def test_a_seed_effect_of_any_size_keeps_the_false_positive_rate(
    seed_std, question_std, other_seeds
):
    rng = np.random.default_rng(0)
    pairs = (simulate_pair(rng, 300, 0, seed_std, question_std, other_seeds) for _ in range(500))
    assert compute_rejection_rate(pairs) <= 0.07


@pytest.mark.parametrize("seed_count", [3, 10])
@pytest.mark.parametrize("rare_probability", [0.05, 0.16, 0.4])
def test_a_rare_bad_draw_keeps_the_false_positive_rate(seed_count, rare_probability):
    """A draw decides which of two labels, split 80 to 20, the model always answers."""
    rng, seeds = np.random.default_rng(0), range(seed_count)
    has_common_label = np.arange(500) < 400

    def simulate_run(draw_count):
        is_common_draw = rng.random((seed_count, draw_count)) > rare_probability
        return Scores(100.0 * (is_common_draw == has_common_label), seeds, draw_count == 1)

    assert compute_rejection_rate((simulate_run(1), simulate_run(500)) for _ in range(300)) <= 0.07


def test_a_large_difference_is_significant_despite_a_seed_effect():
    rng = np.random.default_rng(0)
    assert compute_rejection_rate(simulate_pair(rng, 300, 0.3, 0.15) for _ in range(50)) > 0.9


@pytest.mark.parametrize("shift", [0.03, 0.06])
def test_without_a_seed_effect_the_power_is_the_paired_t_tests(shift):
    rng = np.random.default_rng(0)
    pairs = [simulate_pair(rng, 300, shift) for _ in range(400)]
    differences = [(first.values - second.values).mean(axis=0) for first, second in pairs]
    t_test_power = np.mean(stats.ttest_1samp(differences, 0, axis=1).pvalue < 0.05)
    assert compute_rejection_rate(pairs) >= 0.97 * t_test_power > 0.2


def test_an_undeclared_seed_effect_is_inferred():
    rng = np.random.default_rng(0)
    values = 100.0 * (rng.random((3, 400)) < [[0.3], [0.7], [0.9]])
    baseline = Scores(100.0 * (rng.random((3, 400)) < 0.5), SEEDS)
    assert estimate_difference(Scores(values, SEEDS), baseline).compute_p_value() > 0.3


def test_one_draw_of_a_shared_set_is_never_significant():
    shared = Scores(np.full((1, 500), 100.0), has_seed_effect=True)
    for seeds in ([0], SEEDS):
        estimate = estimate_difference(shared, Scores(np.zeros((len(seeds), 500)), seeds))
        assert (estimate.has_single_draw, estimate.compute_p_value()) == (True, 1)


def test_the_detectable_difference_is_detected_four_times_in_five():
    rng = np.random.default_rng(0)
    estimates = [estimate_difference(*simulate_pair(rng, 2000)) for _ in range(10)]
    shift = np.mean([estimate.compute_detectable_difference() for estimate in estimates]) / 100
    assert 0.72 < compute_rejection_rate(simulate_pair(rng, 2000, shift) for _ in range(400)) < 0.88


def test_without_a_seed_effect_it_is_scipys_paired_t_test():
    first, second = simulate_pair(np.random.default_rng(1), 300, 0.03)
    estimate = estimate_difference(first, second)
    expected = stats.ttest_rel(first.values.mean(axis=0), second.values.mean(axis=0))
    assert estimate.compute_p_value() == pytest.approx(expected.pvalue)
    high = estimate.mean + estimate.compute_margin()
    assert high == pytest.approx(expected.confidence_interval().high)


def test_with_only_a_seed_effect_it_is_scipys_t_test_over_seeds():
    seed_means = np.array([10.0, 25.0, 16.0])
    estimate = estimate_mean(Scores(np.tile(seed_means[:, None], 200), SEEDS, True))
    assert estimate.compute_p_value() == pytest.approx(stats.ttest_1samp(seed_means, 0).pvalue)


def test_a_few_unanimous_questions_are_not_significant():
    assert estimate_one_seed([100] * 4).compute_p_value() == 0.125
    assert estimate_one_seed([100] * 4).compute_detectable_difference() == np.inf
    assert estimate_one_seed([100]).compute_p_value() == 1
    equal = estimate_one_seed([0] * 100)
    assert (equal.compute_p_value(), equal.compute_margin()) == (1, pytest.approx(3))


def test_one_differing_answer_gives_no_narrower_interval_than_none():
    none, one = estimate_one_seed([0] * 14), estimate_one_seed([100 / 3] + [0] * 13)
    assert one.compute_margin() >= none.compute_margin()


@pytest.mark.parametrize("correct_count", [0, 1, 12, 20])
def test_a_binary_scores_interval_is_exact_and_repeated_seeds_do_not_narrow_it(correct_count):
    values = np.tile(100.0 * (np.arange(20) < correct_count), (3, 1))
    expected = stats.binomtest(correct_count, 20).proportion_ci()
    assert np.divide(compute_score_interval(Scores(values, SEEDS)), 100) == pytest.approx(expected)


def test_a_continuous_scores_interval_is_students():
    values = np.random.default_rng(0).uniform(20, 80, (1, 400))
    expected = stats.ttest_1samp(values[0], 0).confidence_interval()
    assert compute_score_interval(Scores(values)) == pytest.approx(expected)


def test_a_scores_interval_includes_the_variance_between_seeds():
    values = 100.0 * (np.arange(1000) < [[300], [500], [700]])
    low, high = compute_score_interval(Scores(values, SEEDS, has_seed_effect=True))
    assert low < 30 and high > 70


def test_holms_correction():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
