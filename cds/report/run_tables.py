"""Tables that need no scores: the measurers' correlations and a sweep's token cost."""

from collections.abc import Sequence

from cds.report.dataset_names import get_dataset_name
from cds.report.table import Table
from cds.runs.directory import Run
from cds.runs.metrics import group_by
from cds.runs.records import RunRecord, TokenCost


def create_measurers_table(runs: Sequence[Run]) -> Table | None:
    rows = set()
    for record in (run.record for run in runs if run.is_complete):
        summary = record.measurer
        if summary and summary.labelled and summary.name != "annotated":
            options = (record.identity.measurer or {}).items()
            overrides = [f"{key}={value}" for key, value in options if key != "_target_"]
            model = record.labels["model"] if summary.name in ("loss", "failure_rate") else ""
            correlation = "undefined" if summary.spearman is None else f"{summary.spearman:.3f}"
            measurer = " ".join([summary.name, *overrides])
            dataset = get_dataset_name(record)
            rows.add((dataset, measurer, model, str(summary.labelled), correlation))
    if not rows:
        return None
    columns = ["Dataset", "Measurer", "Model", "Examples", "Spearman"]
    note = "Rank correlation with the dataset's own difficulty labels, over the pool."
    return Table("measurers", "Measurers against the labels", columns, 3, [sorted(rows)], note)


def create_cost_table(runs: Sequence[Run]) -> Table:
    rows, all_counts = [], []
    for record in {run.record.id: run.record for run in runs}.values():
        cost = record.metrics
        if isinstance(cost, TokenCost):
            counts = (cost.prompts, cost.prompt_tokens, cost.most_completion_tokens)
            rows.append([*_get_names(record), *(f"{count:,}" for count in counts)])
            all_counts.append(counts)
    totals = [f"{sum(column):,}" for column in zip(*all_counts, strict=True)]
    sections = group_by(rows, lambda row: f"{row[0]}, {row[1]}")
    return Table(
        "cost",
        "Token cost of this sweep",
        ["Dataset", "Model", "Selector", "Setting", "Prompts", "Tokens in", "Max tokens out"],
        label_count=4,
        sections=[*sections.values(), [["", "", f"{len(rows)} runs", "", *totals]]],
        headings=[*sections, "Total"],
        heading_column_count=2,
    )


def _get_names(record: RunRecord) -> list[str]:
    setting = f"k={record.identity.k} {record.identity.order or ''}"
    return [get_dataset_name(record), record.labels["model"], record.labels["selector"], setting]
