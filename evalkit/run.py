"""One tier on one cohort, with each of its tables as an attribute."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalkit.analyses import calibration, copy_number, groups, ranking, samples, scores, signal, thresholds
from evalkit.analyses.findings_run import run_findings
from evalkit.analyses.labels import describe
from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.joins import is_among
from evalkit.inputs.load import load_cohort
from evalkit.inputs.samples import binomial, sequence_type
from evalkit.output import OutputFolder
from evalkit.report import display
from evalkit.report.summary import evaluation_text
from evalkit.report.tsv import to_tsv

CORE_TABLES = ("metrics", "by_st", "by_species", "discordant", "unconfirmed", "flow", "findings")


def _table(compute: Callable[[Cohort], pd.DataFrame]) -> "cached_property[pd.DataFrame]":
    def table(run: "Run") -> pd.DataFrame:
        return compute(run.cohort)

    table.__doc__ = compute.__doc__
    return cached_property(table)


class Run:
    """Each attribute is a DataFrame, computed when first asked for. `help(run)` describes them all."""

    def __init__(self, cohort: Cohort, whole: "Run | None" = None) -> None:
        self.cohort, self._whole = cohort, whole

    metrics = _table(scores.headline)
    confusion = _table(scores.confusion)
    baseline = _table(scores.baseline)
    copy_classes = _table(scores.copy_classes)
    copy_class_averages = _table(scores.copy_class_averages)
    panel_averages = _table(scores.panel_averages)
    ppv_by_prevalence = _table(scores.ppv_by_prevalence)

    flow = _table(samples.flow)
    discordant = _table(samples.discordant)
    unconfirmed = _table(samples.unconfirmed)
    sources = _table(samples.sources)
    prevalence = _table(samples.prevalence)
    source_agreement = _table(samples.source_agreement)
    source_matrix = _table(samples.source_matrix)
    source_disagreements = _table(samples.source_disagreements)
    composition = _table(samples.composition)

    without_largest_st = _table(groups.without_largest_st)
    seen_and_unseen = _table(groups.seen_and_unseen)

    signal_percentiles = _table(signal.signal_percentiles)
    signal_histogram = _table(signal.signal_histogram)
    members = _table(signal.members)
    segments = _table(signal.segment_summary)
    transitions = _table(signal.transitions)

    curves = _table(ranking.curves)
    gains = _table(ranking.gains)
    bands = _table(ranking.bands)
    ranking = _table(ranking.ranking)
    sweep = _table(thresholds.sweep)
    against_cutoff = _table(thresholds.against_cutoff)
    reliability = _table(calibration.reliability)
    cost_rule = _table(calibration.cost_rule)
    calibration = _table(calibration.calibration)

    copy_predictions = _table(copy_number.predictions)
    copy_error = _table(copy_number.copy_error)
    copy_error_by_group = _table(copy_number.copy_error_by_group)
    conformal = _table(copy_number.conformal)
    conformal_by_st = _table(copy_number.conformal_by_st)

    @cached_property
    def clone_tests(self) -> pd.DataFrame:
        """Each gene, ST and kind of error with enough samples to test. One side keeps the whole run's q."""
        if self._whole is None:
            return groups.clone_tests(self.cohort)
        tests = self._whole.clone_tests
        return tests[tests["gene"].isin([data.name for data in self.cohort.genes])].reset_index(drop=True)

    @property
    def flagged(self) -> pd.DataFrame:
        """The systematically mis-called STs, the clearest first."""
        return self.clone_tests[self.clone_tests["flagged"]].reset_index(drop=True)

    @cached_property
    def by_st(self) -> pd.DataFrame:
        """Every gene and ST, with intervals from `min_group_n` up."""
        return groups.by_st(self.cohort, self.clone_tests)

    @cached_property
    def largest_sts(self) -> pd.DataFrame:
        """The counts and flags of the 20 largest STs."""
        return groups.largest_sts(self.cohort, self.clone_tests)

    @cached_property
    def by_species(self) -> pd.DataFrame:
        """Every gene and species, with intervals."""
        return groups.by_group(self.cohort, "species", intervals_from=1)

    @cached_property
    def proposals(self) -> pd.DataFrame:
        """An exploratory threshold for the FNR target, and its price in FPR."""
        outside = None
        if self.cohort.spec.in_sample and not self.cohort.variations:
            tier = load_cohort(self.cohort.spec.in_sample)
            outside = tier.restrict(~is_among(tier.samples["sample_id"], self.cohort.samples["sample_id"]), "")
        return thresholds.proposals(self.cohort, outside)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What to know before trusting the numbers, most serious first."""
        return run_findings(self.cohort, self.metrics, self.clone_tests)

    @property
    def chromosomal(self) -> "Run":
        """This run's chromosomal genes alone."""
        return Run(self.cohort.only_side("chromosomal"), self)

    @property
    def plasmid(self) -> "Run":
        """This run's plasmid genes alone."""
        return Run(self.cohort.only_side("plasmid"), self)

    def where(self, *, st: str | int | None = None, species: str | None = None) -> "Run":
        """This run restricted to one ST, one species, or both."""
        cohort = self.cohort
        for column, given, standard in (("st", st, sequence_type), ("species", species, binomial)):
            if given is not None:
                name, known = standard(str(given)), cohort.samples[column]
                if not (known == name).any():
                    common = examples(known.value_counts().index, 5)
                    raise InputError(
                        describe(cohort),
                        f"no sample has {column} {quoted(given)}; the commonest are {common}",
                    )
                cohort = cohort.restrict((known == name).to_numpy(), f"{name} only")
        return Run(cohort)

    def with_threshold(self, gene: str, threshold: float) -> "Run":
        """This run with one gene called from its signal instead."""
        return Run(self.cohort.with_threshold(gene, threshold))

    def sample(self, sample_id: str) -> pd.DataFrame:
        """One run's or BioSample's truth, call and signal for every gene."""
        run = self.cohort.reference.bridge.as_runs(pd.Series([sample_id], dtype="str"))
        known = self.cohort.samples["sample_id"]
        if not is_among(run, known).any():
            raise InputError(describe(self.cohort), f"no sample {quoted(sample_id)}; it has {examples(known)}")
        return samples.one_sample(self.cohort, is_among(known, run))

    def summary(self) -> str:
        """The text of `evaluation.txt`."""
        return evaluation_text(self.cohort, self.metrics, self.findings, self.clone_tests)

    def save(self, folder: str | Path) -> None:
        """Write `evaluation.txt` and the core tables."""
        tables = {f"tables/{name}.tsv": to_tsv(getattr(self, name)) for name in CORE_TABLES}
        OutputFolder(Path(folder)).write({"evaluation.txt": self.summary(), **tables})

    def __repr__(self) -> str:
        return f"{describe(self.cohort)}\n{display.readable(self.metrics, display.HEADLINE).to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = display.to_html(display.readable(self.metrics, display.HEADLINE))
        return display.paragraph(describe(self.cohort)) + table + display.findings_html(self.findings)
