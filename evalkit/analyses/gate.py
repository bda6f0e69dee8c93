"""Whether B is worse than A on these very samples. A no-call counts as wrong, and nothing is clustered."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.comparisons import SIGNIFICANCE
from evalkit.analyses.pairs import ERRORS, Pair
from evalkit.analyses.tables import Rows, has_columns, stacked
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import Frames, by_gene, outcomes, states


@has_columns("gene error n fixed introduced p p_holm regressed gated new_errors note")
def gate(lined_up: list[Pair], gated: Collection[str] = ()) -> Rows:
    """For each gene and kind of error, the exact test of errors introduced against errors fixed.

    The gated kinds of error are adjusted together, apart from any other. If none is named, both are gated.
    """
    table = pd.DataFrame([_test(pair, error) for pair in lined_up for error in ERRORS])
    table["gated"] = table["error"].isin(list(gated or ERRORS))
    table["p_holm"] = table.groupby("gated")["p"].transform(metrics.holm)
    return table.assign(regressed=table["lost"] | (table["p_holm"] <= SIGNIFICANCE))


def _test(pair: Pair, error: str) -> dict:
    lost = pair.scored_a and not pair.scored_b
    row = {"gene": pair.gene, "error": error, "lost": lost, "p": np.nan}
    if lost:
        return row | {"note": "A scores it, and B does not"}
    members, fixed, introduced = pair.changes(error)
    if not pair.scored_a or not len(members.truth):
        return row | {"note": "no sample can show this error"}
    return row | {
        "n": len(members.truth),
        "fixed": fixed.sum(),
        "introduced": introduced.sum(),
        "p": metrics.regression_p(introduced.sum(), fixed.sum()),
        "new_errors": pair.name_of_new(error),
        "note": f"{PRESENCE_ONLY}, so only no-calls count" if pair.presence_only else "",
    }


def mostly_in(pair: Pair, error: str, a: Frames, b: Frames) -> str:
    """The ST, and the allele, that hold over half of the new errors; and how many of them are no-calls."""
    members, _, introduced = pair.changes(error)
    new_errors = members.keeping(introduced == 1)
    n = len(new_errors.truth)
    if n < 2:
        return ""
    # A new miss is an allele that A called, and a new false call one that B calls.
    caller, rows = (a, new_errors.rows_a) if error == "misses" else (b, new_errors.rows_b)
    records = by_gene(caller.records)[new_errors.gene]
    places = {"in": a.samples["st"].iloc[new_errors.rows_a]}
    for alleles in (records["called_alleles"], records["truth_alleles"]):
        if len(set(alleles[records["called_event"] == 1].unique()) - {""}) > 1:
            places["with"] = alleles.iloc[rows].astype("str").replace("", None)
    parts = []
    for word, names in places.items():
        commonest = names.value_counts().head(1)
        parts += [f"{count:,} of {n:,} {word} {name}" for name, count in commonest.items() if count > n / 2]
    if no_calls := np.isnan(new_errors.b[0]).sum():
        parts.append(f"{no_calls:,} of {n:,} are no-calls")
    return "; ".join(parts)


@has_columns("sample_id gene outcome_a outcome_b st")
def changed(lined_up: list[Pair], a: Frames) -> Rows:
    """Each sample and gene whose outcome differs between the runs."""
    parts = []
    for pair in lined_up:
        state_a, state_b = states(pair.truth, pair.a[0]), states(pair.truth, pair.b[0])
        differs = state_a != state_b
        parts.append(
            a.samples.iloc[pair.rows_a[differs]][["sample_id", "st"]].assign(
                gene=pair.gene,
                outcome_a=outcomes(state_a[differs]),
                outcome_b=outcomes(state_b[differs]),
            )
        )
    return stacked(parts, (pair.gene for pair in lined_up))
