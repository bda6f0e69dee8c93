"""The manuscript's methods, stating what really ran."""

import pandas as pd

from evalkit import __version__
from evalkit.analyses.labels import exclusions
from evalkit.events import EVENT_WORDS
from evalkit.frames import Frames
from evalkit.inputs.counts import COUNTS
from evalkit.inputs.study_file import ALL
from evalkit.metrics import DRAWS, FALSE_DISCOVERY, MIN_ODDS_RATIO, MIN_TESTED, N_FOLDS
from evalkit.study import Study
from evalkit.wording import counted, listing


def methods(study: Study) -> str:
    """The methods of a study, in a few paragraphs. They name only what was done."""
    topics = [_data(study), _scores(study), _comparisons(study), _beyond_the_calls(study.lead.frames)]
    return "\n\n".join(" ".join(filter(None, sentences)) for sentences in topics if sentences)


def _data(study: Study) -> list[str]:
    lead, runs, tiers = study.lead.frames, study.runs, study.tiers["tier"].tolist()
    parts = ["All data are simulated."] if lead.about.simulated else []
    others = f" and of {counted(len(study.callers), 'other caller')} ({listing(study.callers, 20)})"
    parts.append(
        f"The calls of {counted(len(tiers), 'model')} ({listing(tiers, 20)}){others if study.callers else ''} were "
        f"scored with evalkit {__version__}."
    )
    parts += [*_truth(lead), exclusions(lead)]
    for name, by_model in runs.items():
        cohorts = [run.frames for run in by_model.values()]
        parts.append("" if name == ALL else _holdout(cohorts))
        if cohorts and cohorts[0].about.truth_id != lead.about.truth_id:
            sources = listing(cohorts[0].about.sources["source"])
            parts.append(f"Cohort {name} was scored against a separate truth, from {sources}.")
    if any(run.about.standing == "in-sample" for run in runs[ALL].values()):
        parts.append("Scores on the samples that a model was trained on are marked in-sample.")
    bridged = lead.samples["biosample"].notna().any() or lead.samples["later_run"].any()
    counting = ", each BioSample counting once, by its first called run" if bridged else ""
    return [
        *parts,
        f"Samples were joined on run accession{counting}.",
        "Missing truth and no-calls were left out and counted, never taken as negative.",
        "A gene family was positive if any member was.",
    ]


def _scores(study: Study) -> list[str]:
    lead = study.lead.frames
    parts = [
        "We report the Matthews correlation coefficient (MCC), false-negative and false-positive rates and positive "
        f"predictive value, with 95% Wilson intervals for rates, and for MCC the percentiles of {DRAWS:,} draws from "
        f"a Dirichlet posterior with Jeffreys' prior (seed {lead.about.seed}).",
    ]
    if study.metrics["mcc_low_st"].notna().any():
        parts.append(
            "Intervals for new lineages used a delete-one jackknife over sequence types (STs), with a variance floor."
        )
    if lead.samples["st"].count():
        parts.append(
            f"STs with at least {MIN_TESTED} samples in a truth class were tested for excess errors by one-sided "
            f"Fisher exact tests, and flagged at a Benjamini-Hochberg false-discovery rate of {FALSE_DISCOVERY} and an "
            f"odds ratio of {MIN_ODDS_RATIO} or more."
        )
    return parts


def _beyond_the_calls(lead: Frames) -> list[str]:
    parts = []
    if lead.genes["has_signal"].any():
        unit = "whole lineages" if lead.samples["st"].count() else "samples"
        parts.append(
            f"Analyses of the depth signal were exploratory, were cross-fitted over {N_FOLDS} folds of "
            f"{unit} wherever anything was fitted, and did not alter the "
            "reported scores."
        )
    if lead.about.has_measurements:
        level = lead.about.conformal_level
        parts.append(
            "Scores against measured copy numbers treated the measured isolates as a two-phase sample, weighting each "
            f"outcome against the assembly by its size, with limits from {DRAWS:,} beta-binomial draws. For the "
            f"measured isolates we also report errors in copies and {100 * level:g}% split conformal intervals."
        )
    return parts


def _comparisons(study: Study) -> list[str]:
    table: pd.DataFrame = study.comparisons
    if table.empty:
        return []
    unit = "ST, or by sample where under 80% had an ST" if study.lead.samples["st"].count() else "sample"
    parts = [
        "Each pair of models was compared on the samples that both called, by the paired differences in MCC and in "
        f"both error rates (jackknife by {unit})."
    ]
    if table[["n_seeds_a", "n_seeds_b"]].max(axis=None) > 1:
        parts.append(
            "A model with several seeds was compared by their mean, and the variance between seeds was added to "
            "that of the jackknife, with Satterthwaite's degrees of freedom; other tables give its first seed."
        )
    if len(study.plateau):
        parts.append(
            "A gene had reached a plateau if, from some tier on, both the upper 95% limit of the gain in MCC up to "
            f"the largest tier and the rise in call rate were under {study.spec.file.plateau_margin:g}."
        )
    if study.long_tail["mcc_diff"].notna().any():
        parts.append(
            "Lineages were unseen, rare or common where the smallest tier trained on none, on 1 to 9, or on more of "
            "their isolates."
        )
    return parts


def _truth(lead: Frames) -> list[str]:
    scored = [gene for gene in lead.genes.itertuples() if not gene.not_scored]
    parts = []
    for file in lead.about.sources.itertuples():
        if genes := [gene.gene for gene in scored if gene.source == file.source]:
            fragments = f", a fragment alone counting as {lead.about.fragments}"
            counting = "" if file.format == COUNTS else f", as whole copies at distinct loci{fragments}"
            parts.append(f"Truth for {listing(genes, 20)} came from {file.source}{counting}.")
    modes = {mode: [gene.gene for gene in scored if gene.mode == mode] for mode in EVENT_WORDS}
    used = sorted((mode for mode in modes if modes[mode]), key=lambda mode: len(modes[mode]))
    events = [f"{EVENT_WORDS[mode]} of {listing(modes[mode], 20, 'or')}" for mode in used[:-1]]
    events += [f"{EVENT_WORDS[mode]} of {'any other' if events else 'a'} gene" for mode in used[-1:]]
    parts += [f"An event was {', or '.join(events)}."] if scored else []
    for gene in scored:
        if gene.presence_only:
            parts.append(
                f"The truth records only the presence of {gene.gene}, so its amplification could not be evaluated."
            )
        if pd.notna(gene.call_threshold):
            parts.append(f"{gene.gene} was called from its {gene.signal} at {gene.call_threshold:g}.")
    return parts


def _holdout(runs: list[Frames]) -> str:
    cohort = next((run for run in reversed(runs) if run.about.role == "tier"), runs[-1])
    unverified = dict.fromkeys(name for run in runs for name in run.about.unverified_tiers)
    text = f"Holdout {cohort.about.cohort} comprised {counted(len(cohort.samples), 'run')}"
    if cohort.about.dropped_as_leaked:
        text += f", after removing {len(cohort.about.dropped_as_leaked):,} that had leaked from training"
    if unverified:
        return f"{text}; its independence from the training of {listing(unverified)} was not verified."
    if not any(run.about.checked_against for run in runs):
        return f"{text}."
    return f"{text}; none was on a training list or was known to share a BioSample with a run that was."
