"""A study: its runs, and their comparison."""

import warnings
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalkit.analyses import glossary, lineup
from evalkit.analyses import scaling as by_size
from evalkit.analyses.labels import SIMULATED
from evalkit.analyses.lineup import Lineup, Model, lineup_of
from evalkit.analyses.records import RECORD_COLUMNS, TRAILING_COLUMNS
from evalkit.analyses.scores import METRIC_COLUMNS
from evalkit.analyses.study_findings import study_findings
from evalkit.analyses.tables import COLUMNS_OF, has_columns, sentence_of, tables_of
from evalkit.analyses.tables import TableAttribute as Table
from evalkit.bundled import EXAMPLE_STUDY
from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.cohort import Cohort, load_cohort, load_seeds
from evalkit.inputs.freshness import files_of
from evalkit.inputs.study_file import ALL, RunSpec, StudySpec, read_study
from evalkit.report import display
from evalkit.run import Run
from evalkit.wording import listing


def load_study(path: str | Path | None = None) -> "Study":
    """Open a study. Its data is read when it is first needed.

    Parameters
    ----------
    path : str or Path, optional
        A study file or a CNVRock config. Without one, the small simulated example.

    Examples
    --------
    >>> import evalkit
    >>> evalkit.load_study().tiers["tier"].tolist()
    ['0.3K', '0.6K']
    """
    return Study(read_study(EXAMPLE_STUDY if path is None else Path(path).expanduser()))


class _Reading:
    """A study's input files at one moment, and everything that was read and computed from them."""

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self.stamps = _stamps(spec)
        self.runs: dict[tuple[str, str], Run] = {}
        self.tables: dict[str, pd.DataFrame] = {}

    def changed_files(self) -> list[str]:
        now = _stamps(self.spec)
        return sorted({path.name for path, _ in now.items() ^ self.stamps.items()})

    def load_later(self, spec: RunSpec) -> Cohort:
        """For a run that needs more data after it was read, which must not mix old files with new."""
        if changed := self.changed_files():
            raise InputError(listing(changed), "changed since this run was read; ask the study for the run again")
        return load_cohort(spec)

    def run(self, tier: str, cohort: str) -> Run:
        if (tier, cohort) not in self.runs:
            self.runs[tier, cohort] = Run(load_cohort(self.spec.run(tier, cohort)), self.load_later)
        return self.runs[tier, cohort]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return lineup.training_sizes(self.spec, lambda tier: len(self.run(tier, ALL).cohort))

    def models_on(self, cohort: str) -> list[str]:
        """The tiers that have calls for a cohort, smallest first, and then the callers."""
        return [name for name in [*self.sizes, *self.spec.file.callers] if cohort in self.spec.cohorts_of(name)]

    @cached_property
    def lineups(self) -> list[Lineup]:
        return [
            lineup_of(cohort, tuple(self._model(name, cohort) for name in self.models_on(cohort)))
            for cohort in [*self.spec.file.holdouts, ALL]
        ]

    def _model(self, name: str, cohort: str) -> Model:
        return Model(name, self.sizes.get(name), tuple(load_seeds(self.spec.seeds(name, cohort))))


def _stamps(spec: StudySpec) -> dict[Path, tuple | None]:
    stamps: dict[Path, tuple | None] = {}
    for path in files_of(spec.file):
        status = path.stat() if path.exists() else None
        # The time of the last change of status cannot be set back, as that of the last write can.
        stamps[path] = status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


@has_columns("tier cohort size standing gene", METRIC_COLUMNS, "role")
def _every_metric(runs: dict[str, dict[str, Run]], sizes: dict[str, int]) -> pd.DataFrame:
    """Every run's `metrics`, with its tier, cohort, training size and standing. Of seeds, the first is given."""
    parts = [
        run.metrics.assign(
            tier=name, cohort=cohort, size=sizes.get(name), standing=run.cohort.standing, role=run.cohort.spec.role
        )
        for cohort, by_name in runs.items()
        for name, run in by_name.items()
    ]
    genes = list(dict.fromkeys(gene for part in parts for gene in part["gene"]))
    table = pd.concat(parts).astype({"gene": pd.CategoricalDtype(genes)})
    return table.assign(size=pd.to_numeric(table["size"]))


class Study:
    """The runs of a study file, and the tables that compare them. `evalkit.load_study` gives one.

    If an input file changes, the study says so and reads its inputs afresh, so no table mixes old with new.

    Examples
    --------
    >>> import evalkit
    >>> study = evalkit.load_study()
    >>> list(study.runs)
    ['phase1', 'all']
    """

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self._last_reading = _Reading(spec)

    @property
    def _reading(self) -> _Reading:
        if changed := self._last_reading.changed_files():
            self._last_reading = _Reading(self.spec)
            notice = (
                f"{listing(changed)} changed, so the study is read afresh. Earlier tables and runs are out of date."
            )
            warnings.warn_explicit(notice, UserWarning, self.spec.path.name, lineno=0)
        return self._last_reading

    def _computed(self) -> dict[str, pd.DataFrame]:
        return self._reading.tables

    @property
    def _sizes(self) -> dict[str, int]:
        return self._reading.sizes

    @property
    def _lineups(self) -> list[Lineup]:
        return self._reading.lineups

    @property
    def _margin(self) -> float:
        return self.spec.file.plateau_margin

    metrics = Table(_every_metric, "runs", "_sizes")
    comparisons = Table(lineup.every_comparison, "_lineups", sentence=lineup.tiers_sentence)
    agreement = Table(lineup.agreement, "_lineups", sentence=lineup.agreement_sentence)
    seeds = Table(by_size.seeds, "_lineups", sentence=by_size.seeds_sentence)
    plateau = Table(by_size.plateau, "_lineups", "_margin", "comparisons", sentence=by_size.plateau_sentence)
    gain_to_come = Table(by_size.gain_to_come, "_lineups", "_margin")
    long_tail = Table(by_size.long_tail, "_lineups", sentence=by_size.long_tail_sentence)
    scaling = Table(by_size.curves, "_lineups")
    findings = Table(study_findings, "_lineups", "tiers", "comparisons")
    tiers = Table(lineup.tiers, "spec", "_sizes")

    def run(self, tier: str | None = None, holdout: str | None = None) -> Run:
        """One run of the study. Of a model with several seeds, it is the first.

        Parameters
        ----------
        tier : str, optional
            A tier or a caller. By default, the largest tier.
        holdout : str, optional
            A holdout. By default, the cohort `all`: every sample that the model called.

        Examples
        --------
        >>> import evalkit
        >>> run = evalkit.load_study().run("0.6K", "phase1")
        """
        reading = self._reading
        return reading.run(list(reading.sizes)[-1] if tier is None else tier, ALL if holdout is None else holdout)

    @property
    def runs(self) -> dict[str, dict[str, Run]]:
        """Every run, by cohort and then by name: holdouts first; the smallest tier first, and callers last."""
        reading = self._reading
        cohorts = [*self.spec.file.holdouts, ALL]
        return {cohort: {name: reading.run(name, cohort) for name in reading.models_on(cohort)} for cohort in cohorts}

    def cohorts_on(self, cohort: str) -> dict[str, Cohort]:
        """The samples behind one cohort's runs, by the name of the tier or caller."""
        reading = self._reading
        return {name: reading.run(name, cohort).cohort for name in reading.models_on(cohort)}

    @property
    def callers(self) -> list[str]:
        """The names of the rivals and ablations."""
        return list(self.spec.file.callers)

    @property
    def lead_spec(self) -> RunSpec:
        """What `lead` is read from."""
        sizes = self._sizes
        cohorts = [*self.spec.file.holdouts, ALL]
        leads = (
            (tier, cohort) for cohort in cohorts for tier in reversed(sizes) if cohort in self.spec.cohorts_of(tier)
        )
        return self.spec.run(*next(leads))

    @property
    def lead(self) -> Run:
        """The run that the report leads with: the largest tier on the first holdout, else in-sample."""
        spec = self.lead_spec
        return self.run(spec.tier, spec.cohort)

    @property
    def records(self) -> pd.DataFrame:
        """Every run's `records`, followed by `tier` and `cohort`. `evalkit.score` keeps the runs apart.

        Examples
        --------
        >>> import evalkit
        >>> scores = evalkit.score(evalkit.load_study().records, by="country")
        """
        parts = [
            run.records.assign(tier=name, cohort=cohort)
            for cohort, runs in self.runs.items()
            for name, run in runs.items()
        ]
        table = pd.concat(parts, ignore_index=True)
        table.attrs = {"seed": self.spec.settings.seed}
        return table

    @property
    def simulated(self) -> bool:
        """Whether any of the calls are simulated."""
        return any(run.cohort.simulated for runs in self.runs.values() for run in runs.values())

    def sentence(self, table: str) -> str:
        """A computed sentence about one of the study's tables, or "" where there is nothing to say.

        Parameters
        ----------
        table : str
            The name of a table, or "callers" for their part of `comparisons`.

        Examples
        --------
        >>> import evalkit
        >>> evalkit.load_study().sentence("plateau")[:17]
        'On holdout phase1'
        """
        if table == "callers":
            return lineup.callers_sentence(self.comparisons)
        if table == "plateau":
            return "\n\n".join(filter(None, [sentence_of(self, table), by_size.unseeded_sentence(self._lineups)]))
        return sentence_of(self, table)

    def _caption(self) -> str:
        return f"{self.spec.file.title}. MCC by cohort and tier." + (f" {SIMULATED}." if self.simulated else "")

    def __repr__(self) -> str:
        return f"{self._caption()}\n{display.tier_by_gene(self.metrics).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return display.paragraph(self._caption()) + display.to_html(display.tier_by_gene(self.metrics))


def describe(table: str | pd.DataFrame) -> pd.DataFrame:
    """What each column of a table means.

    Parameters
    ----------
    table : str or DataFrame
        The name of a table of a run or of a study, or any table that evalkit gave.

    Examples
    --------
    >>> import evalkit
    >>> evalkit.describe("metrics").loc["fnr", "heading"]
    'FNR'
    """
    if isinstance(table, pd.DataFrame):
        names = [str(name) for name in table.columns]
    else:
        tables = {name: COLUMNS_OF[found.compute] for name, found in (tables_of(Study) | tables_of(Run)).items()}
        tables["records"] = f"{RECORD_COLUMNS} {TRAILING_COLUMNS}".split()
        if table not in tables:
            raise InputError("describe", f"no table {quoted(table)}; {suggestion(table, tables)}")
        names = tables[table]
    columns = [glossary.column(name) or glossary.Column(name, "A column of the metadata.") for name in names]
    return pd.DataFrame(columns, index=pd.Index(names, name="column"))
