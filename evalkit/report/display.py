"""Tables as text: rounded and under plain headings for a reader, or in full as TSV."""

import functools
import html
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.analyses import glossary
from evalkit.errors import InputError, quoted, suggestion
from evalkit.frames import Frames
from evalkit.wording import (
    NOT_AVAILABLE,
    UNINFORMATIVE,
    lineage_interval_text,
    listing,
    number,
    p_value,
    with_interval,
)

# Counts are floats in a table where some gene has none.
COUNTS = re.compile(
    r"^(n|[tf][pn]|unconfirmed|errors|events|truth|call|n_.*|called_.*|(true|measured|both)_event)$|(only|fixed|introduced)$"
)
P_VALUES = re.compile(r"^[pq]$|_p(_holm)?$")
NUMERIC_CELL = re.compile(rf"|{NOT_AVAILABLE}|{UNINFORMATIVE}|[<−-]?\d[\d,.%–−\s()toe+-]*")
BEFORE_INTERVAL = re.compile(r"(?<=\d) (?=\([\d−])")
# In characters: what fits across A4 at the size of printed tables, and the space between two columns.
PAGE_WIDTH, CELL_PADDING = 128, 2
LONGEST_LABEL = 20
# Such as the name of a gene outside the panel, which a browser would break at its hyphen.
HYPHENATED_NAME = re.compile(r"(?<!\S)(?=\S*[\dA-Z])(\S{1,15}-\S{1,15})(?!\S)")
# A user's table may mean something else by these words, so they get their headings only beside another of our columns.
OURS_BESIDE = {"size": "n_training", "mode": "side", "delta": "pred_miss", "text": "severity"}


def to_tsv(table: pd.DataFrame) -> str:
    """The table at full precision, with an undefined value empty, and no cell that a spreadsheet would run."""
    table = with_row_labels(table)
    header = "\t".join(_tsv_cells(pd.Series(flat_headings(table), dtype="str")).to_pylist())
    if table.empty:
        return header + "\n"
    # Joined by Arrow, since `to_csv` takes ten times as long over the table of all STs.
    rows = pc.binary_join_element_wise(*(_tsv_cells(column) for _, column in table.items()), "\t")
    return "\n".join([header, *rows.to_pylist(), ""])


def heading(column: str) -> str:
    """The glossary's heading for one of evalkit's columns. Any other keeps its name."""
    known = glossary.column(column)
    return known.heading if known else column


def with_row_labels(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The table with its index as columns, unless that merely numbers the rows."""
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    index = frame.index
    if index.nlevels == 1 and index.name is None and (index.empty or pd.api.types.is_integer_dtype(index)):
        has_labels = not all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        if has_labels or index.equals(pd.RangeIndex(len(index))):
            return frame
    names = ["" if name is None else name for name in index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def readable(
    table: pd.DataFrame,
    columns: Sequence[str] | None = None,
    intervals: Sequence[str] = (),
    new_lineages: Sequence[str] = (),
) -> pd.DataFrame:
    """The chosen columns as text, under their headings. `Report.table` describes the parameters."""
    labelled = with_row_labels(table)
    for name in [*(() if columns is None else columns), *intervals, *new_lineages]:
        if name not in labelled.columns:
            raise InputError("the table", f"no column {quoted(name)}; {suggestion(name, flat_headings(labelled))}")
    values_of = list(zip(labelled.columns, _columns(labelled), strict=True))
    by_name = dict(values_of)
    if columns is None:
        # Limits stand beside their estimates, and a column of notes without a note says nothing.
        hidden = [name + end for name in intervals for end in ("_low", "_high")]
        hidden += [name + end for name in new_lineages for end in ("_low_st", "_high_st")]
        hidden += [] if any(map(_note, by_name.get("note", ()))) else ["note"]
        chosen = [(name, values) for name, values in values_of if name not in hidden]
    else:
        chosen = [(name, by_name[name]) for name in columns]
    # In a cross-table, the name of the columns stands above them.
    across = table.columns.name if isinstance(table, pd.DataFrame) else None
    headings: list[Any] = []
    cells: list[list[str]] = []

    def add(title: str, name: object, texts: Iterable[str]) -> None:
        if across is None:
            headings.append(title)
        elif name in table.columns:
            headings.append((heading(str(across)), str(name)))
        else:
            headings.append(("", title))
        cells.append(list(texts))

    def numbers(*names: str) -> list[list[float]]:
        return [[math.nan if pd.isna(value) else value for value in by_name[name]] for name in names]

    for name, values in chosen:
        if isinstance(name, tuple):
            headings.append(tuple(map(str, name)))
            cells.append(_cells("", values))
        elif name in OURS_BESIDE and OURS_BESIDE[name] not in by_name:
            add(name, name, _cells("", values))
        elif name in intervals:
            texts = map(with_interval, *numbers(name, f"{name}_low", f"{name}_high"))
            add(f"{heading(name)} (95% CI)", name, _joined_alike(texts))
        else:
            add(heading(str(name)), name, _cells(str(name), values))
        if name in new_lineages:
            texts = map(lineage_interval_text, *numbers(f"{name}_low_st", f"{name}_high_st"))
            add(f"{heading(name)}, 95% CI for new lineages", name, _joined_alike(texts))
    rows = np.array(cells, dtype=object).reshape(len(cells), len(labelled)).T
    return pd.DataFrame(rows, columns=pd.Index(headings, dtype=object), dtype=object, copy=False)


def _columns(table: pd.DataFrame) -> list[list[Any]]:
    """Each column as a list. A study shows a thousand small tables, on which pandas is slow."""
    return table.to_numpy(dtype=object).T.tolist()


def _joined_alike(intervals: Iterable[str]) -> list[str]:
    """Where a negative limit takes "to" in place of a dash, so does the rest of its column."""
    texts = list(intervals)
    return [text.replace("–", " to ") for text in texts] if any(" to " in text for text in texts) else texts


def _cells(name: str, values: list[Any]) -> list[str]:
    known = [value for value in values if not _is_missing(value)]
    if pd.api.types.infer_dtype(known) not in ("integer", "floating", "mixed-integer-float"):
        return [_text(value) for value in values]
    write = _writer_of_numbers(name, known)
    return [NOT_AVAILABLE if _is_missing(value) else write(value) for value in values]


def _writer_of_numbers(name: str, known: list[float]) -> Callable[[float], str]:
    if P_VALUES.search(name):
        return p_value
    ours = glossary.column(name) is not None
    # A column of perfect scores holds whole numbers too, but none above 1.
    looks_counted = COUNTS.search(name) or any(abs(value) > 1 or isinstance(value, int) for value in known)
    if looks_counted and all(value % 1 == 0 for value in known):
        # The user's own column may be a year or a code, which takes no comma.
        return lambda value: format(int(value), "," if ours else "")
    if ours:
        return number
    if any(0 < abs(value) < 0.0005 for value in known):
        return "{:.2e}".format
    return lambda value: number(value).replace(",", "")


def _is_missing(value: Any) -> bool:
    # NaN and NaT are the values that differ from themselves.
    return value is None or value is pd.NA or (value != value) is True


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return NOT_AVAILABLE if _is_missing(value) else str(value)


def _note(value: Any) -> str:
    return "" if _is_missing(value) else str(value)


def headline(metrics: pd.DataFrame) -> pd.DataFrame:
    """A run's main table. Intervals for new lineages are left out where no gene has one."""
    columns = ["gene", "n_eval", "n_events", "mcc", "fnr", "ppv", "call_rate"]
    by_lineage = [score for score in ("mcc", "fnr") if metrics[f"{score}_low_st"].notna().any()]
    return readable(metrics, columns, ["mcc", "fnr", "ppv"], by_lineage)


def tier_by_gene(metrics: pd.DataFrame) -> pd.DataFrame:
    """MCC with a row for each cohort and tier, and a column for each gene."""
    rows = [
        {"Cohort": f"{cohort} ({genes['standing'].iloc[0]})", "Tier": tier, "n": f"{genes['n'].iloc[0]:,}"}
        | {row.gene: number(row.mcc) for row in genes.itertuples()}
        for (cohort, tier), genes in metrics.groupby(["cohort", "tier"], sort=False)
    ]
    return pd.DataFrame(rows, dtype=object).drop(columns=["Cohort"] if metrics["cohort"].nunique() == 1 else [])


def notes(table: pd.DataFrame) -> str:
    """The table's notes, each once, with the genes that it concerns. Notes on single samples are no summary."""
    if "note" not in list(table.columns) or "sample_id" in table:
        return ""
    texts = [_note(text) for text in table["note"].tolist()]
    genes, tiers = (table[name].tolist() if name in table else [""] * len(table) for name in ("gene", "tier"))
    tiers_of: dict[tuple[str, str], list[str]] = {}
    for gene, tier, text in zip(genes, tiers, texts, strict=True):
        for remark in filter(None, text.split("; ")):
            tiers_of.setdefault((gene, remark), []).append(tier)

    n_rows, n_tiers = Counter(genes), len(set(tiers))
    genes_of: dict[str, list[str]] = {}
    for (gene, text), its_tiers in tiers_of.items():
        # A note that holds for only some of a gene's rows says so, and names their tiers if it can.
        if gene and len(set(its_tiers)) < n_tiers:
            text += f" at {listing(dict.fromkeys(its_tiers))}"
        elif gene and len(its_tiers) < n_rows[gene]:
            text += " (in some cases)"
        genes_of.setdefault(text, []).append(gene)
    remarks_on: dict[str, list[str]] = {}
    for text, named in genes_of.items():
        remarks_on.setdefault("" if len(named) == len(n_rows) else f"for {listing(named)}, ", []).append(text)
    return "; ".join(which + ", and ".join(remarks) for which, remarks in remarks_on.items())


def gene_notes(table: pd.DataFrame) -> str:
    """The notes on a table's genes, as a sentence for its caption."""
    text = notes(table) if "gene" in table else ""
    return f"{text[0].upper()}{text[1:]}." if text else ""


def explain_uninformative(shown: pd.DataFrame) -> str:
    """A sentence for the caption of a `readable` table that has such a cell."""
    if UNINFORMATIVE not in shown.to_numpy():
        return ""
    return (
        "An interval is uninformative where it spans nearly every value, because one or a few lineages hold "
        "the events or the errors."
    )


def _is_numeric(cells: Iterable[str]) -> bool:
    return all(map(NUMERIC_CELL.fullmatch, cells))


def flat_headings(table: pd.DataFrame) -> list[str]:
    """One heading for each column, for formats with a single row of them."""
    return [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table.columns]


def text_rows(shown: pd.DataFrame) -> list[list[str]]:
    """The headings of a `readable` table, and then its rows."""
    return [flat_headings(shown), *shown.to_numpy().tolist()]


def italic_names(frames: Frames) -> tuple[str, ...]:
    """The names that a run's report sets in italics: its genes, its alleles and its commonest species."""
    species = frames.samples["species"].value_counts().index[:50]
    # Outside the panel, a column of the truth such as "batch" may be no gene.
    alleles = [name for name in frames.hits["allele"].cat.categories if re.match(r"[a-z].*[A-Z\d]", name)]
    return (*frames.about.gene_names, *alleles, *(name for name in species if " " in name))


@functools.cache
def _name_pattern(names: tuple[str, ...]) -> re.Pattern:
    choices = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![\w-])((?:{choices})(?:-\d+)?)(?![\w-])")


def split_italics(text: str, italic: Sequence[str]) -> list[tuple[str, bool]]:
    """The text on one line, in parts. True marks a gene, an allele or a species."""
    line = " ".join(text.split())
    parts = _name_pattern(tuple(italic)).split(line) if italic else [line]
    return [(part, index % 2 == 1) for index, part in enumerate(parts) if part]


def marked_up(text: str, italic: Sequence[str] = ()) -> str:
    """Plain text as HTML."""
    parts = []
    for part, named in split_italics(text, italic):
        escaped = html.escape(part, quote=False)
        parts.append(f"<i>{escaped}</i>" if named else HYPHENATED_NAME.sub(r'<span class="name">\1</span>', escaped))
    # In JupyterLab, MathJax would read text between two dollar signs as a formula.
    return "".join(parts).replace("$", "<span>$</span>")


def paragraph(text: str, italic: Sequence[str] = (), style: str = "") -> str:
    """Plain text as an HTML paragraph of the given class."""
    return f'<p class="{style}">{marked_up(text, italic)}</p>'


def _can_wrap(cells: set[str]) -> bool:
    """Long text can go on to the next line, but a label or a number with its interval cannot."""
    return max(map(len, cells), default=0) > LONGEST_LABEL and not _is_numeric(cells)


def column_widths(shown: pd.DataFrame, measure: Callable[[str], float] = len) -> list[float]:
    """The least width of each column of a `readable` table, in characters."""
    widths = []
    for heading, cells in zip(flat_headings(shown), map(set, _columns(shown)), strict=True):
        unbroken = " ".join(cells).split() if _can_wrap(cells) else "\n".join(cells).split("\n")
        widths.append(max(map(measure, [*heading.split(), *unbroken])) + CELL_PADDING)
    return widths


def numeric_columns(shown: pd.DataFrame) -> list[bool]:
    """Whether each column of a `readable` table holds only numbers and intervals, and so is aligned to the right."""
    return [_is_numeric(set(cells)) for cells in _columns(shown)]


def stacked(shown: pd.DataFrame) -> pd.DataFrame:
    """A `readable` table with each interval below its estimate."""
    rows = [[BEFORE_INTERVAL.sub("\n", cell) for cell in row] for row in shown.to_numpy().tolist()]
    return pd.DataFrame(rows, columns=shown.columns, dtype=object)


def in_parts(shown: pd.DataFrame, widths: list[float], page_width: float) -> list[list[int]]:
    """The columns of a `readable` table in parts that fit a page, each repeating the labels of the rows."""
    n_labels = [*numeric_columns(shown), True].index(True)
    labels = [0]
    while len(labels) < min(n_labels, 3) and sum(widths[: len(labels) + 1]) < 0.6 * page_width:
        labels.append(len(labels))
    parts = [list(labels)]
    for column in range(len(labels), len(widths)):
        if parts[-1] != labels and sum(widths[other] for other in [*parts[-1], column]) > page_width:
            parts.append(list(labels))
        parts[-1].append(column)
    return parts


def page_wide_parts(shown: pd.DataFrame) -> list[pd.DataFrame]:
    """A wide `readable` table, fitted to a printed page."""
    narrower = stacked(shown)
    return [narrower.iloc[:, part] for part in in_parts(narrower, column_widths(narrower), PAGE_WIDTH)]


def to_html(shown: pd.DataFrame, italic: Sequence[str] = ()) -> str:
    """A `readable` table as HTML. One that is too wide to print is followed by a form for print, hidden on screen."""
    width = sum(column_widths(shown))
    size = ' class="wide"' if width > 0.75 * PAGE_WIDTH else ""
    whole = f"<table{size}>{_rows_html(shown, italic)}</table>"
    if width <= PAGE_WIDTH:
        return whole
    parts = "".join(f"<table{size}>{_rows_html(part, italic)}</table>" for part in page_wide_parts(shown))
    return f'{whole}<div class="panels" hidden>{parts}</div>'


def _rows_html(shown: pd.DataFrame, italic: Sequence[str]) -> str:
    headings, columns = [], []
    for name, cells in zip(shown.columns.get_level_values(-1), _columns(shown), strict=True):
        texts = set(cells)
        if _is_numeric(texts):
            look, markup = "", {text: text.replace("<", "&lt;").replace("\n", "<br>") for text in texts}
        else:
            # JupyterLab has no style sheet of ours, and aligns every cell to the right.
            look = ' style="text-align:left"' + (' class="long"' if _can_wrap(texts) else "")
            markup = {text: "<br>".join(marked_up(line, italic) for line in text.split("\n")) for text in texts}
        headings.append(f"<th{look}>{marked_up(name, italic)}</th>")
        columns.append([f"<td{look}>{markup[text]}</td>" for text in cells])

    above = ""
    for level in range(shown.columns.nlevels - 1):
        groups = [(name, len(list(group))) for name, group in itertools.groupby(shown.columns.get_level_values(level))]
        spans = (f'<th colspan="{span}" class="across">{marked_up(name, italic)}</th>' for name, span in groups)
        above += f"<tr>{''.join(spans)}</tr>"
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return f"<thead>{above}<tr>{''.join(headings)}</tr></thead><tbody>\n{body}\n</tbody>"


def finding_html(severity: str, markup: str) -> str:
    """One finding, given as HTML, as an item of a list."""
    return f'<li class="{severity}"><b>{severity.capitalize()}.</b> {markup}</li>'


def findings_html(findings: pd.DataFrame, italic: Sequence[str] = ()) -> str:
    """A table of findings, with their advice, as an HTML list."""
    pairs = zip(findings["severity"], findings["text"], strict=True)
    items = "".join(finding_html(severity, marked_up(text, italic)) for severity, text in pairs)
    return f'<ul class="findings">{items}</ul>' if items else ""


def _tsv_cells(column: pd.Series) -> pa.Array:
    if column.dtype == object:
        column = column.infer_objects()
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "boolean"):
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.string()).fill_null("")
    text = pa.array(column.astype("str").array).cast(pa.string()).fill_null("")
    if not pc.any(pc.match_substring_regex(text, r'^\s*[=+\-@]|["\t\r\n]')).as_py():
        return text
    return pa.array([_defused(cell) for cell in text.to_pylist()], pa.string())


def _defused(cell: str) -> str:
    cell = re.sub(r"^(?=\s*[=+\-@])", "'", re.sub(r"[\t\r\n]", " ", cell))
    return '"' + cell.replace('"', '""') + '"' if '"' in cell else cell
