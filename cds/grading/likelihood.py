"""`scoring=likelihood`: grade a question by the log-likelihoods of its choices."""

from collections.abc import Sequence

from cds.types import Example, Score

# Increase it when `grade_choices` gives a different `Score`. tests/golden holds each version's verdicts.
GRADER_VERSION = "likelihood=1"


def grade_choices(question: Example, log_likelihoods: Sequence[float]) -> Score:
    """Predicts the most likely choice, in total and per character. The first choice wins a tie."""
    choices = question.metadata["choices"]
    per_character = [
        total / len(choice) for total, choice in zip(log_likelihoods, choices, strict=True)
    ]
    prediction = choices[log_likelihoods.index(max(log_likelihoods))]
    normalised_prediction = choices[per_character.index(max(per_character))]
    metrics = {
        "accuracy": float(prediction in question.accepted_answers),
        "accuracy_normalised": float(normalised_prediction in question.accepted_answers),
    }
    details = {
        "log_likelihoods": list(log_likelihoods),
        "prediction_normalised": normalised_prediction,
    }
    return Score(prediction, prediction in question.accepted_answers, metrics, details=details)
