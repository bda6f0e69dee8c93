"""Where the readers end: one run's files as `Frames`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.errors import InputError, quoted, suggestion
from evalkit.frames import About, Frames, compact
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.cohort import Cohort, load_cohort, load_seeds
from evalkit.inputs.gene_data import GeneData
from evalkit.inputs.study_file import RunSpec

SETTINGS = {"seed", "min_group_n", "fnr_target", "cost_fp", "cost_fn", "conformal_level"}


def read_frames(spec: RunSpec) -> Frames:
    return _frames(load_cohort(spec))


def read_later_seeds(specs: Sequence[RunSpec]) -> list[Frames]:
    """The frames of every seed but the first, with which they must agree in their genes and samples."""
    return [_frames(cohort) for cohort in load_seeds(specs)[1:]] if len(specs) > 1 else []


def read_with_genes_of(first: RunSpec, spec: RunSpec) -> Frames:
    """An experiment read for the genes of the `first`, which may give them as alleles or as families."""
    wanted, own = load_cohort(first).panel, {gene.name: gene for gene in load_cohort(spec).panel}
    if all(gene.name in own for gene in wanted):
        return read_frames(spec)
    panel = tuple(own.get(gene.name, gene) for gene in wanted)
    return read_frames(replace(spec, sources=replace(spec.sources, panel=panel, panel_is_named=True)))


def sample_column(samples: pd.DataFrame, metadata: pd.DataFrame, name: str) -> pd.Series:
    """Each sample's value in a column that a user names, in any case."""
    if own := find_column(name, ["sample_id", *TYPING]):
        return samples[own]
    if found := find_column(name, metadata.columns):
        return metadata[found]
    raise InputError("the metadata", f"no column {quoted(name)}; {suggestion(name, [*TYPING, *metadata.columns])}")


def _frames(cohort: Cohort) -> Frames:
    samples, metadata = _samples(cohort), compact(cohort.metadata)
    genes = pd.DataFrame([_gene(cohort, data) for data in cohort.genes])
    raw = {}
    for data, rules in zip(cohort.genes, genes["exclusions"], strict=True):
        excluded = np.zeros(len(samples), dtype=bool)
        for column, values in rules:
            for value in values:
                excluded |= has_value(sample_column(samples, metadata, column), value)
        raw[data.name] = _raw(data, excluded)
    genes["gene"] = pd.Categorical(genes["gene"], genes["gene"])
    by = dict.fromkeys(sample_column(samples, metadata, name).name for name in cohort.spec.settings.by)
    return Frames(_about(cohort, tuple(by)), samples, metadata, genes, raw, _hits(cohort))


def _samples(cohort: Cohort) -> pd.DataFrame:
    samples, bridge = cohort.samples, cohort.reference.bridge
    isolates = bridge.isolate_of(samples["sample_id"])
    first = {"sample_id": samples["sample_id"], "biosample": isolates.where(bridge.is_biosample(isolates))}
    flags = dict.fromkeys(samples.filter(regex="^(later_run|has_truth|in_)"), bool)
    return pd.concat([pd.DataFrame(first), compact(samples.drop(columns="sample_id").astype(flags))], axis=1)


def _gene(cohort: Cohort, data: GeneData) -> dict[str, Any]:
    gene = data.gene
    measured = (gene.measured_threshold, gene.threshold, 1.5 if gene.mode == "amp" else 0.5)
    first_reached = max if gene.mode == "del" else min
    stated = cohort.spec.settings.exclude
    return {
        "gene": gene.name,
        "side": gene.side,
        "mode": gene.mode,
        "source": cohort.reference.tool_of(data.source),
        "presence_only": data.presence_only,
        "signal": gene.signal_name,
        "threshold": first_reached(data.thresholds.values(), default=np.nan),
        "call_threshold": np.nan if gene.call_threshold is None else gene.call_threshold,
        "measured_threshold": next(value for value in measured if value is not None),
        "has_truth": data.has_truth_column,
        "has_signal": bool(data.member_signals),
        "members": tuple(data.members),
        "ignored_members": data.ignored_members,
        "member_thresholds": tuple(data.thresholds.items()),
        "exclusions": tuple(rule for name, rules in stated if find_column(name, [gene.name]) for rule in rules),
        "not_scored": data.unavailable,
    }


def _raw(data: GeneData, excluded: np.ndarray) -> pd.DataFrame:
    columns: dict[str, Any] = {"truth": data.true_copies, "measured": data.measured_copies, "excluded": excluded}
    columns["truth_alleles"] = _named(data.truth_names, len(excluded))
    if data.called_names is not None:
        columns["called_alleles"] = _named(data.called_names, len(excluded))
    columns |= data.source_copies
    columns |= {f"call {member}": calls for member, calls in data.member_calls.items()}
    columns |= {f"signal {member}": signal for member, signal in data.member_signals.items()}
    return pd.DataFrame(columns, copy=False)


def _named(alleles: pd.Categorical | None, n: int) -> pd.Categorical:
    """Each sample's alleles, with "" where the files name none."""
    if alleles is None:
        return pd.Categorical.from_codes(np.zeros(n, dtype=np.int8), [""])
    alleles = pd.Categorical(alleles)
    return (alleles if "" in alleles.categories else alleles.add_categories("")).fillna("")


def _hits(cohort: Cohort) -> pd.DataFrame:
    return cohort.alleles.set_index("row").rename_axis(None)


def _about(cohort: Cohort, by: tuple[str, ...]) -> About:
    spec = cohort.spec
    names = [name for gene in cohort.panel for name in (gene.name, *gene.call_columns)]
    names += [name for data in cohort.genes for name in (*data.member_calls, *data.ignored_members)]
    return About(
        title=spec.title,
        tier=spec.tier,
        cohort=spec.cohort,
        role=spec.role,
        held_out=spec.held_out,
        standing=cohort.standing,
        simulated=cohort.simulated,
        **spec.settings.model_dump(include=SETTINGS),
        by=by,
        fragments=spec.sources.truth.fragments,
        has_measurements=cohort.reference.measured is not None,
        truth_id=spec.sources.truth.model_dump_json(),
        gene_names=tuple(names),
        sources=_sources(cohort),
        columns=cohort.columns,
        findings=cohort.findings,
        checked_against=tuple(dict(spec.training)),
        unverified_tiers=cohort.unverified_tiers,
        dropped_as_leaked=cohort.dropped_as_leaked,
        training_typed=cohort.training_typed,
    )


def _sources(cohort: Cohort) -> pd.DataFrame:
    reference, genes = cohort.reference, [data for data in cohort.genes if data.has_truth_column]
    return pd.DataFrame(
        {
            "source": reference.tool_of(source),
            "file": file.path.name,
            "format": file.kind,
            "n_keys": len(file.rows),
            "n_bridged_from_biosample": int(reference.bridge.is_biosample(file.rows["sample_id"]).sum()),
            "n_isolates": len(reference.counts[source]),
            "truth_for": ", ".join(data.name for data in genes if data.source == source) or "no gene",
        }
        for source, file in reference.files.items()
    )
