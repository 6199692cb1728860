import pytest

from cds.grading.extraction import extract_last_boxed


@pytest.mark.parametrize(
    ("text", "boxed"),
    [
        (r"\boxed{1} then \boxed{\frac{2}{3}}.", r"\frac{2}{3}"),
        (r"\boxed{4} so \boxed{4}", "4"),
        (r"$\boxed 7$", "7"),
        (r"\boxed {\{1\}}", r"\{1\}"),
        (r"\boxed{12", None),
        (r"\boxed{}", None),
        (r"\boxed", None),
        ("no box", None),
    ],
)
def test_last_box_is_extracted(text, boxed):
    assert extract_last_boxed(text) == boxed
