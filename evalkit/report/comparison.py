"""The screen that `evalkit compare` prints."""

import math
import textwrap
from collections.abc import Collection, Iterator

import pandas as pd

from evalkit.analyses.comparisons import BETTER, TRADE_OFF, WORSE, call_rate_sentence
from evalkit.analyses.labels import SIMULATED
from evalkit.inputs.cohort import Cohort
from evalkit.report.display import notes
from evalkit.wording import listing, number, p_value, with_interval

WIDTH = 120
MOST_GROUPS = 12


def comparison_text(a: Cohort, b: Cohort, tables: dict[str, pd.DataFrame], gated: Collection[str]) -> str:
    """From the tables `comparisons`, `gate` and any `by_<column>`."""
    blocks = [
        _runs(a, b),
        _scores(tables["comparisons"]),
        *(_subgroups(table) for name, table in tables.items() if name.startswith("by_")),
        _new_errors(tables["gate"]),
        _gate(tables["gate"], gated),
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _runs(a: Cohort, b: Cohort) -> Iterator[str]:
    shared = a.samples["sample_id"].isin(b.samples["sample_id"]).sum()
    yield "COMPARISON OF B AGAINST A" + (f" ({SIMULATED.lower()})" if a.simulated or b.simulated else "")
    for letter, cohort in (("A", a), ("B", b)):
        yield f"{letter}: {' '.join(str(cohort.spec.calls).split())}, {len(cohort):,} samples ({cohort.standing})"
    yield f"Both hold {shared:,} samples, and only those are compared."


def _aligned(rows: list[dict[str, str]]) -> Iterator[str]:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    for row in [dict(zip(widths, widths, strict=True)), *rows]:
        yield "  ".join(row[name].ljust(width) for name, width in widths.items()).rstrip()


def _from_to(a: float, b: float) -> str:
    return "N/A" if math.isnan(a) and math.isnan(b) else f"{number(a)} → {number(b)}"


def _scores(table: pd.DataFrame) -> Iterator[str]:
    yield "Scores of A → B on the samples that both call. The interval (95%) of the difference is clustered by ST."
    yield from _aligned(
        [
            {
                "Gene": row.gene,
                "n": f"{row.n:,}",
                "MCC": _from_to(row.mcc_a, row.mcc_b),
                "MCC, B minus A": with_interval(row.mcc_diff, row.mcc_diff_low, row.mcc_diff_high),
                "FNR": _from_to(row.fnr_a, row.fnr_b),
                "FPR": _from_to(row.fpr_a, row.fpr_b),
                "Call rate": _from_to(row.call_rate_a, row.call_rate_b),
                "Verdict": row.verdict,
            }
            for row in table.itertuples()
        ]
    )
    yield from textwrap.wrap(call_rate_sentence(table), WIDTH)
    if noted := notes(table):
        yield from textwrap.wrap(f"Note: {noted}.", WIDTH)


def _subgroups(table: pd.DataFrame) -> Iterator[str]:
    column = table.columns[1]
    differing = table[table["verdict"].isin([BETTER, WORSE, TRADE_OFF])].rename(columns={column: "group"})
    yield f"By {column}: {len(differing):,} of {len(table):,} comparisons differ, before any adjustment."
    for row in differing.head(MOST_GROUPS).itertuples():
        group = " ".join(str(row.group).split())
        difference = with_interval(row.mcc_diff, row.mcc_diff_low, row.mcc_diff_high)
        yield f"  {row.gene}, {group}: {row.verdict}; MCC, B minus A, {difference}; n = {row.n:,}"


def _new_errors(tests: pd.DataFrame) -> Iterator[str]:
    yield "Errors on these very samples, a no-call counting as wrong. p is one-sided, exact and Holm-adjusted."
    shown = tests[tests["regressed"] | (tests["fixed"] + tests["introduced"] > 0)]
    if shown.empty:
        yield "No error was fixed or introduced."
        return
    yield from _aligned(
        [
            {
                "Gene": row.gene,
                "Error": row.error.replace("_", " "),
                "Fixed": number(row.fixed, 0),
                "New": number(row.introduced, 0),
                "p": p_value(row.p_holm),
                "": "WORSE" if row.regressed else "",
                "Where the new errors lie": row.mostly_in or row.note,
            }
            for row in shown.itertuples()
        ]
    )


def _gate(tests: pd.DataFrame, gated: Collection[str]) -> Iterator[str]:
    counted = tests[tests["error"].isin(list(gated))] if gated else tests
    failed = counted[counted["regressed"]]
    reasons = dict.fromkeys(
        f"{row.gene} is no longer scored" if math.isnan(row.p) else f"{row.gene} has more {row.error.replace('_', ' ')}"
        for row in failed.itertuples()
    )
    if gated:
        names = listing(error.replace("_", " ") for error in gated)
        outcome = f"FAILED: {listing(reasons, 20)}." if reasons else "passed."
        yield from textwrap.wrap(f"The gate on {names} {outcome}", WIDTH)
    else:
        outcome = f"B is worse on these samples: {listing(reasons, 20)}." if reasons else "No regression was found."
        yield from textwrap.wrap(outcome, WIDTH)
