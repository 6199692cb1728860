"""For label tasks: what the demonstrations' labels achieve with no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, multimode

from cds.errors import UserError
from cds.grading.labels import find_label
from cds.runs.directory import Run
from cds.runs.metrics import compute_macro_f1, group_by
from cds.runs.records import Sample
from cds.types import Example

type LabelsByExample = Mapping[tuple[str, str], list[str]]
"""Each example's accepted labels in the grader's spelling, by its role and id."""


@dataclass(frozen=True)
class LabelSummary:
    """In percent. `coverage` and `vote_accuracy` are None without known demonstrations."""

    accuracy: float
    macro_f1: float
    coverage: float | None
    vote_accuracy: float | None


def summarize_labels(run: Run, samples: Sequence[Sample]) -> LabelSummary | None:
    """Returns None for other tasks, and if examples.jsonl is unreadable or incomplete."""
    try:
        first_example = next(run.read_examples(), None)
        if first_example is None or first_example.metadata.get("answer_type") != "label":
            return None
        labels = _read_labels(run)
    except UserError:
        return None
    right_labels, shown_labels = [], []
    for sample in samples:
        keys = [("demonstration", name) for name in sample.demonstrations or []]
        if not all(key in labels for key in [("question", sample.id), *keys]):
            return None
        right_labels.append(labels["question", sample.id])
        shown_labels.append([labels[key][0] for key in keys])

    accuracy = 100 * fmean(sample.correct for sample in samples)
    stored_f1 = run.metrics.macro_f1
    macro_f1 = stored_f1.mean if stored_f1 else _recompute_macro_f1(samples, labels)
    if not any(shown_labels):
        return LabelSummary(accuracy, macro_f1, None, None)
    pairs = list(zip(right_labels, shown_labels, strict=True))
    coverage = 100 * fmean(any(label in right for label in shown) for right, shown in pairs)
    vote_accuracy = 100 * fmean(score_majority_vote(right, shown) for right, shown in pairs)
    return LabelSummary(accuracy, macro_f1, coverage, vote_accuracy)


def score_majority_vote(right_labels: Sequence[str], shown_labels: Sequence[str]) -> float:
    """Returns the probability that the vote is right, if ties are broken uniformly at random."""
    winners = multimode(shown_labels)
    return fmean(label in right_labels for label in winners) if winners else 0.0


def _read_labels(run: Run) -> LabelsByExample:
    labels: dict[tuple[str, str], list[str]] = {}
    for record in run.read_examples():
        example = Example(record.id, record.question, "", record.answer, record.metadata)
        names = record.metadata.get("labels") or []
        labels[record.role, record.id] = [
            find_label(answer, names) or answer for answer in example.accepted_answers
        ]
    return labels


def _recompute_macro_f1(samples: Sequence[Sample], labels: LabelsByExample) -> float:
    """For a run that did not store it. Its own verdicts decide which predictions are right."""

    def get_pair(sample: Sample) -> tuple[str, str | None]:
        gold = labels["question", sample.id][0]
        return gold, gold if sample.correct else sample.prediction

    by_seed = group_by(samples, lambda sample: sample.seed).values()
    return 100 * fmean(compute_macro_f1(list(map(get_pair, own))) for own in by_seed)
