"""The names, types and ranges of the settings. Their defaults are in conf/."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator

from cds.errors import UserError
from cds.generation.model import Model
from cds.types import OrderName, Record
from cds.validation import StrictModel

MAX_K = 1000
MAX_SEEDS = 100

PositiveInt = Annotated[int, Field(ge=1, strict=True)]


class ComponentConfig(StrictModel):
    """A class to build. Its other keys are checked against its constructor."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_")
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.target.rpartition(".")[2].lower()

    @property
    def node(self) -> Record:
        return {"_target_": self.target, **(self.model_extra or {})}


class DatasetConfig(ComponentConfig):
    train_split: str = "train"
    test_split: str = "test"
    max_new_tokens: PositiveInt = 512
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0


class WandbConfig(StrictModel):
    mode: Literal["auto", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None
    upload_samples: bool


class ExperimentConfig(StrictModel):
    name: Annotated[str, Field(pattern=r"^[\w-]+$")] | None
    parts: list[str]


class DatasetSource(StrictModel):
    path: Path | None
    train_split: str


class SelectionConfig(StrictModel):
    """The settings that determine a question's demonstrations."""

    measurer: ComponentConfig
    retriever: ComponentConfig
    selector: ComponentConfig
    k: Annotated[int, Field(ge=0, le=MAX_K, strict=True)]
    order: OrderName
    max_prompt_tokens: PositiveInt | None = None
    cache_dir: Path
    cpu_kernels: bool

    @property
    def used_measurer(self) -> ComponentConfig | None:
        if "measurer" in self.selector.node and self.k:
            return ComponentConfig.model_validate(self.selector.node["measurer"])
        return self.measurer if self.k and self.order in ("easy_to_hard", "hard_to_easy") else None


class Config(SelectionConfig):
    action: Literal["evaluate", "select", "score", "report"]
    experiment: ExperimentConfig
    datasets: dict[Literal["math", "arc_challenge", "mercury"], DatasetSource]
    dataset: DatasetConfig
    model: Model
    backend: ComponentConfig
    seeds: Annotated[
        list[Annotated[int, Field(strict=True)]], Field(min_length=1, max_length=MAX_SEEDS)
    ]
    scoring: Literal["generation", "likelihood"]
    max_new_tokens: PositiveInt | None
    limit: PositiveInt | None
    pool_limit: PositiveInt | None
    completions: Path | None
    repeat: Path | None
    baseline: str | None
    output_dir: Path
    wandb: WandbConfig

    @property
    def effective_max_new_tokens(self) -> int:
        return self.max_new_tokens or self.dataset.max_new_tokens

    @field_validator("model", mode="before")
    @classmethod
    def _reject_model_cpu_kernels(cls, model: object) -> object:
        if isinstance(model, dict) and "cpu_kernels" in model:
            raise UserError(
                "There is no option model.cpu_kernels. Use cpu_kernels, which also applies to encoders."
            )
        return model

    @field_validator("seeds", mode="before")
    @classmethod
    def _wrap_single_seed(cls, seeds: object) -> object:
        return [seeds] if isinstance(seeds, int) else seeds

    @field_validator("seeds")
    @classmethod
    def _check_unique_seeds(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a repeated seed would understate the spread, so list each once")
        return sorted(seeds)
