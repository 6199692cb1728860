"""The schemas of run.json and of a run's JSON Lines files. docs/run-directory.md describes the fields."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cds.storage.hashing import compute_digest
from cds.types import OrderName, Record

FORMAT = 2
RUN_ID_LENGTH = 12

type MetadataValue = Any
"""A JSON value from a task's `Example.metadata`."""


class StoredModel(BaseModel):
    """Keeps undeclared fields, such as those that a task or a backend adds."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    def to_dict(self) -> Record:
        """Returns the stored form, which omits the fields that were never set."""
        return self.model_dump(exclude_unset=True)


class DataIdentity(StoredModel):
    questions: int
    questions_hash: str
    pool: int
    pool_hash: str


class CheckpointIdentity(StoredModel):
    name: str
    revision: str | None = None


class ModelIdentity(CheckpointIdentity):
    """The fields of `Generator.describe` follow `name`, `chat` and `window`."""

    chat: bool
    window: int
    dtype: str | None = None


class Settings(StoredModel):
    """The part of the config that affects results. A field is None where the job does not use it."""

    action: Literal["evaluate", "select", "score"]
    dataset: Record
    test_split: str
    train_split: str | None = None
    selector: Record | None = None
    measurer: Record | None = None
    retriever: Record | None = None
    order: OrderName | None = None
    k: int | None = None
    seeds: list[int] | None = None
    scoring: Literal["generation", "likelihood"] | None = None
    max_new_tokens: int | None = None
    max_prompt_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None


class Identity(Settings):
    """Everything that determines a run's samples."""

    data: DataIdentity
    encoder: CheckpointIdentity | None = None
    model: ModelIdentity | None = None
    prompts_hash: str | None = None
    completions_hash: str | None = None

    grader: str
    generator_version: int | None = None
    stop_hash: str | None = None
    continuations_hash: str | None = None

    def compute_run_id(self) -> str:
        return self._compute_hash(excluded_fields=set())[:RUN_ID_LENGTH]

    def compute_input_hash(self) -> str:
        """Equal for two runs that differ only in the code that generated and graded them."""
        return self._compute_hash(
            {"grader", "generator_version", "stop_hash", "continuations_hash"}
        )

    def _compute_hash(self, excluded_fields: set[str]) -> str:
        # None is omitted, so that a new optional field changes no existing run's id.
        return compute_digest([self.model_dump(exclude=excluded_fields, exclude_none=True)])


class ScoreSummary(StoredModel):
    """In percent. `std` is the population standard deviation over seeds."""

    mean: float
    std: float
    per_seed: dict[str, float]

    @property
    def measured_std(self) -> float | None:
        """None for a single seed, where 0 would claim that a spread was measured."""
        return self.std if len(self.per_seed) > 1 else None


class GroupMetrics(StoredModel):
    """The scores of a group of questions. The task names them, so they are stored as extra fields."""

    __pydantic_extra__: dict[str, ScoreSummary] = Field(init=False)

    questions: int

    @property
    def scores(self) -> dict[str, ScoreSummary]:
        return self.__pydantic_extra__


class Metrics(GroupMetrics):
    """A count is None where an imported completions file does not give it."""

    by_subject: dict[str, GroupMetrics]
    by_difficulty: dict[str, GroupMetrics]
    samples: int
    samples_per_seed: dict[str, int]
    unparsed: int
    hit_length_limit: int | None
    grader_timed_out: int
    failures: dict[str, int]
    lost_demonstrations: int | None
    dropped_demonstrations: int | None
    prompt_tokens: int | None
    completion_tokens: int | None
    macro_f1: ScoreSummary | None = None
    """Of a label task. It has no value per question, so it is not one of `scores`."""

    @property
    def primary_metric(self) -> str:
        """The score that comparisons use."""
        return next(iter(self.scores))


class TokenCost(StoredModel):
    """The metrics of `action=select`."""

    prompts: int
    lost_demonstrations: int
    dropped_demonstrations: int
    prompt_tokens: int
    longest_prompt_tokens: int
    most_completion_tokens: int


class MeasurerSummary(StoredModel):
    name: str
    labelled: int
    spearman: float | None


class PartitionSummary(StoredModel):
    easiest: MetadataValue
    hardest: MetadataValue
    size: int


class RunRecord(StoredModel):
    """The content of run.json."""

    format: int
    id: str
    status: Literal["new", "running", "failed", "complete"]
    labels: dict[str, str]
    identity: Identity
    config: Record
    overrides: list[str]
    versions: dict[str, str]
    hardware: Record
    git_commit: str | None
    engines: list[Record] = Field(default_factory=list)
    encoder_kernels: str | None = None
    measurer: MeasurerSummary | None = None
    partitions: list[PartitionSummary] | None = None
    left_out_rows: dict[str, dict[str, int]] | None = None
    """For "questions" and "pool", the row count of each reason."""
    unplaced_examples: int | None = None
    """The pool's examples that the selector cannot select, because their difficulty is unknown."""
    example_count: int | None = None
    """The line count of examples.jsonl."""
    started: str | None = None
    finished: str | None = None
    metrics: Metrics | TokenCost | None = None


class ExampleRecord(StoredModel):
    """A line of examples.jsonl."""

    role: Literal["question", "demonstration"]
    id: str
    question: str
    solution: str
    answer: str
    metadata: Record


class PromptRecord(StoredModel):
    """The fields that prompts.jsonl and samples.jsonl share."""

    seed: int
    id: str
    demonstrations: list[str] | None
    dropped: list[str] | None
    prompt_tokens: int | None


class CompletionRecord(PromptRecord):
    """A sample before grading."""

    completion: str
    finish_reason: str | None
    completion_tokens: int | None


class Sample(CompletionRecord):
    """A line of samples.jsonl. The fields of `Score.details` follow the declared ones."""

    subject: MetadataValue
    difficulty: MetadataValue
    answer: str
    prediction: str | None
    correct: bool
    scores: dict[str, float]
    grader_timed_out: bool

    @property
    def details(self) -> Record:
        return self.model_extra or {}


def flatten_record(record: Record, prefix: str = "") -> Record:
    """Joins the keys of nested objects with slashes, as in `accuracy/per_seed/0`."""
    flat: Record = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= flatten_record(value, f"{prefix}{name}/")
        else:
            flat[f"{prefix}{name}"] = value
    return flat
