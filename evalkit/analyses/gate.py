"""Whether B is worse than A on these very samples. A no-call counts as wrong, and nothing is clustered."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.comparisons import SIGNIFICANCE
from evalkit.analyses.pairs import ERROR_NAMES, NO_CALLS, Pair
from evalkit.analyses.tables import Rows, has_columns, stacked
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import Frames, outcomes, states
from evalkit.wording import counted

GATE_COLUMNS = "gene error n fixed introduced p p_holm regressed gated new_errors note mostly_in"
# B fails, whatever the p, if it gets no sample of a class right where A gets this many.
MIN_RIGHT_IN_A = 3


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
        "mostly_in": f"{uncalled:,.0f} of {introduced:,.0f} are no-calls" if uncalled and error != NO_CALLS else "",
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
