"""Reduce a run's samples to the arrays and counts that a report needs, in one pass."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from cds.errors import UserError
from cds.report.labels import LabelSummary, summarize_labels
from cds.report.statistics import Scores
from cds.runs.directory import Run
from cds.runs.records import Sample

_SHARED_DRAW_ALPHA = 0.001
# A shared demonstration is omitted from the prompt of a question that equals it.
_MIN_SHARED_FRACTION = 0.9
# Fewer questions may share a demonstration by chance, and are never significant anyway.
_MIN_SHARED_COUNT = 5


@dataclass(frozen=True)
class Observations:
    """Questions are sorted by id."""

    scores: Mapping[str, Scores]
    difficulties: np.ndarray
    labels: LabelSummary | None


def read_observations(run: Run) -> Observations:
    samples = list(run.read_samples())
    if len(samples) != run.metrics.samples:
        raise UserError(
            f"samples.jsonl has {len(samples):,} of its {run.metrics.samples:,} samples. "
            "Copy it again, or run its command again."
        )
    difficulties = {sample.id: sample.difficulty for sample in samples}
    question_ids, seeds = sorted(difficulties), sorted({sample.seed for sample in samples})
    rows = np.searchsorted(seeds, [sample.seed for sample in samples])
    column_by_id = {question_id: column for column, question_id in enumerate(question_ids)}
    columns = [column_by_id[sample.id] for sample in samples]
    has_seed_effect = has_shared_draw(samples)

    scores = {}
    for metric in samples[0].scores:
        values = np.full((len(seeds), len(question_ids)), np.nan)
        values[rows, columns] = [100 * sample.scores[metric] for sample in samples]
        if np.isnan(values).any():  # Imported completions may cover other questions in each seed.
            scores[metric] = Scores(np.nanmean(values, axis=0, keepdims=True))
        else:
            scores[metric] = Scores(values, seeds, has_seed_effect)
    sorted_difficulties = np.fromiter(map(difficulties.get, question_ids), dtype=object)
    return Observations(scores, sorted_difficulties, summarize_labels(run, samples))


def has_shared_draw(samples: Sequence[Sample]) -> bool:
    """True if the questions of a seed may share demonstrations that another seed would replace.

    This reads the selected ids and not the selector's name, so it also holds for plug-ins.
    """
    usage_by_seed: dict[int, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        usage_by_seed[sample.seed].update([*(sample.demonstrations or []), *(sample.dropped or [])])
    usages = list(usage_by_seed.values())
    if len(usages) == 1:
        min_count = max(_MIN_SHARED_COUNT, _MIN_SHARED_FRACTION * len(samples))
        return max(usages[0].values(), default=0) >= min_count
    if any(sample.demonstrations is None for sample in samples):
        return True
    return _depends_on_seed(usages)


def _depends_on_seed(usages: Sequence[Counter[str]]) -> bool:
    """Pearson's chi-squared test that every seed uses each demonstration equally often."""
    ids = sorted(set().union(*usages))
    counts = np.array([[usage[name] for name in ids] for usage in usages if usage])
    if len(ids) < 2 or len(counts) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = (np.square(counts - expected) / expected).sum()
    return bool(special.chdtrc((len(counts) - 1) * (len(ids) - 1), statistic) < _SHARED_DRAW_ALPHA)
