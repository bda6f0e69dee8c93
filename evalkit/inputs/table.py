"""One way in for every input table: delimited text as people save it, Parquet, or an Excel workbook."""

import contextlib
import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.files import encoding_of, open_bytes
from evalkit.inputs.study_file import USUAL, Headings

MAX_WORKBOOK_BYTES = 500 * 10**6
MAX_LINE_CHARACTERS = 1_000_000
SEPARATORS = "\t,;|"
HEADER_WITHIN_LINES = 100
CHUNK_CHARACTERS = 1 << 23
ENCODING_SAMPLE_BYTES = 1 << 25
ACCESSION = re.compile(r"[A-Za-z_]+\d\S*")
MAX_SAMPLES = 5_000_000
# Words with a space between them. "ERR1, ERR2" is a list of runs.
PHRASE = r"[^,;\s]\s+[^,;\s]"
LINE = "__line__"
PADDING = ' \t\r\n\u00a0\u200b\ufeff"'
# What a file can do wrong below the level of its cells.
DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    NotImplementedError,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
)
Columns = Mapping[str, Sequence[str]]
PASSED_OVER, IGNORED = "passed over", "ignored"


def naming(role: str, heading: str = "HEADING") -> str:
    """How to give a column a role, for the end of a message."""
    return f"`columns: {{{role}: {heading}}}` (option --column {role}={heading})"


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


def _workbook_source(path: Path, is_key: Callable[[str], bool]) -> TextSource:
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
    return next(iter(tables.values())) if tables else TextSource(path, is_key, b"")


@lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    """A column name without its case, spacing, leading `#` or Kleborate module prefix.

    >>> plain_name("Element.symbol"), plain_name("klebsiella_pneumo_complex__amr__Bla_chr")
    ('element_symbol', 'bla_chr')
    """
    name = "_".join(column.strip(PADDING).lstrip("#").split()).casefold()
    # R writes a dot for each space in a heading.
    name = re.sub(r"(?<=[a-z])[.-](?=[a-z])", "_", name)
    return re.sub(r"^[a-z_]+__(\w+__)?", "", name)


class Table:
    """A table whose header has one of `keys`. Columns are asked for by a label and their possible names."""

    def __init__(
        self,
        path: Path,
        keys: Sequence[str],
        headings: Headings = USUAL,
        *,
        header_optional: bool = False,
        max_rows: int = MAX_SAMPLES,
    ) -> None:
        self.path, self.headings, self.max_rows = path, headings, max_rows
        # The lines on which the header recurs, filled in as the table is read.
        self.repeated_headers: list[int] = []
        plain_keys = set(map(plain_name, (*keys, *headings.sample, *headings.biosample)))

        def is_key(cell: str) -> bool:
            return plain_name(cell) in plain_keys

        with self._damage_as_input_error():
            with path.open("rb") as stream:
                magic = stream.read(4)
            self._source: TextSource | ParquetSource
            if magic == b"PAR1":
                self._source = ParquetSource(path)
                self._check_size(self._source.n_rows)
            elif magic == b"\xd0\xcf\x11\xe0":
                raise InputError(path, "this is an old .xls workbook; save it as .xlsx or as text")
            elif magic == b"PK\x03\x04":
                self._source = _workbook_source(path, is_key)
            else:
                self._source = TextSource(path, is_key)
        self.header = [column.strip(PADDING) for column in self._source.header]
        ignored = set(map(plain_name, headings.ignore))
        # An ignored column has no name by which to find it.
        self.names = ["" if name in ignored else name for name in map(plain_name, self.header)]
        self.fates = {column: IGNORED if plain_name(column) in ignored else PASSED_OVER for column in self.header}
        if not self._source.first_line:
            raise InputError(path, "the file is empty")
        if not plain_keys.intersection(self.names) and (self.header or not header_optional):
            raise InputError(
                path,
                f"no header with a column {keys[0]}, separated from the others by tabs, commas or semicolons; "
                f"the file begins {quoted(self._source.first_line)}. Put this name above that column"
                + (f", or name its heading with {naming('sample')}" if keys[0] == "sample_id" else ""),
            )

    @contextlib.contextmanager
    def _damage_as_input_error(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise InputError(self.path, f"cannot be read: {getattr(error, 'strerror', None) or error}") from None

    def _check_size(self, rows: int) -> None:
        if rows > self.max_rows:
            raise InputError(self.path, f"the table is over the limit of {self.max_rows:,} rows")

    def find(self, candidates: Sequence[str]) -> int | None:
        """The position of the first of these columns that the table has."""
        for name in map(plain_name, candidates):
            positions = [position for position, other in enumerate(self.names) if other == name]
            if len(positions) > 1:
                positions = self._filled(positions) or positions[:1]
            if len(positions) > 1:
                cause = f"the column {quoted(name)} occurs more than once; keep one, or leave both out with"
                raise InputError(self.path, f"{cause} {naming('ignore', name)}", "header")
            if positions:
                return positions[0]
        return None

    def _filled(self, positions: list[int]) -> list[int]:
        """Those of the columns that hold anything. Some exports repeat a heading over an empty column."""
        filled = set()
        with self._damage_as_input_error():
            for _, arrays in self._source.batches(positions):
                for position, array in zip(positions, arrays, strict=True):
                    if pc.any(pc.not_equal(_trimmed(array, keep_numbers=False), "")).as_py():
                        filled.add(position)
        return sorted(filled)

    def use(self, candidates: Sequence[str], fate: str) -> None:
        """Note what became of the first of these columns that the table has."""
        if (position := self.find(candidates)) is not None:
            self.fates[self.header[position]] = fate

    @cached_property
    def first_rows(self) -> pd.DataFrame:
        """The first megabytes as text, by which to judge what a column holds."""
        with self._damage_as_input_error():
            _, arrays = next(self._source.batches(list(range(len(self.header)))), (None, []))
        cells = (_trimmed(array, keep_numbers=False).to_pandas() for array in arrays)
        return pd.DataFrame(dict(zip(self.header, cells, strict=False)), columns=list(self.fates), dtype="str")

    def has(self, *candidates: str) -> bool:
        return any(plain_name(name) in self.names for name in candidates)

    def has_once(self, column: str) -> bool:
        return self.names.count(plain_name(column)) == 1

    def require(self, *candidates: str) -> None:
        if not self.has(*candidates):
            cause = f"no column {' or '.join(candidates)}; found {examples(self.header, 12)}"
            raise InputError(self.path, cause, "header")

    def place(self, line: int) -> str:
        return f"{'row' if isinstance(self._source, ParquetSource) else 'line'} {line}"

    def batches(
        self, columns: Columns, numeric: Collection[str] = (), coded: Collection[str] = ()
    ) -> Iterator[pa.Table]:
        """Those of the columns that exist, as trimmed text, and `LINE`; no empty rows or repeated headers.

        A `numeric` column that is stored as numbers stays so. A `coded` one comes as codes and a dictionary.
        """
        found = {label: self.find(names) if self.header else 0 for label, names in columns.items()}
        positions = {label: position for label, position in found.items() if position is not None}
        with self._damage_as_input_error():
            for lines, arrays in self._source.batches(list(positions.values())):
                self._check_size(lines.max(initial=1) - 1)
                cells = {
                    label: _coded(array) if label in coded else _trimmed(array, keep_numbers=label in numeric)
                    for label, array in zip(positions, arrays, strict=True)
                }
                yield self._data_rows(pa.table({**cells, LINE: lines}), columns)

    def _data_rows(self, batch: pa.Table, columns: Columns) -> pa.Table:
        labels = batch.column_names[:-1]
        first = batch[labels[0]]
        # Only a row whose first cell is blank or a heading needs a closer look.
        headings = [name for name in self.header if plain_name(name) in map(plain_name, columns[labels[0]])]
        headings += columns[labels[0]] if self.header else []
        suspects = pa.array(["", *headings])
        values = first.chunk(0).dictionary if pa.types.is_dictionary(first.type) and len(first) else first
        if not pc.any(pc.is_in(values, suspects)).as_py():
            return batch
        distinct = (
            batch.filter(pc.is_in(first, suspects))
            .group_by(labels, use_threads=False)
            .aggregate([(LINE, "list")])
            .to_pylist()
        )
        dropped = []
        for row in distinct:
            lines = row.pop(f"{LINE}_list")
            if row[labels[0]]:
                self.repeated_headers = sorted({*self.repeated_headers, *lines})
                if any(plain_name(str(row[label])) not in map(plain_name, columns[label]) for label in labels):
                    cause = "the header is repeated with its columns in another order"
                    raise InputError(self.path, cause, self.place(lines[0]))
            if row[labels[0]] or all(cell in ("", None) for cell in row.values()):
                dropped += lines
        return batch.filter(pc.invert(pc.is_in(batch[LINE], pa.array(dropped, pa.int64()))))

    def read(self, columns: Columns, numeric: Collection[str] = ()) -> pd.DataFrame:
        """All of `batches`, indexed by line. A table without rows is an error."""
        batches = [batch for batch in self.batches(columns, numeric) if len(batch)]
        if batches:
            rows = self._without_notes(pa.concat_tables(batches).to_pandas(use_threads=False).set_index(LINE))
        if not batches or rows.empty:
            raise InputError(self.path, "the table has no rows")
        return rows

    def _without_notes(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A spreadsheet pads a comment or a footer to the table's width, which makes it look like a row."""

        def only_first_cell(some: pd.DataFrame) -> pd.Series:
            return (some.iloc[:, 1:].isna() | (some.iloc[:, 1:] == "")).all(axis=1)

        if (is_comment := rows.iloc[:, 0].str.startswith("#")).any():
            rows = rows.drop(rows.index[is_comment][only_first_cell(rows[is_comment])])
        if self.header and len(rows) > 1 and re.search(PHRASE, rows.iloc[-1, 0]):
            phrases = rows[rows.iloc[:, 0].str.contains(PHRASE)]
            at_end = phrases.index.equals(rows.index[1:][-len(phrases) :])
            # Two words may be a strain, such as ATCC 13883.
            if at_end and only_first_cell(phrases).all() and phrases.iloc[:, 0].str.contains(r":|\s\S+\s").any():
                cause = (
                    f"{quoted(phrases.iloc[0, 0])} looks like a footnote; remove it, or move it up if it is a sample"
                )
                raise InputError(self.path, cause, self.place(phrases.index[0]))
        return rows


def _coded(array: pa.Array) -> pa.DictionaryArray:
    """Trimmed text as codes. Where it was stored so, only its dictionary needs any work."""
    if not pa.types.is_dictionary(array.type) or array.null_count:
        return _trimmed(array, keep_numbers=False).dictionary_encode()
    trimmed = _trimmed(array.dictionary, keep_numbers=False).dictionary_encode()
    return pa.DictionaryArray.from_arrays(trimmed.indices.take(array.indices), trimmed.dictionary, safe=False)


def _trimmed(array: pa.Array, *, keep_numbers: bool) -> pa.Array:
    if keep_numbers and (pa.types.is_integer(array.type) or pa.types.is_float64(array.type)):
        return array
    return pc.utf8_trim(array.cast(pa.string()).fill_null(""), PADDING)
