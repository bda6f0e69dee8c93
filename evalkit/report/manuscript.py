"""Tables to paste into a manuscript: Markdown, LaTeX, and a workbook."""

import datetime
import io
import re
from collections.abc import Callable, Sequence

import pandas as pd

from evalkit.report.display import flat_headings, is_numeric, with_italics

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "−": "$-$",
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},
}
SHEET_ROWS = 1_048_575


def _cells(shown: pd.DataFrame, convert: Callable[[str], str]) -> list[list[str]]:
    return [[convert(cell) for cell in row] for row in [flat_headings(shown), *shown.to_numpy().tolist()]]


def to_markdown(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    def convert(text: str) -> str:
        return with_italics(text, genes, lambda part: re.sub(r"([\\`*_\[\]<>|$&#])", r"\\\1", part), "*", "*")

    header, *rows = _cells(shown, convert)
    rule = ["---:" if is_numeric(cells) else ":---" for _, cells in shown.items()]
    return "\n".join([convert(caption), "", *(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), ""])


def to_latex(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    def convert(text: str) -> str:
        return with_italics(text, genes, lambda part: part.translate(str.maketrans(LATEX)), r"\textit{", "}")

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(shown, convert))
    alignment = "".join("r" if is_numeric(cells) else "l" for _, cells in shown.items())
    opening = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{convert(caption)}}}",
    ]
    body = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table}", ""])


def to_workbook(sheets: dict[str, tuple[pd.DataFrame, str]]) -> bytes:
    """A sheet of contents, then each named table at full precision. Text is never a formula or a link."""
    import xlsxwriter

    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    contents = pd.DataFrame([(name, caption) for name, (_, caption) in sheets.items()], columns=["sheet", "holds"])
    with xlsxwriter.Workbook(content, options) as workbook:
        # A fixed date, so that the same inputs give the same bytes.
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        bold = workbook.add_format({"bold": True})
        for name, table in {"contents": contents, **{name: table for name, (table, _) in sheets.items()}}.items():
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, table.columns, bold)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, table.shape[1], 15)
            for column, (_, values) in enumerate(table.head(SHEET_ROWS).items()):
                for row, value in enumerate(values.tolist(), 1):
                    if isinstance(value, str):
                        sheet.write_string(row, column, value)
                    elif pd.notna(value):
                        sheet.write(row, column, "inf" if value == float("inf") else value)
            if len(table) > SHEET_ROWS:
                sheet.write_string(0, table.shape[1], f"The first {SHEET_ROWS:,} of {len(table):,} rows", bold)
    return content.getvalue()
