"""Measure evalkit against its baselines, as ratios within one run, on simulated data.

Run as `python benchmarks/speed.py [study] [summary] [intervals] [growth] [cells] [--seed N]` on Linux or macOS.
Prints a Markdown table, and exits 1 if a goal is missed.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import nbclient
import nbformat
import numpy as np
import pandas as pd
import scipy.stats
import yaml
from timing import measure

import evalkit
from evalkit import metrics
from evalkit.bundled import NOTEBOOKS
from evalkit.inputs.read import read_study
from evalkit.runner.plan import Plan

EVALKIT = ["-m", "evalkit"]


class Row(NamedTuple):
    work: str
    measured: str
    goal: str
    met: bool


def faster(work: str, baseline: float, seconds: float, goal: int) -> Row:
    ratio = baseline / seconds
    return Row(work, f"{ratio:,.1f}× ({seconds:.3g} s against {baseline:.3g} s)", f"{goal}×", ratio >= goal)


def study(inputs: Path, seed: int) -> Iterator[Row]:
    out, log = inputs.parent / "out", inputs.parent / "log"
    command = [*EVALKIT, "run", inputs / "study.yaml", "--out", out, "--jobs", "2"]
    first, again, loop = measure(command, log)[0], measure(command, log)[0], 0.0
    for job in Plan(read_study(inputs / "study.yaml"), inputs.parent / "loop").jobs:
        job.folder.mkdir(parents=True, exist_ok=True)
        executed, parameters = job.folder / job.notebook.path.name, yaml.safe_dump(job.parameters)
        loop += measure(["-m", "papermill", job.notebook.path, executed, "-y", parameters], log)[0]
        loop += measure(["-m", "nbconvert", "--to", "html", executed], log)[0]
    for table in (inputs.parent / "loop").rglob("tables/*.tsv"):
        if table.read_bytes() != (out / table.relative_to(inputs.parent / "loop")).read_bytes():
            sys.exit(f"{table} differs between the loop and evalkit run")
    yield faster("The demo study, against a `papermill` and `nbconvert` loop", loop, first, 5)
    yield faster("The same study unchanged, against its first run", first, again, 20)


def run_summary(inputs: Path, calls: Path, truth: str = "amrfinder_gt.tsv", *options: str | Path) -> tuple[float, int]:
    files = ["--truth", inputs / truth, "--kleborate", inputs / "kleborate_gt.tsv"]
    files += ["--metadata", inputs / "metadata.tsv", "--calls", calls]
    return measure([*EVALKIT, "summary", *files, *options], inputs.parent / "summary.txt")


def summary(inputs: Path, seed: int) -> Iterator[Row]:
    calls, printed = inputs / "results" / "40k", inputs.parent / "baseline.txt"
    baseline = measure([Path(__file__).with_name("pandas_summary.py"), inputs, calls], printed)[0]
    seconds = run_summary(inputs, calls)[0]
    ours = re.findall(r"^\S+ +(?:amp|presence) +(\S+) .* (\d+)$", (inputs.parent / "summary.txt").read_text(), re.M)
    if ours != re.findall(r"^\w\S* (\S+) (\d+)$", printed.read_text(), re.M):
        sys.exit("the baseline and evalkit summary give different scores")
    yield faster("`summary` at 40,000 samples, against pandas and scikit-learn", baseline, seconds, 10)


def intervals(inputs: Path, seed: int) -> Iterator[Row]:
    def four_scores(cell: np.ndarray, axis: int) -> np.ndarray:
        counts = metrics.Counts(*(np.count_nonzero(cell == index, axis=axis) for index in range(4)))
        return np.array([counts.mcc, counts.fnr, counts.fpr, counts.ppv])

    cohort = evalkit.load_study(inputs / "study.yaml").run("40K").cohort
    labels, clusters = [(data.truth, data.call) for data in cohort.genes], cohort.clusters
    start = time.perf_counter()
    for truth, call in labels:
        by_lineage = metrics.count_by(truth, call, clusters)
        metrics.intervals(by_lineage.total(), seed=seed)
        metrics.lineage_intervals(by_lineage, seed=seed)
    middle = time.perf_counter()
    for truth, call in labels:
        cells = (3 - truth - 2 * call)[~np.isnan(truth + call)].astype(np.int8)
        scipy.stats.bootstrap((cells,), four_scores, n_resamples=2000, batch=100, method="percentile", rng=seed)
    work = "Both kinds of interval for seven genes at 40,000 samples, against `scipy.stats.bootstrap`"
    yield faster(work, time.perf_counter() - middle, middle - start, 100)


def widen(inputs: Path, n_genes: int, seed: int) -> Path:
    """The 40K tier with more plasmid genes: each is a copy of one gene, with 1% of its calls flipped."""
    rng, wide = np.random.default_rng(seed), inputs / "wide"
    wide.mkdir()
    for file in ("gene_calls.tsv", "segments.parquet"):
        (wide / file).symlink_to(inputs / "results" / "40k" / file)
    calls = pd.read_csv(inputs / "results" / "40k" / "plasmid_gene_calls.tsv", sep="\t", index_col=0)
    truth = pd.read_csv(inputs / "amrfinder_gt.tsv", sep="\t", index_col=0)
    names = [f"gene{number}" for number in range(n_genes - 1)]
    flipped = {name: ((calls["qnrB1"] > 0) ^ (rng.random(len(calls)) < 0.01)).astype(int) for name in names}
    signals = {f"pcn_{name}": calls["pcn_qnrB1"] for name in names}
    pd.DataFrame(flipped | signals).to_csv(wide / "plasmid_gene_calls.tsv", sep="\t")
    pd.DataFrame(dict.fromkeys(names, truth["qnrB"])).to_csv(inputs / "wide_gt.tsv", sep="\t")
    genes = {"blaSHV": {"side": "chromosomal", "mode": "amp", "truth_from": "kleborate"}}
    genes |= {name: {"side": "plasmid", "mode": "presence"} for name in names}
    (wide / "panel.yaml").write_text(yaml.safe_dump({"genes": genes}))
    return wide


def growth(inputs: Path, seed: int) -> Iterator[Row]:
    large = inputs.parent / "large"
    measure([*EVALKIT, "simulate", large, "--tiers", "1000,400000", "--seed", str(seed)], inputs.parent / "log")
    wide, base = widen(inputs, 100, seed), run_summary(inputs, inputs / "results" / "40k")[0]
    cases = {
        "400,000 samples and 32 million segments": (10, run_summary(large, large / "results" / "400k")),
        "100 genes": (100 / 7, run_summary(inputs, wide, "wide_gt.tsv", "--panel", wide / "panel.yaml")),
    }
    for case, (factor, (seconds, peak)) in cases.items():
        measured = f"{seconds / base:.1f}× the time ({seconds:.3g} s against {base:.3g} s), {peak / 1e9:.1f} GB"
        goal, met = f"at most {factor:.3g}×, under 3 GB", seconds / base <= factor and peak < 3e9
        yield Row(f"`summary` with {case}, against 40,000 samples and 7 genes", measured, goal, met)


def cells(inputs: Path, seed: int) -> Iterator[Row]:
    """Each notebook in an ordinary kernel, as JupyterLab starts it, with nothing read beforehand."""
    seconds = {}
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        notebook = nbformat.read(path, 4)
        imports = "import evalkit.notebook, evalkit.plots, sklearn.isotonic, sklearn.linear_model"
        notebook.cells[1].source += f"\n{imports}\nstudy, tier = {str(inputs / 'study.yaml')!r}, '40K'"
        nbclient.NotebookClient(notebook).execute()
        for number, cell in enumerate(notebook.cells[2:], 3):
            if times := cell.metadata.get("execution"):
                took = pd.Timestamp(times["shell.execute_reply"]) - pd.Timestamp(times["iopub.execute_input"])
                seconds[f"{path.stem}, cell {number}"] = took.total_seconds()
    for scope, prefixes in (("a run's notebooks", ("01", "02", "03", "04")), ("the scaling notebook", ("05",))):
        slowest = max((name for name in seconds if name.startswith(prefixes)), key=seconds.__getitem__)
        measured = f"{seconds[slowest]:.1f} s ({slowest})"
        yield Row(f"The slowest cell of {scope} at 40,000 samples", measured, "about 2 s", seconds[slowest] < 2.5)


def main() -> int:
    benchmarks = {function.__name__: function for function in (study, summary, intervals, growth, cells)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    parser.add_argument("--seed", type=int, default=2027)
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "inputs")
        measure([*EVALKIT, "simulate", inputs, "--seed", str(options.seed)], Path(folder, "log"))
        print("| Work | Measured | Goal |\n|---|---|---|")
        for name in options.names:
            for row in benchmarks[name](inputs, options.seed):
                print(f"| {row.work} | {row.measured} | {row.goal}{'' if row.met else ' (missed)'} |", flush=True)
                missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
