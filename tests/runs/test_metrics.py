import pytest

from cds.runs.metrics import compute_metrics
from tests.report.records import create_sample


def create_graded_sample(seed, index, is_correct, **changes):
    subject = "small" if index < 46 else "large"
    return create_sample(
        seed, str(index), {"accuracy": float(is_correct)}, subject=subject, **changes
    )


def test_the_std_is_the_papers_and_the_mean_is_over_questions():
    samples = [
        create_graded_sample(seed, index, index < correct_count)
        for seed, correct_count in enumerate([11, 11, 12])
        for index in range(546)
    ]
    metrics = compute_metrics(samples)
    assert "{0.mean:.2f}±{0.std:.2f}".format(metrics.scores["accuracy"]) == "2.08±0.09"
    assert metrics.by_subject["small"].scores["accuracy"].per_seed["2"] == pytest.approx(
        100 * 12 / 46
    )
    assert metrics.by_subject["large"].scores["accuracy"].mean == 0


def test_failures_are_counted_and_an_unknown_count_is_not_zero():
    changes = {
        "prediction": None,
        "finish_reason": "length",
        "dropped": ["a", "b"],
        "prompt_tokens": None,
    }
    metrics = compute_metrics(
        [create_graded_sample(0, 0, True), create_graded_sample(0, 1, False, **changes)]
    )
    fields = (
        "unparsed",
        "hit_length_limit",
        "lost_demonstrations",
        "dropped_demonstrations",
        "prompt_tokens",
    )
    assert [getattr(metrics, field) for field in fields] == [1, 1, 1, 2, None]
