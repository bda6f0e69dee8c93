"""Measure evalkit against its baselines, as ratios within one run, on simulated data.

Run as `python benchmarks/speed.py [NAME]...` on Linux or macOS, in a clone with its history. Prints a Markdown table,
and exits 1 if a target is missed. docs/speed.md describes each benchmark.
"""

import argparse
import compileall
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import yaml
from timing import HEADING, Row, Timing, measure

import evalkit

ROOT = Path(__file__).resolve().parents[1]
EVALKIT = ("-m", "evalkit")
PREVIOUS_RELEASE = "92e066e"
# A short command is timed this many times, and its median is taken.
REPEATS = 3


class Workspace:
    """A temporary folder, and the simulated demo study that most benchmarks share."""

    def __init__(self, folder: Path, size: int, seed: int) -> None:
        self.folder, self.size, self.seed = folder, size, seed
        self.sizes = [size // 8, size // 4, size // 2, size]
        self.largest = tier_name(size)

    def simulate(self, name: str, sizes: list[int], source: Path | None = None) -> Path:
        """The folder of a new simulated study."""
        options = ["--tiers", ",".join(map(str, sizes)), "--seed", str(self.seed)]
        measure(*EVALKIT, "simulate", self.folder / name, *options, source=source)
        return self.folder / name

    @cached_property
    def demo(self) -> Path:
        return self.simulate("demo", self.sizes)

    @cached_property
    def calls(self) -> Path:
        """The largest tier's calls."""
        return self.demo / "results" / self.largest.lower()

    @cached_property
    def rival_calls(self) -> Path:
        """A second model for the same samples, with 1% of each plasmid allele's calls flipped."""
        rival, rng = self.folder / "rival", np.random.default_rng(self.seed)
        table = read_tsv(self.calls / "plasmid_gene_calls.tsv")
        for allele in [column for column in table if not column.startswith("pcn_")]:
            table[allele] = flipped(table[allele], rng)
        write_calls(rival, table, like=self.calls)
        return rival

    @cached_property
    def summary(self) -> Timing:
        return median_timing(*EVALKIT, "summary", "--calls", self.calls, *truth_options(self.demo))


def tier_name(size: int) -> str:
    return f"{size / 1000:g}K"


def read_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0)


def flipped(calls: pd.Series, rng: np.random.Generator) -> pd.Series:
    """The calls as 0 or 1, with 1% of them changed."""
    return ((calls > 0) ^ (rng.random(len(calls)) < 0.01)).astype(int)


def write_calls(folder: Path, plasmid: pd.DataFrame, like: Path) -> None:
    """A folder of calls like another, but for its plasmid table."""
    folder.mkdir()
    plasmid.to_csv(folder / "plasmid_gene_calls.tsv", sep="\t")
    for file in ("gene_calls.tsv", "segments.parquet"):
        (folder / file).symlink_to(like / file)


def truth_options(inputs: Path, truth: str = "amrfinder_gt.tsv") -> list[str | Path]:
    files = {"--truth": truth, "--kleborate": "kleborate_gt.tsv", "--metadata": "metadata.tsv"}
    return [word for option, file in files.items() for word in (option, inputs / file)]


def median_timing(*arguments: str | Path, source: Path | None = None) -> Timing:
    return sorted(measure(*arguments, source=source) for _ in range(REPEATS))[REPEATS // 2]


def run_study(study: Path, out: Path, source: Path | None = None) -> Timing:
    return measure(*EVALKIT, "run", study, "--out", out, "--jobs", "2", source=source)


def faster(work: str, seconds: float, baseline: float, target: float) -> Row:
    measured = f"{baseline / seconds:,.1f} times as fast ({seconds:.3g} s against {baseline:.3g} s)"
    return Row(work, measured, f"{target:g} times", met=baseline / seconds >= target)


def times_as_long(seconds: float, baseline: float) -> str:
    return f"{seconds / baseline:.1f} times as long ({seconds:.3g} s against {baseline:.3g} s)"


def loop(space: Workspace) -> Iterator[Row]:
    """The demo study, against running its notebooks one by one with papermill and nbconvert."""
    out, loop_out = space.folder / "out", space.folder / "loop"
    first = run_study(space.demo / "study.yaml", out).seconds
    again = run_study(space.demo / "study.yaml", out).seconds
    notebooks, baseline = sorted(out.rglob("*.ipynb")), 0.0
    for notebook in notebooks:
        executed = loop_out / notebook.relative_to(out)
        executed.parent.mkdir(parents=True, exist_ok=True)
        parameters = ["-f", notebook.with_name("params.yaml"), "-p", "out_dir", executed.parent]
        baseline += measure("-m", "papermill", ROOT / "notebooks" / notebook.name, executed, *parameters).seconds
        baseline += measure("-m", "nbconvert", "--to", "html", executed).seconds
    tables = [table.relative_to(loop_out) for table in loop_out.rglob("tables/*.tsv")]
    if not tables:
        sys.exit("the loop wrote no tables")
    for table in tables:
        if (loop_out / table).read_bytes() != (out / table).read_bytes():
            sys.exit(f"{table} differs between the loop and evalkit run")
    work = f"The demo study from nothing ({len(notebooks)} notebooks), against a `papermill` and `nbconvert` loop"
    yield faster(work, first, baseline, target=10)
    yield faster("The same study unchanged, against its first run", again, first, target=20)


def release(space: Workspace) -> Iterator[Row]:
    """A study against the previous release, on inputs which that release simulated and so can read."""
    archive, previous = space.folder / "previous.tar", space.folder / "previous"
    subprocess.run(["git", "archive", "--output", archive, PREVIOUS_RELEASE], cwd=ROOT, check=True)
    with tarfile.open(archive) as tar:
        tar.extractall(previous, filter="data")
    compileall.compile_dir(previous / "evalkit", quiet=1)
    study = space.simulate("previous-inputs", space.sizes, source=previous) / "study.yaml"
    # The two are close enough for a machine's own variation to matter, so they take turns.
    old_times, new_times = [], []
    for turn in range(REPEATS):
        old_out, new_out = space.folder / f"previous-out-{turn}", space.folder / f"current-out-{turn}"
        old_times.append(run_study(study, old_out, source=previous).seconds)
        new_times.append(run_study(study, new_out).seconds)
    baseline, seconds = statistics.median(old_times), statistics.median(new_times)
    for old in old_out.glob("*/*/tables/metrics.tsv"):
        new, counts = new_out / old.relative_to(old_out), ["tp", "fp", "fn", "tn"]
        pd.testing.assert_frame_equal(read_tsv(new)[counts], read_tsv(old)[counts])
    yield faster(f"A study of four tiers, against commit {PREVIOUS_RELEASE} on the same inputs", seconds, baseline, 2)


def summary(space: Workspace) -> Iterator[Row]:
    """`evalkit summary`, against a script of pandas and scikit-learn."""
    baseline = measure(Path(__file__).resolve().with_name("pandas_summary.py"), space.demo, space.calls)
    # Each gene's MCC, and the number of samples that it was scored on.
    ours = re.findall(r"^\S+ +(?:amp|presence) +(\S+) .* (\d+)$", space.summary.output, re.MULTILINE)
    theirs = re.findall(r"^\w\S* (\S+) (\d+)$", baseline.output, re.MULTILINE)
    if not ours or ours != theirs:
        sys.exit(f"evalkit summary gives {ours}, and the baseline {theirs}")
    work = f"`summary` of {space.size:,} samples, against a pandas and scikit-learn script"
    yield faster(work, space.summary.seconds, baseline.seconds, target=30)


def compare(space: Workspace) -> Iterator[Row]:
    """`evalkit compare`, against `evalkit summary`."""
    seconds = median_timing(*EVALKIT, "compare", space.calls, space.rival_calls, *truth_options(space.demo)).seconds
    baseline = space.summary.seconds
    work = f"`compare` of two models on {space.size:,} samples, against `summary` of one"
    yield Row(work, times_as_long(seconds, baseline), "At most 2 times", met=seconds <= 2 * baseline)


def python(space: Workspace) -> Iterator[Row]:
    """The first call of `run.records`, `evalkit.score` and `evalkit.compare`, once the inputs are read."""
    settings = yaml.safe_load((space.demo / "study.yaml").read_text())
    settings["callers"] = {"rival": {"calls": str(space.rival_calls), "trained": False}}
    del settings["holdouts"]
    (space.demo / "pair.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    study = evalkit.load_study(space.demo / "pair.yaml")
    run, rival = study.run(space.largest), study.run("rival")
    if len(run.cohort) != len(rival.cohort):
        sys.exit("the two models have different samples")

    def timed(name: str, start: float) -> Row:
        seconds = time.perf_counter() - start
        return Row(f"{name}, with {space.size:,} samples loaded", f"{seconds:.2f} s", "Under 0.5 s", met=seconds < 0.5)

    start = time.perf_counter()
    records = run.records
    yield timed("`run.records`", start)
    for column in ("country", "st"):
        start = time.perf_counter()
        evalkit.score(records, by=column)
        yield timed(f'`evalkit.score(records, by="{column}")`', start)
    start = time.perf_counter()
    evalkit.compare(run, rival)
    yield timed("`evalkit.compare`", start)


def large(space: Workspace) -> Iterator[Row]:
    """`evalkit run` on one tier of ten times the demo's largest, against one tier of that size."""
    timings = []
    for size in (space.size, 10 * space.size):
        inputs = space.simulate(f"one-tier-{size}", [space.size // 40, size])
        settings = yaml.safe_load((inputs / "study.yaml").read_text())
        settings["tiers"] = {tier_name(size): settings["tiers"][tier_name(size)]}
        del settings["holdouts"], settings["callers"]
        (inputs / "study.yaml").write_text(yaml.safe_dump(settings))
        timings.append(run_study(inputs / "study.yaml", inputs / "out"))
    small, big = timings
    work = f"`run` on one tier of {10 * space.size:,} samples"
    measured = times_as_long(big.seconds, small.seconds)
    yield Row(f"{work}, against {space.size:,}", measured, "At most 10 times", met=big.seconds <= 10 * small.seconds)
    yield Row(f"{work}: peak memory", f"{big.peak_bytes / 1e9:.1f} GB", "Under 2 GB", met=big.peak_bytes < 2e9)


def genes(space: Workspace) -> Iterator[Row]:
    """`evalkit summary` with 100 genes, most of them noisy copies of one."""
    rng, wide = np.random.default_rng(space.seed), space.folder / "wide"
    calls, truth = read_tsv(space.calls / "plasmid_gene_calls.tsv"), read_tsv(space.demo / "amrfinder_gt.tsv")
    names = [f"gene{number}" for number in range(99)]
    columns = {name: flipped(calls["qnrB1"], rng) for name in names}
    columns |= {f"pcn_{name}": calls["pcn_qnrB1"] for name in names}
    write_calls(wide, pd.DataFrame(columns), like=space.calls)
    pd.DataFrame(dict.fromkeys(names, truth["qnrB"])).to_csv(space.demo / "wide_gt.tsv", sep="\t")
    panel = {"blaSHV": {"side": "chromosomal", "mode": "amp", "truth_from": "kleborate"}}
    panel |= {name: {"side": "plasmid", "mode": "presence"} for name in names}
    (wide / "panel.yaml").write_text(yaml.safe_dump({"genes": panel}))
    options = ["--calls", wide, "--panel", wide / "panel.yaml", *truth_options(space.demo, "wide_gt.tsv")]
    ours = measure(*EVALKIT, "summary", *options)
    measured = f"{times_as_long(ours.seconds, space.summary.seconds)}, {ours.peak_bytes / 1e9:.1f} GB"
    yield Row("`summary` of 100 genes, against 7", measured)


def cells(space: Workspace) -> Iterator[Row]:
    """Each notebook in an ordinary kernel, as JupyterLab starts it, with no input read beforehand."""
    seconds = {}
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, 4)
        parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
        # The libraries are imported here, so that no other cell is charged for them.
        parameters.source += "\nimport evalkit.notebook, evalkit.plots, seaborn, sklearn.linear_model"
        parameters.source += f"\nstudy, tier = {str(space.demo / 'study.yaml')!r}, {space.largest!r}"
        nbclient.NotebookClient(notebook).execute()
        for number, cell in enumerate(notebook.cells, 1):
            if cell is not parameters and (times := cell.metadata.get("execution")):
                took = pd.Timestamp(times["shell.execute_reply"]) - pd.Timestamp(times["iopub.execute_input"])
                seconds[f"{path.stem}, cell {number}"] = took.total_seconds()
    slowest = max(seconds, key=seconds.get)
    yield Row(f"The slowest notebook cell, with {space.size:,} samples", f"{seconds[slowest]:.1f} s ({slowest})")


def main() -> int:
    benchmarks = {f.__name__: f for f in (loop, release, summary, compare, python, large, genes, cells)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(benchmarks)}; by default, all")
    parser.add_argument("--size", type=int, default=40_000, help="the largest tier; the targets are for 40000")
    parser.add_argument("--seed", type=int, default=2027, help="the simulator's seed")
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"no benchmark is named {', '.join(unknown)}; choose from {', '.join(benchmarks)}")
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(Path(folder), options.size, options.seed)
        print(HEADING)
        for name in options.names or benchmarks:
            for row in benchmarks[name](space):
                print(row, flush=True)
                all_met = all_met and row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
