"""Opening whichever file describes the study."""

from pathlib import Path

from evalkit.inputs.cnvrock import one_tier_study
from evalkit.inputs.study_file import StudyFile, StudySpec
from evalkit.inputs.yaml_file import YamlFile


def read_study(path: Path) -> StudySpec:
    """Read a study file, or a CNVRock config in its place."""
    file = YamlFile(path)
    if "out_dir" in file.data and "tiers" not in file.data:
        return one_tier_study(path)
    return StudySpec(file.parse(StudyFile), path)
