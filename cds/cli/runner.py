"""Run one job: its action, its W&B run and its summary."""

import logging

from cds.cli.repeat import RepeatedRun
from cds.pipeline import actions
from cds.pipeline.job import Job
from cds.report.run_summary import print_run
from cds.report.tracking import track_run
from cds.runs.directory import Run

log = logging.getLogger(__name__)


def run_job(job: Job, sweep_name: str | None, repeated: RepeatedRun | None) -> Run:
    job.output_dir.mkdir(parents=True, exist_ok=True)
    run_index = None if repeated else actions.open_run_index(job)
    finished_run = run_index.find_finished_run() if run_index else None
    if finished_run:
        log.info("This run is already finished.")
        print_run(finished_run)
        return finished_run

    with track_run(job.config, job.labels, sweep_name) as tracker:
        match job.settings.action:
            case "evaluate":
                on_run_created = repeated.compare_settings if repeated else lambda _: None
                run = actions.evaluate(job, on_run_created, tracker.log_progress)
            case "select":
                run = actions.export_prompts(job)
            case "score":
                run = actions.score_completions_file(job)
        tracker.log_run(run)
        print_run(run)
    if run_index:
        run_index.add_run(run)
    if repeated:
        repeated.compare_samples(run)
    return run
