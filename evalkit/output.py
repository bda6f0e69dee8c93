"""Writing into a folder that may also hold the user's own files.

A ledger lists the digest of each file that evalkit wrote there. A file that is not on it is never replaced
or removed; one that was edited since is kept under another name. A file appears whole or not at all.
`evalkit run` also leaves a receipt for each notebook, which says what its files were made from.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evalkit.errors import InputError
from evalkit.inputs.freshness import sha256

PRIVATE = ".evalkit"
RECEIPT = ".receipt.json"
FORMAT_VERSION = 1


def safe_name(text: str) -> str:
    """A user's name as one harmless part of a path. Different names stay different."""
    return re.sub(r"[^A-Za-z0-9_+.-]|^[.-]|\.$", lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text)


def keep_edited(file: Path) -> Path:
    """Move a file that the user has edited out of the way, to a name that its content gives."""
    return file.replace(file.with_stem(f"{file.stem}.edited-{sha256(file)[:8]}"))


def is_kept_copy(file: Path) -> bool:
    return bool(re.search(r"\.edited-[0-9a-f]{8}$", file.stem))


def is_published(folder: str | Path) -> bool:
    """Whether `evalkit run` keeps its output in this folder, so that nothing else may write there."""
    return any((Path(folder).expanduser() / PRIVATE).glob(f"*{RECEIPT}"))


def saved_nothing(folder: str | Path) -> str:
    """What to tell someone who asked to save into a published folder."""
    return f"Saved nothing: {folder} is published, and only `evalkit run` writes there. To save, choose another folder."


class OutputFolder:
    """A folder to write into. Only `evalkit run` is `publishing`; for anyone else a published folder is read-only."""

    def __init__(self, path: str | Path, *, publishing: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._ledger = self.path / PRIVATE / "written.tsv"
        self._publishing, self._told = publishing, False

    def _refuses(self) -> bool:
        # Asked at every write, since a folder may be published while a notebook stays open.
        if self._publishing or not is_published(self.path):
            return False
        if not self._told:
            print(saved_nothing(self.path), file=sys.stderr)
            self._told = True
        return True

    def _written(self) -> dict[str, set[str]]:
        written: dict[str, set[str]] = {}
        for line in self._ledger.read_text("utf-8").splitlines() if self._ledger.is_file() else ():
            digest, _, name = line.partition("\t")
            written.setdefault(name, set()).add(digest)
        return written

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse where one of these would replace a file that evalkit did not write."""
        written = self._written()
        for name in names:
            target = self.path / name
            if os.path.lexists(target) and name not in written:
                raise InputError(
                    target,
                    "evalkit did not write this, and will not replace it; move it, or choose another folder",
                )
            if blocking := next((p for p in target.parents if p.exists() and not p.is_dir()), None):
                raise InputError(
                    blocking, "this is a file, where a folder is needed; move it, or choose another folder"
                )

    def write(self, files: Mapping[str, bytes | str]) -> dict[str, str]:
        """Write all of the files, or none where there is no room for all. Returns their digests."""
        if self._refuses():
            return {}
        contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
        changed = [name for name in contents if self.digest_of(name) != digests[name]]
        self.require_free(changed)
        self._ledger.parent.mkdir(parents=True, exist_ok=True)
        partial = {name: self._ledger.with_name(f"{os.getpid()}-{i}.partial") for i, name in enumerate(changed)}
        written = self._written()
        try:
            for name, file in partial.items():
                file.write_bytes(contents[name])
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            # Entered first, so that an interruption never leaves a file of ours looking like the user's.
            if entries := [f"{digests[n]}\t{n}\n" for n in contents if digests[n] not in written.get(n, ())]:
                with self._ledger.open("a", encoding="utf-8") as ledger:
                    ledger.write("\n" + "".join(entries))
            for name, file in partial.items():
                self._keep_if_edited(name, written)
                file.replace(self.path / name)
        finally:
            for file in partial.values():
                file.unlink(missing_ok=True)
        return digests

    def replace(self, kind: str, files: Mapping[str, bytes | str]) -> None:
        """Write one result, and remove what is left of the last of its `kind`, which would pass for part of it."""
        if digests := self.write(files):
            record = self.path / PRIVATE / f"last-{kind}.json"
            earlier = json.loads(record.read_bytes()) if record.exists() else {}
            self.remove(name for name in earlier.keys() - digests.keys() if self.digest_of(name) == earlier[name])
            record.write_text(json.dumps(digests), "utf-8")

    def digest_of(self, name: str) -> str | None:
        return sha256(self.path / name) if (self.path / name).is_file() else None

    def _keep_if_edited(self, name: str, written: dict[str, set[str]]) -> None:
        digest, file = self.digest_of(name), self.path / name
        if digest and digest not in written.get(name, ()):
            print(f"{file} had been edited, and is kept as {keep_edited(file).name}.", file=sys.stderr)

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of the files that are still as evalkit wrote them."""
        written = self._written()
        for name in written.keys() & set(names):
            if self.digest_of(name) in written[name]:
                (self.path / name).unlink()

    def prune(self) -> None:
        """Where none of evalkit's files is left, remove the ledger and the folders that it emptied."""
        written = self._written()
        if any((self.path / name).exists() for name in written):
            return
        self._ledger.unlink(missing_ok=True)
        folders = {parent for name in written for parent in Path(name).parents} | {Path(PRIVATE)}
        for folder in sorted(folders, key=lambda folder: -len(folder.parts)):
            with contextlib.suppress(OSError):
                (self.path / folder).rmdir()


class Receipt:
    """The files that one notebook, or the supplement, has at one place in the output folder `out`."""

    def __init__(self, out: Path, place: str, name: str) -> None:
        self.out, self.place, self.name = out, place, name
        self.folder = OutputFolder(out / place, publishing=True)
        self._path = out / place / PRIVATE / f"{name}{RECEIPT}"

    def read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            record = json.loads(self._path.read_bytes())
            # The place tells this study's output from another's that lies inside the same folder.
            if record["place"] == self.place:
                return dict(record)
        return {"files": {}}

    def files(self) -> dict[str, str]:
        """Each file's name and digest."""
        return dict(self.read()["files"])

    def is_current(self, fingerprint: str) -> bool:
        """Whether the files were made from what has this fingerprint, and are all there, unedited."""
        if self.read().get("fingerprint") != fingerprint:
            return False
        return all(self.folder.digest_of(name) == digest for name, digest in self.files().items())

    def amend(self, **fields: Any) -> None:
        record = self.read() | {"format_version": FORMAT_VERSION, "place": self.place, **fields}
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(record), "utf-8")
        partial.replace(self._path)

    def publish(self, files: Mapping[str, str | bytes], **fields: Any) -> None:
        """Replace what this receipt covered with new files. The receipt changes last."""
        digests = self.folder.write(files)
        self._remove(self.files().keys() - files.keys())
        self.amend(files=digests, **fields)

    def withdraw(self) -> None:
        self._remove(set(self.files()))
        self._path.unlink()

    def _remove(self, names: set[str]) -> None:
        """A file that a neighbour also writes, or has taken over, stays."""
        self.folder.remove(names - {name for other in self.neighbours() for name in other.files()})

    def neighbours(self) -> list["Receipt"]:
        """The other receipts of this place."""
        return [other for other in receipts_among(self.out, [self.folder.path]) if other.name != self.name]


def receipts_among(out: Path, folders: Iterable[Path]) -> list[Receipt]:
    """The receipts in some folders of the output folder `out`."""
    found = [
        Receipt(out, folder.relative_to(out).as_posix(), file.name.removesuffix(RECEIPT))
        for folder in folders
        for file in (folder / PRIVATE).glob(f"*{RECEIPT}")
    ]
    return [receipt for receipt in found if "place" in receipt.read()]
