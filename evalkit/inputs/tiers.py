"""What spans the runs of a study: the tiers' sizes and training lists, their seeds, and the check of every input."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.frames import Frames
from evalkit.inputs.cohort import training_isolates
from evalkit.inputs.experiment import read_experiment
from evalkit.inputs.frames import read_frames, read_run
from evalkit.inputs.panel import SIDES
from evalkit.inputs.refusals import require_excluded_values
from evalkit.inputs.samples import is_among, read_list
from evalkit.inputs.study_file import RunSpec, StudySpec

# The share of samples in which two seeds of a model may differ, as when a few runs fail.
SEEDS_MAY_DIFFER = 0.01


def training_sizes(spec: StudySpec) -> dict[str, int]:
    """Each tier's size, smallest first: as stated, or of its training list, or else the samples that it called."""
    stated = {name: tier.size or _n_training(spec, name) for name, tier in spec.file.tiers.items()}
    sizes = {name: size or len(read_frames(spec.run(name)).samples) for name, size in stated.items()}
    for first, second in combinations(sizes, 2):
        if sizes[first] > sizes[second] and not (stated[first] and stated[second]):
            raise InputError(
                spec.path,
                f"the tier {quoted(first)} is listed before {quoted(second)}, but is the larger if a tier's number of "
                f"calls is its size ({sizes[first]:,} against {sizes[second]:,}). "
                "Give each a `size` or a `training` list",
            )
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _n_training(spec: StudySpec, tier: str) -> int | None:
    path = spec.file.tiers[tier].training
    # Runs that share a line of the list count once, and so does a repeated line.
    return read_list(path, spec.settings.columns).rows.drop_duplicates("sample_id").index.nunique() if path else None


def training_lists(spec: StudySpec, sizes: dict[str, int]) -> pd.DataFrame:
    """Each tier's size, the length of its training list, and how many of those the next larger list lacks."""
    listed = [name for name in sizes if spec.file.tiers[name].training]
    experiments = {name: read_experiment(spec.run(name)) for name in listed}
    lists = {name: training_isolates(own.own_training, own.reference.bridge) for name, own in experiments.items()}
    strays = {a: np.sum(~is_among(lists[a], lists[b])) for a, b in pairwise(lists)}
    return pd.DataFrame(
        {"tier": name, "size": size, "n_training": float(_n_training(spec, name) or np.nan)}
        | {"n_not_in_next": strays.get(name, np.nan)}
        for name, size in sizes.items()
    )


def every_name(spec: StudySpec) -> pd.Series:
    """Each name of a run or a BioSample in any of the study's files, once, as it is spelt after joining."""
    seeds = [seed for run in spec.runs() for seed in spec.seeds(run.tier, run.cohort)]
    tables = {(part, file.path): file.rows for seed in seeds for part, file in read_experiment(seed).files}
    names = (
        rows[column] for rows in tables.values() for column in rows.columns.intersection(["sample_id", "biosample"])
    )
    return pd.concat(names).dropna().drop_duplicates(ignore_index=True)


def read_later_seeds(specs: Sequence[RunSpec]) -> list[Frames]:
    """The frames of every seed but the first, with which they must agree in their genes and samples."""
    first, *others = map(read_frames, specs)
    for index, (spec, other) in enumerate(zip(specs[1:], others, strict=True), start=1):
        seeds, first_calls = f"the seeds of {quoted(spec.tier)}", specs[0].calls
        if differing := sorted(_called_genes(first) ^ _called_genes(other)):
            raise InputError(
                spec.calls,
                f"{seeds} call different genes: only one of this and {first_calls} has {examples(differing, 8)}. "
                "Call every seed with the same genes, or list this one as a caller",
            )
        if spec.calls.resolve() in [earlier.calls.resolve() for earlier in specs[:index]]:
            raise InputError(spec.calls, f"this is listed twice among {seeds}, which hides their spread")
        # Seeds are scored on the samples that all of them call, so one unfinished seed would shrink every comparison.
        for side in (side for side in SIDES if f"in_{side}" in first.samples and f"in_{side}" in other.samples):
            ours, theirs = (seed.samples["sample_id"][seed.samples[f"in_{side}"]] for seed in (first, other))
            apart = pd.concat([ours[~is_among(ours, theirs)], theirs[~is_among(theirs, ours)]])
            if len(apart) > SEEDS_MAY_DIFFER * len(ours):
                raise InputError(
                    spec.calls,
                    f"{seeds} hold different samples: only one of this and {first_calls} has {side} calls for "
                    f"{len(apart):,} of them, such as {examples(apart)}. Call every seed on the same samples, or "
                    "leave the unfinished seed out",
                )
    return others


def _called_genes(frames: Frames) -> set[str]:
    return {gene.gene for gene in frames.genes.itertuples() if gene.members or gene.ignored_members}


def check_runs(study: StudySpec, runs: Sequence[RunSpec]) -> None:
    """Read every input of these runs and their seeds. Holdouts go first, since a leak matters most."""
    for run in sorted(runs, key=lambda run: (not run.held_out, run.cohort)):
        read_run(study, run)
        read_later_seeds(study.seeds(run.tier, run.cohort))
    if {run.tier for run in runs} >= study.file.tiers.keys():
        training_sizes(study)
    for run in (run for run in runs if run.role == "caller" and run.held_out):
        # A caller is compared with the tiers on the samples that both have.
        tiers = [study.run(tier, run.cohort) for tier in study.file.tiers if run.cohort in study.cohorts_of(tier)]
        ours, *theirs = (read_frames(each).samples["sample_id"] for each in (run, *tiers))
        if theirs and not any(is_among(ours, names).any() for names in theirs):
            raise InputError(
                run.calls,
                f"no sample in common with the tiers on holdout {quoted(run.cohort)}: the caller has "
                f"{examples(ours)}, and the tiers have {examples(theirs[-1])}",
            )
    if runs and study.settings.exclude and not runs[0].has_sole_sources:
        by_sources = {run.sources: run for run in study.runs()}
        require_excluded_values(runs[0], [read_experiment(run).reference for run in by_sources.values()])
