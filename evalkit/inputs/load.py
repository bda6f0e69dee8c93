"""Reading one run's inputs into a cohort. Every check on the inputs happens here."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.calls import CallTable, read_calls, with_family_map
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.files import CALL_FILES, cached_by_content, call_files
from evalkit.inputs.gene_data import NO_TRUTH_COLUMN, GeneData
from evalkit.inputs.genotypes import AMRFINDER
from evalkit.inputs.holdout import leaked, training_lineages, unverified_tiers
from evalkit.inputs.joins import is_among, rows_for
from evalkit.inputs.panel import Gene, Panel
from evalkit.inputs.reference import Reference, load_reference
from evalkit.inputs.samples import one_run_a_row, read_list
from evalkit.inputs.segments import read_segments
from evalkit.inputs.study_file import RunSpec, StudySpec


@cached_by_content
def load_cohort(spec: RunSpec) -> Cohort:
    reference = load_reference(spec.sources)
    training_reference = load_reference(spec.in_sample.sources) if spec.in_sample else reference
    references = [reference] if training_reference is reference else [reference, training_reference]
    bridge, panel = reference.bridge, with_family_map(spec.sources.panel, spec.family_map)
    tables = _call_tables(spec, panel, reference)
    call_rows = {side: bridge.keyed_by_run(table.rows, table.path) for side, table in tables.items()}
    called = pd.concat([rows["sample_id"] for rows in call_rows.values()]).drop_duplicates()

    if spec.samples:
        listed = read_list(spec.samples)
        runs = bridge.as_runs(listed["sample_id"])
    else:
        # A row of calls for several runs is one sample, but any of those runs may have leaked.
        keys = pd.concat([table.rows[["sample_id"]] for table in tables.values()])
        listed = one_run_a_row(keys.drop_duplicates(ignore_index=True))
        runs = bridge.as_runs(listed["first_listed"].fillna(listed["sample_id"]))
    dropped = runs[leaked(spec, listed, [each.bridge for each in references])].drop_duplicates()
    runs = runs[~is_among(runs, dropped)].drop_duplicates().sort_values(ignore_index=True)
    _require_common_samples(spec, runs, called, reference, dropped)

    calls = {side: rows_for(runs, rows) for side, rows in call_rows.items()}
    truth = {source: rows_for(runs, rows) for source, rows in reference.counts.items()}
    measured = pd.DataFrame() if reference.measured is None else rows_for(runs, reference.measured)
    genes = tuple(
        _gene_data(gene, reference, truth, measured, tables.get(gene.side), calls.get(gene.side)) for gene in panel
    )
    _require_common_gene(spec, genes, tables, reference)

    samples = reference.typing_of(runs).assign(
        sample_id=runs,
        later_run=bridge.counted_run(runs) != runs,
        has_truth=np.any([~np.isnan(data.true_copies) for data in genes], axis=0),
        **{f"in_{side}": rows["sample_id"].notna() for side, rows in calls.items()},
    )
    if (trained := training_lineages(spec, training_reference)) is not None:
        samples["seen"] = is_among(samples["lineage"], trained)
        sharing = samples["lineage"].map(trained.value_counts()).fillna(0).astype(float)
        samples["n_in_training"] = sharing.where(samples["lineage"].notna())
    files = call_files(spec.calls if spec.calls.is_dir() else spec.calls.parent)
    if "segments" in files and spec.calls.is_dir():
        segments = rows_for(runs, bridge.keyed_by_run(read_segments(files["segments"]), files["segments"]))
        samples[["transitions", "callable"]] = segments[["transitions", "callable"]].astype(float)
    read = [file.cautions for file in reference.files.values()] + [table.cautions for table in tables.values()]
    return Cohort(
        spec,
        reference,
        samples,
        genes,
        simulated="simulated" in files,
        cautions={kind: text for cautions in read for kind, text in cautions.items()},
        unverified_tiers=unverified_tiers(spec, listed, references),
        training_typed=0.0 if trained is None else trained.notna().mean(),
        dropped_as_leaked=tuple(sorted(dropped)),
    )


def load_seeds(specs: Sequence[RunSpec]) -> list[Cohort]:
    """The cohort of each seed of one model."""
    return [load_cohort(spec) for spec in specs]


def check_runs(study: StudySpec, runs: Sequence[RunSpec]) -> None:
    """Read every input of these runs and their seeds. Holdouts go first, since a leak matters most."""
    for run in sorted(runs, key=lambda run: not run.held_out):
        load_seeds(study.seeds(run.tier, run.cohort))


def _call_tables(spec: RunSpec, panel: Panel, reference: Reference) -> dict[str, CallTable]:
    # The list of who was run belongs to the truth where that needs one, and otherwise to the calls.
    taken = any(file.kind == AMRFINDER for file in reference.files.values())
    return read_calls(spec.calls, panel, None if taken else spec.call_samples, spec.sources.truth.fragments)


def _gene_data(
    gene: Gene,
    reference: Reference,
    truth: dict[str, pd.DataFrame],
    measured: pd.DataFrame,
    table: CallTable | None,
    rows: pd.DataFrame | None,
) -> GeneData:
    source = reference.source_of(gene)
    missing = np.full(len(truth[source]), np.nan)
    source_copies = {name: counts[gene.name].to_numpy() for name, counts in truth.items() if gene.name in counts}
    calls, signals = {}, {}
    ignored: tuple[str, ...] = ()
    if table is None or rows is None:
        unavailable = f"the calls have no {CALL_FILES[gene.side]}"
    else:
        call_columns, signal_columns = table.calls.get(gene.name, {}), table.signals.get(gene.name, {})
        deciding = call_columns if gene.call_threshold is None else signal_columns
        # Judged over the whole table, so that a holdout is scored by the same members as the tier.
        ignored = tuple(member for member, column in deciding.items() if table.rows[column].isna().all())
        usable = [member for member in deciding if member not in ignored]
        calls = {m: rows[column].to_numpy() for m, column in call_columns.items() if m in usable}
        signals = {
            member: rows[column].to_numpy()
            for member, column in signal_columns.items()
            if (member in usable or not usable) and table.rows[column].notna().any()
        }
        kind = "call" if gene.call_threshold is None else "signal"
        unavailable = (
            "" if usable else f"every {kind} is missing" if deciding else f"the calls have no {kind} column for it"
        )
    if source not in source_copies:
        unavailable = unavailable or NO_TRUTH_COLUMN
    return GeneData(
        gene,
        true_copies=source_copies.get(source, missing),
        measured_copies=measured[gene.name].to_numpy() if gene.name in measured else missing,
        member_calls=calls,
        member_signals=signals,
        source_copies=source_copies,
        source=source,
        presence_only=reference.presence_only(gene),
        ignored_members=ignored,
        unavailable=unavailable,
    )


def _require_common_samples(
    spec: RunSpec, runs: pd.Series, called: pd.Series, reference: Reference, dropped: pd.Series
) -> None:
    origin = spec.samples or spec.calls
    if runs.empty:
        why = "every run was dropped as leaked" if len(dropped) else "the list has no samples"
        raise InputError(origin, f"holdout {quoted(spec.cohort)} is empty: {why}")
    scorable = runs[is_among(runs, called)]
    if scorable.empty:
        raise InputError(
            origin,
            f"no sample in common with the calls in {spec.calls}: "
            f"the holdout has {examples(runs)}, and the calls have {examples(called)}",
        )
    apart = [name for name, rows in reference.counts.items() if not is_among(scorable, rows["sample_id"]).any()]
    # A holdout may lie wholly outside one of two sources; a whole tier that does is a mismatched file.
    if len(apart) == len(reference.counts) or (apart and not spec.held_out):
        file = reference.files[apart[0]]
        raise InputError(
            file.path,
            f"no sample in common with {origin}: the truth has {examples(file.rows['sample_id'])}, and the "
            f"cohort has {examples(scorable)}. BioSamples need metadata that bridges them to runs",
        )


def _require_common_gene(
    spec: RunSpec, genes: tuple[GeneData, ...], tables: dict[str, CallTable], reference: Reference
) -> None:
    if any(data.has_truth_column and (data.members or data.ignored_members) for data in genes):
        return
    call_columns = dict.fromkeys(column for table in tables.values() for column in table.header)
    truth = next(iter(reference.files.values()))
    raise InputError(
        spec.calls,
        f"no gene in common between the panel ({examples((data.name for data in genes), 8)}), the calls "
        f"({examples(call_columns, 8)}) and the truth in {truth.path} ({examples(truth.header, 8)})",
    )
