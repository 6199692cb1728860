"""Figure 2's numbers: CDS's gain on easy, medium and hard questions, averaged over models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cds.report.paper import format_row_label
from cds.report.results import Result
from cds.report.statistics import Scores, estimate_difference
from cds.report.table import Row, Table
from cds.runs.metrics import group_by

BANDS = ("Easy", "Medium", "Hard")
# The paper does not give its bands' difficulty levels.
_BAND_LEVELS = frozendict(math=((1, 2), (3,), (4, 5)), arc_challenge=((3, 4, 5), (6, 7), (8, 9)))
_DATASET_NAMES = frozendict(math="MATH", arc_challenge="ARC-Challenge")

type ValueWithMargin = tuple[float, float]
"""A value, and the half-width of its 95% interval."""


@dataclass(frozen=True)
class Gain:
    """`relative` is None where the baseline's score is 0."""

    dataset: str
    pair: str
    model_count: int
    band: str
    question_count: int
    points: ValueWithMargin
    relative: ValueWithMargin | None


def compute_gains(results: Sequence[Result]) -> Iterator[Gain]:
    """`results` have one setting. A model counts only where it has both runs of a pair."""
    for dataset, band_levels in _BAND_LEVELS.items():
        pairs = _list_pairs([result for result in results if result.dataset == dataset])
        for (protocol, pair_label), members in group_by(pairs, _get_pair_key).items():
            cds_runs, baseline_runs = zip(*members, strict=True)
            name = _DATASET_NAMES[dataset] + (f" ({protocol})" if protocol else "")
            for band, levels in zip(BANDS, band_levels, strict=True):
                mask = np.isin(cds_runs[0].observations.difficulties, levels)
                if mask.any():
                    scores = _average_scores(cds_runs, mask), _average_scores(baseline_runs, mask)
                    gain = _estimate_gain(*scores)
                    yield Gain(name, pair_label, len(members), band, int(mask.sum()), *gain)


def create_gains_table(gains: Sequence[Gain], commands: Sequence[str]) -> Table:
    sections = group_by(gains, lambda gain: f"{gain.dataset}, {gain.pair}")
    label_columns = ["Dataset", "Pair", "Difficulty"]
    return Table(
        "figure2",
        "CDS's gain by difficulty",
        [*label_columns, "Models", "Questions", "Points", "± points", "Relative %", "± %"],
        label_count=len(label_columns),
        sections=[list(map(_create_row, members)) for members in sections.values()],
        note=(
            "± is half the 95% interval. "
            "The bands are MATH's levels 1-2, 3, 4-5 and ARC's grades 3-5, 6-7, 8-9."
        ),
        commands=commands,
        headings=list(sections),
        heading_column_count=2,
    )


def _list_pairs(results: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    shuffled = [result for result in results if result.order == "shuffled"]
    for members in group_by(shuffled, lambda r: (r.group_key, r.identity.data.pool_hash)).values():
        cds_runs = [result for result in members if result.selector == "cds"]
        yield from product(cds_runs, [r for r in members if r.selector in ("uniform", "kate")])


def _get_pair_key(pair: tuple[Result, Result]) -> tuple[str, str]:
    return pair[0].protocol, " vs ".join(map(format_row_label, pair))


def _average_scores(results: Sequence[Result], mask: np.ndarray) -> Scores:
    all_scores = [result.observations.scores["accuracy"] for result in results]
    values = np.mean([scores.values[:, mask] for scores in all_scores], axis=0)
    return Scores(values, all_scores[0].seeds, any(s.has_seed_effect for s in all_scores))


def _estimate_gain(cds: Scores, baseline: Scores) -> tuple[ValueWithMargin, ValueWithMargin | None]:
    difference, baseline_mean = estimate_difference(cds, baseline), float(baseline.values.mean())
    points = difference.mean, difference.compute_margin()
    if baseline_mean == 0:
        return points, None
    # The delta method: a ratio's error is that of the residual after scaling by the ratio.
    scaled = replace(baseline, values=baseline.values * cds.values.mean() / baseline_mean)
    margin = estimate_difference(cds, scaled).compute_margin()
    return points, (100 * difference.mean / baseline_mean, 100 * margin / baseline_mean)


def _create_row(gain: Gain) -> Row:
    counts = [str(gain.model_count), str(gain.question_count)]
    values = [*_format_value(gain.points), *_format_value(gain.relative)]
    return [gain.dataset, gain.pair, gain.band, *counts, *values]


def _format_value(value: ValueWithMargin | None) -> tuple[str, str]:
    if value is None:
        return "undefined", ""
    mean, margin = value
    return f"{mean:+.2f}", f"{margin:.2f}" if np.isfinite(margin) else "unknown"
