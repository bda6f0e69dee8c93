"""Which headline scores a rerun moved. They are read without pandas, which an unchanged rerun must not wait for."""

import contextlib
import csv

from evalkit.runner.plan import Plan, place_of
from evalkit.wording import NOT_AVAILABLE, number

HEADLINE = {"mcc": "MCC", "fnr": "FNR", "ppv": "PPV", "call_rate": "call rate"}
# By run, gene and heading, rounded as the report shows them.
Scores = dict[str, dict[str, dict[str, str]]]


def headline_scores(plan: Plan) -> Scores:
    """Those of each run that has results in the output folder."""
    scores: Scores = {}
    for run in plan.runs:
        path = plan.out / place_of(run) / "tables" / "metrics.tsv"
        # A table that is missing, or was edited beyond recognition, is no result.
        with contextlib.suppress(OSError, KeyError, ValueError, csv.Error), path.open(encoding="utf-8") as file:
            scores[f"{run.tier}, {run.cohort}"] = {
                row["gene"]: {heading: number(float(row[column] or "nan")) for column, heading in HEADLINE.items()}
                for row in csv.DictReader(file, delimiter="\t")
            }
    return scores


def what_moved(earlier: Scores, now: Scores) -> str:
    """A line for each run and gene. A run that is new has nothing to have moved from."""
    lines, unscored = [], dict.fromkeys(HEADLINE.values(), NOT_AVAILABLE)
    for run in filter(earlier.__contains__, now):
        for gene in now[run] | earlier[run]:
            old, new = earlier[run].get(gene, unscored), now[run].get(gene, unscored)
            if moved := [f"{score} {old[score]} -> {new[score]}" for score in new if old[score] != new[score]]:
                lines.append(f"  {run}, {gene}: {', '.join(moved)}")
    return "\n".join(["Headline scores that moved (old -> new):", *lines]) if lines else "No headline score moved."
