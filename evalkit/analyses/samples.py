"""Who is in the cohort, what became of each sample, and what the truth says of them."""

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import Rows, gene_frame, per_gene, require
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData, is_event
from evalkit.inputs.panel import SIDES
from evalkit.inputs.reference import SOURCE_NAMES
from evalkit.metrics.counts import cell_index

OUTCOMES = np.array(["TP", "FP", "FN", "TN", ""])
RECORD_COLUMNS = ["sample_id", "gene", "outcome", "truth", "call", "signal", "st", "species"]


def flow(cohort: Cohort) -> pd.DataFrame:
    """What became of the samples, step by step: `flow.tsv`."""
    samples, dropped = cohort.samples, len(cohort.dropped_as_leaked)
    steps = []
    if cohort.spec.held_out:
        steps.append(("In the holdout", len(cohort) + dropped))
    # Without a training list, a 0 here would pass for a check that was never made.
    if dropped or len(cohort.unverified_tiers) < len(cohort.spec.training):
        steps.append(("Dropped: leaked from training", dropped))
    steps.append(("In the cohort", len(cohort)))
    steps += [(f"In the {side} calls", samples[f"in_{side}"].sum()) for side in SIDES if f"in_{side}" in samples]
    evaluated = np.any([~np.isnan(data.truth + data.call) for data in cohort.genes], axis=0)
    steps += [
        ("No truth: later run of a BioSample", samples["later_run"].sum()),
        ("No truth: absent or unknown in the truth", (~samples["has_truth"] & ~samples["later_run"]).sum()),
        ("With truth for some gene", samples["has_truth"].sum()),
        ("Evaluated for some gene", evaluated.sum()),
        ("With a species", samples["species"].count()),
        ("With an ST", samples["st"].count()),
    ]
    table = pd.DataFrame(steps, columns=["step", "n"])
    return table.assign(share=table["n"] / (len(cohort) + dropped))


def _records(cohort: Cohort, data: GeneData, keep: np.ndarray) -> pd.DataFrame:
    outcome = OUTCOMES[cell_index(data.truth[keep], data.call[keep])]
    return cohort.samples.loc[keep, ["sample_id", "st", "species"]].assign(
        gene=data.name,
        outcome=np.where((outcome == "FP") & data.presence_only, "unconfirmed", outcome),
        truth=data.true_copies[keep],
        call=data.called_copies[keep],
        signal=data.signal[keep],
    )


def _disagreements(cohort: Cohort, *, presence_only: bool) -> pd.DataFrame:
    genes = (data for data in cohort.genes if data.presence_only == presence_only)
    parts = (_records(cohort, data, data.truth + data.call == 1) for data in genes)
    return gene_frame(parts, RECORD_COLUMNS, cohort.spec.sources.panel)


def discordant(cohort: Cohort) -> pd.DataFrame:
    """Every false positive and false negative, with `truth` and `call` in copies: `discordant.tsv`."""
    return _disagreements(cohort, presence_only=False)


def unconfirmed(cohort: Cohort) -> pd.DataFrame:
    """The called amplifications that a presence-only truth can neither confirm nor refute."""
    return _disagreements(cohort, presence_only=True)


def one_sample(cohort: Cohort, keep: np.ndarray) -> pd.DataFrame:
    parts = (_records(cohort, data, keep) for data in cohort.genes)
    return gene_frame(parts, RECORD_COLUMNS, cohort.spec.sources.panel)


def sources(cohort: Cohort) -> pd.DataFrame:
    """Each truth file: what it is, how it is keyed, and which genes are scored against it."""
    reference, genes = cohort.reference, [data for data in cohort.genes if data.has_truth_column]
    rows = [
        {
            "source": SOURCE_NAMES[source],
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


@per_gene("mode source n_truth n_events prevalence prevalence_low prevalence_high")
def prevalence(cohort: Cohort, data: GeneData) -> Rows:
    """How many samples with truth have an event."""
    n, events = np.sum(~np.isnan(data.truth)), np.sum(data.truth == 1)
    require(n, "no sample has truth for it")
    row = {"mode": data.gene.mode, "source": SOURCE_NAMES[data.source], "n_truth": n}
    if data.presence_only:
        return [row | {"note": PRESENCE_ONLY}]
    low, high = metrics.wilson(events, n)
    return [row | {"n_events": events, "prevalence": events / n, "prevalence_low": low, "prevalence_high": high}]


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


@per_gene("amrfinder kleborate_0 kleborate_1 kleborate_2_or_more")
def source_matrix(cohort: Cohort, data: GeneData) -> Rows:
    """Copy classes by AMRFinder+ (rows) and Kleborate (columns)."""
    amrfinder, kleborate = (np.minimum(copies, 2) for copies in _both_sources(cohort, data))
    matrix = metrics.confusion_matrix(amrfinder, kleborate, [0, 1, 2])
    require(matrix.sum(), "no sample is in both sources")
    table = pd.DataFrame(matrix, columns=["kleborate_0", "kleborate_1", "kleborate_2_or_more"])
    return table.assign(amrfinder=["0", "1", "2+"])


def source_disagreements(cohort: Cohort) -> pd.DataFrame:
    """The samples for which the two sources give different counts."""
    parts = []
    for data in (data for data in cohort.genes if len(data.source_copies) == 2):
        differ = np.abs(np.subtract(*data.source_copies.values())) > 0
        counts = {source: copies[differ] for source, copies in data.source_copies.items()}
        parts.append(cohort.samples.loc[differ, ["sample_id", "st"]].assign(gene=data.name, **counts))
    return gene_frame(parts, ["sample_id", "gene", "amrfinder", "kleborate", "st"], cohort.spec.sources.panel)


def composition(cohort: Cohort) -> pd.DataFrame:
    """The cohort by species and by ST, largest first."""
    parts = []
    for column, grouping in (("species", "species"), ("st", "ST")):
        sizes = cohort.samples[column].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        parts.append(pd.DataFrame({"grouping": grouping, "group": sizes.index, "n": sizes.to_numpy()}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(share=table["n"] / len(cohort))
