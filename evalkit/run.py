"""One tier or caller on one cohort, with each of its tables as an attribute."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evalkit.analyses import (
    classes,
    copy_number,
    groups,
    scores,
    signal,
    thresholds,
    truth,
)
from evalkit.analyses import verification as measured
from evalkit.analyses.comparisons import compare_calls
from evalkit.analyses.findings import run_findings
from evalkit.analyses.labels import describe
from evalkit.analyses.pairs import require_shared_samples
from evalkit.analyses.records import Calls, calls_of_cohort, calls_of_records, records, require_each_sample_once
from evalkit.analyses.subgroups import sample_column
from evalkit.analyses.tables import TableAttribute as Table
from evalkit.analyses.tables import sentence_of
from evalkit.errors import InputError, examples, quoted
from evalkit.inputs.cells import find_column, has_value
from evalkit.inputs.cohort import Cohort
from evalkit.inputs.samples import is_among
from evalkit.output import OutputFolder, safe_name
from evalkit.report import display
from evalkit.report.display import to_tsv
from evalkit.report.summary import evaluation_text
from evalkit.wording import listing

CORE_TABLES = ("metrics", "by_st", "by_species", "discordant", "unconfirmed", "flow", "findings")
# A cohort is read once for as long as its files stay the same, and so are its tables computed once.
_TABLES: WeakKeyDictionary[Cohort, dict[str, pd.DataFrame]] = WeakKeyDictionary()


class Run:
    """One tier or caller on one cohort, as `Study.run` gives it.

    Each table is an attribute that holds a DataFrame, which is yours to change. `run.metrics?` or
    `evalkit.describe("metrics")` describes a table and its columns.

    Examples
    --------
    >>> import evalkit
    >>> run = evalkit.load_study().run("0.6K", "phase1")
    >>> len(run.metrics)
    7
    """

    def __init__(self, cohort: Cohort, load: Callable[..., Cohort] | None = None, whole: "Run | None" = None) -> None:
        self.cohort, self._load, self._whole = cohort, load, whole

    def _computed(self) -> dict[str, pd.DataFrame]:
        return _TABLES.setdefault(self.cohort, {})

    metrics = Table(scores.headline, sentence=scores.headline_sentence)
    missingness = Table(scores.missingness, "metrics", sentence=scores.missingness_sentence)
    findings = Table(run_findings, "cohort", "metrics", "clone_tests")

    flow = Table(truth.flow, sentence=truth.flow_sentence)
    columns = Table(truth.columns)
    discordant = Table(truth.discordant)
    unconfirmed = Table(truth.unconfirmed)
    sources = Table(truth.sources, sentence=truth.sources_sentence)
    prevalence = Table(truth.prevalence, sentence=truth.prevalence_sentence)
    source_agreement = Table(truth.source_agreement, sentence=truth.source_agreement_sentence)
    source_matrix = Table(truth.source_matrix)
    source_disagreements = Table(truth.source_disagreements)
    composition = Table(truth.composition, sentence=truth.composition_sentence)

    confusion = Table(classes.confusion)
    baseline = Table(classes.baseline, sentence=classes.baseline_sentence)
    copy_classes = Table(classes.copy_classes)
    copy_class_averages = Table(classes.copy_class_averages)
    panel_averages = Table(classes.panel_averages)
    ppv_by_prevalence = Table(classes.ppv_by_prevalence, sentence=classes.ppv_sentence)

    by_species = Table(groups.by_species, sentence=groups.group_sentence)
    by_st = Table(groups.by_st, "cohort", "clone_tests")
    largest_sts = Table(groups.largest_sts, "cohort", "by_st")
    clone_tests = Table(groups.clone_tests, "cohort", "_tests_of_whole", sentence=groups.clone_sentence)
    flagged = Table(groups.flagged, "clone_tests")
    without_largest_st = Table(groups.without_largest_st, sentence=groups.group_sentence)
    seen_and_unseen = Table(groups.seen_and_unseen, sentence=groups.group_sentence)

    signal_percentiles = Table(signal.signal_percentiles, sentence=signal.separation_sentence)
    signal_histogram = Table(signal.signal_histogram)
    members = Table(signal.members, sentence=signal.members_sentence)
    segments = Table(signal.segment_summary, sentence=signal.segments_sentence)
    transitions = Table(signal.transitions)

    curves = Table(thresholds.curves)
    gains = Table(thresholds.gains, sentence=thresholds.gains_sentence)
    bands = Table(thresholds.bands, sentence=thresholds.bands_sentence)
    ranking = Table(thresholds.ranking, sentence=thresholds.ranking_sentence)
    sweep = Table(thresholds.sweep)
    proposals = Table(thresholds.proposals, "cohort", "_tuning_cohort", sentence=thresholds.proposals_sentence)
    against_cutoff = Table(thresholds.against_cutoff, sentence=thresholds.against_cutoff_sentence)
    reliability = Table(thresholds.reliability)
    cost_rule = Table(thresholds.cost_rule)
    calibration = Table(thresholds.calibration, sentence=thresholds.calibration_sentence)

    corrected = Table(measured.corrected, sentence=measured.corrected_sentence)
    measurements = Table(measured.measurements)
    measured_agreement = Table(measured.measured_agreement, sentence=measured.agreement_sentence)
    verification = Table(measured.verification, sentence=measured.verification_sentence)
    copy_predictions = Table(copy_number.predictions)
    copy_error = Table(copy_number.copy_error, sentence=copy_number.copy_error_sentence)
    copy_error_by_group = Table(copy_number.copy_error_by_group)
    conformal = Table(copy_number.conformal, sentence=copy_number.conformal_sentence)
    conformal_by_st = Table(copy_number.conformal_by_st, sentence=copy_number.conformal_by_st_sentence)

    @property
    def records(self) -> pd.DataFrame:
        """A row for each sample and gene, for `evalkit.score`, `evalkit.compare` and figures of your own.

        Columns
        -------
        sample_id, gene, side
        truth, call
            Copies, missing where unknown.
        signal
            CRR or PCN.
        true_event, called_event
            1, 0 or missing.
        outcome
            TP, FP, FN, TN, no_call, no_truth or excluded.
        species, st, lineage
            Every other column of the metadata follows. One whose name is taken gains `_metadata`.
        measured, mode, presence_only, labels_as_run
            The measured copies, and what `score` needs to see which column you have edited.

        Examples
        --------
        >>> import evalkit
        >>> misses = evalkit.load_study().run().records.query("outcome == 'FN'")
        """
        return records(self.cohort)

    @property
    def by_columns(self) -> list[str]:
        """The columns of the metadata that the study's `by` names."""
        return list(dict.fromkeys(sample_column(self.cohort, name).name for name in self.cohort.spec.settings.by))

    @cached_property
    def chromosomal(self) -> "Run":
        """This run's chromosomal genes alone, as in `run.chromosomal.metrics`."""
        return Run(self.cohort.only_side("chromosomal"), self._load, self)

    @cached_property
    def plasmid(self) -> "Run":
        """This run's plasmid genes alone, as in `run.plasmid.metrics`."""
        return Run(self.cohort.only_side("plasmid"), self._load, self)

    @property
    def _tests_of_whole(self) -> pd.DataFrame | None:
        return None if self._whole is None else self._whole.clone_tests

    @property
    def _tuning_cohort(self) -> Cohort | None:
        """A holdout's tier, without the holdout's samples."""
        in_sample = self.cohort.spec.in_sample
        if in_sample is None or self._load is None or self.cohort.variations:
            return None
        tier = self._load(in_sample)
        return tier.restrict(~is_among(tier.samples["sample_id"], self.cohort.samples["sample_id"]), "")

    def by(self, column: str | Sequence[str]) -> pd.DataFrame:
        """The scores within each group of a column: short for `evalkit.score(run.records, by=column)`.

        Parameters
        ----------
        column : str or list of str
            A column of the metadata or of the records, in any case.

        Examples
        --------
        >>> import evalkit
        >>> by_depth = evalkit.load_study().run().by("depth")
        >>> by_depth["depth"].nunique()
        4
        """
        of_samples = ["species", "st", "lineage", *self.cohort.metadata.columns]
        if isinstance(column, str) and find_column(column, of_samples):
            return groups.by_column(self.cohort, column)
        return scores.score(self.records, by=column)

    def where(self, **columns: Any) -> "Run":
        """This run restricted to some samples, and labelled exploratory.

        Parameters
        ----------
        **columns
            For `st`, `species` or any column of the metadata, the value to keep or a list of them.

        Examples
        --------
        >>> import evalkit
        >>> clones = evalkit.load_study().run().where(st=["ST11", 258], species="Klebsiella pneumoniae")
        >>> sorted(set(clones.records["st"]))
        ['ST11', 'ST258']
        """
        cohort = self.cohort
        for name, wanted in columns.items():
            if wanted is None:
                continue
            column = sample_column(cohort, name)
            values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
            keep = np.zeros(len(cohort), dtype=bool)
            for value in values:
                keep |= has_value(column, value)
                # A value that the whole run lacks is a slip of the pen, even beside others that it has.
                if not has_value(sample_column(self.cohort, name), value).any():
                    raise self._no_sample(name, value, column)
            if not keep.any():
                raise self._no_sample(name, wanted, column)
            kept = listing(column[keep].unique(), last="or")
            cohort = cohort.restrict(keep, f"{kept} only" if name in ("st", "species") else f"{name} {kept} only")
        return Run(cohort)

    def _no_sample(self, name: str, value: object, column: pd.Series) -> InputError:
        common = examples(column.value_counts().index, 5)
        return InputError(describe(self.cohort), f"no sample has {name} {quoted(value)}; the commonest are {common}")

    def with_threshold(self, gene: str, threshold: float) -> "Run":
        """This run with one gene called from its signal instead, and labelled exploratory.

        Parameters
        ----------
        gene : str
        threshold : float
            The signal from which an event is called; for a deletion, the signal up to which.

        Examples
        --------
        >>> import evalkit
        >>> run = evalkit.load_study().run()
        >>> tried = evalkit.compare(run, run.with_threshold(run.metrics["gene"][1], 0.3))
        """
        return Run(self.cohort.with_threshold(gene, threshold))

    def sample(self, sample_id: str) -> pd.DataFrame:
        """One sample's truth, call and signal for every gene, with the columns of `discordant`.

        Parameters
        ----------
        sample_id : str
            A run accession, or a BioSample that the metadata or the truth ties to one.

        Examples
        --------
        >>> import evalkit
        >>> run = evalkit.load_study().run()
        >>> len(run.sample(run.discordant["sample_id"][0]))
        7
        """
        run = self.cohort.reference.bridge.as_runs(pd.Series([sample_id], dtype="str"))
        found = is_among(self.cohort.samples["sample_id"], run)
        if not found.any():
            known = examples(self.cohort.samples["sample_id"])
            raise InputError(describe(self.cohort), f"no sample {quoted(sample_id)}; it has {known}")
        return truth.one_sample(self.cohort, found)

    def to_verify(self, gene: str, n: int) -> pd.DataFrame:
        """The isolates to measure next, with the columns of `discordant`.

        They are drawn at random, in equal shares from TP, FP, FN and TN; an outcome that is too small passes its
        share on. No isolate that has a measurement is chosen again.

        Parameters
        ----------
        gene : str
        n : int
            How many isolates can be measured.

        Examples
        --------
        >>> import evalkit
        >>> run = evalkit.load_study().run()
        >>> len(run.to_verify(run.metrics["gene"][1], 8))
        8
        """
        chosen = is_among(self.cohort.samples["sample_id"], measured.to_verify(self.cohort, gene, n))
        table = truth.one_sample(self.cohort, chosen)
        return table[table["gene"] == gene].replace({"outcome": {"unconfirmed": "FP"}}).reset_index(drop=True)

    def sentence(self, table: str, column: str = "") -> str:
        """A computed sentence about one of this run's tables, or "" where there is nothing to say.

        Parameters
        ----------
        table : str
            The name of a table, or "by".
        column : str
            With "by", the column.

        Examples
        --------
        >>> import evalkit
        >>> evalkit.load_study().run().sentence("metrics")[:15]
        'MCC ranges from'
        """
        if table == "by" and not isinstance(column, str):
            raise InputError("sentence", "a sentence is about the groups of one column")
        text = groups.group_sentence(self.by(column)) if table == "by" else sentence_of(self, table)
        variations = self.cohort.variations
        return f"Exploratory ({'; '.join(variations)}): {text}" if text and variations else text

    def summary(self) -> str:
        """The text of `evaluation.txt`, as in `print(run.summary())`."""
        return evaluation_text(self)

    def save(self, folder: str | Path) -> None:
        """Write `evaluation.txt` and the core tables, as in `run.save("results")`.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. A file of your own in it is never overwritten.
        """
        tables = {name: getattr(self, name) for name in CORE_TABLES}
        # The core tables by ST and by species keep their own columns.
        tables = {safe_name(f"by_{column.lower()}"): self.by(column) for column in self.by_columns} | tables
        if self.cohort.reference.measured is not None:
            tables |= {name: getattr(self, name) for name in ("verification", "corrected")}
        files = {f"tables/{name}.tsv": to_tsv(table) for name, table in tables.items()}
        OutputFolder(folder).replace("evaluation", {"evaluation.txt": self.summary(), **files})

    def __repr__(self) -> str:
        return f"{describe(self.cohort)}\n{display.headline(self.metrics).to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = display.to_html(display.headline(self.metrics))
        return display.paragraph(describe(self.cohort)) + table + display.findings_html(self.findings)


Compared: TypeAlias = Run | pd.DataFrame | Sequence[Run | pd.DataFrame]


def compare(a: Compared, b: Compared) -> pd.DataFrame:
    """Run B against run A, gene by gene, on the samples with truth that both call.

    Parameters
    ----------
    a, b : Run, DataFrame or list
        A run, a table like `run.records`, or a list of either with one for each seed. They must have one truth.

    Returns
    -------
    DataFrame
        The columns of `comparisons.tsv`: B minus A in MCC, FNR and FPR with 95% intervals, both call rates, the
        errors fixed and introduced, and a verdict.

    Examples
    --------
    >>> import evalkit
    >>> study = evalkit.load_study()
    >>> table = evalkit.compare(study.run("0.3K", "phase1"), study.run("0.6K", "phase1"))
    >>> table.loc[0, ["tier_a", "tier_b"]].tolist()
    ['0.3K', '0.6K']
    """
    seeds_a, seeds_b = _seeds(a, "A"), _seeds(b, "B")
    require_shared_samples(seeds_a[0], seeds_b[0])
    return compare_calls(seeds_a, seeds_b)


def _seeds(given: Compared, name: str) -> list[Calls]:
    seeds = []
    for one in given if isinstance(given, list | tuple) and given else [given]:
        if isinstance(one, Run):
            seeds.append(calls_of_cohort(one.cohort))
        elif isinstance(one, pd.DataFrame) and find_column("sample_id", [*one.columns, *one.index.names]):
            seeds.append(calls_of_records(one, name))
            require_each_sample_once(seeds[-1], np.zeros(len(one), dtype=np.intp), "keep the rows of one run")
        else:
            raise InputError(name, "expected a run, or a table like run.records with its `sample_id`")
    return seeds
