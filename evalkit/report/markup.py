"""A table for a manuscript that is written in Markdown or LaTeX."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from evalkit.report import display

# Unicode and LaTeX give these letters the same names, but for the spelling of lambda.
GREEK = {letter: unicodedata.name(letter).split()[-1] for letter in "αβγδεζηθικμνξπρστυφχψω"} | {"λ": "LAMBDA"}
SYMBOLS = {"≥": "geq", "≤": "leq", "±": "pm", "×": "times", "≈": "approx", "→": "rightarrow", "∞": "infty"}
LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "æ": "ae", "Æ": "AE", "ı": "i"}
# The grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, ring, double acute, caron and cedilla.
MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ACCENTS = dict(zip(MARKS, "`'^~=u.\"rHvc", strict=True))
LATEX = {
    **{letter: f"$\\{name.lower()}$" for letter, name in GREEK.items()},
    **{letter: f"$\\{GREEK[letter.lower()].title()}$" for letter in "ΓΔΘΛΞΠΣΦΨΩ"},
    **{symbol: f"$\\{name}$" for symbol, name in SYMBOLS.items()},
    **{letter: f"\\{name}{{}}" for letter, name in LETTERS.items()},
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},
    **{"–": "--", "—": "---", "−": "$-$", "“": "``", "”": "''", "‘": "`", "’": "'", "′": "$'$", "°": r"$^\circ$"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# What a page of the class `article` holds at the size of footnotes, in digits across and in lines, with some to spare.
PAGE_WIDTH, PAGE_LINES = 76, 40
LONGEST_LINE, CAPTION_LINE = 24, 55
# LaTeX stops once about fifty tables are waiting for a place.
MOST_WAITING = 16


def _with_italics(text: str, genes: Sequence[str], escape: Callable[[str], str], form: str) -> str:
    return "".join(form % escape(part) if named else escape(part) for part, named in display.split_italics(text, genes))


def to_markdown(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    """A `readable` table as Markdown, with the `genes` in italics."""

    def convert(text: str) -> str:
        return _with_italics(text, genes, lambda part: re.sub(r"([\\`*_\[\]<>|$&#])", r"\\\1", part), "*%s*")

    header, *rows = ([convert(cell) for cell in row] for row in display.text_rows(shown))
    rule = ["---:" if is_numeric else ":---" for is_numeric in display.numeric_columns(shown)]
    return "\n".join([convert(caption), "", *(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), ""])


def to_latex(shown: pd.DataFrame, caption: str, genes: Sequence[str]) -> str:
    """A `readable` table as LaTeX, with the `genes` in italics. One that is too large for a page is continued."""

    def convert(text: str) -> str:
        return _with_italics(text, genes, _escaped, r"\textit{%s}")

    def tabular_rows(lines: list[tuple[str, ...]]) -> list[str]:
        return [" & ".join(map(convert, line)) + r" \\" for line in lines]

    text = [r"% Needs \usepackage{booktabs}."]
    for count, (alignment, header, body) in enumerate(_pages(shown, PAGE_LINES - len(caption) // CAPTION_LINE)):
        text += [r"\clearpage"] if count and count % MOST_WAITING == 0 else []
        text += [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
        ]
        text += [r"\tablename~\thetable{} (continued)\par\smallskip" if count else rf"\caption{{{convert(caption)}}}"]
        text += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", *tabular_rows(header), r"\midrule"]
        text += [*tabular_rows(body), r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join([*text, ""])


def _pages(shown: pd.DataFrame, most_lines: int) -> Iterator[tuple[str, list[tuple[str, ...]], list[tuple[str, ...]]]]:
    """Pieces that each fit a page: the alignment of their columns, their lines of headings and their other lines."""
    if sum(display.column_widths(shown, _width)) > PAGE_WIDTH:
        shown = display.stacked(shown)
    numeric = display.numeric_columns(shown)
    headings, *rows = display.text_rows(shown)
    cells = [[_wrapped(cell, LONGEST_LINE) for cell in row] for row in rows]
    widths = []
    for column, heading in enumerate(headings):
        lines = [line for row in cells for line in row[column]] + _wrapped(heading.replace(" ", "\n"), LONGEST_LINE)
        widths.append(max(map(_width, lines), default=1))
    titles = [_wrapped(heading, width) for heading, width in zip(headings, widths, strict=True)]

    for part in display.in_parts(shown, [width + display.CELL_PADDING for width in widths], PAGE_WIDTH):
        header = list(itertools.zip_longest(*(titles[column][::-1] for column in part), fillvalue=""))[::-1]
        bodies: list[list[tuple[str, ...]]] = [[]]
        for row in cells:
            row_lines = list(itertools.zip_longest(*(row[column] for column in part), fillvalue=""))
            if bodies[-1] and len(header) + len(bodies[-1]) + len(row_lines) > most_lines:
                bodies.append([])
            bodies[-1] += row_lines
        alignment = "".join("r" if numeric[column] else "l" for column in part)
        yield from ((alignment, header, body) for body in bodies)


def _wrapped(text: str, width: float) -> list[str]:
    """Lines of at most this width, or of one word. Only a word that is longer than any line is broken."""
    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in (piece for whole in paragraph.split() for piece in textwrap.wrap(whole, LONGEST_LINE)):
            if lines[-1] and _width(f"{lines[-1]} {word}") > width:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


def _width(text: str) -> float:
    """About how many digits would take the same room."""
    drawn = "".join(latex if "U+" in (latex := _latex_of(character)) else character for character in text)
    return sum(2 if c in "MW" else 1.6 if c.isupper() or c in "mw%−+" else 0.7 if c in " .,()il" else 1 for c in drawn)


def _escaped(text: str) -> str:
    return "".join(map(_latex_of, unicodedata.normalize("NFC", text)))


def _latex_of(character: str) -> str:
    """What pdflatex can draw without any package: the character, its parts, or else its number in Unicode."""
    if character in LATEX or (character.isascii() and character.isprintable()):
        return LATEX.get(character, character)
    parts = unicodedata.normalize("NFKD", character)
    if parts == character:
        return f"{{[}}U+{ord(character):04X}{{]}}"
    latex = _latex_of(parts[0])
    for part in parts[1:]:
        latex = f"\\{ACCENTS[part]}{{{latex}}}" if part in ACCENTS and parts[0].isascii() else latex + _latex_of(part)
    return latex
