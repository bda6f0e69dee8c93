"""One look for every figure, and turning a figure into PNG and PDF."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from fontTools import subset
from matplotlib import font_manager, pyplot
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from PIL import Image

from evalkit.wording import listing

WIDTH = 7.0  # inches: a journal's full text width
DPI = 150
STAMP_HEIGHT = 0.1  # inches
TRUETYPE = 42  # journals refuse matplotlib's default of Type 3 fonts
# Okabe and Ito's colours without their yellow, and three of Tol's. Colour-blind readers can tell them apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#882255", "#E69F00", "#56B4E9", "#CC79A7", "#332288", "#999933", "#222222")
INK, GREY, PALE = "#222222", "#8A8F98", "#D5D9DE"
# Matplotlib takes each character from the first of these that has it.
FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
SETTINGS = {
    **sns.axes_style("ticks"),
    "image.cmap": "viridis",
    "figure.figsize": (WIDTH, 3),
    "figure.dpi": DPI,
    "figure.labelsize": "medium",
    "font.family": [name for name in FONTS if name in font_manager.get_font_names()],
    "font.size": 8,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": "medium",
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "pdf.fonttype": TRUETYPE,
    "svg.hashsalt": "evalkit",  # gives an SVG the same ids each time, and shows that this style is on
}
# A PDF's letters are placed already. Cutting down the font's rules for placing them would take half of its time.
subset.Options._drop_tables_default += ["GDEF", "GPOS", "GSUB"]


def use_style() -> None:
    """Give later figures evalkit's look, whatever a `matplotlibrc` says. What was set in `rcParams` since is kept."""
    if mpl.rcParams["svg.hashsalt"] == SETTINGS["svg.hashsalt"]:
        return
    set_by_hand: dict = {
        key: value
        for key, value in dict.items(mpl.rcParams)
        if key != "backend" and value != mpl.rcParamsOrig[key] and value != mpl.rcParamsDefault[key]
    }
    # Jupyter's backend may set a style of its own when it loads, so it must load first.
    pyplot.switch_backend(mpl.get_backend())
    mpl.style.use(["default", SETTINGS])
    mpl.rcParams.update(set_by_hand)


class Plot(Figure):
    """A figure in evalkit's style, which shows itself in JupyterLab without pyplot."""

    def __init__(self, height: float) -> None:
        use_style()
        super().__init__((WIDTH, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        return _as_png(_draw(self, DPI)[0], DPI)


@dataclass(frozen=True)
class Pictures:
    """A figure as files. `width` is in inches, `words` are its labels, and `note` names any that no font could draw."""

    png: bytes
    print_png: bytes | None
    pdf: bytes | None
    width: float
    words: str
    note: str


def render(drawing: Any, *, stamp: str = "", pdf: bool = False, print_png: bool = False) -> Pictures | None:
    """Draw a Figure, an Axes or a seaborn grid, with nothing cropped. One with nothing in it gives None.

    `stamp` is a few words for the corner, which stay with a figure that is copied without its caption.
    `print_png` asks for a second PNG at 300 dpi.
    """
    figure = _figure_of(drawing)
    # A figure made with pyplot would otherwise show again at the end of its cell.
    pyplot.close(figure)
    if not figure.images and not any(ax.has_data() or ax.texts or ax.tables or ax.artists for ax in figure.axes):
        return None
    corner = _stamp(figure, stamp)
    dpi = 2 * DPI if print_png else DPI
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from font")
        image, whole_page = _draw(figure, dpi)
        vector = _as_pdf(figure, whole_page) if pdf else None
    # Tick labels exist only once the figure is drawn.
    words = dict.fromkeys(text.get_text() for text in _visible_texts(figure))
    corner.remove()
    shown = image.reduce(2) if print_png else image
    return Pictures(
        png=_as_png(shown, DPI),
        print_png=_as_png(image, dpi) if print_png else None,
        pdf=vector,
        width=shown.width / DPI,
        words=" ".join(words),
        note=_font_note(list(words), caught),
    )


def _figure_of(drawing: Any) -> Figure:
    """The whole figure of an Axes, or of whatever else seaborn or pandas has returned."""
    if isinstance(drawing, np.ndarray):  # of Axes
        drawing = drawing.flat[0]
    if hasattr(drawing, "on"):  # a plot of `seaborn.objects`, which is not drawn yet
        figure = Figure(layout="constrained")
        drawing.on(figure).plot()
        return figure
    return drawing.figure.figure  # an Axes may lie in a subfigure, and a Figure is its own `figure`


def _stamp(figure: Figure, words: str) -> Text:
    engine = figure.get_layout_engine()
    if words and isinstance(engine, ConstrainedLayoutEngine):
        engine.set(rect=(0, 0, 1, 1 - STAMP_HEIGHT / figure.get_figheight()))
        return figure.text(0.995, 0.998, words, ha="right", va="top", size=6, color=GREY)
    return figure.text(0.9, 1.01, words, ha="right", va="bottom", size=6, color=GREY, visible=bool(words))


def _draw(figure: Figure, dpi: int) -> tuple[Image.Image, bool]:
    """The picture, and whether it fits the figure's own page. Measuring a tight page costs a second drawing."""
    # The texts that belong to a panel itself, and were not placed in it, are its titles.
    titles = [part for ax in figure.axes for part in ax.get_children() if type(part) is Text and part not in ax.texts]
    titles = [title for title in [*titles, *figure.texts] if title.get_text()]
    for title in titles:
        title.set_wrap("$" not in title.get_text())  # a formula cannot be broken
    if isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine):
        own_dpi = figure.dpi
        figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        # Constrained layout keeps the panels on the page, but not a long label or what is placed by hand.
        labels = [axis.label for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if axis.get_label_text()]
        boxes = [part.get_window_extent() for part in [*figure.legends, *titles, *labels]]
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
    with mpl.rc_context({"pdf.fonttype": TRUETYPE}):
        page = None if whole_page else "tight"
        figure.savefig(content, format="pdf", bbox_inches=page, metadata={"CreationDate": None})
    figure.set_layout_engine(engine)
    return content.getvalue()


def _visible_texts(artist: Artist) -> Iterator[Text]:
    """Every text that is drawn. `findobj` would make the ticks of hidden axes just to look at them."""
    if artist.get_visible():
        if isinstance(artist, Text):
            yield artist
        for child in artist.get_children():
            yield from _visible_texts(child)


def _font_note(labels: list[str], caught: list[warnings.WarningMessage]) -> str:
    """Matplotlib's warnings of missing characters, as a sentence for the caption. Any other warning is passed on."""
    missing = set()
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+) ", str(warning.message)):
            missing.add(chr(int(glyph[1])))
        else:
            warnings.warn(warning.message, stacklevel=4)
    names = [f"“{label}”" for label in labels if missing.intersection(label)]
    if not names:
        return ""
    return f"The figure's font lacks characters of {listing(names, most=len(names))}, and shows boxes for them."


def warm_up() -> None:
    """Load the fonts and backends, so that processes forked afterwards need not."""
    ax = Plot(1).subplots()
    sns.scatterplot(x=[0, 1], y=[0, 1], hue=["a", "b"], ax=ax)
    ax.set_title("gene", style="italic")
    render(ax, pdf=True)
