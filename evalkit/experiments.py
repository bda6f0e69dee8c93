"""`evalkit compare`: two experiments side by side without a study file, and the screen that tells of them."""

import math
import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evalkit.analyses import comparisons, gate
from evalkit.analyses.labels import SIMULATED
from evalkit.analyses.pairs import Side, pairs, require_shared_samples
from evalkit.analyses.subgroups import as_groups
from evalkit.analyses.verification import corrected
from evalkit.errors import InputError
from evalkit.frames import Frames
from evalkit.inputs.frames import read_frames, read_with_genes_of, sample_column
from evalkit.inputs.freshness import files_of, sha256
from evalkit.inputs.samples import is_among
from evalkit.inputs.study_file import RunSpec, one_tier_study
from evalkit.report.display import notes
from evalkit.wording import counted, listing, number, p_value, with_interval

WIDTH = 120
# Each table on the screen stops at this many rows. `--out` saves them all.
MOST_ROWS = 20


class Comparison(NamedTuple):
    text: str
    tables: dict[str, pd.DataFrame]
    failed: bool


def compare_experiments(path_a: Path, path_b: Path, gated: Collection[str], **options: Any) -> Comparison:
    """B against A, each a config or calls. `gated` holds "misses", "false_calls", both or neither."""
    spec_a, spec_b = _spec(path_a, path_b, options), _spec(path_b, path_a, options)
    both = f"{path_a} and {path_b}"
    _require_one_truth(spec_a, spec_b, both)
    a, b = read_frames(spec_a), read_with_genes_of(spec_a, spec_b.spelling_as(spec_a.calls))
    calls_a, calls_b = Side.of([a]), Side.of([b])
    require_shared_samples(calls_a._replace(name=str(path_a)), calls_b._replace(name=str(path_b)))
    if calls_a.name == calls_b.name:
        calls_a, calls_b = calls_a._replace(name="A"), calls_b._replace(name="B")

    lined_up = pairs(calls_a, calls_b)
    by_gene = {pair.gene: pair for pair in lined_up}
    tests = gate.gate(lined_up, gated)
    tests["mostly_in"] = [gate.mostly_in(by_gene[row.gene], row.error, a, b) for row in tests.itertuples()]
    deciding = tests[tests["gated"]]
    if deciding["p"].isna().all() and not deciding["regressed"].any():
        errors = " or ".join(gated).replace("_", " ") or "errors"
        cause = f"no sample that both hold has a truth that could show {errors} of a gene that A scores"
        raise InputError(both, f"nothing to compare: {cause}")

    table = comparisons.comparison(lined_up, calls_a, calls_b)
    table.insert(0, "cohort", a.about.cohort if a.about.held_out else b.about.cohort)
    tables = {"comparisons": table, "gate": tests, "changed": gate.changed(lined_up, a)}
    blocks = [_runs(a, b, spec_a.calls, spec_b.calls), _scores(table)]
    for column in a.about.by:
        by_group = comparisons.comparison_by(
            lined_up, calls_a, calls_b, as_groups(sample_column(a.samples, a.metadata, column))
        )
        tables[f"by_{column.lower()}"] = by_group
        blocks.append(_subgroups(by_group))
    if a.about.has_measurements:
        each = (corrected(run.records, run.genes, run.about).assign(run=name) for name, run in (("A", a), ("B", b)))
        tables["corrected"] = pd.concat(each)
        blocks.append(_corrected(tables["corrected"]))
    blocks += [_new_errors(tests), _conclusion(deciding, gated, a, b)]
    text = "\n\n".join("\n".join(block) for block in blocks) + "\n"
    return Comparison(text, tables, failed=bool(gated) and bool(deciding["regressed"].any()))


def _is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _spec(path: Path, other: Path, options: dict[str, Any]) -> RunSpec:
    """Bare calls beside a config are scored by that config's truth."""
    if _is_config(path):
        return one_tier_study(path, **options).runs()[-1]
    if not (_is_config(other) or options.get("amrfinder") or options.get("kleborate")):
        ways_on = "give --truth, or the experiments' config files. To see how far B is from A, give A as the truth"
        raise InputError("options", f"no truth is named: {ways_on}")
    return one_tier_study(other if _is_config(other) else None, calls=path, **options).runs()[-1]


def _require_one_truth(a: RunSpec, b: RunSpec, both: str) -> None:
    for key, option in (("amrfinder", "--truth"), ("kleborate", "--kleborate")):
        first, second = (getattr(spec.sources.truth, key) for spec in (a, b))
        if first != second and sorted(map(sha256, files_of(first))) != sorted(map(sha256, files_of(second))):
            cause = f"the two name different truth ({first or 'none'} and {second or 'none'}); choose one with {option}"
            raise InputError(both, cause)


def _n_shared(a: Frames, b: Frames) -> int:
    return int(is_among(a.samples["sample_id"], b.samples["sample_id"]).sum())


def _runs(a: Frames, b: Frames, calls_a: Path, calls_b: Path) -> Iterator[str]:
    yield "COMPARISON OF B AGAINST A" + (f" ({SIMULATED.lower()})" if a.about.simulated or b.about.simulated else "")
    for letter, run, calls in (("A", a, calls_a), ("B", b, calls_b)):
        yield f"{letter}: {' '.join(str(calls).split())}, {len(run.samples):,} samples ({run.about.standing})"
    yield f"Both hold {_n_shared(a, b):,} samples, and only those are compared."


def _aligned(rows: list[dict[str, str]]) -> Iterator[str]:
    shown = rows[:MOST_ROWS]
    widths = {name: max(len(name), *(len(row[name]) for row in shown)) for name in rows[0]} if rows else {}
    for row in [{name: name for name in widths}, *shown] if rows else ():
        yield "  ".join(row[name].ljust(width) for name, width in widths.items()).rstrip()
    if len(rows) > len(shown):
        yield f"... and {counted(len(rows) - len(shown), 'more row')}, which --out saves."


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False)


def _from_to(a: float, b: float) -> str:
    return "N/A" if math.isnan(a) and math.isnan(b) else f"{number(a)} → {number(b)}"


def _scores(table: pd.DataFrame) -> Iterator[str]:
    yield "Scores of A → B on the samples that both call, with a 95% interval for the difference in new lineages."
    paired = table[table["n"] > 0]
    if len(paired) > MOST_ROWS:
        first = [comparisons.WORSE, comparisons.TRADE_OFF, comparisons.BETTER]
        paired = paired.sort_values("verdict", key=lambda v: v.map({w: i for i, w in enumerate(first)}), kind="stable")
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
                "Verdict": row.verdict + (f" (more {row.more_errors})" if row.more_errors else ""),
            }
            for row in paired.itertuples()
        ]
    )
    yield from _wrapped(comparisons.call_rate_sentence(paired, "From A to B"))
    if noted := notes(table):
        yield from _wrapped(f"Note: {noted}.")


def _subgroups(table: pd.DataFrame) -> Iterator[str]:
    column = table.columns[1]
    verdicts = [comparisons.BETTER, comparisons.WORSE, comparisons.TRADE_OFF]
    differing = table[table["verdict"].isin(verdicts) | (table["more_errors"] != "")].rename(columns={column: "group"})
    yield f"By {column}: {len(differing):,} of {len(table):,} comparisons differ, before any adjustment."
    yield from _aligned(
        [
            {
                "Gene": row.gene,
                "Group": "not given" if pd.isna(row.group) else " ".join(str(row.group).split()),
                "n": f"{row.n:,}",
                "MCC, B minus A": with_interval(row.mcc_diff, row.mcc_diff_low, row.mcc_diff_high),
                "Verdict": row.verdict,
                "B has more": row.more_errors,
            }
            for row in differing.itertuples()
        ]
    )


def _corrected(table: pd.DataFrame) -> Iterator[str]:
    yield "Scores against the measured copies, each run on its own samples. They are not tested, and not gated."
    yield from _aligned(
        [
            {"Gene": row["gene"], "Run": row["run"]}
            | {s.upper(): with_interval(row[s], row[f"{s}_low"], row[f"{s}_high"]) for s in ("mcc", "fnr", "ppv")}
            for row in table.dropna(subset="mcc").sort_values("gene", kind="stable").to_dict("records")
        ]
    )


def _new_errors(tests: pd.DataFrame) -> Iterator[str]:
    yield "Errors on these very samples, a no-call counting as wrong. p is one-sided, exact and Holm-adjusted."
    changed = tests[tests["fixed"] + tests["introduced"] > 0]
    if changed.empty:
        yield "No error was fixed or introduced."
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
            for row in (changed.sort_values("p", kind="stable") if len(changed) > MOST_ROWS else changed).itertuples()
        ]
    )


def _conclusion(tests: pd.DataFrame, gated: Collection[str], a: Frames, b: Frames) -> Iterator[str]:
    failed = tests[tests["regressed"]]
    lost = failed.loc[failed["p"].isna(), "gene"].unique()
    reasons = [f"{listing(lost)} {'is' if len(lost) == 1 else 'are'} no longer scored"] if len(lost) else []
    for errors, rows in failed.groupby("new_errors"):
        genes = rows["gene"].unique()
        reasons.append(f"{listing(genes)} {'has' if len(genes) == 1 else 'have'} more {errors}")
    if gated:
        outcome = f"FAILED: {'; '.join(reasons)}" if reasons else "passed"
        yield from _wrapped(f"The gate on {listing(error.replace('_', ' ') for error in gated)} {outcome}.")
    elif reasons:
        yield from _wrapped(f"B is worse on these samples: {'; '.join(reasons)}.")
    else:
        yield "No rise in errors is significant after that adjustment."

    # A pass says nothing of what could not be tested.
    if lacking := len(a.samples) - _n_shared(a, b):
        yield f"B lacks {lacking:,} of A's {len(a.samples):,} samples, and they were not tested."
    if unjudged := a.genes.loc[a.genes["presence_only"], "gene"].tolist():
        yield from _wrapped(f"For {listing(unjudged)}, the truth records only presence, so only no-calls were tested.")
