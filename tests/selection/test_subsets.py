from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from cds.selection.subsets import deduplicate_candidates, sample_stratified
from cds.types import Example
from tests.helpers import create_example


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.integers(1, 3)), max_size=40),
    st.integers(1, 40),
)
def test_a_larger_sample_contains_a_smaller_one_in_any_row_order(strata, limit):
    examples = [
        create_example(index, difficulty, subject=subject)
        for index, (subject, difficulty) in enumerate(strata)
    ]
    smaller = sample_stratified(examples, limit)
    larger = sample_stratified(examples[::-1], limit + 1)
    assert len(smaller) == min(limit, len(examples))
    assert all(item in larger for item in smaller)


def test_a_sample_is_stratified_by_subject_and_difficulty():
    examples = [
        create_example(index, 1 + index % 5, subject="common" if index < 800 else "rare")
        for index in range(1000)
    ]
    sampled = sample_stratified(examples, 10)
    assert Counter(item.metadata["subject"] for item in sampled) == {"common": 8, "rare": 2}
    assert Counter(item.metadata["difficulty"] for item in sampled) == dict.fromkeys(range(1, 6), 2)


def test_similar_texts_with_different_answers_are_both_candidates():
    rows = [("1 1/2", "1.5"), ("11/2", "5.5"), ("11 / 2", "5.5")]
    examples = [Example(str(index), text, "", answer) for index, (text, answer) in enumerate(rows)]
    assert deduplicate_candidates(examples) == examples[:2]
