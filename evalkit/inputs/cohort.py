"""The cohort: every sample of one run with everything known about it, and how it is put together from the inputs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.finding import Finding, about_genes
from evalkit.inputs import columns, holdout
from evalkit.inputs.alleles import ENTRY, stacked
from evalkit.inputs.calls import CallTable
from evalkit.inputs.experiment import (
    Experiment,
    absent_from_calls,
    names_listed_in,
    read_experiment,
    require_columns,
    require_common_gene,
    require_common_samples,
    require_excluded_values,
    require_lists_of_samples,
)
from evalkit.inputs.files import CALL_FILES, call_files
from evalkit.inputs.freshness import cached_array, cached_by_content, guarding
from evalkit.inputs.gene_data import NO_TRUTH_COLUMN, GeneData, alleles_column
from evalkit.inputs.genotypes import NO_SAMPLE_LIST
from evalkit.inputs.panel import Gene, Panel, plain_gene
from evalkit.inputs.reference import Reference, main_genus, with_lineages
from evalkit.inputs.samples import is_among, rows_for
from evalkit.inputs.study_file import RunSpec, StudySpec

# The share of samples in which two seeds of a model may differ, as when a few runs fail.
SEEDS_MAY_DIFFER = 0.01


def lineage_codes(samples: pd.DataFrame) -> np.ndarray:
    """A code for each sample's lineage. An untyped sample is a lineage of its own."""
    codes, typed = pd.factorize(samples["lineage"])
    codes[codes < 0] = len(typed) + np.arange(np.sum(codes < 0))
    return pd.factorize(codes)[0]


@guarding("reference", "samples", "alleles", "columns", "training", "unverified_tiers")
@dataclass(frozen=True, eq=False)
class Cohort:
    """`samples` and each gene's arrays run in the same order, sorted by `sample_id`.

    Its columns are `sample_id species st lineage later_run has_truth`, `in_<side>` for each call table,
    `n_in_training` where a holdout's tier has a training list, and `transitions callable` where there
    are segments.
    """

    spec: RunSpec
    reference: Reference
    samples: pd.DataFrame
    genes: tuple[GeneData, ...]
    # `row source gene allele copies fragment` for each allele that a sample has in the truth or in native calls.
    # `row` is a position in `samples`, and `gene` is missing outside the panel. A `fragment` has no whole copy.
    alleles: pd.DataFrame
    # This run's genes of both sides, with the thresholds that the caller used.
    panel: Panel
    # What became of every column of the calls and the truth: `file kind column gene fate`.
    columns: pd.DataFrame
    # "held out", "in-sample", or whatever else the evidence shows.
    standing: str
    # What a reader should know about the inputs.
    findings: tuple[Finding, ...]
    simulated: bool
    # The model's own training list, where the cohort is no holdout.
    training: pd.DataFrame | None
    # For a holdout: why it could not be checked against some tiers, and the share of its tier's training with an ST.
    unverified_tiers: dict[str, str]
    training_typed: float
    dropped_as_leaked: tuple[str, ...] = ()
    # How this differs from the run as the study defines it, such as "ST258 only".
    variations: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.samples)

    @cached_array
    def clusters(self) -> np.ndarray:
        return lineage_codes(self.samples)

    @cached_property
    def has_st(self) -> bool:
        return bool(self.samples["st"].notna().any())

    @cached_property
    def _metadata(self) -> pd.DataFrame:
        return self.reference.metadata_of(self.samples["sample_id"])

    @property
    def metadata(self) -> pd.DataFrame:
        """Every other column of the metadata, in the order of `samples`. Numeric ones are numbers."""
        return self._metadata.copy(deep=False)

    @property
    def lineage_in_training(self) -> np.ndarray | None:
        """For a holdout whose model has a training list, how many training isolates share each sample's lineage."""
        return self.samples["n_in_training"].to_numpy() if "n_in_training" in self.samples else None

    def training_isolates(self) -> pd.Series:
        """A name for each isolate on the model's training list: its BioSample, or else its run."""
        listed, bridge = self.training, self.reference.bridge
        if listed is None:
            return pd.Series([], dtype="str")
        runs = bridge.as_runs(listed["first_listed"].fillna(listed["sample_id"]))
        return bridge.isolate_of(runs).fillna(runs).drop_duplicates()

    def training_lineages(self, genus: str) -> pd.Series:
        """The lineage of each training isolate, or NaN, as a cohort whose main genus is `genus` would name it."""
        runs = self.reference.bridge.as_runs(self.training_isolates())
        return with_lineages(self.reference.typing_of(runs), genus)["lineage"]

    def gene(self, name: str) -> GeneData:
        by_name = {data.name: data for data in self.genes}
        if name not in by_name:
            raise InputError("the panel", f"no gene {quoted(name)}; {suggestion(name, by_name)}")
        return by_name[name]

    def only_side(self, side: str) -> "Cohort":
        return replace(self, genes=tuple(data for data in self.genes if data.gene.side == side))

    def restrict(self, keep: np.ndarray, variation: str) -> "Cohort":
        rows = pd.Index(np.arange(len(self))[keep]).get_indexer(self.alleles["row"])
        return replace(
            self,
            alleles=self.alleles.assign(row=rows)[rows >= 0].reset_index(drop=True),
            samples=self.samples[keep].reset_index(drop=True),
            genes=tuple(data.restrict(keep) for data in self.genes),
            dropped_as_leaked=(),
            variations=(*self.variations, variation),
        )

    def with_threshold(self, name: str, threshold: float) -> "Cohort":
        """The cohort with one gene called from its signal."""
        data = self.gene(name)
        if not data.member_signals:
            raise InputError(self.spec.calls, f"{name} has no signal to put a threshold on")
        if not isinstance(threshold, Real) or not np.isfinite(threshold):
            raise InputError(name, f"the threshold must be a finite number, not {threshold!r}")
        changed = replace(
            data,
            gene=data.gene.model_copy(update={"call_threshold": float(threshold)}),
            ignored_members=tuple(member for member in data.ignored_members if member not in data.member_signals),
            unavailable="" if data.has_truth_column else NO_TRUTH_COLUMN,
        )
        return replace(
            self,
            genes=tuple(changed if other is data else other for other in self.genes),
            variations=(*self.variations, f"{name} called from {data.gene.signal_name} at {threshold:g}"),
        )


@cached_by_content
def load_cohort(spec: RunSpec) -> Cohort:
    experiment = read_experiment(spec)
    reference, bridge, listed = experiment.reference, experiment.reference.bridge, experiment.listed
    require_columns(spec, experiment)
    if spec.has_sole_sources:
        require_excluded_values(spec, [reference])
    call_rows = {side: bridge.keyed_by_run(table.rows, table.path) for side, table in experiment.calls.items()}

    # A holdout with its own truth or metadata is also checked through the study's.
    references = [reference]
    if spec.in_sample and spec.in_sample.sources != spec.sources and any(path for _, path in spec.training):
        references.append(load_cohort(spec.in_sample).reference)
    bridges = [each.bridge for each in references]
    runs = bridge.as_runs(listed["sample_id"] if spec.samples else listed["first_listed"].fillna(listed["sample_id"]))
    dropped = runs[holdout.leaked(spec, listed, experiment.training, bridges)].drop_duplicates()
    runs = runs[~is_among(runs, dropped)].drop_duplicates().sort_values(ignore_index=True)

    calls = {side: rows_for(runs, rows) for side, rows in call_rows.items()}
    truth = {source: rows_for(runs, rows) for source, rows in reference.counts.items()}
    measured = pd.DataFrame() if reference.measured is None else rows_for(runs, reference.measured)
    is_called = np.any([rows["sample_id"].notna() for rows in calls.values()], axis=0)
    require_common_samples(spec, experiment, runs, is_called, truth, dropped)
    require_lists_of_samples(spec, experiment, runs, is_called, truth)

    genes, cutoffs = [], {}
    for gene in experiment.panel:
        table = experiment.calls.get(gene.side)
        gene, cutoffs[gene.name] = columns.with_callers_thresholds(gene, table, spec.facts)
        genes.append(_gene_data(gene, reference, truth, measured, table, calls.get(gene.side)))
    require_common_gene(spec, genes, experiment)

    typed = reference.typing_of(runs)
    genus = main_genus(typed["species"])
    samples = with_lineages(typed, genus).assign(
        sample_id=runs,
        later_run=bridge.counted_run(runs) != runs,
        has_truth=np.any([~np.isnan(data.true_copies) for data in genes], axis=0),
        **{f"in_{side}": rows["sample_id"].notna() for side, rows in calls.items()},
    )
    if experiment.segments is not None:
        segments = rows_for(runs, bridge.keyed_by_run(experiment.segments, spec.calls))
        samples[["transitions", "callable"]] = segments[["transitions", "callable"]].astype(float)
    training_typed = 0.0
    if spec.in_sample and spec.own_training:
        lineages = load_cohort(spec.in_sample).training_lineages(genus)
        sharing = samples["lineage"].map(lineages.value_counts()).astype(float).fillna(0)
        samples["n_in_training"] = sharing.where(samples["lineage"].notna())
        training_typed = float(lineages.notna().mean())

    unverified = holdout.unverified_tiers(spec, listed, experiment.training, references)
    overlaps = {}
    for name, path in spec.other_holdouts:
        is_shared = holdout.shared_with(samples[["sample_id"]], names_listed_in(path, spec), bridges, alike=False)
        overlaps[name] = int(is_shared.sum())
    dropped_names = tuple(sorted(dropped))
    tables = list({table.path: table for table in experiment.calls.values()}.values())
    return Cohort(
        spec,
        reference,
        samples,
        tuple(genes),
        _alleles(experiment, truth, calls),
        panel=tuple(data.gene for data in genes),
        columns=columns.column_fates(tuple(genes), experiment.left_out, tables, reference.files),
        standing=holdout.standing(spec, runs, experiment.own_training, bridge, unverified),
        findings=(
            *holdout.holdout_findings(unverified, dropped_names, overlaps),
            *_input_findings(experiment, runs, cutoffs),
        ),
        simulated="simulated" in call_files(spec.calls if spec.calls.is_dir() else spec.calls.parent),
        training=experiment.own_training,
        unverified_tiers=unverified,
        training_typed=training_typed,
        dropped_as_leaked=dropped_names,
    )


def load_seeds(specs: Sequence[RunSpec]) -> list[Cohort]:
    """The cohort of each seed of one model. Seeds that call different genes or samples are an error."""
    cohorts = [load_cohort(spec) for spec in specs]
    first, *others = map(_called_genes, cohorts)
    for spec, genes in zip(specs[1:], others, strict=True):
        if differing := [name for name in (*first, *genes) if (name in first) != (name in genes)]:
            raise InputError(
                spec.calls,
                f"the seeds of {quoted(spec.tier)} call different genes: only one of this and {specs[0].calls} has "
                f"{examples(differing, 8)}. Call every seed with the same genes, or list this one as a caller",
            )
    for index, cohort in enumerate(cohorts[1:], start=1):
        if cohort.spec.calls.resolve() in [spec.calls.resolve() for spec in specs[:index]]:
            cause = f"this is listed twice among the seeds of {quoted(cohort.spec.tier)}, which hides their spread"
            raise InputError(cohort.spec.calls, cause)
        _require_same_samples(cohorts[0], cohort)
    return cohorts


def _require_same_samples(first: Cohort, other: Cohort) -> None:
    """Seeds are scored on the samples that all of them call, so one unfinished seed would shrink every comparison."""
    for side in CALL_FILES:
        if f"in_{side}" not in first.samples or f"in_{side}" not in other.samples:
            continue
        ours, theirs = (seed.samples.query(f"in_{side}")["sample_id"] for seed in (first, other))
        differing = pd.concat([ours[~is_among(ours, theirs)], theirs[~is_among(theirs, ours)]])
        if len(differing) > SEEDS_MAY_DIFFER * len(ours):
            raise InputError(
                other.spec.calls,
                f"the seeds of {quoted(other.spec.tier)} hold different samples: only one of this and "
                f"{first.spec.calls} has {side} calls for {len(differing):,} of them, such as {examples(differing)}. "
                "Call every seed on the same samples, or leave the unfinished seed out",
            )


def _called_genes(cohort: Cohort) -> list[str]:
    return [data.name for data in cohort.genes if data.members or data.ignored_members]


def check_runs(study: StudySpec, runs: Sequence[RunSpec]) -> None:
    """Read every input of these runs and their seeds. Holdouts go first, since a leak matters most."""
    seeds = [study.seeds(run.tier, run.cohort) for run in sorted(runs, key=lambda run: not run.held_out)]
    # Arrow reads and matches names without holding Python's lock, so a second thread has work to do.
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(load_seeds, seeds))
    for run in (run for run in runs if run.role == "caller" and run.held_out):
        tiers = [study.run(tier, run.cohort) for tier in study.file.tiers if run.cohort in study.cohorts_of(tier)]
        _require_shared_samples(load_cohort(run), list(map(load_cohort, tiers)))
    if runs and study.settings.exclude and not runs[0].has_sole_sources:
        by_sources = {run.sources: run for run in study.runs()}
        require_excluded_values(runs[0], [load_cohort(run).reference for run in by_sources.values()])


def _require_shared_samples(caller: Cohort, tiers: list[Cohort]) -> None:
    """A caller is compared with the tiers on the samples that both have."""
    ours = caller.samples["sample_id"]
    if tiers and not any(is_among(ours, tier.samples["sample_id"]).any() for tier in tiers):
        raise InputError(
            caller.spec.calls,
            f"no sample in common with the tiers on holdout {quoted(caller.spec.cohort)}: the caller has "
            f"{examples(ours)}, and the tiers have {examples(tiers[-1].samples['sample_id'])}",
        )


def _gene_data(
    gene: Gene,
    reference: Reference,
    truth: dict[str, pd.DataFrame],
    measured: pd.DataFrame,
    table: CallTable | None,
    rows: pd.DataFrame | None,
) -> GeneData:
    source, alleles = reference.source_of(gene), alleles_column(gene)
    missing = np.full(len(truth[source]), np.nan)
    source_copies = {name: counts[gene.name].to_numpy() for name, counts in truth.items() if gene.name in counts}
    calls, signals = {}, {}
    ignored: tuple[str, ...] = ()
    if table is None or rows is None:
        unavailable = f"the calls have no {CALL_FILES[gene.side]}"
    else:
        call_columns, signal_columns = table.calls.get(gene.name, []), table.signals.get(gene.name, {})
        # Judged over the whole table, so that a holdout is scored by the same members as the tier.
        uncalled = [member for member in call_columns if table.rows[member].isna().all()]
        unmeasured = [member for member, column in signal_columns.items() if table.rows[column].isna().all()]
        if gene.call_threshold is None:
            kind, deciding, ignored = "call", call_columns, tuple(uncalled)
        else:
            kind, deciding = "signal", list(signal_columns)
            ignored = tuple(unmeasured)
        usable = [member for member in deciding if member not in ignored]
        calls = {member: rows[member].to_numpy() for member in call_columns if member not in (*ignored, *uncalled)}
        # A signal without any call can still be given a threshold.
        shown = [member for member in signal_columns if member in usable or not usable]
        signals = {member: rows[signal_columns[member]].to_numpy() for member in shown if member not in unmeasured}
        if usable:
            unavailable = ""
        else:
            unavailable = f"every {kind} is missing" if deciding else f"the calls have no {kind} column for it"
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
        truth_names=truth[source][alleles].array if alleles in truth[source] else None,
        called_names=rows[alleles].array if rows is not None and alleles in rows else None,
    )


def _alleles(experiment: Experiment, truth: dict[str, pd.DataFrame], calls: dict[str, pd.DataFrame]) -> pd.DataFrame:
    reference, panel = experiment.reference, [gene.name for gene in experiment.panel]
    parts, seen = [], set[str]()
    for source, file in reference.files.items():
        scored = [gene.name for gene in experiment.panel if reference.source_of(gene) == source]
        # A gene outside the panel that both sources of truth name is taken from the first.
        repeated = {name for name in file.alleles.names if plain_gene(name) in seen}
        parts.append(("truth", file.alleles.of(truth[source][ENTRY], scored, panel, repeated)))
        seen.update(map(plain_gene, file.alleles.names))
    if native := experiment.native_calls:
        parts.append(("calls", native.alleles.of(next(iter(calls.values()))[ENTRY], panel, panel)))
    return stacked(parts, panel)


def _input_findings(experiment: Experiment, runs: pd.Series, cutoffs: dict[str, str]) -> Iterator[Finding]:
    reference = experiment.reference
    # The truth has every called sample by now, so the want of a list has done it no harm.
    found = [finding for file in reference.files.values() for finding in file.findings if finding != NO_SAMPLE_LIST]
    if native := experiment.native_calls:
        is_whole = not len(absent_from_calls(experiment))
        found += [finding for finding in native.findings if finding != NO_SAMPLE_LIST or not is_whole]
    yield from dict.fromkeys(found)
    yield from columns.left_out_finding(experiment.left_out)
    yield from about_genes(
        "note",
        "cutoff_inferred",
        {gene: phrase for gene, phrase in cutoffs.items() if phrase},
        "The calls of {genes} were not made at the stated cut-off, so the one that they show is drawn and tested.",
        "State the caller's threshold in the panel or the config.",
    )
    tables = [file.rows["sample_id"] for file in reference.metadata]
    if tables and not any(is_among(runs, names).any() for names in tables):
        isolates = reference.bridge.isolate_of(runs)
        if not any(is_among(isolates, names).any() for names in tables):
            fact = "The metadata knows none of these samples, so it gives no ST and reveals no shared BioSample."
            advice = (
                f"It has {examples(tables[0], 2)}, and the cohort has {examples(runs, 2)}. Key it by run accession."
            )
            yield Finding("warning", "metadata_unmatched", "", fact, advice)
