"""Assemble a report from results, and write its files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cds.report import comparison_tables, score_tables
from cds.report.answers import create_answer
from cds.report.comparisons import Group
from cds.report.figures import RenderedFigure
from cds.report.files import write_files
from cds.report.formats import render_csv, render_latex, render_markdown
from cds.report.gains import compute_gains, create_gains_table
from cds.report.layouts import LAYOUTS
from cds.report.page import render_page
from cds.report.paper_figures import draw_gains_figure, draw_retrieval_figure
from cds.report.paper_tables import create_paper_table
from cds.report.results import Result
from cds.report.score_figures import draw_k_figure, draw_tokens_figure
from cds.report.table import Table
from cds.runs.metrics import group_by

_PAPER_PARTS = (*LAYOUTS, "figure2")
_RENDERERS = frozendict(md=render_markdown, tex=render_latex, csv=render_csv)
_MAX_SUFFIX_LENGTH = 120

type Part = Table | RenderedFigure


@dataclass(frozen=True)
class Report:
    """`parts` are in the order of the page."""

    groups: Sequence[Group]
    parts: Sequence[Part]
    notes: Sequence[str]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]

    @property
    def figures(self) -> list[RenderedFigure]:
        return [part for part in self.parts if isinstance(part, RenderedFigure)]

    def write_files(self, directory: Path) -> tuple[dict[str, Path], list[str]]:
        """Returns the path written for each file name, and notes on the preserved files."""
        contents: dict[str, Iterable[bytes]] = {}
        for figure in self.figures:
            contents |= {f"{figure.name}.png": [figure.png], f"{figure.name}.pdf": [figure.pdf]}
        for table in self.tables:
            for extension, render_table in _RENDERERS.items():
                contents[f"{table.name}.{extension}"] = [render_table(table).encode()]
        answers = list(map(create_answer, self.groups))
        page = render_page(self.groups, answers, self.parts, self.notes)
        return write_files(directory, contents | {"index.html": map(str.encode, page)})


def build_report(
    groups: Sequence[Group],
    notes: Sequence[str],
    experiment: str | None = None,
    measurers: Table | None = None,
) -> Report:
    """If `experiment` is one of the paper's tables or figures, the others are omitted."""
    results = [result for group in groups for result in group.results]
    parts = [
        *_create_paper_parts(results, experiment if experiment in _PAPER_PARTS else None),
        score_tables.create_datasets_table(results),
        score_tables.create_scores_table(groups),
        score_tables.create_labels_table(groups),
        comparison_tables.create_comparisons_table(groups),
        draw_k_figure(groups),
        draw_tokens_figure(groups),
        comparison_tables.create_secondary_comparisons_table(groups),
        measurers,
        score_tables.create_runs_table(groups),
    ]
    return Report(groups, [part for part in parts if part], notes)


def _create_paper_parts(results: Sequence[Result], requested: str | None) -> Iterator[Part]:
    """Each setting has its own tables and figures, whose file names then end with the setting."""
    settings = group_by(results, lambda result: result.nondefault_setting)
    for setting, members in settings.items():
        slug = re.sub(r"\W+", "_", setting).strip("_")[:_MAX_SUFFIX_LENGTH]
        suffix = f"-{slug}" if slug and len(settings) > 1 else ""
        for part in _create_setting_parts(members, requested):
            yield replace(
                part, name=part.name + suffix, title=f"{part.title}, {members[0].setting}"
            )


def _create_setting_parts(results: Sequence[Result], requested: str | None) -> Iterator[Part]:
    for name, layout in LAYOUTS.items():
        is_requested = requested == name and layout.filter_results(results)
        if is_requested or (requested is None and layout.filter_required_results(results)):
            if name == "figure1":
                yield draw_retrieval_figure(results)
            yield create_paper_table(name, results)
    gains = list(compute_gains(results)) if requested in (None, "figure2") else []
    if gains:
        yield draw_gains_figure(gains)
        commands = create_paper_table("table1", results).commands if requested else []
        yield create_gains_table(gains, commands)
