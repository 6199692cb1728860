"""Read a MATH split from the Hub repository or a local copy of it."""

import re
from pathlib import Path

lazy from huggingface_hub import snapshot_download

from cds.errors import UserError, get_first_line
from cds.grading.extraction import extract_last_boxed
from cds.runtime.checkpoints import translate_hub_errors
from cds.storage.hashing import compute_digest
from cds.tasks.split import Split
from cds.tasks.tables.hub import load_splits
from cds.types import Example, Record

SUBJECTS = (
    "algebra",
    "counting_and_probability",
    "geometry",
    "intermediate_algebra",
    "number_theory",
    "prealgebra",
    "precalculus",
)
_REQUIRED_COLUMNS = ("problem", "level", "solution")


def resolve_data_directory(repository: str, path: Path | None) -> Path:
    """Download `repository` if `path` is None."""
    if path is None:
        with translate_hub_errors(repository, "dataset.path"):
            return Path(snapshot_download(repository, repo_type="dataset"))
    directory = Path(path).expanduser()
    for subject in SUBJECTS:
        if not (directory / subject).is_dir():
            raise UserError(
                f"There is no directory {directory / subject}. Set dataset.path to a copy of "
                f"{repository}, or omit it to download one."
            )
    return directory


def load_examples(directory: Path, split: str) -> Split:
    examples = []
    for subject in SUBJECTS:
        records = _read_records(directory, subject, split)
        examples += [_parse_record(record, subject) for record in records]
    answered = [example for example in examples if example.answer]
    return Split(answered, no_boxed_answer=len(examples) - len(answered))


def _read_records(directory: Path, subject: str, split: str) -> list[Record]:
    source = f"the {split} split of {directory / subject}"
    try:
        records: list[Record] = load_splits(str(directory), subject)[split].to_list()
    except Exception as error:  # datasets has no common base class for corrupt or missing files.
        raise UserError(
            f"Cannot read {source}: {get_first_line(error.__cause__ or error)}. "
            "Download it again, with the repository's README.md."
        ) from error
    for row_number, record in enumerate(records, 1):
        for column in _REQUIRED_COLUMNS:
            if record.get(column) is None:
                raise UserError(
                    f"Row {row_number} of {source} has no {column}. "
                    f"The required columns are {', '.join(_REQUIRED_COLUMNS)}."
                )
    return records


def _parse_record(record: Record, subject: str) -> Example:
    question, solution = record["problem"].strip(), record["solution"].strip()
    level = re.search(r"\d+", str(record["level"]))
    return Example(
        # A content hash, because copies of MATH differ in row order.
        id=compute_digest(["".join(question.split())])[:16],
        question=question,
        solution=solution,
        answer=" ".join((extract_last_boxed(solution) or "").split()),
        metadata={"subject": subject, "difficulty": int(level[0]) if level else None},
    )
