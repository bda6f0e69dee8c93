"""The shape that all gene tables share: every gene keeps a row, with a `note` where it has no result."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData
from evalkit.inputs.panel import Panel
from evalkit.metrics.folds import N_FOLDS

MIN_SAMPLES = 10
T = TypeVar("T")
Rows: TypeAlias = pd.DataFrame | list[dict[str, Any]]


class NotAvailable(Exception):
    """Why an analysis has no result for a gene."""


def gene_frame(parts: Iterable[pd.DataFrame], columns: list[str], panel: Panel) -> pd.DataFrame:
    """Stack parts under fixed columns. `gene` is categorical in the panel's order, which fixes its colour."""
    filled = [part for part in parts if len(part)]
    table = (pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()).reindex(columns=columns)
    table["gene"] = pd.Categorical(table["gene"], categories=[gene.name for gene in panel])
    if "note" in columns:
        table["note"] = table["note"].astype("str").fillna("")
    return table


def per_gene(columns: str) -> Callable[[Callable[..., Rows]], Callable[..., pd.DataFrame]]:
    """Turn an analysis of `(cohort, data)` for one gene into a table of `(cohort)` for all its genes."""

    def decorate(analyse: Callable[..., Rows]) -> Callable[..., pd.DataFrame]:
        @functools.wraps(analyse)
        def table(cohort: Cohort, *args: Any) -> pd.DataFrame:
            parts, rows = [], []
            for data in cohort.genes:
                try:
                    result = analyse(cohort, data, *args)
                except NotAvailable as reason:
                    result = [{"note": str(reason)}]
                if isinstance(result, list):
                    rows += [{**row, "gene": data.name} for row in result]
                else:
                    parts.append(result.assign(gene=data.name))
            names = ["gene", *columns.split(), "note"]
            stacked = gene_frame([*parts, pd.DataFrame(rows)], names, cohort.spec.sources.panel)
            return stacked.sort_values("gene", kind="stable", ignore_index=True) if parts and rows else stacked

        return table

    return decorate


def once_per_gene(fit: Callable[[Cohort, GeneData], T]) -> Callable[[Cohort, GeneData], T]:
    """Share a slow fit between the tables that show it."""
    results: WeakKeyDictionary[GeneData, T] = WeakKeyDictionary()

    def remembered(cohort: Cohort, data: GeneData) -> T:
        if data not in results:
            results[data] = fit(cohort, data)
        return results[data]

    return remembered


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotAvailable(reason)


def require_signal(data: GeneData) -> None:
    require(data.member_signals, data.unavailable or "the calls have no signal")


def require_both_classes(data: GeneData, truth: np.ndarray) -> None:
    require(len(truth), data.unavailable or "no sample has what this needs")
    require(not data.presence_only, PRESENCE_ONLY)
    require(truth.max() == 1, "the truth has no event")
    require(truth.min() == 0, "the truth has no normal sample")


def ranked_samples(data: GeneData) -> np.ndarray:
    """The samples with truth and a signal, called or not, provided that they have an order to judge."""
    require_signal(data)
    usable = ~np.isnan(data.truth + data.signal)
    require_both_classes(data, data.truth[usable])
    require(usable.sum() >= MIN_SAMPLES, f"fewer than {MIN_SAMPLES} samples have truth and a signal")
    require(np.ptp(data.signal[usable]) > 0, "the signal is constant")
    return usable


def folds_of(cohort: Cohort, usable: np.ndarray) -> np.ndarray:
    clusters = cohort.clusters[usable]
    require(len(np.unique(clusters)) >= N_FOLDS, f"cross-fitting needs {N_FOLDS} lineages")
    return metrics.lineage_folds(clusters)


def fold_note(cohort: Cohort) -> dict[str, str]:
    """The `note` of a cross-fitted result."""
    return {"note": "" if cohort.has_st else "no sample has an ST, so each counts as a lineage of its own"}
