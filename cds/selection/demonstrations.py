"""Run a selector for every seed, validate its demonstrations, and order them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from cds.errors import UserError
from cds.selection.order import AsSelected, Order, shuffle_demonstrations
from cds.selection.pool import Pool, ensure_pool, get_or_compute, get_source
from cds.selection.selectors import Curriculum
from cds.selection.subsets import deduplicate_by_question
from cds.types import Example, Measurer, Selector


@runtime_checkable
class RankingSelector(Protocol):
    def get_drop_order(self, k: int) -> Sequence[int] | None:
        """Returns the indices into a selection of `k`, least relevant first, or None if unranked."""


@runtime_checkable
class PrefixSelector(Protocol):
    def get_prefix_length(self, k: int) -> int:
        """Returns how many demonstrations at the start of a selection no order may move."""


@dataclass(frozen=True)
class Case:
    """A question under one seed, with its demonstrations in prompt order."""

    seed: int
    question: Example
    demonstrations: Sequence[Example]
    drop_order: Sequence[int] | None = None
    """Indices into `demonstrations`, least relevant first. If None, the longest is dropped first."""


@dataclass(frozen=True)
class Strategy:
    """A selector and an order. Without an `order`, demonstrations are shuffled.

    `measurer` is the instance that `selector` or `order` uses. `drops_longest` ignores the
    selector's ranking when a prompt is truncated.
    """

    selector: Selector
    order: Order | None = None
    measurer: Measurer | None = None
    drops_longest: bool = False

    @property
    def encoder_kernels(self) -> str | None:
        """The kernels that the encoder of `selector`, or else of `order`, has run on.

        None if no encoder has been loaded, as when every embedding was cached.
        """
        for component in (self.selector, self.order):
            retriever = getattr(component, "retriever", None)
            kernels: str | None = getattr(retriever, "encoder_kernels", None)
            if kernels:
                return kernels
        return None

    def select_cases(
        self, questions: Sequence[Example], pool: Sequence[Example], k: int, seeds: Sequence[int]
    ) -> list[Case]:
        if k == 0:
            return [Case(seed, question, ()) for seed in seeds for question in questions]
        if len(pool) < k:
            raise UserError(
                f"k={k} needs at least {k} examples, and the pool has {len(pool)}. Decrease k or increase pool_limit."
            )
        questions, pool = ensure_pool(questions), ensure_pool(pool)
        candidates = pool if isinstance(self.selector, Curriculum) else _deduplicate_pool(pool)
        selector = self.selector
        prefix_length = selector.get_prefix_length(k) if isinstance(selector, PrefixSelector) else 0
        drop_order = self._get_drop_order(k)
        cases = []
        for seed in seeds:
            selections = selector.select(questions, candidates, k, seed)
            for question, selected in zip(questions, selections, strict=True):
                _validate_demonstrations(question, selected, k)
            suffixes = [list(selected)[prefix_length:] for selected in selections]
            if prefix_length < k:
                suffixes = self._order_selections(questions, suffixes, pool, seed)
            for question, selected, suffix in zip(questions, selections, suffixes, strict=True):
                ordered = [*list(selected)[:prefix_length], *suffix]
                indices = drop_order and _find_indices(ordered, selected, drop_order)
                cases.append(Case(seed, question, ordered, indices))
        return cases

    def _get_drop_order(self, k: int) -> Sequence[int] | None:
        if self.drops_longest or not isinstance(self.selector, RankingSelector):
            return None
        drop_order = self.selector.get_drop_order(k)
        if drop_order is not None and sorted(drop_order) != list(range(k)):
            raise UserError(
                f"The selector's get_drop_order({k}) must return each index from 0 to {k - 1} "
                "once, or None."
            )
        return drop_order

    def _order_selections(
        self,
        questions: Sequence[Example],
        selections: list[list[Example]],
        pool: Sequence[Example],
        seed: int,
    ) -> list[list[Example]]:
        if not isinstance(self.order, AsSelected):
            selections = [
                shuffle_demonstrations(demonstrations, question, seed)
                for question, demonstrations in zip(questions, selections, strict=True)
            ]
        if self.order is None:
            return selections
        return list(map(list, self.order.sort_selections(questions, selections, pool)))


def _find_indices(
    ordered: Sequence[Example], selected: Sequence[Example], indices: Sequence[int]
) -> list[int]:
    """Converts `indices` into `selected` to indices into `ordered`."""
    index_by_question = {example.question: index for index, example in enumerate(ordered)}
    return [index_by_question[selected[index].question] for index in indices]


def _deduplicate_pool(pool: Sequence[Example]) -> Sequence[Example]:
    """Only CDS uses a question that occurs at two difficulties. Other selectors get it once."""
    source = get_source(pool)
    unique_pool = get_or_compute(
        pool, _deduplicate_pool, None, lambda: Pool(deduplicate_by_question(pool), source=source)
    )
    return pool if len(unique_pool) == len(pool) else unique_pool


def _validate_demonstrations(question: Example, demonstrations: Sequence[Example], k: int) -> None:
    """A third-party selector may violate the contract, and a leaked answer inflates the score."""
    texts = {example.normalised_question for example in demonstrations}
    if question.normalised_question in texts or len(texts) < len(demonstrations):
        raise UserError(
            f"The selector returned question {question.id} itself, or one example twice, as a "
            "demonstration. Make it skip examples whose normalised_question equals that of the "
            "query or of an earlier demonstration."
        )
    if len(demonstrations) != k:
        raise UserError(
            f"The selector found {len(demonstrations)} demonstrations for question {question.id}, "
            f"not k={k} (a question is never its own demonstration). "
            "Decrease k or increase pool_limit."
        )
