"""Executing one notebook with papermill, in a process of its own, into its staging folder."""

import json
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from papermill.translators import translate_parameters
from traitlets.config import Config

from evalkit.report.pages import notebook_page
from evalkit.runner.plan import Job
from evalkit.runner.processes import detach, die_with_parent, forks

LONGEST_SOCKET_PATH = 90
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def page_of(job: Job, notebook: Any) -> str:
    where = f"{job.run.tier}, {job.run.cohort}: " if job.run else ""
    return notebook_page(notebook, where + job.notebook.name.replace("_", " "), job.links, job.siblings)


def execute(job: Job, scratch: Path, in_supplement: bool) -> None:
    """Exit with 0 only if every cell ran. Otherwise `failure` says why not."""
    detach()
    die_with_parent()
    job.log.parent.mkdir(parents=True)
    with job.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ["EVALKIT_SUPPLEMENT"] = "1" if in_supplement else ""
    status = 1
    try:
        status = _run(job, Path(tempfile.mkdtemp(dir=scratch)))
    finally:
        # An orderly exit would wait for any thread or process that a cell has left running.
        os._exit(status)


def _run(job: Job, scratch: Path) -> int:
    started: list[Any] = []

    def on_cell_start(cell: Any, cell_index: int) -> None:
        started.append(cell)
        _note(job, started)

    try:
        notebook = _papermill(job, scratch, on_cell_start)
        # Papermill takes sys.exit(0) in a cell for success.
        if any(cell.metadata.papermill.exception for cell in started) or len(started) < len(notebook.cells):
            raise RuntimeError("the notebook stopped before its end")
        _point_at_final_folder(job, notebook)
        files = {
            f"{job.notebook.name}.ipynb": nbformat.writes(notebook),
            f"{job.notebook.name}.html": page_of(job, notebook),
            "params.yaml": yaml.safe_dump(job.parameters, sort_keys=False, allow_unicode=True),
        }
        for name, text in files.items():
            (job.staging / name).write_bytes(text.encode())
    except Exception as error:
        cause, details = _explain(started, error)
        job.cause_of_failure.write_text(cause, "utf-8")
        print(COLOUR_CODE.sub("", details), flush=True)
        _note(job, started)
        return 1
    return 0


def _papermill(job: Job, scratch: Path, on_cell_start: Any) -> Any:
    source = scratch / job.notebook.path.name
    source.write_bytes(job.notebook.content)
    if forks():
        from evalkit.runner.shell import ENGINE

        start: dict[str, Any] = {"engine_name": ENGINE, "log": job.log}
    else:
        start = {"config": _stock_kernel(scratch)}
    return papermill.execute_notebook(
        # Papermill reads braces in a path as a template.
        str(source).replace("{", "{{").replace("}", "}}"),
        None,
        job.parameters | {"out_dir": str(job.staging)},
        kernel_name="python3",
        language="python",
        cwd=job.notebook.path.parent,
        progress_bar=False,
        request_save_on_cell_execute=False,
        on_cell_start=on_cell_start,
        **start,
    )


def _stock_kernel(scratch: Path) -> Config:
    """Make `python3` mean this interpreter's ipykernel, for the user's may belong to another environment."""
    no_matplotlibrc = "--IPKernelApp.exec_lines=__import__('matplotlib').rcdefaults()"
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", no_matplotlibrc]
    spec = scratch / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": command, "display_name": "Python 3", "language": "python"}), "utf-8")
    os.environ["JUPYTER_PATH"] = str(scratch)
    # An empty profile, so that nobody's IPython start-up files alter the results.
    os.environ["IPYTHONDIR"] = str(scratch)
    manager = {"connection_file": str(scratch / "connection.json")}
    # Sockets in a private folder cannot collide as ports can, nor be reached by other users.
    if sys.platform != "win32" and len(os.fsencode(scratch)) < LONGEST_SOCKET_PATH:
        manager |= {"transport": "ipc", "ip": str(scratch / "k")}
    return Config({"KernelManager": manager})


def _is_injected(cell: Any) -> bool:
    return "injected-parameters" in cell["metadata"].get("tags", ())


def _point_at_final_folder(job: Job, notebook: Any) -> None:
    """So that the executed notebook names the place where it is published."""
    notebook.metadata.papermill.update(parameters=job.parameters, input_path=job.notebook.path.name)
    for cell in filter(_is_injected, notebook.cells):
        cell.source = translate_parameters("python3", "python", job.parameters)


def _explain(started: list[Any], error: Exception) -> tuple[str, str]:
    """The cause of a failure in a line, and in full."""
    if started and started[-1].metadata.papermill.exception:
        for output in reversed(started[-1].outputs):
            if output.output_type == "error":
                return f"{output.ename}: {output.evalue}", "\n".join(output.traceback)
        # A magic that fails raises nothing, and only prints its cause.
        if printed := "".join(output.text for output in started[-1].outputs if output.get("name") == "stderr").strip():
            return printed.splitlines()[-1], printed
    if isinstance(error, papermill.PapermillExecutionError):
        first_line = error.source.partition("\n")[0][:60]
        return f"the cell `{first_line}` showed {error.ename}: {error.evalue}", str(error)
    return f"{type(error).__name__}: {error}", traceback.format_exc()


def _note(job: Job, started: list[Any]) -> None:
    """Add the last two cells to the journal, which outlives a process that is killed."""
    with job.journal.open("a", encoding="utf-8") as journal:
        journal.write(json.dumps(list(enumerate(started))[-2:]) + "\n")


def failure(job: Job, exit_code: int) -> tuple[str, str]:
    """Why a job's process ended badly, and its notebook as far as it ran."""
    cells: dict[int, Any] = {}
    # The last piece is empty, or else a line that was cut short.
    for line in job.journal.read_text("utf-8").split("\n")[:-1] if job.journal.exists() else ():
        cells.update(json.loads(line))
    cause = job.cause_of_failure.read_text("utf-8", "replace") if job.cause_of_failure.exists() else ""
    cause = cause or f"Kernel died: its process ended with status {exit_code}; is the memory or the disk full?"
    started = list(cells.values())
    if started:
        number = sum(not _is_injected(cell) for cell in started)
        first_line = started[-1]["source"].partition("\n")[0][:60]
        cause = f"cell {number} ({first_line}): {cause}"
    return cause, json.dumps(nbformat.v4.new_notebook() | {"cells": started})
