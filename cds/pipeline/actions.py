"""The three actions of a job. `evaluate` is the paper's Algorithm 1."""

import logging
from collections.abc import Callable, Sequence

from cds.errors import UserError
from cds.pipeline import environment, identity
from cds.pipeline.completions_file import read_completions
from cds.pipeline.generation import ProgressCallback
from cds.pipeline.job import Job
from cds.pipeline.prompts import CasePrompt
from cds.pipeline.run_index import RunIndex
from cds.pipeline.scoring import check_can_score, grade_completions
from cds.pipeline.selection import Selection, select_demonstrations
from cds.runs.directory import Run
from cds.runs.metrics import compute_token_cost
from cds.runs.records import FORMAT, DataIdentity, RunRecord
from cds.storage.hashing import compute_digest
from cds.types import Example, Record

log = logging.getLogger(__name__)


def evaluate(job: Job, on_run_created: Callable[[Run], None], on_progress: ProgressCallback) -> Run:
    questions, pool = job.data.load_questions(), job.data.load_pool()
    check_can_score(job.task, questions)
    # An unusable model or server fails before the pool is embedded.
    backend = job.generator.backend.describe()

    # Lines 3 to 9: partition the pool, retrieve one example from each partition, and shuffle.
    selection, prompts = select_and_prompt(job, questions, pool)
    requests = job.scorer.build_requests(prompts)

    data = identity.describe_data(questions, pool)
    inputs = _describe_prompts(job, prompts, backend) | identity.describe_requests(requests)
    run = create_run(job, data, inputs, selection)
    on_run_created(run)
    with run.acquire_lock():
        finished_run = Run.find_finished(job.output_dir, run.record.id)
        if finished_run and finished_run.record.left_out_rows == run.record.left_out_rows:
            log.info("This run is already finished.")
            return finished_run
        with run.track_status():
            completions = job.generator.complete_requests(requests, on_progress)  # Line 10.
            run.record.engines = job.generator.engines
            samples = job.scorer.score_completions(prompts, completions)
            run.write_examples(questions, selection.demonstrations)
            run.write_samples(samples)
    return run


def export_prompts(job: Job) -> Run:
    """`action=select`."""
    questions, pool = job.data.load_questions(), job.data.load_pool()
    selection, prompts = select_and_prompt(job, questions, pool)
    data = identity.describe_data(questions, pool)
    run = create_run(job, data, _describe_prompts(job, prompts, backend={}), selection)
    with run.acquire_lock():
        if (run.directory / "prompts.jsonl").exists():
            existing_run = Run.read(run.directory)
            if existing_run.is_complete:
                log.info(
                    "prompts.jsonl exists and is not overwritten, because it may contain your completions."
                )
                if not existing_run.has_intact_examples:
                    existing_run.write_examples(questions, selection.demonstrations)
                return existing_run
        with run.track_status():
            run.write_examples(questions, selection.demonstrations)
            run.write_records(
                "prompts.jsonl", (prompt.to_record_with_text(job.model) for prompt in prompts)
            )
            records = [prompt.to_record() for prompt in prompts]
            run.record.metrics = compute_token_cost(records, job.scorer.max_generated_tokens)
            run.record.engines = job.generator.engines
    return run


def score_completions_file(job: Job) -> Run:
    """`action=score`."""
    if job.completions_path is None:
        raise UserError("action=score needs a file to grade. Add completions=FILE.")
    examples = job.data.load_split(job.settings.test_split)
    records = read_completions(job.completions_path, job.task, examples)
    answered_ids = {record.id for record in records}
    questions = [example for example in examples if example.id in answered_ids]
    check_can_score(job.task, questions)

    inputs = {"completions_hash": compute_digest(record.to_dict() for record in records)}
    run = create_run(job, identity.describe_data(questions), inputs)
    with run.acquire_lock(), run.track_status():
        samples = grade_completions(job.task, questions, records)
        run.write_examples(questions, [])
        run.write_samples(samples)
    return run


def select_and_prompt(
    job: Job, questions: Sequence[Example], pool: Sequence[Example]
) -> tuple[Selection, list[CasePrompt]]:
    job.prompt_builder.check_can_prompt(questions)
    selection = select_demonstrations(
        job.create_strategy(), questions, pool, job.k, job.seeds, job.measurer_name
    )
    return selection, job.prompt_builder.build_prompts(selection.cases)


def create_run(
    job: Job, data: DataIdentity, inputs: Record, selection: Selection | None = None
) -> Run:
    """`inputs` are the identity's fields that depend on the action."""
    run_identity = identity.create_identity(job.settings, job.task, data, **inputs)
    record = RunRecord(
        format=FORMAT,
        id=run_identity.compute_run_id(),
        status="new",
        labels=job.labels,
        identity=run_identity,
        config=job.config,
        overrides=job.overrides,
        versions=environment.get_versions(),
        hardware=environment.describe_hardware(),
        git_commit=environment.get_git_commit(),
        left_out_rows=job.data.count_left_out_rows(),
    )
    if selection:
        record.measurer, record.partitions = selection.measurer, selection.partitions
        record.encoder_kernels = selection.encoder_kernels
        record.unplaced_examples = selection.unplaced_count
    return Run.create(job.output_dir, record)


def open_run_index(job: Job) -> RunIndex | None:
    """Returns None if the job's inputs are unknown, as they are for a class from outside cds."""
    if job.settings.action != "evaluate" or any(identity.find_external_targets(job.config)):
        return None
    config = {
        key: value
        for key, value in job.config.items()
        if key not in ("experiment", "datasets", "baseline")
    }
    try:
        checkpoints = [job.model.checkpoint.revision, job.generator.backend.fingerprint()]
        data = identity.describe_data(job.data.load_questions(), job.data.load_pool())
        encoder = identity.describe_encoder(job.settings)
        grader = identity.get_grader_id(job.settings, job.task)
        left_out_rows = job.data.count_left_out_rows()
    except UserError, OSError, ValueError:  # The action raises the same error, and reports it.
        return None
    return RunIndex(
        job.output_dir,
        [config, checkpoints, data.to_dict(), encoder and encoder.to_dict(), grader, left_out_rows],
    )


def _describe_prompts(job: Job, prompts: Sequence[CasePrompt], backend: Record) -> Record:
    return {
        "encoder": identity.describe_encoder(job.settings),
        "model": identity.describe_model(job.model, backend),
        "max_new_tokens": job.prompt_builder.prompt_tokenizer.max_new_tokens,
        "prompts_hash": identity.hash_prompts(prompts),
    }
