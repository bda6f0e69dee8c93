"""Which files a study reads, whether they have changed, and the cache of what was read from them."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel

from evalkit.errors import InputError
from evalkit.inputs.files import call_files, result_files
from evalkit.inputs.panel import Gene
from evalkit.inputs.study_file import StudySpec
from evalkit.wording import listing

MAX_FILE_BYTES = 50 * 10**9
TIME_STEP_NS = 2 * 10**9
# Runs that share tables are read one after another, so a few results suffice, and memory stays bounded.
RESULTS_KEPT = 3
P = ParamSpec("P")
T = TypeVar("T")


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)
    elif not isinstance(value, Gene) and (isinstance(value, BaseModel) or dataclasses.is_dataclass(value)):
        yield from _paths_in(tuple(vars(value).values()))


def files_of(value: Any) -> list[Path]:
    """Every file that is read for a path, or for the paths anywhere inside some settings, once each."""
    files: list[Path] = []
    # Every run names the same truth, which may be a folder of thousands of files.
    for path in dict.fromkeys(_paths_in(value)):
        named = call_files(path)
        if named.keys() & {"chromosomal", "plasmid"}:
            files += named.values()
        else:
            files += result_files(path) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def input_files(study: StudySpec, tiers: tuple[str, ...] = ()) -> list[Path]:
    """The one list of what a study reads. With `tiers`, only what their runs do, which is no later seed."""
    runs = study.runs(tiers)
    seeds = [] if tiers else [study.seeds(run.tier, run.cohort) for run in runs]
    training = [model.training for model in study.file.models.values()]
    return files_of((study.path, study.panel_path, runs, seeds, training))


Stamps = dict[Path, tuple[int, ...]]


def stamps(files: Iterable[Path]) -> Stamps:
    """Marks that any write moves. Unlike a digest they are quick, and show a change that was undone."""
    found = {}
    for file in files:
        with contextlib.suppress(OSError):
            found[file] = _stamp(file.stat())
    return found


def _stamp(state: os.stat_result) -> tuple[int, ...]:
    # The time of the last change of status cannot be set back, as that of the last write can.
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns


def changed_files(before: Stamps, now: Stamps) -> list[Path]:
    return sorted({file for file, _ in before.items() ^ now.items()})


class Inputs:
    """The files of a study, or of some of its tiers, as they were at one moment."""

    def __init__(self, study: StudySpec, tiers: tuple[str, ...] = ()) -> None:
        self.study, self._tiers = study, tiers
        self._files = input_files(study, tiers)
        self._folders = {folder for file in self._files for folder in file.parents[:2]}
        self._stamps, self._folder_stamps = stamps(self._files), stamps(self._folders)
        # Some file systems keep whole seconds, so a file that was just written can change and keep its stamp.
        self._settled_at = time.time_ns() + TIME_STEP_NS
        recent = (file for file, (*_, changed) in self._stamps.items() if changed > time.time_ns() - TIME_STEP_NS)
        self._digests = {file: sha256(file) for file in recent if file.is_file()}

    def changed(self) -> list[Path]:
        """Those that have been edited, added or removed since."""
        # Listing the files is slow, and gives the same list for as long as their folders are untouched.
        if (folder_stamps := stamps(self._folders)) != self._folder_stamps:
            self._files, self._folder_stamps = input_files(self.study, self._tiers), folder_stamps
        is_settled = time.time_ns() > self._settled_at
        changed = changed_files(self._stamps, stamps(self._files))
        changed = changed or [file for file, digest in self._digests.items() if sha256(file) != digest]
        if is_settled and not changed:
            self._digests = {}
        return changed

    def notice(self) -> str:
        """What to tell someone who uses a result of these inputs, or "" while they are unchanged."""
        if changed := self.changed():
            names = listing(dict.fromkeys(file.name for file in changed))
            return f"{names} changed since this run was read, so it is out of date; ask the study for it again"
        return ""


def sha256(path: Path) -> str:
    if not path.exists():
        raise InputError(
            path, "no such file or folder; correct the key or option that names it, or remove an optional one"
        )
    try:
        state = path.stat()
        if state.st_size > MAX_FILE_BYTES:
            raise InputError(path, f"the file is over the limit of {MAX_FILE_BYTES // 10**9} GB")
        if not path.is_file():
            raise InputError(path, "this is a pipe or a device, which cannot be read twice; save it as a file")
        if state.st_ctime_ns > time.time_ns() - TIME_STEP_NS:
            return _digest(path)
        return _settled_digest(path, (state.st_dev, state.st_ino, *_stamp(state)))
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


# Once a file has settled, any write moves its stamp.
_settled_digest = functools.lru_cache(4096)(lambda path, stamp: _digest(path))


@dataclasses.dataclass(frozen=True, eq=False)
class Identified:
    """Equal to its `detached` copies alone, so it is a key without a look at its tables. `replace` makes another."""

    identity: object = dataclasses.field(default_factory=object, init=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identified) and self.identity is other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


def detached(value: Any) -> Any:
    """A copy through which the original cannot be changed. It shares the data: pandas copies on writing."""
    if isinstance(value, dict):
        return {key: detached(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(detached, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = object.__new__(type(value))
        vars(twin).update({field.name: detached(getattr(value, field.name)) for field in dataclasses.fields(value)})
        return twin
    # A frame is known by its methods, so that planning a study need not import pandas.
    return value.copy(deep=False) if hasattr(value, "iloc") else value


# The digests of each path's files, for as long as the outermost cached reader runs.
_digests: ContextVar[dict[Path, tuple] | None] = ContextVar("digests", default=None)
_caches: dict[Callable, Any] = {}


def cached_by_content(read: Callable[P, T]) -> Callable[P, T]:
    """Reuse a result while the files among its arguments keep their content. No edit of it reaches the cache."""
    remembered: Callable[..., T] = functools.lru_cache(256)(lambda digests, *args, **kwargs: read(*args, **kwargs))

    @functools.wraps(read)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        outer = _digests.get()
        digests = {} if outer is None else outer
        token = _digests.set(digests)
        try:
            paths = dict.fromkeys(_paths_in((*args, *kwargs.values())))
            for path in (path for path in paths if path not in digests):
                digests[path] = tuple((file, sha256(file)) for file in files_of(path))
            return detached(remembered(tuple(digests[path] for path in paths), *args, **kwargs))
        finally:
            _digests.reset(token)

    _caches[checked] = remembered
    return checked


def _content_key(value: Any) -> Hashable:
    """What only an equal value has: the value itself if it can be a key, and for a table a digest."""
    if type(value) in (dict, list, tuple):
        return tuple(map(_content_key, value.items() if isinstance(value, dict) else value))
    if isinstance(value, Hashable):
        return value
    digest = hashlib.sha256()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    # Equal tables then give equal bytes, whichever of their parts are one object.
    pickler.fast = True
    pickler.dump(value)
    return digest.digest()


def shared_by_runs(work: Callable[P, T]) -> Callable[P, T]:
    """Reuse the result of a function that reads no file, where another run gives it tables of the same content."""
    slot_for: Callable[..., list[T]] = functools.lru_cache(RESULTS_KEPT)(lambda key: [])

    @functools.wraps(work)
    def shared(*args: P.args, **kwargs: P.kwargs) -> T:
        slot = slot_for(_content_key((args, kwargs)))
        if not slot:
            slot.append(detached(work(*args, **kwargs)))
        return detached(slot[0])

    return shared


def forget(*readers: Callable) -> None:
    """Free what these cached readers hold."""
    for reader in readers:
        _caches[reader].cache_clear()
