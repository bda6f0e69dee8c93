"""Run B against run A, on the samples that both call. Tiers, callers, seeds and thresholds all take this path."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.pairs import ERRORS, Pair, Side, pairs
from evalkit.analyses.subgroups import group_codes
from evalkit.analyses.tables import has_columns, stacked
from evalkit.events import PRESENCE_ONLY
from evalkit.metrics import PairedDifference
from evalkit.metrics.arrays import mean
from evalkit.wording import joined, listing, number

BETTER, WORSE, TRADE_OFF, IDENTICAL = "better", "worse", "trade-off", "identical"
NO_DIFFERENCE, NOT_COMPARABLE, UNDEFINED = "no difference found", "not comparable", "undefined"
SIGNIFICANCE = 0.05
# A change in call rate that is worth a reader's notice.
CALL_RATE_CHANGE = 0.01
COMPARISON_COLUMNS = " ".join(
    [
        "gene tier_a tier_b n n_lost mcc_a mcc_b mcc_diff mcc_diff_low mcc_diff_high verdict",
        *(f"{error}_fixed {error}_introduced {error}_p {error}_p_holm" for error in ERRORS),
        *(f"{rate}_a {rate}_b {rate}_diff {rate}_diff_low {rate}_diff_high" for rate in ("fnr", "fpr")),
        "call_rate_a call_rate_b mcc_diff_p fnr_diff_p fpr_diff_p n_seeds_a n_seeds_b more_errors note",
    ]
)


def compare_calls(a: Side, b: Side) -> pd.DataFrame:
    """A row for each gene of either run. A difference is B minus A."""
    return comparison(pairs(a, b), a, b)


@has_columns(COMPARISON_COLUMNS)
def comparison(lined_up: list[Pair], a: Side, b: Side) -> pd.DataFrame:
    """The paired differences of two runs, B minus A, on the samples with truth that both call."""
    rows = pd.DataFrame([{"gene": pair.gene, **compare_pair(pair)} for pair in lined_up])
    table = stacked([rows], (pair.gene for pair in lined_up)).assign(tier_a=a.name, tier_b=b.name)
    return with_holm(table) if len(table) else table


def comparison_by(lined_up: list[Pair], a: Side, b: Side, column: pd.Series) -> pd.DataFrame:
    """`comparison` within each group of a column, which runs along A's samples."""
    codes, groups = group_codes([column])
    parts = []
    for code, group in enumerate(groups.iloc[:, 0]):
        part = comparison([pair.keeping(codes[pair.rows_a] == code) for pair in lined_up], a, b)
        part.insert(1, f"{column.name}_metadata" if column.name in part else column.name, group)
        parts.append(part)
    return pd.concat(parts).sort_values("gene", kind="stable", ignore_index=True)


def with_holm(table: pd.DataFrame) -> pd.DataFrame:
    """Adjust one pair's tests of fixed against introduced errors, across its genes."""
    return table.assign(**{f"{error}_p_holm": metrics.holm(table[f"{error}_p"]) for error in ERRORS})


def differences(pair: Pair) -> dict[str, PairedDifference]:
    """B minus A in MCC, FNR and FPR. A truth that records only presence can give none."""
    shared = pair.called_by_both()
    truth = shared.truth * np.nan if pair.presence_only else shared.truth
    return metrics.paired_differences(truth, shared.a, shared.b, shared.clusters)


def difference_columns(name: str, difference: PairedDifference) -> dict[str, float]:
    return {
        name: difference.estimate,
        f"{name}_low": difference.low,
        f"{name}_high": difference.high,
        f"{name}_p": difference.p,
    }


def call_rate(calls: np.ndarray) -> float:
    return mean(~np.isnan(calls))


def compare_pair(pair: Pair) -> dict[str, Any]:
    """One gene's row. Scores are means over the seeds; fixed and introduced errors are those of the first seeds."""
    shared, found = pair.called_by_both(), differences(pair)
    called_by_any = ~np.isnan(np.vstack([pair.a, pair.b])).all(axis=0)
    row: dict[str, Any] = {
        "n": len(shared.truth),
        "n_lost": int(called_by_any.sum()) - len(shared.truth),
        "call_rate_a": call_rate(pair.a),
        "call_rate_b": call_rate(pair.b),
        "n_seeds_a": len(pair.a),
        "n_seeds_b": len(pair.b),
    }
    for score, difference in found.items():
        row |= {f"{score}_a": difference.a, f"{score}_b": difference.b}
        row |= difference_columns(f"{score}_diff", difference)
    cells = metrics.paired_cells(shared.truth, shared.a[0], shared.b[0], shared.clusters)
    for error, (truth_class, _) in ERRORS.items():
        change = metrics.error_change(cells, truth_class=truth_class)._asdict()
        row |= {f"{error}_{name}": np.nan if pair.presence_only else value for name, value in change.items()}
    more_errors = _more_errors(pair, found)
    verdict = _verdict(shared, found, more_errors)
    return row | {"verdict": verdict, "more_errors": more_errors, "note": _note(shared, found, verdict)}


def _verdict(shared: Pair, found: dict[str, PairedDifference], more_errors: str) -> str:
    if len(shared.truth) and (shared.a[:, None] == shared.b).all():
        return IDENTICAL
    mcc, fnr, fpr = found["mcc"], found["fnr"], found["fpr"]
    better = mcc.low > 0 or fnr.high < 0 or fpr.high < 0
    worse = mcc.high < 0 or fnr.low > 0 or fpr.low > 0
    # New no-calls, and errors confined to one lineage, escape those intervals, but must not be summed up as "better".
    if better and (worse or more_errors):
        return TRADE_OFF
    if better or worse:
        return BETTER if better else WORSE
    return UNDEFINED if np.isnan(mcc.low) else NO_DIFFERENCE


def _more_errors(pair: Pair, found: dict[str, PairedDifference]) -> str:
    """The kinds of error of which B makes more: for new lineages, or by the gate's test on these very samples."""
    kinds = []
    for error, (_, rate) in ERRORS.items():
        _, fixed, introduced = pair.changes(error)
        if found[rate].low > 0:
            kinds.append(error.replace("_", " "))
        elif metrics.regression_p(introduced.sum(), fixed.sum()) <= SIGNIFICANCE / 2:
            kinds.append(pair.name_of_new(error))
    return listing(dict.fromkeys(kinds))


def _note(shared: Pair, found: dict[str, PairedDifference], verdict: str) -> str:
    if shared.scored_a != shared.scored_b:
        return "only one of the two runs scores it"
    if not len(shared.truth):
        return "no sample has truth and a call in both runs"
    if shared.presence_only:
        return PRESENCE_ONLY
    notes = []
    if np.isnan(found["mcc"].estimate):
        notes.append("the truth has one class")
    elif verdict == UNDEFINED:
        notes.append("there are too few lineages for an interval")
    if shared.clusters is None:
        notes.append("too few samples have an ST, so the intervals take samples as independent")
    if min(len(shared.a), len(shared.b)) == 1 < max(len(shared.a), len(shared.b)):
        notes.append(
            "the run with one seed borrows the other's variation between seeds, so the interval may be too narrow"
        )
    return "; ".join(notes)


def by_verdict(table: pd.DataFrame, phrases: dict[str, str]) -> str:
    """A sentence for each verdict in the table, which names its genes at `{genes}`."""
    genes = {verdict: listing(table.loc[table["verdict"] == verdict, "gene"]) for verdict in phrases}
    return joined(*(phrase.replace("{genes}", genes[verdict]) for verdict, phrase in phrases.items() if genes[verdict]))


def call_rate_sentence(table: pd.DataFrame, between: str, least: float = CALL_RATE_CHANGE) -> str:
    """The changes in call rate within one pair of runs, which `between` names as in "From A to B"."""
    change = table["call_rate_b"] - table["call_rate_a"]
    sentences = []
    for verb, rows in (("rises", table[change >= least]), ("falls", table[change <= -least])):
        named = (f"from {number(r.call_rate_a)} to {number(r.call_rate_b)} for {r.gene}" for r in rows.itertuples())
        sentences.append(f"{between}, the call rate {verb} {listing(named, 4)}." if len(rows) else "")
    return joined(*sentences)


def pair_sentence(table: pd.DataFrame) -> str:
    """What one pair of runs shows."""
    a, b = table[["tier_a", "tier_b"]].iloc[0]
    phrases = {
        BETTER: f"For {{genes}}, {b} is better.",
        WORSE: f"For {{genes}}, {b} is worse.",
        NO_DIFFERENCE: "No difference was found for {genes}.",
        IDENTICAL: "The calls of {genes} are identical on the samples that both call.",
        NOT_COMPARABLE: "The two are not comparable for {genes}: more than training size changed.",
        UNDEFINED: "No difference can be estimated for {genes}.",
        TRADE_OFF: "For {genes} it is a trade-off: one score improves while another worsens.",
    }
    more = table[table["more_errors"] != ""]
    traded, local = more[more["verdict"] == TRADE_OFF], more[more["verdict"].isin([NO_DIFFERENCE, IDENTICAL])]
    return joined(
        by_verdict(table, phrases),
        f"There {b} has {_more_of_each(traded)}." if len(traded) else "",
        f"On these very samples, however, {b} has {_more_of_each(local)}." if len(local) else "",
        call_rate_sentence(table, f"From {a} to {b}"),
    )


def _more_of_each(rows: pd.DataFrame) -> str:
    by_kind = rows.groupby("more_errors", sort=False)["gene"]
    return "; and ".join(f"more {errors} for {listing(genes)}" for errors, genes in by_kind)
