"""Tables that are not text: Parquet files and Excel workbooks."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.limits import MAX_WORKBOOK_BYTES
from evalkit.inputs.text import TextSource


class ParquetSource:
    def __init__(self, path: Path) -> None:
        self.path = path
        with pyarrow.parquet.ParquetFile(path) as file:
            self.header: list[str] = file.schema_arrow.names
            self.n_rows: int = file.metadata.num_rows
        self.first_line = ", ".join(self.header)

    def batches(self, columns: list[int]) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
        """Row numbers and the wanted columns, in their stored types."""
        names, start = [self.header[column] for column in columns], 1
        with pyarrow.parquet.ParquetFile(self.path) as file:
            for batch in file.iter_batches(1 << 20, columns=list(dict.fromkeys(names)), use_threads=False):
                yield np.arange(start, start + len(batch)), [batch[name] for name in names]
                start += len(batch)


def _sheets(path: Path) -> list[tuple[str, list[list[str]]]]:
    """Each sheet's title and cells."""
    import openpyxl

    sheets = []
    try:
        # openpyxl warns about styles and extensions, none of which bears on the values.
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = [["" if v is None else " ".join(str(v).split()) for v in row] for row in sheet.values]
                sheets.append((sheet.title, rows))
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise InputError(path, f"the workbook cannot be read ({quoted(error)}); save it again, or as text") from None
    return sheets


def workbook_source(path: Path, is_key: Callable[[str], bool]) -> TextSource:
    """The one sheet that holds the table, as text whose lines are the sheet's rows."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            limit = f"{MAX_WORKBOOK_BYTES // 10**6} MB"
            raise InputError(path, f"the workbook unpacks to over the limit of {limit}; save it as text")
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(path, "this is a zip archive and no xlsx workbook; unpack it, or save it as text")
    sheets = {}
    for title, rows in _sheets(path):
        width, text = max(map(len, rows), default=0), io.StringIO()
        csv.writer(text, delimiter="\t").writerows(row + [""] * (width - len(row)) for row in rows)
        if any(map(any, rows)):
            sheets[title] = TextSource(path, is_key, text.getvalue().encode("utf_8_sig"))
    tables = {title: source for title, source in sheets.items() if source.header} or sheets
    if len(tables) > 1:
        raise InputError(path, f"the sheets {examples(tables)} could each be the table; keep one")
    return next(iter(tables.values()), None) or TextSource(path, is_key, b"")
