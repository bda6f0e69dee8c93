"""A notebook's cells, run in this process so that a test can look at the figures and tables that they hand over."""

from dataclasses import dataclass, field
from unittest import mock

import matplotlib as mpl
import nbformat
from matplotlib import pyplot

import evalkit
from evalkit import notebook
from evalkit.bundled import NOTEBOOKS


@dataclass
class Shown:
    variables: dict
    figures: dict = field(default_factory=dict)
    captions: dict = field(default_factory=dict)
    # The plain text of every other output.
    texts: list = field(default_factory=list)

    def rows(self, caption):
        """The rows of the table whose caption starts so, by their headings."""
        place = next(place for place, text in enumerate(self.texts) if text.startswith(caption))
        headings, *rows = (line.split("\t") for line in self.texts[place + 1].splitlines())
        return [dict(zip(headings, row, strict=True)) for row in rows]


def cells_of(number):
    (path,) = NOTEBOOKS.glob(f"{number}_*.ipynb")
    return nbformat.read(path, 4).cells


def run_cells(number, results, ids=None, *, then=(), tier=None, holdout=None):
    """Run the setup, the cells with these `ids` or else all, and `then` some more code. Nothing is rendered."""
    shown = Shown({"study": None, "tier": tier, "holdout": holdout, "out_dir": None, "display": lambda *_: None})

    def keep(report, name, figure, table, caption, **options):
        if figure is not None:
            name = f"{report._prefix}_{name}".strip("_")
            shown.figures[name], shown.captions[name] = figure.figure, caption

    cells = [cell for cell in cells_of(number) if cell.cell_type == "code" and cell.id != "parameters"]
    sources = [cell.source for cell in cells if ids is None or cell.id in ("setup", *ids)]
    with (
        mock.patch.object(evalkit, "load_study", lambda path=None: results),
        mock.patch.object(notebook, "show", lambda data, **_: shown.texts.append(data["text/plain"])),
        mock.patch.object(notebook.Report, "figure", keep),
        mock.patch("evalkit.notebook.check_parameters"),
        mpl.rc_context(),
    ):
        for source in [*sources, *then]:
            exec(source, shown.variables)
            pyplot.close("all")
    return shown
