"""Making sure that a holdout is really held out."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.cohort.bridge import Bridge
from evalkit.cohort.joins import is_among
from evalkit.cohort.reference import Reference
from evalkit.config.study import RunSpec
from evalkit.errors import InputError, examples, quoted
from evalkit.readers.samples import read_list


def training_runs(path: Path, bridge: Bridge) -> pd.Series:
    return bridge.as_runs(read_list(path)["sample_id"]).drop_duplicates()


def _names(listed: pd.DataFrame, bridges: list[Bridge]) -> list[pd.Series]:
    """Every name under which each listed isolate might appear elsewhere."""
    runs = listed["sample_id"]
    names = [runs, *(bridge.isolate_of(runs) for bridge in bridges)]
    return names + [listed[column] for column in ("biosample", "first_listed") if column in listed]


def leaked(spec: RunSpec, listed: pd.DataFrame, bridges: list[Bridge]) -> np.ndarray:
    """Which listed runs some tier trained on, themselves or through their BioSample.

    Any is an error, unless the holdout says to drop them.
    """
    names, found = _names(listed, bridges), np.zeros(len(listed), dtype=bool)
    for tier, path in spec.training:
        if path is None:
            continue
        trained = pd.concat(_names(read_list(path), bridges)).dropna()
        here = np.any([is_among(name, trained) for name in names], axis=0)
        # Runs that share a line of the list are one isolate.
        here = listed.index.isin(listed.index[here])
        if here.any() and not spec.drop_leaked:
            raise InputError(
                spec.samples or spec.calls,
                f"holdout {quoted(spec.cohort)} is not held out: {here.sum():,} of its runs are on the training "
                f"list of tier {quoted(tier)} ({path}) or share a BioSample with one that is: "
                f"{examples(listed['sample_id'][here], 20)}. Remove them, or set `drop_leaked: true` on the holdout",
            )
        found |= here
    return found


def seen_lineages(spec: RunSpec, reference: Reference) -> pd.Series | None:
    """The lineages that this tier trained on, or None where its list or their STs are unknown."""
    path = dict(spec.training).get(spec.tier)
    if path is None:
        return None
    lineages = reference.typing_of(training_runs(path, reference.bridge))["lineage"].dropna()
    return lineages.drop_duplicates() if len(lineages) else None
