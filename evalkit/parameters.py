"""Papermill only warns of a misspelt parameter, and would score the default cohort. A notebook refuses."""

import re

from evalkit.errors import InputError, quoted, suggestion

INJECTED = "# Parameters\n"


def assigned_names(source: str) -> list[str]:
    return re.findall(r"^([^\s#=:]+)\s*(?::[^=\n]+)?=(?!=)", source, re.MULTILINE)


def check_parameters() -> None:
    """Refuse an injected parameter that the notebook does not declare, or a name that arrived as a number."""
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    cells: list[str] = shell.user_ns["In"] if shell else []
    injected = [index for index, cell in enumerate(cells) if cell.startswith(INJECTED) and index > 1]
    if not shell or not injected:
        return
    declared = assigned_names("\n".join(cells[: injected[-1]]))
    for name in assigned_names(cells[injected[-1]]):
        if name not in declared:
            cause = f"unknown parameter {quoted(name)}, which the parameters cell does not set"
            raise InputError("parameters", f"{cause}; {suggestion(name, declared)}")
        value = shell.user_ns.get(name)
        if name in ("tier", "holdout", "out_dir") and not isinstance(value, str | None):
            cause = f"{name} arrived as {value!r}, not as text; quote it in YAML, or pass it with -r instead of -p"
            raise InputError("parameters", cause)
