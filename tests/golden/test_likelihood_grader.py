"""A change to these verdicts needs a new `GRADER_VERSION`, with a new entry here. Existing entries never change."""

from dataclasses import astuple

from cds.grading.likelihood import GRADER_VERSION, grade_choices
from cds.types import Example

CHOICES = ["no", "yes", "it depends"]
CASES = [
    ("yes", [-3.0, -1.0, -9.0]),
    ("it depends", [-2.0, -4.0, -5.0]),
    ("no", [-2.0, -2.0, -30.0]),
    ("yes", [-2.0, -3.0, -10.0]),
]
# The prediction, its correctness, the prediction per character, and `accuracy_normalised`.
VERDICTS = {
    "likelihood=1": [
        ("yes", True, "yes", 1.0),
        ("no", False, "it depends", 1.0),
        ("no", True, "yes", 0.0),
        ("no", False, "no", 0.0),
    ],
}


def test_the_verdicts_are_those_of_the_grader_version():
    for (answer, log_likelihoods), verdict in zip(CASES, VERDICTS[GRADER_VERSION], strict=True):
        prediction, is_correct, normalised_prediction, normalised_accuracy = verdict
        score = grade_choices(
            Example("id", "question", "", answer, {"choices": CHOICES}), log_likelihoods
        )
        metrics = {"accuracy": float(is_correct), "accuracy_normalised": normalised_accuracy}
        details = {
            "log_likelihoods": log_likelihoods,
            "prediction_normalised": normalised_prediction,
        }
        assert astuple(score) == (prediction, is_correct, metrics, False, details)
