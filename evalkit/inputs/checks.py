"""The refusals that span several files."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.experiment import Experiment
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.genotypes import COUNTS, NO_SAMPLE_LIST
from evalkit.inputs.names import is_among
from evalkit.inputs.reference import Reference, main_genus, with_lineages
from evalkit.inputs.samples import TYPING, find_column, has_value, header_of
from evalkit.inputs.study_file import RunSpec


def absent_from_calls(experiment: Experiment) -> pd.Series:
    """The samples that have truth, but no row in the calls."""
    table, bridge = next(iter(experiment.calls.values())), experiment.reference.bridge
    called = bridge.counted_run(bridge.as_runs(table.rows["sample_id"]))
    with_truth = pd.concat(rows["sample_id"] for rows in experiment.reference.counts.values()).drop_duplicates()
    return with_truth[~is_among(with_truth, called)]


def require_lists_of_samples(
    spec: RunSpec, experiment: Experiment, runs: pd.Series, is_called: np.ndarray, truth: dict[str, pd.DataFrame]
) -> None:
    """A sample that a concatenation of hits lacks may be negative or never run, and only a list can say."""
    reference = experiment.reference

    def refuse(path: Path, absent: pd.Series, whose: str, way_on: str) -> None:
        if len(absent):
            raise InputError(
                path,
                f"{len(absent):,} of the {whose} have no row here ({examples(absent)}), which may mean no hit or no "
                f"result. List the samples that were run with {way_on}; if all of them have a row, give this file "
                "as its own list",
            )

    for source, file in reference.files.items():
        if NO_SAMPLE_LIST in file.findings:
            counts = is_called & (reference.bridge.counted_run(runs) == runs)
            refuse(
                file.path,
                runs[counts & truth[source]["sample_id"].isna()],
                "called samples",
                "--samples or truth.samples",
            )
    native = experiment.native_calls
    if native and NO_SAMPLE_LIST in native.findings:
        way_on = "the key `samples` beside these calls, or with --samples (here, or in `evalkit convert`)"
        if spec.samples:
            refuse(native.path, runs[~is_called], "holdout's samples", way_on)
        elif spec.role == "tier" and not spec.held_out:
            refuse(native.path, absent_from_calls(experiment), "samples with truth", way_on)


def require_columns(spec: RunSpec, experiment: Experiment) -> None:
    """What `by` and `exclude` name must exist."""
    settings, metadata = spec.settings, spec.sources.metadata
    wanted = [("by", column) for column in settings.by]
    wanted += [("exclude", column) for _, rules in settings.exclude for column, _ in rules]
    known = ["species", "st", "lineage", *(column for path in metadata if wanted for column in header_of(path))]
    for key, column in wanted:
        if not find_column(column, known):
            cause = f"no column {quoted(column)}, which `{key}` names; {suggestion(column, known)}"
            raise InputError(metadata[0] if metadata else "the metadata", cause)
    genes = [gene.name for gene in (*experiment.panel, *spec.sources.panel)]
    # A rival caller need not call every gene.
    for name, _ in settings.exclude if spec.role == "tier" else ():
        if not find_column(name, genes):
            raise InputError("the panel", f"no gene {quoted(name)}, which `exclude` names; {suggestion(name, genes)}")


def require_common_samples(
    spec: RunSpec,
    experiment: Experiment,
    runs: pd.Series,
    is_called: np.ndarray,
    truth: dict[str, pd.DataFrame],
    dropped: pd.Series,
) -> None:
    origin = spec.samples or spec.calls
    if runs.empty:
        why = "every run was dropped as leaked" if len(dropped) else "the list has no samples"
        raise InputError(origin, f"holdout {quoted(spec.cohort)} is empty: {why}")
    if not is_called.any():
        called = next(iter(experiment.calls.values())).rows["sample_id"]
        raise InputError(
            origin,
            f"no sample in common with the calls in {spec.calls}: "
            f"the holdout has {examples(runs)}, and the calls have {examples(called)}",
        )
    apart = [source for source, rows in truth.items() if rows["sample_id"][is_called].isna().all()]
    # A holdout may lie wholly outside one of two sources; a whole tier that does is a mismatched file.
    if len(apart) == len(truth) or (apart and not spec.held_out):
        file = experiment.reference.files[apart[0]]
        raise InputError(
            file.path,
            f"no sample in common with {origin}: the truth has {examples(file.rows['sample_id'])}, and the "
            f"cohort has {examples(runs[is_called])}. BioSamples need metadata that bridges them to runs",
        )


def require_common_gene(spec: RunSpec, genes: list[GeneData], experiment: Experiment) -> None:
    truth, calls = next(iter(experiment.reference.files.values())), experiment.native_calls
    # A gene that matches no hit has a finding of its own, and a row of N/A.
    is_explained = any(f.kind == "no_hit_matches" for file in (truth, calls) if file for f in file.findings)
    if is_explained or any(data.has_truth_column and (data.members or data.ignored_members) for data in genes):
        return
    called = calls.names if calls else dict.fromkeys(c for table in experiment.calls.values() for c in table.header)
    panel = f"the panel ({examples((gene.name for gene in spec.sources.panel), 8)}), "
    raise InputError(
        spec.calls,
        f"no gene in common between {panel if spec.sources.panel_is_named else ''}the calls ({examples(called, 8)}) "
        f"and the truth in {truth.path} ({examples(truth.header if truth.kind == COUNTS else truth.names, 8)})",
    )


def require_excluded_values(spec: RunSpec, references: list[Reference]) -> None:
    """A value of `exclude` that no sample has is a slip of the pen, and would exclude no one."""
    rules = [rule for _, own in spec.settings.exclude for rule in own]
    tables = []
    for reference in references if rules else ():
        files = (*reference.metadata, *reference.files.values())
        names = pd.concat(file.rows["sample_id"] for file in files).drop_duplicates()
        typed = reference.typing_of(names)
        tables.append(with_lineages(typed, main_genus(typed["species"])))
        if not all(find_column(column, TYPING) for column, _ in rules):
            tables.append(reference.metadata_of(names))
    for column, values in rules:
        known = [table[name].dropna().drop_duplicates() for table in tables if (name := find_column(column, table))]
        for value in values:
            if not any(has_value(own, value).any() for own in known):
                hint = suggestion(value, [str(other) for own in known for other in own])
                raise InputError(
                    "the metadata", f"no sample has the {column} {quoted(value)}, which `exclude` names; {hint}"
                )


def require_shared_samples(caller: Cohort, tiers: list[Cohort]) -> None:
    """A caller is compared with the tiers on the samples that both have."""
    ours = caller.samples["sample_id"]
    if tiers and not any(is_among(ours, tier.samples["sample_id"]).any() for tier in tiers):
        raise InputError(
            caller.spec.calls,
            f"no sample in common with the tiers on holdout {quoted(caller.spec.cohort)}: the caller has "
            f"{examples(ours)}, and the tiers have {examples(tiers[-1].samples['sample_id'])}",
        )
