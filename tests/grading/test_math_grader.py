from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.grading.math.grader import MathGrader
from tests.grading.replies import grade_reply

EQUIVALENT = [
    (r"\frac{3}{8}", "0.375"),
    (r"\dfrac38", "$6/16$"),
    (r"2\frac{1}{4}", "9/4"),
    (r"3\sqrt{5}", r"\sqrt{45}"),
    (r"\frac{1}{9}", r"0.\overline{1}"),
    (r"41,\!500", "41500"),
    ("7200", "7,200"),
    (r"35\%", "35"),
    (r"35\%", "0.35"),
    (r"\$6.50", "6.5 dollars"),
    (r"72^\circ", "72 degrees"),
    (r"14\text{ cm}^2", "14"),
    ("31", "31 years old"),
    ("8", "The answer is 8."),
    ("8", "x = 8"),
    ("8", r"$\boxed{8}$"),
    ("(x+2)(x-5)", "x^2 - 3x - 10"),
    ("3-4i", "-4i + 3"),
    ("-1, 6", "6, -1"),
    (r"[2,\infty)", r"\left[ 2, \infty \right)"),
    (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", r"\begin{bmatrix} 0.5 \\ 3 \end{bmatrix}"),
    (r"\text{(D)}", "D"),
    (r"\text{(D)}", "(D) 2x = 7"),
    (r"\text{Tuesday}", "tuesday"),
    (r"7:45\text{ p.m.}", "7:45 PM"),
    ("213_5", "213"),
]
DIFFERENT = [
    (r"\frac{1}{2^{99}}", r"\frac{1}{2^{98}}"),
    (r"\frac{2}{3}", "0.666667"),
    (r"\pi", "3.14159265"),
    ("6:20", "3:10"),
    (r"7:45\text{ p.m.}", "7:45 a.m."),
    ("213_5", "213_6"),
    ("(1,4)", "(4,1)"),
    ("[1,4)", "(1,4)"),
    ("-1, 6", "6"),
    ("6", "6 or 7"),
    ("6", "6 million"),
    ("6", "6x"),
    ("6", "-6"),
    ("12", "1 2"),
    (r"\text{team}", "meat"),
    (r"\text{(D)}", "(C) or (D)"),
    ("5", r"\frac{"),
]


@pytest.fixture(scope="module")
def grader():
    return MathGrader()


@pytest.mark.parametrize(("gold", "answer"), EQUIVALENT + DIFFERENT)
def test_values_are_compared(gold, answer):
    assert grade_reply("math", gold, answer).correct == ((gold, answer) in EQUIVALENT)


@given(
    st.fractions(max_denominator=40, min_value=-50, max_value=50),
    st.integers(2, 5),
    st.integers(-1, 1),
)
def test_fractions_agree_with_exact_arithmetic(grader, value, factor, error):
    numerator, denominator = value.numerator * factor + error, value.denominator * factor
    score = grader.score_prediction(
        rf"\frac{{{value.numerator}}}{{{value.denominator}}}", f"{numerator}/{denominator}"
    )
    assert score.correct == (Fraction(numerator, denominator) == value)


@given(
    st.lists(
        st.sampled_from([*"{}()[]^_$,.:%=/ 12x", r"\frac", r"\boxed", r"\sqrt", "\\"]), max_size=12
    )
)
def test_malformed_latex_is_incorrect(tokens):
    assert not grade_reply("math", "987", r"\boxed{" + "".join(tokens) + "}").correct


def test_exact_match_compares_strings_and_accuracy_compares_values(grader):
    assert grader.score_prediction(r"\frac{1}{4}", r"\dfrac14").metrics == {
        "accuracy": 1,
        "exact_match": 1,
    }
    assert grader.score_prediction(r"\frac{1}{4}", "0.25").metrics == {
        "accuracy": 1,
        "exact_match": 0,
    }


def test_worker_restarts_after_a_timeout():
    grader = MathGrader(timeout_seconds=0.5)
    score = grader.score_prediction("3", "9^{9^{9^{9}}}")
    assert (score.correct, score.timed_out) == (False, True)
    assert grader.score_prediction(r"\frac{1}{2}", "0.5").correct
