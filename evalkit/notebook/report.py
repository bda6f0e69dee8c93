"""Showing results in a notebook, with captions, and saving them to its output folder."""

import base64
import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display as show
from matplotlib import pyplot
from matplotlib.figure import Figure

from evalkit.analyses.labels import SIMULATED, describe, describe_tiers
from evalkit.finding import Finding, as_table
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.limits import MAX_GENES
from evalkit.output import OutputFolder, safe_name
from evalkit.plots.style import as_pdf, as_png, stamp
from evalkit.report import display, manuscript
from evalkit.report.methods import methods
from evalkit.report.tsv import to_tsv
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import counted

PIXELS_PER_INCH = 115
# As many findings as fit on the supplement's first screen.
WORRIES = 4


class Report:
    """A run's report. Files go to `out_dir` as `tables/<prefix>_<name>.tsv` and `figures/...`; with None, nowhere."""

    def __init__(self, run: Run, out_dir: str | Path | None, prefix: str = "") -> None:
        self._run, self._prefix, self._scope = run, prefix, describe(run.cohort)
        self._folder = None if out_dir is None else OutputFolder(Path(out_dir))
        species = run.cohort.samples["species"].value_counts().index[:50]
        genes = [name for gene in run.cohort.spec.sources.panel for name in (gene.name, *gene.call_columns)]
        self._italic = [*genes, *(name for name in species if " " in name)]
        self._said: set[tuple[int, str]] = set()
        self._paragraph(f"{run.cohort.spec.title}. {self._scope}", "context")

    def say(self, text: str) -> None:
        """Show a sentence, if there is one."""
        if text:
            self._paragraph(text, "sentence")

    def not_shown(self, reason: str) -> None:
        """Say why something is left out."""
        # Once in a cell is enough.
        key = (getattr(get_ipython(), "execution_count", 0), reason)
        if key not in self._said:
            self._said.add(key)
            self._paragraph(f"Not shown: {reason}.", "absent")

    def findings(self, findings: pd.DataFrame, *, otherwise: str = "") -> None:
        if len(findings):
            self._html(display.findings_html(findings, self._italic), "\n".join(findings["text"]), kind="findings")
        else:
            self.say(otherwise)

    def save(self, name: str, table: pd.DataFrame) -> None:
        """Save a table without showing it."""
        self._write({self._file("tables", name, "tsv"): to_tsv(table)})

    def save_summary(self) -> None:
        """Save `evaluation.txt` and the core tables, as `evalkit summary --out` does."""
        if self._folder:
            self._run.save(self._folder.path)

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        columns: str | pd.DataFrame | None = None,
        *,
        most: int = 40,
        otherwise: str = "",
        for_manuscript: bool = False,
    ) -> None:
        """Show the `columns` of a table's first rows, and save all of it. Without a result, say why."""
        self.save(name, table)
        if not _has_result(table):
            self._explain_absence(table, otherwise)
            return
        shown = columns if isinstance(columns, pd.DataFrame) else display.readable(table.head(most), columns)
        if len(table) > most and shown is not columns:
            caption += f" The first {most} of {len(table):,} rows; all are in {self._file('tables', name, 'tsv')}."
        caption = self._caption(caption, table)
        self._paragraph(caption, "caption")
        text = "\n".join("\t".join(row) for row in [list(shown.columns), *shown.to_numpy().tolist()])
        marked = display.marked_up(caption, self._italic)
        self._html(display.to_html(shown, self._italic), text, kind="table", caption=marked)
        if for_manuscript:
            forms = {"md": manuscript.to_markdown, "tex": manuscript.to_latex}
            self._write(
                {self._file("tables", name, x): form(shown, caption, self._italic) for x, form in forms.items()}
            )

    def headline(self, name: str, *, for_manuscript: bool = False) -> None:
        """The run's main table: every gene's scores, with their intervals."""
        caption = "Scores of the calls as made, with 95% intervals for these lineages and, for MCC, for new ones."
        self.table(name, self._run.metrics, caption, display.HEADLINE, most=MAX_GENES, for_manuscript=for_manuscript)

    def figure(
        self,
        name: str,
        figure: Figure | None,
        table: pd.DataFrame,
        caption: str,
        *,
        otherwise: str = "",
        for_manuscript: bool = False,
    ) -> None:
        """Show and save a figure, with the table behind it. Without a figure, say why."""
        self.save(name, table)
        if figure is None:
            self._explain_absence(table, otherwise)
            return
        # A figure made with pyplot would otherwise show again at the end of its cell.
        if figure.canvas.manager:
            pyplot.close(figure)
        if self._run.cohort.simulated:
            stamp(figure, SIMULATED)
        png, caption = as_png(figure), self._caption(caption, table)
        self._write({self._file("figures", name, "png"): png})
        if for_manuscript and self._folder:
            self._write({self._file("figures", name, "pdf"): as_pdf(figure)})
        about = {"kind": "figure", "caption": display.marked_up(caption, self._italic)}
        metadata = {"image/png": {"width": round(PIXELS_PER_INCH * figure.get_figwidth()), "alt": caption}}
        data = {"image/png": base64.b64encode(png).decode(), "text/plain": caption}
        show(data, metadata=metadata | {"evalkit": about}, raw=True)
        self._paragraph(caption, "caption")

    def _caption(self, caption: str, table: pd.DataFrame) -> str:
        notes = display.notes(table)
        return f"{caption} {notes[0].upper()}{notes[1:]}. {self._scope}" if notes else f"{caption} {self._scope}"

    def _explain_absence(self, table: pd.DataFrame, otherwise: str) -> None:
        reason = display.notes(table) or otherwise or "there is nothing to show"
        self.not_shown(reason if self._run.cohort.genes else "the panel has no gene on this side")

    def _file(self, folder: str, name: str, extension: str) -> str:
        return f"{folder}/{safe_name('_'.join(filter(None, [self._prefix, name])))}.{extension}"

    def _write(self, files: Mapping[str, str | bytes]) -> None:
        if self._folder:
            self._folder.write(files)

    def _paragraph(self, text: str, kind: str) -> None:
        self._html(display.paragraph(text, self._italic, kind), text, kind=kind)

    def _html(self, html: str, text: str, **about: Any) -> None:
        # The pages and the supplement are assembled by what this metadata says each output is.
        show({"text/html": html, "text/plain": text}, metadata={"evalkit": about}, raw=True)


class StudyReport(Report):
    """The report of a whole study. Its captions are about the leading run, unless `about` says otherwise."""

    def __init__(self, study: Study, out_dir: str | Path | None) -> None:
        self._study = study
        super().__init__(study.lead, out_dir)

    def about(self, cohort: str | None) -> Report:
        """This report, with captions and file names about one cohort; with None, captions about all."""
        part = copy.copy(self)
        part._scope = describe_tiers([runs for name, runs in self._cohorts().items() if cohort in (name, None)])
        part._prefix = cohort or ""
        return part

    def _cohorts(self) -> dict[str, list[Cohort]]:
        return {name: list(self._study.cohorts_on(name).values()) for name in self._study.runs}

    def worries(self) -> None:
        """The most serious findings of the leading run and of the study."""
        both = pd.concat([self._run.findings, self._study.findings]).itertuples(index=False)
        findings = as_table(Finding(*row) for row in both)
        self.findings(findings.head(WORRIES), otherwise="No check raised a finding.")
        if len(findings) > WORRIES:
            self.say(f"The full report has {counted(len(findings) - WORRIES, 'further finding')}, none more serious.")

    def methods(self) -> None:
        """Show and save the methods paragraph."""
        text = methods(self._cohorts(), self._study.metrics, self._study.comparisons)
        self._write({"methods.txt": text + "\n"})
        self.say(text)

    def save_workbook(self) -> None:
        """Save the supplementary tables as one workbook."""
        if not self._folder:
            return
        study, lead = self._study, describe(self._run.cohort)
        sheets = {
            "metrics": (study.metrics, f"Every tier and cohort. {self.about(None)._scope}"),
            "comparisons": (study.comparisons, "Paired differences between tiers on each holdout, b minus a."),
            "tiers": (study.tiers, "Training sizes and nesting."),
            "study_findings": (study.findings, "Findings that compare tiers."),
        }
        for name in ("findings", "flow", "by_species", "clone_tests", "discordant"):
            sheets[name] = (getattr(self._run, name), f"{display.heading(name)}. {lead}")
        self._write({"supplementary_tables.xlsx": manuscript.to_workbook(sheets)})


def _has_result(table: pd.DataFrame) -> bool:
    return bool(table.drop(columns=["gene", "note"], errors="ignore").notna().any(axis=None))
