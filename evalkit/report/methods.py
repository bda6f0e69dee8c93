"""A methods paragraph that states what really ran."""

import pandas as pd

from evalkit import __version__
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.genotypes import COUNTS
from evalkit.inputs.reference import SOURCE_NAMES
from evalkit.inputs.study_file import ALL
from evalkit.metrics.clones import FALSE_DISCOVERY, MIN_ODDS_RATIO, MIN_TESTED
from evalkit.metrics.folds import N_FOLDS
from evalkit.metrics.independent import DRAWS
from evalkit.wording import counted, listing

EVENTS = {"amp": "two or more copies", "presence": "one or more copies", "del": "no copy"}


def methods(cohorts: dict[str, list[Cohort]], metrics: pd.DataFrame, comparisons: pd.DataFrame) -> str:
    """From each cohort's tiers, smallest first and holdouts first."""
    lead = next(iter(cohorts.values()))[-1]
    tiers = [cohort.spec.tier for cohort in cohorts[ALL]]
    parts = ["All data are simulated."] if lead.simulated else []
    parts.append(
        f"Calls from {counted(len(tiers), 'model')} ({listing(tiers, 20)}) were scored with evalkit {__version__}."
    )
    parts += [*_truth(lead), *(_holdout(runs) for name, runs in cohorts.items() if name != ALL)]
    bridged = lead.reference.bridge.isolate_of(lead.samples["sample_id"]).notna().any()
    parts += [
        "Scores on each model's own samples are in-sample.",
        f"Samples were joined on run accession{', each BioSample counting once, by its first run' if bridged else ''}.",
        "Missing truth and no-calls were excluded and counted, never taken as negative.",
        "A gene family was positive if any member was.",
        "We report the Matthews correlation coefficient (MCC), false-negative and false-positive rates and positive "
        f"predictive value, with 95% Wilson intervals for rates, and for MCC the percentiles of {DRAWS:,} draws from "
        f"a Dirichlet posterior with Jeffreys' prior (seed {lead.spec.settings.seed}).",
    ]
    if metrics["mcc_low_st"].notna().any():
        parts.append(
            "Intervals for new lineages used a delete-one jackknife over sequence types (STs), with a variance floor."
        )
    if lead.has_st:
        parts.append(
            f"STs with at least {MIN_TESTED} samples in a truth class were tested for excess errors by one-sided "
            f"Fisher exact tests, and flagged at a Benjamini-Hochberg false-discovery rate of {FALSE_DISCOVERY} and an "
            f"odds ratio of {MIN_ODDS_RATIO} or more."
        )
    if len(comparisons):
        unit = "ST" if lead.has_st else "sample"
        parts.append(
            "Models were compared on the held-out samples that all of them called, by the paired difference in MCC "
            f"(jackknife by {unit}) and by errors fixed against errors introduced (chi-square test clustered by "
            f"{unit}, Holm-adjusted across genes)."
        )
    if any(data.member_signals for data in lead.genes):
        parts.append(
            f"Analyses of the depth signal were exploratory, were cross-fitted over {N_FOLDS} folds of "
            f"{'whole lineages' if lead.has_st else 'samples'} wherever anything was fitted, and did not alter the "
            "reported scores."
        )
    if lead.reference.measured is not None:
        level = lead.spec.settings.conformal_level
        parts.append(f"Against measured copy numbers, we report errors and {100 * level:g}% split conformal intervals.")
    return " ".join(parts)


def _truth(lead: Cohort) -> list[str]:
    scored = [data for data in lead.genes if not data.unavailable]
    parts = []
    for source, file in lead.reference.files.items():
        if genes := [data.name for data in scored if data.source == source]:
            fragments = f", a fragment alone counting as {lead.spec.sources.truth.fragments}"
            counting = "" if file.kind == COUNTS else f", as whole copies at distinct loci{fragments}"
            parts.append(f"Truth for {listing(genes, 20)} came from {SOURCE_NAMES[source]}{counting}.")
    modes = {mode: [data.name for data in scored if data.gene.mode == mode] for mode in EVENTS}
    events = (f"{EVENTS[mode]} of {listing(genes, 20, 'or')}" for mode, genes in modes.items() if genes)
    parts += [f"An event was {', or '.join(events)}."] if scored else []
    for data in scored:
        if data.presence_only:
            parts.append(
                f"The truth records only the presence of {data.name}, so its amplification could not be evaluated."
            )
        if data.gene.call_threshold is not None:
            parts.append(f"{data.name} was called from its {data.gene.signal_name} at {data.gene.call_threshold:g}.")
    return parts


def _holdout(runs: list[Cohort]) -> str:
    cohort = runs[-1]
    text = f"Holdout {cohort.spec.cohort} comprised {counted(len(cohort), 'run')}"
    if cohort.dropped_as_leaked:
        text += f", after removing {len(cohort.dropped_as_leaked):,} that had leaked from training"
    if cohort.unverified_tiers:
        return f"{text}; its independence from the training of {listing(cohort.unverified_tiers)} was not verified."
    return f"{text}; none was on a training list or was known to share a BioSample with a run that was."
