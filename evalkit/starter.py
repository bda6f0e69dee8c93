"""`evalkit init`: a folder from which to start a study of one's own."""

import os
from pathlib import Path

from evalkit.bundled import ASSETS, EXAMPLE_STUDY, NOTEBOOKS
from evalkit.errors import InputError


def write_starter(folder: Path) -> Path:
    """Write the study file, the notebooks and the example, which are the user's from then on."""
    files = {folder / "study.yaml": (ASSETS / "templates" / "study.yaml").read_bytes()}
    for notebook in NOTEBOOKS.glob("*.ipynb"):
        own_study = notebook.read_bytes().replace(b"study = None", b'study = \\"../study.yaml\\"', 1)
        files[folder / "notebooks" / notebook.name] = own_study
    example = EXAMPLE_STUDY.parent
    files |= {folder / "example" / f.relative_to(example): f.read_bytes() for f in example.rglob("*") if f.is_file()}
    for path in files:
        if os.path.lexists(path):
            raise InputError(path, "this exists, and init replaces nothing; choose another folder")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder / "study.yaml"
