"""Paired tests over arrays of scores, with questions and seeds as crossed random effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

ALPHA = 0.05
POWER = 0.8
# The level at which a seed effect that the caller did not declare is inferred from the scores.
_SEED_EFFECT_ALPHA = 0.01
_MIN_P_VALUE = 1e-12


@dataclass(frozen=True)
class Scores:
    """`values[i, j]` is the score in percent of question `j` under `seeds[i]`.

    `has_seed_effect` is True if a seed's questions share a random draw, such as one set of
    demonstrations. Draws that are independent for each question are part of the question variance.
    """

    values: np.ndarray
    seeds: Sequence[int] = (0,)
    has_seed_effect: bool = False


@dataclass(frozen=True)
class VarianceComponent:
    """One source's contribution to the variance of a mean."""

    variance: float
    degrees_of_freedom: int


@dataclass(frozen=True)
class Estimate:
    """A mean in points. Its uncertainty is the larger of two models'.

    `question_variance` is the paired t-test's, which treats the seeds as fixed.
    `crossed_variances` treat them as random, and are empty without a seed effect.
    """

    mean: float
    question_variance: VarianceComponent
    crossed_variances: Sequence[VarianceComponent]
    min_p_value: float

    @property
    def has_single_draw(self) -> bool:
        """True if there is a seed effect and only one seed, so that its variance is unknown."""
        return any(part.degrees_of_freedom == 0 for part in self.crossed_variances)

    def compute_margin(self, alpha: float = ALPHA) -> float:
        """Returns the half-width of the two-sided confidence interval at level `alpha`."""
        return self._compute_quantile(alpha / 2)

    def compute_p_value(self) -> float:
        """Returns the smallest `alpha` at which the confidence interval excludes zero."""
        distance, questions = abs(self.mean), self.question_variance
        if distance == 0 or self.has_single_draw or questions.degrees_of_freedom == 0:
            return 1.0
        t_statistic = distance / np.sqrt(questions.variance)
        p_value = 2 * special.stdtr(questions.degrees_of_freedom, -t_statistic)
        p_value = max(p_value, self.min_p_value, _MIN_P_VALUE)
        if self.crossed_variances and p_value < 1 and self.compute_margin(p_value) > distance:
            p_value = optimize.brentq(
                lambda alpha: self.compute_margin(alpha) - distance, p_value, 1, xtol=_MIN_P_VALUE
            )
        return min(1.0, float(p_value))

    def compute_detectable_difference(self, alpha: float = ALPHA) -> float:
        """Returns the smallest true difference that is significant with probability `POWER`."""
        if 2.0**-self.question_variance.degrees_of_freedom >= alpha:
            return np.inf  # Even unanimous questions would not be significant.
        return self.compute_margin(alpha) + self._compute_quantile(1 - POWER)

    def _compute_quantile(self, tail_probability: float) -> float:
        models = ([self.question_variance], self.crossed_variances)
        return max(_combine_quantiles(components, tail_probability) for components in models)


def estimate_mean(scores: Scores) -> Estimate:
    seeded = [scores.values] if _needs_seed_variance(scores) else []
    return _estimate(scores.values.mean(axis=0), seeded)


def estimate_difference(first: Scores, second: Scores) -> Estimate:
    """Estimates `first` minus `second`, paired by question, and by seed if those are equal."""
    runs = [first, second]
    if list(first.seeds) == list(second.seeds):
        has_seed_effect = first.has_seed_effect or second.has_seed_effect
        runs = [Scores(first.values - second.values, first.seeds, has_seed_effect)]
    seeded = [scores.values for scores in runs if _needs_seed_variance(scores)]
    bias = max(_bound_unseen_draws(first, second), _bound_unseen_draws(second, first))
    return _estimate(first.values.mean(axis=0) - second.values.mean(axis=0), seeded, bias)


def compute_score_interval(scores: Scores) -> tuple[float, float]:
    """Returns the mean's 95% interval. That of a single seed is conditional on its draw."""
    estimate = estimate_mean(scores if len(scores.values) > 1 else Scores(scores.values))
    margin = estimate.compute_margin()
    low, high = max(0.0, estimate.mean - margin), min(100.0, estimate.mean + margin)
    if not np.isin(scores.values, (0, 100)).all():
        return low, high
    exact_low, exact_high = _compute_clopper_pearson(estimate.mean, scores.values.shape[1])
    if estimate.crossed_variances:
        return min(low, exact_low), max(high, exact_high)
    return exact_low, exact_high


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Applies Holm's step-down correction."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    multipliers = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * multipliers)
    return [min(1.0, float(p_value)) for p_value in adjusted]


def _estimate(
    question_means: np.ndarray, seeded_values: Sequence[np.ndarray], max_bias: float = 0
) -> Estimate:
    count, mean = len(question_means), float(question_means.mean())
    if count < 2:
        return Estimate(mean, VarianceComponent(np.inf, 0), [], 1.0)
    variance = float(question_means.var(ddof=1)) / count
    t_quantile = -special.stdtrit(count - 1, ALPHA / 2)
    crossed = []
    if seeded_values:
        seed_variances, residuals = zip(*map(_decompose_variance, seeded_values), strict=True)
        # Both the seed means and the question means contain the residual, so it is counted once.
        excess = max(0.0, variance - sum(residuals)) + (max_bias / t_quantile) ** 2
        crossed = [*seed_variances, VarianceComponent(excess, count - 1)]
    # The rule of three: however small the sample variance, 3 of `count` questions could differ.
    min_error = 300 / count / t_quantile
    # A sign-flip test's smallest p is the probability that all differing questions agree in sign.
    min_p_value = 2.0 ** (1 - int(np.count_nonzero(np.abs(question_means) > 1e-9)))
    question_variance = VarianceComponent(max(variance, min_error**2), count - 1)
    return Estimate(mean, question_variance, crossed, min_p_value)


def _bound_unseen_draws(scores: Scores, other: Scores) -> float:
    """Bounds, in points, the effect on the mean of `scores` of draws that its seeds missed.

    A few shared draws can agree by chance, and then show no variance although a rare draw would
    change many answers. If the two runs are equivalent, the answers of `other` change between
    seeds as often as those of `scores` would over all draws, so its excess is that bound.
    """
    if not scores.has_seed_effect:
        return 0.0
    excess = _compute_change_between_seeds(other) - _compute_change_between_seeds(scores)
    return min(max(0.0, excess), 300 / len(scores.values))


def _compute_change_between_seeds(scores: Scores) -> float:
    """Returns the mean absolute change in a question's score from one seed to the next."""
    return float(np.abs(scores.values - np.roll(scores.values, 1, axis=0)).mean())


def _decompose_variance(values: np.ndarray) -> tuple[VarianceComponent, float]:
    """Returns a two-way ANOVA's seed and residual mean squares, divided by `values.size`."""
    seed_count, question_count = values.shape
    if seed_count < 2:
        return VarianceComponent(np.inf, 0), 0.0
    seed_means = values.mean(axis=1)
    residuals = values - seed_means[:, None] - values.mean(axis=0) + values.mean()
    residual_mean_square = np.square(residuals).sum() / (seed_count - 1) / (question_count - 1)
    seed_variance = VarianceComponent(float(seed_means.var(ddof=1)) / seed_count, seed_count - 1)
    return seed_variance, float(residual_mean_square) / values.size


def _needs_seed_variance(scores: Scores) -> bool:
    """True if a seed effect is declared, or an F-test finds one."""
    seed_count, question_count = scores.values.shape
    if scores.has_seed_effect or seed_count < 2 or question_count < 2:
        return scores.has_seed_effect
    seeds, residual = _decompose_variance(scores.values)
    residual_degrees = seeds.degrees_of_freedom * (question_count - 1)
    threshold = special.fdtri(seeds.degrees_of_freedom, residual_degrees, 1 - _SEED_EFFECT_ALPHA)
    return bool(seeds.variance > threshold * residual + 1e-12)


def _combine_quantiles(components: Sequence[VarianceComponent], tail_probability: float) -> float:
    """Weights each variance by its own t quantile.

    Satterthwaite's pooled degrees of freedom would exceed the nominal level with three seeds.
    """
    if any(part.degrees_of_freedom == 0 for part in components):
        return np.inf
    squares = (
        part.variance * special.stdtrit(part.degrees_of_freedom, tail_probability) ** 2
        for part in components
    )
    return float(np.sqrt(sum(squares)))


def _compute_clopper_pearson(percent: float, count: int) -> tuple[float, float]:
    """Counts each question once, however many seeds it has."""
    correct = count * percent / 100
    low = special.betaincinv(correct, count - correct + 1, ALPHA / 2) if percent > 0 else 0
    high = special.betaincinv(correct + 1, count - correct, 1 - ALPHA / 2) if percent < 100 else 1
    return 100 * float(low), 100 * float(high)
