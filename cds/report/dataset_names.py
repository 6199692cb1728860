"""Name each run's dataset: a built-in one by its name, and a custom one by its file."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from cds.report.results import Result
from cds.runs.records import RunRecord

_SPLIT_NAMES = frozenset({"train", "test", "dev", "eval", "validation", "valid", "val", "data"})


def assign_dataset_names(results: Sequence[Result]) -> None:
    """Copies of a file have the same questions, and share the name of the first."""
    paths_by_hash: dict[str, str] = {}
    paths: dict[Result, str] = {}
    for result in results:
        result.dataset, path = result.run.record.labels["dataset"], _get_path(result.run.record)
        if path:
            paths[result] = paths_by_hash.setdefault(result.identity.data.questions_hash, path)
    names = _shorten_paths(paths.values())
    for result, path in paths.items():
        result.dataset = names[path]


def get_dataset_name(record: RunRecord) -> str:
    path = _get_path(record)
    return _shorten_paths([path])[path] if path else record.labels["dataset"]


def _get_path(record: RunRecord) -> str | None:
    """Returns the source of a custom dataset's questions, unless `dataset.name` names it."""
    config = record.config["dataset"]
    path = config.get("test") or config.get("train")
    return str(path) if path and record.labels["dataset"] == "custom" else None


def _shorten_paths(paths: Iterable[str]) -> dict[str, str]:
    """Maps each path to its shortest unique suffix that is more than a split's name."""
    parts_by_path = {path: PurePath(path).parts for path in paths}
    names = {}
    for path, parts in parts_by_path.items():
        others = [other for other in parts_by_path.values() if other != parts]
        length = 2 if PurePath(path).name.partition(".")[0].lower() in _SPLIT_NAMES else 1
        while length < len(parts) and any(other[-length:] == parts[-length:] for other in others):
            length += 1
        names[path] = PurePath(*parts[-length:]).as_posix()
    return names
