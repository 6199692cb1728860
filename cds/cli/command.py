"""One command line: a job, a sweep, or an experiment of several sweeps."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from cds.cli import hydra_config, sweep
from cds.cli.error_messages import INPUT_ERRORS, format_error
from cds.cli.job_factory import JobFactory
from cds.cli.library_output import configure_library_output
from cds.cli.overrides import escape_override
from cds.cli.repeat import RepeatedRun, register_config
from cds.config.credentials import reject_credentials
from cds.errors import UserError, get_first_line
from cds.runs.directory import Run
from cds.runtime import distributed, gpus
lazy from cds.cli.results import report_results
lazy from cds.cli.runner import run_job

log = logging.getLogger(__name__)

_RESUME_HINT = "Finished completions are stored: run the same command again to resume."


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    configure_library_output()
    full_error = os.environ.get("HYDRA_FULL_ERROR", "0")
    handled_errors = () if full_error == "1" else INPUT_ERRORS
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors instead of printing them.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        reject_credentials(arguments)  # A sweep saves its command line before any job starts.
        with distributed.join_process_group() as is_main_process:
            if is_main_process:
                _Command(handled_errors).run_arguments(list(map(escape_override, arguments)))
    except handled_errors as error:
        sys.exit(f"Error: {format_error(error)}")
    except KeyboardInterrupt:
        print(f"Interrupted. {_RESUME_HINT}", file=sys.stderr)
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        os.environ["HYDRA_FULL_ERROR"] = full_error


class _Command:
    """A launcher pickles it for each job, so a sweep's jobs return their outcomes through files."""

    def __init__(self, handled_errors: tuple[type[Exception], ...]) -> None:
        self._handled_errors = handled_errors
        self._job_factory = JobFactory()
        self._sweep_directories: list[Path] = []
        self._outcomes: list[sweep.Outcome] = []
        self._errors: list[Exception] = []

    def run_arguments(self, arguments: list[str]) -> None:
        self._launch_jobs(arguments)
        config = next((outcome.config for outcome in self._outcomes if outcome.config), None)
        if config:
            is_report = config["action"] == "report"
            for experiment in [] if is_report else config["experiment"]["parts"]:
                self._launch_jobs(_replace_experiment(arguments, experiment))
            runs = [
                Run.read(outcome.run_directory)
                for outcome in self._outcomes
                if outcome.run_directory
            ]
            if is_report or (self._sweep_directories and runs):
                report_results(config, runs, self._sweep_name)
        self._raise_errors()

    @property
    def _sweep_name(self) -> str | None:
        return self._sweep_directories[0].name if self._sweep_directories else None

    def _launch_jobs(self, arguments: list[str]) -> None:
        """Defers errors to `_raise_errors`, so that the finished jobs are still reported."""
        repeats = [
            argument.removeprefix("repeat=")
            for argument in arguments
            if argument.startswith("repeat=")
        ]
        config_name = register_config(Path(repeats[-1].strip("'\""))) if repeats else "config"
        sweep_count = len(self._sweep_directories)
        try:
            hydra_config.launch_hydra(arguments, config_name, self._handle_job, self._add_sweep)
        except Exception as error:
            if type(error).__module__.startswith(("submitit", "joblib")):
                error = UserError(
                    f"A launcher's worker exited during a job: {get_first_line(error)}. {_RESUME_HINT}"
                )
            self._errors.append(error)
        for sweep_directory in self._sweep_directories[sweep_count:]:
            self._outcomes += sweep.read_outcomes(sweep_directory)

    def _add_sweep(self, sweep_directory: Path) -> None:
        self._sweep_directories.append(sweep_directory)

    def _handle_job(self, config: DictConfig) -> None:
        """Hydra's task function, which may run in a worker process."""
        configure_library_output()
        launch = HydraConfig.get()
        # Resolving them would remove the escape from a `\${`.
        overrides = cast(list[str], OmegaConf.to_container(launch.overrides.task))
        outcome = sweep.Outcome(overrides=overrides)
        if not self._sweep_directories:
            try:
                self._run_config(config, outcome)
            except Exception as error:  # Hydra would print its own message before re-raising it.
                self._errors.append(error)
            else:
                self._outcomes.append(outcome)
            return
        try:
            worker_count = launch.launcher.get("n_jobs")
            if worker_count:
                worker_count = worker_count if worker_count > 0 else os.cpu_count() or 1
                gpus.acquire_worker_gpus(self._sweep_directories[0], worker_count)
            self._run_config(config, outcome)
        except self._handled_errors as error:
            outcome.error = format_error(error)
            log.error("This job failed: %s", outcome.error)
        except Exception as error:
            outcome.error = f"{type(error).__name__}: {get_first_line(error)}"
            log.exception("This job failed: %s", outcome.error)
        outcome.write_file(self._sweep_directories[-1], launch.job.num)

    def _run_config(self, composed: DictConfig, outcome: sweep.Outcome) -> None:
        hydra_config.reject_shadowed_files()
        outcome.config, config = hydra_config.resolve_config(composed)
        if config.action == "report" or config.experiment.parts:
            return
        output_dir = config.output_dir.expanduser()
        repeated = RepeatedRun(config.repeat) if config.repeat else None
        if repeated:
            output_dir = repeated.choose_output_dir(output_dir)
        job = self._job_factory.create_job(outcome.config, config, outcome.overrides, output_dir)
        outcome.run_directory = run_job(job, self._sweep_name, repeated).directory.absolute()

    def _raise_errors(self) -> None:
        failures = sweep.format_failures(self._outcomes)
        if failures:
            heading = f"{len(failures)} of {len(self._outcomes)} jobs failed."
            lines = [heading, *failures, *map(get_first_line, self._errors)]
            raise UserError("\n  ".join(lines) + f"\n{_RESUME_HINT}")
        if self._errors:
            raise self._errors[0]


def _replace_experiment(arguments: list[str], experiment: str) -> list[str]:
    return [
        f"experiment={experiment}" if argument.startswith("experiment=") else argument
        for argument in arguments
    ]
