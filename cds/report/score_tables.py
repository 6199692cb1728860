"""Tables of any runs' scores: in full, by dataset, and for label tasks."""

from collections.abc import Callable, Iterable, Sequence

from cds.report.comparisons import Group
from cds.report.naming import format_k_suffix, format_k_values, get_selector_sort_key
from cds.report.results import Result
from cds.report.statistics import compute_score_interval
from cds.report.table import Row, Table, format_score, highlight_maximum
from cds.runs.metrics import group_by

_COUNT_FIELDS = frozendict(
    {
        "Unparsed answers": "unparsed",
        "Cut-off answers": "hit_length_limit",
        "Shortened prompts": "lost_demonstrations",
        "Dropped demonstrations": "dropped_demonstrations",
    }
)


def create_scores_table(groups: Sequence[Group]) -> Table | None:
    columns = ["Metric", "Questions", "Mean", "Std", "95% interval", "Tokens per question"]
    note = (
        "Percent. Std is over seeds. Tokens are those of a prompt and its answer. Counts are over "
        "all seeds. A shortened prompt dropped demonstrations to fit the context length."
    )
    return _create_grouped_table(
        "scores", "Scores", [*columns, *_COUNT_FIELDS], groups, _create_score_rows, note
    )


def create_labels_table(groups: Sequence[Group]) -> Table | None:
    columns = ["Model accuracy", "Model macro-F1", "Right label shown", "Majority vote"]
    note = (
        "Percent. Right label shown: the prompts in which a demonstration has the question's "
        "label. Majority vote: the accuracy of the demonstrations' most frequent label, with no "
        "model."
    )
    return _create_grouped_table("labels", "Labels", columns, groups, _create_label_rows, note)


def create_runs_table(groups: Sequence[Group]) -> Table | None:
    def create_rows(group: Group) -> list[Row]:
        return [[*_get_names(result), result.run.directory.name] for result in group.results]

    note = "baseline=NAME compares every run on the same questions with the run in that directory."
    return _create_grouped_table("runs", "Runs", ["Run directory"], groups, create_rows, note)


def create_datasets_table(results: Sequence[Result]) -> Table | None:
    """Returns selectors by datasets for each model, or None if no model has two datasets."""
    columns = list(group_by(results, _format_dataset_column))
    ordered = sorted(results, key=lambda r: (r.model_variant, r.k or 0, get_selector_sort_key(r)))
    models = group_by(ordered, lambda result: result.model_variant)
    if not any(len({result.dataset for result in own}) > 1 for own in models.values()):
        return None
    return Table(
        "datasets",
        "Selectors by dataset",
        ["Model", "Selector", *columns],
        label_count=2,
        sections=[_create_dataset_rows(own, columns) for own in models.values()],
        note="Percent, mean ± standard deviation over seeds. Bold is the highest mean.",
        headings=[", ".join(filter(None, [m, format_k_values(own)])) for m, own in models.items()],
        heading_column_count=1,
    )


def _create_grouped_table(
    name: str,
    title: str,
    columns: Sequence[str],
    groups: Sequence[Group],
    create_rows: Callable[[Group], Sequence[Row]],
    note: str,
) -> Table | None:
    sections = [(group.heading, create_rows(group)) for group in groups]
    sections = [(heading, rows) for heading, rows in sections if rows]
    if not sections:
        return None
    return Table(
        name,
        title,
        ["Dataset", "Model", "Setting", "Selector", *columns],
        label_count=4 + ("Metric" in columns),
        sections=[rows for _, rows in sections],
        note=note,
        headings=[heading for heading, _ in sections],
        heading_column_count=3,
    )


def _get_names(result: Result) -> list[str]:
    return [result.dataset, result.model_label, result.setting, result.label]


def _create_score_rows(group: Group) -> list[Row]:
    rows: list[Row] = []
    for metric in group.best.observations.scores:
        results = [result for result in group.results if metric in result.observations.scores]
        means = [result.metrics.scores[metric].mean for result in results]
        for result in results:
            score, tokens = result.metrics.scores[metric], result.tokens_per_question
            low, high = compute_score_interval(result.observations.scores[metric])
            counts = [getattr(result.metrics, field) for field in _COUNT_FIELDS.values()]
            cells = [
                str(result.metrics.questions),
                highlight_maximum(f"{score.mean:.2f}", score.mean, means),
                _format_percent(score.measured_std),
                f"[{low:.2f}, {high:.2f}]",
                *("unknown" if count is None else f"{count:.0f}" for count in [tokens, *counts]),
            ]
            rows.append([*_get_names(result), metric, *cells])
    return rows


def _create_label_rows(group: Group) -> list[Row]:
    rows: list[Row] = []
    for result in group.results:
        labels = result.observations.labels
        if labels:
            values = (labels.accuracy, labels.macro_f1, labels.coverage, labels.vote_accuracy)
            rows.append([*_get_names(result), *map(_format_percent, values)])
    return rows


def _format_percent(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _create_dataset_rows(results: Sequence[Result], columns: Sequence[str]) -> list[Row]:
    by_label = group_by(results, lambda r: r.selector_label + format_k_suffix(r, results))
    return [
        [row[0].model_variant, label, *(_format_dataset_cell(c, row, results) for c in columns)]
        for label, row in by_label.items()
    ]


def _format_dataset_column(result: Result) -> str:
    details = [result.primary_metric, result.format_scope(*result.scope), result.protocol]
    return f"{result.dataset} ({', '.join(filter(None, details))})"


def _format_dataset_cell(column: str, row: Iterable[Result], section: Iterable[Result]) -> str:
    result = next((r for r in row if _format_dataset_column(r) == column), None)
    if result is None:
        return ""
    means = [other.mean_score for other in section if _format_dataset_column(other) == column]
    text = format_score(result.metrics.scores[result.primary_metric])
    return highlight_maximum(text, result.mean_score, means)
