"""The outcomes of a sweep's jobs. A job may run on another machine, so it writes its outcome to a file."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from hydra.experimental.callback import Callback
from omegaconf import DictConfig
from pydantic import BaseModel

from cds.storage.files import open_atomic
from cds.types import Record


class SweepCallback(Callback):
    """Passes the sweep directory to `on_start`, in the launching process and before any job starts."""

    def __init__(self, on_start: Callable[[Path], None]) -> None:
        self._on_start = on_start

    def __reduce__(self) -> tuple[type[Callback], tuple[()]]:
        """Workers receive the callbacks too, and need none of this one."""
        return Callback, ()

    def on_multirun_start(self, config: DictConfig, **_: object) -> None:
        sweep_directory = Path(config.hydra.sweep.dir).expanduser().absolute()
        self._on_start(sweep_directory)
        for stale_outcome in sweep_directory.glob("jobs/*.json"):
            stale_outcome.unlink()


class Outcome(BaseModel):
    overrides: list[str]
    config: Record | None = None
    run_directory: Path | None = None
    error: str | None = None

    def write_file(self, sweep_directory: Path, job_number: int) -> None:
        with open_atomic(sweep_directory / "jobs" / f"{job_number:06}.json") as file:
            file.write(json.dumps(self.model_dump(), default=str).encode())


def read_outcomes(sweep_directory: Path) -> list[Outcome]:
    paths = sorted(sweep_directory.glob("jobs/*.json"))
    return [Outcome.model_validate(json.loads(path.read_bytes())) for path in paths]


def format_failures(outcomes: Sequence[Outcome]) -> list[str]:
    """Names each failed job by the overrides that distinguish it from the other jobs."""
    lines = []
    for outcome in outcomes:
        if outcome.error:
            distinct_overrides = [
                override
                for override in outcome.overrides
                if not all(override in other.overrides for other in outcomes)
            ]
            lines.append(f"{' '.join(distinct_overrides) or 'The job'}: {outcome.error}")
    return lines
