"""Read a Mercury split from the Hub repository or a local copy of it."""

from pathlib import Path

lazy from pyarrow.parquet import read_table

from cds.errors import UserError, get_first_line
from cds.grading.programs.execution import Tests
from cds.storage.jsonl import read_jsonl
from cds.tasks.mercury_records import parse_record
from cds.tasks.split import Split
from cds.tasks.tables.hub import load_splits
from cds.types import Record


def load_examples(
    repository: str,
    directory: Path | None,
    split: str,
) -> tuple[Split, dict[str, Tests]]:
    """Return the examples, and their tests by `metadata["tests_hash"]`."""
    examples = []
    tests_by_hash = {}
    records = _read_records(repository, directory, split)
    for location, record in records:
        example, tests = parse_record(location, record)
        if tests and tests.cases:
            tests_by_hash[example.metadata["tests_hash"]] = tests
        if example.question and example.solution:
            examples.append(example)
    return Split(examples, no_statement_or_solution=len(records) - len(examples)), tests_by_hash


def _read_records(repository: str, directory: Path | None, split: str) -> list[tuple[str, Record]]:
    """Return each record with its source location, for error messages."""
    paths = []
    if directory:
        paths = sorted([*directory.glob(f"{split}*.*"), *directory.glob(f"*/{split}*.*")])
    jsonl_paths = [path for path in paths if path.suffix == ".jsonl"]
    if jsonl_paths:
        return [row for path in jsonl_paths for row in read_jsonl(path)]
    parquet_paths = [path for path in paths if path.suffix == ".parquet"]
    if directory and not parquet_paths:
        raise UserError(
            f"There is no {split}*.parquet or {split}*.jsonl in {directory}. "
            f"Set dataset.path to a copy of {repository}, or omit it to download one."
        )
    try:
        if directory:
            records = [row for path in parquet_paths for row in read_table(path).to_pylist()]
        else:
            records = load_splits(repository, None)[split].to_list()
    except Exception as error:  # Neither library has a common base class for its errors.
        raise UserError(
            f"Cannot read the {split} split of {directory or repository}: {get_first_line(error)}. "
            "Check the network, or set dataset.path to a complete local copy."
        ) from error
    return [(f"Row {number} of the {split} split", row) for number, row in enumerate(records, 1)]
