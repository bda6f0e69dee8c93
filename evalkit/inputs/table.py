"""One way in for every input table, whatever its format."""

import contextlib
import csv
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.formats import ParquetSource, TextSource, workbook_source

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


@lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    """A column name without its case, spacing, leading `#` or Kleborate module prefix."""
    return "_".join(column.strip(PADDING).lstrip("#").split()).casefold().rpartition("__")[2]


class Table:
    """A table whose header has one of `keys`. Columns are asked for by a label and their possible names."""

    def __init__(
        self, path: Path, keys: Sequence[str], *, header_optional: bool = False, max_rows: int = MAX_SAMPLES
    ) -> None:
        self.path, self.max_rows = path, max_rows
        # Filled in as the table is read: the columns asked for, and the lines on which the header recurs.
        self.columns_read: set[str] = set()
        self.repeated_headers: list[int] = []
        plain_keys = set(map(plain_name, keys))
        is_key = lambda cell: plain_name(cell) in plain_keys  # noqa: E731
        with self._damage_as_input_error():
            with path.open("rb") as stream:
                magic = stream.read(4)
            self._source: TextSource | ParquetSource
            if magic == b"PAR1":
                self._source = ParquetSource(path)
                self._check_size(self._source.n_rows)
            elif magic == b"\xd0\xcf\x11\xe0":
                raise InputError(path, "this is an old .xls workbook; save it as .xlsx or as text")
            else:
                self._source = (workbook_source if magic == b"PK\x03\x04" else TextSource)(path, is_key)
        self.header = [column.strip(PADDING) for column in self._source.header]
        self.names = [plain_name(column) for column in self.header]
        if not self._source.first_line:
            raise InputError(path, "the file is empty")
        if not plain_keys.intersection(self.names) and (self.header or not header_optional):
            raise InputError(
                path,
                f"no header with a column {keys[0]}, separated from the others by tabs, commas or semicolons; "
                f"the file begins {quoted(self._source.first_line)}. Give that column this name",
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
                raise InputError(self.path, f"the column {quoted(name)} occurs more than once", "header")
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

    def has(self, *candidates: str) -> bool:
        return any(plain_name(name) in self.names for name in candidates)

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
        self.columns_read.update(self.header[position] for position in positions.values() if self.header)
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

        comments = rows[rows.iloc[:, 0].str.startswith("#")]
        if len(comments):
            rows = rows.drop(comments.index[only_first_cell(comments)])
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
