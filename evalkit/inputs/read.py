"""Opening whichever file describes the study."""

from pathlib import Path

from evalkit.inputs.cnvrock import one_tier_study
from evalkit.inputs.panel import panel_path
from evalkit.inputs.study_file import StudyFile, StudySpec
from evalkit.inputs.yaml_file import YamlFile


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
