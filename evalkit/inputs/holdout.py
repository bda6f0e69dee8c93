"""What a model has seen: whether a holdout is really held out, and whether any other cohort was trained on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evalkit.errors import InputError, examples, quoted
from evalkit.finding import Finding
from evalkit.inputs.freshness import shared_by_runs
from evalkit.inputs.reference import Bridge, Reference
from evalkit.inputs.samples import BIOSAMPLE_ACCESSION, RUN_ACCESSION, is_among, looks_like_any, shapes
from evalkit.inputs.study_file import RunSpec
from evalkit.wording import counted, listing

# The rows of each training list by its tier, or None for a tier without one.
Training = dict[str, pd.DataFrame | None]
Bridges = tuple[Bridge, ...]
References = tuple[Reference, ...]


def _names(listed: pd.DataFrame, bridges: Bridges) -> list[pd.Series]:
    """Every name under which each listed isolate might appear elsewhere."""
    runs = listed["sample_id"]
    names = [runs, *(bridge.isolate_of(runs) for bridge in bridges)]
    return names + [listed[column] for column in ("biosample", "first_listed") if column in listed]


def shared_with(listed: pd.DataFrame, others: pd.DataFrame, bridges: Bridges, *, alike: bool) -> np.ndarray:
    """Which listed runs are among the others, themselves or through their BioSample, or look `alike`."""
    theirs = pd.concat(_names(others, bridges)).dropna()
    ours = _names(listed, bridges)
    found = (looks_like_any if alike else is_among)(pd.concat(ours), theirs)
    return np.logical_or.reduce(found.reshape(len(ours), len(listed)))


@shared_by_runs
def _trained_on(
    listed: pd.DataFrame, training: Training, bridges: Bridges, *, alike: bool
) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    """Each training list, with the listed runs that are on it. Runs that share a line are one isolate."""
    return {
        tier: (trained, listed.index.isin(listed.index[shared_with(listed, trained, bridges, alike=alike)]))
        for tier, trained in training.items()
        if trained is not None
    }


def leaked(spec: RunSpec, listed: pd.DataFrame, training: Training, bridges: Bridges) -> np.ndarray:
    """Which listed runs some tier trained on. Any is an error, unless the holdout says to drop them."""
    found, paths = np.zeros(len(listed), dtype=bool), dict(spec.training)
    for tier, (trained, here) in _trained_on(listed, training, bridges, alike=spec.settings.names != "exact").items():
        if here.any() and not spec.drop_leaked:
            certain = shared_with(listed[here], trained, bridges, alike=False).any()
            raise InputError(
                spec.samples or spec.calls,
                f"holdout {quoted(spec.cohort)} is not held out: {here.sum():,} of its runs are on the training "
                f"list of tier {quoted(tier)} ({paths[tier]}), share a BioSample with one that is, or look like "
                f"one: {examples(listed['sample_id'][here], 20)}. Remove them, or set `drop_leaked: true` on the "
                "holdout" + ("" if certain else ". If the look-alikes are other samples, set `names: exact`"),
            )
        found |= here
    return found


@shared_by_runs
def unverified_tiers(listed: pd.DataFrame, training: Training, references: References) -> dict[str, str]:
    """The tiers against whose training a leak could not have been seen, and why."""
    bridges = tuple(reference.bridge for reference in references)
    reasons = {}
    for tier, trained in training.items():
        if trained is None:
            reasons[tier] = "there is no training list"
        elif not _could_match(listed, trained, references, bridges):
            reasons[tier] = "names on the training list are unlike the holdout's"
        elif _hidden_by_biosamples(listed, trained, references, bridges):
            reasons[tier] = "one list has BioSamples without a run, and the other runs without a BioSample"
    return reasons


def _could_match(listed: pd.DataFrame, trained: pd.DataFrame, references: References, bridges: Bridges) -> bool:
    """A list of file names, say, shares no name with any holdout, however much has leaked."""
    in_truth = _in_truth(trained, references)
    known = np.logical_or.reduce(in_truth)
    shared_table = in_truth[_in_truth(listed, references).any(axis=1)].any()
    # Where one truth table names samples of both, only the names that it lacks are in doubt.
    doubtful = ~known if shared_table else np.ones_like(known)
    if not doubtful.any():
        return True
    looks = _kinds(pd.concat(_names(listed, bridges)).dropna()).drop_duplicates()
    alike = np.any([is_among(_kinds(names), looks) for names in _names(trained[doubtful], bridges)], axis=0)
    return bool((shared_table or alike.any()) and (alike | known[doubtful]).all())


def _kinds(names: pd.Series) -> pd.Series:
    """The names' shapes, with runs apart from what merely has their shape, as `ERX1` and `KP1` do."""
    return shapes(names).mask(names.str.fullmatch(RUN_ACCESSION, case=False), "run")


def _in_truth(listed: pd.DataFrame, references: References) -> np.ndarray:
    """A row for each truth table, saying which of the listed runs it has."""
    found = []
    for reference in references:
        runs = reference.bridge.as_runs(listed["sample_id"])
        found += [is_among(runs, counts["sample_id"]) for counts in reference.counts.values()]
    return np.array(found)


def _hidden_by_biosamples(
    listed: pd.DataFrame, trained: pd.DataFrame, references: References, bridges: Bridges
) -> bool:
    """Whether a BioSample without a run on one list could be a run without a BioSample on the other."""
    stated = pd.concat(file.rows["biosample"].dropna() for each in references for file in each.files.values())

    def loose_ends(rows: pd.DataFrame) -> tuple[bool, bool]:
        names = rows["sample_id"]
        is_tied = np.any([b.is_biosample(names) | b.isolate_of(names).notna().to_numpy() for b in bridges], axis=0)
        if "biosample" in rows:
            is_tied |= (rows["biosample"].notna() & (rows["biosample"] != names)).to_numpy()
        names = names[~is_tied]
        is_biosample = names.str.contains(BIOSAMPLE_ACCESSION).to_numpy() | is_among(names, stated)
        return bool(is_biosample.any()), bool((~is_biosample).any())

    our_biosamples, our_runs = loose_ends(listed)
    if not (our_biosamples or our_runs):
        return False
    their_biosamples, their_runs = loose_ends(trained)
    return (their_biosamples and our_runs) or (our_biosamples and their_runs)


def standing(spec: RunSpec, runs: pd.Series, trained: pd.DataFrame | None, bridge: Bridge, unverified: dict) -> str:
    """How the cohort stands to the model's training, claiming no more than the evidence shows."""
    if spec.held_out:
        return "held out, independence not verified" if unverified else "held out"
    if not spec.trained:
        return "not trained"
    if trained is None:
        return "in-sample" if spec.facts.trains_on_calls else "training not known"
    n = shared_with(runs.to_frame("sample_id"), trained, (bridge,), alike=False).sum()
    if n > len(runs) / 2:
        return "in-sample"
    return f"{n:,} of {len(runs):,} samples trained on" if n else "no sample known to be trained on"


def holdout_findings(
    unverified: dict[str, str], dropped: tuple[str, ...], overlaps: dict[str, int]
) -> Iterator[Finding]:
    if unverified:
        tiers = {why: listing((t for t in unverified if unverified[t] == why), 12) for why in unverified.values()}
        reasons = "; ".join(f"{why} for {names}" for why, names in tiers.items())
        fact = f"The holdout's independence was not verified: {reasons}."
        advice = (
            "In a study file, give each tier a list of its run accessions, and metadata that ties runs to BioSamples."
        )
        yield Finding("warning", "independence_unverified", "", fact, advice)
    if dropped:
        fact = f"{counted(len(dropped), 'holdout run')} had leaked from training, and left every tier."
        yield Finding("note", "leaked_dropped", "", fact, f"Report the smaller holdout, without {listing(dropped, 4)}.")
    if shared := [f"{counted(n, 'sample')} with holdout {name}" for name, n in overlaps.items() if n]:
        fact = f"This holdout shares {listing(shared)}, so their results are not independent."
        yield Finding("warning", "holdouts_overlap", "", fact, "Do not count them as separate confirmations.")
