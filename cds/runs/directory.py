"""The run directory, which is the source of every table. docs/run-directory.md describes its files."""

import glob
import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import ValidationError

from cds.errors import UserError
from cds.runs.metrics import compute_metrics
from cds.runs.migrations import migrate_record
from cds.runs.records import FORMAT, ExampleRecord, Metrics, RunRecord, Sample, StoredModel
from cds.storage.files import open_atomic, translate_write_errors
from cds.storage.jsonl import read_jsonl, write_jsonl
from cds.types import Example

log = logging.getLogger(__name__)

_MAX_LABEL_LENGTH = 48


@dataclass
class Run:
    directory: Path
    record: RunRecord

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Migrates an older format in memory. The directory is never modified."""
        path = directory / "run.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(
                    f"{path} has format {stored['format']}, and this cds reads formats up to {FORMAT}. Upgrade cds."
                )
            return cls(directory, RunRecord.model_validate(migrate_record(stored)))
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{path} is missing or damaged. Restore it, or move its directory away."
            ) from error

    @classmethod
    def create(cls, output_dir: Path, record: RunRecord) -> Self:
        """Names the directory by the record's labels and id. Nothing is written yet."""
        action = record.identity.action
        labels = [*([] if action == "evaluate" else [action]), *record.labels.values()]
        parts = [
            re.sub(r"[^\w.]+", "_", label, flags=re.ASCII)[:_MAX_LABEL_LENGTH] for label in labels
        ]
        return cls(output_dir / "-".join([*parts, record.id]), record)

    @classmethod
    def find_finished(cls, output_dir: Path, run_id: str) -> Self | None:
        """Ignores a damaged or superseded run, so that the job rewrites it from the completion cache."""
        for run in cls.read_matching(output_dir, f"*-{run_id}"):
            if run._is_intact() and not run._is_superseded():
                return run
        return None

    @property
    def is_complete(self) -> bool:
        return self.record.status == "complete"

    @property
    def has_intact_examples(self) -> bool:
        return self._count_whole_lines("examples.jsonl") == self.record.example_count

    @property
    def metrics(self) -> Metrics:
        if not isinstance(self.record.metrics, Metrics):
            raise UserError(f"{self.directory} has no scores. Run its command again.")
        return self.record.metrics

    @property
    def precedence(self) -> tuple[bool, int, str]:
        """Of the runs with equal inputs, the greatest supersedes the others. A repeat never supersedes an original."""
        is_original = self.record.config.get("repeat") is None
        return is_original, self.record.format, self.record.finished or ""

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Blocks while another process holds the lock. The OS releases a dead process's lock."""
        path = self.directory.parent / ".claims" / self.record.id
        lock = FileLock(path)
        with translate_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                log.info(
                    "Another process holds the lock of run %s. Waiting for it.", self.record.id
                )
                lock.acquire(poll_interval=0.5)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def track_status(self) -> Iterator[None]:
        """Sets the status to `complete` only after the block has written every file."""
        self.record.status, self.record.started = "running", _get_timestamp()
        self._write_record()
        try:
            yield
        except BaseException:
            # If locks are not shared between machines, another process may have completed the run.
            with suppress(UserError):
                if not Run.read(self.directory).is_complete:
                    self.record.status = "failed"
                    self._write_record()
            raise
        self.record.status, self.record.finished = "complete", _get_timestamp()
        self._write_record()

    def write_examples(
        self, questions: Iterable[Example], demonstrations: Iterable[Example]
    ) -> None:
        """Stores each text once, so that the directory can be read without its dataset."""
        records = [
            ExampleRecord.model_validate({"role": role} | _get_example_fields(example))
            for role, examples in (("question", questions), ("demonstration", demonstrations))
            for example in examples
        ]
        self.write_records("examples.jsonl", records)
        self.record.example_count = len(records)

    def write_samples(self, samples: Sequence[Sample]) -> None:
        """Also computes the record's metrics."""
        self.write_records("samples.jsonl", samples)
        self.record.metrics = compute_metrics(samples)

    def write_records(self, file_name: str, records: Iterable[StoredModel]) -> None:
        write_jsonl(self.directory / file_name, (record.to_dict() for record in records))

    def read_examples(self) -> Iterator[ExampleRecord]:
        return self._read_records("examples.jsonl", ExampleRecord)

    def read_samples(self) -> Iterator[Sample]:
        return self._read_records("samples.jsonl", Sample)

    def _read_records[Line: StoredModel](
        self, file_name: str, schema: type[Line]
    ) -> Iterator[Line]:
        for source_location, line in read_jsonl(self.directory / file_name):
            try:
                yield schema.model_validate(line)
            except ValidationError as error:
                field = error.errors()[0]["loc"][0]
                raise UserError(
                    f"{source_location} has no valid `{field}`. Restore the file, or move its directory away."
                ) from error

    @classmethod
    def read_matching(cls, output_dir: Path, pattern: str) -> Iterator[Self]:
        for path in sorted(output_dir.glob(f"{pattern}/run.json")):
            with suppress(UserError):
                yield cls.read(path.parent)

    def _is_intact(self) -> bool:
        metrics = self.record.metrics
        return (
            self.is_complete
            and isinstance(metrics, Metrics)
            and self._count_whole_lines("samples.jsonl") == metrics.samples
            and self.has_intact_examples
        )

    def _count_whole_lines(self, file_name: str) -> int:
        with suppress(OSError), (self.directory / file_name).open("rb") as file:
            return sum(line.endswith(b"}\n") for line in file)
        return 0

    def _is_superseded(self) -> bool:
        """True after a grader is edited and the edit is reverted: the first run must be the latest again."""
        prefix = glob.escape(self.directory.name.removesuffix(self.record.id))
        input_hash = self.record.identity.compute_input_hash()
        return any(
            other.is_complete
            and other.record.id != self.record.id
            and other.precedence > self.precedence
            and other.record.identity.compute_input_hash() == input_hash
            for other in self.read_matching(self.directory.parent, f"{prefix}*")
        )

    def _write_record(self) -> None:
        with open_atomic(self.directory / "run.json") as file:
            file.write(json.dumps(self.record.to_dict(), indent=2).encode() + b"\n")


def _get_example_fields(example: Example) -> dict[str, object]:
    fields = {name: getattr(example, name) for name in ("id", "question", "solution", "answer")}
    return fields | {"metadata": dict(example.metadata)}


def _get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
