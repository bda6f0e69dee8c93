"""The alleles that samples carry, in the panel or not, from a file's entries to a cohort's rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evalkit.events import joined_names

# The column by which a sample's row finds its alleles, however the sample is renamed or the row moved.
ENTRY = "entry in the file"


class Alleles(NamedTuple):
    """`carried` has `entry`, `kind` and `copies`, of which a fragment has 0. A kind is a position in the others."""

    carried: pd.DataFrame
    names: Sequence[str]
    # The genes that take each kind.
    genes: Sequence[Sequence[str]]

    def of(self, entries: pd.Series, scored: Collection[str], skipped: Collection[str]) -> pd.DataFrame:
        """`row gene allele copies` for some entries: of the `scored` genes, and of no gene unless `skipped`."""
        kinds: list[tuple[int, str | None, str]] = []
        for kind, (name, genes) in enumerate(zip(self.names, self.genes, strict=True)):
            kinds += [(kind, gene, name) for gene in genes if gene in scored]
            if not genes and name not in skipped:
                kinds.append((kind, None, name))
        named = pd.DataFrame(kinds, columns=["kind", "gene", "allele"])
        named = named.astype({"kind": int, "gene": "str", "allele": "str"})
        named = named.astype({"gene": "category", "allele": "category"})
        rows = pd.DataFrame({"entry": entries.array, "row": np.arange(len(entries))}).dropna().astype(int)
        carried = self.carried[np.isin(self.carried["entry"], rows["entry"])]
        found = rows.merge(carried, on="entry").merge(named, on="kind")
        return found.groupby(["row", "gene", "allele"], dropna=False, as_index=False)["copies"].sum()


def stacked(parts: Sequence[tuple[str, pd.DataFrame]], genes: Sequence[str]) -> pd.DataFrame:
    """One compact table of `row source gene allele copies fragment`, from each source's `Alleles.of`."""
    types = {
        "row": np.int32,
        "source": pd.CategoricalDtype(["truth", "calls"]),
        "gene": pd.CategoricalDtype(genes),
        "allele": pd.CategoricalDtype(sorted({name for _, part in parts for name in part["allele"].unique()})),
        "copies": np.int32,
    }
    tables = []
    for source, part in parts:
        coded = {name: part[name].cat.set_categories(types[name].categories) for name in ("gene", "allele")}
        tables.append(part.assign(source=source, **coded).astype(types)[list(types)])
    table = pd.concat(tables, ignore_index=True)
    return table.assign(fragment=table["copies"] == 0)


def names_by_sample(alleles: pd.DataFrame, n: int) -> pd.Categorical:
    """The alleles of each of `n` samples, with commas between, from one gene's rows of one source."""
    rows = alleles["row"].to_numpy()
    codes, kinds = pd.factorize(2 * alleles["allele"].cat.codes.to_numpy(int) + alleles["fragment"].to_numpy())
    names = [alleles["allele"].cat.categories[kind // 2] + " (fragment)" * (kind % 2) for kind in kinds.tolist()]
    # A sample's rows lie together. Its first allele goes into the first part, its second into the next, and so on.
    nth = np.arange(len(rows)) - np.searchsorted(rows, rows)
    parts = np.zeros((nth.max(initial=-1) + 1, n), dtype=np.int64)
    parts[nth, rows] = codes + 1
    return joined_names(n, ((part, ["", *names]) for part in parts))
