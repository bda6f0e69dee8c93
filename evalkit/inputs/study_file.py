"""What describes a study: a study file, a CNVRock config or the options of `summary`; and the runs that follow."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from evalkit.errors import InputError, quoted, suggestion
from evalkit.inputs.files import bare_name
from evalkit.inputs.panel import DEFAULT_PANEL, Fragments, Panel, panel_path, read_panel
from evalkit.inputs.yaml_file import FilePath, FilePaths, Model, Names, YamlFile, as_pairs, located

ALL = "all"


# The calls of one model, or of each of its seeds.
Seeds = Annotated[FilePaths, Field(min_length=1)]
# For one gene: each metadata column, with the values whose samples are left out.
Exclusions = Annotated[tuple[tuple[str, Names], ...], BeforeValidator(as_pairs)]


class Truth(Model):
    amrfinder: FilePath | None = None
    kleborate: FilePath | None = None
    samples: FilePath | None = None
    copy_number: FilePath | None = None
    fragments: Fragments = "unknown"
    counts_copies: bool = False

    @model_validator(mode="after")
    def _needs_a_source(self) -> Self:
        if not (self.amrfinder or self.kleborate):
            raise ValueError("the key 'amrfinder' (or 'kleborate') is required")
        return self


class Tier(Model):
    calls: Seeds
    samples: FilePath | None = None
    training: FilePath | None = None
    size: int | None = Field(None, gt=0)


class Caller(Model):
    calls: Seeds
    samples: FilePath | None = None
    training: FilePath | None = None
    trained: bool = True

    @model_validator(mode="after")
    def _untrained_has_no_training(self) -> Self:
        if self.training and not self.trained:
            raise ValueError("a caller with `trained: false` cannot have a training list")
        return self


class Holdout(Model):
    samples: FilePath | None = None
    calls: dict[str, Seeds] = Field(default_factory=dict)
    truth: Truth | None = None
    metadata: FilePaths = ()
    drop_leaked: bool = False

    @model_validator(mode="after")
    def _needs_samples(self) -> Self:
        if not (self.samples or self.calls):
            raise ValueError("a holdout needs 'samples', 'calls' or both")
        return self


class Headings(Model):
    """The key `columns`: the headings that have each role, in every file that has one of them."""

    sample: Names = ()
    biosample: Names = ()
    species: Names = ()
    st: Names = ()
    ignore: Names = ()

    @property
    def stated(self) -> list[str]:
        return [heading for _, headings in self for heading in headings]


USUAL = Headings()


class Settings(Model):
    min_group_n: int = Field(10, ge=1)
    seed: int = Field(0, ge=0)
    fnr_target: float = Field(0.05, gt=0, lt=1)
    cost_fp: float = Field(1.0, gt=0)
    cost_fn: float = Field(1.0, gt=0)
    conformal_level: float = Field(0.9, gt=0, lt=1)
    by: Names = ()
    exclude: Annotated[tuple[tuple[str, Exclusions], ...], BeforeValidator(as_pairs)] = ()
    names: Literal["loose", "exact"] | None = None
    columns: Headings = USUAL
    name_samples: bool = False


class StudyFile(Settings):
    title: str = "Evaluation of copy-number calls"
    panel: str | None = None
    family_map: FilePath | None = None
    truth: Truth
    metadata: FilePaths = ()
    notebooks: FilePath | None = None
    tiers: dict[str, Tier] = Field(min_length=1)
    callers: dict[str, Caller] = Field(default_factory=dict)
    holdouts: dict[str, Holdout] = Field(default_factory=dict)
    plateau_margin: float = Field(0.02, gt=0, lt=1)
    supplement: Literal["short", "full"] = "short"

    @property
    def models(self) -> dict[str, Tier | Caller]:
        """The tiers, and then the callers."""
        return {**self.tiers, **self.callers}

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for kind, names in (("tier", [*self.tiers, *self.callers]), ("cohort", [ALL, *self.holdouts])):
            folded = [name.casefold() for name in names]
            for index, name in enumerate(names):
                if not name.strip() or len(name) > 60 or not name.isprintable():
                    raise ValueError(f"the {kind} name {quoted(name)} must be 1 to 60 printable characters")
                if folded[index] in folded[:index]:
                    raise ValueError(f"the {kind} name {quoted(name)} is taken, whatever its case")
        for name, holdout in self.holdouts.items():
            for tier in holdout.calls.keys() - self.models.keys():
                hint = suggestion(tier, self.models)
                raise ValueError(f"holdout {quoted(name)} has calls for an unknown tier {quoted(tier)}; {hint}")
        return self


@dataclass(frozen=True)
class Sources:
    """The files that say what each sample is."""

    truth: Truth
    metadata: tuple[Path, ...]
    # The named panel, or else the built-in one from which the experiment's own is made.
    panel: Panel
    panel_is_named: bool = True


@dataclass(frozen=True)
class CallerFacts:
    """What a CNVRock config says of how its calls were made."""

    trains_on_calls: bool = False
    pcn_threshold: float | None = None
    crr_threshold: float | None = None
    # The table of plasmid genes, which may give each a threshold of its own.
    gene_coords: Path | None = None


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
    # Who was genotyped, should the calls be concatenated hits; and the truth's list, should the truth not need it.
    call_samples: Path | None
    spare_samples: Path | None = None
    own_training: Path | None = None
    facts: CallerFacts = CallerFacts()
    # Whether every run of the study has this truth and metadata.
    has_sole_sources: bool = True
    role: Literal["tier", "caller"] = "tier"
    trained: bool = True
    reads_segments: bool = True
    # With `names: loose`, the calls whose spelling of the samples this run takes, so that the two can be paired.
    spelt_as: Path | None = None
    # The rest concerns holdouts only.
    samples: Path | None = None
    drop_leaked: bool = False
    training: tuple[tuple[str, Path | None], ...] = ()
    in_sample: "RunSpec | None" = None
    # Each other holdout, with its list or else its calls.
    other_holdouts: tuple[tuple[str, Path], ...] = ()

    @property
    def held_out(self) -> bool:
        return self.cohort != ALL

    def spelling_as(self, calls: Path) -> "RunSpec":
        """This run, naming its samples as other calls do where look-alike names are joined."""
        return replace(self, spelt_as=calls) if self.settings.names == "loose" and calls != self.calls else self


class StudySpec:
    """A checked study file with its panel. No data has been read yet."""

    def __init__(self, file: StudyFile, path: Path, facts: CallerFacts | None = None) -> None:
        self.facts = facts or CallerFacts()
        self.file, self.path = file, path.parent.resolve() / path.name
        self.panel_path = panel_path(file.panel or DEFAULT_PANEL, self.path.parent)
        self.panel = read_panel(self.panel_path)
        self.settings = Settings(**{name: getattr(file, name) for name in Settings.model_fields})

    def cohorts_of(self, tier: str) -> list[str]:
        """`all`, and the holdouts that this tier or caller has calls for."""
        if tier not in self.file.models:
            raise InputError(self.path, f"no tier {quoted(tier)}; {suggestion(tier, self.file.models)}")
        holdouts = self.file.holdouts.items()
        return [ALL, *(name for name, holdout in holdouts if tier in holdout.calls or not holdout.calls)]

    def runs(self, tiers: tuple[str, ...] = ()) -> list[RunSpec]:
        """The runs of some tiers and callers, or of all."""
        chosen = dict.fromkeys(tiers or self.file.models)
        return [self.run(tier, cohort) for tier in chosen for cohort in self.cohorts_of(tier)]

    def run(self, tier: str, cohort: str = ALL) -> RunSpec:
        """The run of a tier or caller, which is that of its first seed."""
        return self.seeds(tier, cohort)[0]

    def seeds(self, tier: str, cohort: str = ALL) -> list[RunSpec]:
        """A run for each seed of a tier or caller."""
        file, cohorts = self.file, self.cohorts_of(tier)
        if cohort not in cohorts:
            cause = f"tier {quoted(tier)} has no holdout {quoted(cohort)}; {suggestion(cohort, cohorts)}"
            raise InputError(self.path, cause)
        in_sample = self._in_sample(tier)
        if cohort == ALL:
            return self._for_each_seed(in_sample, file.models[tier].calls)
        holdout = file.holdouts[cohort]
        held_out = replace(
            in_sample,
            cohort=cohort,
            sources=replace(
                in_sample.sources, truth=holdout.truth or file.truth, metadata=holdout.metadata + file.metadata
            ),
            samples=holdout.samples,
            drop_leaked=holdout.drop_leaked,
            training=self._training_lists(tier),
            in_sample=self.run(tier),
            other_holdouts=tuple(
                (name, other.samples or other.calls[tier][0])
                for name, other in file.holdouts.items()
                if name != cohort and (other.samples or tier in other.calls)
            ),
        )
        return self._for_each_seed(held_out, self._calls_of(tier, cohort))

    def _calls_of(self, tier: str, cohort: str) -> tuple[Path, ...]:
        called_apart = self.file.holdouts[cohort].calls if cohort != ALL else {}
        return called_apart.get(tier, self.file.models[tier].calls)

    def _for_each_seed(self, run: RunSpec, seeds: tuple[Path, ...]) -> list[RunSpec]:
        first_model = next(name for name in self.file.models if run.cohort in self.cohorts_of(name))
        first_calls = self._calls_of(first_model, run.cohort)[0]
        return [replace(run, calls=calls).spelling_as(first_calls) for calls in seeds]

    def _in_sample(self, tier: str) -> RunSpec:
        file, model = self.file, self.file.models[tier]
        every_calls = {path for other in file.models.values() for path in other.calls}
        every_calls |= {
            path for holdout in file.holdouts.values() for paths in holdout.calls.values() for path in paths
        }
        return RunSpec(
            file.title,
            tier,
            ALL,
            model.calls[0],
            Sources(file.truth, file.metadata, self.panel, panel_is_named=file.panel is not None),
            self.settings,
            file.family_map,
            call_samples=model.samples,
            # One list cannot say who was run for the calls of several tiers.
            spare_samples=file.truth.samples if len(every_calls) == 1 or isinstance(model, Caller) else None,
            own_training=model.training,
            facts=self.facts,
            has_sole_sources=not any(holdout.truth or holdout.metadata for holdout in file.holdouts.values()),
            role="caller" if isinstance(model, Caller) else "tier",
            trained=model.trained if isinstance(model, Caller) else True,
        )

    def _training_lists(self, tier: str) -> tuple[tuple[str, Path | None], ...]:
        """What a holdout is checked against. A caller's list bears on its own runs alone, so it changes no tier's."""
        lists = {name: other.training for name, other in self.file.tiers.items()}
        if caller := self.file.callers.get(tier):
            lists = {name: path for name, path in lists.items() if path}
            if caller.trained:
                lists[tier] = caller.training
        return tuple(lists.items())


class Config(BaseModel):
    """The keys that concern evaluation. The others belong to training, and are passed over."""

    out_dir: FilePath | None = None
    kpsc_gt_path: FilePath | None = None
    kpsc_kleborate_gt_path: FilePath | None = None
    kpsc_meta_path: FilePath | None = None
    plasmid_family_map_path: FilePath | None = None
    plasmid_gene_coords_path: FilePath | None = None
    eval_min_group_n: int | None = Field(default=None, ge=1)
    cnv_eval_holdout_tsv: FilePath | None = None
    eval_holdout_ids_path: FilePath | None = None
    pcn_absent_threshold: float | None = Field(default=None, allow_inf_nan=False)
    cnv_crr_amp_threshold: float | None = Field(default=None, allow_inf_nan=False)
    epochs: int | None = None

    @property
    def facts(self) -> CallerFacts:
        # No score needs the table of genes, which is often left behind when results are copied.
        coords = self.plasmid_gene_coords_path
        coords = coords if coords and coords.is_file() else None
        # An experiment trains on the samples that it calls, unless it runs a pretrained model for no epochs.
        return CallerFacts(self.epochs != 0, self.pcn_absent_threshold, self.cnv_crr_amp_threshold, coords)


def one_tier_study(path: Path | None, **options: Any) -> StudySpec:
    """The study that a config and the options of `summary` describe. Options override the config."""
    config = Config()
    if path:
        file = YamlFile(path)
        if "tiers" in file.data:
            raise InputError(path, "this is a study file, which `evalkit run` takes; give a config")
        config = file.parse(Config)
    holdouts = {config.cnv_eval_holdout_tsv, config.eval_holdout_ids_path} - {None}
    if len(holdouts) > 1 and not options.get("holdout"):
        raise file.error(("eval_holdout_ids_path",), "cnv_eval_holdout_tsv names another holdout; keep one")
    given: dict[str, Any] = {
        "calls": config.out_dir,
        "amrfinder": config.kpsc_gt_path,
        "kleborate": config.kpsc_kleborate_gt_path,
        "metadata": config.kpsc_meta_path and [config.kpsc_meta_path],
        "family_map": config.plasmid_family_map_path,
        "min_group_n": config.eval_min_group_n,
        "holdout": next(iter(holdouts), None),
    }
    given = {key: value for key, value in [*given.items(), *options.items()] if value not in (None, ())}
    if "calls" not in given:
        raise InputError(path or "options", "no calls are named: give --calls, or a config with out_dir")
    if not given.keys() & {"amrfinder", "kleborate"}:
        raise InputError(path or "options", "no truth is named: give --truth, or a config with kpsc_gt_path")

    if "kleborate" in given and not located(given["kleborate"], Path()).exists():
        raise InputError(
            given["kleborate"],
            "no such file or folder. Give Kleborate's output with --kleborate; or score against the other truth "
            "alone (--truth), without that option and the config's kpsc_kleborate_gt_path",
        )

    calls, holdout = given.pop("calls"), given.pop("holdout", None)
    study = {
        "truth": {key: given.pop(key) for key in Truth.model_fields if key in given},
        "tiers": {_printable(bare_name(calls.resolve())): {"calls": calls}},
        "holdouts": {"holdout": {"samples": holdout}} if holdout else {},
    }
    if "panel" in given:
        given["panel"] = str(panel_path(given["panel"], Path.cwd()))
    # A config says nothing of calls that are not its own.
    is_own = config.out_dir is not None and config.out_dir.resolve() == calls.resolve()
    return StudySpec(StudyFile.model_validate(study | given), path or Path("options"), config.facts if is_own else None)


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:60] or "calls"


def read_study(
    path: Path, *, panel: str | None = None, names: str | None = None, columns: dict | None = None
) -> StudySpec:
    """Read a study file, or a CNVRock config in its place. The options replace its keys, and `columns` its roles."""
    if not path.is_file():
        raise InputError(
            path,
            f"no such file as {path.absolute()}. Give the path of a study file or a CNVRock config, in full or from "
            f"{Path.cwd()}. In a notebook, set `study` in the first cell",
        )
    file = YamlFile(path)
    # `evalkit run` hands its options to the notebooks in such a file.
    if "based_on" in file.data and file.data.keys() <= {"based_on", "panel", "names", "columns"}:
        return read_study(Path(file.data.pop("based_on")), **file.data)
    if "out_dir" in file.data and "tiers" not in file.data:
        return one_tier_study(path, panel=panel, names=names, columns=columns)
    study = file.parse(StudyFile)
    options = {
        "panel": panel and str(panel_path(panel, Path.cwd())),
        "names": names,
        "columns": columns and Headings(**study.columns.model_dump() | columns),
    }
    return StudySpec(study.model_copy(update={key: value for key, value in options.items() if value}), path)
