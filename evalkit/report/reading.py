"""The block INPUTS of `evaluation.txt`: how each file was read."""

from collections.abc import Iterator

import pandas as pd

from evalkit.inputs.samples import KEPT, ROLES
from evalkit.inputs.table import IGNORED, PASSED_OVER
from evalkit.wording import counted, listing

SHOWN = {
    ROLES["sample"]: "sample",
    ROLES["biosample"]: "BioSample",
    ROLES["species"]: "species",
    ROLES["st"]: "ST",
    ROLES["scheme"]: "scheme",
    ROLES["status"]: "status",
    KEPT: "other metadata",
    "not on the panel": "not on the panel",
    IGNORED: "ignored",
    PASSED_OVER: "not scored",
}
MOST_COLUMNS = 10


def reading(files: pd.DataFrame, columns: pd.DataFrame) -> Iterator[str]:
    """For each file, its format and samples, and then the columns that had a role or no use."""
    for file in files.itertuples():
        yield f"{file.kind}: {file.file} ({file.format}, {counted(file.n_samples, 'sample')})"
        own = columns[(columns["file"] == file.file) & (columns["kind"] == file.kind) & (columns["column"] != "")]
        named = {label: own.loc[own["fate"] == fate, "column"].unique() for fate, label in SHOWN.items()}
        if parts := [f"{label}: {listing(names, MOST_COLUMNS)}" for label, names in named.items() if len(names)]:
            yield "  " + "; ".join(parts)
    yield "To correct a column's role, use the key `columns` or --column."
