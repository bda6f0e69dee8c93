"""The notebooks of a study: the built-in ones, replaced or joined by the user's own."""

import ast
import contextlib
import functools
import hashlib
import importlib
import importlib.util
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
    "01_ground_truth": ["6e0d041ea53f59cd57e910f7b364bf18"],
    "02_chromosomal": ["80d89d87275fa154e6001bf1a1ced46d"],
    "03_plasmid": ["c56cec8e7545da5e7a4672d9f991dc3d"],
    "04_per_st": ["a7997c9a0b7a02583184fe81fb20094f"],
    "05_scaling": ["49c5f3755ec5135568bc566b9117cd57"],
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


def _paths_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*.ipynb")) if not is_kept_copy(path)]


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


def require_imports(notebook: Notebook, study: Path) -> None:
    """Refuse a notebook that imports from evalkit what is not there, as an earlier release's may."""
    gone = [name for name in _imports(notebook) if name.partition(".")[0] == "evalkit" and not _exists(name)]
    if not gone:
        return
    if notebook.name in built_in():
        advice = (
            f"`evalkit init {study.parent} --notebooks` gives today's notebooks, and keeps this one under another name"
        )
    else:
        advice = f"Mend the import, as in today's notebooks, which `evalkit init {study.parent} --notebooks` gives"
    raise InputError(notebook.path, f"it imports {', '.join(gone)}, which this evalkit does not have. {advice}")


def _imports(notebook: Notebook) -> list[str]:
    """The dotted names that its cells import. One inside `try` or `if` is the notebook's own affair."""
    names = []
    for source in notebook.code:
        without_magics = re.sub(r"^(\s*)[%!].*", r"\1pass", source, flags=re.MULTILINE)
        with contextlib.suppress(SyntaxError):
            for statement in ast.parse(without_magics).body:
                if isinstance(statement, ast.Import):
                    names += [alias.name for alias in statement.names]
                elif isinstance(statement, ast.ImportFrom):
                    names += [f"{statement.module}.{alias.name}".removesuffix(".*") for alias in statement.names]
    return names


def _exists(name: str) -> bool:
    with contextlib.suppress(ImportError):
        if importlib.util.find_spec(name):
            return True
    module, _, attribute = name.rpartition(".")
    try:
        return hasattr(importlib.import_module(module), attribute)
    except ImportError:
        return False
