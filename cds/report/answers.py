"""The sentences that open a report: which run won, and at what cost."""

from dataclasses import dataclass

from cds.report.comparisons import Group
from cds.report.results import Result


@dataclass(frozen=True)
class Answer:
    """Each of `findings` is a term and its text."""

    heading: str
    findings: list[tuple[str, str]]


def create_answer(group: Group) -> Answer:
    best, tied = group.best, group.tied_with_best
    summary = f"{best.label}: {best.primary_metric} {best.mean_score:.2f}{_format_cost(best)}."
    if len(group.results) == 1:
        findings = [("Only run", summary)]
    elif not tied:
        findings = [("Best", f"{summary} It is significantly better than every other run.")]
    else:
        names = "; ".join(f"{result.label} ({result.mean_score:.2f})" for result in tied)
        findings = [("Best", summary), ("Not significantly worse", f"{names}.")]
        cheapest = group.cheapest
        if cheapest:
            findings.append(("Cheapest of these", f"{cheapest.label}{_format_cost(cheapest)}."))
    return Answer(group.heading, findings + _describe_single_draws(group) + _describe_vote(group))


def _format_cost(result: Result) -> str:
    tokens = result.tokens_per_question
    return "" if tokens is None else f", {tokens:,.0f} tokens per question"


def _describe_single_draws(group: Group) -> list[tuple[str, str]]:
    names = "; ".join(
        result.label
        for result in group.results
        if result.primary_scores.has_seed_effect and len(result.primary_scores.seeds) == 1
    )
    if not names or len(group.results) == 1:
        return []
    advice = "One seed is one draw of a shared set of demonstrations. Use seeds=[0,1,2] or more."
    return [("Not tested", f"{names}. {advice}")]


def _describe_vote(group: Group) -> list[tuple[str, str]]:
    votes = {
        result: result.observations.labels.vote_accuracy
        for result in group.results
        if result.observations.labels and result.observations.labels.vote_accuracy is not None
    }
    if not votes:
        return []
    voter = max(votes, key=votes.__getitem__)
    text = f"The majority label of the demonstrations of {voter.label}: accuracy {votes[voter]:.2f}"
    model_accuracy = max(
        r.observations.labels.accuracy for r in group.results if r.observations.labels
    )
    if round(votes[voter], 2) > round(model_accuracy, 2):
        text += f", above the model's best of {model_accuracy:.2f}"
    return [("With no model", f"{text}.")]
