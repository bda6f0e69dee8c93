"""A sentence or two computed from each table. A table without results gives an empty string."""

from typing import Any

import pandas as pd

from evalkit.analyses import tiers
from evalkit.analyses.copy_number import BEST_CONSTANT, HELD_OUT, ONE_COPY
from evalkit.analyses.scores import RARE
from evalkit.wording import counted, listing, number, percent, with_interval


def _extreme(table: pd.DataFrame, column: str, *, largest: bool = False) -> Any:
    """The row with the least or the largest value, or None."""
    rows = table.dropna(subset=column).sort_values(column, ascending=not largest, kind="stable")
    return next(rows.itertuples(), None)


def _range(table: pd.DataFrame, column: str, subject: str, show: Any = number) -> str:
    low, high = _extreme(table, column), _extreme(table, column, largest=True)
    if low is None:
        return ""
    least, most = show(getattr(low, column)), show(getattr(high, column))
    if least == most:
        return f"{subject} is {least} for {listing(table.dropna(subset=column)['gene'].unique())}."
    return f"{subject} ranges from {least} ({low.gene}) to {most} ({high.gene})."


def headline(metrics: pd.DataFrame) -> str:
    text = _range(metrics, "mcc", "MCC")
    worst = _extreme(metrics.sort_values("fn", ascending=False, kind="stable"), "fnr", largest=True)
    if worst is not None and worst.fn:
        missed = f"{worst.fn:,} of {counted(worst.tp + worst.fn, 'true event')}"
        lead = "At worst, for" if metrics["fnr"].count() > 1 else "For"
        text += f" {lead} {worst.gene}, the caller misses {missed} ({percent(worst.fnr)})."
    elif worst is not None:
        text += " No true event is missed among the samples that were called."
    if len(undefined := metrics.loc[metrics["mcc"].isna(), "gene"]):
        text += f" MCC is undefined for {listing(undefined)}."
    return text.strip()


def bridge(sources: pd.DataFrame) -> str:
    bridged = sources[sources["n_bridged_from_biosample"] > 0]
    if bridged.empty:
        return "No key needed the bridge: all were taken as run accessions."
    parts = (f"{row.n_bridged_from_biosample:,} of {row.n_keys:,} {row.source} keys" for row in bridged.itertuples())
    return f"The metadata bridges {listing(parts)} from a BioSample to its first run."


def flow(steps: pd.DataFrame) -> str:
    n = steps.set_index("step")["n"]
    return (
        f"Of {counted(n['In the cohort'], 'sample')}, {n['With truth for some gene']:,} have truth, and "
        f"{n['Evaluated for some gene']:,} are evaluated for at least one gene."
    )


def prevalence(table: pd.DataFrame) -> str:
    return _range(table, "prevalence", "The prevalence of true events", percent)


def source_agreement(table: pd.DataFrame) -> str:
    return " ".join(
        f"For {row.gene}, the sources give the same count in {row.same_count:,.0f} of {row.n_both:,.0f} samples; "
        f"{counted(row.kleborate_event_only, 'event is', 'events are')} seen by Kleborate alone, and "
        f"{row.amrfinder_event_only:,.0f} by AMRFinder+ alone."
        for row in table.dropna(subset="n_both").itertuples()
    )


def composition(table: pd.DataFrame) -> str:
    sts = table[table["grouping"] == "ST"]
    if sts.empty:
        return "No sample has an ST, so nothing can be said about lineages." if len(table) else ""
    return (
        f"The cohort holds {counted(len(sts), 'ST')}, of which {(sts['n'] == 1).sum():,} occur once. The largest, "
        f"{sts['group'].iloc[0]}, makes up {percent(sts['share'].iloc[0])} of it."
    )


def missingness(metrics: pd.DataFrame) -> str:
    worst = _extreme(metrics[metrics["n_eval"] > 0], "delta", largest=True)
    if worst is None or not worst.n_no_call:
        return "" if worst is None else "Every sample with truth has a call, so the model adds no missingness."
    text = f"{counted(worst.n_no_call, 'sample')} with truth got no {worst.gene} call (delta {number(worst.delta)})."
    if worst.fnr_no_call_as_miss > worst.fnr:
        text += f" With no-calls as misses, its FNR is {number(worst.fnr_no_call_as_miss)}, not {number(worst.fnr)}."
    return text


def separation(percentiles: pd.DataFrame) -> str:
    medians = {
        group: percentiles[percentiles["group"] == group].dropna(subset="p50")
        for group in ("true_event", "true_normal")
    }
    signal = " or ".join(percentiles["signal"].unique())
    return " ".join(
        _range(rows, "p50", f"The median {signal} of {group.replace('_', ' ')}s") for group, rows in medians.items()
    ).strip()


def members(table: pd.DataFrame) -> str:
    parts = []
    for gene, rows in table[table["n_called"] > 0].groupby("gene", observed=True):
        top = _extreme(rows, "n_called", largest=True)
        if len(rows) > 1:
            parts.append(f"{top.member} makes {percent(top.n_called / rows['n_called'].sum())} of those for {gene}")
    return f"Counting each member's calls, {listing(parts)}." if parts else ""


def segments(table: pd.DataFrame) -> str:
    row = table.iloc[0]
    if row["note"]:
        return ""
    return (
        f"{percent(row['callability'])} of {row['n']:,} samples have a segment whose copy number is not 1. "
        f"The median sample has {row['p50']:g} transitions."
    )


def baseline(table: pd.DataFrame) -> str:
    idle = _extreme(table[table["caller"] == "never call"], "accuracy", largest=True)
    if idle is None:
        return ""
    return f"Never calling {idle.gene} would be {percent(idle.accuracy)} accurate while finding no event at all."


def ppv_when_rare(table: pd.DataFrame) -> str:
    worst = _extreme(table[(table["prevalence"] == RARE) & (table["point"] == "expected")], "ppv")
    if worst is None:
        return ""
    seen = table[(table["gene"] == worst.gene) & (table["point"] == "observed")].iloc[0]
    return (
        f"The PPV of {worst.gene} is {number(seen['ppv'])} at this cohort's prevalence of "
        f"{percent(seen['prevalence'])}, and would be {number(worst.ppv)} at {RARE:.0%}."
    )


def ranking(table: pd.DataFrame) -> str:
    return _range(table, "roc_auc", "The area under the ROC curve", lambda auc: number(auc, 3))


def triage(gains: pd.DataFrame, bands: pd.DataFrame) -> str:
    tenth = gains[gains["checked"] == 0.1]
    found = _range(tenth, "gains", "The share of events in the strongest tenth", percent)
    text = f"{found} {_range(tenth, 'lift', 'The lift over checking at random', '{:.1f}'.format)}".strip()
    if len(inverted := bands.loc[bands["inversion"].eq(True), "gene"].unique()):
        text += f" For {listing(inverted)}, some band has a higher event rate than the stronger one before it."
    return text


def proposals(table: pd.DataFrame) -> str:
    dearest = _extreme(table, "fpr", largest=True)
    if dearest is None:
        return ""
    text = (
        f"Exploratory: aiming at an FNR of {percent(dearest.fnr_target)} costs most for {dearest.gene}, whose FPR "
        f"would be {percent(dearest.fpr)} against the caller's {percent(dearest.caller_fpr)}."
    )
    if len(missed := table.loc[table["fnr"] > table["fnr_target"], "gene"]):
        text += f" Out of fold, the proposal misses its target for {listing(missed)}."
    return text


def _verdicts(table: pd.DataFrame, phrases: dict[str, str]) -> str:
    genes = {verdict: listing(table.loc[table["verdict"] == verdict, "gene"]) for verdict in phrases}
    return " ".join(phrase.replace("{genes}", genes[verdict]) for verdict, phrase in phrases.items() if genes[verdict])


def against_cutoff(table: pd.DataFrame) -> str:
    phrases = {
        tiers.BETTER: "The caller beats the cut-off for {genes}.",
        tiers.WORSE: "The cut-off beats the caller for {genes}.",
        tiers.IDENTICAL: "The caller's calls are identical to the cut-off's for {genes}.",
        tiers.NO_DIFFERENCE: "No difference from the cut-off was found for {genes}.",
    }
    return _verdicts(table, phrases)


def calibration(table: pd.DataFrame) -> str:
    chosen = table["brier_isotonic"].where(table["chosen"] == "isotonic", table["brier_platt"])
    skill = table.assign(skill=1 - chosen / table["brier_base_rate"])
    return _range(skill, "skill", "Against the base rate, the share of the Brier score that the signal removes")


def copy_error(table: pd.DataFrame) -> str:
    held_out = table[table["predictor"] == HELD_OUT]
    parts = [
        _range(table, "factor", "The factor that rescales the signal"),
        _range(held_out, "mae", "Out of fold, the MAE in copies"),
        _range(held_out, "r_squared", "R²"),
    ]
    baseline_mae = table[table["predictor"].isin([BEST_CONSTANT, ONE_COPY])].groupby("gene", observed=True)["mae"].min()
    if beaten := [row.gene for row in held_out.itertuples() if baseline_mae[row.gene] <= row.mae]:
        parts.append(f"For {listing(beaten)}, a constant that ignores the signal has an MAE no larger.")
    return " ".join(filter(None, parts))


def conformal(table: pd.DataFrame, by_st: pd.DataFrame) -> str:
    text = _range(table[table["scale"] == "log"], "coverage", "Overall coverage on the log scale", percent)
    worst = _extreme(by_st[by_st["scale"] == "log"].dropna(subset="coverage_groupwise"), "coverage")
    if worst is not None:
        text += (
            f" Among STs large enough to calibrate alone, it is lowest for {worst.gene} in {worst.st} "
            f"({percent(worst.coverage)} of {worst.n:,.0f}), and {percent(worst.coverage_groupwise)} after doing so."
        )
    return text


def clone_tests(tests: pd.DataFrame) -> str:
    if tests.empty:
        return "No ST has enough samples to be tested: too few to say whether any clone is mis-called."
    n = tests.loc[tests["flagged"], "st"].nunique()
    return (
        f"Of {counted(tests['st'].nunique(), 'ST')} large enough to test, {n or 'none'} {'are' if n > 1 else 'is'} "
        "flagged. An ST that is not flagged may have too few samples to show a fault."
    )


def subsets(table: pd.DataFrame) -> str:
    """The gene whose MCC differs most between two subsets."""
    pairs = [rows for _, rows in table.dropna(subset="mcc").groupby("gene", observed=True) if len(rows) == 2]
    if not pairs:
        return ""
    rows = max(pairs, key=lambda pair: abs(pair["mcc"].diff().iloc[1]))
    parts = (
        f"{r.subset}, {with_interval(r.mcc, r.mcc_low, r.mcc_high)}, n = {r.n_eval:,.0f}" for r in rows.itertuples()
    )
    return f"MCC differs most for {rows['gene'].iloc[0]}: {'; '.join(parts)}."


def species(table: pd.DataFrame) -> str:
    worst = _extreme(table, "mcc")
    if worst is None:
        return ""
    mcc = with_interval(worst.mcc, worst.mcc_low, worst.mcc_high)
    return f"The lowest MCC is that of {worst.gene} in {worst.species}: {mcc}, from {counted(worst.n_eval, 'sample')}."


def weakest_by_tier(metrics: pd.DataFrame) -> str:
    """One cohort's lowest MCC in each tier."""
    worst = [row for _, rows in metrics.groupby("tier", sort=False) if (row := _extreme(rows, "mcc"))]
    if not worst:
        return ""
    parts = listing(f"{number(row.mcc)} at {row.tier} ({row.gene})" for row in worst)
    return f"On cohort {worst[0].cohort} ({worst[0].standing}), the lowest MCC is {parts}."


def more_data(comparisons: pd.DataFrame) -> str:
    """The largest tier against the smallest, on each holdout."""
    if comparisons.empty:
        return (
            "This cannot be said: it takes two tiers scored on one holdout. In-sample scores support no claim "
            "about training size."
        )
    phrases = {
        tiers.BETTER: "MCC is higher for {genes}.",
        tiers.WORSE: "MCC is lower for {genes}.",
        tiers.NO_DIFFERENCE: "No difference was found for {genes}, which does not show a plateau.",
        tiers.IDENTICAL: "The calls are identical for {genes}.",
        tiers.NOT_COMPARABLE: "The tiers are not comparable for {genes}: more than training size changed.",
        tiers.UNDEFINED: "The difference, or its interval, is undefined for {genes}.",
    }
    parts = []
    for cohort, rows in comparisons.groupby("cohort", sort=False):
        a, b = rows[["tier_a", "tier_b"]].iloc[-1]
        rows = rows[(rows["tier_a"] == a) & (rows["tier_b"] == b)]
        parts.append(f"From {a} to {b}, paired on holdout {cohort}: {_verdicts(rows, phrases)}")
        if best := _extreme(rows[rows["verdict"] == tiers.BETTER], "mcc_diff", largest=True):
            gain = with_interval(best.mcc_diff, best.mcc_diff_low, best.mcc_diff_high)
            parts.append(f"The largest gain is {gain}, for {best.gene}.")
        if (lossy := _extreme(rows, "n_lost", largest=True)).n_lost:
            lost = f"{lossy.n_lost:,} of {lossy.n + lossy.n_lost:,} ({lossy.gene})"
            parts.append(f"Samples that not every tier calls are left out: at most {lost}.")
    return " ".join([*parts, "Each tier was trained once, so variation between seeds is unmeasured."])
