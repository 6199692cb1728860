"""Reports group runs by what they evaluated, however their commands were spelt."""

import pytest

from cds.report.collect import collect_results
from cds.report.comparisons import compare_results
from tests.report.records import create_questions, write_run


def write_and_collect(output_dir, *specifications):
    runs = [
        write_run(output_dir, overrides, create_questions(question_count), lambda *_: True)
        for overrides, question_count in specifications
    ]
    return collect_results(runs)[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("limit=50", ""),
        ("limit=6", ""),
        ("limit=6", "limit=50"),
        ("pool_limit=5", "pool_limit=900"),
        ("max_new_tokens=96", ""),
        ("max_new_tokens=7", "dataset.max_new_tokens=7"),
        ("seeds=[2,1,0]", ""),
    ],
)
def test_two_spellings_of_one_evaluation_are_paired(tmp_path, first, second):
    results = write_and_collect(
        tmp_path, (f"selector=cds {first}", 6), (f"selector=uniform {second}", 6)
    )
    assert [result.nondefault_setting for result in results] == ["", ""]
    assert len(compare_results(results)[0].comparisons) == 1


def test_a_limit_with_an_effect_has_its_own_setting(tmp_path):
    results = write_and_collect(
        tmp_path, ("limit=3", 3), ("limit=50", 6), ("limit=3 k=0 pool_limit=9", 3)
    )
    assert [result.nondefault_setting for result in results] == ["", "k=0 limit=3", "limit=3"]


def test_a_whole_dataset_shares_a_table_with_a_limited_one(tmp_path):
    results = write_and_collect(
        tmp_path, ("dataset=math limit=8", 8), ("dataset=arc_challenge limit=8", 6)
    )
    assert [result.nondefault_setting for result in results] == ["limit=8", "limit=8"]
