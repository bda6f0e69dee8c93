"""Input files as bytes: which files a path stands for, their digests, and their text encoding."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import charset_normalizer
from pydantic import BaseModel

from evalkit.errors import InputError, examples
from evalkit.inputs.limits import MAX_FILE_BYTES

TABLE_SUFFIXES = {".tsv", ".csv", ".txt", ".tab", ".out", ".gz", ".parquet", ".xlsx"}
CALL_FILES = {
    "chromosomal": "gene_calls.tsv",
    "plasmid": "plasmid_gene_calls.tsv",
    "segments": "segments.parquet",
    "simulated": "SIMULATED.txt",
}
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
P = ParamSpec("P")
T = TypeVar("T")


def bare_name(path: Path) -> str:
    """A file's name without its table extensions: `ERR1.tsv.gz` is `ERR1`."""
    while path.suffix.lower() in TABLE_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def tables_in(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder."""
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        return [path]
    visible = (file for file in path.iterdir() if not file.name.startswith((".", "~$")))
    return sorted(file for file in visible if file.suffix.lower() in TABLE_SUFFIXES and not file.is_dir())


def call_files(path: Path) -> dict[str, Path]:
    """Those of `CALL_FILES` that a calls folder holds, in any table format."""
    found, tables = {}, tables_in(path) if path.is_dir() else []
    for role, usual in CALL_FILES.items():
        matches = [file for file in tables if bare_name(file).lower() == Path(usual).stem.lower()]
        matches = [file for file in matches if file.name == usual] or matches
        if len(matches) > 1:
            raise InputError(path, f"{examples(f.name for f in matches)} could each be {usual}; keep one")
        if matches:
            found[role] = matches[0]
    return found


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _paths_in(item)
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        yield from _paths_in(tuple(vars(value).values()))


def files_of(value: Any) -> list[Path]:
    """Every file that is read for a path, or for the paths anywhere inside some settings, once each."""
    files: list[Path] = []
    # Every run names the same truth, which may be a folder of thousands of files.
    for path in dict.fromkeys(_paths_in(value)):
        named = call_files(path)
        files += named.values() if named.keys() & {"chromosomal", "plasmid"} else tables_in(path)
    return list(dict.fromkeys(files))


def sha256(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(path, f"the file is over the limit of {MAX_FILE_BYTES // 10**9} GB")
        if not path.is_file():
            raise InputError(path, "this is a pipe or a device, which cannot be read twice; save it as a file")
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None


def cached_by_content(read: Callable[P, T]) -> Callable[P, T]:
    """Reuse a result for as long as the files among its arguments keep their content.

    Sizes and times are not trusted. The result is shared, so callers must not change it.
    """

    remembered: Callable[..., T] = functools.lru_cache(32)(lambda digests, *args, **kwargs: read(*args, **kwargs))

    @functools.wraps(read)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        files = files_of((*args, *kwargs.values()))
        return remembered(tuple((file, sha256(file)) for file in files), *args, **kwargs)

    return checked


def encoding_of(content: bytes, path: Path) -> str:
    """The first of `ENCODINGS` that fits. Tables are too unlike prose for the library's own ranking to hold."""
    matches = charset_normalizer.from_bytes(content, steps=1, threshold=math.inf, cp_isolation=ENCODINGS)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(path, "this is not UTF-8, UTF-16 or Windows text")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
