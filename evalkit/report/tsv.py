"""Tables as TSV: full precision, an undefined value empty, and no cell that a spreadsheet would run."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.report.display import flat_headings, with_row_labels


def to_tsv(table: pd.DataFrame) -> str:
    """The table as text, with its row labels and one line of headings."""
    table = with_row_labels(table)
    header = "\t".join(_cells(pd.Series(flat_headings(table), dtype="str")).to_pylist())
    if table.empty:
        return header + "\n"
    # Joined by Arrow, since `to_csv` takes ten times as long over the table of all STs.
    rows = pc.binary_join_element_wise(*(_cells(column) for _, column in table.items()), "\t")
    return "\n".join([header, *rows.to_pylist(), ""])


def _cells(column: pd.Series) -> pa.Array:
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
