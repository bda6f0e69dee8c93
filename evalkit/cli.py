"""The command line. Each command imports what it needs, so that the quick ones start quickly."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalkit import __version__
from evalkit.errors import InputError

PATH = click.Path(path_type=Path)
panel_option = click.option(
    "--panel", help="A built-in panel, or a panel file.  [default: the experiment's own genes; for convert, kpsc]"
)
samples_option = click.option("--samples", type=PATH, help="Who was run, for concatenated AMRFinderPlus output.")
fragments_option = click.option(
    "--fragments",
    type=click.Choice(["unknown", "present", "absent"]),
    default="unknown",
    show_default=True,
    help="What a gene counts as where native output has only a fragment of it.",
)
names_option = click.option(
    "--names",
    type=click.Choice(["loose", "exact"]),
    help="Join sample names that only look alike, or keep them apart.  [default: stop]",
)


def _roles(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]] | None:
    roles: dict[str, list[str]] = {}
    for role, _, heading in (text.partition("=") for text in given):
        if role.lower() not in ("sample", "biosample", "species", "st", "ignore") or not heading:
            raise click.BadParameter("write sample, biosample, species, st or ignore, then = and a heading: st=MLST")
        roles.setdefault(role.lower(), []).append(heading)
    return roles or None


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=HEADING",
    callback=_roles,
    help="Take this column as the sample, biosample, species or st, or ignore it, in every file that has it.",
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
jobs_option = click.option("--jobs", type=click.IntRange(1), help="Notebooks at once.  [default: the usable CPUs]")


def experiment_options(command: Callable) -> Callable:
    """The options that say how an experiment is scored."""
    options = [
        click.option("--truth", "amrfinder", type=PATH, help="The truth: counts, or a genotyper's own output."),
        click.option("--kleborate", type=PATH, help="Kleborate truth: counts, or native output."),
        samples_option,
        click.option("--metadata", type=PATH, multiple=True, help="Species, ST, BioSample and any other columns."),
        click.option("--holdout", type=PATH, help="Score only the runs on this list."),
        click.option("--copy-number", type=PATH, help="Copies measured by long reads or qPCR."),
        click.option("--by", multiple=True, metavar="COLUMN", help="Also score by this column of the metadata."),
        names_option,
        column_option,
        panel_option,
        fragments_option,
        click.option("--min-group-n", type=click.IntRange(1), help="The smallest ST to list.  [default: 10]"),
        seed_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _unpublished(ctx: click.Context, parameter: click.Parameter, out: Path | None) -> Path | None:
    from evalkit.output import is_published

    if out and is_published(out):
        raise InputError(out, "this folder was published by `evalkit run`, which alone writes to it; choose another")
    return out


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Exit 2 for bad input and 1 for a failing disk, with a message and no traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="evalkit")
def main() -> None:
    """Evaluate copy-number calls of resistance genes against assembly truth."""
    # The work is spread over processes, and numerical libraries' own threads would only fight for the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Importing pandas makes so many objects that the usual garbage collection takes a quarter of a summary's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@main.command()
@click.argument("study", type=PATH)
@click.option("--out", type=PATH, help="The output folder.  [default: reports/<STUDY's folder>-<its name>]")
@jobs_option
@panel_option
@names_option
@column_option
@click.option("--tier", "tiers", multiple=True, help="Do only this tier's runs, and nothing study-wide.")
@click.option("--force", is_flag=True, help="Redo what is up to date too.")
@click.option("--dry-run", is_flag=True, help="Check every input, and list what would run.")
def run(study: Path, out: Path | None, **options: Any) -> None:
    """Run the notebooks for every tier and cohort of STUDY, and assemble the supplement."""
    from evalkit.runner.main import run_study

    # Most study files are called study.yaml, and two studies must not share a folder by default.
    name = f"{study.resolve().parent.name}-{study.stem}"
    sys.exit(0 if run_study(study, out or Path("reports") / name, **options) else 1)


@main.command()
@click.argument("config", type=PATH, required=False)
@click.option("--calls", type=PATH, help="A folder of calls, a table of counts, or native output.")
@experiment_options
@click.option("--out", type=PATH, callback=_unpublished, help="Also write evaluation.txt and the core tables here.")
def summary(config: Path | None, out: Path | None, **options: Any) -> None:
    """Print evaluation.txt for one run, from a CNVRock CONFIG or from options, which override it."""
    from evalkit.inputs.frames import read_run
    from evalkit.inputs.freshness import Inputs
    from evalkit.inputs.study_file import one_tier_study
    from evalkit.run import Run

    spec = one_tier_study(config, **options)
    inputs = Inputs(spec)
    result = Run(read_run(spec, spec.runs()[-1]), inputs)
    if out:
        result.save(out)
    click.echo(result.summary().encode(), nl=False)


@main.command()
@click.argument("a", type=PATH)
@click.argument("later", metavar="B [C ...]", type=PATH, nargs=-1, required=True)
@experiment_options
@click.option(
    "--fail-on",
    type=click.Choice(["misses", "false-calls", "no-calls"]),
    multiple=True,
    help="Exit 3 if a later experiment has significantly more of these on A's samples, or loses a gene.",
)
@click.option("--shared-only", is_flag=True, help="Do not let --fail-on count a sample that B lacks as a no-call.")
@click.option("--out", type=PATH, callback=_unpublished, help="Also save the tables here, with each changed sample.")
def compare(a: Path, later: tuple[Path, ...], fail_on: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Say what got better or worse from A to each later experiment. Each is a CNVRock config, or calls."""
    from evalkit.experiments import compare_experiments
    from evalkit.output import OutputFolder, safe_name
    from evalkit.report.display import to_tsv

    gated = [error.replace("-", "_") for error in dict.fromkeys(fail_on)]
    result = compare_experiments([a, *later], gated, saved=out is not None, **options)
    if out:
        tables = {f"tables/{safe_name(name)}.tsv": to_tsv(table) for name, table in result.tables.items()}
        OutputFolder(out).replace("comparison", {"comparison.txt": result.text, **tables})
    click.echo(result.text.encode(), nl=False)
    sys.exit(3 if result.failed else 0)


@main.command()
@click.argument("paths", type=PATH, nargs=-1, required=True)
@samples_option
@panel_option
@fragments_option
@names_option
@column_option
def convert(paths: tuple[Path, ...], **options: Any) -> None:
    """Print AMRFinderPlus, Kleborate or hAMRonization output as a table of counts, unknown being empty."""
    from evalkit.inputs import genotypes
    from evalkit.report.display import to_tsv

    table, warnings = genotypes.convert(paths, **options)
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(to_tsv(table).encode(), nl=False)


def _sizes(ctx: click.Context, parameter: click.Parameter, text: Any) -> list[int]:
    return sorted({click.IntRange(50, 2_000_000).convert(size.strip(), parameter, ctx) for size in text.split(",")})


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--tiers", default="5000,10000,20000,40000", show_default=True, callback=_sizes, help="Training sizes.")
@seed_option
def simulate(folder: Path, tiers: list[int], seed: int) -> None:
    """Write a simulated study: its inputs, and DIR/study.yaml."""
    from evalkit.simulate.study import write_study

    click.echo(f"Wrote the simulated study {write_study(folder, tiers, seed=seed)}", err=True)


@main.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="reports/demo")
@jobs_option
def demo(folder: Path, jobs: int | None) -> None:
    """Simulate the 5K to 40K study into DIR/inputs, unless it is there, and run it into DIR."""
    from evalkit.runner.main import run_study

    study = folder / "inputs" / "study.yaml"
    if not study.is_file():
        from evalkit.simulate.study import DEMO_TIERS, write_study

        click.echo("Simulating the study...", err=True)
        write_study(study.parent, DEMO_TIERS)
    sys.exit(0 if run_study(study, folder, jobs=jobs) else 1)


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--notebooks", is_flag=True, help="Give the study in DIR today's notebooks, keeping any edited one.")
def init(folder: Path, notebooks: bool) -> None:
    """Start a study of your own in DIR: a commented study file, editable notebooks, and the example."""
    from evalkit.starter import write_starter

    click.echo(write_starter(folder, notebooks_only=notebooks), err=True)
