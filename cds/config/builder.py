"""Build the components that a config names, for both the command line and the Python API."""

import inspect
import json
from pkgutil import resolve_name
from typing import Any

from cds.config.schema import ComponentConfig, SelectionConfig
from cds.errors import UserError
from cds.selection.demonstrations import PrefixSelector, Strategy
from cds.selection.order import AsSelected, ByDifficulty, MostSimilarLast, Order
from cds.selection.retrievers import Similarity
from cds.selection.selectors import TopK
from cds.types import Comparer, Record
from cds.validation import call_validated


class ComponentBuilder:
    """Equal settings give one instance, so a selector and an order share their measurer or encoder.

    Each of `dependencies` is passed to the constructors that have a parameter of its name.
    """

    def __init__(self, **dependencies: object) -> None:
        self._dependencies = dependencies
        self._instances: dict[str, object] = {}

    def register_instance(self, config: ComponentConfig, instance: object) -> None:
        """`instance` is used wherever `config` occurs."""
        self._instances[_serialize_node(config)] = instance

    def build_component(self, key: str, config: ComponentConfig, **arguments: object) -> Any:
        settings = _serialize_node(config)
        if settings not in self._instances:
            self._instances[settings] = self._instantiate_node(key, config.node, arguments)
        return self._instances[settings]

    def build_strategy(self, config: SelectionConfig) -> Strategy:
        # Invalid settings are errors even if this selector ignores them.
        measurer = self.build_component("measurer", config.measurer)
        retriever = self.build_component("retriever", config.retriever)
        order: Order | None = None
        if config.order == "most_similar_last":
            if not isinstance(retriever, Comparer):
                raise UserError(
                    "order=most_similar_last needs a retriever with a `similarities` method, such "
                    "as retriever=similarity, sentence or bm25."
                )
            order = MostSimilarLast(retriever)
        elif config.order == "as_selected":
            order = AsSelected()
        elif config.order != "shuffled":
            order = ByDifficulty(measurer, hardest_first=config.order == "hard_to_easy")
        used_measurer = (
            self.build_component("measurer", config.used_measurer) if config.used_measurer else None
        )
        selector = self.build_component("selector", config.selector)
        if config.k and isinstance(selector, PrefixSelector):
            selector.get_prefix_length(config.k)  # Validates k.
        drops_longest = _is_papers_kate(selector) and config.max_prompt_tokens is None
        return Strategy(selector, order, used_measurer, drops_longest)

    def _instantiate_node(self, key: str, node: Record, arguments: dict[str, object]) -> object:
        try:
            target = resolve_name(node["_target_"])
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(
                f"Cannot import {node['_target_']}, which {key} names. Install its package."
            ) from error
        for name, value in node.items():
            if isinstance(value, dict) and "_target_" in value:
                arguments[name] = self.build_component(
                    f"{key}.{name}", ComponentConfig.model_validate(value)
                )

        unset_parameters = inspect.signature(target).parameters.keys() - node.keys()
        if "solver" in unset_parameters and "solver" not in self._dependencies:
            raise UserError(
                f"This {key} needs a language model, so it works only on the command line."
            )
        if "question_scorer" in unset_parameters - self._dependencies.keys():
            raise UserError(f"This {key} needs a language model. Pass its Hub id as `model`.")
        arguments |= {
            name: value for name, value in self._dependencies.items() if name in unset_parameters
        }
        settings = {
            name: value
            for name, value in node.items()
            if name != "_target_" and name not in arguments
        }
        return call_validated(target, key, settings, **arguments)


def _serialize_node(config: ComponentConfig) -> str:
    return json.dumps(config.node, sort_keys=True, default=str)


def _is_papers_kate(selector: object) -> bool:
    """Uniform and CDS, the paper's other selectors, do not rank their demonstrations."""
    retriever = selector.retriever if isinstance(selector, TopK) else None
    return isinstance(retriever, Similarity) and retriever.vectors == "cls"
