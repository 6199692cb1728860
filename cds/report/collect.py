"""From run directories to the results that a report may use."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cds.errors import UserError
from cds.report.dataset_names import assign_dataset_names
from cds.report.naming import assign_unique_labels, get_selector_sort_key
from cds.report.observations import read_observations
from cds.report.results import Result
from cds.report.scopes import assign_scopes
from cds.runs.directory import Run
from cds.runs.metrics import group_by
from cds.storage.hashing import compute_digest

_REQUIRED_CONFIG_KEYS = frozenset(
    {"dataset", "selector", "repeat", "limit", "pool_limit", "max_new_tokens"}
)


def find_runs(output_dir: Path) -> tuple[list[Run], list[str]]:
    """Returns the runs at any depth under `output_dir`, and a note on each unreadable run.json."""
    runs, notes = [], []
    for path in sorted(output_dir.rglob("run.json")):
        try:
            runs.append(_read_run(path))
        except UserError as error:
            notes.append(f"Left out {path.parent.name}: {error}")
    return runs, notes


def collect_results(runs: Iterable[Run]) -> tuple[list[Result], list[str]]:
    """Returns the current finished runs, and notes on the omitted and the outdated ones."""
    scored_runs = [run for run in runs if run.record.identity.action != "select"]
    results, notes = [], []
    for versions in group_by(
        scored_runs, lambda run: run.record.identity.compute_input_hash()
    ).values():
        result, omission_notes = _load_current_version(versions)
        results += [result] if result else []
        notes += omission_notes

    # Variants are numbered by age, so that a new run renames no earlier one.
    results.sort(key=lambda result: result.run.record.started or "")
    assign_dataset_names(results)
    assign_scopes(results)
    assign_unique_labels(results)
    results.sort(key=_get_sort_key)
    return results, notes + _describe_outdated_runs([result.run for result in results])


def _read_run(path: Path) -> Run:
    run = Run.read(path.parent)
    record = run.record
    has_labels = "dataset" in record.labels and {"selector", "completions"} & record.labels.keys()
    if not (has_labels and record.config.keys() >= _REQUIRED_CONFIG_KEYS):
        raise UserError(f"{path} has incomplete `labels` or `config`. Restore it.")
    return run


def _load_current_version(versions: Sequence[Run]) -> tuple[Result | None, list[str]]:
    """Of runs with equal inputs, loads the current one, from any copy that is intact."""
    finished_runs = [run for run in versions if run.is_complete]
    result, notes, damaged_directories = None, [], set()
    current_id = _choose_current_run(finished_runs).record.id if finished_runs else None
    for run in sorted(finished_runs, key=lambda run: run.precedence, reverse=True):
        if result is None and run.record.id == current_id:
            try:
                result = Result(run, read_observations(run))
            except UserError as error:
                notes.append(f"Left out {run.directory.name}: {error}")
                damaged_directories.add(run.directory)

    current_run = result.run if result else _choose_current_run(finished_runs or versions)
    finished_ids = {run.record.id for run in finished_runs}
    for run in versions:
        if run.directory not in damaged_directories:
            reason = _get_omission_reason(run, current_run, finished_ids)
            notes += [f"Left out {run.directory.name}: {reason}."] if reason else []
    return result, notes


def _get_sort_key(result: Result) -> tuple[object, ...]:
    group_key = list(map(_split_numbers, result.group_key))
    return group_key, result.k or 0, get_selector_sort_key(result), _split_numbers(result.label)


def _split_numbers(text: str) -> list[str | int]:
    """Returns a sort key under which `limit=50` precedes `limit=100`."""
    parts = re.split(r"(\d+)", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _choose_current_run(finished_runs: Sequence[Run]) -> Run:
    return max(finished_runs, key=lambda run: run.precedence)


def _get_omission_reason(run: Run, current_run: Run, finished_ids: set[str]) -> str | None:
    """Returns None for the current run, and for a copy that adds nothing to it."""
    if not run.is_complete:
        return None if run.record.id in finished_ids else "it is unfinished"
    if run.record.id != current_run.record.id:
        relation = "a repeat of" if run.record.config["repeat"] else "superseded by"
        return f"it is {relation} {current_run.directory.name}"
    if run.record.metrics != current_run.record.metrics:
        return "another copy of this run is used, and their metrics differ"
    return None


def _describe_outdated_runs(runs: Sequence[Run]) -> list[str]:
    """Names the runs that cannot be paired with newer ones until they are regraded."""

    def get_task_key(run: Run) -> tuple[str, str | None]:
        return compute_digest([run.record.identity.dataset]), run.record.identity.scoring

    notes = []
    for task_runs in group_by(runs, get_task_key).values():
        latest_grader = _choose_current_run(task_runs).record.identity.grader
        notes += [
            f"{run.directory.name} has an earlier grader. "
            "Run its command again to regrade its stored completions."
            for run in task_runs
            if run.record.identity.grader != latest_grader
        ]
    return notes
