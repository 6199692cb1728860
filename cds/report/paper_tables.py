"""Fill one of the paper's layouts: a section for each model, and a row for each method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from cds.report import paper
from cds.report.commands import build_command
from cds.report.layouts import LAYOUTS, Column, Layout, Method, group_by_model
from cds.report.results import Result
from cds.report.table import Quoted, Row, Table, format_score, highlight_maximum


@dataclass(frozen=True)
class _Section:
    """`results` are this model's, and `table_results` are every model's."""

    layout: Layout
    model_label: str
    hub_id: str
    results: Sequence[Result]
    table_results: Sequence[Result]

    def create_rows(self) -> Iterator[Row]:
        columns = self.layout.columns
        for method, label, by_dataset in self._list_variants():
            cells = [self._format_cell(c, by_dataset.get(c.dataset)) for c in columns]
            yield [self.model_label, label, *cells]
            reported = [self._get_reported_score(c, method, by_dataset) for c in columns]
            if any(reported):
                yield [
                    self.model_label,
                    *map(Quoted, [f"{label} (as the paper reports)", *reported]),
                ]

    def list_missing_commands(self) -> Iterator[str]:
        for method, label, by_dataset in self._list_variants():
            for column in self.layout.columns:
                if column.dataset not in by_dataset:
                    template = self._choose_template(label, column.dataset)
                    same_model = template if template in self.results else self._get_model_source()
                    yield build_command(template, same_model, column.dataset, method.overrides)

    def _list_variants(self) -> Iterator[tuple[Method, str, dict[str, Result]]]:
        for method in self.layout.methods:
            for label, results in method.group_variants(self.results).items():
                yield method, label, {result.dataset: result for result in results}

    def _choose_template(self, label: str, dataset: str) -> Result:
        """Prefers a run with the retriever and measurer of the row, then with the dataset."""
        variant = label.partition(", ")[2]

        def rank_result(result: Result) -> tuple[bool, ...]:
            has_same_variant = paper.format_row_label(result).partition(", ")[2] == variant
            return has_same_variant, result.dataset == dataset, result in self.results

        return max(self.table_results, key=rank_result)

    def _get_model_source(self) -> Result | str:
        return self.results[0] if self.results else paper.MODELS[self.hub_id].preset

    def _format_cell(self, column: Column, result: Result | None) -> str:
        if result is None:
            return "missing"
        score = column.get_score(result)
        if score is None:
            return "no questions"
        scores = [column.get_score(r) for r in self.results if r.dataset == column.dataset]
        return highlight_maximum(format_score(score), score.mean, [s.mean for s in scores if s])

    def _get_reported_score(
        self, column: Column, method: Method, by_dataset: dict[str, Result]
    ) -> str:
        """A missing cell gets it too, if the whole table has the paper's settings."""
        result = by_dataset.get(column.dataset)
        if not all(map(paper.has_paper_settings, [result] if result else self.table_results)):
            return ""
        return paper.get_reported_score(
            self.hub_id, method.selector, method.order, column.dataset, column.subset, column.metric
        )


def create_paper_table(name: str, results: Sequence[Result]) -> Table:
    """`results` have one setting, and at least one of them belongs in the layout `name`."""
    layout = LAYOUTS[name]
    sections = _create_sections(layout, results)
    note = (
        "Percent, mean ± standard deviation over seeds. "
        "Bold is our highest mean, not a test of significance."
    )
    table_results = sections[0].table_results
    shortened_count = sum(result.metrics.lost_demonstrations or 0 for result in table_results)
    if shortened_count:
        note += f" {shortened_count:,} prompts dropped demonstrations to fit the context length."
    commands = [command for section in sections for command in section.list_missing_commands()]
    return Table(
        name,
        layout.title,
        ["Model", "Selector", *(column.header for column in layout.columns)],
        label_count=2,
        sections=[list(section.create_rows()) for section in sections],
        note=note,
        commands=list(dict.fromkeys(commands)),
        headings=[section.model_label for section in sections],
        heading_column_count=1,
    )


def _create_sections(layout: Layout, all_results: Sequence[Result]) -> list[_Section]:
    results = layout.filter_results(all_results)
    required_models = {result.model_label for result in layout.filter_required_results(results)}
    if layout.max_model_count == 1 and required_models:
        results = [result for result in results if result.model_label in required_models]
    sections = [
        _Section(layout, label, paper.get_hub_id(members[0]), members, results)
        for label, members in group_by_model(results).items()
    ]
    hub_ids = {section.hub_id for section in sections}
    if hub_ids <= paper.MODELS.keys():
        expected = paper.list_models(layout.columns[0].dataset)[: layout.max_model_count]
        sections += [
            _Section(layout, PurePosixPath(hub_id).name, hub_id, [], results)
            for hub_id in expected
            if hub_id not in hub_ids
        ]
    return sections
