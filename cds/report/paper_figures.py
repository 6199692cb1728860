"""The paper's two bar charts."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cds.report.figures import COLOURS, RenderedFigure, create_figure, render_figure
from cds.report.gains import BANDS, Gain
from cds.report.layouts import LAYOUTS, group_by_model
from cds.report.results import Result
from cds.runs.metrics import group_by

type Bars = Mapping[str, Mapping[str, tuple[float, float | None] | None]]
"""For each series and each category: a height and its error, or None if it is undefined."""


def draw_retrieval_figure(all_results: Sequence[Result]) -> RenderedFigure:
    layout = LAYOUTS["figure1"]
    results = layout.filter_results(all_results)
    bars = {
        label: {result.model_label: _get_accuracy(result) for result in members}
        for method in layout.methods
        for label, members in method.group_variants(results).items()
    }
    with create_figure(7, 3.2) as figure:
        axes = figure.subplots()
        _draw_bars(axes, list(group_by_model(results)), bars)
        axes.set_ylabel("MATH accuracy (%)")
        axes.set_ylim(bottom=0)
        _draw_legend(figure, list(bars))
        caption = "Error bars are one standard deviation over seeds."
        return render_figure(figure, "figure1", layout.title, caption)


def draw_gains_figure(gains: Sequence[Gain]) -> RenderedFigure:
    datasets = group_by(gains, lambda gain: gain.dataset)
    pairs = list(group_by(gains, lambda gain: gain.pair))
    with create_figure(max(6, 3.5 * len(datasets)), 4.8) as figure:
        columns = figure.subplots(2, len(datasets), squeeze=False).T
        for (top, bottom), (dataset, members) in zip(columns, datasets.items(), strict=True):
            by_pair = {pair: [gain for gain in members if gain.pair == pair] for pair in pairs}
            _draw_bars(top, BANDS, {p: {g.band: g.points for g in by_pair[p]} for p in pairs})
            _draw_bars(bottom, BANDS, {p: {g.band: g.relative for g in by_pair[p]} for p in pairs})
            counts = "/".join(map(str, sorted({gain.model_count for gain in members})))
            top.set_title(fill(f"{dataset}, {counts} model{'s' * (counts != '1')}", 40))
        columns[0][0].set_ylabel("Gain (points)")
        columns[0][1].set_ylabel("Relative gain (%)")
        _draw_legend(figure, pairs)
        caption = "Error bars are 95% intervals, paired by question."
        return render_figure(figure, "figure2", "CDS's gain by difficulty", caption)


def _get_accuracy(result: Result) -> tuple[float, float | None]:
    score = result.metrics.scores["accuracy"]
    return score.mean, score.measured_std


def _draw_bars(axes: Axes, categories: Sequence[str], bars: Bars) -> None:
    width = 0.8 / len(bars)
    for index, (series, colour) in enumerate(zip(bars.values(), cycle(COLOURS))):
        positions = np.arange(len(categories)) + (index + 0.5) * width - 0.4
        values = [series.get(category) or (np.nan, np.nan) for category in categories]
        heights, errors = np.array(values, dtype=float).T
        errors = np.where(np.isfinite(errors), errors, np.nan)
        error_style = {"linewidth": 0.8, "capsize": 2}
        axes.bar(positions, heights, width, yerr=errors, color=colour, error_kw=error_style)
        for position, category in zip(positions, categories, strict=True):
            if not series.get(category):
                text = "undefined" if category in series else "missing"
                transform = axes.get_xaxis_transform()
                axes.text(
                    position,
                    0.04,
                    text,
                    rotation=90,
                    ha="center",
                    color="grey",
                    transform=transform,
                )
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xlim(-0.6, len(categories) - 0.4)
    axes.set_xticks(range(len(categories)), [fill(category, 18) for category in categories])


def _draw_legend(figure: Figure, labels: list[str]) -> None:
    swatches = [Patch(color=colour) for _, colour in zip(labels, cycle(COLOURS))]
    column_count = 3 if max(map(len, labels)) <= 24 else 1
    wrapped_labels = [fill(label, 80) for label in labels]
    figure.legend(swatches, wrapped_labels, loc="outside upper center", ncols=column_count)
