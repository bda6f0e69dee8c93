"""What all tables share: fixed columns, a row for every gene with a `note` where it has no result, and a place on
`Run` or `Study`.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from evalkit import metrics
from evalkit.analyses import glossary
from evalkit.events import PRESENCE_ONLY
from evalkit.frames import About, GeneRow, by_gene

MIN_SAMPLES = 10
T = TypeVar("T")
Rows: TypeAlias = pd.DataFrame | list[dict[str, Any]]
Analysis: TypeAlias = Callable[..., pd.DataFrame]
# The columns of each function that gives a table, for `describe`.
COLUMNS_OF: dict[Analysis, list[str]] = {}


class NotAvailable(Exception):
    """Why an analysis has no result for a gene."""


def has_columns(*columns: str) -> Callable[[Callable[..., Rows]], Analysis]:
    """Fix the columns of a function's table, even where it has no row. Each argument may name several."""
    names = " ".join(columns).split()

    def decorate(compute: Callable[..., Rows]) -> Analysis:
        @functools.wraps(compute)
        def table(*args: Any, **kwargs: Any) -> pd.DataFrame:
            result = pd.DataFrame(compute(*args, **kwargs)).reindex(columns=names).reset_index(drop=True)
            # A result has a few of the frames' categories, and a figure of it should not make room for the rest.
            for name, kind in result.dtypes.items():
                if name == "note" or (name != "gene" and isinstance(kind, pd.CategoricalDtype)):
                    result[name] = result[name].astype("str").fillna("" if name == "note" else np.nan)
            return result

        COLUMNS_OF[table] = names
        return table

    return decorate


def stacked(parts: Iterable[pd.DataFrame], genes: Iterable[str]) -> pd.DataFrame:
    """The parts as one table. `gene` is categorical in the given order, which fixes each gene's colour."""
    filled = [part for part in parts if len(part)]
    table = pd.concat(filled, ignore_index=True) if filled else pd.DataFrame({"gene": []})
    table["gene"] = table["gene"].astype("category").cat.set_categories(list(dict.fromkeys(genes)))
    return table


def included(records: pd.DataFrame) -> pd.DataFrame:
    """The records without those that the study excludes."""
    excluded = records["outcome"] == "excluded"
    return records[~excluded] if excluded.any() else records


def per_gene(*columns: str) -> Callable[[Callable[..., Rows]], Analysis]:
    """Turn an analysis of one gene into a table of all. It takes that gene's rows, and then its row of `genes`.

    The rows are the records that are not excluded, or those of an earlier table, whose reason for having none holds.
    """

    def decorate(analyse: Callable[..., Rows]) -> Analysis:
        @has_columns("gene", *columns, "note")
        @functools.wraps(analyse)
        def table(source: pd.DataFrame, genes: pd.DataFrame, *args: Any) -> pd.DataFrame:
            parts, rows, rows_of = [], [], by_gene(source)
            for gene in genes.itertuples():
                own = rows_of[gene.gene]
                try:
                    if "note" in own:
                        require(not own["note"].iloc[0], own["note"].iloc[0])
                    result = analyse(own if "note" in own else included(own), gene, *args)
                except NotAvailable as reason:
                    result = [{"note": str(reason)}]
                if isinstance(result, list):
                    rows += [{**row, "gene": gene.gene} for row in result]
                else:
                    parts.append(result.assign(gene=gene.gene))
            return stacked([*parts, pd.DataFrame(rows)], genes["gene"]).sort_values("gene", kind="stable")

        return table

    return decorate


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotAvailable(reason)


def require_signal(gene: GeneRow) -> None:
    require(gene.has_signal, gene.not_scored or "the calls have no signal")


def require_both_classes(gene: GeneRow, truth: pd.Series) -> None:
    require(len(truth), gene.not_scored or "no sample has what this needs")
    require(not gene.presence_only, PRESENCE_ONLY)
    require(truth.max() == 1, "the truth has no event")
    require(truth.min() == 0, "the truth has no normal sample")


def folds_of(records: pd.DataFrame, about: About) -> np.ndarray:
    """Each record's fold of whole lineages."""
    folds = metrics.lineage_folds(records["lineage"], seed=about.seed)
    require(folds.max() + 1 == metrics.N_FOLDS, f"cross-fitting needs {metrics.N_FOLDS} lineages")
    return folds


def fold_note(samples: pd.DataFrame) -> dict[str, str]:
    """The `note` of a cross-fitted result."""
    return {"note": "" if samples["st"].count() else "no sample has an ST, so each counts as a lineage of its own"}


class Cache:
    """The tables of one run or study. Each is computed once, from the others and from the attributes of `source`."""

    def __init__(self, analyses: dict[str, Callable[..., pd.DataFrame]], source: object) -> None:
        self._analyses, self._source = analyses, source
        self._computed: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._analyses:
            return getattr(self._source, name)
        return self.remember(name, self._analyses[name])

    def remember(self, name: str, analysis: Callable[..., pd.DataFrame]) -> pd.DataFrame:
        if name not in self._computed:
            self._computed[name] = self.call(analysis)
        return self._computed[name]

    def call(self, function: Callable[..., T]) -> T:
        """Call a function with the frames and tables that its parameters name."""
        names = inspect.signature(function).parameters
        return function(*(self["genes" if name == "gene" else name] for name in names))


class Table(property):
    # An attribute of `Run` or `Study` that holds a table. The owner computes it when it is first asked for.
    # There is no docstring, since `run.metrics?` would show it below the table's own.
    __doc__: str | None = None

    def __init__(self, compute: Analysis) -> None:
        super().__init__(lambda owner: owner._for_user(self.name))
        self.compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.lstrip("_")
        example = "evalkit.load_study()" + (".run()" if owner.__name__ == "Run" else "")
        self.__doc__ = "\n\n".join(
            [
                inspect.getdoc(self.compute) or "",
                "Columns\n-------\n" + "\n".join(_column_text(column) for column in COLUMNS_OF[self.compute]),
                f"Examples\n--------\n>>> import evalkit\n>>> table = {example}.{name}",
            ]
        )


def _column_text(name: str) -> str:
    column = glossary.column(name)
    return f"{name}\n    {column.meaning}" if column else name


def tables_of(owner: type, *, private: bool = False) -> dict[str, Table]:
    """The owner's tables by name. A private one is only a step on the way to others."""
    tables = {name: value for name, value in vars(owner).items() if isinstance(value, Table)}
    return {table.name: table for name, table in tables.items() if private or not name.startswith("_")}
