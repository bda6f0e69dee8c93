"""Executing one notebook with papermill, in a process of its own, into its staging folder."""

import itertools
import os
import re
import tempfile
import traceback
from pathlib import Path
from typing import Any

import nbformat
import yaml
from papermill.engines import NBClientEngine
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from papermill.translators import translate_parameters

from evalkit.report.pages import notebook_page
from evalkit.runner.kernel import running_kernel
from evalkit.runner.plan import IMPORT_PATH, Job
from evalkit.runner.processes import detach, die_with_parent

COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# In seconds. On a busy machine, a cell's output may take much longer to arrive than papermill's four.
PATIENCE = 600


class CellFailed(Exception):
    """A cell raised an error, or showed one."""


def page_of(job: Job, notebook: Any) -> str:
    where = f"{job.run.tier}, {job.run.cohort}: " if job.run else ""
    return notebook_page(notebook, where + job.notebook.name.replace("_", " "), job.links, job.siblings)


def execute(job: Job, scratch: Path, in_supplement: bool) -> None:
    """Exit with 0 only if every cell ran. Otherwise `failure` says why not."""
    detach()
    job.log.parent.mkdir(parents=True)
    with job.log.open("ab") as log, Path(os.devnull).open("rb") as nothing:
        for descriptor, file in enumerate([nothing, log, log]):
            os.dup2(file.fileno(), descriptor)
    os.environ["EVALKIT_SUPPLEMENT"] = "1" if in_supplement else ""
    os.chdir(job.notebook.path.parent)
    notebook = nbformat.v4.new_notebook()
    try:
        notebook = _with_parameters(job)
        _run_cells(notebook, Path(tempfile.mkdtemp(dir=scratch)))
        _save(job, notebook)
    except Exception as error:
        cause = str(error) if isinstance(error, CellFailed) else f"{type(error).__name__}: {error}"
        if cause.endswith("Kernel died"):
            cause = "Kernel died; is the memory full?"
        job.cause_of_failure.write_text(_last_cell(notebook) + cause, "utf-8")
        print(COLOUR_CODE.sub("", traceback.format_exc(0 if isinstance(error, CellFailed) else None)), flush=True)
        # Renamed, so that a full disk leaves no half of it.
        partial = job.unfinished.with_suffix(".partial")
        partial.write_text(nbformat.v4.writes(notebook), "utf-8")
        partial.replace(job.unfinished)
        os._exit(1)
    os._exit(0)


def _with_parameters(job: Job) -> Any:
    notebook = load_notebook_node(nbformat.v4.reads(job.notebook.content))
    parameters = job.parameters | {"out_dir": str(job.staging)}
    return parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")


def _run_cells(notebook: Any, private: Path) -> None:
    with running_kernel(private) as kernel:
        # Only now, since a process that has threads cannot safely fork.
        die_with_parent()
        NBClientEngine.execute_notebook(
            notebook,
            "python3",
            km=kernel,
            progress_bar=False,
            record_timing=False,
            start_timeout=PATIENCE,
            iopub_timeout=PATIENCE,
            on_cell_executed=_require_success,
        )


def _require_success(cell: Any, execute_reply: Any, **_: Any) -> None:
    """A magic that fails shows no error, and an object that cannot be displayed raises none."""
    errors = [output for output in cell.outputs if output.output_type == "error"]
    if not errors and execute_reply["content"]["status"] == "error":
        errors = [execute_reply["content"]]
    if errors and "raises-exception" not in cell.metadata.tags:
        failed = CellFailed(f"{errors[-1]['ename']}: {errors[-1]['evalue']}")
        failed.add_note("\n".join(errors[-1]["traceback"]))
        raise failed


def _is_injected(cell: Any) -> bool:
    return "injected-parameters" in cell.metadata.tags


def _last_cell(notebook: Any) -> str:
    """The last cell that started, as its author counts them."""
    started = [cell for cell in notebook.cells if cell.metadata.get("papermill", {}).get("start_time")]
    if not started:
        return ""
    first_line = started[-1].source.partition("\n")[0][:60]
    return f"cell {sum(not _is_injected(cell) for cell in started)} ({first_line}): "


def _save(job: Job, notebook: Any) -> None:
    # So that the executed notebook names the place where it is published.
    notebook.metadata.papermill.update(parameters=job.parameters, input_path=job.notebook.path.name)
    for cell in notebook.cells:
        if _is_injected(cell):
            cell.source = translate_parameters("python3", "python", job.parameters)
        if "outputs" in cell:
            cell.outputs = _with_streams_joined(cell.outputs)
    page = page_of(job, notebook)
    if job.notebook.modules:
        source = (
            f"import sys\n\nsys.path.append({str(job.notebook.path.parent)!r})  # for the modules beside the original"
        )
        notebook.cells.insert(0, nbformat.v4.new_code_cell(source, metadata={"tags": [IMPORT_PATH]}))
    files = {
        f"{job.notebook.name}.ipynb": nbformat.v4.writes(notebook),
        "params.yaml": yaml.safe_dump(job.parameters, sort_keys=False, allow_unicode=True),
        f"{job.notebook.name}.html": page,
    }
    for name, text in files.items():
        (job.staging / name).write_bytes(text.encode())


def _with_streams_joined(outputs: list[Any]) -> list[Any]:
    """A kernel sends printed text in pieces that depend on the clock. JupyterLab joins them too."""
    joined: list[Any] = []
    for name, run in itertools.groupby(outputs, lambda output: output.get("name")):
        pieces = list(run)
        joined += (
            [nbformat.v4.new_output("stream", name=name, text="".join(p.text for p in pieces))] if name else pieces
        )
    return joined


def failure(job: Job, exit_code: int) -> tuple[str, bytes]:
    """Why a job's process ended badly, and its notebook as far as it ran."""
    cause = job.cause_of_failure.read_text("utf-8", "replace") if job.cause_of_failure.exists() else ""
    cause = cause or f"its process ended with status {exit_code}; is the memory or the disk full?"
    return cause, job.unfinished.read_bytes() if job.unfinished.exists() else job.notebook.content
