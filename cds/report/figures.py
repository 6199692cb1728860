"""The style and the file formats that all figures share. No display is needed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, whose colours stay distinct to colour-blind readers.
COLOURS = ("#999999", "#E69F00", "#0072B2", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    title: str
    caption: str
    width_inches: float
    png: bytes
    pdf: bytes


@contextmanager
def create_figure(width_inches: float, height_inches: float) -> Iterator[Figure]:
    with matplotlib.rc_context():
        matplotlib.rcParams.update(
            {
                "text.parse_math": False,  # A name may contain dollar signs.
                "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
                "font.size": 9,
                "axes.titlesize": 9,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "legend.frameon": False,
            }
        )
        yield Figure((width_inches, height_inches), layout="constrained")


def render_figure(figure: Figure, name: str, title: str, caption: str) -> RenderedFigure:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=200)
    figure.set_layout_engine("none")  # The PDF reuses the PNG's layout, which is slow to compute.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    width = figure.get_figwidth()
    return RenderedFigure(name, title, caption, width, png.getvalue(), pdf.getvalue())
