"""Select demonstrations in your own program, with the same results as the command line."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import yaml
from omegaconf import OmegaConf

from cds.config.builder import ComponentBuilder
from cds.config.schema import ComponentConfig, SelectionConfig
from cds.defaults import CACHE_DIR, CONF_DIR, load_primary_config
from cds.errors import UserError
from cds.generation.local import Local
from cds.generation.model import Model
from cds.pipeline.question_loss import ModelQuestionScorer
from cds.selection.pool import Pool
from cds.selection.subsets import deduplicate_candidates
from cds.tasks.custom.columns import Columns
from cds.tasks.custom.duplicates import reconcile_duplicates
from cds.tasks.tables.cells import normalize_column_name
from cds.tasks.tables.hub import read_dataset_rows
from cds.tasks.tables.limits import check_size
from cds.tasks.tables.rows import ColumnSpec, Row, attach_locations, select_record_columns
from cds.types import Completion, Measurer, OrderName, Record, Request, Retriever, Selector
from cds.validation import call_validated, translate_validation_errors

_METHOD_BY_GROUP = {"selector": "select", "retriever": "retrieve", "measurer": "measure"}

type Question = str | Mapping[str, object]
type TokenCounter = Callable[[list[Record], Question], int]
"""Returns the token count of the caller's prompt for these examples and this question."""


class Demonstrations:
    """A pool of solved examples, and a selector over it.

    `examples` is a list of dicts, a DataFrame or a `datasets.Dataset`. `columns` name its columns as `dataset=custom`
    does, such as `question="text"`. `options` are other overrides, such as `{"retriever.encoder": ...}`.
    `selector`, `retriever` and `measurer` are names or instances. `model` is for `selector="cone"`, and
    `count_tokens` for `max_prompt_tokens`.
    """

    def __init__(
        self,
        examples: Iterable[Any],
        selector: str | Selector = "cds",
        retriever: str | Retriever | None = None,
        measurer: str | Measurer = "annotated",
        k: int = 5,
        order: OrderName = "shuffled",
        seed: int = 0,
        options: Mapping[str, object] | None = None,
        *,
        model: str | None = None,
        max_prompt_tokens: int | None = None,
        count_tokens: TokenCounter | None = None,
        **columns: object,
    ) -> None:
        groups = {"selector": selector, "retriever": retriever, "measurer": measurer}
        settings = {"k": k, "order": order, "max_prompt_tokens": max_prompt_tokens}
        config = _compose_config(groups, settings | dict(options or {}))
        if (config.max_prompt_tokens is None) != (count_tokens is None):
            raise UserError("Pass max_prompt_tokens and count_tokens together, or neither.")
        self._columns = call_validated(Columns, "columns", columns)
        dependencies: dict[str, object] = {"cpu_kernels": config.cpu_kernels}
        if model:
            dependencies["question_scorer"] = _create_question_scorer(
                Model(model, cpu_kernels=config.cpu_kernels), bool(self._columns.solution)
            )
        builder = ComponentBuilder(**dependencies)
        for group, choice in groups.items():
            if not isinstance(choice, str | None):
                builder.register_instance(getattr(config, group), choice)
        self._strategy = builder.build_strategy(config)
        self._k, self._seed = config.k, seed
        self._max_prompt_tokens, self._count_tokens = config.max_prompt_tokens, count_tokens
        self._records_by_location: dict[str, Record] = {}
        self._rows: list[Row] = []
        self.add(examples)

    def add(self, examples: Iterable[Any]) -> None:
        """The next `select` partitions and indexes the pool again, so add examples in batches."""
        source = f"examples ({len(self._rows)} added before)" if self._rows else "examples"
        records_by_location, added_rows = _read_examples(
            source, examples, self._columns.column_spec
        )
        check_size(source, row_count=len(self._rows) + len(added_rows))
        rows = [*self._rows, *added_rows]
        parsed = reconcile_duplicates(rows, self._columns.build_examples(rows))
        self._pool = Pool(deduplicate_candidates(list(parsed.values())))
        self._rows = rows
        self._records_by_location |= records_by_location
        locations = {id(example): location for location, example in parsed.items()}
        self._location_by_id = {example.id: locations[id(example)] for example in self._pool}

    def select(self, question: Question) -> list[Record]:
        """Returns copies of the selected examples, in prompt order.

        `question` is the question's text, or a row with the pool's columns.
        """
        row = (
            {self._columns.column_spec.required[0]: question}
            if isinstance(question, str)
            else question
        )
        query = self._columns.build_query(
            "The input", {normalize_column_name(name): value for name, value in row.items()}
        )
        [case] = self._strategy.select_cases(
            Pool([query], transient=True), self._pool, self._k, [self._seed]
        )
        if any(example.id not in self._location_by_id for example in case.demonstrations):
            raise UserError("The selector returned an example that is not in the pool.")
        locations = [self._location_by_id[example.id] for example in case.demonstrations]
        records = [dict(self._records_by_location[location]) for location in locations]
        return self._truncate_records(records, question, case.drop_order)

    def _truncate_records(
        self, records: list[Record], question: Question, drop_order: Sequence[int] | None
    ) -> list[Record]:
        count_tokens, budget = self._count_tokens, self._max_prompt_tokens
        if count_tokens is None or budget is None or count_tokens(records, question) <= budget:
            return records
        if drop_order is None:
            lengths = [count_tokens([record], question) for record in records]
            drop_order = sorted(range(len(records)), key=lambda index: -lengths[index])

        def drop_records(drop_count: int) -> list[Record]:
            return [records[index] for index in sorted(drop_order[drop_count:])]

        drop_count = bisect_left(
            range(len(records) + 1),
            True,
            key=lambda count: count_tokens(drop_records(count), question) <= budget,
        )
        if drop_count > len(records):
            raise UserError(
                f"The question has {count_tokens([], question)} tokens without demonstrations. "
                f"Increase max_prompt_tokens={budget}."
            )
        return drop_records(drop_count)


def _read_examples(
    source: str, examples: Any, columns: ColumnSpec
) -> tuple[dict[str, Record], list[Row]]:
    """Returns the original records by source location, and their parsed rows."""
    if isinstance(examples, str | Mapping) or not isinstance(examples, Iterable):
        raise UserError(
            "Give the examples as a list of dicts, a DataFrame or one split of a datasets.Dataset."
        )
    if hasattr(examples, "iloc") and hasattr(examples, "to_dict"):
        examples = examples.to_dict("records")
    records = list(attach_locations(source, examples))
    is_dataset = hasattr(examples, "features")
    rows = (
        read_dataset_rows(source, examples, columns)
        if is_dataset
        else select_record_columns(source, records, columns)
    )
    parsed_rows = list(rows)
    return {location: dict(record) for location, record in records}, parsed_rows


def _create_question_scorer(model: Model, has_solutions: bool) -> ModelQuestionScorer:
    """It uses the default template of `dataset=custom`, and caches nothing on disk."""
    backend = Local(model)

    def complete_requests(requests: Sequence[Request]) -> list[Completion]:
        completions = dict(backend.generate(requests))
        return [completions[index] for index in range(len(requests))]

    settings = yaml.safe_load((CONF_DIR / "dataset/template/worked.yaml").read_bytes())
    if not has_solutions:
        question = settings["question"].replace("Solution", "Answer")
        settings |= {"question": question, "response": " {answer}", "answer_header": ""}
    template = ComponentBuilder().build_component("template", ComponentConfig(**settings))
    return ModelQuestionScorer(template.render_prompt, model, complete_requests)


def _compose_config(
    groups: Mapping[str, object], overrides: Mapping[str, object]
) -> SelectionConfig:
    """Reads the command line's config files, so that both have the same defaults."""
    config = OmegaConf.create(
        {"cache_dir": CACHE_DIR, "cpu_kernels": load_primary_config()["cpu_kernels"]}
    )
    default_retriever = "similarity"
    for group, choice in groups.items():
        if group == "retriever" and choice is None:
            choice = default_retriever
        node = _load_node(group, choice)
        for entry in node.pop("defaults", []):
            if isinstance(entry, dict):
                default_retriever = entry["override /retriever"]
        config[group] = node.get(group, node)  # A file with defaults is in the global package.
    for key, value in overrides.items():
        group = key.partition(".")[0]
        if not isinstance(groups.get(group), str | None):
            raise UserError(f"The option {key} cannot apply to a {group} instance. Remove it.")
        OmegaConf.update(config, key, value, merge=False)
    with translate_validation_errors():
        return SelectionConfig.model_validate(OmegaConf.to_container(config, resolve=True))


def _load_node(group: str, choice: object) -> Record:
    """An instance gets a placeholder node, which `ComponentBuilder.register_instance` resolves."""
    if not isinstance(choice, str):
        method = _METHOD_BY_GROUP[group]
        if isinstance(choice, type) or not callable(getattr(choice, method, None)):
            raise UserError(
                f"{group}={choice!r} is neither a name nor an instance with a `{method}` method."
            )
        return {"_target_": f"instance.{group}"}
    paths = {path.stem: path for path in sorted((CONF_DIR / group).glob("*.yaml"))}
    if choice not in paths:
        raise UserError(f"There is no {group} called {choice}. Choose one of: {', '.join(paths)}.")
    node: Record = yaml.safe_load(paths[choice].read_bytes())
    return node
