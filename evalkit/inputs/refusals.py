"""The refusals that span several of a run's files."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.counts import COUNTS, Genotypes
from evalkit.inputs.experiment import Experiment
from evalkit.inputs.hits import NO_SAMPLE_LIST
from evalkit.inputs.kleborate import LEFT_OUT
from evalkit.inputs.native import NO_MATCH
from evalkit.inputs.panel import Gene, is_variant
from evalkit.inputs.reference import Reference, main_genus, with_lineages
from evalkit.inputs.samples import is_among, require_headings
from evalkit.inputs.study_file import RunSpec
from evalkit.inputs.table import naming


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
        way_on = "the key `samples` beside these calls, or convert them first with `evalkit convert --samples`"
        if spec.samples:
            refuse(native.path, runs[~is_called], "holdout's samples", way_on)
        elif spec.role == "tier" and not spec.held_out:
            refuse(native.path, absent_from_calls(experiment), "samples with truth", way_on)


def require_columns(spec: RunSpec, experiment: Experiment) -> None:
    """What `columns`, `by` and `exclude` name must exist."""
    settings, metadata = spec.settings, spec.sources.metadata
    # The calls and the lists differ from run to run, so the other roles are checked over all of the runs.
    if spec.has_sole_sources:
        roles = settings.columns.species + settings.columns.st + settings.columns.biosample
        require_headings(roles, (column for _, file in experiment.files for column in file.fates))
    wanted = [("by", column) for column in settings.by]
    wanted += [("exclude", column) for _, rules in settings.exclude for column, _ in rules]
    known = [*TYPING, "sample_id", *(column for file in experiment.reference.metadata for column in file.others)]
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
            f"cohort has {examples(runs[is_called])}. BioSamples need metadata that bridges them to runs. If "
            f"another column names the samples, set {naming('sample')}",
        )


def require_common_gene(spec: RunSpec, experiment: Experiment) -> None:
    reference, calls = experiment.reference, list(experiment.calls.values())
    for gene in experiment.panel:
        truth, table = reference.files[reference.source_of(gene)], experiment.calls.get(gene.side)
        deciding = table and (table.members if gene.call_threshold is None else table.signals).get(gene.name)
        # A gene that matches no hit, or that Kleborate leaves out, has a row of N/A with that reason.
        is_explained = any(file.uncounted.get(gene.name) in (NO_MATCH, LEFT_OUT) for file in (truth, *calls))
        if is_explained or (deciding and gene.name in truth.members):
            return

    def names(*files: Genotypes) -> str:
        return examples(
            {n: 0 for file in files for n in (file.fates if file.kind == COUNTS else file.alleles.names)}, 8
        )

    truth = next(iter(reference.files.values()))
    panel = f"the panel ({examples((gene.name for gene in spec.sources.panel), 8)}), "
    raise InputError(
        spec.calls,
        f"no gene in common between {panel if spec.sources.panel_is_named else ''}the calls ({names(*calls)}) and "
        f"the truth in {truth.path} ({names(truth)}). Give each gene a column of its own, under the same name in both",
    )


def require_allele_or_family(
    gene: Gene, truth: Genotypes, calls: Genotypes, rows: pd.DataFrame, hits: pd.DataFrame
) -> None:
    """A truth of some alleles may speak for their family or for them alone, which matters where others are called.

    `rows` are the calls of the samples with truth, and `hits` a genotyper's whole copies of the gene.
    """
    own = tuple(truth.members[gene.name])
    if truth.kind != COUNTS or any(map(gene.is_family, own)):
        return
    # CNVRock pools a family's depth into the column of one allele, and then has no call for the truth's.
    usable = [column for column in calls.members[gene.name] if calls.rows[column].notna().any()]
    if calls.kind == COUNTS and not any(is_variant(column, own) for column in usable):
        return
    if calls.kind == COUNTS:
        carriers = {column: set(rows.index[rows[column] > 0]) for column in usable}
    else:
        carriers = {name: set(part["row"]) & set(rows.index) for name, part in hits.groupby("allele")}
    others = [name for name in carriers if not is_variant(name, own) and not gene.is_family(name)]
    agreed = set().union(*(samples for name, samples in carriers.items() if name not in others))
    differing = [name for name in others if carriers[name] - agreed]
    if differing:
        raise InputError(
            truth.path,
            f"of {gene.name} the truth has only {examples(own)}, while some of its samples are called with other "
            f"alleles alone ({examples(differing)}). If the truth is of the whole family, name a panel that has "
            f"{gene.name}, or call the column so. If it is of {own[0]} alone, name a panel that has {own[0]}",
        )


def require_excluded_values(spec: RunSpec, references: list[Reference]) -> None:
    """A value of `exclude` that no sample has is a slip of the pen, and would exclude no one."""
    rules = [rule for _, own in spec.settings.exclude for rule in own]
    tables = []
    for reference in references if rules else ():
        names = pd.concat(rows["sample_id"] for rows in reference.tables()).drop_duplicates()
        typed = reference.typing_of(names)
        tables.append(with_lineages(typed, main_genus(typed["species"])))
        every_name = pd.concat([names, reference.bridge.isolate_of(names)]).dropna()
        tables += [reference.metadata_of(names), every_name.to_frame("sample_id")]
    for column, values in rules:
        known = [table[name].dropna().drop_duplicates() for table in tables if (name := find_column(column, table))]
        for value in values:
            if not any((own.eq(value) if own.name == "sample_id" else has_value(own, value)).any() for own in known):
                hint = suggestion(value, [str(other) for own in known for other in own])
                raise InputError(
                    "the metadata", f"no sample has the {column} {quoted(value)}, which `exclude` names; {hint}"
                )
