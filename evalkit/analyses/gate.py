"""Whether B is worse than A on these very samples. A no-call counts as wrong, and nothing is clustered."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.comparisons import SIGNIFICANCE
from evalkit.analyses.explanations import errors_of, explain_errors, label
from evalkit.analyses.pairs import ERROR_NAMES, NO_CALLS, Pair
from evalkit.analyses.tables import Rows, has_columns, stacked
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import Frames, outcomes, states
from evalkit.wording import counted

GATE_COLUMNS = "gene error n fixed introduced p p_holm regressed gated new_errors note mostly_in"
# B fails, whatever the p, if it gets no sample of a class right where A gets this many.
MIN_RIGHT_IN_A = 3
# What `explanations` calls each kind of error.
EXPLAINED_AS = {"misses": "miss", "false_calls": "false call", NO_CALLS: "no-call"}


@has_columns(GATE_COLUMNS)
def tests(lined_up: list[Pair]) -> Rows:
    """For each gene and kind of error, the exact test of errors introduced against errors fixed."""
    return [{"gene": pair.gene, "error": error} | _test(pair, error) for pair in lined_up for error in ERROR_NAMES]


def _test(pair: Pair, error: str) -> dict[str, Any]:
    if pair.scored_a and not pair.scored_b:
        return {"regressed": True, "note": "A scores it, and B does not"}
    members, wrong_a, wrong_b = pair.wrong(error)
    if not pair.scored_a or not len(members.truth):
        return {"regressed": False, "note": "no sample can show this error"}
    now_right, introduced, uncalled = pair.changes(error)
    # These are not errors fixed. The test still needs them, or no-calls that fall at random would fail it.
    recovered = 0 if error == NO_CALLS else np.sum(np.isnan(members.a[0]) & (wrong_b == 0))
    blind = np.sum(wrong_a == 0) >= MIN_RIGHT_IN_A and bool(wrong_b.all())
    tell_no_calls = uncalled and introduced > 1 and error != NO_CALLS
    notes = {
        f"B gets none right, and A gets {np.sum(wrong_a == 0):,}": blind,
        f"p allows for {counted(recovered, 'no-call')} now called right": recovered,
        f"{PRESENCE_ONLY}, so only no-calls count": pair.presence_only and error != NO_CALLS,
    }
    return {
        "n": len(members.truth),
        "fixed": now_right - recovered,
        "introduced": introduced,
        "p": metrics.regression_p(introduced, now_right),
        "regressed": blind,
        "new_errors": ERROR_NAMES[NO_CALLS if uncalled > introduced / 2 else error],
        "note": "; ".join(note for note, applies in notes.items() if applies),
        "mostly_in": f"{uncalled:,.0f} of {introduced:,.0f} are no-calls" if tell_no_calls else "",
    }


def judged(table: pd.DataFrame, gated: Collection[str] = ()) -> pd.DataFrame:
    """The `tests` of any number of pairs, under one adjustment for the gated errors and another for the rest.

    If no kind of error is named, all are gated.
    """
    table = table.assign(gated=table["error"].isin(list(gated or ERROR_NAMES)))
    p_holm = table.groupby("gated")["p"].transform(metrics.holm)
    return table.assign(p_holm=p_holm, regressed=table["regressed"] | (p_holm <= SIGNIFICANCE))


def fails(table: pd.DataFrame) -> bool:
    return bool((table["gated"] & table["regressed"]).any())


def mostly_in(table: pd.DataFrame, lined_up: list[Pair], b: Frames) -> list[str]:
    """For each of one pair's `tests`, what B's new errors go with, where they outnumber those that it fixed."""
    rising = table[table["introduced"] > table["fixed"]]
    wanted, places = set(zip(rising["gene"], rising["error"], strict=True)), {}
    if wanted:
        # B's errors are searched among the samples that A gets right, where all of them are new.
        a_is_right = {kind: np.zeros(len(b.records), dtype=bool) for kind in EXPLAINED_AS.values()}
        for pair, error in ((pair, error) for pair in lined_up for error in ERROR_NAMES):
            if (pair.gene, error) in wanted:
                members, wrong_a, _ = pair.shared().wrong(error)
                a_is_right[EXPLAINED_AS[error]][members.rows_b[wrong_a == 0]] = True
        new = {kind: (wrong, among & a_is_right[kind]) for kind, (wrong, among) in errors_of(b.records).items()}
        found = explain_errors(b.records, new).drop_duplicates(["gene", "error"])
        places = {(row.gene, row.error): row for row in found.itertuples()}
    return [
        "; ".join(filter(None, [_place(places.get((row.gene, EXPLAINED_AS[row.error])), row.introduced), uncalled]))
        for row, uncalled in zip(table.itertuples(), table["mostly_in"].astype("str").fillna(""), strict=True)
    ]


def _place(found: Any, n_new: float) -> str:
    if found is None:
        return ""
    word = {"lineage": "in", "species": "in", "carries": "in carriers of"}.get(found.trait)
    place = f"{word} {found.value}" if word else f"with {label(found.trait, found.value)}"
    doubt = "" if found.beyond_lineage or found.trait == "lineage" else ", or its clones"
    return f"{found.n_errors:,} of {n_new:,.0f} {place}{doubt}"


@has_columns("sample_id gene outcome_a outcome_b st")
def changed(lined_up: list[Pair], a: Frames) -> Rows:
    """Each sample and gene whose outcome differs between the runs."""
    parts = []
    for pair in lined_up:
        differs = pair.keeping(states(pair.truth, pair.a[0]) != states(pair.truth, pair.b[0]))
        before, after = (outcomes(states(differs.truth, calls[0])) for calls in (differs.a, differs.b))
        samples = a.samples[["sample_id", "st"]].iloc[differs.rows_a]
        parts.append(samples.assign(gene=pair.gene, outcome_a=before, outcome_b=after))
    return stacked(parts, (pair.gene for pair in lined_up))
