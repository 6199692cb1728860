"""One W&B run for each job. It is a view of the run directory, so a W&B error never fails a job."""

import errno
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

lazy import wandb

from cds.errors import get_first_line
from cds.report.redaction import has_private_subjects, has_private_text, redact_template
from cds.report.table import Table
from cds.runs.directory import Run
from cds.runs.records import Metrics, flatten_record
from cds.types import Record

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 15
_UPLOAD_TIMEOUT_SECONDS = 60
_PROGRESS_INTERVAL_SECONDS = 5
_SAMPLE_COLUMNS = (
    "seed",
    "id",
    "question",
    "demonstrations",
    "completion",
    "prediction",
    "answer",
    "correct",
)


class Tracker:
    """Does nothing if `wandb_run` is None."""

    def __init__(self, wandb_run: wandb.Run | None, upload_samples: bool) -> None:
        self._wandb_run = wandb_run
        self._upload_samples = upload_samples
        self._last_progress_time = -math.inf

    def log_progress(self, finished_count: int, total: int) -> None:
        is_due = time.monotonic() - self._last_progress_time > _PROGRESS_INTERVAL_SECONDS
        if not (self._wandb_run and (is_due or finished_count == total)):
            return
        self._last_progress_time = math.inf  # After an error, no further update is due.
        with suppress_wandb_errors("log progress"), _ignore_full_disk():
            self._wandb_run.log(
                {
                    "progress/completions": finished_count,
                    "progress/fraction": finished_count / total,
                }
            )
            self._last_progress_time = time.monotonic()

    def log_run(self, run: Run) -> None:
        record = run.record
        if not (self._wandb_run and record.metrics):
            return
        identity, metrics = record.identity.to_dict(), record.metrics.to_dict()
        if not self._upload_samples:
            identity = redact_template(identity)
            if has_private_subjects(record):
                del metrics["by_subject"]
        with suppress_wandb_errors("log the result"):
            self._wandb_run.config.update({"identity": identity, "run_folder": run.directory.name})
            self._wandb_run.summary.update(flatten_record(metrics))
            if self._upload_samples and isinstance(record.metrics, Metrics):
                self._wandb_run.log({"answers": _create_sample_table(run)})

    def log_report(
        self, tables: Sequence[Table], image_paths: Sequence[Path], runs: Sequence[Run]
    ) -> None:
        if not self._wandb_run:
            return
        if not self._upload_samples and any(has_private_text(run.record) for run in runs):
            log.info(
                "The report may show your subjects or template text, so W&B receives it only with "
                "wandb.upload_samples=true."
            )
            return
        with suppress_wandb_errors("log the report"):
            media: Record = {f"figures/{path.stem}": wandb.Image(str(path)) for path in image_paths}
            for table in tables:
                rows = [list(map(str, row)) for section in table.sections for row in section]
                media[f"tables/{table.name}"] = wandb.Table([*table.columns], rows)
            self._wandb_run.log(media)


@contextmanager
def track_run(config: Record, labels: dict[str, str], sweep_name: str | None) -> Iterator[Tracker]:
    wandb_run = None
    if config["wandb"]["mode"] != "disabled":
        with suppress_wandb_errors("start"), _ignore_full_disk():
            wandb_run = _start_run(config, labels, sweep_name)
    try:
        yield Tracker(wandb_run, config["wandb"]["upload_samples"])
    except BaseException:
        if wandb_run:
            with suppress(Exception):  # The job's own error has the cause.
                wandb_run.finish(exit_code=1)
        raise
    if wandb_run:
        with suppress_wandb_errors("finish"):
            wandb_run.finish(exit_code=0)


def _start_run(config: Record, labels: dict[str, str], sweep_name: str | None) -> wandb.Run:
    os.environ.setdefault("WANDB_SILENT", "true")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    options = config["wandb"]
    uploaded_config = config if options["upload_samples"] else redact_template(config)
    settings = wandb.Settings(
        init_timeout=_CONNECT_TIMEOUT_SECONDS,
        finish_timeout=_UPLOAD_TIMEOUT_SECONDS,
        # Console output, the command line and a git remote can each contain a question or a secret.
        console="off",
        x_disable_meta=True,
        disable_git=True,
        save_code=False,
    )

    def init_run(mode: Literal["online", "offline"]) -> wandb.Run:
        return wandb.init(
            mode=mode,
            dir=Path(config["output_dir"]).expanduser(),
            project=options["project"],
            entity=options["entity"],
            group=options["group"] or sweep_name,
            job_type="report" if "report" in labels else config["action"],
            name="-".join(labels.values()),
            config=uploaded_config | {"labels": labels},
            settings=settings,
            reinit="create_new",
        )

    mode: Any = (
        os.environ.get("WANDB_MODE", "online") if options["mode"] == "auto" else options["mode"]
    )
    if mode != "online":
        return init_run(mode)
    with suppress_wandb_errors("connect, so this run is offline"):
        if wandb.login(prompt=False, verify=False):
            wandb_run = init_run("online")
            log.info("W&B: %s", wandb_run.url)
            return wandb_run
    return init_run("offline")


def _create_sample_table(run: Run) -> wandb.Table:
    questions = {
        example.id: example.question
        for example in run.read_examples()
        if example.role == "question"
    }
    samples = (
        sample.to_dict() | {"question": questions[sample.id]} for sample in run.read_samples()
    )
    rows = [[sample[column] for column in _SAMPLE_COLUMNS] for sample in samples]
    return wandb.Table([*_SAMPLE_COLUMNS], rows)


@contextmanager
def _ignore_full_disk() -> Iterator[None]:
    """The job writes to the same disk next, and reports the error once."""
    try:
        yield
    except Exception as error:
        if getattr(error.__cause__ or error, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise


@contextmanager
def suppress_wandb_errors(operation: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("W&B could not %s: %s.", operation, get_first_line(error))
