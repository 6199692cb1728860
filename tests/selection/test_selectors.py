from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.errors import UserError
from cds.selection.demonstrations import Strategy
from cds.selection.measurers import Annotated
from cds.selection.order import ByDifficulty
from cds.selection.retrievers import Random
from cds.selection.selectors import Curriculum, TopK
from cds.selection.subsets import deduplicate_candidates
from tests.helpers import create_example

POOL = [create_example(f"{number:02}", difficulty=1 + number % 5) for number in range(50)]
QUESTIONS = [create_example(f"q{number}") for number in range(400)]
UNIFORM, CDS = TopK(Random()), Curriculum(Annotated(), Random())


class NumericIdRetriever:
    """Ranks by the numeric distance between ids."""

    def retrieve(self, queries, candidates, n, seed):
        return [
            sorted(
                range(len(candidates)),
                key=lambda index: abs(int(candidates[index].id) - int(query.id)),
            )[:n]
            for query in queries
        ]


def select_cases(selector, questions, pool, k, seeds, order=None):
    return Strategy(selector, order).select_cases(questions, pool, k, seeds)


def get_ids(examples):
    return [item.id for item in examples]


def get_difficulties(examples):
    return [item.metadata["difficulty"] for item in examples]


def test_kate_takes_the_nearest_of_all_and_cds_the_nearest_of_each_level():
    pool = [create_example(f"{number:02}", difficulty=number // 10) for number in range(30)]
    assert get_ids(TopK(NumericIdRetriever()).select([create_example(3)], pool, 3, 0)[0]) == [
        "03",
        "02",
        "04",
    ]
    curriculum = Curriculum(Annotated(), NumericIdRetriever())
    assert get_ids(curriculum.select([create_example(3)], pool, 3, 0)[0]) == ["03", "10", "20"]


@pytest.mark.parametrize("selector", [UNIFORM, CDS])
def test_random_selection_is_uniform_over_the_pool(selector):
    counts = Counter(
        selected.id
        for selection in selector.select(QUESTIONS, POOL, 5, 0)
        for selected in selection
    )
    chi_squared = sum((counts[item.id] - 40) ** 2 / 40 for item in POOL)
    assert chi_squared < 85  # the 99.9th percentile at 49 degrees of freedom


def test_samples_from_different_partitions_are_independent():
    pairs = {
        (int(selection[0].id) // 5, int(selection[1].id) // 5)
        for selection in CDS.select(QUESTIONS, POOL, 5, 0)
    }
    assert len(pairs) > 90


@pytest.mark.parametrize("selector", [UNIFORM, CDS])
def test_a_prompt_depends_on_the_seed_and_not_on_the_other_questions(selector):
    all_cases = select_cases(selector, QUESTIONS[:20], POOL, 5, [0, 1])
    assert select_cases(selector, QUESTIONS[7:8], POOL, 5, [1]) == [all_cases[27]]
    assert all_cases[7].demonstrations != all_cases[27].demonstrations


@given(
    st.lists(st.integers(1, 4), min_size=2, max_size=25),
    st.integers(1, 9),
    st.integers(0, 9),
    st.booleans(),
)
def test_a_question_in_the_pool_is_never_its_own_demonstration(
    difficulties, k, seed, use_curriculum
):
    pool = [
        create_example(f"{index:02}", difficulty) for index, difficulty in enumerate(difficulties)
    ]
    duplicates = [
        create_example(f"copy{item.id}", question=f" {item.question.upper().replace(' ', '  ')}\n")
        for item in pool
    ]
    k = min(k, len(pool) - 1)
    cases = select_cases(CDS if use_curriculum else UNIFORM, duplicates, pool, k, [seed])
    for original, case in zip(pool, cases, strict=True):
        assert original not in case.demonstrations
        assert len(set(get_ids(case.demonstrations))) == k


def test_with_fewer_levels_than_k_selection_is_round_robin():
    pool = [
        create_example(f"{index:02}", level)
        for index, level in enumerate([1] + [2] * 9 + [3] * 9 + [None] * 9)
    ]
    for selection in CDS.select(QUESTIONS[:20], pool, 7, 0):
        assert Counter(get_difficulties(selection)) == {1: 1, 2: 3, 3: 3}


def test_ordering_permutes_the_selection():
    shuffled = select_cases(CDS, QUESTIONS, POOL, 5, [0])
    assert len({tuple(get_difficulties(case.demonstrations)) for case in shuffled}) > 100
    ordered = select_cases(CDS, QUESTIONS, POOL, 5, [0], ByDifficulty(Annotated()))
    for shuffled_case, ordered_case in zip(shuffled, ordered, strict=True):
        assert get_difficulties(ordered_case.demonstrations) == [1, 2, 3, 4, 5]
        assert set(get_ids(shuffled_case.demonstrations)) == set(
            get_ids(ordered_case.demonstrations)
        )


def test_duplicate_questions_are_removed():
    assert get_ids(
        deduplicate_candidates(
            [
                create_example("b", question="What  is 1?"),
                create_example("a", question="what is 1?"),
            ]
        )
    ) == ["a"]


@pytest.mark.parametrize("selector", [UNIFORM, CDS])
def test_a_question_with_two_difficulties_is_in_both_partitions_but_once_in_a_prompt(selector):
    pool = deduplicate_candidates(
        [
            create_example(f"{level}{name}", level, question=name)
            for level in (1, 2, 3)
            for name in "abc"
        ]
    )
    assert len(pool) == 9
    for case in select_cases(selector, QUESTIONS[:50], pool, 3, [0]):
        assert sorted(item.question for item in case.demonstrations) == ["a", "b", "c"]
        assert selector is UNIFORM or sorted(get_difficulties(case.demonstrations)) == [1, 2, 3]


def test_a_selector_that_leaks_the_question_is_rejected():
    class LeakingSelector:
        def select(self, queries, pool, k, seed):
            return [[query] for query in queries]

    with pytest.raises(UserError, match="itself"):
        select_cases(LeakingSelector(), POOL[:1], POOL, 1, [0])


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (POOL[:4], "pool has 4"),
        (POOL[:5], "found 4 demonstrations"),
        ([*POOL[:2], *QUESTIONS[:9]], "known difficulty"),
    ],
)
def test_an_undersized_pool_raises_an_error(pool, message):
    with pytest.raises(UserError, match=message):
        select_cases(CDS, POOL[:1], pool, 5, [0])
