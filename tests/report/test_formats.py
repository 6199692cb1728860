"""Each format goes through its real reader, with a name that looks like markup."""

import csv
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from cds.report.build import build_report
from cds.report.terminal import print_table
from tests.report.records import compare_runs, write_runs

NAME = r"=a_b%c&#|[bold]*x*<b>$\frac{$~^"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    counts = {"selector=uniform": 10, "selector=cds retriever=random": 12, "selector=cds": 25}
    overrides = {f"dataset=math {selector}": count for selector, count in counts.items()}
    runs = write_runs(tmp_path_factory.mktemp("runs"), overrides, question_count=50)
    for run in runs:
        run.record.labels = run.record.labels | {"model": NAME}
    return build_report(compare_runs(runs), [])


@pytest.fixture(scope="module")
def directory(report, tmp_path_factory):
    return report.write_files(tmp_path_factory.mktemp("report"))[0]["index.html"].parent


def test_csv_cells_are_not_formulas(directory):
    lines = (directory / "comparisons.csv").read_text("utf-8-sig").splitlines()
    row = next(csv.DictReader(lines))
    assert (row["Dataset"], row["Model"], row["Difference"]) == ("math", f"'{NAME}", "+30.00")


def test_markdown_escapes_names(directory):
    html = MarkdownIt().enable("table").render((directory / "table1.md").read_text())
    assert NAME.replace("&", "&amp;").replace("<b>", "&lt;b&gt;") in html
    assert "<strong>50.00 ± 0.00</strong>" in html


def test_the_terminal_prints_names_verbatim(report, capsys):
    print_table(report.tables[0])
    assert NAME in capsys.readouterr().out


def test_figures_are_png_and_pdf(directory):
    for name in ("figure1", "figure2", "over_tokens"):
        assert (directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert b"Type3" not in (directory / f"{name}.pdf").read_bytes()


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and pdftotext",
)
def test_latex_compiles(directory, tmp_path):
    tables = "".join(path.read_text() for path in sorted(directory.glob("*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    text = subprocess.run(
        ["pdftotext", "paper.pdf", "-"], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    assert r"b%c&#|[bold]*x*<b>$\frac{$" in text.stdout
