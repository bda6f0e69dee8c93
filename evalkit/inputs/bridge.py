"""The bridge from BioSamples to sequencing runs. A BioSample counts once, by its first run."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.inputs.cells import collapse
from evalkit.inputs.joins import is_among, lookup

KEY_COLUMNS = ["sample_id", "biosample", "first_listed"]


class Bridge:
    def __init__(self, metadata: list[pd.DataFrame], truth: list[pd.DataFrame]) -> None:
        """Learn from `keyed_rows`, the metadata's order going before the truth's."""
        rows = pd.concat([table[KEY_COLUMNS] for table in metadata + truth], ignore_index=True)
        # Only a row that ties a run to its isolate says which run is first: a table of STs must move no truth.
        ties = rows["biosample"].notna() | rows["first_listed"].notna()
        rows = rows[ties & (rows["sample_id"] != rows["biosample"])]
        self._bridged = rows.loc[rows.index < sum(map(len, metadata)), "biosample"].dropna()

        stated = rows.dropna(subset="biosample")
        isolate = lookup(rows["sample_id"], stated["sample_id"], stated["biosample"])
        # Runs in one comma-separated cell are one isolate, whether or not anything names its BioSample.
        together = rows.assign(isolate=isolate).dropna(subset="first_listed")
        shared = together.groupby("first_listed")["isolate"].transform("first").fillna(together["first_listed"])
        isolate = isolate.fillna(lookup(rows["sample_id"], together["sample_id"], shared))
        self._runs = rows.assign(isolate=isolate).dropna(subset="isolate").drop_duplicates("sample_id")
        # Few isolates have several runs, so looking among those alone is much quicker.
        self._siblings = self._runs[self._runs["isolate"].duplicated(keep=False)]

    def isolate_of(self, runs: pd.Series) -> pd.Series:
        """Each run's BioSample, or NaN."""
        return lookup(runs, self._runs["sample_id"], self._runs["isolate"])

    def shared_isolate_of(self, runs: pd.Series) -> pd.Series:
        """Each run's BioSample where that has several runs, or NaN."""
        return lookup(runs, self._siblings["sample_id"], self._siblings["isolate"])

    def is_biosample(self, keys: pd.Series) -> np.ndarray:
        return is_among(keys, self._bridged)

    def as_runs(self, keys: pd.Series) -> pd.Series:
        """A BioSample that the metadata knows becomes its first run; any other key is a run already."""
        if keys.str.contains(",", regex=False).any():
            keys = keys.str.replace(r"\s*,.*", "", regex=True)
        bridged = self.is_biosample(keys)
        if not bridged.any():
            return keys
        return keys.mask(bridged, lookup(keys, self._runs["isolate"], self._runs["sample_id"]).fillna(keys))

    def counted_run(self, runs: pd.Series) -> pd.Series:
        """The run by which each run's BioSample counts: itself, unless it is a later run."""
        return lookup(self.shared_isolate_of(runs), self._siblings["isolate"], self._siblings["sample_id"]).fillna(runs)

    def keyed_by_run(self, rows: pd.DataFrame, path: Path) -> pd.DataFrame:
        """Rows of calls under `as_runs`."""
        runs = self.as_runs(rows["sample_id"])
        return collapse(rows.assign(sample_id=runs.array), "sample_id", path)

    def keyed_by_first_run(self, rows: pd.DataFrame, columns: list[str], path: Path) -> pd.DataFrame:
        """Rows of truth under each BioSample's first run, whose own row goes before a later run's."""
        runs = self.as_runs(rows["sample_id"])
        counted = self.counted_run(runs)
        values, own = rows[columns].assign(sample_id=counted.array), (runs == counted).to_numpy()
        return pd.concat([collapse(values[own], "sample_id", path), values[~own]]).drop_duplicates("sample_id")
