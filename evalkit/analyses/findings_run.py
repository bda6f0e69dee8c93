"""The findings of one run. A healthy run has none."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evalkit.analyses.findings_coverage import coverage_findings
from evalkit.analyses.findings_signal import signal_findings
from evalkit.finding import Finding, about_genes, as_table
from evalkit.inputs.cohort import Cohort
from evalkit.wording import counted, listing, percent


def run_findings(cohort: Cohort, headline: pd.DataFrame, clone_tests: pd.DataFrame) -> pd.DataFrame:
    """What a reader should know before trusting the numbers, most serious first: `findings.tsv`."""
    return as_table(
        [
            *_scoring(cohort, headline),
            *_holdout(cohort),
            *_clones(clone_tests),
            *coverage_findings(cohort, headline),
            *signal_findings(cohort),
        ]
    )


def _none_of(n_eval: int, uncalled: int) -> str:
    return f"0 of {n_eval:,}" + (f", but {uncalled:,} among those without a call" if uncalled else "")


def _by_reason(reasons: dict[str, str]) -> dict[str, str]:
    return {reason: listing((name for name in reasons if reasons[name] == reason), 12) for reason in reasons.values()}


def _scoring(cohort: Cohort, headline: pd.DataFrame) -> Iterator[Finding]:
    rows = list(zip(cohort.genes, headline.itertuples(), strict=True))
    reasons = {data.name: row.note.removeprefix("not scored: ") for data, row in rows if row.n_eval == 0}
    if reasons:
        named = "; ".join(f"{genes} ({reason})" for reason, genes in _by_reason(reasons).items())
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
        "the event, or check that the panel spells the gene as the truth does.",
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
    if reasons := cohort.unverified_tiers:
        why = "; ".join(f"{reason} for {tiers}" for reason, tiers in _by_reason(reasons).items())
        text = (
            f"The holdout's independence was not verified: {why}. Give each tier a list of its run accessions, "
            "in a study file."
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
