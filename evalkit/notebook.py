"""Showing results in a notebook, with captions, and saving them to its output folder."""

import base64
import copy
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display as show

from evalkit.analyses.labels import SIMULATED, describe, describe_tiers, scope_of
from evalkit.analyses.tables import tables_of
from evalkit.errors import InputError, quoted
from evalkit.output import OutputFolder, is_published, safe_name, saved_nothing
from evalkit.paper import manuscript
from evalkit.paper.methods import methods
from evalkit.paper.privacy import pseudonyms_of
from evalkit.paper.tables import main_tables
from evalkit.parameters import check_parameters
from evalkit.plots import style
from evalkit.report import display, markup
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import joined

__all__ = ["Report", "StudyReport", "check_parameters"]

PIXELS_PER_INCH = 115
SIDES = ("chromosomal", "plasmid")
# The manual names the files of these tables, so they are written even without a result.
ALWAYS_SAVED = {*tables_of(Run), *tables_of(Study)}


class _Drawn(NamedTuple):
    """A figure's caption, its cell, and which of the kernel's executions drew it."""

    caption: str
    cell: object
    execution: int


# The figures that this kernel's reports have saved, by folder and by file.
_SAVED_FIGURES: dict[Path, dict[str, _Drawn]] = {}


class Report:
    """Shows a run's tables and figures with captions, and saves them.

    Parameters
    ----------
    run
        The run that the captions name.
    out_dir
        Files go to its `tables` and `figures` folders. With None, or a folder that `evalkit run` has
        published, nothing is saved.
    prefix
        The start of each file's name, as in `tables/<prefix>_<name>.tsv`.
    by_side
        Save each table of genes as two files, `chromosomal_<name>.tsv` and `plasmid_<name>.tsv`.

    Examples
    --------
    >>> import evalkit
    >>> run = evalkit.load_study().run()
    >>> report = Report(run, out_dir=None, prefix="mine")  # doctest: +ELLIPSIS
    {...}
    """

    def __init__(self, run: Run, out_dir: str | Path | None, prefix: str = "", *, by_side: bool = False) -> None:
        style.use_style()
        self._run, self._prefix, self._by_side = run, prefix, by_side
        self._scope, self._inputs = describe(run.frames), run.inputs
        self._italic = display.italic_names(run.frames)
        self._said: set[tuple[int, str]] = set()
        self._paragraph(f"{run.about.title}. {self._scope}", "context")
        if out_dir is not None and is_published(out_dir):
            self._paragraph(saved_nothing(out_dir), "context")
            out_dir = None
        self._folder = None if out_dir is None else OutputFolder(out_dir)
        self._figures = _SAVED_FIGURES.setdefault(self._folder.path, {}) if self._folder and get_ipython() else {}

    def say(self, text: str) -> None:
        """Show `text`, unless it is empty. A blank line starts a new paragraph."""
        if text:
            for paragraph in text.split("\n\n"):
                self._paragraph(paragraph, "sentence")

    def not_shown(self, reason: str) -> None:
        """Say that something is left out, and give the `reason`."""
        self._once_in_a_cell(f"Not shown: {reason}.", "absent")

    def findings(self, findings: pd.DataFrame, *, otherwise: str = "") -> None:
        """Show a table of `findings` with their advice, or say `otherwise` where it has none."""
        if len(findings):
            self._html(display.findings_html(findings, self._italic), "\n".join(findings["text"]), kind="findings")
        elif otherwise:
            self._html(display.paragraph(otherwise), otherwise, kind="findings")

    def save(self, name: str | None, table: pd.DataFrame) -> None:
        """Save a `table` under this `name`, without showing it, and even if it has no row."""
        self._save(name, table, even_empty=True)

    def _save(self, name: str | None, table: pd.DataFrame, *, even_empty: bool = False) -> None:
        if not self._folder or name is None:
            return
        parts = {name: table}
        if self._by_side and "gene" in table:
            genes = self._run.frames.genes
            sides = {side: genes["gene"][genes["side"] == side].tolist() for side in SIDES}
            parts = {f"{side}_{name}": table[table["gene"].isin(named)] for side, named in sides.items()}
        for stem, rows in parts.items():
            file = self._file("tables", stem, "tsv")
            if even_empty or name in ALWAYS_SAVED or _has_result(rows):
                self._write({file: display.to_tsv(rows)})
            else:
                # An earlier result would pass for this one.
                self._folder.remove([file])

    def save_summary(self) -> None:
        """Save `evaluation.txt` and the core tables, as `evalkit summary --out` does."""
        if self._folder:
            self._run.save(self._folder.path)

    def table(
        self,
        name: str | None,
        table: pd.DataFrame,
        caption: str,
        columns: Sequence[str] | pd.DataFrame | None = None,
        *,
        intervals: Sequence[str] = (),
        new_lineages: Sequence[str] = (),
        most: int | None = 40,
        otherwise: str = "",
        for_manuscript: bool = False,
        tsv: bool = True,
    ) -> None:
        """Show a table with a caption, and save all of it as `tables/<name>.tsv`.

        Parameters
        ----------
        name, table, caption
            The file's name (None saves nothing), any DataFrame or Series, and plain text that says what it holds.
        columns
            The columns to show, by default all. Or another DataFrame to show in the table's place, such as a pivot.
        intervals
            Columns to show with their limits: "mcc" takes `mcc_low` and `mcc_high`.
        new_lineages
            Columns to follow with their interval for new lineages: "mcc" takes `mcc_low_st` and `mcc_high_st`.
        most
            How many rows to show. None shows all.
        otherwise
            Why the table may be empty. It is shown in the place of an empty table, which is not saved.
        for_manuscript
            Also save what is shown as Markdown and LaTeX.
        tsv
            False saves no TSV, as for rows that another file holds.
        """
        labelled = display.with_row_labels(table)
        self._save(name if tsv else None, labelled)
        if not _has_result(labelled):
            self._explain_absence(labelled, otherwise)
            return
        if isinstance(columns, pd.DataFrame):
            shown = display.readable(columns, None, intervals, new_lineages)
        else:
            shown = display.readable(table.iloc[:most], columns, intervals, new_lineages)
            if len(shown) < len(table):
                caption += f" The first {len(shown):,} of {len(table):,} rows."
        notes = "" if display.heading("note") in display.flat_headings(shown) else display.gene_notes(labelled)
        caption = joined(caption, display.explain_uninformative(shown))

        scope = scope_of(table, columns) or self._scope
        whole_caption = joined(caption, notes, scope)
        self._paragraph(whole_caption, "caption")
        text = "\n".join("\t".join(row) for row in display.text_rows(shown))
        self._html(display.to_html(shown, self._italic), text, **self._about("table", name, caption, notes, scope))
        if for_manuscript and name:
            self._submit(self._file("tables", name, "md"), markup.to_markdown, shown, whole_caption, self._italic)
            self._submit(self._file("tables", name, "tex"), markup.to_latex, shown, whole_caption, self._italic)

    def headline(self, name: str, *, for_manuscript: bool = False) -> None:
        """Show the run's main table, and save `run.metrics` under this `name`. `for_manuscript` is as for `table`."""
        metrics = self._run.metrics
        caption = "Scores of the calls as made, with 95% confidence intervals (CI)."
        self.table(name, metrics, caption, display.headline(metrics), for_manuscript=for_manuscript)

    def figure(
        self,
        name: str,
        figure: Any,
        table: pd.DataFrame | None,
        caption: str,
        *,
        otherwise: str = "",
        for_manuscript: bool = False,
        page_only: bool = False,
        tsv: bool = True,
    ) -> None:
        """Show a figure with a caption, and save it as `figures/<name>.png` with the table behind it.

        Parameters
        ----------
        name
            The name of both files. Two figures cannot have one name.
        figure
            A matplotlib Figure or Axes, a seaborn grid or plot, or None where there is nothing to draw.
        table
            The numbers that the figure shows, or None to save none.
        caption
            Plain text that says what it shows.
        otherwise
            Why there may be nothing to draw. It is shown in the figure's place.
        for_manuscript
            Save a PDF too, as is always done for the figures of the supplement.
        page_only
            Keep the figure out of the supplement, and save the time of drawing it for print.
        tsv
            As for `table`.
        """
        scope = scope_of(table) or self._scope
        labelled = pd.DataFrame() if table is None else display.with_row_labels(table)
        if figure is not None:
            self._claim(name, caption)
        self._save(name if tsv and table is not None else None, labelled)
        for_print = self._folder is not None and os.environ.get("EVALKIT_SUPPLEMENT") == "1" and not page_only
        pdf = for_print or (for_manuscript and self._folder is not None)
        stamp = SIMULATED if self._run.about.simulated else ""
        pictures = None if figure is None else style.render(figure, stamp=stamp, pdf=pdf, print_png=for_print)
        if pictures is None:
            self._explain_absence(labelled, otherwise)
            return
        files = {self._file("figures", name, "png"): pictures.print_png or pictures.png}
        if pictures.pdf:
            files[self._file("figures", name, "pdf")] = pictures.pdf
        self._write(files)

        notes = joined(display.gene_notes(labelled), pictures.note)
        about = self._about("figure", name, caption, notes, scope) | {"page_only": page_only}
        if for_print:
            # The supplement copies these files, unless the figure's words name a private sample.
            about |= {"files": list(files), "words": pictures.words}
        image = {"width": round(PIXELS_PER_INCH * pictures.width), "alt": caption}
        data = {"image/png": base64.b64encode(pictures.png).decode(), "text/plain": caption}
        show(data, metadata={"image/png": image, "evalkit": about}, raw=True)
        self._paragraph(joined(caption, notes, scope), "caption")

    def _claim(self, name: str, caption: str) -> None:
        """Refuse a name that another figure has, since one's files would stand for both."""
        file, this = self._file("figures", name, "png").casefold(), _Drawn(caption, _cell(), _execution())
        earlier = self._figures.get(file)
        if earlier and (earlier.cell != this.cell or earlier.execution == this.execution):
            both = f"“{earlier.caption}” and “{caption}”"
            remedy = "Rename one of them, or restart the kernel if the first is gone"
            raise InputError("report.figure", f"two figures are named {quoted(name)}: {both}. {remedy}")
        self._figures[file] = this

    def _about(self, kind: str, name: str | None, caption: str, notes: str, scope: str) -> dict[str, Any]:
        """The caption in its parts, since the supplement leaves out those that it has said before."""
        caption, notes = display.marked_up(caption, self._italic), display.marked_up(notes, self._italic)
        return {"kind": kind, "anchor": name or "", "caption": caption, "notes": notes, "scope": scope}

    def _explain_absence(self, table: pd.DataFrame, otherwise: str) -> None:
        reason = display.notes(table) or otherwise
        if self._run.frames.genes.empty:
            reason = "the panel has no gene on this side"
        # A reason that the cell has given already says more than this.
        if reason or not any(execution == _execution() for execution, _ in self._said):
            self.not_shown(reason or "there is nothing to show")

    def _file(self, folder: str, name: str, extension: str) -> str:
        stem = f"{self._prefix}_{name}" if self._prefix else name
        return f"{folder}/{safe_name(stem)}.{extension}"

    def _submit(self, file: str, make: Callable[..., str | bytes], *parts: Any) -> None:
        """Save a file that is meant for a journal. Whatever it is made from goes through the rule for names."""
        if self._folder:
            self._require_current()
            self._write({file: make(*pseudonyms_of(self._run).hide(parts))})

    def _require_current(self) -> None:
        if self._folder and (notice := self._inputs.notice()):
            raise InputError(self._folder.path, f"nothing was saved: {notice}")

    def _write(self, files: Mapping[str, str | bytes]) -> None:
        if self._folder:
            self._require_current()
            self._folder.write(files)

    def _once_in_a_cell(self, text: str, kind: str) -> None:
        if (_execution(), text) not in self._said:
            self._said.add((_execution(), text))
            self._paragraph(text, kind)

    def _paragraph(self, text: str, kind: str) -> None:
        self._html(display.paragraph(text, self._italic, kind), text, kind=kind)

    def _html(self, html: str, text: str, **about: Any) -> None:
        # A table follows its caption, for which the inputs were just looked at.
        if about["kind"] != "table" and (notice := self._inputs.notice()):
            self._once_in_a_cell(f"Warning: {notice}.", "context")
        # The pages and the supplement are assembled by what this metadata says each output is.
        show({"text/html": html, "text/plain": text}, metadata={"evalkit": about}, raw=True)


class StudyReport(Report):
    """The report of a whole study. Its captions are about the leading run, unless `about` says otherwise.

    Parameters
    ----------
    study
        The study.
    out_dir
        As for `Report`.

    Examples
    --------
    >>> import evalkit
    >>> study = evalkit.load_study()
    >>> StudyReport(study, out_dir=None).about(None).table("tiers", study.tiers, "The tiers.")  # doctest: +ELLIPSIS
    {...}
    """

    def __init__(self, study: Study, out_dir: str | Path | None) -> None:
        self._study = study
        super().__init__(study.lead, out_dir)
        self._inputs = study.inputs

    def about(self, cohort: str | None) -> Report:
        """This report, with captions and file names about one cohort; with None, captions about all."""
        part = copy.copy(self)
        chosen = [runs for name, runs in self._study.runs.items() if cohort in (name, None)]
        part._scope = describe_tiers([[run.frames for run in runs.values()] for runs in chosen])
        part._prefix = cohort or ""
        return part

    def methods(self) -> None:
        """Show the methods paragraph, and save it as `methods.txt`."""
        text = methods(self._study)
        self._submit("methods.txt", str, text + "\n")
        for paragraph in text.split("\n\n"):
            self._paragraph(paragraph, "methods")

    def save_manuscript(self) -> None:
        """Save `manuscript.docx`, with the methods and the main tables, and `supplementary_tables.xlsx`."""
        if self._folder:
            study, tables = self._study, list(main_tables(self._study))
            parts = study.spec.file.title, methods(study), tables, self._italic
            self._submit("manuscript.docx", manuscript.to_docx, *parts)
            self._submit("supplementary_tables.xlsx", manuscript.to_workbook, manuscript.workbook_sheets(study))


def _execution() -> int:
    return getattr(get_ipython(), "execution_count", 0)


def _cell() -> object:
    """What tells the running cell from the others, and stays the same when it is run again."""
    request = getattr(get_ipython(), "parent_header", {})
    # JupyterLab names the cell. Papermill does not, but runs each cell once, and with nobody at the keyboard.
    is_unattended = request.get("content", {}).get("allow_stdin") is False
    return request.get("metadata", {}).get("cellId", _execution() if is_unattended else None)


def _has_result(table: pd.DataFrame) -> bool:
    """A table that only names the genes, and perhaps says why it has no values, has no result."""
    values = [place for place, name in enumerate(table.columns) if name not in ("gene", "note")]
    return any(table.iloc[:, place].count() for place in values) if values else not table.empty
