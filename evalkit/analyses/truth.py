"""Who is in the cohort, what became of each sample, and what the truth says of them."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.subgroups import excluded
from evalkit.analyses.tables import Rows, has_columns, included, panel_of, per_gene, range_sentence, require, stacked
from evalkit.analyses.verification import OUTCOMES
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData, is_event
from evalkit.inputs.panel import SIDES
from evalkit.metrics.counts import cell_index
from evalkit.wording import counted, listing, percent

SAMPLE_COLUMNS = "sample_id gene outcome truth call signal st species measured truth_alleles called_alleles"
IN_COHORT, WITH_TRUTH, EVALUATED = "In the cohort", "With truth for some gene", "Evaluated for some gene"


@has_columns("step n share")
def flow(cohort: Cohort) -> pd.DataFrame:
    """What became of the samples, step by step: `flow.tsv`."""
    samples, dropped = cohort.samples, len(cohort.dropped_as_leaked)
    steps = []
    if cohort.spec.held_out:
        steps.append(("In the holdout", len(cohort) + dropped))
    # Without a training list, a 0 here would pass for a check that was never made.
    if dropped or len(cohort.unverified_tiers) < len(cohort.spec.training):
        steps.append(("Dropped: leaked from training", dropped))
    steps.append((IN_COHORT, len(cohort)))
    steps += [(f"In the {side} calls", samples[f"in_{side}"].sum()) for side in SIDES if f"in_{side}" in samples]
    left_out = {data.name: excluded(cohort, data.name) for data in cohort.genes}
    evaluated = np.any([~np.isnan(data.truth + data.call) & ~left_out[data.name] for data in cohort.genes], axis=0)
    steps += [
        ("No truth: later run of a BioSample", samples["later_run"].sum()),
        ("No truth: absent or unknown in the truth", (~samples["has_truth"] & ~samples["later_run"]).sum()),
        (WITH_TRUTH, samples["has_truth"].sum()),
        *((f"Excluded for {gene}", mask.sum()) for gene, mask in left_out.items() if mask.any()),
        (EVALUATED, evaluated.sum()),
        ("With a species", samples["species"].count()),
        ("With an ST", samples["st"].count()),
    ]
    table = pd.DataFrame(steps, columns=["step", "n"])
    return table.assign(share=table["n"] / (len(cohort) + dropped))


def flow_sentence(steps: pd.DataFrame) -> str:
    n = steps.set_index("step")["n"]
    return (
        f"Of {counted(n[IN_COHORT], 'sample')}, {n[WITH_TRUTH]:,} have truth, and {n[EVALUATED]:,} are evaluated for "
        "at least one gene."
    )


def _sample_rows(cohort: Cohort, data: GeneData, keep: np.ndarray) -> pd.DataFrame:
    outcome = OUTCOMES[cell_index(data.truth[keep], data.call[keep])]
    outcome = np.where((outcome == "FP") & data.presence_only, "unconfirmed", outcome)
    return cohort.samples.loc[keep, ["sample_id", "st", "species"]].assign(
        gene=data.name,
        outcome=np.where(excluded(cohort, data.name)[keep], "excluded", outcome),
        truth=data.true_copies[keep],
        call=data.called_copies[keep],
        signal=data.signal[keep],
        measured=data.measured_copies[keep],
        truth_alleles=data.truth_alleles(keep),
        called_alleles=data.called_alleles(keep),
    )


def _disagreements(cohort: Cohort, *, presence_only: bool) -> pd.DataFrame:
    genes = [included(cohort, data) for data in cohort.genes if data.presence_only == presence_only]
    return stacked((_sample_rows(part, data, data.truth + data.call == 1) for part, data in genes), panel_of(cohort))


@has_columns(SAMPLE_COLUMNS)
def discordant(cohort: Cohort) -> pd.DataFrame:
    """Every false positive and false negative, with `truth` and `call` in copies: `discordant.tsv`."""
    return _disagreements(cohort, presence_only=False)


@has_columns(SAMPLE_COLUMNS)
def unconfirmed(cohort: Cohort) -> pd.DataFrame:
    """The called amplifications that a presence-only truth can neither confirm nor refute: `unconfirmed.tsv`."""
    table = _disagreements(cohort, presence_only=True)
    return table[table["outcome"] == "unconfirmed"] if len(table) else table


@has_columns(SAMPLE_COLUMNS)
def one_sample(cohort: Cohort, keep: np.ndarray) -> pd.DataFrame:
    return stacked((_sample_rows(cohort, data, keep) for data in cohort.genes), panel_of(cohort))


@has_columns("file kind column gene fate")
def columns(cohort: Cohort) -> pd.DataFrame:
    """What became of every column of the calls and the truth."""
    return cohort.columns


@has_columns("source file format n_keys n_bridged_from_biosample n_isolates truth_for")
def sources(cohort: Cohort) -> pd.DataFrame:
    """Each truth file: what it is, how it is keyed, and which genes are scored against it."""
    reference, genes = cohort.reference, [data for data in cohort.genes if data.has_truth_column]
    rows = [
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
    ]
    return pd.DataFrame(rows)


def sources_sentence(sources: pd.DataFrame) -> str:
    bridged = sources[sources["n_bridged_from_biosample"] > 0]
    if bridged.empty:
        return "No key needed the bridge: all were taken as run accessions."
    parts = (f"{row.n_bridged_from_biosample:,} of {row.n_keys:,} {row.source} keys" for row in bridged.itertuples())
    return f"The metadata bridges {listing(parts)} from a BioSample to its first run."


@per_gene("mode source n_truth n_events prevalence prevalence_low prevalence_high")
def prevalence(cohort: Cohort, data: GeneData) -> Rows:
    """How many samples with truth have an event."""
    n, events = np.sum(~np.isnan(data.truth)), np.sum(data.truth == 1)
    require(n, "no sample has truth for it")
    row = {"mode": data.gene.mode, "source": cohort.reference.tool_of(data.source), "n_truth": n}
    if data.presence_only:
        return [row | {"note": PRESENCE_ONLY}]
    low, high = metrics.wilson(events, n)
    return [row | {"n_events": events, "prevalence": events / n, "prevalence_low": low, "prevalence_high": high}]


def prevalence_sentence(table: pd.DataFrame) -> str:
    return range_sentence(table, "prevalence", "The prevalence of true events", percent)


def _both_sources(cohort: Cohort, data: GeneData) -> tuple[np.ndarray, np.ndarray]:
    require(len(cohort.reference.files) == 2, "the study has a single truth source")
    require(len(data.source_copies) == 2, "only one source has counts")
    return data.source_copies["amrfinder"], data.source_copies["kleborate"]


@per_gene("n_both same_count both_event amrfinder_event_only kleborate_event_only amrfinder_only kleborate_only")
def source_agreement(cohort: Cohort, data: GeneData) -> Rows:
    """AMRFinder+ against Kleborate. The last two columns count samples that only one of them covers."""
    amrfinder, kleborate = _both_sources(cohort, data)
    events = metrics.count(is_event(data.gene, amrfinder), is_event(data.gene, kleborate))
    return [
        {
            "n_both": events.n,
            "same_count": np.sum(amrfinder == kleborate),
            "both_event": events.tp,
            "amrfinder_event_only": events.fn,
            "kleborate_event_only": events.fp,
            "amrfinder_only": np.sum(~np.isnan(amrfinder) & np.isnan(kleborate)),
            "kleborate_only": np.sum(np.isnan(amrfinder) & ~np.isnan(kleborate)),
        }
    ]


def source_agreement_sentence(table: pd.DataFrame) -> str:
    return " ".join(
        f"For {row.gene}, the sources give the same count in {row.same_count:,.0f} of {row.n_both:,.0f} samples; "
        f"{counted(row.kleborate_event_only, 'event is', 'events are')} seen by Kleborate alone, and "
        f"{row.amrfinder_event_only:,.0f} by AMRFinder+ alone."
        for row in table.dropna(subset="n_both").itertuples()
    )


@per_gene("amrfinder kleborate_0 kleborate_1 kleborate_2_or_more")
def source_matrix(cohort: Cohort, data: GeneData) -> Rows:
    """Copy classes by AMRFinder+ (rows) and Kleborate (columns)."""
    amrfinder, kleborate = (np.minimum(copies, 2) for copies in _both_sources(cohort, data))
    matrix = metrics.confusion_matrix(amrfinder, kleborate, [0, 1, 2])
    require(matrix.sum(), "no sample is in both sources")
    table = pd.DataFrame(matrix, columns=["kleborate_0", "kleborate_1", "kleborate_2_or_more"])
    return table.assign(amrfinder=["0", "1", "2+"])


@has_columns("sample_id gene amrfinder kleborate st")
def source_disagreements(cohort: Cohort) -> pd.DataFrame:
    """The samples for which the two sources give different counts."""
    parts = []
    for part, data in (included(cohort, data) for data in cohort.genes if len(data.source_copies) == 2):
        differ = np.abs(data.source_copies["amrfinder"] - data.source_copies["kleborate"]) > 0
        counts = {source: copies[differ] for source, copies in data.source_copies.items()}
        parts.append(part.samples.loc[differ, ["sample_id", "st"]].assign(gene=data.name, **counts))
    return stacked(parts, panel_of(cohort))


@has_columns("grouping group n share")
def composition(cohort: Cohort) -> pd.DataFrame:
    """The cohort by species and by ST, largest first."""
    parts = []
    for column, grouping in (("species", "species"), ("st", "ST")):
        sizes = cohort.samples[column].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        parts.append(pd.DataFrame({"grouping": grouping, "group": sizes.index, "n": sizes.to_numpy()}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(share=table["n"] / len(cohort))


def composition_sentence(table: pd.DataFrame) -> str:
    sts = table[table["grouping"] == "ST"]
    if sts.empty:
        return "No sample has an ST, so nothing can be said about lineages." if len(table) else ""
    return (
        f"The cohort holds {counted(len(sts), 'ST')}, of which {(sts['n'] == 1).sum():,} occur once. The largest, "
        f"{sts['group'].iloc[0]}, makes up {percent(sts['share'].iloc[0])} of it."
    )
