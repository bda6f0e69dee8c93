"""Where the readers end: one run's files, joined by sample into `Frames`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.events import NO_TRUTH_COLUMN
from evalkit.finding import about_genes
from evalkit.frames import About, Frames
from evalkit.inputs import accounts, holdout, refusals
from evalkit.inputs.alleles import names_by_sample, stacked
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.cohort import Aligned, Cohort, alleles_in, describe, training_lineages, truth_of
from evalkit.inputs.counts import COUNTS, Genotypes, read_counts
from evalkit.inputs.experiment import Experiment, names_listed_in, read_experiment
from evalkit.inputs.files import CALL_FILES, call_files
from evalkit.inputs.freshness import cached_by_content, forget, shared_by_runs
from evalkit.inputs.kleborate import LEFT_OUT
from evalkit.inputs.panel import Gene
from evalkit.inputs.reference import Bridge, Reference
from evalkit.inputs.samples import is_among, require_headings, rows_for
from evalkit.inputs.study_file import RunSpec, StudySpec
from evalkit.inputs.thresholds import with_callers_thresholds
from evalkit.names import chosen_by

SETTINGS = {"seed", "min_group_n", "fnr_target", "cost_fp", "cost_fn", "conformal_level"}


def read_series(specs: Sequence[RunSpec]) -> Iterator[Frames]:
    """Each experiment, with the genes of the first, which may give them as alleles or as families."""
    first = read_frames(specs[0])
    headings = list(first.about.columns["column"])
    yield first
    wanted = read_experiment(specs[0]).panel
    for spec in (spec.spelling_as(specs[0].calls) for spec in specs[1:]):
        # Only the truth and the metadata stay cached, so that memory does not grow with the series.
        forget(read_counts, read_experiment, read_frames)
        own = {gene.name: gene for gene in read_experiment(spec).panel}
        if not all(gene.name in own for gene in wanted):
            panel = tuple(own.get(gene.name, gene) for gene in wanted)
            spec = replace(spec, sources=replace(spec.sources, panel=panel, panel_is_named=True))
        frames = read_frames(spec)
        headings.extend(frames.about.columns["column"])
        yield frames
    require_headings(specs[0].settings.columns.stated, headings)


def read_run(study: StudySpec, spec: RunSpec) -> Frames:
    """A run's frames. A heading under `columns` that its own files lack must be in another run's."""
    frames = read_frames(spec)

    def headings() -> Iterator[str]:
        yield from frames.about.columns["column"]
        for run in study.runs():
            for seed in study.seeds(run.tier, run.cohort):
                yield from read_frames(seed).about.columns["column"]

    require_headings(study.settings.columns.stated, headings())
    return frames


def sample_column(samples: pd.DataFrame, metadata: pd.DataFrame, name: str) -> pd.Series:
    """Each sample's value in a column that a user names, in any case."""
    if own := find_column(name, ["sample_id", *TYPING]):
        return samples[own]
    if found := find_column(name, metadata.columns):
        return metadata[found]
    raise InputError("the metadata", f"no column {quoted(name)}; {suggestion(name, [*TYPING, *metadata.columns])}")


@cached_by_content
def read_frames(spec: RunSpec) -> Frames:
    experiment = read_experiment(spec)
    reference, bridge, listed = experiment.reference, experiment.reference.bridge, experiment.listed
    refusals.require_columns(spec, experiment)
    if spec.has_sole_sources:
        refusals.require_excluded_values(spec, [reference])

    # A holdout with its own truth or metadata is also checked through the study's.
    references: holdout.References = (reference,)
    if spec.in_sample and spec.in_sample.sources != spec.sources and any(path for _, path in spec.training):
        references += (read_experiment(spec.in_sample).reference,)
    bridges = tuple(each.bridge for each in references)
    runs = bridge.as_runs(listed["sample_id"] if spec.samples else listed["first_listed"].fillna(listed["sample_id"]))
    dropped = runs[holdout.leaked(spec, listed, experiment.training, bridges)].drop_duplicates()
    # Everything below is aligned by this index, which pandas 3.0's `ignore_index` leaves alone if nothing moves.
    runs = runs[~is_among(runs, dropped)].drop_duplicates().sort_values().reset_index(drop=True)

    calls = {side: rows_for(runs, bridge.keyed_by_run(file.rows, file.path)) for side, file in experiment.calls.items()}
    truth = truth_of(runs, reference)
    is_called = np.any([rows["sample_id"].notna() for rows in calls.values()], axis=0)
    refusals.require_common_samples(spec, experiment, runs, is_called, truth, dropped)
    refusals.require_lists_of_samples(spec, experiment, runs, is_called, truth)
    refusals.require_common_gene(spec, experiment)

    cohort = describe(runs, reference, experiment.panel)
    samples, training_typed = _samples(spec, experiment, cohort, calls)
    metadata, alleles = cohort.metadata, _alleles(experiment, cohort, calls)
    carried = alleles[(alleles["source"] == "calls") & ~alleles["fragment"]]
    by_gene, gene_rows, raw, cutoffs = carried.groupby("gene").indices, [], {}, {}
    for gene in experiment.panel:
        gene, cutoffs[gene.name] = with_callers_thresholds(gene, experiment.calls.get(gene.side), spec.facts)
        row, columns = _gene(gene, experiment, cohort, calls, carried.iloc[by_gene.get(gene.name, [])])
        rules = tuple(rule for name, own in spec.settings.exclude if find_column(name, [gene.name]) for rule in own)
        columns |= {
            "measured": cohort.measured.get(gene.name, np.nan),
            "excluded": _excluded(rules, samples, metadata, bridge),
        }
        left_out = (
            chosen_by(key, sample_column(samples, metadata, key), values, name_samples=spec.settings.name_samples)
            for key, values in rules
        )
        gene_rows.append(row | {"exclusions": " or ".join(dict.fromkeys(left_out))})
        raw[gene.name] = pd.DataFrame(columns, index=runs.index, copy=False)
    genes = pd.DataFrame(gene_rows)
    genes["gene"] = pd.Categorical(genes["gene"], genes["gene"])

    training = {name: rows for name, rows in experiment.training.items() if spec.role == "tier" or name == spec.tier}
    unverified, leaked = holdout.unverified_tiers(listed, training, references), tuple(sorted(dropped))
    overlaps = {
        name: int(holdout.shared_with(samples[["sample_id"]], names_listed_in(path, spec), bridges, alike=False).sum())
        for name, path in spec.other_holdouts
    }
    findings = (
        *holdout.holdout_findings(unverified, leaked, overlaps),
        *accounts.input_findings(experiment, runs),
        *(() if spec.sources.panel_is_named else accounts.unmatched_genes(experiment, alleles)),
        *about_genes(
            "note",
            "cutoff_inferred",
            {gene: phrase for gene, phrase in cutoffs.items() if phrase},
            "The calls of {genes} were not made at the stated cut-off, so the one that they show is drawn and tested.",
            "State the caller's threshold in the panel or the config.",
        ),
    )
    files, fates = accounts.files_and_columns(experiment, gene_rows)
    names = [name for gene in experiment.panel for name in (gene.name, *gene.call_columns)]
    names += [name for file in experiment.calls.values() for own in file.members.values() for name in own]
    about = About(
        title=spec.title,
        tier=spec.tier,
        cohort=spec.cohort,
        role=spec.role,
        held_out=spec.held_out,
        standing=holdout.standing(spec, runs, experiment.own_training, bridge, unverified),
        simulated="simulated" in call_files(spec.calls if spec.calls.is_dir() else spec.calls.parent),
        **spec.settings.model_dump(include=SETTINGS),
        by=tuple(dict.fromkeys(sample_column(samples, metadata, name).name for name in spec.settings.by)),
        fragments=spec.sources.truth.fragments,
        has_measurements=reference.measured is not None,
        truth_id=spec.sources.truth.model_dump_json(),
        gene_names=tuple(names),
        sources=_sources(reference, experiment.panel),
        files=files,
        columns=fates,
        findings=findings,
        checked_against=tuple(dict(spec.training)),
        unverified_tiers=unverified,
        dropped_as_leaked=leaked,
        training_typed=training_typed,
    )
    return Frames(about, samples, metadata, genes, raw, alleles.set_index("row").rename_axis(None))


def _samples(spec: RunSpec, experiment: Experiment, cohort: Cohort, calls: Aligned) -> tuple[pd.DataFrame, float]:
    """The samples, and for a holdout the share of its model's training isolates that have an ST."""
    runs, bridge = cohort.samples["sample_id"], experiment.reference.bridge
    samples = cohort.samples.assign(**{f"in_{side}": rows["sample_id"].notna() for side, rows in calls.items()})
    if experiment.segments is not None:
        # As numbers, a flag survives the gaps that the join leaves.
        segments = bridge.keyed_by_run(experiment.segments, spec.calls).astype({"callable": float})
        samples[["transitions", "callable"]] = rows_for(runs, segments)[["transitions", "callable"]].astype(float)
    training_typed = 0.0
    if spec.in_sample and spec.own_training:
        tier = read_experiment(spec.in_sample)
        counts, training_typed = training_lineages(tier.own_training, tier.reference, cohort.genus)
        lineages = samples["lineage"].astype("str")
        samples["n_in_training"] = lineages.map(counts).astype(float).fillna(0).where(lineages.notna())
    return samples, training_typed


def _alleles(experiment: Experiment, cohort: Cohort, calls: Aligned) -> pd.DataFrame:
    """The alleles that the files name. Those of a scored column of calls follow its threshold, so are not here."""
    genes = [gene.name for gene in experiment.panel]
    sides = {file.path: side for side, file in experiment.calls.items()}.values()
    files = [(experiment.calls[side], calls[side], genes if experiment.native_calls else []) for side in sides]
    called = [("calls", part) for part in alleles_in(files, experiment.panel)]
    return stacked([("truth", cohort.alleles), *called], genes) if called else cohort.alleles


def _is_filled(values: pd.Series) -> bool:
    return not np.isnan(values.to_numpy()).all()


def _usable(gene: Gene, file: Genotypes) -> tuple[list[str], list[str], dict[str, str]]:
    """The members that decide a gene's call, those that are set aside, and the column of each signal to show."""
    called, signals = file.members.get(gene.name, []), file.signals.get(gene.name, {})
    deciding = {member: member for member in called} if gene.call_threshold is None else signals
    # Judged over the whole table, so that a holdout is scored by the same members as the tier.
    filled = [column for column in (*called, *signals.values()) if _is_filled(file.rows[column])]
    members = [member for member, column in deciding.items() if column in filled]
    # A signal without any call can still be given a threshold.
    shown = {name: column for name, column in signals.items() if column in filled and (name in members or not members)}
    return members, [member for member in deciding if member not in members], shown


def _gene(
    gene: Gene, experiment: Experiment, cohort: Cohort, calls: Aligned, carried: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A gene's row of `genes`, and its columns of `raw`. `carried` has the whole alleles that a genotyper calls."""
    reference, file = experiment.reference, experiment.calls.get(gene.side)
    source, truth = reference.source_of(gene), cohort.truth
    true_file, n = reference.files[source], len(truth[source])
    columns: dict[str, Any] = {"truth": truth[source].get(gene.name, pd.Series(np.nan, range(n)))}
    columns["truth_alleles"] = cohort.allele_names[gene.name]
    columns |= {name: rows[gene.name] for name, rows in truth.items() if gene.name in rows}
    members, ignored, signals = _usable(gene, file) if file else ([], [], {})
    kind = "call" if gene.call_threshold is None else "signal"
    not_scored = "" if members else f"every {kind} is missing" if ignored else f"the calls have no {kind} column for it"
    if file:
        rows, called = calls[gene.side], file.members.get(gene.name, [])
        columns |= {f"call {m}": rows[m] for m in called if m not in ignored and _is_filled(file.rows[m])}
        columns |= {f"signal {member}": rows[column] for member, column in signals.items()}
        if file.kind != COUNTS:
            columns["called_alleles"] = names_by_sample(carried, n)
        if gene.assumed and members and gene.name in true_file.members:
            refusals.require_allele_or_family(gene, true_file, file, rows[columns["truth"].notna()], carried)
    else:
        not_scored = f"the calls have no {CALL_FILES[gene.side]}"
    if LEFT_OUT in (each.uncounted.get(gene.name) for each in (true_file, file) if each):
        not_scored = LEFT_OUT
    thresholds = {member: cut for member in signals if (cut := gene.threshold_of(member)) is not None}
    measured = (gene.measured_threshold, gene.threshold, 1.5 if gene.mode == "amp" else 0.5)
    row = {
        "gene": gene.name,
        "side": gene.side,
        "mode": gene.mode,
        "source": reference.tool_of(source),
        "presence_only": reference.presence_only(gene),
        "signal": gene.signal_name,
        "threshold": (max if gene.mode == "del" else min)(thresholds.values(), default=np.nan),
        "call_threshold": np.nan if gene.call_threshold is None else gene.call_threshold,
        "measured_threshold": next(value for value in measured if value is not None),
        "has_truth": gene.name in true_file.members,
        "has_signal": bool(signals),
        "members": tuple(members),
        "ignored_members": tuple(ignored),
        "member_thresholds": tuple(thresholds.items()),
        "not_scored": not_scored or ("" if gene.name in true_file.members else NO_TRUTH_COLUMN),
    }
    return row, columns


def _excluded(rules: tuple, samples: pd.DataFrame, metadata: pd.DataFrame, bridge: Bridge) -> np.ndarray:
    excluded = np.zeros(len(samples), dtype=bool)
    for name, values in rules:
        column = sample_column(samples, metadata, name)
        if column.name == "sample_id":
            # A BioSample means the run by which it counts.
            named = pd.Series(values, dtype="str")
            excluded |= is_among(column, pd.concat([named, bridge.as_runs(named)]))
        else:
            excluded |= np.any([has_value(column, value) for value in values], axis=0)
    return excluded


@shared_by_runs
def _sources(reference: Reference, panel: tuple[Gene, ...]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "source": reference.tool_of(source),
            "file": file.path.name,
            "format": file.kind,
            "n_keys": len(file.rows),
            "n_bridged_from_biosample": int(reference.bridge.is_biosample(file.rows["sample_id"]).sum()),
            "n_isolates": len(reference.counts[source]),
            "truth_for": ", ".join(g.name for g in panel if reference.source_of(g) == source and g.name in file.members)
            or "no gene",
        }
        for source, file in reference.files.items()
    )
