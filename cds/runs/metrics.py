"""Aggregate samples into a run's metrics."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from statistics import fmean, pstdev

from cds.runs.records import GroupMetrics, Metrics, PromptRecord, Sample, ScoreSummary, TokenCost
from cds.types import Record


def compute_metrics(samples: Sequence[Sample]) -> Metrics:
    failures = Counter(
        sample.details["failure"] for sample in samples if sample.details.get("failure")
    )
    return Metrics(
        **_compute_group_metrics(samples).to_dict(),
        **_compute_label_metrics(samples),
        by_subject=_compute_breakdown(samples, "subject"),
        by_difficulty=_compute_breakdown(samples, "difficulty"),
        samples=len(samples),
        samples_per_seed={
            seed: len(group) for seed, group in _split_by_field(samples, "seed").items()
        },
        unparsed=sum(sample.prediction is None for sample in samples),
        hit_length_limit=_sum_if_known(
            [sample.finish_reason for sample in samples], "length".__eq__
        ),
        grader_timed_out=sum(sample.grader_timed_out for sample in samples),
        failures=dict(failures.most_common()),
        completion_tokens=_sum_if_known([sample.completion_tokens for sample in samples], int),
        **_count_prompt_totals(samples),
    )


def compute_token_cost(prompts: Sequence[PromptRecord], max_new_tokens: int) -> TokenCost:
    totals = {
        "prompts": len(prompts),
        "longest_prompt_tokens": max(prompt.prompt_tokens or 0 for prompt in prompts),
        "most_completion_tokens": len(prompts) * max_new_tokens,
    }
    return TokenCost.model_validate(totals | _count_prompt_totals(prompts))


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def compute_macro_f1(pairs: Sequence[tuple[str, str | None]]) -> float:
    """The mean F1 of the labels that occur in `pairs` of gold and predicted label, from 0 to 1.

    An unparsed prediction is a false negative of its gold label.
    """
    gold_counts = Counter(gold for gold, _ in pairs)
    predicted_counts = Counter(predicted for _, predicted in pairs if predicted is not None)
    correct_counts = Counter(gold for gold, predicted in pairs if gold == predicted)
    totals = gold_counts + predicted_counts
    return fmean(2 * correct_counts[label] / total for label, total in totals.items())


def _compute_label_metrics(samples: Sequence[Sample]) -> Record:
    if not all(isinstance(sample.details.get("label"), str) for sample in samples):
        return {}
    per_seed = {
        seed: 100
        * compute_macro_f1([(sample.details["label"], sample.prediction) for sample in group])
        for seed, group in _split_by_field(samples, "seed").items()
    }
    return {"macro_f1": _summarize_seeds(per_seed)}


def _summarize_seeds(per_seed: dict[str, float]) -> ScoreSummary:
    means = per_seed.values()
    return ScoreSummary(mean=fmean(means), std=pstdev(means), per_seed=per_seed)


def _count_prompt_totals(prompts: Sequence[PromptRecord]) -> Record:
    dropped = [prompt.dropped for prompt in prompts]
    return {
        "lost_demonstrations": _sum_if_known(dropped, bool),
        "dropped_demonstrations": _sum_if_known(dropped, len),
        "prompt_tokens": _sum_if_known([prompt.prompt_tokens for prompt in prompts], int),
    }


def _compute_group_metrics(samples: Sequence[Sample]) -> GroupMetrics:
    samples_by_seed = _split_by_field(samples, "seed")
    scores = {}
    for metric in samples[0].scores:
        per_seed = {
            seed: 100 * fmean(sample.scores[metric] for sample in group)
            for seed, group in samples_by_seed.items()
        }
        scores[metric] = _summarize_seeds(per_seed)
    return GroupMetrics(questions=len({sample.id for sample in samples}), **scores)


def _compute_breakdown(samples: Sequence[Sample], field: str) -> dict[str, GroupMetrics]:
    groups = _split_by_field(samples, field)
    unlabelled = [sample for sample in samples if getattr(sample, field) is None]
    if groups and unlabelled:
        groups["unknown"] = unlabelled
    return {label: _compute_group_metrics(group) for label, group in groups.items()}


def _split_by_field(samples: Sequence[Sample], field: str) -> dict[str, list[Sample]]:
    """Groups are sorted by the field's value. Samples whose value is None are omitted."""
    groups = group_by(samples, attrgetter(field))
    return {str(value): groups[value] for value in sorted(groups.keys() - {None})}


def _sum_if_known[Value](
    values: Sequence[Value | None], count: Callable[[Value], int]
) -> int | None:
    """Returns None if any value is unknown, which is different from a total of 0."""
    known = [value for value in values if value is not None]
    return sum(map(count, known)) if len(known) == len(values) else None
