"""`evaluation.txt`. Programs parse its fixed blocks, so their layout must not change."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from evalkit.analyses.groups import by_group
from evalkit.analyses.labels import SIMULATED, standing
from evalkit.analyses.samples import flow
from evalkit.analyses.scores import SCORES
from evalkit.analyses.signal import PERCENTILE_COLUMNS, segment_summary, signal_percentiles
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.reference import SOURCE_NAMES

RULE = "-" * 64
GUIDE = """\
MCC is the primary metric, from -1 to 1. FNR, the share of true
events missed, is the figure to minimise. Assembly truth is
imperfect, so a false positive may be real: read PPV with care.
call_rate is over the samples with truth, and delta is the share
of the cohort that has truth and no call. N/A is undefined."""


def evaluation_text(cohort: Cohort, headline: pd.DataFrame, findings: pd.DataFrame, tests: pd.DataFrame) -> str:
    signals = signal_percentiles(cohort)
    blocks = [
        _preamble(cohort),
        ["FINDINGS", RULE, *(f"- [{row.severity}] {_line(row.text)}" for row in findings.itertuples())]
        if len(findings)
        else [],
        _overall(headline),
        _missingness(headline),
        _signals("CRR/PCN BY LABEL", "by predicted label", "label", cohort, signals),
        _signals("CRR/PCN BY CALL OUTCOME", "by outcome against the truth", "outcome", cohort, signals),
        *_groups("BY SPECIES", "Species", by_group(cohort, "species", intervals_from=None), 1),
        *_groups(
            "BY SEQUENCE TYPE",
            "ST",
            by_group(cohort, "st", intervals_from=None),
            cohort.spec.settings.min_group_n,
        ),
        _segments(cohort),
        ["SAMPLE FLOW", RULE, *(f"{row.step:<44} {row.n:>9}" for row in flow(cohort).itertuples())],
        _intervals(headline),
        _no_calls(headline),
        _flagged(tests[tests["flagged"]]),
    ]
    return "\n\n".join(text for block in blocks if (text := "\n".join(block))) + "\n"


def _fixed(value: float, width: int = 5) -> str:
    return f"{'N/A':>{width}}" if math.isnan(value) else f"{value:>z{width}.2f}"


def _line(text: object) -> str:
    """A user's text may not start a line of its own."""
    return " ".join(str(text).split())


def _preamble(cohort: Cohort) -> Iterator[str]:
    spec = cohort.spec
    yield from ("EVALUATION", "=" * 64, f"Study:   {_line(spec.title)}", f"Tier:    {spec.tier}")
    yield f"Cohort:  {spec.cohort} ({standing(cohort)}), {len(cohort)} samples"
    for source, file in cohort.reference.files.items():
        yield f"Truth:   {SOURCE_NAMES[source]}, {_line(file.path.name)} ({file.kind})"
    if cohort.simulated:
        yield f"Data:    {SIMULATED}: these figures describe no real caller"
    yield from (f"Varied:  {_line(variation)} (exploratory)" for variation in cohort.variations)
    yield from ("", GUIDE)


def _overall(headline: pd.DataFrame) -> Iterator[str]:
    yield from ("OVERALL", RULE, "Gene         Mode        MCC   FNR   PPV  call_rate   n_eval", RULE)
    for row in headline.itertuples():
        yield f"{row.gene:<12} {row.mode:<9} {_three_scores(row)} {_fixed(row.call_rate, 10)} {row.n_eval:>8}"


def _three_scores(row: Any) -> str:
    return f"{_fixed(row.mcc)} {_fixed(row.fnr)} {_fixed(row.ppv)}"


def _missingness(headline: pd.DataFrame) -> Iterator[str]:
    yield from ("MISSINGNESS", RULE, "Gene            gt_miss  pred_miss    delta", RULE)
    for row in headline.itertuples():
        yield f"{row.gene:<12} {_fixed(row.gt_miss, 10)} {_fixed(row.pred_miss, 10)} {_fixed(row.delta, 8)}"


def _signals(title: str, split: str, by: str, cohort: Cohort, signals: pd.DataFrame) -> Iterator[str]:
    yield from (title, f"  ({split}; n counts the samples with a signal)", RULE)
    yield f"  {by:<12} {'n':>6}  " + " ".join(f"{column:>5}" for column in PERCENTILE_COLUMNS)
    for data, (_, rows) in zip(cohort.genes, signals[signals["by"] == by].groupby("gene"), strict=True):
        yield f"  — {data.name}  ({data.gene.mode})  [{data.gene.signal_name}]"
        for row in rows.itertuples():
            yield f"  {row.group:<12} {row.n:>6}  " + " ".join(_fixed(getattr(row, p)) for p in PERCENTILE_COLUMNS)
        if by == "outcome" and data.presence_only:
            yield "  (the truth records only presence: FP here means unconfirmed)"


def _groups(title: str, heading: str, table: pd.DataFrame, least: int) -> Iterator[list[str]]:
    for gene, rows in table.groupby("gene"):
        shown = rows[rows["n_eval"] >= least].rename(columns={table.columns[1]: "group"})
        lines = [f"{_line(row.group):<32} {_three_scores(row)} {row.n_eval:>8}" for row in shown.itertuples()]
        header = f"{heading:<32}   MCC   FNR   PPV   n_eval"
        yield [f"{title} — {gene}", RULE, header, RULE, *(lines or [f"(none has n_eval of {least} or more)"])]


def _segments(cohort: Cohort) -> Iterator[str]:
    summary = segment_summary(cohort).iloc[0]
    if summary["note"]:
        return
    yield from ("SEGMENT DIAGNOSTICS", RULE, f"callability  {summary['callability']:.3f}")
    yield "transitions  " + "  ".join(f"{p} {summary[p]:.2f}" for p in PERCENTILE_COLUMNS)
    yield f"samples      {summary['n']}"


def _intervals(headline: pd.DataFrame) -> Iterator[str]:
    yield from ("INTERVALS", "  (95%; new lineages needs 10 or more, and ST data)", RULE)
    yield from (f"{'Gene':<12} Metric  value  {'these lineages':>16}  {'new lineages':>16}", RULE)
    for row in headline.to_dict("records"):
        for score in SCORES:
            ends = ((row[f"{score}_low{kind}"], row[f"{score}_high{kind}"]) for kind in ("", "_st"))
            these, new = ("N/A" if math.isnan(low) else f"{low:z.2f} to {high:z.2f}" for low, high in ends)
            yield f"{row['gene']:<12} {score.upper():<7} {_fixed(row[score])}  {these:>16}  {new:>16}"


def _no_calls(headline: pd.DataFrame) -> Iterator[str]:
    yield from ("NO-CALLS", "  (FNR_all counts a no-call as a miss; call rates by truth)", RULE)
    yield from ("Gene           FNR  FNR_all  call_rate_event  call_rate_normal", RULE)
    for row in headline.itertuples():
        rates = f"{_fixed(row.call_rate_event, 16)} {_fixed(row.call_rate_normal, 17)}"
        yield f"{row.gene:<12} {_fixed(row.fnr)} {_fixed(row.fnr_no_call_as_miss, 8)} {rates}"


def _flagged(flagged: pd.DataFrame) -> Iterator[str]:
    if flagged.empty:
        return
    yield from ("FLAGGED STs", RULE, "Gene         ST         Error      errors/n  elsewhere        q", RULE)
    for row in flagged.itertuples():
        share, elsewhere = f"{row.errors}/{row.n}", _fixed(row.rate_elsewhere, 10)
        yield f"{row.gene:<12} {_line(row.st):<10} {row.error:<10} {share:>8} {elsewhere} {row.q:>8.1e}"
