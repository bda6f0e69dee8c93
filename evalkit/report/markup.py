"""A table for a manuscript that is written in Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from evalkit.report.display import is_numeric, text_rows, with_italics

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


def _cells(shown: pd.DataFrame, convert: Callable[[str], str]) -> list[list[str]]:
    return [[convert(cell) for cell in row] for row in text_rows(shown)]


def to_markdown(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    """A `readable` table as Markdown, with the `genes` in italics."""

    def convert(text: str) -> str:
        return with_italics(text, genes, lambda part: re.sub(r"([\\`*_\[\]<>|$&#])", r"\\\1", part), "*", "*")

    header, *rows = _cells(shown, convert)
    rule = ["---:" if is_numeric(cells) else ":---" for _, cells in shown.items()]
    return "\n".join([convert(caption), "", *(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), ""])


def to_latex(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    """A `readable` table as LaTeX, with the `genes` in italics."""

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
