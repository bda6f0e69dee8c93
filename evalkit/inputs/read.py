"""Opening whatever describes the study: a study file, a CNVRock config, or the options of `summary`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from evalkit.errors import InputError
from evalkit.inputs.files import bare_name
from evalkit.inputs.panel import panel_path
from evalkit.inputs.study_file import CallerFacts, StudyFile, StudySpec, Truth
from evalkit.inputs.yaml_file import FilePath, YamlFile


class Config(BaseModel):
    """The keys that concern evaluation. The others belong to training, and are passed over."""

    out_dir: FilePath | None = None
    kpsc_gt_path: FilePath | None = None
    kpsc_kleborate_gt_path: FilePath | None = None
    kpsc_meta_path: FilePath | None = None
    plasmid_family_map_path: FilePath | None = None
    eval_min_group_n: int | None = Field(default=None, ge=1)
    cnv_eval_holdout_tsv: FilePath | None = None
    eval_holdout_ids_path: FilePath | None = None
    pcn_absent_threshold: float | None = Field(default=None, allow_inf_nan=False)
    cnv_crr_amp_threshold: float | None = Field(default=None, allow_inf_nan=False)
    epochs: int | None = None

    @property
    def facts(self) -> CallerFacts:
        # An experiment trains on the samples that it calls, unless it runs a pretrained model for no epochs.
        return CallerFacts(self.epochs != 0, self.pcn_absent_threshold, self.cnv_crr_amp_threshold)


def one_tier_study(path: Path | None, **options: Any) -> StudySpec:
    """The study that a config and the options of `summary` describe. Options override the config."""
    config = Config()
    if path:
        file = YamlFile(path)
        if "tiers" in file.data:
            raise InputError(path, "this is a study file, which `evalkit run` takes; `summary` takes a config")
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


def read_study(path: Path, *, panel: str | None = None, names: str | None = None) -> StudySpec:
    """Read a study file, or a CNVRock config in its place. `panel` and `names` replace its keys."""
    file = YamlFile(path)
    # `evalkit run` hands its options to the notebooks in such a file.
    if "based_on" in file.data and file.data.keys() <= {"based_on", "panel", "names"}:
        return read_study(Path(file.data["based_on"]), panel=file.data.get("panel"), names=file.data.get("names"))
    if "out_dir" in file.data and "tiers" not in file.data:
        return one_tier_study(path, panel=panel, names=names)
    options = {"panel": panel and str(panel_path(panel, Path.cwd())), "names": names}
    given = {key: value for key, value in options.items() if value}
    return StudySpec(file.parse(StudyFile).model_copy(update=given), path)
