"""Explanations and advised cut-offs in words. A fact is for any reader, and its advice is for the author."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from evalkit.analyses.explanations import OTHERS_MISSED, label
from evalkit.metrics import Counts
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


class Fix(NamedTuple):
    """Its `kind` is "explanation", "no-calls" or "cut-off", and its `gain` is in MCC. The `fact` names no gene."""

    gene: str
    kind: str
    gain: float
    fact: str
    advice: str


def _in_words(name: str) -> str:
    start = next((start for start in WORDS if name.startswith(start)), "")
    return WORDS.get(start, "") + name.removeprefix(start)


def _part(part: int, whole: int) -> str:
    return f"all {whole:,}" if part == whole else f"{part:,} of the {whole:,}"


def phrase(row: Any, *, brief: bool = False) -> str:
    """A row of `explanations` as a fact. A `brief` one follows a count of the errors; any other needs `is_later`."""
    trait = _in_words(label(row.trait, row.value))
    may_be_clones = not row.beyond_lineage and row.trait != "lineage"
    if brief:
        return f"{row.n_errors:,} go with {trait}" + (" or with the clones that have it" if may_be_clones else "")
    text = f"{_part(row.n_errors, row.n_errors_all)} {PLURAL[row.error]}"
    pool = "calls" if row.trait == "called allele" else "samples"
    rates = f"{row.n_errors:,} of {row.n:,} such {pool}, against {percent(row.rate_elsewhere)} of the rest"
    # Without this, the counts would contradict the files.
    rates += ", with clearer traits set aside" if row.is_later else ""
    text += f" go with {trait} ({rates})"
    if row.alternatives:
        text += f", or as well with {listing(map(_in_words, row.alternatives.split('; ')), most=3, last='or')}"
    return text + ("; the clones that have it may be the cause" if may_be_clones else "")


def calls_are_false(gene: Any) -> bool:
    """Whether nearly all calls in a row of `metrics` are false, though the caller does tell samples apart."""
    return gene.fp >= max(MIN_ERRORS, NEARLY_ALL * (gene.tp + gene.fp)) and gene.tn > 0 and pd.notna(gene.ppv)


def truth_may_lack(genes: list[Any]) -> str:
    """The two reasons why nearly all calls of some genes may be false."""
    lacking = "the gene" if all(gene.mode == "presence" for gene in genes) else "the gene or its events"
    return f"the truth may lack {lacking}, or a related gene may be mistaken for it"


def fixes(
    metrics: pd.DataFrame, explanations: pd.DataFrame, cutoffs: pd.DataFrame, *, held_out: bool = False
) -> pd.DataFrame:
    """What to fix first: a `Fix` for each explanation and advised cut-off, the largest gain in MCC first."""
    found = [*of_explanations(metrics, explanations), *of_cutoffs(cutoffs, held_out=held_out)]
    table = pd.DataFrame(found, columns=Fix._fields)
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def of_explanations(metrics: pd.DataFrame, explanations: pd.DataFrame) -> Iterator[Fix]:
    """Gene by gene, the largest gain first. Where nearly all of a gene's calls are false, that leads."""
    explanations = explanations.assign(is_later=explanations.duplicated(["gene", "error"]))
    every = list(explanations.sort_values("mcc_if_fixed", ascending=False, kind="stable").itertuples())
    for gene in metrics.itertuples():
        found = [row for row in every if row.gene == gene.gene]
        if calls_are_false(gene):
            yield _of_false_calls(gene, [row for row in found if row.error == "false call"])
            found = [row for row in found if row.error != "false call"]
        for row in found:
            kind, place = ("no-calls", "run.records") if row.error == "no-call" else ("explanation", "discordant.tsv")
            advice = ADVICE.get((row.error, row.trait), f"Inspect those isolates in {place}.")
            yield Fix(gene.gene, kind, row.mcc_if_fixed - gene.mcc, _sentence(phrase(row)), advice)


def _of_false_calls(gene: Any, found: list[Any]) -> Fix:
    """What such calls go with may be whatever shares the gene's plasmid, so it is not offered as a fault to fix."""
    fact = _sentence(f"{_part(gene.fp, gene.tp + gene.fp)} calls are false: {truth_may_lack([gene])}")
    if found:
        fact += f" Of these, {phrase(found[0], brief=True)}, which need be no fault of the caller."
    gain = Counts(gene.tp, 0, gene.fn, gene.tn + gene.fp).mcc - gene.mcc
    return Fix(gene.gene, "explanation", float(gain), fact, CHECK_THE_TRUTH)


def of_cutoffs(cutoffs: pd.DataFrame, *, held_out: bool) -> Iterator[Fix]:
    for row in cutoffs[cutoffs["advised"]].itertuples():
        limits = interval_text(row.mcc_diff_low, row.mcc_diff_high)
        fact = (
            f"A cut-off of {row.cutoff:.3g} on the {row.signal} would raise MCC from {number(row.mcc)} to "
            f"{number(row.mcc_at_cutoff)} (95% limits of the gain {limits}). "
            f"False calls would {_change(row.fp, row.fp_at_cutoff)}, and misses {_change(row.fn, row.fn_at_cutoff)}."
        )
        caution = f"but {SPENDS_HOLDOUT}" if held_out else "and confirm it on other isolates"
        yield Fix(row.gene, "cut-off", row.mcc_diff, fact, f"Try it as the gene's call_threshold, {caution}.")


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _change(before: float, after: float) -> str:
    if before == after:
        return f"stay at {before:,.0f}"
    return f"{'rise' if after > before else 'fall'} from {before:,.0f} to {after:,.0f}"
