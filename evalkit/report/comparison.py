"""The screen of `evalkit compare`: two experiments side by side, or a grid of a series."""

import math
import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.analyses import comparisons
from evalkit.analyses.comparisons import BETTER, IDENTICAL, NO_DIFFERENCE, TRADE_OFF, UNDEFINED, WORSE
from evalkit.analyses.labels import SIMULATED
from evalkit.analyses.pairs import ERROR_NAMES
from evalkit.events import PRESENCE_ONLY
from evalkit.finding import Finding
from evalkit.frames import About
from evalkit.report.display import notes
from evalkit.wording import counted, listing, number, p_value, with_interval

WIDTH = 120
# A list on the screen stops at this many rows. `--out` saves them all.
MOST_ROWS = 20
LONGEST_NAME = 40
MARKS = {WORSE: "▼", TRADE_OFF: "◆", BETTER: "▲"}
CALL_RATE_MARKS = {"rises": "↑", "falls": "↓", "": ""}
CALL_RATE_ALONE, NOT_JUDGED = "changed in call rate alone", "not judged"


class Experiment(NamedTuple):
    """What the screen tells of one experiment. `n_shared` counts the samples that the first has too."""

    name: str
    calls: Path
    about: About
    n: int
    n_shared: int
    findings: list[Finding]


def comparison_text(
    experiments: list[Experiment], tables: dict[str, pd.DataFrame], gated: Collection[str], counts_lacking: bool
) -> str:
    """Every table names its experiment, or the later one of its pair, in `tier_b`."""
    series = len(experiments) > 2
    shown = comparisons.distinct([_shortened(each.name) for each in experiments]) if series else ["A", "B"]
    names = dict(zip((each.name for each in experiments), shown, strict=True))
    experiments = [each._replace(name=name) for each, name in zip(experiments, shown, strict=True)]
    tables = {name: table.assign(tier_b=table["tier_b"].map(names)) for name, table in tables.items()}
    table = tables["comparisons"]
    table = table.assign(calls=list(map(comparisons.call_rate_change, table["call_rate_a"], table["call_rate_b"])))
    if series:
        blocks = [_series(experiments, table), _grid(tables["experiments"], table)]
    else:
        blocks = [_two(experiments[0], experiments[1], table), _scores(table)]
    blocks.append(_findings(experiments))
    blocks += [_subgroups(rows, series) for name, rows in tables.items() if name.startswith("by_")]
    blocks += [_corrected(tables["corrected"])] if "corrected" in tables else []
    blocks += [] if series else [_new_errors(tables["gate"])]
    blocks.append(_conclusion(experiments, tables["gate"], gated, counts_lacking))
    return "\n\n".join(filter(None, ("\n".join(block) for block in blocks))) + "\n"


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2]}…{name[1 - LONGEST_NAME // 2 :]}"


def _aligned(rows: list[dict[str, str]], most: int | None = MOST_ROWS, width: int = WIDTH) -> Iterator[str]:
    """The rows under their headings. Text in the last column goes on below where it would not fit."""
    shown = [{name: name for name in rows[0]}, *rows[:most]] if rows else []
    widths = [max(map(len, column)) for column in zip(*(row.values() for row in shown), strict=True)]
    for *cells, last in (row.values() for row in shown):
        start = "".join(cell.ljust(size + 2) for cell, size in zip(cells, widths, strict=False))
        lines = textwrap.wrap(last, max(width - len(start), 12), break_on_hyphens=False)
        yield (start + ("\n" + " " * len(start)).join(lines)).rstrip()
    if most and len(rows) > most:
        yield f"... and {counted(len(rows) - most, 'more row')}, which --out saves."


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _title(text: str, experiments: Collection[Experiment]) -> str:
    return text + (f" ({SIMULATED.lower()})" if any(each.about.simulated for each in experiments) else "")


def _tally(table: pd.DataFrame) -> dict[str, int]:
    """How many genes of one pair have each kind of result."""
    kinds = {BETTER: BETTER, TRADE_OFF: "traded off", WORSE: WORSE, IDENTICAL: "unchanged", NO_DIFFERENCE: "unchanged"}
    results = table["verdict"].map(kinds).fillna(NOT_JUDGED)
    # A gene that one of the two lacks has lost more than its call rate.
    alone = (table["calls"] != "") & ~table["verdict"].isin(list(MARKS)) & (table["n"] > 0)
    results = results.mask(alone, CALL_RATE_ALONE)
    return {kind: int((results == kind).sum()) for kind in [*kinds.values(), CALL_RATE_ALONE, NOT_JUDGED]}


def _two(a: Experiment, b: Experiment, table: pd.DataFrame) -> Iterator[str]:
    yield _title("COMPARISON OF B AGAINST A", [a, b])
    counts = [f"{n} {kind}" for kind, n in _tally(table).items() if n or kind not in (CALL_RATE_ALONE, NOT_JUDGED)]
    yield from _wrapped(f"Of {counted(len(table), 'gene')} in B: {listing(counts)}.")
    for each in (a, b):
        yield f"{each.name}: {' '.join(str(each.calls).split())}, {each.n:,} samples ({each.about.standing})"
    yield f"Both hold {b.n_shared:,} samples. The verdicts are about these two models, and another seed may differ."


def _series(experiments: list[Experiment], table: pd.DataFrame) -> Iterator[str]:
    first = experiments[0]
    yield from _wrapped(_title(f"COMPARISON OF {len(experiments) - 1} EXPERIMENTS AGAINST {first.name}", experiments))
    rows = []
    for each in experiments:
        tally = _tally(table[table["tier_b"] == each.name])
        tally["call rate only"] = tally.pop(CALL_RATE_ALONE)
        if not _tally(table)[NOT_JUDGED]:
            del tally[NOT_JUDGED]
        row = {"Experiment": each.name} | {
            kind.capitalize(): "" if each is first else str(n) for kind, n in tally.items()
        }
        rows.append(row | {"Samples": f"{each.n:,}", "Shared": f"{each.n_shared:,}"})
    yield from _aligned(rows, most=None)
    for standing in dict.fromkeys(each.about.standing for each in experiments):
        own = [each.name for each in experiments if each.about.standing == standing]
        yield from _wrapped(f"{'All' if len(own) == len(experiments) else listing(own, len(own))}: {standing}.")
    yield "The counts are of genes. The verdicts are about these models, and are not adjusted for their number."


def _grid(scores: pd.DataFrame, table: pd.DataFrame) -> Iterator[str]:
    yield "MCC and FNR of each experiment on its own samples. A mark compares it with the first, on the shared ones:"
    yield "▲ better, ▼ worse, ◆ a trade-off, ↑ a higher call rate, ↓ a lower one."
    marks = {(r.tier_b, r.gene): MARKS.get(r.verdict, "") + CALL_RATE_MARKS[r.calls] for r in table.itertuples()}
    genes = list(dict.fromkeys(scores["gene"]))
    columns = []
    for name, rows in scores.groupby("tier_b", sort=False):
        own = rows.set_index(rows["gene"].astype("str")).reindex(genes)
        cells = (f"{number(r.mcc):>6} {number(r.fnr):>5} {marks.get((name, r.Index), '')}" for r in own.itertuples())
        columns.append(_padded([f" {name}", "   MCC   FNR   ", *cells]))
    while columns:
        lines = [gene + cell for gene, cell in zip(_padded(["", "Gene", *genes]), columns.pop(0), strict=True)]
        while columns and len(lines[0] + columns[0][0]) <= WIDTH:
            lines = [line + cell for line, cell in zip(lines, columns.pop(0), strict=True)]
        yield from ["", *(line.rstrip() for line in lines)]


def _padded(cells: list[str]) -> list[str]:
    width = max(map(len, cells)) + 1
    return [cell.ljust(width) for cell in cells]


def _from_to(a: float, b: float) -> str:
    return "N/A" if math.isnan(a) and math.isnan(b) else f"{number(a)} → {number(b)}"


def _verdict(row: Any) -> str:
    """Where no score can be compared, a change in the call rate is the result."""
    beside = ", ".join(
        filter(None, [row.more_errors and f"more {row.more_errors}", row.calls and f"call rate {row.calls}"])
    )
    if not beside:
        return row.verdict
    return beside if row.verdict == UNDEFINED else f"{row.verdict} ({beside})"


def _scores(table: pd.DataFrame) -> Iterator[str]:
    yield "Scores of A → B on the samples that both call, with a 95% interval for the difference in new lineages."
    paired = table[table["n"] > 0]
    if len(paired) > MOST_ROWS:
        order = {verdict: place for place, verdict in enumerate(MARKS)}
        paired = paired.sort_values("verdict", key=lambda verdicts: verdicts.map(order), kind="stable")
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
                "Verdict": _verdict(row),
            }
            for row in paired.itertuples()
        ],
        width=2 * WIDTH,
    )
    yield from _wrapped(" ".join(comparisons.call_rate_sentences(paired, "From A to B")))
    if noted := notes(table):
        yield from _wrapped(f"Note: {noted}.")


def _findings(experiments: list[Experiment]) -> Iterator[str]:
    """Experiments that have one kind of finding for the same genes share a line."""
    facts: dict[tuple[str, str], dict[str, str]] = {}
    for each in experiments:
        for finding in each.findings:
            facts.setdefault((finding.kind, finding.genes), {})[each.name] = finding.fact
    yield from ["Serious findings, which `evalkit summary` gives with advice:"] if facts else []
    for by_name in facts.values():
        name, fact = next(iter(by_name.items()))
        whose = f" (The counts are those of {name}.)" if len(set(by_name.values())) > 1 else ""
        yield from _wrapped(f"- {listing(by_name, most=len(by_name))}: {fact}{whose}", indent="  ")


def _subgroups(table: pd.DataFrame, series: bool) -> Iterator[str]:
    differing = table[table["verdict"].isin(list(MARKS)) | (table["more_errors"] != "")]
    yield f"By {table.columns[1]}: {len(differing):,} of {len(table):,} comparisons differ, unadjusted."
    yield from _aligned(
        [
            ({"Experiment": row.tier_b} if series else {})
            | {
                "Gene": row.gene,
                "Group": "not given" if pd.isna(group) else " ".join(str(group).split()),
                "n": f"{row.n:,}",
                "MCC, B minus A": with_interval(row.mcc_diff, row.mcc_diff_low, row.mcc_diff_high),
                "Verdict": row.verdict + (f" (more {row.more_errors})" if row.more_errors else ""),
            }
            for row, group in zip(differing.itertuples(), differing.iloc[:, 1], strict=True)
        ]
    )


def _corrected(table: pd.DataFrame) -> Iterator[str]:
    yield "Scores against the measured copies, each run on its own samples. They are not tested, and not gated."
    yield from _aligned(
        [
            {"Gene": row["gene"], "Run": row["tier_b"]}
            | {s.upper(): with_interval(row[s], row[f"{s}_low"], row[f"{s}_high"]) for s in ("mcc", "fnr", "ppv")}
            for row in table.dropna(subset="mcc").sort_values("gene", kind="stable").to_dict("records")
        ]
    )


def _new_errors(tests: pd.DataFrame) -> Iterator[str]:
    changed = tests[tests["fixed"] + tests["introduced"] > 0]
    yield "Errors on these very samples, a no-call counting as wrong. p is one-sided, exact and Holm-adjusted."
    if changed.empty:
        yield "No error was fixed or introduced."
    yield from _aligned(
        [
            {
                "Gene": row.gene,
                "Error": ERROR_NAMES[row.error],
                "Fixed": number(row.fixed, 0),
                "New": number(row.introduced, 0),
                "p": p_value(row.p_holm),
                "": "MORE" if row.regressed else "",
                "Where the new errors lie": "; ".join(filter(None, [row.mostly_in, row.note])),
            }
            for row in (changed.sort_values("p", kind="stable") if len(changed) > MOST_ROWS else changed).itertuples()
        ]
    )


def _rises(tests: pd.DataFrame, most: int) -> str:
    """The tests of one pair that regressed, as counts of errors."""
    lost = tests.loc[tests["p"].isna(), "gene"].unique()
    reasons = [f"{listing(lost)} {'is' if len(lost) == 1 else 'are'} no longer scored"] if len(lost) else []
    # New no-calls show in each truth class, and again by themselves.
    once = tests.dropna(subset="p").sort_values("introduced", ascending=False, kind="stable")
    for row in once.drop_duplicates(["gene", "new_errors"]).itertuples():
        among = f" among the true {'events' if row.error == 'misses' else 'normals'}"
        errors = row.new_errors + ("" if row.new_errors == ERROR_NAMES[row.error] else among)
        reasons.append(f"{row.gene} has more {errors} ({row.introduced:,.0f} new, {row.fixed:,.0f} fixed)")
    return listing(reasons, most)


def _conclusion(
    experiments: list[Experiment], tests: pd.DataFrame, gated: Collection[str], counts_lacking: bool
) -> Iterator[str]:
    (first, *later), failed = experiments, tests[tests["gated"] & tests["regressed"]]
    the_gate = f"The gate on {listing(ERROR_NAMES[error] for error in gated)}"
    if failed.empty:
        yield f"{the_gate} passed." if gated else "No rise in errors on these very samples is significant."
    for name, rows in failed.groupby("tier_b", sort=False):
        whose = f" for {name}" if len(later) > 1 else ""
        opening = f"{the_gate} FAILED{whose}" if gated else f"Counting errors on these very samples{whose}"
        yield from _wrapped(f"{opening}: {_rises(rows, 2 if whose else 8)}.", indent="  ")

    # A pass says nothing of what could not be tested.
    lacking = [f"{each.name} lacks {first.n - each.n_shared:,}" for each in later if each.n_shared < first.n]
    if lacking:
        fate = "They count as no-calls. To compare on the shared samples alone, add --shared-only."
        untested = "They were not tested" + ("." if gated else ", but --fail-on would count them as no-calls.")
        yield from _wrapped(
            f"{listing(lacking)} of {first.name}'s {first.n:,} samples. {fate if counts_lacking else untested}"
        )
    if len(unjudged := tests.loc[tests["note"].str.contains(PRESENCE_ONLY), "gene"].unique()):
        yield from _wrapped(f"For {listing(unjudged)}, {PRESENCE_ONLY}, so only no-calls were tested.")
