"""Compare the runs that share a dataset and a model, and rank them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

from cds.errors import UserError
from cds.report.naming import format_heading
from cds.report.results import Result
from cds.report.statistics import ALPHA, Estimate, adjust_p_values, estimate_difference
from cds.runs.directory import Run
from cds.runs.metrics import group_by

_DEFAULT_BASELINES = ("zero_shot", "uniform", "kate")


@dataclass(frozen=True)
class Comparison:
    """`estimate` is `result` minus `baseline`. `p_value` is corrected for `family_size` tests."""

    result: Result
    baseline: Result
    metric: str
    estimate: Estimate
    p_value: float
    family_size: int

    @property
    def is_significant(self) -> bool:
        return self.p_value < ALPHA


@dataclass(frozen=True)
class Group:
    """The results with one `group_key`. `comparisons` are on the primary metric."""

    results: Sequence[Result]
    best: Result
    comparisons: Sequence[Comparison]
    secondary_comparisons: Sequence[Comparison]

    @property
    def heading(self) -> str:
        return format_heading(self.results)

    @property
    def tied_with_best(self) -> list[Result]:
        """The other results that are not significantly worse than `best`, highest score first."""
        inconclusive = [{c.result, c.baseline} for c in self.comparisons if not c.is_significant]
        tied = [result for result in self.results if {result, self.best} in inconclusive]
        return sorted(tied, key=lambda result: -result.mean_score)

    @property
    def cheapest(self) -> Result | None:
        """Of `best` and `tied_with_best`. None if any of their token counts is unknown."""
        candidates = [self.best, *self.tied_with_best]
        if any(result.tokens_per_question is None for result in candidates):
            return None
        return min(candidates, key=lambda result: result.tokens_per_question or 0)


def compare_results(results: Sequence[Result], baseline: str | None = None) -> list[Group]:
    """`baseline` names the runs that replace the default baselines."""
    named = [result for result in results if baseline and _matches_baseline(result, baseline)]
    if baseline and not named:
        choices = ", ".join(sorted({result.selector for result in results}))
        raise UserError(
            f"baseline={baseline} matches no finished run. Use a run directory's name, or one of "
            f"these selectors: {choices}. Then action=report compares the stored runs."
        )
    groups = []
    for members in group_by(results, lambda result: result.group_key).values():
        baselines = [
            result
            for result in named
            if result in members
            or (names_run(baseline or "", result.run) and _can_pair(result, members[0]))
        ]
        groups.append(_compare_group(members, baselines))
    return groups


def names_run(name: str, run: Run) -> bool:
    """True for the run's id, its directory's name, or a path that ends in that name."""
    return name.rstrip("/").rpartition("/")[2] in (run.record.id, run.directory.name)


def _matches_baseline(result: Result, baseline: str) -> bool:
    stored_label = result.run.record.labels.get("selector", "")
    names = (result.selector, stored_label, result.selector_label, result.label)
    return baseline.casefold() in map(str.casefold, names) or names_run(baseline, result.run)


def _can_pair(first: Result, second: Result) -> bool:
    keys = {(r.identity.data.questions_hash, r.primary_metric) for r in (first, second)}
    return len(keys) == 1


def _compare_group(members: Sequence[Result], baselines: Sequence[Result]) -> Group:
    # Scores that differ only by rounding error are equal, and then the cheaper run is the best.
    best = max(members, key=lambda r: (round(r.mean_score, 9), -(r.tokens_per_question or 0)))
    # The best run is chosen after seeing the scores, so every pair counts in the correction.
    pairs = [(later, earlier) for earlier, later in combinations(members, 2)]
    pairs = [pair[::-1] if pair[0] in baselines else pair for pair in pairs]
    pairs += product(members, [baseline for baseline in baselines if baseline not in members])

    def is_shown(result: Result, other: Result) -> bool:
        is_baseline = other in baselines if baselines else _is_baseline(other, result, members)
        return is_baseline or best in (result, other)

    shown = {pair for pair in pairs if is_shown(*pair)}
    secondary_metrics = [
        metric
        for metric in best.observations.scores
        if metric not in (best.primary_metric, "exact_match")
        and all(metric in result.observations.scores for result in [*members, *baselines])
    ]
    primary, *secondary = (
        [c for c in _test_pairs(pairs, metric) if (c.result, c.baseline) in shown]
        for metric in [best.primary_metric, *secondary_metrics]
    )
    return Group(members, best, primary, [c for family in secondary for c in family])


def _is_baseline(candidate: Result, result: Result, members: Sequence[Result]) -> bool:
    """True for zero-shot, and at equal `k` for Uniform, KATE and the selector's first variant."""
    if candidate.k and candidate.k != result.k:
        return False
    variants = (r for r in members if r.k == result.k and result.selector.startswith(r.selector))
    return candidate.selector in _DEFAULT_BASELINES or candidate is next(variants)


def _test_pairs(pairs: Sequence[tuple[Result, Result]], metric: str) -> list[Comparison]:
    estimates = [
        estimate_difference(first.observations.scores[metric], second.observations.scores[metric])
        for first, second in pairs
    ]
    p_values = adjust_p_values([estimate.compute_p_value() for estimate in estimates])
    return [
        Comparison(*pair, metric, estimate, p_value, len(pairs))
        for pair, estimate, p_value in zip(pairs, estimates, p_values, strict=True)
    ]
