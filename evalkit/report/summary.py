"""`evaluation.txt`. Programs parse its fixed blocks, so their layout must not change."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from evalkit.analyses.fixes import PLURAL, of_cutoffs, of_explanations
from evalkit.analyses.labels import SIMULATED, exclusions
from evalkit.analyses.scores import SCORES, scores_of
from evalkit.analyses.signal import PERCENTILE_COLUMNS
from evalkit.analyses.tables import Cache
from evalkit.frames import Frames
from evalkit.metrics.errors import MIN_ERRORS
from evalkit.report.reading import reading
from evalkit.wording import counted

RULE = "-" * 64
MOST_FIXES = 3
GUIDE = """\
MCC is the primary metric, from -1 to 1. FNR, the share of true
events missed, is the figure to minimise. Assembly truth is
imperfect, so a false positive may be real: read PPV with care.
call_rate is over the samples with truth, and delta is the share
of the cohort that has truth and no call. N/A is undefined."""


def evaluation_text(frames: Frames, tables: Cache) -> str:
    headline, signals, records = tables["metrics"], tables["signal_percentiles"], frames.records
    by_species = scores_of(records, [records["species"]], intervals_from=math.inf)
    blocks = [
        _preamble(frames),
        _findings(tables["findings"]),
        _errors(headline, tables["explanations"], tables["cutoffs"], held_out=frames.about.held_out),
        _overall(headline),
        _missingness(headline),
        _signals("CRR/PCN BY LABEL", "by predicted label", "label", frames.genes, signals),
        _signals("CRR/PCN BY CALL OUTCOME", "by outcome against the truth", "outcome", frames.genes, signals),
        *_groups("BY SPECIES", "Species", by_species, 1),
        *_groups("BY SEQUENCE TYPE", "ST", tables["counts_by_st"], frames.about.min_group_n),
        _segments(tables["segments"].iloc[0]),
        ["SAMPLE FLOW", RULE, *(f"{row.step:<44} {row.n:>9}" for row in tables["flow"].itertuples())],
        ["INPUTS", RULE, *reading(frames.about.files, frames.about.columns)],
        _intervals(headline),
        _no_calls(headline),
        _flagged(tables["flagged"]),
        *(block for column, table in tables["by_tables"].items() for block in _subgroups(column, table)),
        _verification(tables["verification"], tables["corrected"]) if frames.about.has_measurements else [],
    ]
    return "\n\n".join(text for block in blocks if (text := "\n".join(block))) + "\n"


def _rows_by_gene(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Quicker than `groupby` for the many genes of a genotyper."""
    rows = defaultdict(list)
    for row in table.itertuples():
        rows[row.gene].append(row)
    return rows


def _findings(findings: pd.DataFrame) -> Iterator[str]:
    if len(findings):
        yield from ("FINDINGS", RULE, *(f"- [{row.severity}] {_line(row.text)}" for row in findings.itertuples()))


def _errors(headline: pd.DataFrame, found: pd.DataFrame, cutoffs: pd.DataFrame, *, held_out: bool) -> list[str]:
    """For each gene, a line of counts, and at most three of what the errors go with and of an advised cut-off."""
    explained, advised = list(of_explanations(headline, found)), list(of_cutoffs(cutoffs, held_out=held_out))
    unexplained = {(row.gene, row.error): row.n_unexplained for row in found.itertuples()}
    lines = []
    for gene in headline[headline["n_eval"] > 0].itertuples():
        # Where the truth records only presence, the scores are undefined and a false positive is no error.
        counts = {"miss": gene.fn, "false call": gene.fp} if pd.notna([gene.fnr, gene.fpr]).any() else {}
        counts["no-call"] = gene.n_no_call
        if sum(counts.values()) < MIN_ERRORS:
            continue
        kinds = (
            f"{counted(n, error, PLURAL[error])} ({unexplained.get((gene.gene, error), n):,} unexplained)"
            for error, n in counts.items()
            if n
        )
        cutoff = [f"{fix.fact} {fix.advice}" for fix in advised if fix.gene == gene.gene]
        facts = [fix.fact for fix in explained if fix.gene == gene.gene]
        shown = facts[: MOST_FIXES - len(cutoff)]
        more = "; see explanations.tsv for more" if len(shown) < len(facts) else ""
        lines += [f"{gene.gene}: {', '.join(kinds)}{more}", *(f"  - {_line(text)}" for text in (*shown, *cutoff))]
    about = "  (exploratory: what the errors go with, which need not be their cause)"
    return ["ERRORS", about, RULE, *lines] if lines else []


def _limits(low: float, high: float) -> str:
    return "N/A" if math.isnan(low) else f"{low:z.2f} to {high:z.2f}"


def _fixed(value: float, width: int = 5) -> str:
    return f"{'N/A':>{width}}" if math.isnan(value) else f"{value:>z{width}.2f}"


def _line(text: object) -> str:
    """A user's text may not start a line of its own."""
    return " ".join(str(text).split())


def _preamble(frames: Frames) -> Iterator[str]:
    about = frames.about
    yield from ("EVALUATION", "=" * 64, f"Study:   {_line(about.title)}", f"Tier:    {about.tier}")
    yield f"Cohort:  {about.cohort} ({about.standing}), {len(frames.samples)} samples"
    yield from (f"Truth:   {row.source}, {_line(row.file)} ({row.format})" for row in about.sources.itertuples())
    if about.simulated:
        yield f"Data:    {SIMULATED}: these figures describe no real caller"
    if left_out := exclusions(frames):
        yield f"Scope:   {_line(left_out)}"
    yield from (f"Varied:  {_line(variation)} (exploratory)" for variation in about.variations)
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


def _signals(title: str, split: str, by: str, genes: pd.DataFrame, signals: pd.DataFrame) -> Iterator[str]:
    yield from (title, f"  ({split}; n counts the samples with a signal)", RULE)
    yield f"  {by:<12} {'n':>6}  " + " ".join(f"{column:>5}" for column in PERCENTILE_COLUMNS)
    rows_of = _rows_by_gene(signals[signals["by"] == by])
    for gene in genes.itertuples():
        yield f"  — {gene.gene}  ({gene.mode})  [{gene.signal}]"
        for row in rows_of[gene.gene]:
            yield f"  {row.group:<12} {row.n:>6}  " + " ".join(_fixed(getattr(row, p)) for p in PERCENTILE_COLUMNS)
        if by == "outcome" and gene.presence_only:
            yield "  (the truth records only presence: FP here means unconfirmed)"


def _groups(title: str, heading: str, table: pd.DataFrame, least: int) -> Iterator[list[str]]:
    table = table[["gene", "mcc", "fnr", "ppv", "n_eval"]].assign(group=table.iloc[:, 1]).dropna(subset="group")
    shown = _rows_by_gene(table[table["n_eval"] >= least])
    for gene in table["gene"].unique():
        lines = [f"{_line(row.group):<32} {_three_scores(row)} {row.n_eval:>8}" for row in shown[gene]]
        header = f"{heading:<32}   MCC   FNR   PPV   n_eval"
        yield [f"{title} — {gene}", RULE, header, RULE, *(lines or [f"(none has n_eval of {least} or more)"])]


def _subgroups(column: str, table: pd.DataFrame) -> Iterator[list[str]]:
    # Species has a block of that name already, with other columns.
    title = "BY SPECIES, WITH INTERVALS" if column == "species" else f"BY {_line(column).upper()}"
    header = f"{_line(column):<32}   MCC   FNR   PPV   n_eval   events  {'MCC, these':>14}  {'MCC, new':>14}"
    for gene, rows in _rows_by_gene(table.rename(columns={table.columns[1]: "group"})).items():
        lines = [
            f"{'(not given)' if pd.isna(row.group) else _line(row.group):<32} {_three_scores(row)} {row.n_eval:>8} "
            f"{row.tp + row.fn:>8}  {_limits(row.mcc_low, row.mcc_high):>14}  "
            f"{_limits(row.mcc_low_st, row.mcc_high_st):>14}"
            for row in rows
        ]
        about = "  (events among the evaluated; 95% limits for these and for new lineages)"
        yield [f"{title} — {gene}", about, RULE, header, RULE, *lines]


def _verification(verification: pd.DataFrame, corrected: pd.DataFrame) -> Iterator[str]:
    yield from ("VERIFICATION", "  (measured events / measured / all; then scores against the measurement)", RULE)
    counts = verification.dropna(subset="n")
    for row in corrected.to_dict("records"):
        own = counts[counts["gene"] == row["gene"]].itertuples()
        outcomes = "  ".join(f"{r.outcome} {r.n_measured_event:.0f}/{r.n_measured:.0f}/{r.n:.0f}" for r in own)
        yield f"{row['gene']:<12} {outcomes or row['note']}"
        for score in ("mcc", "fnr", "ppv") if outcomes else ():
            yield f"{'':<12} {score.upper()} {_fixed(row[score])}  {_limits(row[f'{score}_low'], row[f'{score}_high'])}"
        if outcomes and row["note"]:
            yield f"{'':<12} ({row['note']})"


def _segments(summary: pd.Series) -> Iterator[str]:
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
            these, new = (_limits(low, high) for low, high in ends)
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
