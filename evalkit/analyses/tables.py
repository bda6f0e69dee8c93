"""Tables as attributes of a run or a study, each with its description and its sentence."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd

from evalkit.analyses import glossary
from evalkit.analyses.frames import COLUMNS_OF, Table
from evalkit.errors import InputError, quoted, suggestion


class TableAttribute(property):
    """A table that is computed when first asked for. Each asker gets a copy, so no edit reaches the next.

    `compute` is given the owner's attributes that `needs` names, by default its cohort. Since this is a property,
    `run.metrics?` shows its description.
    """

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
