"""Publishing output, with a receipt that says what it was made from. Output without a matching receipt is stale."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evalkit.output import PRIVATE, OutputFolder
from evalkit.runner.provenance import FORMAT_VERSION

SUFFIX = ".receipt.json"


class Receipt:
    """The files that one notebook, or the supplement, has at one place in the output folder."""

    def __init__(self, out: Path, place: str, name: str) -> None:
        self.out, self.place, self.name = out, place, name
        self.folder = OutputFolder(out / place, publishing=True)
        self._path = out / place / PRIVATE / f"{name}{SUFFIX}"

    def read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            record = json.loads(self._path.read_bytes())
            # The place tells this study's output from another's that lies inside the same folder.
            if record["place"] == self.place:
                return dict(record)
        return {"files": {}}

    def is_current(self, fingerprint: str) -> bool:
        record = self.read()
        return record.get("fingerprint") == fingerprint and all(
            self.folder.digest_of(name) == digest for name, digest in record["files"].items()
        )

    def amend(self, **fields: Any) -> None:
        record = self.read() | {"format_version": FORMAT_VERSION, "place": self.place, **fields}
        partial = self._path.with_suffix(".partial")
        partial.write_text(json.dumps(record), "utf-8")
        partial.replace(self._path)

    def publish(self, files: Mapping[str, str | bytes], **fields: Any) -> None:
        """Replace what this receipt covered with new files. The receipt changes last."""
        digests = self.folder.write(files)
        self._remove(self.read()["files"].keys() - files.keys())
        self.amend(files=digests, **fields)

    def withdraw(self) -> None:
        self._remove(set(self.read()["files"]))
        self._path.unlink()

    def _remove(self, names: set[str]) -> None:
        self.folder.remove(names - {name for other in self.neighbours() for name in other.read()["files"]})

    def neighbours(self) -> list["Receipt"]:
        return [
            other for other in receipts_in(self.out, self._path.parent.glob(f"*{SUFFIX}")) if other.name != self.name
        ]


def receipts_in(out: Path, paths: Iterator[Path]) -> list[Receipt]:
    found = (
        Receipt(out, path.parents[1].relative_to(out).as_posix(), path.name.removesuffix(SUFFIX)) for path in paths
    )
    return [receipt for receipt in found if "place" in receipt.read()]


def notebook_receipts(out: Path) -> list[Receipt]:
    """Those of every notebook that was ever published here."""
    return [receipt for depth in ("*", "*/*") for receipt in receipts_in(out, out.glob(f"{depth}/{PRIVATE}/*{SUFFIX}"))]
