"""The notebooks of a study: the built-in ones, replaced or joined by the user's own."""

import contextlib
import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from evalkit.bundled import NOTEBOOKS
from evalkit.errors import InputError
from evalkit.output import is_kept_copy
from evalkit.parameters import assigned_names

# `Notebook.digest` of the notebooks that earlier releases gave out. Add today's here before changing a released one.
RELEASED = {
    "01_ground_truth": ["6e0d041ea53f59cd57e910f7b364bf18", "301c64e703d95292403af091ab4092e2"],
    "02_chromosomal": ["80d89d87275fa154e6001bf1a1ced46d", "2b3d14f2d8a2a90941610ef76525cb75"],
    "03_plasmid": ["c56cec8e7545da5e7a4672d9f991dc3d", "370849d501a83b993a615fea79dc0685"],
    "04_per_st": ["a7997c9a0b7a02583184fe81fb20094f", "8db90fa75c7c6263a1b3bb200b66b9c8"],
    "05_scaling": ["49c5f3755ec5135568bc566b9117cd57", "f2dd64d92d0a074e9a52836705e4302a"],
    "06_signal": ["ff59b51ea9860c393e2703cb944431f6"],
}
# A line that gives a parameter a plain value. `evalkit run` sets these itself, so the value is no edit.
PARAMETER_VALUE = re.compile(r"""^(study|tier|holdout|out_dir) *= *(None|"[^"\n]*"|'[^'\n]*')""", re.MULTILINE)


@dataclass(frozen=True)
class Notebook:
    """A notebook as it was when it was read. That content is what runs, whatever is saved later."""

    path: Path
    content: bytes
    # The source of the cell tagged `parameters`, or None.
    parameters: str | None
    code: tuple[str, ...]
    tags: frozenset[str]
    # Of what the cells say. Running a notebook and saving it leaves this as it was.
    digest: str

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def per_run(self) -> bool:
        """Whether it runs for every tier and cohort, or else once for the study."""
        return bool({"tier", "holdout"}.intersection(assigned_names(self.parameters or "")))

    @property
    def modules(self) -> tuple[Path, ...]:
        """The Python files beside it, which it might import."""
        return tuple(sorted(self.path.parent.glob("*.py")))

    @property
    def is_unedited(self) -> bool:
        """Whether it is a built-in notebook of this release or an earlier one, under its own name."""
        today = built_in().get(self.name)
        return self.digest in RELEASED.get(self.name, ()) or bool(today and today.digest == self.digest)


def read_notebook(path: Path) -> Notebook:
    parameters, code, every_tag, essence = None, [], set(), []
    try:
        content = path.read_bytes()
        for cell in json.loads(content)["cells"]:
            source, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
            every_tag.update(tags)
            if cell["cell_type"] == "code":
                code.append(source)
            if "parameters" in tags and parameters is None:
                parameters, source = source, PARAMETER_VALUE.sub(r"\1 = None", source)
            # JupyterLab adds an empty cell when the last one is run.
            if source.strip():
                essence.append([cell["cell_type"], source.strip(), sorted(tags), cell.get("attachments") or {}])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(path, f"this is not a valid notebook: {error}") from None
    digest = hashlib.sha256(json.dumps(essence, sort_keys=True).encode()).hexdigest()[:32]
    return Notebook(path, content, parameters, tuple(code), frozenset(every_tag), digest)


def duplicates_in(folder: Path) -> list[Path]:
    """What JupyterLab's "Duplicate" has left. Were they run, the supplement would have their sections twice."""
    return [path for path in sorted(folder.glob("*.ipynb")) if re.search(r"-Copy\d+$", path.stem)]


def _paths_in(folder: Path) -> list[Path]:
    paths = set(folder.glob("[!.]*.ipynb")) - set(duplicates_in(folder))
    return [path for path in sorted(paths) if not is_kept_copy(path)]


@functools.cache
def built_in() -> dict[str, Notebook]:
    return {path.stem: read_notebook(path) for path in _paths_in(NOTEBOOKS)}


def find_notebooks(own_folder: Path | None) -> list[Notebook]:
    """The built-in names first, so that a report always opens with them, and then the user's."""
    if own_folder and not own_folder.is_dir():
        raise InputError(own_folder, "no such folder of notebooks")
    notebooks = dict(built_in())
    for notebook in map(read_notebook, _paths_in(own_folder) if own_folder else []):
        if notebook.parameters is None:
            raise InputError(
                notebook.path,
                "no cell is tagged `parameters`. Tag one that sets study, tier, holdout and out_dir (only study and "
                "out_dir, to run once a study), or move the notebook out of this folder",
            )
        if not notebook.is_unedited:
            notebooks[notebook.name] = notebook
    return list(notebooks.values())


def unused_notebooks(study: Path, own_folder: Path | None) -> list[Path]:
    """Notebooks beside a study file, or in `notebooks` there, that look meant for it and will not run."""
    unused = []
    for folder in (study.parent / "notebooks", study.parent):
        if own_folder and folder.resolve() == own_folder.resolve():
            continue
        for path in _paths_in(folder):
            with contextlib.suppress(InputError):
                notebook = read_notebook(path)
                is_output = "injected-parameters" in notebook.tags
                if "study" in assigned_names(notebook.parameters or "") and not (notebook.is_unedited or is_output):
                    unused.append(path)
    return unused
