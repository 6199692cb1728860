import pytest

from cds.grading.labels import group_spellings
from tests.grading.replies import grade_reply


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("**Spam**.", "spam"),
        ("not spam", "not spam"),
        ("spam, clearly", "spam"),
        ("spam or ham", None),
        ("spammy", None),
    ],
)
def test_answer_line_matches_at_most_one_label(line, label):
    assert grade_reply("label", "ham", line, labels=["ham", "not spam", "spam"]).prediction == label


def test_labels_differ_by_symbols_and_not_by_capitalization():
    groups = group_spellings(["A", "A*", "C", "C++", "mW", "MW", "Yes", "yes.", "YES"])
    assert sorted(groups) == [["A"], ["A*"], ["C"], ["C++"], ["MW"], ["YES", "Yes", "yes."], ["mW"]]
    labels = ["A", "A*", "MW", "mW"]
    for gold in labels:
        for reply in labels:
            for text in (reply, f"**{reply}**", f"The answer is {reply}."):
                assert grade_reply("label", gold, text, labels=labels).correct == (gold == reply), (
                    text
                )
