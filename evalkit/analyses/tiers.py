"""Tiers against each other, paired on the same held-out samples."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses.frames import gene_frame
from evalkit.inputs.cohort import Cohort, lineage_codes
from evalkit.inputs.gene_data import PRESENCE_ONLY
from evalkit.inputs.joins import positions
from evalkit.inputs.panel import Panel

CHANGES = {"misses": 1, "false_calls": 0}
COLUMNS = [
    *"cohort gene tier_a tier_b n n_lost mcc_a mcc_b mcc_diff mcc_diff_low mcc_diff_high verdict".split(),  # noqa: SIM905
    *(f"{error}_{column}" for error in CHANGES for column in ("fixed", "introduced", "p", "p_holm")),
    "note",
]
BETTER, WORSE, IDENTICAL = "better", "worse", "identical"
NO_DIFFERENCE, NOT_COMPARABLE, UNDEFINED = "no difference found", "not comparable", "undefined"


def paired_columns(truth: np.ndarray, a: np.ndarray, b: np.ndarray, clusters: np.ndarray) -> dict[str, Any]:
    """Caller B against caller A, on the samples that have truth and both calls."""
    truth = np.where(np.isnan(a + b), np.nan, truth)
    cells = metrics.paired_cells(truth, a, b, clusters)
    difference, low, high = metrics.mcc_difference(cells)
    row = {"n": int(cells.sum()), "mcc_a": metrics.count(truth, a).mcc, "mcc_b": metrics.count(truth, b).mcc}
    row |= {"mcc_diff": difference, "mcc_diff_low": low, "mcc_diff_high": high}
    for error, truth_class in CHANGES.items():
        change = metrics.error_change(cells, truth_class=truth_class)
        row |= {f"{error}_{name}": value for name, value in change._asdict().items()}
    if row["n"] and np.array_equal(a[~np.isnan(truth)], b[~np.isnan(truth)]):
        verdict = IDENTICAL
    else:
        verdict = UNDEFINED if np.isnan(low) else BETTER if low > 0 else WORSE if high < 0 else NO_DIFFERENCE
    return row | {"verdict": verdict}


def tier_pairs(tiers: list[str]) -> list[tuple[str, str]]:
    """Successive tiers, then the smallest against the largest."""
    return [*pairwise(tiers), *([(tiers[0], tiers[-1])] if len(tiers) > 2 else [])]


def comparisons(holdouts: dict[str, dict[str, Cohort]], panel: Panel) -> pd.DataFrame:
    """`comparisons.tsv`, from each holdout's cohorts by tier, smallest first. A difference is b minus a."""
    parts = [pd.DataFrame(_compare(cohorts)).assign(cohort=name) for name, cohorts in holdouts.items()]
    table = gene_frame(parts, COLUMNS, panel)
    for error in CHANGES if len(table) else ():
        families = table.groupby(["cohort", "tier_a", "tier_b"])[f"{error}_p"]
        table[f"{error}_p_holm"] = families.transform(metrics.holm)
    return table


def _compare(cohorts: dict[str, Cohort]) -> list[dict[str, Any]]:
    everyone = pd.concat([cohort.samples for cohort in cohorts.values()]).drop_duplicates("sample_id")
    clusters = lineage_codes(everyone)
    places = {tier: positions(everyone["sample_id"], cohort.samples["sample_id"]) for tier, cohort in cohorts.items()}
    rows = []
    for name in (data.name for data in next(iter(cohorts.values())).genes):
        data = {tier: cohort.gene(name) for tier, cohort in cohorts.items()}
        truth = np.fmax.reduce([np.r_[data[tier].truth, np.nan][places[tier]] for tier in cohorts])
        calls = {tier: np.r_[data[tier].call, np.nan][places[tier]] for tier in cohorts}
        # A tier that does not score the gene at all would leave the others nothing to be compared on.
        has_call = np.array([~np.isnan(call) for call in calls.values()])
        has_call = has_call[has_call.any(axis=1)]
        common = has_call.all(axis=0) & ~np.isnan(truth)
        lost = int(np.sum(has_call.any(axis=0) & ~np.isnan(truth) & ~common))
        for a, b in tier_pairs(list(cohorts)):
            row = paired_columns(truth[common], calls[a][common], calls[b][common], clusters[common])
            constant = [tier for tier in (a, b) if len(np.unique(calls[tier][common])) == 1]
            note, comparable = "", True
            if not row["n"]:
                note = "no sample has truth and a call in every tier"
            elif {m.casefold() for m in data[a].members} != {m.casefold() for m in data[b].members}:
                note, comparable = "the family's usable members differ", False
            elif constant and row["verdict"] != IDENTICAL:
                note, comparable = f"the calls of {' and '.join(constant)} are constant", False
            elif np.isnan(row["mcc_diff"]):
                note = PRESENCE_ONLY if data[a].presence_only else "the truth has one class"
            elif row["verdict"] == UNDEFINED:
                note = "there are too few lineages for an interval"
            if not comparable:
                row["verdict"] = NOT_COMPARABLE
            if not comparable or data[a].presence_only:
                row |= {f"{error}_p": np.nan for error in CHANGES}
            if data[a].presence_only:
                row |= {"false_calls_fixed": np.nan, "false_calls_introduced": np.nan}
            rows.append({"gene": name, "tier_a": a, "tier_b": b, "n_lost": lost, **row, "note": note})
    return rows
