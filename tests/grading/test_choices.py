import pytest

from tests.grading.replies import grade_reply


@pytest.mark.parametrize(
    ("line", "letter"),
    [
        *[
            (line, "B")
            for line in ("B", "(b)", "**B**.", "B) ice", "The answer is B", "Ice.", r"$\boxed{B}$")
        ],
        ("A cloud", "C"),
        *[(line, None) for line in ("A or B", "(A) (B)", "E", "A guess", "", "water")],
    ],
)
def test_answer_line_matches_at_most_one_choice(line, letter):
    assert (
        grade_reply("choice", "A", line, choices=["steam", "ice", "a cloud", "rain"]).prediction
        == letter
    )
