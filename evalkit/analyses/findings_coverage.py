"""Findings about samples that lack truth, metadata or a call."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evalkit.errors import examples
from evalkit.finding import Finding, Severity, about_genes
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.joins import is_among
from evalkit.wording import counted, number

HIGH_DELTA = 0.10


def coverage_findings(cohort: Cohort, headline: pd.DataFrame) -> list[Finding]:
    return [*_no_truth(cohort), *_gaps(cohort, headline), *_metadata(cohort)]


def _no_truth(cohort: Cohort) -> Iterator[Finding]:
    samples, n = cohort.samples, len(cohort)
    without, later = int((~samples["has_truth"]).sum()), samples.loc[samples["later_run"], "sample_id"]
    if not without:
        return
    orphans = np.sum(~is_among(cohort.reference.bridge.counted_run(later), samples["sample_id"]))
    advice = ["Add the missing truth, or check the identifiers."] if len(later) < without else []
    if orphans:
        advice.append(
            f"For {counted(orphans, 'later run')}, the first run is not in the cohort, so the isolate goes unscored: "
            "put the run that was called first in the metadata."
        )
    why = f" ({len(later):,} being later runs of a BioSample)" if len(later) else ""
    text = f"{without:,} of {n:,} samples have no truth{why}, and count in gt_miss. "
    severity: Severity = "warning" if without - len(later) + orphans > HIGH_DELTA * n else "note"
    yield Finding(severity, "no_truth", "", text + (" ".join(advice) or "No action is needed."))


def _metadata(cohort: Cohort) -> Iterator[Finding]:
    tables, runs = cohort.reference.metadata, cohort.samples["sample_id"]
    if not tables or any(is_among(runs, rows["sample_id"]).any() for rows in tables):
        return
    isolates = cohort.reference.bridge.isolate_of(runs)
    if not any(is_among(isolates, rows["sample_id"]).any() for rows in tables):
        text = (
            f"The metadata knows none of these samples: it has {examples(tables[0]['sample_id'], 2)}, and the cohort "
            f"has {examples(runs, 2)}. Key it by run accession, or it gives no ST and reveals no shared BioSample."
        )
        yield Finding("warning", "metadata_unmatched", "", text)


def _gaps(cohort: Cohort, headline: pd.DataFrame) -> Iterator[Finding]:
    samples, n = cohort.samples, len(cohort)
    partial = headline[(headline["n_truth"] < samples["has_truth"].sum() - HIGH_DELTA * n) & (headline["n_eval"] > 0)]
    yield from about_genes(
        "warning",
        "partial_truth",
        {row.gene: f"{n - row.n_truth:,} of {n:,}" for row in partial.itertuples()},
        "Many more samples lack truth for {genes} than for other genes. Check that its source covers the cohort.",
    )
    for kind, text in cohort.cautions.items():
        yield Finding("warning", kind, "", text)
    tables = samples.filter(like="in_")
    if one_only := int(((tables.sum(axis=1) == 1) & (tables.shape[1] == 2)).sum()):
        text = (
            f"{counted(one_only, 'sample is', 'samples are')} in one call table only, and so without a call on the "
            "other side. Check that both callers finished."
        )
        yield Finding("note", "one_table_only", "", text)
    lossy = headline[(headline["delta"] > HIGH_DELTA) & (headline["n_eval"] > 0)]
    yield from about_genes(
        "warning",
        "high_delta",
        {row.gene: f"{row.n_no_call:,} of {n:,} samples, delta {number(row.delta)}" for row in lossy.itertuples()},
        "Many samples with truth have no call for {genes}. The scores describe only the rest: report the call "
        "rate beside them.",
    )
