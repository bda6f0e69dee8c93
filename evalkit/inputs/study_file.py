"""The study file, and the runs that it describes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.panel import DEFAULT_PANEL, Fragments, Panel, panel_path, read_panel
from evalkit.inputs.yaml_file import FilePath, FilePaths, Model

ALL = "all"


class Truth(Model):
    amrfinder: FilePath | None = None
    kleborate: FilePath | None = None
    samples: FilePath | None = None
    copy_number: FilePath | None = None
    fragments: Fragments = "unknown"

    @model_validator(mode="after")
    def _needs_a_source(self) -> Self:
        if not (self.amrfinder or self.kleborate):
            raise ValueError("the key 'amrfinder' (or 'kleborate') is required")
        return self


class Tier(Model):
    calls: FilePath
    training: FilePath | None = None
    size: int | None = Field(None, gt=0)


class Holdout(Model):
    samples: FilePath | None = None
    calls: dict[str, FilePath] = Field(default_factory=dict)
    truth: Truth | None = None
    metadata: FilePaths = ()
    drop_leaked: bool = False

    @model_validator(mode="after")
    def _needs_samples(self) -> Self:
        if not (self.samples or self.calls):
            raise ValueError("a holdout needs 'samples', 'calls' or both")
        return self


class Settings(Model):
    min_group_n: int = Field(10, ge=1)
    seed: int = Field(0, ge=0)
    fnr_target: float = Field(0.05, gt=0, lt=1)
    cost_fp: float = Field(1.0, gt=0)
    cost_fn: float = Field(1.0, gt=0)
    conformal_level: float = Field(0.9, gt=0, lt=1)


class StudyFile(Settings):
    title: str = "Evaluation of copy-number calls"
    panel: str = DEFAULT_PANEL
    family_map: FilePath | None = None
    truth: Truth
    metadata: FilePaths = ()
    notebooks: FilePath | None = None
    tiers: dict[str, Tier] = Field(min_length=1)
    holdouts: dict[str, Holdout] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for kind, names in (("tier", list(self.tiers)), ("cohort", [ALL, *self.holdouts])):
            folded = [name.casefold() for name in names]
            for index, name in enumerate(names):
                if not name.strip() or len(name) > 60 or not name.isprintable():
                    raise ValueError(f"the {kind} name {quoted(name)} must be 1 to 60 printable characters")
                if folded[index] in folded[:index]:
                    raise ValueError(f"the {kind} name {quoted(name)} is taken, whatever its case")
        for name, holdout in self.holdouts.items():
            for tier in holdout.calls.keys() - self.tiers.keys():
                hint = suggestion(tier, self.tiers)
                raise ValueError(f"holdout {quoted(name)} has calls for an unknown tier {quoted(tier)}; {hint}")
        return self


@dataclass(frozen=True)
class Sources:
    """The files that say what each sample is."""

    truth: Truth
    metadata: tuple[Path, ...]
    panel: Panel


@dataclass(frozen=True)
class RunSpec:
    """Everything that one run's results depend on, and nothing else."""

    title: str
    tier: str
    cohort: str
    calls: Path
    sources: Sources
    settings: Settings
    family_map: Path | None
    # Who was genotyped, should the calls be concatenated hits.
    call_samples: Path | None
    # The rest concerns holdouts only.
    samples: Path | None = None
    drop_leaked: bool = False
    training: tuple[tuple[str, Path | None], ...] = ()
    in_sample: "RunSpec | None" = None

    @property
    def held_out(self) -> bool:
        return self.cohort != ALL


class StudySpec:
    """A checked study file with its panel. No data has been read yet."""

    def __init__(self, file: StudyFile, path: Path) -> None:
        self.file, self.path = file, path.parent.resolve() / path.name
        self.panel_path = panel_path(file.panel, self.path.parent)
        self.panel = read_panel(self.panel_path)
        self.settings = Settings(**{name: getattr(file, name) for name in Settings.model_fields})

    def cohorts_of(self, tier: str) -> list[str]:
        """`all`, and the holdouts that this tier has calls for."""
        if tier not in self.file.tiers:
            raise InputError(self.path, f"no tier {quoted(tier)}; {suggestion(tier, self.file.tiers)}")
        holdouts = self.file.holdouts.items()
        return [ALL, *(name for name, holdout in holdouts if tier in holdout.calls or not holdout.calls)]

    def runs(self, tiers: tuple[str, ...] = ()) -> list[RunSpec]:
        """The runs of some tiers, or of all."""
        chosen = dict.fromkeys(tiers or self.file.tiers)
        return [self.run(tier, cohort) for tier in chosen for cohort in self.cohorts_of(tier)]

    def run(self, tier: str, cohort: str = ALL) -> RunSpec:
        file, cohorts = self.file, self.cohorts_of(tier)
        if cohort not in cohorts:
            cause = f"tier {quoted(tier)} has no holdout {quoted(cohort)}; {suggestion(cohort, cohorts)}"
            raise InputError(self.path, cause)
        sources = Sources(file.truth, file.metadata, self.panel)
        calls, apart = file.tiers[tier].calls, [path for h in file.holdouts.values() for path in h.calls.values()]
        # One list cannot say who was run for several files of calls.
        sole = {calls} == {*apart, *(other.calls for other in file.tiers.values())}
        call_samples = file.truth.samples if sole else None
        in_sample = RunSpec(file.title, tier, ALL, calls, sources, self.settings, file.family_map, call_samples)
        if cohort == ALL:
            return in_sample
        holdout = file.holdouts[cohort]
        return replace(
            in_sample,
            cohort=cohort,
            calls=holdout.calls.get(tier, in_sample.calls),
            sources=Sources(holdout.truth or file.truth, holdout.metadata + file.metadata, self.panel),
            samples=holdout.samples,
            drop_leaked=holdout.drop_leaked,
            training=tuple((name, other.training) for name, other in file.tiers.items()),
            in_sample=in_sample,
        )
