"""How a run is named wherever its numbers show."""

from evalkit.inputs.cohort import Cohort

SIMULATED = "Simulated data"


def standing(cohort: Cohort) -> str:
    """Whether the cohort is held out."""
    if not cohort.spec.held_out:
        return "in-sample"
    return "held out, independence not verified" if cohort.unverified_tiers else "held out"


def name_run(cohort: Cohort) -> str:
    return f"Tier {cohort.spec.tier}, cohort {cohort.spec.cohort} ({standing(cohort)})"


def describe(cohort: Cohort) -> str:
    """The close of every caption: the tier, the cohort, whether it is held out, and n."""
    text = f"{name_run(cohort)}, n = {len(cohort):,}."
    if cohort.variations:
        text += f" Exploratory: {'; '.join(cohort.variations)}."
    return f"{text} {SIMULATED}." if cohort.simulated else text


def describe_tiers(cohorts: list[list[Cohort]]) -> str:
    """The same for cohorts, each across its tiers."""
    parts = []
    for tiers in cohorts:
        least, most = min(map(len, tiers)), max(map(len, tiers))
        n = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        parts.append(f"Cohort {tiers[0].spec.cohort} ({standing(tiers[0])}), n = {n}.")
    simulated = any(cohort.simulated for tiers in cohorts for cohort in tiers)
    return " ".join([*parts, f"{SIMULATED}."] if simulated else parts)
