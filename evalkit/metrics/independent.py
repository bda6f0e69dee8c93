"""95% intervals for these lineages: samples are taken as independent."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalkit.metrics.arrays import ratio
from evalkit.metrics.counts import Counts

Z_95 = 1.959963984540054
DRAWS = 4000
RATES = ("fnr", "fpr", "ppv")


def wilson(successes: ArrayLike, trials: ArrayLike) -> tuple[Any, Any]:
    """Wilson's score interval for successes / trials. Undefined without trials."""
    share, spread = ratio(successes, trials), ratio(Z_95**2, trials)
    centre = share + spread / 2
    half = np.sqrt(share * (1 - share) * spread + spread**2 / 4)
    # Rounding must not leave a share of exactly 0 or 1 outside its own interval.
    low = np.where(share == 0, 0.0, (centre - half) / (1 + spread))
    high = np.where(share == 1, 1.0, (centre + half) / (1 + spread))
    return low[()], high[()]


def mcc_interval(counts: Counts, *, seed: int = 0) -> tuple[float, float]:
    """The central 95% of MCC over 4,000 draws from Dirichlet(cells + 0.5). Undefined where MCC is."""
    if np.isnan(counts.mcc):
        return np.nan, np.nan
    # A Dirichlet draw is a gamma draw for each cell, over their sum; and MCC does not change with the sum.
    draws = Counts(*(_gamma_draws(seed, cell, size + 0.5) for cell, size in enumerate(counts.cells)))
    low, high = np.interp([0.025 * (DRAWS - 1), 0.975 * (DRAWS - 1)], np.arange(DRAWS), np.sort(draws.mcc))
    return with_boundary_rules(low, high, counts)


@functools.lru_cache(maxsize=1024)
def _gamma_draws(seed: int, cell: int, shape: float) -> np.ndarray:
    """Kept, because thousands of small STs have the same few counts."""
    return np.random.default_rng([seed, cell]).gamma(shape, size=DRAWS)


def with_boundary_rules(low: float, high: float, counts: Counts) -> tuple[float, float]:
    """Hold the estimate, and reach 1 where at most one error was seen."""
    estimate = float(counts.mcc)
    return float(min(low, estimate)), 1.0 if counts.fp + counts.fn <= 1 else float(max(high, estimate))


def intervals(counts: Counts, *, seed: int = 0) -> dict[str, tuple[float, float]]:
    """The limits of `mcc`, `fnr`, `fpr` and `ppv` for more isolates of these lineages."""
    return {"mcc": mcc_interval(counts, seed=seed)} | {rate: wilson(*counts.fraction(rate)) for rate in RATES}
