"""Explanations and advised cut-offs in words. A fact is for any reader, and its advice is for the author."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from evalkit import metrics as statistics
from evalkit.analyses.explanations import OTHERS_MISSED, label
from evalkit.metrics.errors import MIN_ERRORS
from evalkit.wording import interval_text, listing, number, percent

NEARLY_ALL = 0.9
PLURAL = {"miss": "misses", "false call": "false calls", "no-call": "no-calls"}
SPENDS_HOLDOUT = "a cut-off chosen on a holdout spends that holdout"
CHECK_THE_TRUTH = "Look for the gene in a few of those assemblies before you change the caller."
# How a label begins, and the same within a sentence.
WORDS = {
    "true allele ": "the true allele ",
    "called allele ": "the called allele ",
    "carries ": "carrying ",
    "lineage ": "the lineage ",
    OTHERS_MISSED: "other genes being missed in the same sample",
}
ADVICE = {
    ("miss", "true allele"): "Check that the reference holds this allele, and that the read filter keeps its reads.",
    ("false call", "called allele"): "Check that the truth can report this allele, and that no other gene maps to it.",
    ("false call", "carries"): "Check whether the reads of that gene are mistaken for this one's.",
    ("miss", OTHERS_MISSED): "Check the depth and the identity of those samples, which may have failed.",
}


def _in_words(name: str) -> str:
    start = next((start for start in WORDS if name.startswith(start)), "")
    return WORDS.get(start, "") + name.removeprefix(start)


def phrase(row: Any, *, brief: bool = False) -> str:
    """A row of `explanations` as a fact, without a full stop. A `brief` one follows a count of the errors."""
    trait = _in_words(label(row.trait, row.value))
    may_be_clones = not row.beyond_lineage and row.trait != "lineage"
    if brief:
        return f"{row.n_errors:,} go with {trait}" + (" or with the clones that have it" if may_be_clones else "")
    errors = f"{row.n_errors_all:,} {PLURAL[row.error]}"
    text = f"all {errors}" if row.n_errors == row.n_errors_all else f"{row.n_errors:,} of the {errors}"
    pool = "calls" if row.trait == "called allele" else "samples"
    text += f" go with {trait} ({row.n_errors:,} of {row.n:,} such {pool}, against {percent(row.rate_elsewhere)})"
    if row.alternatives:
        text += f", or as well with {listing(map(_in_words, row.alternatives.split('; ')), most=3, last='or')}"
    return text + ("; the clones that have it may be the cause" if may_be_clones else "")


def calls_are_false(gene: Any) -> bool:
    """Whether nearly all calls in a row of `metrics` are false, though the caller does tell samples apart."""
    return gene.fp >= max(MIN_ERRORS, NEARLY_ALL * (gene.tp + gene.fp)) and gene.tn > 0 and pd.notna(gene.ppv)


def fixes(
    metrics: pd.DataFrame, explanations: pd.DataFrame, cutoffs: pd.DataFrame, *, held_out: bool = False
) -> pd.DataFrame:
    """What to fix first: `gene kind gain fact advice` for each explanation and advised cut-off, by the gain in MCC.

    `n_errors` counts the errors that an explanation holds.
    """
    found = list(explanations.itertuples())
    rows = [
        (gene.gene, "explanation", *fix)
        for gene in metrics.itertuples()
        for fix in _of_explanations(gene, [row for row in found if row.gene == gene.gene])
    ]
    rows += [
        (row.gene, "cut-off", row.mcc_diff, *_of_cutoff(row, held_out), 0)
        for row in cutoffs[cutoffs["advised"]].itertuples()
    ]
    table = pd.DataFrame(rows, columns=["gene", "kind", "gain", "fact", "advice", "n_errors"])
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _of_explanations(gene: Any, found: list[Any]) -> Iterator[tuple[float, str, str, int]]:
    if calls_are_false(gene):
        # What such calls go with may be whatever shares the gene's plasmid, so it is not offered as a fault to fix.
        lacking = "the gene" if gene.mode == "presence" else "these events"
        fact = (
            f"{gene.fp:,} of the {gene.tp + gene.fp:,} calls are false: the truth may lack {lacking}, or a related "
            "gene may be mistaken for it."
        )
        if first := next((row for row in found if row.error == "false call"), None):
            fact += f" Of these, {phrase(first, brief=True)}, which need be no fault of the caller."
        gain = statistics.Counts(gene.tp, 0, gene.fn, gene.tn + gene.fp).mcc - gene.mcc
        yield float(gain), fact, CHECK_THE_TRUTH, gene.fp
        found = [row for row in found if row.error != "false call"]
    for row in found:
        fact, place = phrase(row), "run.records" if row.error == "no-call" else "discordant.tsv"
        advice = ADVICE.get((row.error, row.trait), f"Inspect those isolates in {place}.")
        yield row.mcc_if_fixed - gene.mcc, f"{fact[0].upper()}{fact[1:]}.", advice, row.n_errors


def _of_cutoff(row: Any, held_out: bool) -> tuple[str, str]:
    fact = (
        f"A cut-off of {row.cutoff:.3g} on the {row.signal} would raise MCC from {number(row.mcc)} to "
        f"{number(row.mcc_at_cutoff)} (a gain of {interval_text(row.mcc_diff_low, row.mcc_diff_high)}). "
        f"False calls would {_change(row.fp, row.fp_at_cutoff)}, and misses would {_change(row.fn, row.fn_at_cutoff)}."
    )
    advice = f"Try call_threshold: {row.cutoff:.3g} in the panel"
    return fact, advice + (f", but {SPENDS_HOLDOUT}." if held_out else ", and confirm it on other isolates.")


def _change(before: float, after: float) -> str:
    if before == after:
        return f"stay at {before:,.0f}"
    return f"{'rise' if after > before else 'fall'} from {before:,.0f} to {after:,.0f}"
