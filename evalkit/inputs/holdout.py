"""Making sure that a holdout is really held out."""

from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.bridge import Bridge
from evalkit.inputs.identifiers import shapes
from evalkit.inputs.joins import is_among
from evalkit.inputs.reference import Reference
from evalkit.inputs.samples import read_list
from evalkit.inputs.study_file import RunSpec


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
    """The tiers against whose training the holdout could not be checked, and why.

    A list of file names, say, shares no name with any holdout, however much has leaked.
    """
    if not spec.training:
        return {}
    bridges = [reference.bridge for reference in references]
    looks = shapes(pd.concat(_names(listed, bridges)).dropna()).drop_duplicates()
    has_holdout = _in_truth(listed, references).any(axis=1)

    def could_match(trained: pd.DataFrame) -> bool:
        in_truth = _in_truth(trained, references)
        known, shared_table = np.logical_or.reduce(in_truth), in_truth[has_holdout].any()
        # Where one truth table names samples of both, only the names that it lacks are in doubt.
        doubtful = ~known if shared_table else np.ones_like(known)
        alike = np.any([is_among(shapes(names), looks) for names in _names(trained[doubtful], bridges)], axis=0)
        return bool((shared_table or alike.any()) and (alike | known[doubtful]).all())

    reasons = {}
    for tier, path in spec.training:
        if path is None:
            reasons[tier] = "there is no training list"
        elif not could_match(read_list(path)):
            reasons[tier] = "names on the training list are unlike the holdout's"
    return reasons


def _in_truth(listed: pd.DataFrame, references: list[Reference]) -> np.ndarray:
    """A row for each truth table, saying which of the listed runs it has."""
    found = []
    for reference in references:
        runs = reference.bridge.as_runs(listed["sample_id"])
        found += [is_among(runs, counts["sample_id"]) for counts in reference.counts.values()]
    return np.array(found)


def training_lineages(spec: RunSpec, reference: Reference) -> pd.Series | None:
    """The lineage, or NaN, of each run that this tier trained on. None without its list."""
    path = dict(spec.training).get(spec.tier)
    return None if path is None else reference.typing_of(training_runs(path, reference.bridge))["lineage"]
