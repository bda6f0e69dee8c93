"""One tier or caller on one cohort, with each of its tables as an attribute."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from evalkit.analyses import calibration as calibrating
from evalkit.analyses import classes, copy_number, groups, scores, signal, thresholds, truth
from evalkit.analyses import explanations as explaining
from evalkit.analyses import verification as measured
from evalkit.analyses.comparisons import comparison, distinct
from evalkit.analyses.findings import run_findings
from evalkit.analyses.labels import describe, model_name, with_scope_of
from evalkit.analyses.pairs import Side, pairs, require_shared_samples
from evalkit.analyses.records import checked_records, require_each_sample_once
from evalkit.analyses.subgroups import as_groups
from evalkit.analyses.tables import Cache, Table, stacked, tables_of
from evalkit.errors import InputError, examples, quoted, suggestion
from evalkit.frames import RECORD_COLUMNS, TRAILING_COLUMNS, About, Frames, name_beside
from evalkit.inputs.cells import TYPING, find_column, has_value
from evalkit.inputs.frames import sample_column
from evalkit.inputs.freshness import Inputs
from evalkit.inputs.samples import is_among
from evalkit.names import chosen_by
from evalkit.output import OutputFolder, safe_name
from evalkit.report import display
from evalkit.report.display import to_tsv
from evalkit.report.summary import evaluation_text

CORE_TABLES = ("metrics", "by_st", "by_species", "discordant", "unconfirmed", "flow", "findings", "explanations")
# One side's other tables are the whole run's rows for its genes.
OWN_TO_A_SIDE = ("findings", "flow", "panel_averages", "largest_sts", "segments", "composition", "columns", "sources")
SENTENCES = {"metrics": scores.headline_sentence, "corrected": measured.corrected_sentence}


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

    def __init__(self, frames: Frames, inputs: Inputs, tier: Frames | None = None, whole: "Run | None" = None) -> None:
        # A holdout also has the frames of its `tier`, and one side has the `whole` run.
        self.frames, self.inputs, self._tier, self._whole = frames, inputs, tier, whole
        analyses: dict[str, Callable] = {name: table.compute for name, table in tables_of(Run, private=True).items()}
        if whole:
            analyses |= {name: partial(self._rows_of, whole, name) for name in analyses if name not in OWN_TO_A_SIDE}
        own = {"other_records": self._other_records, "by_tables": self._by_tables}
        self._cache = Cache(analyses | own, frames)

    metrics = Table(scores.headline)
    missingness = Table(scores.missingness)
    findings = Table(run_findings)
    _searched = Table(explaining.searched)
    explanations = Table(explaining.explanations)

    flow = Table(truth.flow)
    columns = Table(truth.columns)
    discordant = Table(truth.discordant)
    unconfirmed = Table(truth.unconfirmed)
    sources = Table(truth.sources)
    prevalence = Table(truth.prevalence)
    source_agreement = Table(truth.source_agreement)
    composition = Table(truth.composition)

    confusion = Table(classes.confusion)
    baseline = Table(classes.baseline)
    copy_classes = Table(classes.copy_classes)
    copy_class_averages = Table(classes.copy_class_averages)
    panel_averages = Table(classes.panel_averages)
    ppv_by_prevalence = Table(classes.ppv_by_prevalence)

    by_species = Table(groups.by_species)
    _counts_by_st = Table(groups.counts_by_st)
    by_st = Table(groups.by_st)
    largest_sts = Table(groups.largest_sts)
    clone_tests = Table(groups.clone_tests)
    flagged = Table(groups.flagged)
    without_largest_st = Table(groups.without_largest_st)
    seen_and_unseen = Table(groups.seen_and_unseen)

    signal_percentiles = Table(signal.signal_percentiles)
    members = Table(signal.members)
    segments = Table(signal.segments)

    curves = Table(thresholds.curves)
    gains = Table(thresholds.gains)
    bands = Table(thresholds.bands)
    ranking = Table(thresholds.ranking)
    sweep = Table(thresholds.sweep)
    cutoffs = Table(thresholds.cutoffs)
    proposals = Table(thresholds.proposals)
    against_cutoff = Table(thresholds.against_cutoff)

    _probabilities = Table(calibrating.probabilities)
    calibration = Table(calibrating.calibration)
    reliability = Table(calibrating.reliability)
    cost_rule = Table(calibrating.cost_rule)

    corrected = Table(measured.corrected)
    measurements = Table(measured.measurements)
    measured_agreement = Table(measured.measured_agreement)
    verification = Table(measured.verification)
    copy_predictions = Table(copy_number.predictions)
    copy_error = Table(copy_number.copy_error)
    copy_error_by_group = Table(copy_number.copy_error_by_group)
    conformal = Table(copy_number.conformal)
    conformal_by_st = Table(copy_number.conformal_by_st)

    def _for_user(self, table: str | pd.DataFrame) -> pd.DataFrame:
        """A copy of a table that is the asker's own. An exploratory run's says what it is of, for its caption."""
        self._warn_if_stale()
        copy = (self._cache[table] if isinstance(table, str) else table).reset_index(drop=True)
        if self.about.variations:
            copy.attrs["scope"] = describe(self.frames)
        return copy

    def _warn_if_stale(self) -> None:
        if notice := self.inputs.notice():
            warnings.warn_explicit(notice, UserWarning, self.inputs.study.path.name, lineno=0)

    def _rows_of(self, whole: "Run", name: str) -> pd.DataFrame:
        table = whole._cache[name]
        return table[table["gene"].isin(self.frames.genes["gene"].tolist())].reset_index(drop=True)

    def _other_records(self) -> pd.DataFrame:
        """For a holdout, the records of its tier's other samples."""
        if self._tier is None:
            return self.frames.records[:0]
        is_other = ~is_among(self._tier.samples["sample_id"], self.frames.samples["sample_id"])
        return self._tier.records[is_other[self._tier.records.index]]

    def _by_tables(self) -> dict[str, pd.DataFrame]:
        return {column: self._by_sample_column(column) for column in self.about.by}

    @property
    def about(self) -> About:
        """The run's `tier`, `cohort`, `standing` and settings."""
        return self.frames.about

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
        truth_alleles, called_alleles, measured
            The alleles by the truth and by the calls, and the measured copies.
        carries
            Every gene and allele that the sample's truth shows, in the panel or not, for `evalkit.explain`.
        not_scored, seed_as_run, mode, presence_only, labels_as_run
            What `score` needs to give the run's own answer, and to see which column you have edited.

        Text is categorical, to save memory. To write new values into such a column, use `astype(str)` first.

        Examples
        --------
        >>> import evalkit
        >>> misses = evalkit.load_study().run().records.query("outcome == 'FN'")
        """
        records = self.frames.records
        metadata = self.frames.metadata.rename(columns=name_beside).take(records.index)
        parts = (records[RECORD_COLUMNS.split()], metadata, records[TRAILING_COLUMNS.split()])
        return self._for_user(pd.concat([part.reset_index(drop=True) for part in parts], axis=1))

    @property
    def samples(self) -> pd.DataFrame:
        """A row for each sample: its BioSample, species, ST and lineage, the `step` of the flow at which it ends, and
        its metadata. Where the calls have segments, `transitions` and `callable` sum them up.

        Examples
        --------
        >>> import evalkit
        >>> ending_at = evalkit.load_study().run().samples["step"].value_counts()
        """
        whole = (self._whole or self).frames
        samples = whole.samples.assign(step=truth.steps(whole.samples, whole.records))
        taken = " ".join([*samples.columns, RECORD_COLUMNS, TRAILING_COLUMNS])
        return self._for_user(samples.join(whole.metadata.rename(columns=lambda name: name_beside(name, taken))))

    @property
    def genes(self) -> pd.DataFrame:
        """A row for each gene: its side, mode, source of truth and thresholds, and whether its truth is presence-only.

        Examples
        --------
        >>> import evalkit
        >>> cutoffs = evalkit.load_study().run().genes.set_index("gene")["threshold"]
        """
        return self._for_user(self.frames.genes)

    @property
    def alleles(self) -> pd.DataFrame:
        """A row for each allele that a sample carries, by the `source` "truth" or "calls": its copies, whether it is
        only a fragment, and its signal. An allele outside the panel has no `gene`.

        Examples
        --------
        >>> import evalkit
        >>> carriers = evalkit.load_study().run().alleles.value_counts(["source", "allele"])
        """
        return self._for_user(self.frames.alleles)

    @property
    def by_columns(self) -> list[str]:
        """The columns of the metadata that the study's `by` names."""
        return list(self.about.by)

    @cached_property
    def chromosomal(self) -> "Run":
        """This run's chromosomal genes alone, as in `run.chromosomal.metrics`."""
        return Run(self.frames.of_side("chromosomal"), self.inputs, whole=self)

    @cached_property
    def plasmid(self) -> "Run":
        """This run's plasmid genes alone, as in `run.plasmid.metrics`."""
        return Run(self.frames.of_side("plasmid"), self.inputs, whole=self)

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
        if isinstance(column, str) and find_column(column, [*TYPING, *self.frames.metadata.columns]):
            return self._for_user(self._by_sample_column(column))
        return self._for_user(scores.score(self.records, by=column))

    def _by_sample_column(self, name: str) -> pd.DataFrame:
        column = sample_column(self.frames.samples, self.frames.metadata, name)

        def scored(records: pd.DataFrame) -> pd.DataFrame:
            heading = column.name if column.name in ("sample_id", *TYPING) else name_beside(column.name)
            return scores.scores_of(records, [as_groups(column.rename(heading)).take(records.index)])

        return self._cache.remember(f"by {column.name}", scored)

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
        frames = self.frames
        for name, wanted in columns.items():
            if wanted is None:
                continue
            column = sample_column(frames.samples, frames.metadata, name)
            whole = sample_column(self.frames.samples, self.frames.metadata, name)
            values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
            keep = np.zeros(len(column), dtype=bool)
            for value in values:
                keep |= has_value(column, value)
                # A value that the whole run lacks is a slip of the pen, even beside others that it has.
                if not has_value(whole, value).any():
                    raise self._no_sample(name, value, column)
            if not keep.any():
                raise self._no_sample(name, wanted, column)
            heading = "" if name in ("st", "species") else name
            kept = chosen_by(
                heading, whole, column[keep].unique(), name_samples=self.inputs.study.settings.name_samples
            )
            frames = frames.keeping(keep, f"{kept} only")
        return Run(frames, self.inputs)

    def _no_sample(self, name: str, value: object, column: pd.Series) -> InputError:
        common = examples(column.value_counts().index, 5)
        return InputError(describe(self.frames), f"no sample has {name} {quoted(value)}; the commonest are {common}")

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
        return Run(self.frames.with_threshold(gene, threshold), self.inputs)

    def sample(self, sample_id: str | int) -> pd.DataFrame:
        """One sample's truth, call and signal for every gene, with the columns of `unconfirmed`.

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
        samples, records, sample_id = self.frames.samples, self.frames.records, str(sample_id)
        found = samples["sample_id"].isin([sample_id])
        if not found.any():
            found = samples["biosample"].isin([sample_id]) & ~samples["later_run"]
        if not found.any():
            known = examples(samples["sample_id"])
            raise InputError(describe(self.frames), f"no sample {quoted(sample_id)}; it has {known}")
        return self._for_user(truth.listed(records[found.to_numpy()[records.index]]))

    def to_verify(self, gene: str, n: int) -> pd.DataFrame:
        """The isolates to measure next, with the columns of `unconfirmed`.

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
        records = self.frames.records
        chosen = measured.to_verify(records[records["gene"] == self.frames.gene(gene).gene], n, self.about.seed)
        return self._for_user(truth.listed(chosen.assign(presence_only=False)))

    def sentence(self, table: str) -> str:
        """A computed sentence about one of this run's tables, or "" where there is nothing to say.

        Parameters
        ----------
        table : str
            "metrics" or "corrected". The other tables speak for themselves.

        Examples
        --------
        >>> import evalkit
        >>> evalkit.load_study().run().sentence("metrics")[:15]
        'MCC ranges from'
        """
        if table not in tables_of(Run):
            raise InputError("sentence", f"no table {quoted(table)}; {suggestion(table, SENTENCES)}")
        text = SENTENCES[table](self._for_user(table)) if table in SENTENCES else ""
        variations = self.about.variations
        return f"Exploratory ({'; '.join(variations)}): {text}" if text and variations else text

    def summary(self) -> str:
        """The text of `evaluation.txt`, as in `print(run.summary())`."""
        self._warn_if_stale()
        return evaluation_text(self.frames, self._cache)

    def _core_tables(self) -> dict[str, pd.DataFrame]:
        names = [*CORE_TABLES, *(("verification", "corrected") if self.about.has_measurements else ())]
        names += ["cutoffs"] if self.frames.genes["has_signal"].any() else []
        tables = {safe_name(f"by_{column.lower()}"): table for column, table in self._by_tables().items()}
        # The core tables by ST and by species keep their own columns.
        return tables | {name: self._cache[name] for name in names}

    def save(self, folder: str | Path) -> None:
        """Write `evaluation.txt` and the core tables, as in `run.save("results")`.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. A file of your own in it is never overwritten.
        """
        if notice := self.inputs.notice():
            raise InputError(folder, f"nothing was saved: {notice}")
        files = {f"tables/{name}.tsv": to_tsv(table) for name, table in self._core_tables().items()}
        OutputFolder(folder).replace("evaluation", {"evaluation.txt": self.summary(), **files})

    def __repr__(self) -> str:
        return f"{describe(self.frames)}\n{display.headline(self.metrics).to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = display.to_html(display.headline(self.metrics))
        return display.paragraph(describe(self.frames)) + table + display.findings_html(self._cache["findings"])


Compared: TypeAlias = Run | pd.DataFrame | Sequence[Run | pd.DataFrame]


def compare(a: Compared, b: Compared, *more: Compared) -> pd.DataFrame:
    """Each later run against the first, gene by gene, on the samples with truth that both of a pair call.

    Parameters
    ----------
    a, b, *more : Run, DataFrame or list
        A run, a table like `run.records`, or a list of either with one for each seed. They must have one truth.

    Returns
    -------
    DataFrame
        The columns of `comparisons.tsv`, with the gene, the verdict and B minus A in MCC first. `tier_b` names the
        later run. The verdicts are not adjusted for the number of runs.

    Examples
    --------
    >>> import evalkit
    >>> study = evalkit.load_study()
    >>> table = evalkit.compare(study.run("0.3K", "phase1"), study.run("0.6K", "phase1"))
    >>> table.loc[0, ["tier_a", "tier_b"]].tolist()
    ['0.3K', '0.6K']
    """
    letters = chain(ascii_uppercase, (f"run {number}" for number in count(len(ascii_uppercase) + 1)))
    sides = [_side(given, letter) for given, letter in zip((a, b, *more), letters, strict=False)]
    names = distinct([side.name for side in sides])
    first, *later = (side._replace(name=name) for side, name in zip(sides, names, strict=True))
    for side in later:
        require_shared_samples(first, side)
    parts = [comparison(pairs(first, side), first, side) for side in later]
    table = stacked(parts, (gene for part in parts for gene in part["gene"]))
    leading = ["gene", "verdict", "mcc_diff", "mcc_diff_low", "mcc_diff_high", "tier_b", "call_rate_a", "call_rate_b"]
    table = table[list(dict.fromkeys([*leading, *table.columns]))]
    return with_scope_of(table, *(given.genes if isinstance(given, Run) else given for given in (b, *more, a)))


def _side(given: Compared, letter: str) -> Side:
    seeds = list(given) if isinstance(given, list | tuple) and given else [given]
    records = []
    for seed in seeds:
        if isinstance(seed, Run):
            seed._warn_if_stale()
            records.append(seed.frames.records)
        elif isinstance(seed, pd.DataFrame) and find_column("sample_id", [*seed.columns, *seed.index.names]):
            records.append(checked_records(seed, letter))
            require_each_sample_once(records[-1], 0, letter, "keep the rows of one run")
        else:
            raise InputError(letter, "expected a run, or a table like run.records with its `sample_id`")
    return Side(model_name(seeds[0].frames) if isinstance(seeds[0], Run) else letter, records)
