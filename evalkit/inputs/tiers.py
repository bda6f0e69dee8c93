"""A study's tiers: their training sizes, and whether their training lists are nested."""

from itertools import pairwise

import numpy as np
import pandas as pd

from evalkit.inputs.cohort import load_cohort
from evalkit.inputs.samples import is_among, read_list
from evalkit.inputs.study_file import StudySpec


def training_sizes(spec: StudySpec) -> dict[str, int]:
    """Each tier's size, smallest first: as stated, or of its training list, or else the samples that it called."""
    sizes = {
        name: tier.size or _n_training(spec, name) or len(load_cohort(spec.run(name)))
        for name, tier in spec.file.tiers.items()
    }
    return dict(sorted(sizes.items(), key=lambda item: item[1]))


def _n_training(spec: StudySpec, tier: str) -> int | None:
    path = spec.file.tiers[tier].training
    # Runs that share a line of the list count once, and so does a repeated line.
    return read_list(path).drop_duplicates("sample_id").index.nunique() if path else None


def training_lists(spec: StudySpec, sizes: dict[str, int]) -> pd.DataFrame:
    """Each tier's size, the length of its training list, and how many of those the next larger list lacks."""
    listed = [name for name in sizes if spec.file.tiers[name].training]
    lists = {name: load_cohort(spec.run(name)).training_isolates() for name in listed}
    strays = {a: np.sum(~is_among(lists[a], lists[b])) for a, b in pairwise(lists)}
    return pd.DataFrame(
        {"tier": name, "size": size, "n_training": float(_n_training(spec, name) or np.nan)}
        | {"n_not_in_next": strays.get(name, np.nan)}
        for name, size in sizes.items()
    )
