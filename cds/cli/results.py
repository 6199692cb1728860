"""What a command prints or writes after its jobs: a comparison, a token cost or a report."""

from collections.abc import Sequence
from pathlib import Path

from cds.errors import UserError
from cds.report import terminal
from cds.report.answers import create_answer
from cds.report.collect import collect_results, find_runs
from cds.report.comparison_tables import create_comparisons_table
from cds.report.comparisons import compare_results, names_run
from cds.report.run_tables import create_cost_table, create_measurers_table
from cds.report.score_tables import create_datasets_table, create_labels_table, create_scores_table
from cds.report.table import Table
from cds.report.tracking import track_run
from cds.runs.directory import Run
from cds.types import Record
lazy from cds.report.build import Report, build_report


def report_results(config: Record, runs: Sequence[Run], sweep_name: str | None) -> None:
    """`config` is the resolved config of any of the command's jobs."""
    if config["action"] == "select":
        _print_tables([create_cost_table(runs), create_measurers_table(runs)])
        return
    output_dir, baseline = Path(config["output_dir"]).expanduser(), config["baseline"]
    notes: list[str] = []
    if config["action"] == "report":
        runs, notes = find_runs(output_dir)
    elif baseline:  # It may name a run of an earlier command.
        runs = [*runs, *(run for run in find_runs(output_dir)[0] if names_run(baseline, run))]
    results, collection_notes = collect_results(runs)
    notes += collection_notes
    measurers = create_measurers_table(runs)
    if not (results or measurers):
        terminal.print_lines(notes)
        raise UserError(
            f"There is no finished run under {output_dir}. "
            "Run an evaluation first, or set output_dir."
        )

    groups = compare_results(results, baseline)
    terminal.print_answers(list(map(create_answer, groups)))
    if config["action"] == "report" or config["experiment"]["name"]:
        report = build_report(groups, notes, config["experiment"]["name"], measurers)
        _write_report(report, config, runs, sweep_name)
    else:
        scores = [create_datasets_table(results), create_scores_table(groups)]
        _print_tables([*scores, create_labels_table(groups), create_comparisons_table(groups)])
        _print_tables([measurers])
        terminal.print_lines(notes)


def _write_report(
    report: Report, config: Record, runs: Sequence[Run], sweep_name: str | None
) -> None:
    experiment = config["experiment"]["name"]
    report_directory = Path(config["output_dir"]).expanduser() / "report" / (experiment or "")
    paths, file_notes = report.write_files(report_directory)
    _print_tables([table for table in report.tables if table.name != "runs"])
    terminal.print_lines(["", *report.notes, *file_notes, f"Report: {paths['index.html']}"])
    with track_run(config, {"report": experiment or "report"}, sweep_name) as tracker:
        image_paths = [paths[f"{figure.name}.png"] for figure in report.figures]
        tracker.log_report(report.tables, image_paths, runs)


def _print_tables(tables: Sequence[Table | None]) -> None:
    for table in filter(None, tables):
        terminal.print_table(table)
