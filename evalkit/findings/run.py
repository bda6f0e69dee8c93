"""The findings of one run. A healthy run has none."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evalkit.cohort.cohort import Cohort
from evalkit.cohort.genes import GeneData
from evalkit.findings.finding import Finding, about_genes, as_table
from evalkit.readers.genotypes import KLEBORATE
from evalkit.readers.kleborate import FRAGMENT_COLUMN
from evalkit.readers.table import plain_name
from evalkit.tables.signal import percentiles, segment_summary
from evalkit.wording import counted, listing, number, percent

HIGH_DELTA = 0.10
# Below 0.875, a doubling of the normal depth ratio falls short of the usual threshold of 1.75.
NORMAL_RATIO_TOLERANCE = 0.125
LOW_CALLABILITY = 0.5
MIN_COMPARED = 5
MIN_STRONG_MISSES = 3


def run_findings(cohort: Cohort, headline: pd.DataFrame, clone_tests: pd.DataFrame) -> pd.DataFrame:
    """What a reader should know before trusting the numbers, most serious first: `findings.tsv`."""
    return as_table(
        [
            *_scoring(cohort, headline),
            *_holdout(cohort),
            *_clones(clone_tests),
            *_coverage(cohort, headline),
            *_signal(cohort),
            *_segments(cohort),
        ]
    )


def _none_of(n_eval: int, uncalled: int) -> str:
    return f"0 of {n_eval:,}" + (f", but {uncalled:,} among those without a call" if uncalled else "")


def _scoring(cohort: Cohort, headline: pd.DataFrame) -> Iterator[Finding]:
    rows = list(zip(cohort.genes, headline.itertuples(), strict=True))
    reasons = {data.name: row.note.removeprefix("not scored: ") for data, row in rows if row.n_eval == 0}
    by_reason = {reason: listing((g for g in reasons if reasons[g] == reason), 12) for reason in reasons.values()}
    if reasons:
        named = "; ".join(f"{genes} ({reason})" for reason, genes in by_reason.items())
        advice = "Check the files' columns against the panel."
        yield Finding("serious", "not_scored", ", ".join(reasons), f"Not scored: {named}. {advice}")
    rows = [(data, row) for data, row in rows if row.n_eval]
    yield from about_genes(
        "serious",
        "presence_only",
        {d.name: f"{counted(r.fp, 'called amplification')} unconfirmed" for d, r in rows if d.presence_only},
        "This truth cannot evaluate {genes}: it records only presence, never more than one copy, so it has no "
        "true event and can refute no call. Give copy counts from Kleborate or long reads.",
    )
    rows = [(data, row) for data, row in rows if not data.presence_only]
    yield from about_genes(
        "serious",
        "never_calls",
        {d.name: f"{counted(r.fn, 'true event')} missed" for d, r in rows if r.fn and not np.any(d.call == 1)},
        "The caller never calls {genes}. Check that the reference holds the gene, and that the read filter "
        "keeps its reads.",
    )
    yield from about_genes(
        "serious",
        "always_calls",
        {d.name: f"{counted(r.fp, 'true normal')} called" for d, r in rows if r.fp and not np.any(d.call == 0)},
        "The caller always calls {genes}. Check the gene's mode in the panel, or call it from its signal with "
        "call_threshold.",
    )
    yield from about_genes(
        "warning",
        "no_event",
        {d.name: _none_of(r.n_eval, r.n_events) for d, r in rows if r.tp + r.fn == 0},
        "The evaluated samples have no true event for {genes}, so MCC and FNR are undefined. Add isolates that have "
        "the event.",
    )
    yield from about_genes(
        "warning",
        "no_normal",
        {d.name: _none_of(r.n_eval, r.n_truth - r.n_events) for d, r in rows if r.fp + r.tn == 0},
        "The evaluated samples have no true normal for {genes}, so MCC and FPR are undefined. Add isolates without "
        "the event.",
    )
    yield from about_genes(
        "warning",
        "member_ignored",
        {data.name: listing(data.ignored_members) for data in cohort.genes if data.ignored_members and data.members},
        "Family members that are missing in every row were ignored for {genes}. Their carriers may count as "
        "misses: call them again, or take them off the panel.",
    )


def _holdout(cohort: Cohort) -> Iterator[Finding]:
    if tiers := cohort.spec.unverified_tiers:
        text = (
            f"The holdout's independence was not verified: there is no training list for {listing(tiers)}. "
            "Give each tier its training list in a study file."
        )
        yield Finding("warning", "independence_unverified", "", text)
    if dropped := cohort.dropped_as_leaked:
        text = (
            f"{counted(len(dropped), 'holdout run')} had leaked from training, and left every tier: "
            f"{listing(dropped, 4)}. Report the smaller holdout."
        )
        yield Finding("note", "leaked_dropped", "", text)


def _clones(tests: pd.DataFrame) -> Iterator[Finding]:
    flagged = tests[tests["flagged"]]
    if flagged.empty:
        return
    errors = {"miss": "missed", "false call": "falsely called"}
    worst = "; ".join(
        f"{row.st}, {row.gene} {errors[row.error]} in {row.errors:,} of {row.n:,} "
        f"({percent(row.rate_elsewhere)} elsewhere)"
        for row in flagged.head(3).itertuples()
    )
    lead = "most clearly " if len(flagged) > 3 else ""
    text = (
        f"{counted(flagged['st'].nunique(), 'ST is', 'STs are')} flagged as systematically mis-called: {lead}{worst}. "
        "Inspect those isolates in discordant.tsv."
    )
    yield Finding("warning", "flagged_st", ", ".join(flagged["gene"].drop_duplicates().sort_values()), text)


def _coverage(cohort: Cohort, headline: pd.DataFrame) -> Iterator[Finding]:
    samples, n = cohort.samples, len(cohort)
    if without := int((~samples["has_truth"]).sum()):
        later = int(samples["later_run"].sum())
        why = f" ({later:,} being later runs of a BioSample)" if later else ""
        advice = "Add the missing truth, or check the identifiers." if later < without else "No action is needed."
        text = f"{without:,} of {n:,} samples have no truth{why}, and count in gt_miss. {advice}"
        yield Finding("warning" if without - later > HIGH_DELTA * n else "note", "no_truth", "", text)
    partial = headline[(headline["n_truth"] < samples["has_truth"].sum() - HIGH_DELTA * n) & (headline["n_eval"] > 0)]
    yield from about_genes(
        "warning",
        "partial_truth",
        {row.gene: f"{n - row.n_truth:,} of {n:,}" for row in partial.itertuples()},
        "Many more samples lack truth for {genes} than for other genes. Check that its source covers the cohort.",
    )
    if cohort.calls_lack_negatives or any(file.negatives_unknown for file in cohort.reference.files.values()):
        text = (
            "Concatenated AMRFinderPlus output has no row for a sample without hits, so such samples count as "
            "missing, not negative. Give the list of samples that were run (truth.samples, or --samples)."
        )
        yield Finding("warning", "no_sample_list", "", text)
    for file in cohort.reference.files.values():
        if file.kind == KLEBORATE and FRAGMENT_COLUMN not in map(plain_name, file.header):
            text = (
                f"{file.path.name} has no column {FRAGMENT_COLUMN}, so a gene that the assembly holds only in "
                "part counts as absent, not unknown. Give Kleborate's whole output."
            )
            yield Finding("warning", "no_fragments", "", text)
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
    if summary["callability"] < LOW_CALLABILITY:
        text = (
            f"Segment callability is low: {percent(summary['callability'])} of {summary['n']:,} samples have any "
            "segment whose copy number is not 1. Check that the segmentation has not collapsed to one state."
        )
        yield Finding("warning", "low_callability", "", text)
