"""A study: its runs, and their comparison."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from evalkit.analyses.findings_study import study_findings
from evalkit.analyses.labels import SIMULATED, standing
from evalkit.analyses.tiers import comparisons
from evalkit.bundled import EXAMPLE_STUDY
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.holdout import training_runs
from evalkit.inputs.joins import is_among
from evalkit.inputs.load import load_cohort
from evalkit.inputs.read import read_study
from evalkit.inputs.reference import load_reference
from evalkit.inputs.samples import read_list
from evalkit.inputs.study_file import ALL, StudySpec
from evalkit.report import display
from evalkit.run import Run


def load_study(path: str | Path | None = None) -> "Study":
    """Open a study file or a CNVRock config. Without a path, the small simulated example."""
    return Study(read_study(EXAMPLE_STUDY if path is None else Path(path).expanduser()))


class Study:
    """Data is read when it is first needed. After an input changes, load the study again."""

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self._runs: dict[tuple[str, str], Run] = {}

    def run(self, tier: str | None = None, holdout: str | None = None) -> Run:
        """One tier, by default the largest, on a holdout or else on all of its samples."""
        key = (self.tiers["tier"].iloc[-1] if tier is None else tier, ALL if holdout is None else holdout)
        if key not in self._runs:
            self._runs[key] = Run(load_cohort(self.spec.run(*key)))
        return self._runs[key]

    @cached_property
    def tiers(self) -> pd.DataFrame:
        """The tiers, smallest first. `n_not_in_next` is 0 where the next training list holds all of this one."""
        rows, lists = [], {}
        for name, tier in self.spec.file.tiers.items():
            # Runs that share a line of the list count once, and so does a repeated line.
            listed = read_list(tier.training).drop_duplicates("sample_id") if tier.training else None
            n_training = None if listed is None else listed.index.nunique()
            rows.append(
                {
                    "tier": name,
                    "size": tier.size or n_training or len(self.run(name).cohort),
                    "n_training": n_training,
                }
            )
            if tier.training:
                lists[name] = training_runs(tier.training, load_reference(self.spec.run(name).sources).bridge)
        table = pd.DataFrame(rows).astype({"n_training": float}).sort_values("size", kind="stable", ignore_index=True)
        in_order = [name for name in table["tier"] if name in lists]
        strays = {a: np.sum(~is_among(lists[a], lists[b])) for a, b in pairwise(in_order)}
        return table.assign(n_not_in_next=[strays.get(name, np.nan) for name in table["tier"]])

    def runs_on(self, cohort: str) -> dict[str, Run]:
        """One cohort's runs by tier, smallest first."""
        return {tier: self.run(tier, cohort) for tier in self._tiers_on(cohort)}

    def _tiers_on(self, cohort: str) -> list[str]:
        return [tier for tier in self.tiers["tier"] if cohort in self.spec.cohorts_of(tier)]

    @property
    def runs(self) -> dict[str, dict[str, Run]]:
        """Every run, by cohort and then by tier: holdouts first, and the smallest tier first."""
        return {cohort: self.runs_on(cohort) for cohort in [*self.spec.file.holdouts, ALL]}

    @property
    def lead(self) -> Run:
        """The run that the report leads with: the largest tier on the first holdout, else in-sample."""
        cohort = next(iter(self.spec.file.holdouts), ALL)
        return self.run(self._tiers_on(cohort)[-1], cohort)

    def cohorts_on(self, cohort: str) -> dict[str, Cohort]:
        """The samples behind `runs_on`."""
        return {tier: run.cohort for tier, run in self.runs_on(cohort).items()}

    @property
    def simulated(self) -> bool:
        return any(run.cohort.simulated for runs in self.runs.values() for run in runs.values())

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Every run's `metrics`, with its tier, cohort, training size and standing."""
        sizes = self.tiers.set_index("tier")["size"]
        parts = []
        for cohort, runs in self.runs.items():
            for tier, run in runs.items():
                labels = {
                    "tier": tier,
                    "cohort": cohort,
                    "size": sizes[tier],
                    "standing": standing(run.cohort),
                }
                parts.append(run.metrics.assign(**labels)[[*labels, *run.metrics.columns]])
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Paired differences between tiers, on each holdout. In-sample cohorts support no such claim."""
        return comparisons({name: self.cohorts_on(name) for name in self.spec.file.holdouts}, self.spec.panel)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """The findings that compare tiers."""
        return study_findings(self.cohorts_on(ALL), self.tiers, self.comparisons)

    def _caption(self) -> str:
        return f"{self.spec.file.title}. MCC by cohort and tier." + (f" {SIMULATED}." if self.simulated else "")

    def __repr__(self) -> str:
        return f"{self._caption()}\n{display.tier_by_gene(self.metrics).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return display.paragraph(self._caption()) + display.to_html(display.tier_by_gene(self.metrics))
