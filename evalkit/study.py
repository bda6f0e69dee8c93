"""A study: its runs, and their comparison."""

import warnings
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalkit.analyses import glossary, lineup
from evalkit.analyses import scaling as by_size
from evalkit.analyses.labels import SIMULATED
from evalkit.analyses.lineup import Lineup, Model
from evalkit.analyses.scores import headline
from evalkit.analyses.study_findings import study_findings
from evalkit.analyses.tables import COLUMNS_OF, Cache, Table, tables_of
from evalkit.bundled import EXAMPLE_STUDY
from evalkit.errors import InputError, quoted, suggestion
from evalkit.frames import ALLELE_COLUMNS, GENE_COLUMNS, RECORD_COLUMNS, SAMPLE_COLUMNS, TRAILING_COLUMNS, compact
from evalkit.inputs import tiers
from evalkit.inputs.frames import read_run
from evalkit.inputs.freshness import Inputs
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
    file = EXAMPLE_STUDY if path is None else Path(path).expanduser()
    return Study(read_study(file), file.absolute())


class _Reading:
    """A study's input files at one moment, and everything that was read and computed from them."""

    # A forked notebook opens the study that its parent has read, and finds the parent's tables here.
    latest: "_Reading | None" = None

    def __init__(self, spec: StudySpec) -> None:
        self.spec, self.inputs, self.margin = spec, Inputs(spec), spec.file.plateau_margin
        self.runs: dict[tuple[str, str], Run] = {}
        self.cache = Cache({name: table.compute for name, table in tables_of(Study, private=True).items()}, self)

    @classmethod
    def of(cls, spec: StudySpec) -> "_Reading":
        if cls.latest is None or vars(cls.latest.spec) != vars(spec) or cls.latest.inputs.changed():
            cls.latest = cls(spec)
        return cls.latest

    def run(self, tier: str, cohort: str) -> Run:
        if (tier, cohort) not in self.runs:
            inputs, frames = Inputs(self.spec, (tier,)), read_run(self.spec, self.spec.run(tier, cohort))
            # A holdout may tune a threshold on its tier's samples, which must be read from the same files.
            self.runs[tier, cohort] = Run(frames, inputs, None if cohort == ALL else self.run(tier, ALL).frames)
        return self.runs[tier, cohort]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return tiers.training_sizes(self.spec)

    @property
    def training_lists(self) -> pd.DataFrame:
        return tiers.training_lists(self.spec, self.sizes)

    def models_on(self, cohort: str) -> list[str]:
        """The tiers that have calls for a cohort, smallest first, and then the callers."""
        return [name for name in [*self.sizes, *self.spec.file.callers] if cohort in self.spec.cohorts_of(name)]

    @cached_property
    def lineups(self) -> list[Lineup]:
        lineups = []
        for cohort in [*self.spec.file.holdouts, ALL]:
            models = [self._model(name, cohort) for name in self.models_on(cohort)]
            tiers, callers = [m for m in models if m.size is not None], [m for m in models if m.size is None]
            lineups.append(Lineup(cohort, tiers, callers, held_out=cohort != ALL))
        return lineups

    def _model(self, name: str, cohort: str) -> Model:
        run, later = self.run(name, cohort), tiers.read_later_seeds(self.spec.seeds(name, cohort))
        headlines = (run._cache["metrics"], *(headline(seed.records) for seed in later))
        return Model(name, self.sizes.get(name), (run.frames, *later), headlines)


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

    def __init__(self, spec: StudySpec, file: Path | None = None) -> None:
        # Without its `file`, the study is one that a command has read, and keeps its settings to the end.
        self._file, self._last_reading = file, _Reading.of(spec)

    @property
    def _reading(self) -> _Reading:
        if changed := self._last_reading.inputs.changed():
            self._last_reading = _Reading.of(read_study(self._file) if self._file else self._last_reading.spec)
            names = listing(dict.fromkeys(file.name for file in changed))
            notice = f"{names} changed, so the study is read afresh. Earlier tables and runs are out of date."
            warnings.warn_explicit(notice, UserWarning, self._last_reading.spec.path.name, lineno=0)
        return self._last_reading

    @property
    def spec(self) -> StudySpec:
        return self._reading.spec

    @property
    def inputs(self) -> Inputs:
        return self._reading.inputs

    def _for_user(self, name: str) -> pd.DataFrame:
        reading = self._reading
        table = reading.cache[name]
        # A file that was saved meanwhile may have gone into a part of the table.
        return table.copy(deep=False) if self._reading is reading else self._for_user(name)

    metrics = Table(lineup.every_metric)
    _pairs = Table(lineup.every_pair)
    comparisons = Table(lineup.every_comparison)
    agreement = Table(lineup.agreement)
    seeds = Table(by_size.seeds)
    plateau = Table(by_size.plateau)
    gain_to_come = Table(by_size.gain_to_come)
    long_tail = Table(by_size.long_tail)
    scaling = Table(by_size.curves)
    findings = Table(study_findings)
    tiers = Table(lineup.tiers)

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
        cohorts = [*reading.spec.file.holdouts, ALL]
        return {cohort: {name: reading.run(name, cohort) for name in reading.models_on(cohort)} for cohort in cohorts}

    @property
    def callers(self) -> list[str]:
        """The names of the rivals and ablations."""
        return list(self.spec.file.callers)

    @property
    def lead_spec(self) -> RunSpec:
        """What `lead` is read from."""
        reading = self._reading
        spec, cohorts = reading.spec, [*reading.spec.file.holdouts, ALL]
        leads = ((t, cohort) for cohort in cohorts for t in reversed(reading.sizes) if cohort in spec.cohorts_of(t))
        return spec.run(*next(leads))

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
        return compact(pd.concat(parts, ignore_index=True)).astype({"sample_id": "category"})

    @property
    def simulated(self) -> bool:
        """Whether any of the calls are simulated."""
        return any(run.about.simulated for runs in self.runs.values() for run in runs.values())

    def sentence(self, table: str) -> str:
        """A computed sentence about one of the study's tables, or "" where there is nothing to say.

        Parameters
        ----------
        table : str
            "plateau", "comparisons", or "callers" for their part of it. The other tables speak for themselves.

        Examples
        --------
        >>> import evalkit
        >>> evalkit.load_study().sentence("plateau")[:17]
        'On holdout phase1'
        """
        return "\n\n".join(" ".join(sentences) for sentences in self.sentences(table).values())

    def sentences(self, table: str) -> dict[str, list[str]]:
        """The same as `sentence`, as a list for each cohort."""
        if table == "plateau":
            return by_size.plateau_sentences(self.plateau, self._reading.lineups)
        if table in ("comparisons", "callers"):
            return (lineup.callers_sentences if table == "callers" else lineup.tiers_sentences)(self.comparisons)
        if table not in tables_of(Study):
            raise InputError("sentence", f"no table {quoted(table)}; {suggestion(table, tables_of(Study))}")
        return {}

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
        frames = {"samples": SAMPLE_COLUMNS, "genes": GENE_COLUMNS, "alleles": ALLELE_COLUMNS}
        frames["records"] = f"{RECORD_COLUMNS} {TRAILING_COLUMNS}"
        tables |= {name: columns.split() for name, columns in frames.items()}
        if table not in tables:
            raise InputError("describe", f"no table {quoted(table)}; {suggestion(table, tables)}")
        names = tables[table]
    columns = [glossary.column(name) or glossary.Column(name, "A column of the metadata.") for name in names]
    return pd.DataFrame(columns, index=pd.Index(names, name="column"))
