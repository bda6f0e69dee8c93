"""`evalkit init`: a folder from which to start a study of one's own."""

import json
import os
from pathlib import Path

from evalkit.bundled import ASSETS, EXAMPLE_STUDY
from evalkit.errors import InputError
from evalkit.inputs.yaml_file import YamlFile
from evalkit.output import keep_edited
from evalkit.runner.notebooks import PARAMETER_VALUE, Notebook, built_in, read_notebook


def write_starter(folder: Path, *, notebooks_only: bool = False) -> str:
    """Write the study file, the notebooks and the example, which are the user's from then on.

    With `notebooks_only`, give the study that is there today's notebooks. Returns what to tell the user.
    """
    folder = folder.expanduser()
    if notebooks_only:
        return _renew_notebooks(folder)
    study, example = folder / "study.yaml", EXAMPLE_STUDY.parent
    files = {study: (ASSETS / "templates" / "study.yaml").read_bytes()}
    for notebook in built_in().values():
        files[folder / "notebooks" / notebook.path.name] = _naming(notebook, "../study.yaml")
    for file in example.rglob("*"):
        if file.is_file():
            files[folder / "example" / file.relative_to(example)] = file.read_bytes()
    for path in files:
        if os.path.lexists(path):
            cause = "this exists, and init replaces nothing; choose another folder, or give --notebooks to renew those"
            raise InputError(path, cause)
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return f"Edit {study}, then give it to `evalkit run`. As it stands, it runs the example."


def _naming(notebook: Notebook, study: str) -> bytes:
    """A built-in notebook whose first parameter is the user's study."""
    line = f"study = {json.dumps(study, ensure_ascii=False)}"
    return notebook.content.replace(b'"study = None', json.dumps(line).removesuffix('"').encode(), 1)


def _study_in(folder: Path) -> tuple[Path, str | None]:
    """The study file in a folder, and its `notebooks` key. Of several, `study.yaml`, or else the first to have one."""
    found = {}
    for path in [*folder.glob("study.yaml"), *sorted(folder.glob("*.y*ml"))]:
        keys = YamlFile(path).data
        if "tiers" in keys:
            found[path] = keys.get("notebooks")
            if found[path] or path.name == "study.yaml":
                return path, found[path]
    if not found:
        raise InputError(folder, "no study file is here; to start a study, leave out --notebooks")
    return next(iter(found)), None


def _renew_notebooks(folder: Path) -> str:
    study, named = _study_in(folder)
    own = folder / Path(str(named or "notebooks")).expanduser()
    own.mkdir(parents=True, exist_ok=True)
    way_to_study = Path(os.path.relpath(study.parent.resolve() / study.name, own.resolve())).as_posix()
    lines = []
    for today in built_in().values():
        path = own / today.path.name
        old = read_notebook(path) if path.exists() else None
        if old and old.digest == today.digest:
            continue
        if old and not (old.is_unedited and _has_first_values(old)):
            lines.append(f"{path} had been edited, and is kept as {keep_edited(path).name}, which does not run.")
        path.write_bytes(_naming(today, way_to_study))
    lines.append(f"{own} holds today's notebooks.")
    if not named:
        lines.append(f"To have `evalkit run` use them, add `notebooks: notebooks` to {study}.")
    return "\n".join(lines)


def _has_first_values(notebook: Notebook) -> bool:
    """Whether its parameters are still as `init` wrote them."""
    return {value for _, value in PARAMETER_VALUE.findall(notebook.parameters or "")} <= {"None", '"../study.yaml"'}
