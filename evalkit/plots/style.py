"""One look for every figure. Nothing here changes matplotlib's global settings."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from evalkit.plots.layout import Margins

# A journal's full text width, in inches.
WIDTH = 7.0
DPI = 150
# Okabe and Ito's colours, with a wine red for their yellow. Markers tell the genes apart in greyscale too.
COLOURS = ("#882255", "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7")
MARKERS = "osD^vPXph"
INK, GREY, PALE, SLATE = "#222222", "#8A8F98", "#D5D9DE", "#4A5F78"
SHADES = sns.light_palette(SLATE, as_cmap=True)
RC = {
    **sns.axes_style("ticks"),
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "pdf.fonttype": 42,
    # A dollar sign in a user's text is a dollar sign.
    "text.parse_math": False,
}
P = ParamSpec("P")
# Keyword options for a line or a marker.
Look = dict[str, Any]


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Plot(Figure):
    """A figure that shows itself in JupyterLab without pyplot."""

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with house_style():
            super().savefig(*args, **kwargs)


def styled(plot: Callable[P, Figure | None]) -> Callable[P, Figure | None]:
    @functools.wraps(plot)
    def draw(*args: P.args, **kwargs: P.kwargs) -> Figure | None:
        with house_style():
            return plot(*args, **kwargs)

    return draw


def as_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    with house_style():
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(content, "png", compress_level=3)
    return content.getvalue()


def as_pdf(figure: Figure) -> bytes:
    content = io.BytesIO()
    screen = figure.canvas, figure.dpi
    # Not `savefig`, which draws the figure once just for its layout.
    with house_style():
        FigureCanvasPdf(figure).print_pdf(content, metadata={"CreationDate": None})
    figure.set_canvas(screen[0])
    figure.set_dpi(screen[1])
    return content.getvalue()


def panels(
    columns: int, height: float, *, rows: int = 1, width: float = WIDTH, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Plot((width, min(height, 200)), DPI, layout=Margins())
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def gene_panels(
    table: pd.DataFrame, height: float = 1.65, **options: Any
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each gene in the table, with its rows."""
    groups = list(table.groupby("gene", observed=True))
    columns = len(groups) if len(groups) <= 3 else 2 if len(groups) == 4 else 3 if len(groups) <= 6 else 4
    rows = math.ceil(len(groups) / columns)
    size = {"height": 2.4, "width": 4.2} if len(groups) == 1 else {"height": height * rows + 0.55}
    figure, axes = panels(columns, rows=rows, **size, **options)
    for ax, (gene, _) in zip(axes, groups, strict=False):
        ax.set_title(short(gene), style="italic")
    for index, ax in enumerate(axes[len(groups) :], len(groups)):
        ax.remove()
        axes[index - columns].tick_params(labelbottom=True)
    return figure, [(ax, rows) for ax, (_, rows) in zip(axes, groups, strict=False)]


def colour(rows: pd.DataFrame) -> str:
    """The colour of the gene in these rows, by its place in the panel."""
    return COLOURS[rows["gene"].cat.codes.iloc[0] % len(COLOURS)]


def marker(rows: pd.DataFrame) -> str:
    return MARKERS[rows["gene"].cat.codes.iloc[0] % len(MARKERS)]


def by_gene(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in table.groupby("gene", observed=True)]


def short(text: object, most: int = 28) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def key(label: str, **look: Any) -> Line2D:
    return Line2D([], [], label=label, **{"color": INK, **look})


def legend(figure: Figure, keys: Sequence[Line2D], genes: pd.DataFrame | None = None, *, italic: int = 0) -> None:
    """A legend above the panels: the genes of a table in italics, then the other keys."""
    groups = [] if genes is None else by_gene(genes)
    named = [key(short(rows["gene"].iloc[0]), color=colour(rows), marker=marker(rows)) for rows in groups]
    handles = [*named, *keys]
    widest = max(len(str(handle.get_label())) for handle in handles)
    fitting = max(1, int(figure.get_figwidth() / (0.33 + 0.052 * widest)))
    columns = math.ceil(len(handles) / math.ceil(len(handles) / fitting))
    labels = [str(handle.get_label()) for handle in handles]
    box = figure.legend(
        handles, labels, loc="upper center", borderaxespad=0.1, ncols=columns, columnspacing=1.2, handlelength=1.6
    )
    _margins(figure).legend_rows = math.ceil(len(handles) / columns)
    for text in box.get_texts()[: len(named) + italic]:
        text.set_fontstyle("italic")


def _margins(figure: Figure) -> Margins:
    """A figure of the user's own has no such margins, and keeps its layout."""
    engine = figure.get_layout_engine()
    return engine if isinstance(engine, Margins) else Margins()


def stamp(figure: Figure, text: str) -> None:
    """A few words in the corner, which stay with a figure that is copied without its caption."""
    _margins(figure).stamped = True
    with house_style():
        figure.text(0.995, 0.02 / figure.get_figheight(), text, ha="right", va="bottom", size=6, color=GREY)


def label_axes(figure: Figure, x: str, y: str = "") -> None:
    """Labels that all of a figure's panels share."""
    if len(figure.axes) == 1:
        figure.axes[0].set(xlabel=x, ylabel=y)
    else:
        figure.supxlabel(x, y=0.04 / figure.get_figheight(), size=8)
        if y:
            figure.supylabel(y, x=0.04 / figure.get_figwidth(), size=8)
