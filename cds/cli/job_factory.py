"""Build a `Job` of plain objects from a validated config."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from cds.config.builder import ComponentBuilder
from cds.config.schema import Config, DatasetConfig
from cds.config.settings import create_labels, extract_settings
from cds.errors import UserError
from cds.generation.local import EngineCache
from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.pipeline.data import DataSource, SplitCache
from cds.pipeline.generation import CachedGenerator
from cds.pipeline.job import Job
from cds.pipeline.prompts import PromptBuilder
from cds.pipeline.question_loss import ModelQuestionScorer
from cds.pipeline.scoring import GenerationScorer, LikelihoodScorer, Scorer
from cds.pipeline.solver import ModelSolver
from cds.selection.demonstrations import Strategy
from cds.types import MultipleChoice, Record, Task

_MAX_CACHED_TASKS = 3


class _ProcessLocal:
    """Unpickles as the receiving process's own instance.

    Launchers and `accelerate launch` pickle their work for every job, and a worker must keep its model between jobs.
    """

    def __reduce__(self) -> tuple[object, tuple[type]]:
        return _get_worker_instance, (type(self),)


@cache
def _get_worker_instance(instance_type: type) -> object:
    return instance_type()


class _ProcessLocalEngineCache(_ProcessLocal, EngineCache):  # type: ignore[misc]
    pass


class JobFactory(_ProcessLocal):
    """The jobs of one factory share their loaded datasets and model."""

    def __init__(self) -> None:
        self._engine_cache = _ProcessLocalEngineCache()
        self._get_splits = lru_cache(_MAX_CACHED_TASKS)(_create_split_cache)

    def create_job(
        self, resolved: Record, config: Config, overrides: Sequence[str], output_dir: Path
    ) -> Job:
        splits = self._get_splits(config.dataset.model_dump_json(by_alias=True))
        task, settings = splits.task, extract_settings(config)
        _check_combination(config, task)
        uses_likelihood = config.scoring == "likelihood"
        train_split, test_split = settings.train_split, settings.test_split
        data = DataSource(
            splits, test_split, train_split, config.limit, config.pool_limit, uses_likelihood
        )

        model = replace(config.model, cpu_kernels=config.cpu_kernels)
        if model.reasoning is None and config.backend.node.get("hosted"):
            model = replace(model, reasoning=True)  # A stand-in says nothing about a hosted model.
        backend_builder = ComponentBuilder(
            engine_cache=self._engine_cache,
            fingerprint_directory=output_dir / "completions" / "servers",
        )
        backend = backend_builder.build_component("backend", config.backend, model=model)
        generator = CachedGenerator(backend, model, output_dir)
        is_default_limit = config.max_new_tokens is None and not uses_likelihood
        prompt_tokenizer = PromptTokenizer(
            model, config.effective_max_new_tokens, is_default_limit, config.max_prompt_tokens
        )
        prompt_builder = PromptBuilder(task, prompt_tokenizer)
        scorer = _create_scorer(config, task, model, prompt_tokenizer)
        solver = ModelSolver(task, model, prompt_builder, generator, scorer)
        question_scorer = ModelQuestionScorer(task.prompt, model, generator.complete_requests)

        def create_strategy() -> Strategy:
            builder = ComponentBuilder(
                solver=solver, question_scorer=question_scorer, cpu_kernels=config.cpu_kernels
            )
            return builder.build_strategy(config)

        create_strategy()  # Validates the selector's settings before any work.
        return Job(
            config=resolved,
            overrides=list(overrides),
            settings=settings,
            labels=create_labels(config),
            task=task,
            data=data,
            create_strategy=create_strategy,
            measurer_name=config.used_measurer.label if config.used_measurer else None,
            k=config.k,
            seeds=config.seeds,
            model=model,
            prompt_builder=prompt_builder,
            generator=generator,
            scorer=scorer,
            completions_path=config.completions and config.completions.expanduser(),
            output_dir=output_dir,
        )


def _create_split_cache(dataset_json: str) -> SplitCache:
    config = DatasetConfig.model_validate_json(dataset_json)
    return SplitCache(ComponentBuilder().build_component("dataset", config))


def _create_scorer(
    config: Config, task: Task, model: Model, prompt_tokenizer: PromptTokenizer
) -> Scorer:
    if config.scoring == "likelihood":
        return LikelihoodScorer(task, prompt_tokenizer)
    dataset = config.dataset
    return GenerationScorer(task, model, prompt_tokenizer, dataset.temperature, dataset.top_p)


def _check_combination(config: Config, task: Task) -> None:
    if config.completions and config.action != "score":
        raise UserError(
            "completions= is read only by action=score. Add action=score, or omit completions."
        )
    if config.k and config.selector.label == "cone" and config.backend.label == "server":
        raise UserError("selector=cone needs the model's logits. Use backend=local.")
    if config.scoring != "likelihood":
        return
    if not isinstance(task, MultipleChoice):
        raise UserError(
            f"scoring=likelihood needs choices or labels, and {config.dataset.label} has neither."
        )
    if config.backend.label == "server" or config.action == "score":
        raise UserError(
            "scoring=likelihood needs the model's logits. Use backend=local and action=evaluate."
        )
