"""How a run is named wherever its numbers show."""

from evalkit.cohort.cohort import Cohort

SIMULATED = "Simulated data"


def standing(cohort: Cohort) -> str:
    """Whether the cohort is held out."""
    if not cohort.spec.held_out:
        return "in-sample"
    return "held out, independence not verified" if cohort.spec.unverified_tiers else "held out"


def describe(cohort: Cohort) -> str:
    """The close of every caption: the tier, the cohort, whether it is held out, and n."""
    text = f"Tier {cohort.spec.tier}, cohort {cohort.spec.cohort} ({standing(cohort)}), n = {len(cohort):,}."
    if cohort.variations:
        text += f" Exploratory: {'; '.join(cohort.variations)}."
    return f"{text} {SIMULATED}." if cohort.simulated else text
