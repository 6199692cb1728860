import re

import pytest
from matplotlib.figure import Figure

from cds.report import score_figures
from cds.report.answers import create_answer
from cds.report.build import build_report
from cds.report.run_summary import print_run
from cds.report.score_tables import create_datasets_table, create_labels_table, create_scores_table
from cds.report.terminal import print_answers, print_table
from tests.report.records import (
    SUBJECTS,
    answer_first,
    compare_runs,
    create_questions,
    read_rows,
    write_label_run,
    write_run,
    write_runs,
)


def test_selectors_by_datasets(tmp_path):
    counts = {
        "dataset=math selector=uniform": 10,
        "dataset=math selector=cds": 20,
        "dataset=demo selector=cds": 30,
    }
    groups = compare_runs(write_runs(tmp_path, counts))
    table = create_datasets_table([result for group in groups for result in group.results])
    assert table.columns[1:] == ["Selector", "demo (accuracy)", "math (accuracy)"]
    assert [row[1:] for row in table.sections[0]] == [
        ["Uniform", "", "10.00 ± 0.00"],
        ["CDS", "30.00 ± 0.00", "20.00 ± 0.00"],
    ]


def test_label_coverage_and_the_majority_vote(tmp_path):
    # The vote is right, wrong, a three-way tie, and without the right label.
    run = write_label_run(tmp_path, "selector=kate", "aabb", ["aab", "abb", "abc", "aac"], "accc")
    groups = compare_runs([run])
    [row] = read_rows(create_labels_table(groups))
    assert (row["Right label shown"], row["Majority vote"]) == ("75.00", "33.33")
    # The run stores no macro-F1, as in format 1. The F1 of a is 2/3, and that of b and c is 0.
    assert (row["Model accuracy"], row["Model macro-F1"]) == ("25.00", "22.22")
    finding = dict(create_answer(groups[0]).findings)["With no model"]
    assert finding.endswith("KATE: accuracy 33.33, above the model's best of 25.00.")


def test_counts_say_whether_they_are_of_prompts_or_demonstrations(tmp_path, capsys):
    fields = {"demonstrations": ["shown0"], "dropped": ["shown1", "shown2"], "prompt_tokens": 40}
    [run] = write_runs(tmp_path, {"k=3": 1}, 10, get_fields=lambda *_: fields)
    [row] = read_rows(create_scores_table(compare_runs([run])))
    assert (row["Shortened prompts"], row["Dropped demonstrations"]) == ("30", "60")
    assert row["Tokens per question"] == "41"
    print_run(run)
    assert "30 prompts dropped 60 demonstrations" in capsys.readouterr().out


def test_the_summary_explains_unparsed_replies_and_omitted_data(tmp_path, capsys):
    fields = {"prediction": None, "completion": "[bold]No idea", "label": "1"}
    [run] = write_runs(tmp_path, {"k=3": 0}, 10, get_fields=lambda *_: fields)
    run.record.left_out_rows, run.record.unplaced_examples = {"pool": {"repeated_question": 872}}, 2
    print_run(run)
    lines = capsys.readouterr().out.splitlines()
    assert "Macro-F1: 0.00 ± 0.00." in lines
    assert "An unparsed reply (question 0000): '[bold]No idea'" in lines
    assert "Rows left out of the pool: 872 repeated question." in lines
    assert "2 of 12 pool examples have no difficulty, and were never selected." in lines


def test_headings_name_files_and_have_no_hash(tmp_path):
    paths = ["x/bank/train.csv", "a/mine.csv", "b/mine.csv", "b/mine.csv"]
    runs = [
        write_run(
            tmp_path,
            f"dataset=custom dataset.train={path}",
            create_questions(5 + i),
            answer_first(1),
        )
        for i, path in enumerate(paths)
    ]
    assert [group.heading for group in compare_runs(runs)] == [
        "a/mine.csv, SmolLM2-135M, k=5",
        "b/mine.csv, SmolLM2-135M (questions #1), k=5",
        "b/mine.csv, SmolLM2-135M (questions #2), k=5",
        "bank/train.csv, SmolLM2-135M, k=5",
    ]


def test_copies_of_a_file_are_one_dataset(tmp_path):
    counts = {
        f"dataset=custom dataset.train={name}.csv selector={name}": 1 for name in ("cds", "mmr")
    }
    assert len(compare_runs(write_runs(tmp_path, counts))) == 1


def test_the_terminal_fits_80_columns_and_loses_no_number(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    variants = ["selector=uniform", "retriever=bm25 measurer=complexity", "order=easy_to_hard"]
    fields = {"dropped": ["shown0"], "prediction": None, "finish_reason": "length"}
    runs = [
        write_run(
            tmp_path,
            f"dataset=math model.name=org/{'long-name-' * 9} seeds=[0,1,2,3,4] {variant}",
            create_questions(100, dict.fromkeys(SUBJECTS, 20)),
            lambda seed, index, step=step: dict.fromkeys(
                ("accuracy", "accuracy_normalised"), float((index + seed) % step == 0)
            ),
            lambda *_: fields,
        )
        for step, variant in enumerate(variants, 2)
    ]
    groups = compare_runs(runs)
    print_answers([create_answer(group) for group in groups])
    print_run(runs[0])
    output = capsys.readouterr().out.partition("Of 500 answers")[0]
    assert max(map(len, output.splitlines())) <= 80
    for table in build_report(groups, []).tables:
        print_table(table)
        output = capsys.readouterr().out.partition("To fill the missing cells")[0]
        if table.name != "runs":  # It is not printed.
            assert max(map(len, output.splitlines())) <= 80
            cells = (cell for row in read_rows(table) for cell in row.values())
            assert all(cell in output for cell in cells if re.fullmatch(r"[-+\d\[\]., ±]+", cell))


@pytest.fixture
def figures(monkeypatch):
    """The matplotlib figures, in place of their files."""
    drawn: list[Figure] = []
    monkeypatch.setattr(score_figures, "render_figure", lambda figure, *_: drawn.append(figure))
    return drawn


def test_the_curve_plots_the_demonstrations_shown_and_lists_only_its_lines(tmp_path, figures):
    runs = write_runs(tmp_path, {"k=10": 40, "k=2": 30, "selector=mmr": 9, "selector=dpp": 9})
    runs += write_runs(tmp_path, {"k=200": 50}, get_fields=lambda *_: {"dropped": ["x"] * 145})
    groups = compare_runs(runs)
    assert [result.k for result in groups[0].results] == [2, 5, 5, 10, 200]
    score_figures.draw_k_figure(groups)
    [figure] = figures
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[2, 30], [10, 40], [55, 50]]
    assert figure.axes[0].get_xticklabels()[-1].get_text() == "55\n(k=200)"
    assert [text.get_text() for text in figure.legends[0].texts] == ["CDS"]


def test_the_tokens_figure_plots_each_run(tmp_path, figures):
    runs = write_runs(tmp_path, {"k=1": 30}, get_fields=lambda *_: {"prompt_tokens": 49})
    runs += write_runs(tmp_path, {"k=5": 40}, get_fields=lambda *_: {"prompt_tokens": 199})
    score_figures.draw_tokens_figure(compare_runs(runs))
    assert figures[0].axes[0].lines[0].get_xydata().tolist() == [[50, 30], [200, 40]]
