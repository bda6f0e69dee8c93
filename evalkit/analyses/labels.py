"""How a run is named wherever its numbers show."""

import pandas as pd

from evalkit.frames import Frames
from evalkit.wording import counted, joined

SIMULATED = "Simulated data"


def exclusions(frames: Frames) -> str:
    """A sentence on the samples that the study excludes for some genes, or ""."""
    parts = [
        f"{gene.gene}, {counted(n, 'sample')} of {gene.exclusions}"
        for gene in frames.genes.itertuples()
        if gene.exclusions and (n := frames.raw[gene.gene]["excluded"].sum())
    ]
    return f"Excluded for {'; for '.join(parts)}." if parts else ""


def model_name(frames: Frames) -> str:
    """The tier or caller, with whatever was varied."""
    about = frames.about
    return about.tier + (f" ({'; '.join(about.variations)})" if about.variations else "")


def describe(frames: Frames) -> str:
    """The close of every caption: the tier, the cohort, whether it is held out, n, and who is excluded."""
    about = frames.about
    return joined(
        f"{about.role.capitalize()} {about.tier}, cohort {about.cohort} ({about.standing}),",
        f"n = {len(frames.samples):,}.",
        exclusions(frames),
        f"Exploratory: {'; '.join(about.variations)}." if about.variations else "",
        f"{SIMULATED}." if about.simulated else "",
    )


def with_scope_of(table: pd.DataFrame, *sources: object) -> pd.DataFrame:
    """A result that is marked exploratory, for its caption, if a table that it was made from is."""
    if scope := scope_of(*sources):
        table.attrs["scope"] = scope
    return table


def scope_of(*tables: object) -> str:
    """Which samples the first of the tables that came from `where` or `with_threshold` is about, or ""."""
    scopes = (table.attrs.get("scope") for table in tables if isinstance(table, pd.DataFrame | pd.Series))
    return next(filter(None, scopes), "")


def describe_tiers(cohorts: list[list[Frames]]) -> str:
    """The same for cohorts, each across its tiers."""
    parts = []
    for runs in cohorts:
        sizes = [len(run.samples) for run in runs]
        n = f"{min(sizes):,}" if min(sizes) == max(sizes) else f"{min(sizes):,} to {max(sizes):,}"
        tiers = [run for run in runs if run.about.role == "tier"] or runs
        standings = " or ".join(dict.fromkeys(run.about.standing for run in tiers))
        parts.append(f"Cohort {runs[0].about.cohort} ({standings}), n = {n}.")
    rules = {gene.gene: gene.exclusions for runs in cohorts for gene in runs[0].genes.itertuples()}
    parts += [f"Excluded for {gene}: {rule}." for gene, rule in rules.items() if rule]
    if any(run.about.simulated for runs in cohorts for run in runs):
        parts.append(f"{SIMULATED}.")
    return " ".join(parts)
