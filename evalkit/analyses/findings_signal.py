"""Findings about the depth signal and the segments."""

from collections.abc import Iterator

import numpy as np

from evalkit.analyses.signal import percentiles, segment_summary
from evalkit.finding import Finding, about_genes
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.wording import number, percent

# Below 0.875, a doubling of the normal depth ratio falls short of the usual threshold of 1.75.
NORMAL_RATIO_TOLERANCE = 0.125
LOW_CALLABILITY = 0.5
MIN_COMPARED = 5
MIN_STRONG_MISSES = 3


def signal_findings(cohort: Cohort) -> list[Finding]:
    return [*_signal(cohort), *_segments(cohort)]


def _overlap(data: GeneData) -> str:
    normal, event = (percentiles(data.signal[data.call == label]) for label in (0, 1))
    lower, upper = (normal, event)[:: data.gene.direction]
    if min(normal["n"], event["n"]) < MIN_COMPARED or lower["p90"] <= upper["p10"]:
        return ""
    return f"one's p90 is {number(lower['p90'])} and the other's p10 {number(upper['p10'])}"


def _strong_misses(data: GeneData) -> str:
    """Strong means past the operating threshold, or where none is stated, like the hits and unlike the normals."""
    missed = (data.truth == 1) & (data.call == 0)
    if data.thresholds:
        strong = data.depth_call == 1
    else:
        hits, normals = data.score[(data.truth == 1) & (data.call == 1)], data.score[data.truth == 0]
        strong = (data.score >= percentiles(hits)["p10"]) & (data.score > percentiles(normals)["p90"])
    n = np.sum(missed & strong)
    return f"{n:,} of {missed.sum():,}" if n >= MIN_STRONG_MISSES else ""


def _shifted_normal(data: GeneData) -> str:
    if data.gene.side != "chromosomal" or data.gene.mode == "presence":
        return ""
    single = percentiles(data.signal[data.called_copies == 1])
    shifted = single["n"] >= MIN_COMPARED and abs(single["p50"] - 1) > NORMAL_RATIO_TOLERANCE
    return f"median {number(single['p50'])} in {single['n']:,} samples" if shifted else ""


def _signal(cohort: Cohort) -> Iterator[Finding]:
    checks = {
        "signals_overlap": (
            _overlap,
            "The pred_normal and pred_event signals overlap for {genes}, so depth alone does not decide the "
            "calls. Review the threshold, and the calls near it.",
        ),
        "strong_misses": (
            _strong_misses,
            "Misses have a strong signal for {genes}: the depth is there, but the call is not. Review the "
            "caller's rule on those isolates.",
        ),
        "normal_crr_shifted": (
            _shifted_normal,
            "The CRR of single-copy calls is far from 1 for {genes}, which shifts every copy number. Check the "
            "flanks and the normalisation.",
        ),
    }
    for kind, (check, text) in checks.items():
        details = {data.name: detail for data in cohort.genes if (detail := check(data))}
        yield from about_genes("warning", kind, details, text)


def _segments(cohort: Cohort) -> Iterator[Finding]:
    summary = segment_summary(cohort).iloc[0]
    if summary["note"] and "callable" in cohort.samples:
        text = "The segments file holds none of these samples, so there are no diagnostics. Check its identifiers."
        yield Finding("warning", "segments_unmatched", "", text)
    if summary["callability"] < LOW_CALLABILITY:
        text = (
            f"Segment callability is low: {percent(summary['callability'])} of {summary['n']:,} samples have any "
            "segment whose copy number is not 1. Check that the segmentation has not collapsed to one state."
        )
        yield Finding("warning", "low_callability", "", text)
