"""What all tables share: fixed columns, a row for every gene with a `note` where it has no result, and a sentence."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import glossary
from evalkit.analyses.subgroups import excluded
from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.gene_data import PRESENCE_ONLY, GeneData
from evalkit.wording import listing, number

MIN_SAMPLES = 10
T = TypeVar("T")
Rows: TypeAlias = pd.DataFrame | list[dict[str, Any]]
Table: TypeAlias = Callable[..., pd.DataFrame]
# The columns of each function that gives a table, for `describe`.
COLUMNS_OF: dict[Table, list[str]] = {}


class NotAvailable(Exception):
    """Why an analysis has no result for a gene."""


def has_columns(*columns: str) -> Callable[[Callable[..., Rows]], Table]:
    """Fix the columns of a function's table, even where it has no row. Each argument may name several."""
    names = " ".join(columns).split()

    def decorate(compute: Callable[..., Rows]) -> Table:
        @functools.wraps(compute)
        def table(*args: Any, **kwargs: Any) -> pd.DataFrame:
            result = pd.DataFrame(compute(*args, **kwargs)).reindex(columns=names).reset_index(drop=True)
            if "note" in names:
                result["note"] = result["note"].astype("str").fillna("")
            return result

        COLUMNS_OF[table] = names
        return table

    return decorate


def stacked(parts: Iterable[pd.DataFrame], genes: Iterable[str]) -> pd.DataFrame:
    """The parts as one table. `gene` is categorical in the given order, which fixes each gene's colour."""
    filled = [part for part in parts if len(part)]
    table = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame({"gene": []})
    table["gene"] = pd.Categorical(table["gene"], categories=list(dict.fromkeys(genes)))
    return table


def panel_of(cohort: Cohort) -> list[str]:
    return [gene.name for gene in cohort.panel]


def once_per_gene(compute: Callable[[Cohort, GeneData], T]) -> Callable[[Cohort, GeneData], T]:
    """Share a slow result between the tables that need it."""
    results: WeakKeyDictionary[GeneData, T] = WeakKeyDictionary()

    def remembered(cohort: Cohort, data: GeneData) -> T:
        if data not in results:
            results[data] = compute(cohort, data)
        return results[data]

    return remembered


@once_per_gene
def _without_excluded(cohort: Cohort, data: GeneData) -> Cohort | None:
    left_out = excluded(cohort, data.name)
    return replace(cohort, genes=(data,)).restrict(~left_out, "") if left_out.any() else None


def included(cohort: Cohort, data: GeneData) -> tuple[Cohort, GeneData]:
    """The cohort and the gene, without the samples that the study excludes for that gene."""
    part = _without_excluded(cohort, data)
    return (cohort, data) if part is None else (part, part.genes[0])


def per_gene(*columns: str) -> Callable[[Callable[..., Rows]], Table]:
    """Turn an analysis of `(cohort, data)` for one gene into a table of `(cohort)` for all its genes."""

    def decorate(analyse: Callable[..., Rows]) -> Table:
        @has_columns("gene", *columns, "note")
        @functools.wraps(analyse)
        def table(cohort: Cohort, *args: Any) -> pd.DataFrame:
            parts, rows = [], []
            for data in cohort.genes:
                try:
                    result = analyse(*included(cohort, data), *args)
                except NotAvailable as reason:
                    result = [{"note": str(reason)}]
                if isinstance(result, list):
                    rows += [{**row, "gene": data.name} for row in result]
                else:
                    parts.append(result.assign(gene=data.name))
            return stacked([*parts, pd.DataFrame(rows)], panel_of(cohort)).sort_values("gene", kind="stable")

        return table

    return decorate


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
    require(len(np.unique(clusters)) >= metrics.N_FOLDS, f"cross-fitting needs {metrics.N_FOLDS} lineages")
    return metrics.lineage_folds(cohort.samples["lineage"][usable], seed=cohort.spec.settings.seed)


def fold_note(cohort: Cohort) -> dict[str, str]:
    """The `note` of a cross-fitted result."""
    return {"note": "" if cohort.has_st else "no sample has an ST, so each counts as a lineage of its own"}


def extreme(table: pd.DataFrame, column: str, *, largest: bool = False) -> Any:
    """The row with the least or the largest value, or None."""
    values = table[column].to_numpy(dtype=float)
    if np.isnan(values).all():
        return None
    position = np.nanargmax(values) if largest else np.nanargmin(values)
    return SimpleNamespace(**table.iloc[position])


def range_sentence(table: pd.DataFrame, column: str, subject: str, show: Callable[[float], str] = number) -> str:
    """A sentence that gives the range of a column over the genes, or "" where it has no value."""
    low, high = extreme(table, column), extreme(table, column, largest=True)
    if low is None:
        return ""
    least, most = show(getattr(low, column)), show(getattr(high, column))
    if least == most:
        return f"{subject} is {least} for {listing(table.dropna(subset=column)['gene'].unique())}."
    return f"{subject} ranges from {least} ({low.gene}) to {most} ({high.gene})."


def joined(*sentences: str) -> str:
    return " ".join(sentence for sentence in sentences if sentence)


class TableAttribute(property):
    # A table that is computed when first asked for. Each asker gets a copy, so no edit reaches the next.
    # `compute` is given the owner's attributes that `needs` names, by default its cohort.
    # There is no docstring, since `run.metrics?` would show it below the table's own.
    __doc__: str | None = None

    def __init__(self, compute: Table, *needs: str, sentence: Callable[[pd.DataFrame], str] | None = None) -> None:
        super().__init__(self._copy)
        self.compute, self.needs, self.sentence = compute, needs or ("cohort",), sentence

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        example = "evalkit.load_study()" + (".run()" if owner.__name__ == "Run" else "")
        self.__doc__ = "\n\n".join(
            [
                inspect.getdoc(self.compute) or "",
                "Columns\n-------\n" + "\n".join(_column_text(column) for column in COLUMNS_OF[self.compute]),
                f"Examples\n--------\n>>> import evalkit\n>>> table = {example}.{name}",
            ]
        )

    def _copy(self, owner: Any) -> pd.DataFrame:
        computed = owner._computed()
        if self.name not in computed:
            computed[self.name] = self.compute(*(getattr(owner, need) for need in self.needs))
        return computed[self.name].copy()


def _column_text(name: str) -> str:
    column = glossary.column(name)
    return f"{name}\n    {column.meaning}" if column else name


def tables_of(owner: type) -> dict[str, TableAttribute]:
    return {name: value for name, value in vars(owner).items() if isinstance(value, TableAttribute)}


def sentence_of(owner: object, name: str) -> str:
    """The sentence of one of the owner's tables, or "" if it has none."""
    tables = tables_of(type(owner))
    if name not in tables:
        raise InputError("sentence", f"no table {quoted(name)}; {suggestion(name, tables)}")
    sentence = tables[name].sentence
    return sentence(getattr(owner, name)) if sentence else ""
