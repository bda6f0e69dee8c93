"""Writing into a folder that may also hold the user's own files.

A ledger lists the digest of each file that evalkit wrote there. A file that is not on it is never replaced
or removed; one that was edited since is kept under another name. A file appears whole or not at all.
"""

import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from evalkit.errors import InputError
from evalkit.inputs.files import sha256

PRIVATE = ".evalkit"


def safe_name(text: str) -> str:
    """A user's name as one harmless part of a path. Different names stay different."""
    return re.sub(r"[^A-Za-z0-9_+.-]|^[.-]|\.$", lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text)


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger = path / PRIVATE / "written.tsv"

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

    def digest_of(self, name: str) -> str | None:
        return sha256(self.path / name) if (self.path / name).is_file() else None

    def _keep_if_edited(self, name: str, written: dict[str, set[str]]) -> None:
        digest, file = self.digest_of(name), self.path / name
        if digest and digest not in written.get(name, ()):
            kept = file.replace(file.with_stem(f"{file.stem}.edited-{digest[:8]}"))
            print(f"{file} had been edited, and is kept as {kept.name}.", file=sys.stderr)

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
