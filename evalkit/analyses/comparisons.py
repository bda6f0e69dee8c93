"""Run B against run A, on the samples that both call. Tiers, callers, seeds and thresholds all take this path."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.pairs import ERROR_NAMES, ERRORS, NO_CALLS, Pair, Side
from evalkit.analyses.subgroups import group_codes
from evalkit.analyses.tables import stacked
from evalkit.events import PRESENCE_ONLY
from evalkit.metrics import PairedDifference
from evalkit.metrics.arrays import mean
from evalkit.wording import listing, number

BETTER, WORSE, TRADE_OFF, IDENTICAL = "better", "worse", "trade-off", "identical"
NO_DIFFERENCE, NOT_COMPARABLE, UNDEFINED = "no difference found", "not comparable", "undefined"
SIGNIFICANCE = 0.05
# The sign of a difference that is for the better.
GAIN = {"mcc": 1, "fnr": -1, "fpr": -1}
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
# What the plateau needs besides: the `PairedDifference` in MCC, and each side's MCC in each seed.
GAIN_COLUMNS = "gain seed_mccs"


def comparison(lined_up: list[Pair], a: Side, b: Side, columns: str = COMPARISON_COLUMNS) -> pd.DataFrame:
    """A row for each gene of either run, with B minus A on the samples with truth that both call."""
    rows = pd.DataFrame([{"gene": pair.gene, **compare_pair(pair)} for pair in lined_up])
    table = stacked([rows], (pair.gene for pair in lined_up)).assign(tier_a=a.name, tier_b=b.name)
    return with_holm(table.reindex(columns=columns.split()))


def comparison_by(lined_up: list[Pair], a: Side, b: Side, column: pd.Series) -> pd.DataFrame:
    """`comparison` within each group of a column, which runs along A's samples."""
    codes, groups = group_codes([column])
    parts = []
    for code, group in enumerate(groups.iloc[:, 0]):
        part = comparison([pair.keeping(codes[pair.rows_a] == code) for pair in lined_up], a, b)
        part.insert(1, f"{column.name}_metadata" if column.name in part else column.name, group)
        parts.append(part)
    return pd.concat(parts).sort_values("gene", kind="stable", ignore_index=True)


def distinct(names: list[str]) -> list[str]:
    """The names of some runs, with its position added to any that two of them share."""
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, start=1)]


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
        "gain": found["mcc"],
        "seed_mccs": [[metrics.count(shared.truth, call).mcc for call in seeds] for seeds in (shared.a, shared.b)],
    }
    for score, difference in found.items():
        row |= {f"{score}_a": difference.a, f"{score}_b": difference.b}
        row |= difference_columns(f"{score}_diff", difference)
    cells = metrics.paired_cells(shared.truth, shared.a[0], shared.b[0], shared.clusters)
    for error, (truth_class, _) in ERRORS.items():
        change = metrics.error_change(cells, truth_class=truth_class)._asdict()
        row |= {f"{error}_{name}": np.nan if pair.presence_only else value for name, value in change.items()}
    row["more_errors"] = _more_errors(pair, found)
    calls_agree = len(shared.truth) > 0 and bool((shared.a[:, None] == shared.b).all())
    row["verdict"] = IDENTICAL if calls_agree and not row["n_lost"] else _verdict(found, row["more_errors"])
    return row | {"note": "; ".join(_notes(shared, found, row))}


def _verdict(found: dict[str, PairedDifference], more_errors: str) -> str:
    p_values = metrics.holm([difference.p for difference in found.values()])
    gains = np.array([GAIN[score] * difference.estimate for score, difference in found.items()])
    better, worse = (np.any((p_values <= SIGNIFICANCE) & (sign * gains > 0)) for sign in (1, -1))
    # New no-calls, and errors confined to one lineage, escape those tests, but must not be summed up as "better".
    if better and (worse or more_errors):
        return TRADE_OFF
    if better or worse:
        return BETTER if better else WORSE
    return UNDEFINED if np.isnan(found["mcc"].low) else NO_DIFFERENCE


def _more_errors(pair: Pair, found: dict[str, PairedDifference]) -> str:
    """The kinds of error of which B makes more: for new lineages, or by the gate's test on these very samples."""
    kinds = []
    for error, (_, rate) in ERRORS.items():
        fixed, introduced, uncalled = pair.changes(error)
        if found[rate].low > 0:
            kinds.append(ERROR_NAMES[error])
        elif metrics.regression_p(introduced, fixed) <= SIGNIFICANCE / 2:
            kinds.append(ERROR_NAMES[NO_CALLS if uncalled > introduced / 2 else error])
    return listing(dict.fromkeys(kinds))


def call_rate_change(before: float, after: float, least: float = CALL_RATE_CHANGE) -> str:
    """Whether it "rises" or "falls"; "" for a change under `least`."""
    # Rounding first, since 0.96 - 0.94 is a shade under 0.02 in floating point.
    return ("rises" if after > before else "falls") if round(abs(after - before), 12) >= least else ""


def _notes(shared: Pair, found: dict[str, PairedDifference], row: dict[str, Any]) -> Iterator[str]:
    if shared.scored_a != shared.scored_b:
        yield "only one of the two scores it"
        return
    if change := call_rate_change(row["call_rate_a"], row["call_rate_b"]):
        yield f"the call rate {change}"
    if not len(shared.truth) or shared.presence_only:
        yield PRESENCE_ONLY if len(shared.truth) else "no sample has truth and a call in both"
        return
    if np.isnan(found["mcc"].estimate):
        yield "the truth has one class"
    elif row["verdict"] == UNDEFINED:
        yield "there are too few lineages for an interval"
    marginal = listing(score.upper() for score, difference in found.items() if difference.p <= SIGNIFICANCE)
    if marginal and row["verdict"] == NO_DIFFERENCE:
        yield f"there is a difference in {marginal}, but not after adjusting for the three scores"
    if shared.clusters is None:
        yield "too few samples have an ST, so the intervals take samples as independent"
    if min(len(shared.a), len(shared.b)) == 1 < max(len(shared.a), len(shared.b)):
        yield "the model with one seed borrows the other's variation between seeds, so the interval may be too narrow"


def call_rate_sentences(table: pd.DataFrame, between: str, least: float = CALL_RATE_CHANGE) -> list[str]:
    """The changes in call rate within one pair of runs, which `between` names as in "From A to B"."""
    named: dict[str, list[str]] = {"rises": [], "falls": []}
    for gene, before, after in table[["gene", "call_rate_a", "call_rate_b"]].itertuples(index=False):
        if change := call_rate_change(before, after, least):
            named[change].append(f"from {number(before)} to {number(after)} for {gene}")
    return [f"{between}, the call rate {change} {listing(genes, 4)}." for change, genes in named.items() if genes]


def pair_sentences(table: pd.DataFrame, b: str) -> list[str]:
    """What one pair of runs shows, with `b` as the name of the second."""
    phrases = {
        BETTER: "For {genes}, {b} is better.",
        WORSE: "For {genes}, {b} is worse.",
        NO_DIFFERENCE: "No difference was found for {genes}.",
        IDENTICAL: "The calls of {genes} are identical.",
        NOT_COMPARABLE: "The two are not comparable for {genes}: more than training size changed.",
        UNDEFINED: "No difference in the scores can be estimated for {genes}.",
        TRADE_OFF: "For {genes} it is a trade-off: one score improves while another worsens.",
    }
    genes = {verdict: listing(table.loc[table["verdict"] == verdict, "gene"]) for verdict in phrases}
    sentences = [phrases[verdict].format(genes=genes[verdict], b=b) for verdict in phrases if genes[verdict]]
    for opening, verdicts in (("There", [TRADE_OFF]), ("On these very samples, however,", [NO_DIFFERENCE, UNDEFINED])):
        rows = table[table["verdict"].isin(verdicts) & (table["more_errors"] != "")]
        more = [f"more {kind} for {listing(own)}" for kind, own in rows.groupby("more_errors", sort=False)["gene"]]
        sentences += [f"{opening} {b} has {'; and '.join(more)}."] if more else []
    return sentences + call_rate_sentences(table, "From {} to {}".format(*table[["tier_a", "tier_b"]].iloc[0]))
