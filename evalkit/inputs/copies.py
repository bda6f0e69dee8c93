"""The counting rule that both native formats share."""

import numpy as np

from evalkit.inputs.panel import Fragments, Gene


def copies(gene: Gene, whole: np.ndarray, fragmented: np.ndarray, fragments: Fragments) -> np.ndarray:
    """Whole copies at distinct loci. With none but a fragment, the convention decides: by default, unknown."""
    fragment_only = {"unknown": np.nan, "present": 1.0, "absent": 0.0}[gene.fragments or fragments]
    return np.where((whole == 0) & fragmented, fragment_only, whole)
