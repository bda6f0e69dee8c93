"""Making sure that a holdout is really held out."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.cohort.bridge import Bridge
from evalkit.cohort.joins import is_among
from evalkit.cohort.reference import Reference
from evalkit.config.study import RunSpec
from evalkit.errors import InputError, examples, quoted
from evalkit.readers.identifiers import shapes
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


def unverified_tiers(spec: RunSpec, listed: pd.DataFrame, references: list[Reference]) -> dict[str, str]:
    """The tiers against whose training the holdout could not be checked, and why."""
    reasons = {}
    for tier, path in spec.training:
        if path is None:
            reasons[tier] = "there is no training list"
        elif not _could_match(read_list(path), listed, references):
            reasons[tier] = "names on the training list are unlike the holdout's"
    return reasons


def _could_match(trained: pd.DataFrame, listed: pd.DataFrame, references: list[Reference]) -> bool:
    """A list of file names, say, shares no name with any holdout, however much has leaked."""
    known, shared_table = np.zeros(len(trained), dtype=bool), False
    for reference in references:
        ours, theirs = (reference.bridge.as_runs(rows["sample_id"]) for rows in (trained, listed))
        for counts in reference.counts.values():
            here = is_among(ours, counts["sample_id"])
            shared_table |= bool(here.any() and is_among(theirs, counts["sample_id"]).any())
            known |= here
    bridges = [reference.bridge for reference in references]
    looks = shapes(pd.concat(_names(listed, bridges)).dropna()).drop_duplicates()
    # Where one truth table names samples of both, only the names that it lacks are in doubt.
    doubtful = ~known if shared_table else np.ones_like(known)
    alike = np.any([is_among(shapes(names), looks) for names in _names(trained[doubtful], bridges)], axis=0)
    return bool((shared_table or alike.any()) and (alike | known[doubtful]).all())


def training_lineages(spec: RunSpec, reference: Reference) -> pd.Series | None:
    """The lineage, or NaN, of each run that this tier trained on. None without its list."""
    path = dict(spec.training).get(spec.tier)
    return None if path is None else reference.typing_of(training_runs(path, reference.bridge))["lineage"]
