"""One look for every figure. Nothing here changes matplotlib's global settings."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import font_manager, pyplot
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text
from PIL import Image

from evalkit.plots.layout import Margins
from evalkit.wording import listing

# A journal's full text width, in inches.
WIDTH = 7.0
DPI = 150
STAMP_HEIGHT = 0.1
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


def use_style() -> None:
    """Give every later figure of this session evalkit's look, whatever a `matplotlibrc` says.

    Change `matplotlib.rcParams` afterwards to restyle the figures that you draw yourself.

    Examples
    --------
    >>> import matplotlib
    >>> with matplotlib.rc_context({"text.usetex": True}):
    ...     use_style()
    ...     matplotlib.rcParams["text.usetex"]
    False
    """
    # Jupyter's backend sets a style of its own when it loads, so it must load first.
    pyplot.switch_backend(mpl.get_backend())
    mpl.style.use(["default", RC])


@dataclass(frozen=True)
class Pictures:
    """A figure as files. `width` is in inches, and `note` names any label that the font could not draw."""

    png: bytes
    print_png: bytes | None
    pdf: bytes | None
    width: float
    note: str


def render(drawing: Figure | Axes | Any, *, stamp: str = "", pdf: bool = False, print_png: bool = False) -> Pictures:
    """Draw a Figure, an Axes or a seaborn grid, with nothing cropped.

    `stamp` is a few words for the corner, which stay with a figure that is copied without its caption.
    `print_png` asks for a second PNG at 300 dpi.
    """
    figure = drawing.figure.figure  # an Axes may lie in a subfigure, and a Figure is its own `figure`
    # A figure made with pyplot would otherwise show again at the end of its cell.
    if figure.canvas.manager:
        pyplot.close(figure)
    style = house_style() if isinstance(figure, Plot) else contextlib.nullcontext()
    with style, _stamped(figure, stamp), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # `note` says so in words
        image, whole_page = _draw(figure, 2 * DPI if print_png else DPI)
        shown = image.reduce(2) if print_png else image
        return Pictures(
            png=_as_png(shown, DPI),
            print_png=_as_png(image, 2 * DPI) if print_png else None,
            pdf=_as_pdf(figure, whole_page) if pdf else None,
            width=shown.width / DPI,
            note=_font_note(figure),
        )


@contextlib.contextmanager
def _stamped(figure: Figure, words: str) -> Iterator[None]:
    if not words:
        yield
        return
    engine = figure.get_layout_engine()
    if isinstance(engine, ConstrainedLayoutEngine):
        engine.set(rect=(0, 0, 1, 1 - STAMP_HEIGHT / figure.get_figheight()))
        stamp = figure.text(0.995, 0.998, words, ha="right", va="top", size=6, color=GREY)
    else:
        stamp = figure.text(0.9, 1.01, words, ha="right", va="bottom", size=6, color=GREY)
    yield
    stamp.remove()


def _draw(figure: Figure, dpi: int) -> tuple[Image.Image, bool]:
    """The picture, and whether it fits the figure's own page. Measuring a tight page costs a second drawing."""
    if isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine):
        own_dpi = figure.dpi
        figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        # Constrained layout keeps the panels on the page, but not what is placed on the figure by hand.
        boxes = [artist.get_window_extent() for artist in [*figure.legends, *figure.texts]]
        fits = all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        figure.set_dpi(own_dpi)
        if fits:
            return image, True
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=dpi, bbox_inches="tight", pil_kwargs={"compress_level": 0})
    return Image.open(content).convert("RGB"), False


def _as_png(image: Image.Image, dpi: int) -> bytes:
    content = io.BytesIO()
    image.save(content, "png", compress_level=2, dpi=(dpi, dpi))
    return content.getvalue()


def _as_pdf(figure: Figure, whole_page: bool) -> bytes:
    content = io.BytesIO()
    engine = figure.get_layout_engine()
    figure.set_layout_engine(None)  # the PNG's layout stands
    figure.savefig(content, format="pdf", bbox_inches=None if whole_page else "tight", metadata={"CreationDate": None})
    figure.set_layout_engine(engine)
    return content.getvalue()


def _font_note(figure: Figure) -> str:
    unusual = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    names = dict.fromkeys(f"“{text.get_text()}”" for text in unusual if not _can_draw(text))
    return f"The figure's font lacks characters of {listing(names)}, and shows boxes for them." if names else ""


def _can_draw(text: Text) -> bool:
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    return all(font.get_char_index(ord(character)) for character in text.get_text().replace("\n", ""))


def warm_up() -> None:
    """Load the fonts and backends, so that processes forked afterwards need not."""
    with house_style():
        figure = Plot((2, 2), layout="constrained")
        ax = figure.subplots()
        sns.scatterplot(x=[0, 1], y=[0, 1], hue=["a", "b"], ax=ax)
        ax.set_title("gene", style="italic")
    render(figure, pdf=True)
