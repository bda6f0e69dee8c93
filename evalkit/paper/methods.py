"""The methods, and what else a reviewer is told before the first number. They name only what the paper holds."""

import math

from evalkit import __version__
from evalkit.analyses.labels import exclusions
from evalkit.events import EVENT_WORDS
from evalkit.inputs.counts import COUNTS
from evalkit.inputs.study_file import ALL
from evalkit.metrics import DRAWS, FALSE_DISCOVERY, MIN_ODDS_RATIO, MIN_TESTED, N_FOLDS
from evalkit.metrics.errors import CUTOFF_FOLDS, MIN_ERRORS, MOST_EXPLANATIONS, SIGNIFICANCE
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import counted, joined, listing


def methods(study: Study) -> str:
    """The methods of a study, in a few paragraphs."""
    topics = [_data(study), _scores(study), _comparisons(study), _beyond_the_calls(study)]
    return "\n\n".join(joined(*sentences) for sentences in topics if sentences)


def subject(run: Run) -> str:
    """A sentence on what is evaluated, and against what."""
    calls = run.about.files.query("kind == 'calls'")
    if (calls["format"] != COUNTS).any():
        source = f"in {listing(calls['format'].unique())}"
    elif calls["file"].str.contains("gene_calls").all():
        source = "in the format of CNVRock" if run.about.simulated else "made by CNVRock"
        source += ", which estimates copy number from the depth of sequencing reads,"
    else:
        source = f"made by {run.about.tier}"
    genes = counted(len(run.genes), "antimicrobial-resistance gene")
    calls_of = "Simulated calls" if run.about.simulated else "Calls"
    return f"{calls_of} of {genes} {source} are evaluated against the truth from genome assemblies."


def explain_events(run: Run) -> str:
    """A sentence that says what an event is. The commonest kind of event goes without a list of genes."""
    genes: dict[str, list[str]] = {}
    for gene in run.genes.itertuples():
        genes.setdefault(gene.mode, []).append(gene.gene)
    *rarer, commonest = sorted(genes, key=lambda mode: len(genes[mode]))
    named = {mode: listing(names, 20, "or") for mode, names in genes.items()}
    if len(genes[commonest]) > 2:
        named[commonest] = "any other gene" if rarer else "a gene"
    return f"An event is {', or '.join(f'{EVENT_WORDS[mode]} of {named[mode]}' for mode in [*rarer, commonest])}."


def _data(study: Study) -> list[str]:
    lead, runs, tiers = study.lead, study.runs, study.tiers["tier"].tolist()
    parts = ["All data are simulated."] if lead.about.simulated else []
    others = f" and of {counted(len(study.callers), 'other caller')} ({listing(study.callers, 20)})"
    models = f"{counted(len(tiers), 'model')} ({listing(tiers, 20)})" if len(tiers) > 1 else tiers[0]
    parts.append(f"The calls of {models}{others if study.callers else ''} were scored with evalkit {__version__}.")
    parts += [*_truth(lead), exclusions(lead.frames)]
    for name, by_model in runs.items():
        cohorts = list(by_model.values())
        parts.append("" if name == ALL else _holdout(cohorts))
        if cohorts and cohorts[0].about.truth_id != lead.about.truth_id:
            sources = listing(cohorts[0].about.sources["source"])
            parts.append(f"Cohort {name} was scored against a separate truth, from {sources}.")
    if any(run.about.standing == "in-sample" for run in runs[ALL].values()):
        parts.append("Scores on the samples that a model was trained on are marked in-sample.")
    samples = lead.frames.samples
    bridged = samples["biosample"].notna().any() or samples["later_run"].any()
    counting = ", each BioSample counting once, by the first of its sequencing runs with a call" if bridged else ""
    has_family = any(len(members) > 1 for members in lead.genes["members"])
    return [
        *parts,
        f"Calls and truth were joined on the names of the samples{counting}.",
        "Missing truth and no-calls were left out and counted, never taken as negative.",
        "A gene family was positive if any member was." if has_family else "",
    ]


def _truth(lead: Run) -> list[str]:
    scored = [gene for gene in lead.genes.itertuples() if not gene.not_scored]
    parts = []
    for file in lead.about.sources.itertuples():
        if genes := [gene.gene for gene in scored if gene.source == file.source]:
            named = "" if len(genes) == len(scored) else f" for {listing(genes, 20)}"
            fragments = f", a fragment alone counting as {lead.about.fragments}"
            tells_fragments = "no_fragments" not in lead.findings["kind"].tolist()
            counting = "" if file.format == COUNTS else f", as copies at distinct loci{fragments * tells_fragments}"
            parts.append(f"The truth{named} came from {file.source}{counting}.")
    parts.append(explain_events(lead))
    corrected = lead.corrected.dropna(subset=["mcc", "fnr", "ppv"], how="all")["gene"].tolist()
    for gene in scored:
        if gene.presence_only:
            fate = "was scored only against measured copies" if gene.gene in corrected else "could not be evaluated"
            parts.append(f"The truth records only the presence of {gene.gene}, so its amplification {fate}.")
        if not math.isnan(gene.call_threshold):
            parts.append(f"{gene.gene} was called from its {gene.signal} at {gene.call_threshold:g}.")
    return parts


def _holdout(runs: list[Run]) -> str:
    run = next((run for run in reversed(runs) if run.about.role == "tier"), runs[-1])
    unverified = dict.fromkeys(name for each in runs for name in each.about.unverified_tiers)
    text = f"Holdout {run.about.cohort} comprised {counted(len(run.frames.samples), 'sample')}"
    if run.about.dropped_as_leaked:
        text += f", after removing {len(run.about.dropped_as_leaked):,} that had leaked from training"
    if unverified:
        return f"{text}; its independence from the training of {listing(unverified)} was not verified."
    if not any(each.about.checked_against for each in runs):
        return f"{text}."
    return f"{text}; none was on a training list or was known to share a BioSample with one that was."


def _scores(study: Study) -> list[str]:
    parts = [
        "We report the Matthews correlation coefficient (MCC), false-negative rate and positive predictive value, "
        f"with 95% Wilson intervals for rates, and for MCC the percentiles of {DRAWS:,} draws from a Dirichlet "
        f"posterior with Jeffreys' prior (seed {study.lead.about.seed}).",
    ]
    if study.lead.metrics[["mcc_low_st", "fnr_low_st"]].notna().any(axis=None):
        parts.append(
            "Intervals for new lineages used a delete-one jackknife over sequence types (STs), with a variance floor."
        )
    if study.lead.clone_tests["p"].count():
        parts.append(
            f"STs with at least {MIN_TESTED} samples in a truth class were tested for excess errors by one-sided "
            f"Fisher exact tests, and flagged at a Benjamini-Hochberg false-discovery rate of {FALSE_DISCOVERY} and an "
            f"odds ratio of {MIN_ODDS_RATIO} or more, unless another trait explained the excess."
        )
    return parts


def _comparisons(study: Study) -> list[str]:
    table = study.comparisons
    if table.empty:
        return []
    kinds = {"tier": "the tiers with one another", "caller": "each other caller with the largest tier"}
    compared = listing(words for kind, words in kinds.items() if kind in table["kind"].tolist())
    unit = "ST, or by sample where under 80% had an ST" if study.lead.frames.samples["st"].count() else "sample"
    parts = [
        f"We compared {compared} on the samples that both called, by the paired differences in MCC and in the "
        f"false-negative and false-positive rates (jackknife by {unit}).",
        "Verdicts adjusted the three differences by Holm's method.",
    ]
    if table[["n_seeds_a", "n_seeds_b"]].max(axis=None) > 1:
        parts.append(
            "A model with several seeds was compared by their mean, and the variance between seeds was added to "
            "that of the jackknife, with Satterthwaite's degrees of freedom; other tables give its first seed."
        )
    else:
        parts.append("Each model was trained once, so a verdict is about two models, and not about how they were made.")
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


def _beyond_the_calls(study: Study) -> list[str]:
    lead, parts = study.lead, []
    is_full, has_st = study.spec.file.supplement == "full", lead.frames.samples["st"].count()
    judged = lead.metrics[~lead.genes["presence_only"]]
    if len(lead.explanations) or (judged[["fp", "fn", "n_no_call"]] >= MIN_ERRORS).any(axis=None):
        parts.append(
            "In an exploratory analysis, each gene's misses, false calls and no-calls were searched for associated "
            "traits: alleles, other genes carried, lineage, species, other genes missed in the sample, and subgroups. "
            f"Up to {MOST_EXPLANATIONS} were chosen in turn by binomial deviance, each kept if its one-sided Fisher p "
            f"was at most {SIGNIFICANCE} after Bonferroni's adjustment"
            f"{', and tested again within and across lineages' if has_st else ''}."
        )
    # The notebook on the signal is only in a full supplement. A short one states just the advised cut-offs.
    folds = f"{CUTOFF_FOLDS} folds of {'whole lineages' if has_st else 'samples'}"
    if lead.cutoffs["advised"].any() or (is_full and lead.cutoffs["cutoff"].count()):
        parts.append(f"Other cut-offs on the depth signal were explored by cross-fitting over {folds}.")
    if is_full and lead.genes["has_signal"].any():
        parts.append(f"Other analyses of the signal were exploratory too, with {N_FOLDS} folds for anything fitted.")
    parts += ["None of this altered the reported scores."] if parts else []
    if lead.corrected[["mcc", "fnr", "ppv"]].notna().any(axis=None):
        parts.append(
            "Scores against measured copy numbers treated the measured isolates as a two-phase sample, weighting each "
            f"outcome against the assembly by its size, with limits from {DRAWS:,} beta-binomial draws."
        )
    if is_full and lead.about.has_measurements and lead.genes["has_signal"].any():
        level = f"{100 * lead.about.conformal_level:g}%"
        parts.append(
            f"For the measured isolates we also report errors in copies and {level} split conformal intervals."
        )
    return parts
