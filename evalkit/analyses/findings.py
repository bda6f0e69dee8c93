"""What a reader should know before trusting one run's numbers. A healthy run has no finding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evalkit.analyses.scores import MIN_TYPED
from evalkit.analyses.signal import percentiles, segment_summary
from evalkit.analyses.subgroups import exclusion_text
from evalkit.analyses.tables import has_columns, included
from evalkit.finding import FINDING_COLUMNS, Finding, about_genes, as_table
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import GeneData
from evalkit.wording import counted, listing, number, percent

HIGH_DELTA = 0.10
NEARLY_ALL = 0.9
MIN_EVENTS_MISSED = 10
# Below 0.875, a doubling of the normal depth ratio falls short of the usual threshold of 1.75.
NORMAL_RATIO_TOLERANCE = 0.125
LOW_CALLABILITY = 0.5
MIN_COMPARED = 5
MIN_STRONG_MISSES = 3
# Each gene without its excluded samples, and its row of the headline.
Scored = list[tuple[GeneData, Any]]


@has_columns(*FINDING_COLUMNS)
def run_findings(cohort: Cohort, headline: pd.DataFrame, clone_tests: pd.DataFrame) -> pd.DataFrame:
    """What to know before trusting the numbers, most serious first: `findings.tsv`."""
    genes = [(included(cohort, data)[1], row) for data, row in zip(cohort.genes, headline.itertuples(), strict=True)]
    scored = [(data, row) for data, row in genes if row.n_eval]
    return as_table(
        [
            *_unscored(genes),
            *_one_sided([(data, row) for data, row in scored if not data.presence_only]),
            *cohort.findings,
            *_clones(clone_tests),
            *_no_truth(cohort),
            *_gaps(cohort, scored),
            *_signal([data for data, _ in genes]),
            *_segments(cohort),
        ]
    )


def _unscored(genes: Scored) -> Iterator[Finding]:
    reasons = {data.name: row.note.removeprefix("not scored: ") for data, row in genes if row.n_eval == 0}
    if reasons:
        named = (
            f"{listing((gene for gene in reasons if reasons[gene] == reason), 12)} ({reason})"
            for reason in dict.fromkeys(reasons.values())
        )
        advice = "Check the files' columns against the panel."
        yield Finding("serious", "not_scored", ", ".join(reasons), f"Not scored: {'; '.join(named)}.", advice)
    yield from about_genes(
        "serious",
        "presence_only",
        {
            data.name: f"{counted(row.fp, 'called amplification')} unconfirmed"
            for data, row in genes
            if data.presence_only and row.n_eval
        },
        "This truth cannot evaluate {genes}: it records only presence, and hardly ever more than one copy, so it "
        "can neither confirm nor refute an amplification.",
        "Give copies measured by long reads as truth.copy_number, or a truth that counts copies.",
    )
    yield from about_genes(
        "note",
        "member_ignored",
        {data.name: listing(data.ignored_members) for data, _ in genes if data.ignored_members and data.members},
        "Some alleles have no call in any sample, as when CNVRock pools a family's depth into one allele's column: "
        "{genes}. Their carriers are counted by the family's other columns.",
    )


def _one_sided(genes: Scored) -> Iterator[Finding]:
    """Calls, or a truth, with next to nothing of one class."""
    for by_cutoff in (False, True):
        own = [(data, row) for data, row in genes if (data.gene.call_threshold is not None) == by_cutoff]
        who = "The chosen cut-off" if by_cutoff else "The caller"
        check = "Try another cut-off." if by_cutoff else ""
        reference = "Check that the reference holds the gene, and that the read filter keeps its reads."
        never = {d.name: f"{counted(r.fn, 'true event')} missed" for d, r in own if r.fn and not np.any(d.call == 1)}
        yield from about_genes("serious", "never_calls", never, f"{who} never calls {{genes}}.", check or reference)
        yield from about_genes(
            "serious",
            "rarely_calls",
            {
                data.name: f"{row.fn:,} of {row.tp + row.fn:,}"
                for data, row in own
                if row.fnr >= NEARLY_ALL and row.fn >= MIN_EVENTS_MISSED and data.name not in never
            },
            f"{who} misses nearly every true event of {{genes}}.",
            check or reference,
        )
        yield from about_genes(
            "serious",
            "always_calls",
            {d.name: f"{counted(r.fp, 'true normal')} called" for d, r in own if r.fp and not np.any(d.call == 0)},
            f"{who} always calls {{genes}}.",
            check or "Check the gene's mode in the panel, or call it from its signal with call_threshold.",
        )
    yield from about_genes(
        "warning",
        "no_event",
        {data.name: _none_of(row.n_eval, row.n_events) for data, row in genes if row.tp + row.fn == 0},
        "The evaluated samples have no true event for {genes}, so MCC and FNR are undefined.",
        "Add isolates that have the event, or check that the panel spells the gene as the truth does.",
    )
    yield from about_genes(
        "warning",
        "no_normal",
        {data.name: _none_of(row.n_eval, row.n_truth - row.n_events) for data, row in genes if row.fp + row.tn == 0},
        "The evaluated samples have no true normal for {genes}, so MCC and FPR are undefined.",
        "Add isolates without the event.",
    )


def _none_of(n_eval: int, uncalled: int) -> str:
    return f"0 of {n_eval:,}" + (f", but {uncalled:,} among those without a call" if uncalled else "")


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
    fact = (
        f"{counted(flagged['st'].nunique(), 'ST is', 'STs are')} flagged as systematically mis-called: {lead}{worst}."
    )
    genes = ", ".join(flagged["gene"].drop_duplicates().sort_values())
    yield Finding("warning", "flagged_st", genes, fact, "Inspect those isolates in discordant.tsv.")


def _no_truth(cohort: Cohort) -> Iterator[Finding]:
    samples, n = cohort.samples, len(cohort)
    without, later = int((~samples["has_truth"]).sum()), int(samples["later_run"].sum())
    if not without:
        return
    why = f" ({later:,} being later runs of a BioSample)" if later else ""
    yield Finding(
        "warning" if without - later > HIGH_DELTA * n else "note",
        "no_truth",
        "",
        f"{without:,} of {n:,} samples have no truth for any gene{why}; a single gene may lack truth in more.",
        "Add the missing truth, or check the identifiers." if later < without else "No action is needed.",
    )


def _gaps(cohort: Cohort, genes: Scored) -> Iterator[Finding]:
    samples = cohort.samples
    without_any = 1 - samples["has_truth"].mean()
    yield from about_genes(
        "warning",
        "partial_truth",
        {d.name: f"{r.n - r.n_truth:,} of {r.n:,}" for d, r in genes if r.gt_miss > without_any + HIGH_DELTA},
        "Many more samples lack truth for {genes} than for other genes.",
        "Check that its source covers the cohort.",
    )
    yield from about_genes(
        "warning",
        "high_delta",
        {d.name: f"{r.n_no_call:,} of {r.n_truth:,}" for d, r in genes if r.delta > HIGH_DELTA},
        "Many samples with truth have no call for {genes}, and the scores describe only the rest.",
        "Report the call rate beside them.",
    )
    shares = {}
    for data, _ in genes if cohort.has_st else ():
        part, _ = included(cohort, cohort.gene(data.name))
        shares[data.name] = part.samples["st"][~np.isnan(data.truth + data.call)].notna().mean()
    yield from about_genes(
        "warning",
        "few_typed",
        {gene: percent(share) for gene, share in shares.items() if share < MIN_TYPED},
        "Too few of the evaluated samples have an ST for {genes}, so there are no intervals for new lineages.",
        "Give the missing STs in the metadata.",
    )
    yield from about_genes(
        "note",
        "excluded",
        {
            d.name: f"{counted(r.n_excluded, 'sample')} of {exclusion_text(cohort, d.name)}"
            for d, r in genes
            if r.n_excluded
        },
        "The study excludes samples from the scores of {genes}.",
    )
    tables = samples.filter(like="in_")
    if tables.shape[1] == 2 and (one_only := int((tables.sum(axis=1) == 1).sum())):
        fact = f"{counted(one_only, 'sample has', 'samples have')} chromosomal calls or plasmid calls, but not both."
        yield Finding("note", "one_table_only", "", fact, "Check that both callers finished.")


def _overlap(data: GeneData) -> str:
    normal, event = (percentiles(data.signal[data.call == label]) for label in (0, 1))
    lower, upper = (event, normal) if data.gene.mode == "del" else (normal, event)
    if min(normal["n"], event["n"]) < MIN_COMPARED or lower["p90"] <= upper["p10"]:
        return ""
    return f"one's 90th percentile is {number(lower['p90'])} and the other's 10th {number(upper['p10'])}"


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


def _signal(genes: list[GeneData]) -> Iterator[Finding]:
    checks = {
        "signals_overlap": (
            _overlap,
            "The signals of normal calls and of called events overlap for {genes}, so the signal alone does not "
            "decide the calls.",
            "Review the threshold, and the calls near it.",
        ),
        "strong_misses": (
            _strong_misses,
            "Misses have a strong signal for {genes}: the depth is there, but the call is not.",
            "Review the caller's rule on those isolates.",
        ),
        "normal_crr_shifted": (
            _shifted_normal,
            "The CRR of single-copy calls is far from 1 for {genes}, which shifts every copy number.",
            "Check the normalisation.",
        ),
    }
    for kind, (check, fact, advice) in checks.items():
        details = {data.name: detail for data in genes if (detail := check(data))}
        yield from about_genes("warning", kind, details, fact, advice)


def _segments(cohort: Cohort) -> Iterator[Finding]:
    summary = segment_summary(cohort).iloc[0]
    if summary["note"] and "callable" in cohort.samples:
        fact = "The caller's segments cover none of these samples, so there are no segment diagnostics."
        yield Finding("warning", "segments_unmatched", "", fact, "Check the identifiers in the segments file.")
    if summary["callability"] < LOW_CALLABILITY:
        share = f"{percent(summary['callability'])} of {summary['n']:,} samples"
        fact = f"Only {share} have a segment whose copy number is not 1, so the segmentation may overlook changes."
        yield Finding(
            "warning", "low_callability", "", fact, "Check that the segmentation has not collapsed to one state."
        )
