"""The notebooks of a study: the built-in five, replaced or joined by the user's own."""

import json
from dataclasses import dataclass
from pathlib import Path

from evalkit.bundled import NOTEBOOKS
from evalkit.errors import InputError
from evalkit.inputs.files import sha256
from evalkit.parameters import assigned_names


@dataclass(frozen=True)
class Notebook:
    path: Path
    # Run for every tier and cohort, or else once for the study.
    per_run: bool
    # The notebook, and the modules beside it that it might import.
    files: tuple[Path, ...]
    digests: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.path.stem


def find_notebooks(own_folder: Path | None) -> list[Notebook]:
    if own_folder and not own_folder.is_dir():
        raise InputError(own_folder, "no such folder of notebooks")
    folders = [NOTEBOOKS, own_folder] if own_folder else [NOTEBOOKS]
    paths = {path.name: path for folder in folders for path in folder.glob("[!.]*.ipynb")}
    # The built-in names come first, so that a report always opens with them.
    order = sorted(paths, key=lambda name: (not (NOTEBOOKS / name).exists(), name))
    return [_inspect(paths[name]) for name in order]


def _inspect(path: Path) -> Notebook:
    files = (path, *sorted(path.parent.glob("*.py")))
    digests = tuple(map(sha256, files))
    try:
        cells = json.loads(path.read_bytes())["cells"]
        tagged = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(path, f"this is not a valid notebook: {error}") from None
    if not tagged:
        raise InputError(
            path,
            "no cell is tagged `parameters`. Tag one that sets study, tier, holdout and out_dir (only study and "
            "out_dir, to run once a study), or move the notebook out of this folder",
        )
    return Notebook(path, bool({"tier", "holdout"}.intersection(assigned_names(tagged[0]))), files, digests)
