"""How a run is named wherever its numbers show."""

from evalkit.analyses.subgroups import excluded, exclusion_text
from evalkit.inputs.cohort import Cohort
from evalkit.wording import counted

SIMULATED = "Simulated data"


def name_run(cohort: Cohort) -> str:
    return f"{cohort.spec.role.capitalize()} {cohort.spec.tier}, cohort {cohort.spec.cohort} ({cohort.standing})"


def exclusions(cohort: Cohort) -> str:
    """A sentence on the samples that the study excludes for some genes, or ""."""
    left_out = {data.name: excluded(cohort, data.name).sum() for data in cohort.genes}
    parts = [f"{gene}, {counted(n, 'sample')} of {exclusion_text(cohort, gene)}" for gene, n in left_out.items() if n]
    return f"Excluded for {'; for '.join(parts)}." if parts else ""


def describe(cohort: Cohort) -> str:
    """The close of every caption: the tier, the cohort, whether it is held out, n, and who is excluded."""
    parts = [f"{name_run(cohort)}, n = {len(cohort):,}.", exclusions(cohort)]
    if cohort.variations:
        parts.append(f"Exploratory: {'; '.join(cohort.variations)}.")
    if cohort.simulated:
        parts.append(f"{SIMULATED}.")
    return " ".join(filter(None, parts))


def describe_tiers(cohorts: list[list[Cohort]]) -> str:
    """The same for cohorts, each across its tiers."""
    parts = []
    for runs in cohorts:
        least, most = min(map(len, runs)), max(map(len, runs))
        n = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        tiers = [run for run in runs if run.spec.role == "tier"] or runs
        standings = " or ".join(dict.fromkeys(run.standing for run in tiers))
        parts.append(f"Cohort {runs[0].spec.cohort} ({standings}), n = {n}.")
    rules = {data.name: exclusion_text(runs[0], data.name) for runs in cohorts for data in runs[0].genes}
    parts += [f"Excluded for {gene}: {rule}." for gene, rule in rules.items() if rule]
    if any(run.simulated for runs in cohorts for run in runs):
        parts.append(f"{SIMULATED}.")
    return " ".join(parts)
