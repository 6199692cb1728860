"""Select the demonstrations for every question and seed."""

from collections.abc import Sequence
from dataclasses import dataclass

from cds.runs.records import MeasurerSummary, PartitionSummary
from cds.selection.demonstrations import Case, Strategy
from cds.selection.measurers import describe_measurer, measure_difficulties
from cds.selection.partitions import describe_partitions
from cds.selection.pool import Pool
from cds.selection.selectors import Curriculum, Hardest
from cds.types import Example


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    demonstrations: list[Example]
    """The examples of the pool that any case uses."""
    measurer: MeasurerSummary | None
    partitions: list[PartitionSummary] | None
    encoder_kernels: str | None
    unplaced_count: int | None
    """The examples of unknown difficulty, if the selector selects by difficulty."""


def select_demonstrations(
    strategy: Strategy,
    questions: Sequence[Example],
    pool: Sequence[Example],
    k: int,
    seeds: Sequence[int],
    measurer_name: str | None,
) -> Selection:
    pool = Pool(pool)  # Its indexes are freed on return.
    cases = strategy.select_cases(questions, pool, k, seeds)
    used_ids = {example.id for case in cases for example in case.demonstrations}
    demonstrations = [example for example in pool if example.id in used_ids]

    measurer, partitions, unplaced_count = None, None, None
    if strategy.measurer and measurer_name:
        measured = measure_difficulties(strategy.measurer, pool)
        measurer = MeasurerSummary(**describe_measurer(measurer_name, measured, pool))
        if isinstance(strategy.selector, Curriculum | Hardest):
            unplaced_count = sum(difficulty is None for difficulty in measured)
        if isinstance(strategy.selector, Curriculum):
            partitions = [PartitionSummary(**fields) for fields in describe_partitions(measured, k)]
    return Selection(
        cases, demonstrations, measurer, partitions, strategy.encoder_kernels, unplaced_count
    )
