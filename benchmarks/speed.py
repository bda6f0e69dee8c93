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
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import yaml
from timing import HEADING, Row, Timing, measure

ROOT = Path(__file__).resolve().parents[1]
EVALKIT = ("-m", "evalkit")
PREVIOUS_RELEASE = "e8243b1"
# A short command is timed this many times, and its median is taken.
REPEATS = 3
EXPERIMENTS = 20
QUIET_KERNEL = ("--log-level=ERROR",)


class Workspace:
    """A temporary folder, and the simulated study that most benchmarks share. Its tiers double up to `size`."""

    def __init__(self, folder: Path, size: int, seed: int, tiers: int = 4) -> None:
        self.folder, self.size, self.seed = folder, size, seed
        self.sizes = [size // 2**halvings for halvings in reversed(range(tiers))]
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
    def experiments(self) -> list[Path]:
        """Those calls, and further models for the same samples, with 1% of each plasmid allele's calls flipped."""
        folders, rng = [], np.random.default_rng(self.seed)
        table = read_tsv(self.calls / "plasmid_gene_calls.tsv")
        for number in range(1, EXPERIMENTS):
            changed = {allele: flipped(table[allele], rng) for allele in table if not allele.startswith("pcn_")}
            folders.append(self.folder / f"experiment{number}")
            write_calls(folders[-1], table.assign(**changed), like=self.calls)
        return [self.calls, *folders]

    @cached_property
    def series(self) -> Path:
        """A study file in which the further models are callers."""
        settings = yaml.safe_load((self.demo / "study.yaml").read_text())
        settings["callers"] = {path.name: {"calls": str(path), "trained": False} for path in self.experiments[1:]}
        del settings["holdouts"]
        (self.demo / "series.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        return self.demo / "series.yaml"

    @cached_property
    def summary(self) -> Timing:
        return median_timing(*EVALKIT, "summary", "--calls", self.calls, *truth_options(self.demo))

    @cached_property
    def pair(self) -> Timing:
        return median_timing(*EVALKIT, "compare", *self.experiments[:2], *truth_options(self.demo))

    @cached_property
    def many(self) -> Timing:
        return median_timing(*EVALKIT, "compare", *self.experiments, *truth_options(self.demo))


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


def at_most(work: str, seconds: float, baseline: float, target: float) -> Row:
    measured = f"{seconds / baseline:.1f} times as long ({seconds:.3g} s against {baseline:.3g} s)"
    return Row(work, measured, f"At most {target:g} times", met=seconds <= target * baseline)


def memory(work: str, timing: Timing) -> Row:
    return Row(f"{work}: peak memory", f"{timing.peak_bytes / 1e9:.1f} GB", "Under 2 GB", met=timing.peak_bytes < 2e9)


def loop(space: Workspace) -> Iterator[Row]:
    """A study, against running its notebooks one by one with papermill and nbconvert."""
    out, loop_out = space.folder / "out", space.folder / "loop"
    first = run_study(space.demo / "study.yaml", out).seconds
    again = median_timing(*EVALKIT, "run", space.demo / "study.yaml", "--out", out).seconds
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
    work = f"A study of {tier_name(space.sizes[0])} to {space.largest} ({len(notebooks)} notebooks)"
    yield faster(f"{work}, against a `papermill` and `nbconvert` loop", first, baseline, target=10)
    yield faster("The same study unchanged, against its first run", again, first, target=50)


def smaller(space: Workspace) -> Iterator[Row]:
    """The same on inputs that nothing was tuned to: by default 6,000 to 24,000 samples, with another seed."""
    yield from loop(Workspace(space.folder / "smaller", space.size * 3 // 5, space.seed + 1, tiers=3))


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
    row = faster(f"A study of four tiers, against commit {PREVIOUS_RELEASE} on the same inputs", seconds, baseline, 1)
    yield row._replace(target="No slower; the aim is 1.5 times")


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
    """`evalkit compare` of two models, against `evalkit summary`."""
    work = f"`compare` of two models on {space.size:,} samples, against `summary` of one"
    yield at_most(work, space.pair.seconds, space.summary.seconds, 2)


def experiments(space: Workspace) -> Iterator[Row]:
    """`evalkit compare` of a series."""
    work = f"`compare` of {EXPERIMENTS} models on {space.size:,} samples"
    yield at_most(f"{work}, against two", space.many.seconds, space.pair.seconds, 10)
    yield at_most(f"{work}, against `summary` of one", space.many.seconds, space.summary.seconds, 10)
    yield memory(work, space.many)


def opening(space: Workspace, callers: int) -> str:
    """Code that reads the largest tier as `run`, and some of the further models as `others`."""
    return f"""import evalkit
study = evalkit.load_study({str(space.series)!r})
run, others = study.run({space.largest!r}), [study.run(name) for name in study.callers[:{callers}]]
for each in [run, *others]:
    len(each.records)"""


def in_python(setup: str, call: str) -> float:
    """The seconds of the first call, in a new process."""
    return float(measure("-c", f"import timeit; print(timeit.timeit({call!r}, {setup!r}, number=1))").output)


def cell_seconds(cell: nbformat.NotebookNode) -> float:
    times = cell.metadata.execution
    return (pd.Timestamp(times["shell.execute_reply"]) - pd.Timestamp(times["iopub.execute_input"])).total_seconds()


def in_notebook(setup: str, call: str) -> float:
    """The seconds of the first call and of showing its result, in an ordinary kernel."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in (setup, call)])
    return cell_seconds(nbclient.execute(notebook, extra_arguments=QUIET_KERNEL).cells[-1])


def python(space: Workspace) -> Iterator[Row]:
    """The first call of `evalkit.score` and `evalkit.compare`, once the inputs are read."""
    calls = [f'evalkit.score(run.records, by="{column}")' for column in ("country", "st")]
    for call in [*calls, "evalkit.compare(run, others[0])"]:
        seconds = in_python(opening(space, callers=1), call)
        yield Row(f"`{call}`, with {space.size:,} samples loaded", f"{seconds:.2f} s", "Under 0.5 s", met=seconds < 0.5)


def routes(space: Workspace) -> Iterator[Row]:
    """Explanations, cut-offs and a series, through Python, a notebook and the command, on small and large inputs."""
    for inputs in (Workspace(space.folder / "tenth", space.size // 10, space.seed, tiers=2), space):
        for call, callers, name, command in [
            ("run.explanations", 0, "summary", inputs.summary),
            ("evalkit.explain(run.records)", 0, "summary", inputs.summary),
            ("run.cutoffs", 0, "summary", inputs.summary),
            ("evalkit.compare(run, *others)", EXPERIMENTS - 1, "compare", inputs.many),
        ]:
            setup = opening(inputs, callers)
            measured = f"{in_python(setup, call):.2f} s in Python, {in_notebook(setup, call):.2f} s in a notebook"
            work = f"`{call}`, with {callers + 1} × {inputs.size:,} samples loaded"
            yield Row(work, f"{measured}, {command.seconds:.2f} s for all of `{name}`")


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
    yield at_most(f"{work}, against {space.size:,}", big.seconds, small.seconds, 10)
    yield memory(work, big)


def genes(space: Workspace) -> Iterator[Row]:
    """`evalkit summary` with ten times the demo's 7 genes, most of them noisy copies of one."""
    rng, wide = np.random.default_rng(space.seed), space.folder / "wide"
    calls, truth = read_tsv(space.calls / "plasmid_gene_calls.tsv"), read_tsv(space.demo / "amrfinder_gt.tsv")
    names = [f"gene{number}" for number in range(69)]
    columns = {name: flipped(calls["qnrB1"], rng) for name in names}
    columns |= {f"pcn_{name}": calls["pcn_qnrB1"] for name in names}
    write_calls(wide, pd.DataFrame(columns), like=space.calls)
    pd.DataFrame(dict.fromkeys(names, truth["qnrB1"])).to_csv(space.demo / "wide_gt.tsv", sep="\t")
    panel = {"blaSHV": {"side": "chromosomal", "mode": "amp", "truth_from": "kleborate"}}
    panel |= {name: {"side": "plasmid", "mode": "presence"} for name in names}
    (wide / "panel.yaml").write_text(yaml.safe_dump({"genes": panel}))
    options = ["--calls", wide, "--panel", wide / "panel.yaml", *truth_options(space.demo, "wide_gt.tsv")]
    ours = measure(*EVALKIT, "summary", *options)
    yield at_most("`summary` of 70 genes, against 7", ours.seconds, space.summary.seconds, 10)


def cells(space: Workspace) -> Iterator[Row]:
    """Each notebook in an ordinary kernel, as JupyterLab starts it, with no input read beforehand."""
    seconds = {}
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, 4)
        parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
        # The libraries are imported here, so that no other cell is charged for them.
        parameters.source += "\nimport evalkit.notebook, evalkit.plots, seaborn, sklearn.linear_model"
        parameters.source += f"\nstudy, tier = {str(space.demo / 'study.yaml')!r}, {space.largest!r}"
        nbclient.execute(notebook, extra_arguments=QUIET_KERNEL)
        for number, cell in enumerate(notebook.cells, 1):
            if cell is not parameters and cell.metadata.get("execution"):
                seconds[f"{path.stem}, cell {number}"] = cell_seconds(cell)
    slowest = max(seconds, key=seconds.get)
    yield Row(f"The slowest notebook cell, with {space.size:,} samples", f"{seconds[slowest]:.1f} s ({slowest})")


def main() -> int:
    every = (loop, smaller, release, summary, compare, experiments, python, routes, large, genes, cells)
    benchmarks = {benchmark.__name__: benchmark for benchmark in every}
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
