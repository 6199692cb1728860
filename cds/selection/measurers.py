"""Difficulty measurers."""

import logging
import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field
lazy from scipy.stats import spearmanr

from cds.errors import UserError
from cds.selection.pool import get_or_compute
from cds.storage.hashing import stable_hash
from cds.types import Difficulty, Example, Measurer, Record, Solver

log = logging.getLogger(__name__)

_STEP_SEPARATOR_PATTERN = re.compile(r"[.!?]\$?\s|[\n。]")
_SYMBOL_PATTERN = re.compile(r"[A-Za-z]+|\S")


def measure_difficulties(
    measurer: Measurer, pool: Sequence[Example]
) -> Sequence[Difficulty | None]:
    values = get_or_compute(pool, measurer, "difficulties", lambda: list(measurer.measure(pool)))
    # NaN is unordered, so sorting would give arbitrary partitions.
    if len(values) != len(pool) or any(value != value for value in values):
        raise UserError(
            "The measurer must return one difficulty for each example. Return None, not NaN, where it is unknown."
        )
    return values


def describe_measurer(
    name: str, measured: Sequence[Difficulty | None], pool: Sequence[Example]
) -> Record:
    """`spearman` is the rank correlation of `measured` with the dataset's difficulty labels."""
    labels = [example.metadata.get("difficulty") for example in pool]
    pairs = [pair for pair in zip(measured, labels, strict=True) if None not in pair]
    if name == "annotated":
        return {"name": name if pairs else "complexity", "labelled": len(pairs), "spearman": None}
    rank_columns = [_compute_dense_ranks(column) for column in zip(*pairs, strict=True)]
    is_defined = rank_columns and all(map(any, rank_columns))  # A constant column is all zeros.
    spearman = float(spearmanr(*rank_columns).statistic) if is_defined else None
    return {"name": name, "labelled": len(pairs), "spearman": spearman}


def _compute_dense_ranks(values: Sequence[Difficulty]) -> list[int]:
    ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return [ranks[value] for value in values]


class Annotated:
    """The dataset's label, such as MATH's level or ARC's grade. Mercury's is refined per level."""

    def measure(self, examples: Sequence[Example]) -> Sequence[Difficulty | None]:
        labels = [
            example.metadata.get("fine_difficulty", example.metadata.get("difficulty"))
            for example in examples
        ]
        if any(label is not None for label in labels):
            return labels
        log.warning("The pool has no difficulty labels, so measurer=complexity is used.")
        return Complexity().measure(examples)


class Complexity:
    """The solution's symbol count, weighted by the question's vocabulary size.

    The exponent was fitted to MATH's test split.
    """

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [_compute_complexity(example) for example in examples]


def _compute_complexity(example: Example) -> float:
    symbol_count = len(_SYMBOL_PATTERN.findall(example.solution or example.question))
    vocabulary = {word for word in example.question.lower().split() if word.isalpha()}
    return float(symbol_count * (1 + len(vocabulary)) ** (2 / 3))


class Length:
    """The solution's character count."""

    def measure(self, examples: Sequence[Example]) -> list[int]:
        return [len(solution) for solution in require_solutions(examples)]


class Steps:
    """The solution's count of sentences or lines."""

    def measure(self, examples: Sequence[Example]) -> list[int]:
        return [_count_steps(solution) for solution in require_solutions(examples)]


def _count_steps(solution: str) -> int:
    return sum(bool(step.strip()) for step in _STEP_SEPARATOR_PATTERN.split(solution))


def require_solutions(
    examples: Sequence[Example],
    setting: str = "This measurer",
    alternative: str = "measurer=complexity",
) -> list[str]:
    if not any(example.solution for example in examples):
        raise UserError(
            f"{setting} needs worked solutions. Set dataset.solution, or use {alternative}."
        )
    return [example.solution for example in examples]


@dataclass(frozen=True)
class Random:
    """The control condition: if CDS scores the same with it, difficulty has no effect."""

    seed: int = 0

    def measure(self, examples: Sequence[Example]) -> list[float]:
        return [stable_hash(self.seed, example.id, "difficulty") / 2**64 for example in examples]


@dataclass(frozen=True)
class Loss:
    """The model's negative log-likelihood of the solution, given only the question."""

    solver: Solver
    per_token: bool = False

    def measure(self, examples: Sequence[Example]) -> list[float]:
        losses = self.solver.losses(examples)
        return [loss / token_count if self.per_token else loss for loss, token_count in losses]


@dataclass(frozen=True)
class FailureRate:
    """The model's error rate over `attempts` prompts, each with `shots` demonstrations."""

    solver: Solver
    attempts: typing.Annotated[int, Field(ge=1, le=100)] = 4
    shots: typing.Annotated[int, Field(ge=1, le=100)] = 2

    def measure(self, examples: Sequence[Example]) -> Sequence[float]:
        return self.solver.failure_rates(examples, self.attempts, self.shots)
