"""The manuscript's methods, stating what really ran."""

from typing import TYPE_CHECKING

import pandas as pd

from evalkit import __version__
from evalkit.analyses.labels import exclusions
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.genotypes import COUNTS
from evalkit.inputs.study_file import ALL
from evalkit.metrics import DRAWS, FALSE_DISCOVERY, MIN_ODDS_RATIO, MIN_TESTED, N_FOLDS
from evalkit.wording import counted, listing

if TYPE_CHECKING:
    from evalkit.study import Study

EVENTS = {"amp": "two or more copies", "presence": "one or more copies", "del": "no copy"}


def methods(study: "Study") -> str:
    """The methods of a study, in a few paragraphs. They name only what was done."""
    topics = [_data(study), _scores(study), _comparisons(study), _beyond_the_calls(study.lead.cohort)]
    return "\n\n".join(" ".join(filter(None, sentences)) for sentences in topics if sentences)


def _data(study: "Study") -> list[str]:
    lead, runs, tiers = study.lead.cohort, study.runs, study.tiers["tier"].tolist()
    parts = ["All data are simulated."] if lead.simulated else []
    others = f" and of {counted(len(study.callers), 'other caller')} ({listing(study.callers, 20)})"
    parts.append(
        f"The calls of {counted(len(tiers), 'model')} ({listing(tiers, 20)}){others if study.callers else ''} were "
        f"scored with evalkit {__version__}."
    )
    parts += [*_truth(lead), exclusions(lead)]
    for name, by_model in runs.items():
        cohorts = [run.cohort for run in by_model.values()]
        parts.append("" if name == ALL else _holdout(cohorts))
        if cohorts and cohorts[0].spec.sources.truth != lead.spec.sources.truth:
            sources = listing(map(cohorts[0].reference.tool_of, cohorts[0].reference.files))
            parts.append(f"Cohort {name} was scored against a separate truth, from {sources}.")
    if any(run.cohort.standing == "in-sample" for run in runs[ALL].values()):
        parts.append("Scores on the samples that a model was trained on are marked in-sample.")
    bridged = lead.reference.bridge.isolate_of(lead.samples["sample_id"]).notna().any()
    counting = ", each BioSample counting once, by its first called run" if bridged else ""
    return [
        *parts,
        f"Samples were joined on run accession{counting}.",
        "Missing truth and no-calls were left out and counted, never taken as negative.",
        "A gene family was positive if any member was.",
    ]


def _scores(study: "Study") -> list[str]:
    lead = study.lead.cohort
    parts = [
        "We report the Matthews correlation coefficient (MCC), false-negative and false-positive rates and positive "
        f"predictive value, with 95% Wilson intervals for rates, and for MCC the percentiles of {DRAWS:,} draws from "
        f"a Dirichlet posterior with Jeffreys' prior (seed {lead.spec.settings.seed}).",
    ]
    if study.metrics["mcc_low_st"].notna().any():
        parts.append(
            "Intervals for new lineages used a delete-one jackknife over sequence types (STs), with a variance floor."
        )
    if lead.has_st:
        parts.append(
            f"STs with at least {MIN_TESTED} samples in a truth class were tested for excess errors by one-sided "
            f"Fisher exact tests, and flagged at a Benjamini-Hochberg false-discovery rate of {FALSE_DISCOVERY} and an "
            f"odds ratio of {MIN_ODDS_RATIO} or more."
        )
    return parts


def _beyond_the_calls(lead: Cohort) -> list[str]:
    parts = []
    if any(data.member_signals for data in lead.genes):
        parts.append(
            f"Analyses of the depth signal were exploratory, were cross-fitted over {N_FOLDS} folds of "
            f"{'whole lineages' if lead.has_st else 'samples'} wherever anything was fitted, and did not alter the "
            "reported scores."
        )
    if lead.reference.measured is not None:
        level = lead.spec.settings.conformal_level
        parts.append(
            "Scores against measured copy numbers treated the measured isolates as a two-phase sample, weighting each "
            f"outcome against the assembly by its size, with limits from {DRAWS:,} beta-binomial draws. For the "
            f"measured isolates we also report errors in copies and {100 * level:g}% split conformal intervals."
        )
    return parts


def _comparisons(study: "Study") -> list[str]:
    table: pd.DataFrame = study.comparisons
    if table.empty:
        return []
    unit = "ST, or by sample where under 80% had an ST" if study.lead.cohort.has_st else "sample"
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


def _truth(lead: Cohort) -> list[str]:
    scored = [data for data in lead.genes if not data.unavailable]
    parts = []
    for source, file in lead.reference.files.items():
        if genes := [data.name for data in scored if data.source == source]:
            fragments = f", a fragment alone counting as {lead.spec.sources.truth.fragments}"
            counting = "" if file.kind == COUNTS else f", as whole copies at distinct loci{fragments}"
            parts.append(f"Truth for {listing(genes, 20)} came from {lead.reference.tool_of(source)}{counting}.")
    modes = {mode: [data.name for data in scored if data.gene.mode == mode] for mode in EVENTS}
    used = sorted((mode for mode in modes if modes[mode]), key=lambda mode: len(modes[mode]))
    events = [f"{EVENTS[mode]} of {listing(modes[mode], 20, 'or')}" for mode in used[:-1]]
    events += [f"{EVENTS[mode]} of {'any other' if events else 'a'} gene" for mode in used[-1:]]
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
    cohort = next((run for run in reversed(runs) if run.spec.role == "tier"), runs[-1])
    unverified = dict.fromkeys(name for run in runs for name in run.unverified_tiers)
    text = f"Holdout {cohort.spec.cohort} comprised {counted(len(cohort), 'run')}"
    if cohort.dropped_as_leaked:
        text += f", after removing {len(cohort.dropped_as_leaked):,} that had leaked from training"
    if unverified:
        return f"{text}; its independence from the training of {listing(unverified)} was not verified."
    if not any(run.spec.training for run in runs):
        return f"{text}."
    return f"{text}; none was on a training list or was known to share a BioSample with a run that was."
