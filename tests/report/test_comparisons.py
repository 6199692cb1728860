import pytest

from cds.errors import UserError
from cds.report.answers import create_answer
from cds.report.comparison_tables import create_comparisons_table
from tests.report.records import (
    answer_first,
    compare_runs,
    create_questions,
    read_rows,
    write_run,
    write_runs,
)


def read_verdicts(runs, baseline=None):
    rows = read_rows(create_comparisons_table(compare_runs(runs, baseline)))
    return {row["Pair"]: row["Verdict"] for row in rows}


def test_each_run_is_compared_with_the_baselines_and_the_best(tmp_path):
    counts = {"uniform": 50, "kate": 20, "cds": 51, "mmr": 52, "dpp": 80}
    verdicts = read_verdicts(write_runs(tmp_path, {f"selector={s}": n for s, n in counts.items()}))
    assert verdicts["KATE vs Uniform"] == "KATE is worse than Uniform."
    assert verdicts["CDS vs KATE"] == "CDS is better than KATE."
    assert verdicts["CDS vs Uniform"].startswith("Inconclusive: this run could detect ")
    assert verdicts["DPP vs CDS"] == "DPP is better than CDS."
    assert len(verdicts) == 9 and "MMR vs CDS" not in verdicts


def test_kate_is_a_baseline_with_any_retriever(tmp_path):
    counts = {"uniform": 90, "kate": 20, "cds": 50}
    runs = write_runs(tmp_path, {f"selector={s} retriever=bm25": n for s, n in counts.items()})
    assert "CDS, bm25 retrieval vs KATE, bm25 retrieval" in read_verdicts(runs)


@pytest.mark.parametrize(
    ("overrides", "pair"),
    [
        ("k=0", "CDS vs Zero-shot"),
        ("k=10", "CDS, k=10 vs CDS, k=5"),
        ("order=easy_to_hard", "CDS, easy to hard vs CDS"),
        ("seeds=[7,8]", "CDS, seeds=[7,8] vs CDS"),
        ("retriever=bm25", "CDS, bm25 retrieval vs CDS"),
        ("retriever.encoder=t5", "CDS (encoder=t5) vs CDS (encoder=roberta-large)"),
        ("selector=mmr selector.name=cds_plus", "cds_plus vs CDS"),
    ],
)
def test_any_two_runs_on_the_same_questions_are_compared(tmp_path, overrides, pair):
    runs = write_runs(tmp_path, {"selector=cds": 20, overrides: 60})
    [(actual_pair, verdict)] = read_verdicts(runs).items()
    assert actual_pair == pair and not verdict.startswith("Inconclusive")


@pytest.mark.parametrize(
    "difference",
    [
        {"overrides": "limit=9", "questions": create_questions(9)},
        {"overrides": "dataset.template.stop=END"},
        {"overrides": "model.name=elsewhere/SmolLM2-135M"},
        {"dtype": "bfloat16"},
        {"questions": create_questions(10, {"other": 1})},
        {"get_score": lambda *_: {"chrf": 0.5, "accuracy": 0.0}},
    ],
)
def test_other_questions_models_or_protocols_form_separate_groups(tmp_path, difference):
    defaults = {"questions": create_questions(10), "get_score": answer_first(10)}
    overrides = f"selector=uniform {difference.get('overrides', '')}"
    other_run = write_run(tmp_path, **defaults | difference | {"overrides": overrides})
    groups = compare_runs([write_run(tmp_path, "selector=cds", **defaults), other_run])
    assert len({group.heading for group in groups}) == 2
    assert create_comparisons_table(groups) is None


def test_a_null_option_differs_from_a_set_one(tmp_path):
    dataset = "dataset=custom dataset.train=a.csv"
    counts = {dataset: 1, f"{dataset} selector=kate dataset.answer_after=END": 1}
    headings = [group.heading for group in compare_runs(write_runs(tmp_path, counts))]
    assert headings == ["a.csv, SmolLM2-135M, k=5", "a.csv, SmolLM2-135M (answer_after=END), k=5"]


def test_a_named_baseline_replaces_the_default_ones(tmp_path):
    counts = {"uniform": 10, "cds": 90, "mmr": 30, "dpp": 60}
    runs = write_runs(tmp_path, {f"selector={s}": n for s, n in counts.items()})
    expected = {"Uniform vs MMR", "CDS vs MMR", "DPP vs MMR", "CDS vs Uniform", "DPP vs CDS"}
    for name in ("mmr", "MMR", runs[2].record.id, f"{runs[2].directory}/"):
        assert read_verdicts(runs, name).keys() == expected
    with pytest.raises(UserError, match=r"baseline=kate matches no .* cds, dpp, mmr, uniform"):
        compare_runs(runs, "kate")


def test_a_run_directory_is_a_baseline_for_other_models_on_the_same_questions(tmp_path):
    runs = write_runs(tmp_path, {"model=smollm2_135m": 20, "model=smollm2_360m": 60})
    runs += write_runs(tmp_path, {"limit=50": 9}, question_count=50)
    [verdict] = read_verdicts(runs, runs[0].directory.name).values()
    assert verdict == "CDS is better than CDS on SmolLM2-135M, k=5."


def test_a_second_metric_does_not_change_the_primary_p_value(tmp_path):
    def compare_metrics(*names):
        runs = [
            write_run(
                tmp_path / str(len(names)),
                f"selector={selector}",
                create_questions(100),
                lambda _, index, count=count: dict.fromkeys(names, float(index < count)),
            )
            for selector, count in (("uniform", 50), ("cds", 56))
        ]
        return compare_runs(runs)[0]

    one, two = compare_metrics("pass"), compare_metrics("pass", "beyond")
    assert [c.p_value for c in two.comparisons] == [one.comparisons[0].p_value] == [2**-5]
    assert [c.metric for c in two.secondary_comparisons] == ["beyond"]


def test_a_continuous_primary_metric_decides_the_best_run(tmp_path):
    runs = [
        write_run(tmp_path, f"selector={name}", create_questions(100), lambda *_, s=scores: s)
        for name, scores in (
            ("uniform", {"chrf": 0.4, "accuracy": 1.0}),
            ("cds", {"chrf": 0.6, "accuracy": 0.0}),
        )
    ]
    [group] = compare_runs(runs)
    assert (group.best.label, group.tied_with_best) == ("CDS", [])


def test_the_answer_names_the_best_its_ties_and_the_cheapest(tmp_path):
    runs = []
    for k, count in ((0, 10), (2, 60), (5, 61), (10, 62)):
        fields = {"prompt_tokens": 100 * k, "completion_tokens": 7}
        runs += write_runs(tmp_path, {f"k={k}": count}, get_fields=lambda *_, f=fields: f)
    answer = create_answer(compare_runs(runs)[0])
    assert answer.heading == "demo, SmolLM2-135M, k=0/2/5/10"
    assert answer.findings == [
        ("Best", "CDS, k=10: accuracy 62.00, 1,007 tokens per question."),
        ("Not significantly worse", "CDS, k=5 (61.00); CDS, k=2 (60.00)."),
        ("Cheapest of these", "CDS, k=2, 207 tokens per question."),
    ]


def test_the_baseline_option_reaches_a_run_of_an_earlier_command(cds, capsys):
    [earlier] = cds("selector=fixed", "seeds=0")
    baseline = f"baseline={earlier.directory.name}"
    cds("-m", "selector=uniform", "seeds=0", baseline)
    assert "Uniform vs Fixed set" in capsys.readouterr().out
    assert "baseline=mmr matches no finished run" in cds.get_error("action=report", "baseline=mmr")
