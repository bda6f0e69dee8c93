"""What a result was made from: the digests that decide whether it is current, and `manifest.json`."""

import dataclasses
import functools
import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalkit import __version__
from evalkit.bundled import ASSETS, PACKAGE
from evalkit.inputs.files import files_of, sha256
from evalkit.inputs.study_file import StudySpec
from evalkit.runner.notebooks import Notebook

FORMAT_VERSION = 1
PACKAGES = "numpy pandas pyarrow scipy scikit-learn matplotlib seaborn papermill nbconvert ipykernel"


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, BaseModel) or dataclasses.is_dataclass(value) else str(value)


@functools.cache
def versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in PACKAGES.split()}
    return {"evalkit": __version__, "python": platform.python_version(), **packages}


@functools.cache
def software_digest() -> str:
    """Changes with any edit to evalkit, released or not, and with the libraries that compute or draw."""
    files = [*sorted(PACKAGE.rglob("*.py")), *sorted((ASSETS / "templates").iterdir())]
    return digest(versions(), [sha256(file) for file in files])


def input_digests(settings: Any) -> dict[Path, str]:
    """The SHA-256 of every file that some settings name."""
    return {file: sha256(file) for file in files_of(settings)}


def file_states(settings: Any) -> dict[Path, tuple[int, ...]]:
    """Marks that any write moves. Unlike a digest they are quick, and show a change that was undone."""
    states = {file: file.stat() for file in files_of(settings)}
    return {file: (state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in states.items()}


def manifest(study: StudySpec, notebooks: list[Notebook], inputs: dict[Path, str]) -> dict[str, Any]:
    """Paths are as the study file gives them, but an absolute one is cut short: it would tell of the machine."""

    def relative(path: Path) -> str:
        if path.is_relative_to(ASSETS / "panels"):
            return f"built-in panel {path.stem}"
        if path.is_relative_to(study.path.parent):
            return path.relative_to(study.path.parent).as_posix()
        return f".../{path.parent.name}/{path.name}"

    files = input_digests((study.path, study.panel_path)) | inputs
    return {
        "format_version": FORMAT_VERSION,
        "status": "complete",
        "title": study.file.title,
        "seed": study.settings.seed,
        "parameters": study.settings.model_dump() | {"fragments": study.file.truth.fragments},
        "runs": [{"tier": run.tier, "cohort": run.cohort, "calls": relative(run.calls)} for run in study.runs()],
        "inputs": [{"path": relative(path), "sha256": value} for path, value in files.items()],
        "notebooks": [{"name": notebook.path.name, "sha256": notebook.digests[0]} for notebook in notebooks],
        "versions": versions(),
        "software_sha256": software_digest(),
    }
