"""Papermill only warns of a misspelt parameter, and would score the default cohort. A notebook refuses."""

import atexit
import difflib
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from evalkit.errors import InputError, quoted, suggestion
from evalkit.output import is_published, saved_nothing

INJECTED = "# Parameters\n"


def assigned_names(source: str) -> list[str]:
    """The names that a cell's unindented lines set. Papermill may inject one that Python could not parse."""
    names = []
    for targets in re.findall(r"^(?:[^\s#=:\"'(][^#=:\"'(\n]*(?::[^=\n]+)?=(?!=) *)+", source, re.MULTILINE):
        without_annotations = re.sub(r":[^=]+", "", targets)
        names += re.findall(r"[^\s,=]+", without_annotations)
    return names


def check_parameters() -> None:
    """Check a notebook's parameters. Call it in the cell after them.

    It refuses a parameter that papermill was given and the notebook does not set, and a name that arrived as a
    number. Where `out_dir` is a folder that `evalkit run` has published, it says so, and points `out_dir` at a
    temporary folder. Outside a notebook it does nothing.

    Examples
    --------
    >>> check_parameters()
    """
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    if not shell:
        return
    declared, injected = _parameter_names(shell)
    for name in injected:
        if name not in declared:
            cause = f"unknown parameter {quoted(name)}, which the parameters cell does not set"
            raise InputError("parameters", f"{cause}; {suggestion(name, declared)}")
        value = shell.user_ns.get(name)
        if name in ("tier", "holdout", "out_dir") and not isinstance(value, str | Path | None):
            cause = f"{name} arrived as {value!r}, not as text; quote it in YAML, or pass it with -r instead of -p"
            raise InputError("parameters", cause)
    out_dir = shell.user_ns.get("out_dir")
    if isinstance(out_dir, str | Path):
        shell.user_ns["out_dir"] = type(out_dir)(_safe_folder(out_dir))


def _safe_folder(out_dir: str | Path) -> str:
    """Where a cell may write for itself, as with `to_csv`, which knows nothing of published folders."""
    if not is_published(out_dir):
        return str(Path(out_dir).expanduser())
    print(saved_nothing(out_dir), file=sys.stderr)
    scratch = tempfile.mkdtemp(prefix="evalkit-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return scratch


def _parameter_names(shell: Any) -> tuple[list[str], list[str]]:
    """The names that the notebook sets, and those that papermill set in the cell straight after."""
    cells: list[str] = shell.user_ns["In"]
    first = next((index for index, cell in enumerate(cells) if {"study", "out_dir"} & {*assigned_names(cell)}), None)
    if first is None or not "".join(cells[first + 1 : first + 2]).startswith(INJECTED):
        return [], []
    declared, following = assigned_names("\n".join(cells[: first + 1])), assigned_names(cells[first + 1])
    # A kernel cannot see tags, and the user may have a cell of their own with papermill's heading.
    resembles_ours = any(difflib.get_close_matches(name, declared) for name in following)
    is_injected = _started_by_papermill() or (resembles_ours and not _someone_is_typing(shell))
    return declared, following if is_injected else []


def _started_by_papermill() -> bool:
    import psutil

    parent = psutil.Process().parent()
    return bool(parent and any(Path(word).stem == "papermill" for word in parent.cmdline()[:3]))


def _someone_is_typing(shell: Any) -> bool:
    """JupyterLab lets a cell ask for input, and the programs that run a whole notebook do not."""
    return hasattr(shell, "kernel") and bool(shell.kernel.get_parent()["content"].get("allow_stdin"))
