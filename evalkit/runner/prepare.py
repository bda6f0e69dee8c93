"""What is done once, before any notebook starts. A forked notebook inherits all of it."""

import contextlib
import ctypes
import gc
import os
import platform
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from evalkit.runner.notebooks import built_in
from evalkit.runner.plan import Job, Plan


def check_inputs(plan: Plan, jobs: list[Job], *, warm_up: bool) -> None:
    """Read all that the jobs will read. With `warm_up`, load the notebooks' libraries meanwhile."""
    from evalkit.inputs.tiers import check_runs

    def read() -> None:
        needed = [job.run for job in jobs]
        check_runs(plan.study, [run for run in plan.runs if run in needed or None in needed])

    if not warm_up:
        read()
        return
    # Arrow reads without holding Python's lock, so the two use a core each.
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read)
        _warm_up()
        reading.result()


def _warm_up() -> None:
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    # Where JupyterLab is installed, jsonschema would spend a second on this grammar, which no notebook's schema uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import matplotlib
    import nbformat
    import pandas as pd
    import sklearn.isotonic
    import sklearn.linear_model
    import sklearn.metrics

    import evalkit.notebook
    import evalkit.runner.worker  # noqa: F401
    from evalkit.plots import style
    from evalkit.report.pages import notebook_page

    # The figures must not depend on anybody's matplotlibrc.
    matplotlib.rcdefaults()
    # As in a kernel. Imported here, pandas has fitted its tables to a terminal.
    pd.set_option("display.max_columns", 20)
    # Each of these loads or compiles more on its first use. A kernel has evalkit's style only once a cell asks for it.
    with matplotlib.rc_context():
        style.warm_up()
    sklearn.metrics.roc_curve(pd.Series([0, 1]), pd.Series([0, 1]))
    notebook_page(nbformat.reads(next(iter(built_in().values())).content, 4), "", [], [])


def compute_shared_tables(plan: Plan, job: Job, stale: list[Job]) -> None:
    """Tables that several notebooks, or a notebook and the supplement, would each compute. evalkit remembers them."""
    _release_freed_memory()
    # A table that fails does so again in its notebook, which names the cell and keeps a log.
    # An input that changed is reported by the plan.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        study = plan.results
        if not job.run:
            _ = study.metrics, study.findings, study.plateau
        elif sum(other.run == job.run for other in stale) > 1:
            run = study.run(job.run.tier, job.run.cohort)
            _ = run._core_tables(), run.signal_percentiles
    _release_freed_memory()
    # Children then neither scan nor copy the memory that they inherit.
    gc.freeze()


def _release_freed_memory() -> None:
    """Arrow and glibc keep what was freed, which is hundreds of megabytes that every kernel would inherit."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
