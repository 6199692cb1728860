"""One job: the components that the config chose, and its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cds.generation.model import Model
from cds.pipeline.data import DataSource
from cds.pipeline.generation import CachedGenerator
from cds.pipeline.prompts import PromptBuilder
from cds.pipeline.scoring import Scorer
from cds.runs.records import Settings
from cds.selection.demonstrations import Strategy
from cds.types import Record, Task


@dataclass(frozen=True)
class Job:
    config: Record
    """The whole resolved config, for run.json."""
    overrides: list[str]
    """The command line that would run this job alone."""
    settings: Settings
    labels: dict[str, str]
    """Short names of the dataset, model and selector, where they apply."""

    task: Task
    data: DataSource

    create_strategy: Callable[[], Strategy]
    """A factory, so that the strategy's encoder is freed before the language model loads."""
    measurer_name: str | None
    k: int
    seeds: list[int]

    model: Model
    prompt_builder: PromptBuilder
    generator: CachedGenerator
    scorer: Scorer

    completions_path: Path | None
    output_dir: Path
