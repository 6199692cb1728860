"""The columns and rows of the paper's tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from cds.report import paper
from cds.report.naming import SELECTOR_NAMES
from cds.report.results import Result
from cds.runs.metrics import group_by
from cds.runs.records import ScoreSummary


@dataclass(frozen=True)
class Column:
    header: str
    dataset: str
    subset: str = "all"
    metric: str = "accuracy"

    def get_score(self, result: Result) -> ScoreSummary | None:
        """Returns None if the run has no question of this subject."""
        metrics = result.metrics
        group = metrics if self.subset == "all" else metrics.by_subject.get(self.subset)
        return group.scores.get(self.metric) if group else None


@dataclass(frozen=True)
class Method:
    """A selector and an order, with any retriever, encoder and measurer."""

    selector: str
    order: str = "shuffled"

    @property
    def overrides(self) -> list[str]:
        order = [] if self.order == "shuffled" else [f"order={self.order}"]
        return [f"selector={self.selector}", *order]

    @property
    def label(self) -> str:
        order = "" if self.order == "shuffled" else f", {self.order.replace('_', ' ')}"
        return SELECTOR_NAMES[self.selector] + order

    def matches_result(self, result: Result) -> bool:
        return (result.selector, result.order) == (self.selector, self.order)

    def group_variants(self, results: Sequence[Result]) -> dict[str, list[Result]]:
        """Groups this method's results by row label. Without any, there is one empty row."""
        variants = group_by(filter(self.matches_result, results), paper.format_row_label)
        return variants or {self.label: []}


@dataclass(frozen=True)
class Layout:
    """A report that was not asked for this layout has it only with a run of `required_method`."""

    title: str
    columns: Sequence[Column]
    methods: Sequence[Method]
    required_method: Method | None = None
    max_model_count: int = 5

    def filter_results(self, results: Sequence[Result]) -> list[Result]:
        datasets = {column.dataset for column in self.columns}
        return [
            result
            for result in results
            if result.dataset in datasets and any(m.matches_result(result) for m in self.methods)
        ]

    def filter_required_results(self, results: Sequence[Result]) -> list[Result]:
        required, own = self.required_method, self.filter_results(results)
        return list(filter(required.matches_result, own)) if required else own


_MATH_COLUMNS = (
    Column("Algebra", "math", "algebra"),
    Column("Geometry", "math", "geometry"),
    Column("Precalculus", "math", "precalculus"),
    Column("Number Theory", "math", "number_theory"),
    Column("Probability", "math", "counting_and_probability"),
    Column("Avg.", "math"),
)
_MERCURY_COLUMNS = tuple(
    Column(name.title(), "mercury", metric=name) for name in ("pass", "beyond")
)
_UNIFORM, _KATE, _CDS = Method("uniform"), Method("kate"), Method("cds")
_CDS_ORDERED, _CDS_RANDOM = Method("cds", "easy_to_hard"), Method("cds_random")
LAYOUTS = frozendict(
    table1=Layout(
        "Accuracy on MATH and ARC-Challenge",
        [*_MATH_COLUMNS, Column("ARC-c", "arc_challenge")],
        [_UNIFORM, _KATE, _CDS],
    ),
    table2=Layout("Pass and Beyond on Mercury", _MERCURY_COLUMNS, [_UNIFORM, _KATE, _CDS]),
    table3=Layout(
        "Accuracy on MATH by order",
        _MATH_COLUMNS,
        [_CDS, _CDS_ORDERED],
        required_method=_CDS_ORDERED,
        max_model_count=1,
    ),
    figure1=Layout(
        "Accuracy on MATH by retriever",
        [Column("MATH", "math")],
        [_UNIFORM, _CDS_RANDOM, _CDS],
        required_method=_CDS_RANDOM,
    ),
)


def group_by_model(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The paper's models come first, in its order."""
    ranks = {hub_id: rank for rank, hub_id in enumerate(paper.MODELS)}
    ordered = sorted(
        results, key=lambda r: (ranks.get(paper.get_hub_id(r), len(ranks)), r.model_label)
    )
    return group_by(ordered, lambda result: result.model_label)
