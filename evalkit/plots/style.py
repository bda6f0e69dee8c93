"""One look for every figure, and turning a figure into PNG and PDF."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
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
# Okabe and Ito's colours, which colour-blind readers can tell apart, with a wine red for their yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#882255", "#E69F00", "#56B4E9", "#CC79A7")
BLUE, ORANGE, GREEN = COLOURS[:3]
INK, GREY, PALE = "#222222", "#8A8F98", "#D5D9DE"
SETTINGS = {
    **sns.axes_style("ticks"),
    "image.cmap": "viridis",
    "figure.figsize": (WIDTH, 3),
    "figure.dpi": DPI,
    "figure.labelsize": 8,
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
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
    "pdf.fonttype": TRUETYPE,
}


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
    mpl.style.use(["default", SETTINGS])


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """evalkit's look for one block or, as a decorator, one function. The global settings are left alone."""
    with mpl.style.context(["default", SETTINGS]):
        yield


class Plot(Figure):
    """A figure that shows itself in JupyterLab without pyplot, and is saved in the style that it was made in."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with house_style():
            super().savefig(*args, **kwargs)


@dataclass(frozen=True)
class Pictures:
    """A figure as files. `width` is in inches, `words` are its labels, and `note` names any that no font could draw."""

    png: bytes
    print_png: bytes | None
    pdf: bytes | None
    width: float
    words: str
    note: str


def _figure_of(drawing: Any) -> Figure:
    """The whole figure of an Axes, or of whatever else seaborn or pandas has returned."""
    if isinstance(drawing, np.ndarray):  # of Axes
        drawing = drawing.flat[0]
    if hasattr(drawing, "on"):  # a plot of `seaborn.objects`, which is not drawn yet
        figure = Figure(layout="constrained")
        drawing.on(figure).plot()
        return figure
    return drawing.figure.figure  # an Axes may lie in a subfigure, and a Figure is its own `figure`


def render(drawing: Any, *, stamp: str = "", pdf: bool = False, print_png: bool = False) -> Pictures:
    """Draw a Figure, an Axes or a seaborn grid, with nothing cropped.

    `stamp` is a few words for the corner, which stay with a figure that is copied without its caption.
    `print_png` asks for a second PNG at 300 dpi.
    """
    figure = _figure_of(drawing)
    # A figure made with pyplot would otherwise show again at the end of its cell.
    if figure.canvas.manager:
        pyplot.close(figure)
    style = house_style() if isinstance(figure, Plot) else contextlib.nullcontext()
    with style, _stamped(figure, stamp), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # `note` says so in words
        dpi = 2 * DPI if print_png else DPI
        image, whole_page = _draw(figure, dpi)
        # Tick labels exist only once the figure is drawn.
        texts = list(_visible_texts(figure))
        lacking = [text for text in texts if not _can_draw(text)]
        boxed = [text for text in lacking if not _borrow_font(text)]
        if boxed != lacking:
            image, whole_page = _draw(figure, dpi)
        shown = image.reduce(2) if print_png else image
        return Pictures(
            png=_as_png(shown, DPI),
            print_png=_as_png(image, dpi) if print_png else None,
            pdf=_as_pdf(figure, whole_page) if pdf else None,
            width=shown.width / DPI,
            words=" ".join(dict.fromkeys(text.get_text() for text in texts)),
            note=_font_note(boxed),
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
    with mpl.rc_context({"pdf.fonttype": TRUETYPE}):
        page = None if whole_page else "tight"
        Figure.savefig(figure, content, format="pdf", bbox_inches=page, metadata={"CreationDate": None})
    figure.set_layout_engine(engine)
    return content.getvalue()


def _visible_texts(artist: Artist) -> Iterator[Text]:
    """Every text that is drawn. `findobj` would make the ticks of hidden axes just to look at them."""
    if artist.get_visible():
        if isinstance(artist, Text):
            yield artist
        for child in artist.get_children():
            yield from _visible_texts(child)


def _can_draw(text: Text) -> bool:
    words = text.get_text()
    return words.isascii() or not _lacking(words, font_manager.findfont(text.get_fontproperties()))


def _lacking(characters: str, font_file: str) -> str:
    font = font_manager.get_font(font_file)
    return "".join(
        character for character in characters if character != "\n" and not font.get_char_index(ord(character))
    )


def _borrow_font(text: Text) -> bool:
    """Let an installed font draw the characters that the text's own lacks. False if there is no such font."""
    needed = _lacking(text.get_text(), font_manager.findfont(text.get_fontproperties()))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.fname):
        # Matplotlib's "Last Resort" has a box for every character.
        is_usable = font.fname.lower().endswith((".ttf", ".ttc")) and not font.name.startswith("Last Resort")
        if is_usable and Path(font.fname).exists() and not _lacking(needed, font.fname):
            text.set_fontfamily([*text.get_fontfamily(), font.name])
            return True
    return False


def _font_note(boxed: list[Text]) -> str:
    names = dict.fromkeys(f"“{text.get_text()}”" for text in boxed)
    if not names:
        return ""
    return f"The figure's font lacks characters of {listing(names, most=len(names))}, and shows boxes for them."


def warm_up() -> None:
    """Load the fonts and backends, so that processes forked afterwards need not."""
    with house_style():
        figure = Plot((2, 2), layout="constrained")
        ax = figure.subplots()
        sns.scatterplot(x=[0, 1], y=[0, 1], hue=["a", "b"], ax=ax)
        ax.set_title("gene", style="italic")
    render(figure, pdf=True)
