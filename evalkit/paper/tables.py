"""The tables that the supplement, the Word file and the workbook share."""

import functools
from collections.abc import Iterator

import pandas as pd

from evalkit.analyses.fixes import fixes
from evalkit.analyses.labels import SIMULATED, describe
from evalkit.inputs.counts import COUNTS
from evalkit.inputs.study_file import ALL
from evalkit.paper.methods import explain_events
from evalkit.report import display
from evalkit.run import Run
from evalkit.study import Study
from evalkit.wording import joined, listing

SCORES = ["mcc", "fnr", "ppv"]
UNCONFIRMED = "Unconfirmed calls are amplifications of a gene whose truth records only presence."


def headline_caption(run: Run) -> str:
    """The caption of `display.headline`, for a reader who has seen nothing else."""
    caption = (
        "The calls against the truth from assemblies. Evaluated samples have both, true events include any without "
        "a call, and the call rate is the share of samples with truth that have a call."
    )
    if run.metrics["mcc_low_st"].notna().any():
        caption += (
            " The interval in brackets is for more isolates of the same lineages (sequence types); "
            "the other is for isolates of new lineages, and allows for errors that cluster in a clone."
        )
    return joined(caption, display.gene_notes(run.metrics))


def cohort_name(cohort: str, standing: str) -> str:
    """Such as "holdout phase1 (held out)" or "own samples (in-sample)"."""
    return f"{'own samples' if cohort == ALL else f'holdout {cohort}'} ({standing})"


def with_unconfirmed(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    """A table of the run's genes, in which the calls that the truth cannot judge are no false positives."""
    genes = run.frames.genes
    unjudged = table["gene"].isin(genes["gene"][genes["presence_only"]].tolist())
    if "outcome" in table:
        return table.assign(outcome=table["outcome"].mask(unjudged & (table["outcome"] == "FP"), "unconfirmed"))
    if not unjudged.any():
        return table
    apart = table.assign(fp=table["fp"].mask(unjudged))
    apart.insert(table.columns.get_loc("tn") + 1, "unconfirmed", table["fp"].where(unjudged))
    return apart


def count_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in ("tp", "fp", "fn", "tn", "unconfirmed") if name in table]


def every_metric(study: Study) -> pd.DataFrame:
    """`study.metrics`, `with_unconfirmed`."""
    runs, groups = study.runs, study.metrics.groupby(["cohort", "tier"], sort=False)
    return pd.concat(with_unconfirmed(rows, runs[cohort][tier]) for (cohort, tier), rows in groups)


def large_sts(run: Run) -> pd.DataFrame:
    """The rows of `run.by_st` that have at least `min_group_n` evaluated samples, the largest ST first."""
    sizes, by_st = run.frames.samples["st"].value_counts(), run.by_st.dropna(subset="st")
    large = by_st[by_st["n_eval"] >= run.about.min_group_n]
    large = large.assign(size=sizes.reindex(large["st"]).to_numpy())
    ordered = large.sort_values(["size", "st", "gene"], ascending=[False, True, True], ignore_index=True)
    return with_unconfirmed(ordered.drop(columns="size"), run)


def discordant(run: Run) -> pd.DataFrame:
    """`run.discordant`, in which the truth's name for a whole family does not pass for an allele."""
    sources, table = run.about.sources, run.discordant
    counted_by = sources["source"][sources["format"] == COUNTS].tolist()
    in_a_column = run.genes["gene"][run.genes["source"].isin(counted_by)].tolist()

    @functools.cache
    def alleles(gene: str, names: str) -> str:
        def is_family(name: str) -> bool:
            return gene.startswith(name) and (gene in in_a_column or not name[-1:].isdigit())

        kept = (name for name in names.split(", ") if not is_family(name))
        return ", ".join("a fragment" if is_family(name.removesuffix(" (fragment)")) else name for name in kept)

    return table.assign(truth_alleles=list(map(alleles, table["gene"], table["truth_alleles"])))


def fixes_of(run: Run) -> pd.DataFrame:
    return fixes(run.metrics, run.explanations, run.cutoffs, held_out=run.about.held_out)


def main_tables(study: Study) -> Iterator[tuple[str, pd.DataFrame]]:
    """The tables that a paper would print, each as its caption and its `readable` rows."""
    lead = study.lead
    scope, counts = describe(lead.frames), with_unconfirmed(lead.metrics, lead)
    yield joined(headline_caption(lead), explain_events(lead), scope), display.headline(lead.metrics)
    columns = ["gene", "n", "n_truth", "n_events", *count_columns(counts), "n_no_call"]
    caption = joined("The counts behind those scores.", UNCONFIRMED * ("unconfirmed" in counts), scope)
    yield caption, display.readable(counts, columns)

    cohort = lead.about.cohort
    rows, pairs, plateau = (
        each[each["cohort"] == cohort] for each in (study.metrics, study.comparisons, study.plateau)
    )
    scope = f"On {cohort_name(cohort, listing(rows['standing'].unique(), last='or'))}."
    scope = joined(scope, f"{SIMULATED}." * study.simulated)
    has_seeds = any(len(study.spec.seeds(tier, cohort)) > 1 for tier in rows["tier"].unique())
    seeds = "Seeds are averaged." * has_seeds
    if rows["tier"].nunique() > 1:
        by_gene = pd.concat(genes for _, genes in rows.groupby("gene", sort=False))
        columns = ["gene", "tier", "n_eval", "n_events", *SCORES, "call_rate"]
        caption = joined("Scores of each model.", "Of several seeds, the first is given." * has_seeds)
        yield joined(caption, display.gene_notes(rows), scope), display.readable(by_gene, columns, SCORES)
    if len(pairs):
        differences = ["mcc_diff", "fnr_diff", "fpr_diff"]
        columns = ["gene", "tier_a", "tier_b", "n", *differences, "verdict"]
        caption = "Paired differences, the second model minus the first, on the n samples that both call."
        yield joined(caption, seeds, display.gene_notes(pairs), scope), display.readable(pairs, columns, differences)
    if len(plateau):
        columns = ["gene", "verdict", "plateau_tier", "mcc_smallest", "mcc_largest"]
        columns += ["call_rate_smallest", "call_rate_largest", "next_doubling_at_most"]
        caption = "Where more training data stops helping. The bound on the next doubling assumes diminishing returns."
        yield joined(caption, seeds, display.gene_notes(plateau), scope), display.readable(plateau, columns)
    if lead.corrected[SCORES].notna().any(axis=None):
        caption = "Scores against measured copy numbers, weighted to the whole cohort."
        caption = joined(caption, display.gene_notes(lead.corrected), describe(lead.frames))
        yield caption, display.readable(lead.corrected, ["gene", *SCORES], SCORES)
