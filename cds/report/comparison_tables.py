"""Tables of paired comparisons and their verdicts."""

from collections.abc import Sequence
from dataclasses import replace

from cds.report.comparisons import Comparison, Group
from cds.report.statistics import ALPHA, POWER
from cds.report.table import Abbreviated, Bold, Row, Table

_LABEL_COLUMNS = ("Dataset", "Model", "Setting", "Pair", "Metric")
_TEST_COLUMNS = ("Difference", "95% interval", "p", "Verdict")
_NOTE = (
    "Points, paired by question. p is Holm-corrected for all pairs of runs with one dataset and "
    "model; the intervals are not corrected. An inconclusive verdict gives the smallest "
    f"difference that would be detected {POWER:.0%} of the time."
)


def create_comparisons_table(groups: Sequence[Group]) -> Table | None:
    sections = [(group.heading, group.comparisons) for group in groups]
    return _create_table("comparisons", "Paired comparisons", sections, _NOTE)


def create_secondary_comparisons_table(groups: Sequence[Group]) -> Table | None:
    sections = [(group.heading, group.secondary_comparisons) for group in groups]
    note = f"{_NOTE} Each metric is corrected separately, and none decides the best run."
    title = "Comparisons on secondary metrics"
    return _create_table("secondary_comparisons", title, sections, note)


def format_verdict(comparison: Comparison) -> Abbreviated:
    estimate = comparison.estimate
    if comparison.is_significant:
        relation = "better" if estimate.mean > 0 else "worse"
        text = f"{comparison.result.label} is {relation} than {_format_baseline(comparison)}."
        return Abbreviated(text, relation)
    if estimate.has_single_draw:
        text = "Inconclusive: one seed is one draw of a shared set of demonstrations."
        return Abbreviated(text, "needs more seeds")
    alpha = ALPHA / comparison.family_size
    detectable = estimate.compute_detectable_difference(alpha)
    if detectable > 100:
        without_seed_effect = replace(estimate, crossed_variances=[])
        has_enough_questions = without_seed_effect.compute_detectable_difference(alpha) <= 100
        unit = "seeds" if has_enough_questions else "questions"
        text = f"Inconclusive: too few {unit} to detect any difference."
        return Abbreviated(text, f"too few {unit}")
    text = f"Inconclusive: this run could detect {detectable:.2f} points or more."
    return Abbreviated(text, f"inconclusive: {detectable:.1f}")


def _create_table(
    name: str, title: str, sections: Sequence[tuple[str, Sequence[Comparison]]], note: str
) -> Table | None:
    sections = [(heading, comparisons) for heading, comparisons in sections if comparisons]
    if not sections:
        return None
    return Table(
        name,
        title,
        [*_LABEL_COLUMNS, *_TEST_COLUMNS],
        label_count=len(_LABEL_COLUMNS),
        sections=[list(map(_create_row, comparisons)) for _, comparisons in sections],
        note=note,
        headings=[heading for heading, _ in sections],
        heading_column_count=3,
    )


def _create_row(comparison: Comparison) -> Row:
    result, mean, p_value = comparison.result, comparison.estimate.mean, comparison.p_value
    margin = comparison.estimate.compute_margin()
    interval = f"[{max(-100, mean - margin):+.2f}, {min(100, mean + margin):+.2f}]"
    is_untested = comparison.estimate.has_single_draw
    return [
        result.dataset,
        result.model_label,
        result.setting,
        f"{result.label} vs {_format_baseline(comparison)}",
        comparison.metric,
        Bold(f"{mean:+.2f}") if comparison.is_significant else f"{mean:+.2f}",
        "unknown" if is_untested else interval,
        f"{p_value:.3f}" if p_value >= 0.001 else "<0.001",
        format_verdict(comparison),
    ]


def _format_baseline(comparison: Comparison) -> str:
    baseline = comparison.baseline
    if baseline.group_key == comparison.result.group_key:
        return baseline.label
    return f"{baseline.selector_label} on {baseline.model_label}, {baseline.setting}".rstrip(", ")
