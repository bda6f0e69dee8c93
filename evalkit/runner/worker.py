"""Executing one notebook with papermill, in a process of its own, into its staging folder."""

import gc
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from nbconvert.filters import strip_ansi
from papermill.translators import translate_parameters

from evalkit.report.pages import notebook_page
from evalkit.runner.kernel import fresh_kernel, skip_debugger
from evalkit.runner.plan import Job
from evalkit.runner.processes import detach, die_with_parent


def warm_up() -> None:
    """Before forking: do once what every kernel and worker would otherwise do for itself."""
    # A kernel chooses this backend itself, but too late for a matplotlib that is already imported.
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    skip_debugger()
    import ipykernel.debugger  # noqa: F401
    import sklearn.isotonic
    import sklearn.linear_model
    import sklearn.metrics
    import sklearn.model_selection  # noqa: F401

    from evalkit.plots import style

    with style.house_style():
        figure, (ax,) = style.panels(1, 1)
        ax.set_title("gene", style="italic")
    style.as_png(figure)
    style.as_pdf(figure)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# x"), nbformat.v4.new_code_cell()])
    nbformat.v4.new_output("display_data")
    notebook_page(notebook, "", [])
    # Children then neither scan nor copy the memory that they inherit.
    gc.freeze()
    gc.set_threshold(50_000)


def page_of(job: Job, notebook: Any) -> str:
    where = f"{job.run.tier}, {job.run.cohort}: " if job.run else ""
    return notebook_page(notebook, where + job.notebook.name.replace("_", " "), job.links)


def execute(job: Job, scratch: Path) -> None:
    """Exit with 0 only if every cell ran. Otherwise leave the reason in `job.failure`."""
    detach()
    job.log.parent.mkdir(parents=True)
    with job.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    started: list[Any] = []
    try:
        notebook = _papermill(job, Path(tempfile.mkdtemp(dir=scratch)), started)
        # Papermill takes sys.exit(0) in a cell for success.
        if any(_raised(cell) for cell in started) or len(started) < len(notebook.cells):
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
        _record_failure(job, started, error)
        sys.exit(1)


def _papermill(job: Job, scratch: Path, started: list[Any]) -> Any:
    with fresh_kernel(scratch, job.notebook.path.parent) as kernel:
        die_with_parent()
        return papermill.execute_notebook(
            # Papermill reads braces in a path as a template.
            str(job.notebook.path).replace("{", "{{").replace("}", "}}"),
            None,
            job.parameters | {"out_dir": str(job.staging)},
            kernel_name="python3",
            language="python",
            km=kernel,
            progress_bar=False,
            request_save_on_cell_execute=False,
            on_cell_start=lambda cell, cell_index: started.append(cell),
        )


def _raised(cell: Any) -> Any:
    """The cell's error, unless it is tagged as expecting one."""
    errors = [output for output in cell.get("outputs", ()) if output.output_type == "error"]
    return errors[0] if errors and "raises-exception" not in cell.metadata.get("tags", ()) else None


def _is_injected(cell: Any) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", ())


def _point_at_final_folder(job: Job, notebook: Any) -> None:
    """So that the executed notebook can be run again where it is published."""
    notebook.metadata.papermill.update(parameters=job.parameters, input_path=job.notebook.path.name)
    for cell in filter(_is_injected, notebook.cells):
        cell.source = translate_parameters("python3", "python", job.parameters)


def _record_failure(job: Job, started: list[Any], error: Exception) -> None:
    raised = _raised(started[-1]) if started else None
    if raised:
        cause, details = f"{raised.ename}: {raised.evalue}", strip_ansi("\n".join(raised.traceback))
    else:
        cause, details = f"{type(error).__name__}: {error}", traceback.format_exc()
    if started:
        first_line = next(iter(started[-1].source.splitlines()), "")[:60]
        cause = f"cell {sum(not _is_injected(cell) for cell in started)} ({first_line}): {cause}"
    print(details, flush=True)
    job.failure.write_text(cause, "utf-8")
    partial = nbformat.v4.new_notebook() | {"cells": started}
    (job.staging / f"{job.notebook.name}.ipynb").write_text(json.dumps(partial), "utf-8")
