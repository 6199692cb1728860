"""The paper's tables and figures."""

import csv
import shlex
from itertools import pairwise, product

import numpy as np
import pytest
from matplotlib.axes import Axes

from cds.report import paper
from cds.report.build import build_report
from cds.report.collect import collect_results
from cds.report.comparisons import compare_results
from cds.report.gains import compute_gains
from cds.report.layouts import LAYOUTS
from cds.report.paper_figures import draw_retrieval_figure
from cds.report.paper_tables import create_paper_table
from cds.report.score_tables import create_scores_table
from cds.report.table import Bold
from cds.runs.metrics import group_by
from tests.helpers import ROOT
from tests.report.records import (
    SIZES,
    SUBJECTS,
    compare_runs,
    create_questions,
    read_rows,
    write_run,
    write_runs,
)

PRESETS = {name: preset for preset, name in paper.MODELS.values()}
PAPER = list(csv.DictReader((ROOT / "cds/report/paper_results.csv").read_text().splitlines()))


def fit_correct_counts(row, size):
    """The three seeds' numbers of correct answers that best fit a reported mean and std."""
    mean, std = float(row["mean"]), float(row["std"] or 0)
    counts = range(
        max(0, round((mean - 1.5 * std) * size / 100) - 2),
        round((mean + 1.5 * std) * size / 100) + 3,
    )
    options = np.array(list(product(counts, repeat=3)))
    percent = 100 * options / size
    return options[np.argmin(abs(percent.mean(axis=1) - mean) + abs(percent.std(axis=1) - std))]


def write_paper_run(output_dir, rows):
    dataset, by_subset = rows[0]["dataset"], {(row["subset"], row["metric"]): row for row in rows}
    questions = create_questions(SIZES[dataset], SUBJECTS if dataset == "math" else None)
    is_correct, start = np.zeros((3, len(questions)), dtype=bool), 0
    for subject, size in SUBJECTS.items() if dataset == "math" else []:
        is_correct[:, start : start + size] = (
            np.arange(size) < fit_correct_counts(by_subset[subject, "accuracy"], size)[:, None]
        )
        start += size
    totals = fit_correct_counts(
        by_subset["all", "pass" if dataset == "mercury" else "accuracy"], len(questions)
    )
    is_correct[:, start:] = (
        np.arange(len(questions) - start) < (totals - is_correct.sum(axis=1))[:, None]
    )

    def get_score(seed, index):
        if dataset != "mercury":
            return is_correct[seed, index]
        beyond = float(by_subset["all", "beyond"]["mean"]) + (seed - 1) * 1.5**0.5 * float(
            by_subset["all", "beyond"]["std"]
        )
        return {
            "pass": float(is_correct[seed, index]),
            "beyond": is_correct[seed, index] * beyond / 100 * len(questions) / totals[seed],
        }

    overrides = "model={} dataset={dataset} selector={selector} order={order}".format(
        PRESETS[rows[0]["model"]], **rows[0]
    )
    return write_run(output_dir, overrides, questions, get_score)


def write_paper_runs(output_dir, models=PRESETS):
    runs = group_by(
        PAPER, lambda row: (row["model"], row["dataset"], row["selector"], row["order"])
    )
    return [write_paper_run(output_dir, rows) for key, rows in runs.items() if key[0] in models]


def get_rows(table):
    return [row for rows in table.sections for row in rows]


@pytest.fixture(scope="module")
def paper_results(tmp_path_factory):
    return collect_results(
        write_paper_runs(tmp_path_factory.mktemp("paper"), ["Llama 2 7B", "CodeLlama-7b"])
    )[0]


def round_to_feasible_score(printed, column):
    """Some printed figures fit no whole numbers of correct answers."""
    if column.metric == "beyond":
        return printed
    size = SUBJECTS.get(column.subset, SIZES[column.dataset])
    mean, _, std = printed.partition(" ± ")
    percent = 100 * fit_correct_counts({"mean": mean, "std": std}, size) / size
    return f"{percent.mean():.2f} ± {percent.std():.2f}"


@pytest.mark.parametrize(("name", "selectors"), [("table1", 3), ("table2", 3), ("table3", 2)])
def test_the_papers_counts_give_the_papers_numbers(paper_results, name, selectors):
    rows = create_paper_table(name, paper_results).sections[0]
    assert [row[1].endswith("(as the paper reports)") for row in rows] == [False, True] * selectors
    for measured, reported in zip(rows[::2], rows[1::2], strict=True):
        assert measured[2:] == list(
            map(round_to_feasible_score, reported[2:], LAYOUTS[name].columns, strict=True)
        )
    assert name == "table2" or ["2.08 ± 0.09"] * 2 in ([a[4], b[4]] for a, b in pairwise(rows))


def test_bold_is_our_best_and_a_missing_model_has_its_commands(paper_results):
    table = create_paper_table("table1", paper_results)
    assert [row[1] for row in table.sections[0] if isinstance(row[4], Bold)] == ["KATE"]
    assert table.sections[1][0] == ["Llama-2-13b-hf", "Uniform", *["missing"] * 7]
    assert "python run.py dataset=math model=llama2_13b selector=uniform" in table.commands
    assert len(table.commands) == 4 * 3 * 2


def test_the_papers_number_is_omitted_for_other_settings(tmp_path):
    for index, change in enumerate(
        [
            "limit=1172",
            "k=4",
            "retriever=bm25",
            "retriever.encoder=other",
            "dataset.train_split=dev",
        ]
    ):
        overrides = f"model=llama2_7b dataset=arc_challenge {change}"
        results, _ = collect_results(
            [write_run(tmp_path / str(index), overrides, create_questions(1172), lambda *_: True)]
        )
        assert not any("paper" in row[1] for row in get_rows(create_paper_table("table1", results)))


def test_a_missing_cells_command_keeps_the_setting(tmp_path):
    overrides = (
        "dataset=math model.name=my/model limit=9 dataset.path=data "
        "datasets.arc_challenge.path=arc selector=kate"
    )
    table = create_paper_table(
        "table1",
        collect_results([write_run(tmp_path, overrides, create_questions(9), lambda *_: True)])[0],
    )
    commands = [set(shlex.split(command)[2:]) for command in table.commands]
    shared = {"model.name=my/model", "limit=9", "datasets.arc_challenge.path=arc", "selector=cds"}
    assert shared | {"dataset=math", "dataset.path=data"} in commands
    assert shared | {"dataset=arc_challenge"} in commands


def test_a_missing_math_cell_has_a_command_without_likelihood(tmp_path):
    run = write_run(
        tmp_path, "dataset=arc_challenge scoring=likelihood", create_questions(9), lambda *_: True
    )
    commands = create_paper_table("table1", collect_results([run])[0]).commands
    assert {("dataset=math" in c, "scoring=likelihood" in c) for c in commands} == {
        (True, False),
        (False, True),
    }


def test_one_seed_has_an_interval_and_no_std(tmp_path):
    results, _ = collect_results(
        [
            write_run(
                tmp_path,
                "dataset=arc_challenge seeds=0",
                create_questions(10),
                lambda _, index: index < 3,
            )
        ]
    )
    assert get_rows(create_paper_table("table1", results))[-1][-1] == "30.00"
    assert get_rows(create_scores_table(compare_results(results)))[0][6:9] == [
        "30.00",
        "",
        "[6.67, 65.25]",
    ]


@pytest.mark.parametrize(("seeds", "error"), [("0", np.nan), ("[0,1]", 0)])
def test_a_bar_has_an_error_only_where_seeds_measured_one(tmp_path, monkeypatch, seeds, error):
    errors, bar = [], Axes.bar
    monkeypatch.setattr(
        Axes,
        "bar",
        lambda *arguments, **options: errors.append(options["yerr"]) or bar(*arguments, **options),
    )
    results, _ = collect_results(
        [
            write_run(
                tmp_path,
                f"dataset=math seeds={seeds}",
                create_questions(10),
                lambda _, index: index < 3,
            )
        ]
    )
    draw_retrieval_figure(results)
    np.testing.assert_equal(errors[-1], [error])


def test_gains_are_averaged_over_the_models_that_have_both_runs(tmp_path):
    def write_math_run(model, selector, get_score):
        return write_run(
            tmp_path,
            f"dataset=math model={model} selector={selector}",
            create_questions(100),
            get_score,
        )

    runs = [
        write_math_run(model, "uniform", lambda _, index: index < 50)
        for model in ("llama2_7b", "qwen_7b", "mistral_7b")
    ]
    runs += [
        write_math_run("llama2_7b", "cds", lambda _, index: index < 50 or index % 5 == 4),
        write_math_run("qwen_7b", "cds", lambda _, index: index < 50),
    ]
    gains = [
        (g.band, g.model_count, g.question_count, g.points[0], g.relative[0])
        for g in compute_gains(collect_results(runs)[0])
    ]
    assert gains == [("Easy", 2, 40, 0, 0), ("Medium", 2, 20, 0, 0), ("Hard", 2, 40, 12.5, 25)]


@pytest.mark.parametrize(
    ("override", "variant"),
    [("retriever=bm25", "bm25 retrieval"), ("retriever.encoder=org/MiniLM", "MiniLM encoder")],
)
def test_a_swapped_retriever_or_encoder_is_named_in_tables_and_figure_2(
    tmp_path, override, variant
):
    counts = {f"dataset=math {override} selector={name}": 9 for name in ("uniform", "kate", "cds")}
    groups = compare_runs(write_runs(tmp_path, counts, question_count=20))
    table = create_paper_table("table1", groups[0].results)
    labels = ["Uniform", f"KATE, {variant}", f"CDS, {variant}"]
    assert [row["Selector"] for row in read_rows(table)] == labels
    assert f"python run.py dataset=arc_challenge selector=cds {override}" in table.commands

    report = build_report(groups, [], "figure2")
    assert report.figures[0].name == "figure2"
    pairs = {row["Pair"] for row in read_rows(report.tables[0])}
    assert pairs == {f"{labels[2]} vs {baseline}" for baseline in labels[:2]}
