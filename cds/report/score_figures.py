"""Plot the primary metric against `k` and against tokens, in a panel for each dataset and model."""

import math
from collections.abc import Callable, Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from cds.report.comparisons import Group
from cds.report.figures import COLOURS, RenderedFigure, create_figure, render_figure
from cds.report.naming import SELECTOR_NAMES, format_curve_label
from cds.report.results import Result
from cds.report.statistics import compute_score_interval
from cds.runs.metrics import group_by

_MAX_COLUMN_COUNT = 3
_MARKERS = "osD^vP"
# Above this ratio of the largest to the smallest k, the axis is logarithmic.
_MAX_LINEAR_RATIO = 16

type Series = Mapping[str, Sequence[Result]]
"""The points of each line, by its legend label."""


def draw_k_figure(groups: Sequence[Group]) -> RenderedFigure | None:
    """A line needs two values of `k`. A zero-shot run is the first point of every line."""
    panels = []
    for group in groups:
        zero_shot = [result for result in group.results if result.k == 0][:1]
        lines = {
            label: [*zero_shot, *results]
            for label, results in _group_series(group).items()
            if results[0].k and len(zero_shot) + len(results) > 1
        }
        panels += [(group, lines)] if lines else []
    caption = (
        "The horizontal axis is the mean number of demonstrations that fit in the prompt. "
        "Error bars are 95% intervals."
    )
    return _draw_panels(
        panels, _draw_k_panel, "over_k", "Score by number of demonstrations", caption
    )


def draw_tokens_figure(groups: Sequence[Group]) -> RenderedFigure | None:
    panels = []
    for group in groups:
        series = {
            label: results
            for label, results in _group_series(group).items()
            if all(result.tokens_per_question is not None for result in results)
        }
        panels += [(group, series)] if sum(map(len, series.values())) > 1 else []
    caption = (
        "Tokens are those of a prompt and its answer. A line joins one selector's values of k. "
        "Error bars are 95% intervals."
    )
    return _draw_panels(panels, _draw_tokens_panel, "over_tokens", "Score by tokens", caption)


def _group_series(group: Group) -> dict[str, list[Result]]:
    return group_by(group.results, lambda result: format_curve_label(result, group.results))


def _draw_panels(
    panels: Sequence[tuple[Group, Series]],
    draw_panel: Callable[[Axes, Series, Mapping[str, Line2D]], None],
    name: str,
    title: str,
    caption: str,
) -> RenderedFigure | None:
    if not panels:
        return None
    labels = dict.fromkeys(label for _, series in panels for label in series)
    # Zero-shot has no line over k. It comes last, so that the others keep their styles there.
    ordered_labels = sorted(labels, key=lambda label: label.startswith(SELECTOR_NAMES["zero_shot"]))
    styles = {label: _create_style(index) for index, label in enumerate(ordered_labels)}
    column_count = min(len(panels), _MAX_COLUMN_COUNT)
    row_count = math.ceil(len(panels) / column_count)
    width = max(6, 3.8 * column_count)
    legend_labels = [fill(label, 70) for label in styles]
    # A legend entry takes about 0.6 inches, and 0.07 for each character.
    entry_width = 0.6 + 0.07 * min(70, max(map(len, labels)))
    legend_column_count = max(1, int(width / entry_width))
    legend_height = 0.2 * math.ceil(len(labels) / legend_column_count)
    with create_figure(width, 0.3 + legend_height + 3 * row_count) as figure:
        for index, (group, series) in enumerate(panels, 1):
            axes = figure.add_subplot(row_count, column_count, index)
            axes.set_title(fill(group.heading, 44 if column_count > 1 else 70))
            axes.set_ylabel(f"{group.best.primary_metric} (%)")
            draw_panel(axes, series, styles)
        figure.legend(
            styles.values(), legend_labels, loc="outside upper center", ncols=legend_column_count
        )
        return render_figure(figure, name, title, caption)


def _create_style(index: int) -> Line2D:
    marker = _MARKERS[index % len(_MARKERS)]
    return Line2D([], [], color=COLOURS[index % len(COLOURS)], marker=marker)


def _draw_k_panel(axes: Axes, series: Series, styles: Mapping[str, Line2D]) -> None:
    for label, results in series.items():
        counts = [result.mean_demonstration_count for result in results]
        _draw_line(axes, counts, results, styles[label])
    by_k = group_by((r for results in series.values() for r in results), lambda r: r.k or 0)
    shown_counts = {
        k: float(np.mean([result.mean_demonstration_count for result in results]))
        for k, results in sorted(by_k.items())
    }
    positive_counts = [count for count in shown_counts.values() if count > 0]
    if positive_counts and max(positive_counts) > _MAX_LINEAR_RATIO * min(positive_counts):
        axes.set_xscale("symlog", linthresh=min(positive_counts), linscale=0.5)
        axes.xaxis.set_minor_locator(NullLocator())
    # Several values of k are cut to the same count once the context length is reached.
    ticks = group_by(shown_counts, lambda k: round(shown_counts[k]))
    tick_labels = [
        str(count) if ks == [count] else f"{count}\n(k={'/'.join(map(str, ks))})"
        for count, ks in ticks.items()
    ]
    axes.set_xticks(list(ticks), tick_labels)
    axes.set_xlabel("Demonstrations shown")


def _draw_tokens_panel(axes: Axes, series: Series, styles: Mapping[str, Line2D]) -> None:
    for label, results in series.items():
        _draw_line(axes, [r.tokens_per_question or 0 for r in results], results, styles[label])
    axes.set_xlabel("Tokens per question")


def _draw_line(axes: Axes, x: Sequence[float], results: Sequence[Result], style: Line2D) -> None:
    means = np.array([result.mean_score for result in results])
    intervals = np.transpose([compute_score_interval(r.primary_scores) for r in results])
    axes.errorbar(
        x,
        means,
        abs(intervals - means),
        color=style.get_color(),
        marker=style.get_marker(),
        markersize=5,
        elinewidth=0.8,
        capsize=2,
    )
