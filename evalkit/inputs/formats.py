"""The containers of a table: delimited text as people save it, Parquet, and Excel workbooks."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.files import encoding_of, open_bytes

MAX_WORKBOOK_BYTES = 500 * 10**6
MAX_LINE_CHARACTERS = 1_000_000
SEPARATORS = "\t,;|"
HEADER_WITHIN_LINES = 100
CHUNK_CHARACTERS = 1 << 23
ENCODING_SAMPLE_BYTES = 1 << 25
ACCESSION = re.compile(r"[A-Za-z_]+\d\S*")


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip().strip('"') for cell in next(csv.reader([line], delimiter=separator), [])]


class TextSource:
    """The header is the widest early line with a key column. Without one, `header` is empty."""

    def __init__(self, path: Path, is_key: Callable[[str], bool], content: bytes | None = None) -> None:
        self.path, self._content = path, content
        with self._open_bytes() as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES)
        if len(sample) == ENCODING_SAMPLE_BYTES:
            # End on a whole character, in UTF-8 and UTF-16 alike.
            sample = sample[: next((n for n in range(len(sample), 0, -2) if sample[n - 1] < 128), 0)]
        self._encoding = encoding_of(sample, path)
        with self._open() as text:
            lines = [self._read_line(text) for _ in range(HEADER_WITHIN_LINES)]
        self.first_line = next(filter(None, map(str.strip, lines)), "")
        self.header: list[str] = []
        self.header_line, self.separator, width = 0, "\t", 0
        for number, line in enumerate(lines, 1):
            for separator in (s for s in SEPARATORS if line.count(s) >= width):
                cells = _cells(line, separator)
                if sum(map(bool, cells)) > width and any(map(is_key, cells)):
                    self.header, self.header_line, self.separator = cells, number, separator
                    width = sum(map(bool, cells))
        # Sorting a file can leave its header among the rows, and those above must not pass for a title.
        for number, line in enumerate(lines[: max(0, self.header_line - 1)], 1):
            cells = _cells(line, self.separator)
            keys = (cell for cell, name in zip(cells, self.header, strict=False) if is_key(name))
            filled = len(cells) == len(self.header) and sum(map(bool, cells)) >= min(2, width)
            if filled and any(map(ACCESSION.fullmatch, keys)):
                cause = f"{quoted(line.strip())} looks like a sample, but the header is on line {self.header_line}"
                raise InputError(path, cause, f"line {number}")

    def _open_bytes(self) -> IO[bytes]:
        return open_bytes(self.path) if self._content is None else io.BytesIO(self._content)

    def _open(self) -> IO[str]:
        return io.TextIOWrapper(self._open_bytes(), self._encoding)

    def _read_line(self, text: IO[str]) -> str:
        line = text.readline(MAX_LINE_CHARACTERS + 1)
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(self.path, f"a line is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        return line

    def batches(self, columns: list[int]) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
        """Line numbers, and the text of the wanted columns, a few megabytes at a time."""
        with self._open() as text:
            for _ in range(self.header_line):
                text.readline()
            start = self.header_line + 1
            while chunk := text.read(CHUNK_CHARACTERS) + self._read_line(text):
                # A quoted cell may hold line breaks, and must not be cut between two chunks.
                has_quotes = '"' in chunk
                spare_lines = 20 if has_quotes and chunk.count('"') % 2 else 0
                while spare_lines:
                    line = self._read_line(text)
                    chunk += line
                    spare_lines = 0 if line.count('"') % 2 else spare_lines - 1
                regular = self._parse_regular(chunk, columns)
                # Counting is slow, and without quotes a row is a line.
                n_lines = len(regular[0]) if regular and not has_quotes else chunk.count("\n") + (chunk[-1] != "\n")
                if regular and len(regular[0]) == n_lines:
                    yield np.arange(start, start + n_lines), regular
                else:
                    yield self._parse_irregular(chunk, columns, start)
                start += n_lines

    def _parse_regular(self, chunk: str, columns: list[int]) -> list[pa.Array] | None:
        """The quick way, which serves where every line has the header's number of cells."""
        names = [str(column) for column in range(max(1, len(self.header)))]
        wanted = [names[column] for column in columns]
        content = chunk.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(dict.fromkeys(wanted)),
                    column_types=dict.fromkeys(wanted, pa.string()),
                ),
            )
        except pa.ArrowInvalid:
            return None
        return [table[name].combine_chunks() for name in wanted]

    def _parse_irregular(self, chunk: str, columns: list[int], start: int) -> tuple[np.ndarray, list[pa.Array]]:
        """Line by line: pass over blank lines and comments, and say which line is malformed."""
        width = max((index + 1 for index, name in enumerate(self.header) if name), default=1)
        reader = csv.reader(io.StringIO(chunk), delimiter=self.separator, skipinitialspace=True)
        numbers, rows, next_number = [], [], start
        for cells in reader:
            number, next_number = next_number, start + reader.line_num
            line = self.separator.join(cells)
            if not "".join(cells).strip() or (line.startswith("#") and len(cells) != len(self.header)):
                continue
            if any("\n" in cell and cell.count(self.separator) >= width - 1 for cell in cells):
                raise InputError(self.path, f"a quotation mark is not closed: {quoted(line)}", f"line {number}")
            if len(cells) < width or "".join(cells[max(width, len(self.header)) :]).strip():
                expected = f"the header has {width}" if self.header else "a list without a header has 1"
                raise InputError(self.path, f"{len(cells)} cells where {expected}: {quoted(line)}", f"line {number}")
            numbers.append(number)
            rows.append([cells[column] for column in columns])
        cells_by_column = zip(*rows, strict=True) if rows else [()] * len(columns)
        return np.array(numbers, dtype=int), [pa.array(cells, pa.string()) for cells in cells_by_column]


class ParquetSource:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self.header: list[str] = file.schema_arrow.names
            self.n_rows: int = file.metadata.num_rows
        self.first_line = ", ".join(self.header)

    def _open(self, coded: list[str] | None = None) -> Any:
        # Imported here, since it is slow to load and most inputs are text.
        import pyarrow.parquet

        return pyarrow.parquet.ParquetFile(self.path, read_dictionary=coded)

    def batches(self, columns: list[int]) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
        """Row numbers and the wanted columns, in their stored types. Text comes as codes and a dictionary."""
        names, start = [self.header[column] for column in columns], 1
        with self._open(coded=names) as file:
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
