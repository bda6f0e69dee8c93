"""How much evidence clustered samples hold. The symbols are those of docs/methods.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from evalkit.metrics.arrays import Floats, ratio

MIN_CLUSTERS = 10
SMOOTHING = 0.25


def student_t(dof: ArrayLike, quantile: float = 0.975) -> Any:
    """A quantile of Student's t, by default the one for a 95% interval."""
    return stdtrit(dof, quantile)


@dataclass(frozen=True)
class Grouping:
    """The group of each lineage, as codes from 0 up, so that thousands of groups need no loop.

    Each method takes a value for each lineage, and gives one for each group.
    """

    codes: NDArray[np.intp]

    @classmethod
    def single(cls, n_lineages: int) -> "Grouping":
        """All lineages in one group."""
        return cls(np.zeros(n_lineages, dtype=np.intp))

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self.codes, weights=values).astype(float)

    def jackknife_variance(self, left_out: Floats) -> Floats:
        """V_J: (G - 1) / G times the sum of squares of the G delete-one estimates about their mean."""
        n_lineages = np.bincount(self.codes)
        deviation = left_out - (self.sum(left_out) / n_lineages)[self.codes]
        return (n_lineages - 1) / n_lineages * self.sum(deviation**2)

    def effective_clusters(self, weights: Floats) -> Floats:
        """K(w) = (sum w)^2 / sum w^2 - 1."""
        return ratio(self.sum(weights) ** 2, self.sum(weights**2)) - 1

    def degrees_of_freedom(self, sizes: Floats, design_effect: Floats) -> Floats:
        """nu: few large, correlated lineages carry less evidence than their number suggests."""
        relatives = ratio(self.sum(sizes**2), self.sum(sizes)) - 1
        correlation = np.where(relatives > 0, np.clip(ratio(design_effect - 1, relatives), 0, 1), 0)
        weights = sizes * (1 + (sizes - 1) * correlation[self.codes])
        by_weight = np.maximum(4, self.effective_clusters(weights))
        return np.maximum(1, np.minimum(self.effective_clusters(sizes), by_weight))


def rate_deflation(parts: Floats, sizes: Floats, groups: Grouping, *, quantile: float) -> Floats:
    """q = d (t / z)^2: how many clustered samples are worth one independent one, for the rate parts / sizes."""
    x, n = groups.sum(parts), groups.sum(sizes)
    rate = ratio(x, n)
    left_out = ratio(x[groups.codes] - parts, n[groups.codes] - sizes)
    inflation = ratio(groups.jackknife_variance(left_out), ratio(rate * (1 - rate), n))
    # That is NaN for a rate of 0 or 1, or within one lineage. `fmax` then gives 1.
    design_effect = np.fmax(1, inflation)
    t = student_t(groups.degrees_of_freedom(sizes, design_effect), quantile)
    return design_effect * (t / ndtri(quantile)) ** 2
