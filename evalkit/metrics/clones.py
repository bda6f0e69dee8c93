"""Finding the groups in which a caller errs more often than elsewhere."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln

from evalkit.metrics.arrays import Floats, ratio

MIN_TESTED = 5
FALSE_DISCOVERY = 0.05
MIN_ODDS_RATIO = 2


def fisher_excess(errors: ArrayLike, n: ArrayLike, other_errors: ArrayLike, other_n: ArrayLike) -> Floats:
    """One-sided Fisher exact p-values that each group errs more often than its other samples."""
    # scipy.stats would do this a table at a time, and takes longer to import than a summary takes to run.
    seen, size, others_seen, others = np.array(
        np.broadcast_arrays(np.atleast_1d(errors), n, other_errors, other_n), dtype=np.int64
    )
    total = seen + others_seen
    terms = np.where(seen > 0, np.minimum(size, total) - seen + 1, 0)
    table = np.repeat(np.arange(len(seen)), terms)
    drawn = seen[table] + np.arange(len(table)) - (np.cumsum(terms) - terms)[table]
    log_chance = (
        _log_choose(size[table], drawn)
        + _log_choose(others[table], total[table] - drawn)
        - _log_choose(size + others, total)[table]
    )
    tails = np.bincount(table, weights=np.exp(log_chance), minlength=len(seen))
    return np.where(seen > 0, np.minimum(tails, 1), 1.0)


def _log_choose(n: np.ndarray, k: np.ndarray) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """q-values: the lowest false-discovery rate at which each test is significant.

    A NaN stays, and does not count as a test.
    """
    p = np.asarray(p_values, dtype=float)
    tests = int(np.sum(~np.isnan(p)))
    descending = np.argsort(p)[:tests][::-1]
    q = np.full_like(p, np.nan)
    q[descending] = np.minimum.accumulate(p[descending] * tests / np.arange(tests, 0, -1))
    return q


def flag_groups(errors: ArrayLike, n: ArrayLike, other_errors: ArrayLike, other_n: ArrayLike) -> pd.DataFrame:
    """Test groups as one family: a row each of `odds_ratio`, `p`, `q` and `flagged`.

    Flagged means q <= 0.05 and an odds ratio of 2 or more. Undefined for a group of under 5 samples.
    """
    cells = np.array([errors, n, other_errors, other_n], dtype=np.int64)
    tested = cells[1] >= MIN_TESTED
    seen, size, others_seen, others = cells[:, tested]
    elsewhere = (others_seen + 0.5) / (others + 1)
    odds = np.where(seen == size, np.inf, ratio(seen, size - seen))
    p = fisher_excess(seen, size, others_seen, others)
    tests = pd.DataFrame(
        {"odds_ratio": odds * (1 - elsewhere) / elsewhere, "p": p, "q": benjamini_hochberg(p)},
        index=np.flatnonzero(tested),
    ).reindex(range(len(tested)))
    return tests.assign(flagged=(tests["q"] <= FALSE_DISCOVERY) & (tests["odds_ratio"] >= MIN_ODDS_RATIO))
