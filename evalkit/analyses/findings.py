"""What a reader should know before trusting one run's numbers. A healthy run has no finding."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evalkit.analyses.fixes import CHECK_THE_TRUTH, NEARLY_ALL, PLURAL, calls_are_false, phrase, truth_may_lack
from evalkit.analyses.signal import Raw, events_at_thresholds, percentiles
from evalkit.analyses.tables import has_columns, included
from evalkit.analyses.truth import SCORED
from evalkit.events import direction
from evalkit.finding import FINDING_COLUMNS, Finding, about_genes, as_table
from evalkit.frames import About, GeneRow, by_gene
from evalkit.metrics.arrays import enough_typed
from evalkit.metrics.errors import MIN_COMPARED
from evalkit.wording import counted, listing, number, percent

HIGH_DELTA = 0.10
MIN_ERRORS_REPORTED = 10
HIGH_FNR = 0.2
LOW_PPV = 0.5
MOST_EXPLAINED = 6
# Below 0.875, a doubling of the normal depth ratio falls short of the usual threshold of 1.75.
NORMAL_RATIO_TOLERANCE = 0.125
LOW_CALLABILITY = 0.5
MIN_STRONG_MISSES = 3
# Each gene's row of `genes`, with its row of `metrics` beside it.
Genes = list[Any]
# Each gene's records, without the excluded ones.
Records = dict[str, pd.DataFrame]


@has_columns(*FINDING_COLUMNS)
def run_findings(
    records: pd.DataFrame,
    samples: pd.DataFrame,
    genes: pd.DataFrame,
    metrics: pd.DataFrame,
    explanations: pd.DataFrame,
    flagged: pd.DataFrame,
    segments: pd.DataFrame,
    raw: Raw,
    about: About,
) -> pd.DataFrame:
    """What to know before trusting the numbers, most serious first: `findings.tsv`."""
    every, records_of = _per_gene(records, genes, metrics)
    scored = [gene for gene in every if gene.n_eval]
    judged = [gene for gene in scored if not gene.presence_only]
    return as_table(
        [
            *_unscored(every),
            *_one_sided(judged, records_of),
            *about.findings,
            *_bad_scores(judged, records_of, explanations),
            *_refuted([gene for gene in scored if gene.presence_only], records_of),
            *_clones(flagged),
            *_no_truth(samples),
            *_gaps(samples, scored, records_of),
            *_signal(every, records_of, raw),
            *_segments(samples, segments.iloc[0]),
        ]
    )


def serious_findings(records: pd.DataFrame, genes: pd.DataFrame, metrics: pd.DataFrame, about: About) -> list[Finding]:
    """Only the serious ones, which need no search and no test."""
    every, records_of = _per_gene(records, genes, metrics)
    judged = [gene for gene in every if gene.n_eval and not gene.presence_only]
    found = [*_unscored(every), *_one_sided(judged, records_of), *about.findings]
    return [finding for finding in found if finding.severity == "serious"]


def _per_gene(records: pd.DataFrame, genes: pd.DataFrame, metrics: pd.DataFrame) -> tuple[Genes, Records]:
    every = list(genes.join(metrics.drop(columns=["gene", "side", "mode"])).itertuples())
    return every, {gene: included(rows) for gene, rows in by_gene(records).items()}


def _unscored(genes: Genes) -> Iterator[Finding]:
    reasons = {gene.gene: gene.note.removeprefix("not scored: ") for gene in genes if gene.n_eval == 0}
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
            gene.gene: f"{counted(gene.fp, 'called amplification')} unconfirmed" if gene.fp else ""
            for gene in genes
            if gene.presence_only and gene.n_eval
        },
        "This truth cannot evaluate {genes}: it records only presence, and hardly ever more than one copy, so it "
        "can neither confirm nor refute an amplification in a carrier.",
        "Give copies measured by long reads as truth.copy_number, or a truth that counts copies.",
    )
    yield from about_genes(
        "note",
        "member_ignored",
        {gene.gene: listing(gene.ignored_members) for gene in genes if gene.ignored_members and gene.members},
        "Some alleles have no call in any sample, as when CNVRock pools a family's depth into one allele's column: "
        "{genes}. Their carriers are counted by the family's other columns.",
    )


def _one_sided(genes: Genes, records: Records) -> Iterator[Finding]:
    """Calls, or a truth, with next to nothing of one class."""
    called = {gene.gene: set(records[gene.gene]["called_event"].unique()) for gene in genes}
    for by_cutoff in (False, True):
        own = [gene for gene in genes if np.isfinite(gene.call_threshold) == by_cutoff]
        who = "The chosen cut-off" if by_cutoff else "The caller"
        check = "Try another cut-off." if by_cutoff else ""
        reference = "Check that the reference holds the gene, and that the read filter keeps its reads."
        never = {g.gene: f"{counted(g.fn, 'true event')} missed" for g in own if g.fn and 1 not in called[g.gene]}
        yield from about_genes("serious", "never_calls", never, f"{who} never calls {{genes}}.", check or reference)
        yield from about_genes(
            "serious",
            "rarely_calls",
            {
                gene.gene: f"{gene.fn:,} of {gene.tp + gene.fn:,}"
                for gene in own
                if gene.fnr >= NEARLY_ALL and gene.fn >= MIN_ERRORS_REPORTED and gene.gene not in never
            },
            f"{who} misses nearly every true event of {{genes}}.",
            check or reference,
        )
        yield from about_genes(
            "serious",
            "always_calls",
            {g.gene: f"{counted(g.fp, 'true normal')} called" for g in own if g.fp and 0 not in called[g.gene]},
            f"{who} always calls {{genes}}.",
            check or "Check the gene's mode in the panel, or call it from its signal with call_threshold.",
        )
    false = sorted((g for g in genes if calls_are_false(g) and g.fp >= MIN_ERRORS_REPORTED), key=lambda g: -g.fp)
    yield from about_genes(
        "serious",
        "calls_mostly_false",
        {gene.gene: f"{gene.fp:,} of {gene.tp + gene.fp:,}" for gene in false},
        f"Nearly all calls are false for {{genes}}: {truth_may_lack(false)}.",
        CHECK_THE_TRUTH,
    )
    yield from about_genes(
        "warning",
        "no_event",
        {gene.gene: _none_of(gene.n_eval, gene.n_events) for gene in genes if gene.tp + gene.fn == 0},
        "The evaluated samples have no true event for {genes}, so MCC and FNR are undefined.",
        "Add isolates that have the event, or check that the panel spells the gene as the truth does.",
    )
    yield from about_genes(
        "warning",
        "no_normal",
        {gene.gene: _none_of(gene.n_eval, gene.n_truth - gene.n_events) for gene in genes if gene.fp + gene.tn == 0},
        "The evaluated samples have no true normal for {genes}, so MCC and FPR are undefined.",
        "Add isolates without the event.",
    )


def _none_of(n_eval: int, uncalled: int) -> str:
    return f"0 of {n_eval:,}" + (f", but {uncalled:,} among those without a call" if uncalled else "")


def _bad_scores(genes: Genes, records: Records, explanations: pd.DataFrame) -> Iterator[Finding]:
    """A high FNR or a low PPV, where it is not so extreme as to be a serious finding."""
    clearest = {(row.gene, row.error): row for row in explanations[::-1].itertuples()}

    def details(error: str, counts: list[tuple[str, int, int]]) -> dict[str, str]:
        texts = {}
        for gene, wrong, right in sorted(counts, key=lambda count: -count[1]):
            if wrong >= MIN_ERRORS_REPORTED:
                row = clearest.get((gene, error))
                why = f"of which {phrase(row, brief=True)}" if row else "unexplained"
                texts[gene] = f"{wrong:,} {PLURAL[error]} in {wrong + right:,}, {why}"
        return texts

    missing = details("miss", [(g.gene, g.fn, g.tp) for g in genes if HIGH_FNR < g.fnr < NEARLY_ALL])
    discerning = [g for g in genes if not calls_are_false(g) and (records[g.gene]["called_event"] == 0).any()]
    false = details("false call", [(g.gene, g.fp, g.tp) for g in discerning if g.ppv < LOW_PPV])
    advice = "See explanations.tsv, and what the signal says in discordant.tsv."
    fact = f"Over {HIGH_FNR:.0%} of the true events are missed for {{genes}}."
    yield from about_genes("warning", "high_fnr", missing, fact, advice, MOST_EXPLAINED)
    yield from about_genes("warning", "low_ppv", false, "Most calls are false for {genes}.", advice, MOST_EXPLAINED)


def _refuted(genes: Genes, records: Records) -> Iterator[Finding]:
    absent = {g.gene: ((records[g.gene]["outcome"] == "FP") & (records[g.gene]["truth"] == 0)).sum() for g in genes}
    yield from about_genes(
        "warning",
        "amplified_absent",
        {gene.gene: f"{absent[gene.gene]:,} of {gene.fp:,}" for gene in genes if absent[gene.gene]},
        "Some of the unconfirmed amplifications of {genes} are called in isolates whose truth has no copy at all, "
        "and even a truth that records only presence refutes those.",
        "Inspect the rows of unconfirmed.tsv whose truth is 0.",
    )


def _clones(flagged: pd.DataFrame) -> Iterator[Finding]:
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


def _no_truth(samples: pd.DataFrame) -> Iterator[Finding]:
    n = len(samples)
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


def _gaps(samples: pd.DataFrame, genes: Genes, records: Records) -> Iterator[Finding]:
    without_any = 1 - samples["has_truth"].mean()
    yield from about_genes(
        "warning",
        "partial_truth",
        {g.gene: f"{g.n - g.n_truth:,} of {g.n:,}" for g in genes if g.gt_miss > without_any + HIGH_DELTA},
        "Many more samples lack truth for {genes} than for other genes.",
        "Check that its source covers the cohort.",
    )
    yield from about_genes(
        "warning",
        "high_delta",
        {g.gene: f"{g.n_no_call:,} of {g.n_truth:,}" for g in genes if g.delta > HIGH_DELTA},
        "Many samples with truth have no call for {genes}, and the scores describe only the rest.",
        "Report the call rate beside them.",
    )
    typed = {g.gene: (records[g.gene]["outcome"].isin(SCORED) & records[g.gene]["st"].notna()).sum() for g in genes}
    few = [gene for gene in genes if samples["st"].count() and not enough_typed(typed[gene.gene], gene.n_eval)]
    yield from about_genes(
        "warning",
        "few_typed",
        {gene.gene: percent(typed[gene.gene] / gene.n_eval) for gene in few},
        "Too few of the evaluated samples have an ST for {genes}, so there are no intervals for new lineages.",
        "Give the missing STs in the metadata.",
    )
    yield from about_genes(
        "note",
        "excluded",
        {g.gene: f"{counted(g.n_excluded, 'sample')} of {g.exclusions}" for g in genes if g.n_excluded},
        "The study excludes samples from the scores of {genes}.",
    )
    tables = samples.filter(regex="^in_")
    if tables.shape[1] == 2 and (one_only := int((tables.sum(axis=1) == 1).sum())):
        fact = f"{counted(one_only, 'sample has', 'samples have')} chromosomal calls or plasmid calls, but not both."
        yield Finding("note", "one_table_only", "", fact, "Check that both callers finished.")


def _overlap(gene: GeneRow, records: pd.DataFrame) -> str:
    normal, event = (percentiles(records["signal"][records["called_event"] == label]) for label in (0, 1))
    lower, upper = (event, normal) if gene.mode == "del" else (normal, event)
    if min(normal["n"], event["n"]) < MIN_COMPARED or lower["p90"] <= upper["p10"]:
        return ""
    return f"one's 90th percentile is {number(lower['p90'])} and the other's 10th {number(upper['p10'])}"


def _strong_misses(gene: GeneRow, records: pd.DataFrame, raw: Raw) -> str:
    """Strong means past the operating threshold, or where none is stated, like the hits and unlike the normals."""
    missed, score = records["outcome"] == "FN", direction(gene) * records["signal"]
    if gene.member_thresholds:
        strong = events_at_thresholds(records, gene, raw) == 1
    else:
        hits, normals = score[records["outcome"] == "TP"], score[records["true_event"] == 0]
        strong = (score >= percentiles(hits)["p10"]) & (score > percentiles(normals)["p90"])
    n = np.sum(missed & strong)
    return f"{n:,} of {missed.sum():,}" if n >= MIN_STRONG_MISSES else ""


def _shifted_normal(gene: GeneRow, records: pd.DataFrame) -> str:
    if gene.side != "chromosomal" or gene.mode == "presence":
        return ""
    single = percentiles(records["signal"][records["call"] == 1])
    shifted = single["n"] >= MIN_COMPARED and abs(single["p50"] - 1) > NORMAL_RATIO_TOLERANCE
    return f"median {number(single['p50'])} in {single['n']:,} samples" if shifted else ""


def _signal(genes: Genes, records: Records, raw: Raw) -> Iterator[Finding]:
    checks: dict[str, tuple[Callable[..., str], str, str]] = {
        "signals_overlap": (
            _overlap,
            "The signals of normal calls and of called events overlap for {genes}, so the signal alone does not "
            "decide the calls.",
            "Review the threshold, and the calls near it.",
        ),
        "strong_misses": (
            partial(_strong_misses, raw=raw),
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
        details = {
            gene.gene: detail for gene in genes if gene.has_signal and (detail := check(gene, records[gene.gene]))
        }
        yield from about_genes("warning", kind, details, fact, advice)


def _segments(samples: pd.DataFrame, summary: pd.Series) -> Iterator[Finding]:
    if summary["note"] and "callable" in samples:
        fact = "The caller's segments cover none of these samples, so there are no segment diagnostics."
        yield Finding("warning", "segments_unmatched", "", fact, "Check the identifiers in the segments file.")
    if summary["callability"] < LOW_CALLABILITY:
        share = f"{percent(summary['callability'])} of {summary['n']:,} samples"
        fact = f"Only {share} have a segment whose copy number is not 1, so the segmentation may overlook changes."
        yield Finding(
            "warning", "low_callability", "", fact, "Check that the segmentation has not collapsed to one state."
        )
