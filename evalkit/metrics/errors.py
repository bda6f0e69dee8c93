"""What a caller's errors go with, what the signal says of each, and whether another cut-off would make fewer.

docs/methods.md gives the methods.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtr, xlogy

from evalkit.metrics.arrays import Floats, ratio
from evalkit.metrics.counts import Counts
from evalkit.metrics.significance import fisher_excess

MIN_ERRORS = 3
MIN_RATE_RATIO = 2
SIGNIFICANCE = 0.05
MOST_EXPLANATIONS = 5
ALTERNATIVE_DEVIANCE = 6
ALTERNATIVE_OVERLAP = 0.8
BEYOND_LINEAGE = 0.001
MIN_COMPARED = 5
CUTOFF_FOLDS = 10
# From about this many entries, it is quicker to take some columns of a matrix than to multiply all.
LARGE_MATRIX = 100_000


class Traits(NamedTuple):
    """The traits that one column gives. Many genes share `has`, so that it is never copied for one of them."""

    # Each sample's value, as a code from 0 up.
    codes: np.ndarray
    # 1 where a trait (the row) goes with a code (the column).
    has: csc_array
    # A trait that is not counted is as if no sample had it.
    counted: np.ndarray | bool = True

    def holding(self, rows: np.ndarray) -> np.ndarray:
        """How many of the samples at these positions have each trait."""
        per_code = np.bincount(self.codes[rows], minlength=self.has.shape[1]).astype(self.has.dtype)
        if self.has.nnz > LARGE_MATRIX and len(rows) < len(per_code) / 5:
            # The errors are few, and the other genes make nearly every sample a code of its own.
            used = np.flatnonzero(per_code > 0)
            return self.has[:, used] @ per_code[used] * self.counted
        return self.has @ per_code * self.counted

    def samples_with(self, trait: int) -> np.ndarray:
        return ((np.arange(self.has.shape[0]) == trait) @ self.has > 0)[self.codes]


class Explanation(NamedTuple):
    """A trait that errors go with. `samples` marks those that have it, and that no earlier trait took."""

    trait: int
    samples: np.ndarray
    n_errors: int
    n: int
    rate_elsewhere: float
    p: float
    p_adjusted: float
    beyond_lineage: bool
    alternatives: list[int]


def search(
    traits: Sequence[Traits],
    wrong: np.ndarray,
    among: np.ndarray,
    lineages: np.ndarray,
    called: tuple[Traits, np.ndarray] | None = None,
) -> list[Explanation]:
    """The traits that the `wrong` samples go with, `among` those that could be wrong, the clearest first.

    `lineages` are codes, -1 being untyped. For false calls, `called` gives the called alleles and marks the true
    calls. Those alleles are tried first, and are numbered after the traits of all the columns.
    """
    found: list[Explanation] = []
    contest = Contest(traits, wrong, among, lineages)
    if called:
        # Among the true normals, each allele would explain its own false calls perfectly.
        calls = Contest([called[0]], contest.wrong, contest.wrong | called[1], lineages)
        while len(found) < MOST_EXPLANATIONS and (best := calls.winner(calls.errors > calls.n / 2)):
            allele, *alternatives = (len(contest.n) + each for each in (best.trait, *best.alternatives))
            if instead := contest.winner(contest.hold_errors_of(best.samples)):
                alternatives += [instead.trait, *instead.alternatives]
            found.append(best._replace(trait=allele, alternatives=alternatives))
            calls.set_aside(best.samples)
            contest.set_aside(best.samples)
    while len(found) < MOST_EXPLANATIONS and (best := contest.winner()):
        found.append(best)
        contest.set_aside(best.samples)
    return found


class Contest:
    """The state of a search: each trait's `errors` and `n`, `among` the samples that are left."""

    def __init__(self, traits: Sequence[Traits], wrong: np.ndarray, among: np.ndarray, lineages: np.ndarray) -> None:
        self.traits, self.wrong, self.among, self.lineages = traits, wrong & among, among, lineages
        self.errors, self.n = self._holding(self.wrong), self._holding(among)

    def set_aside(self, samples: np.ndarray) -> None:
        self.errors = self.errors - self._holding(self.wrong & samples)
        self.n = self.n - self._holding(self.among & samples)
        self.wrong, self.among = self.wrong & ~samples, self.among & ~samples

    def _holding(self, samples: np.ndarray) -> Floats:
        rows = np.flatnonzero(samples)
        return np.concatenate([column.holding(rows) for column in self.traits], dtype=float)

    def _samples_with(self, trait: int) -> np.ndarray:
        firsts = np.cumsum([0, *(column.has.shape[0] for column in self.traits)])
        column = int(np.searchsorted(firsts, trait, "right")) - 1
        return self.traits[column].samples_with(trait - firsts[column])

    def hold_errors_of(self, samples: np.ndarray) -> np.ndarray:
        """Which traits hold nearly all the errors among these samples."""
        same = self.wrong & samples
        return self._holding(same) / same.sum() >= ALTERNATIVE_OVERLAP

    def winner(self, allowed: np.ndarray | bool = True) -> Explanation | None:
        """The allowed candidate with the largest deviance, if it is significant. Of equals, it is the first."""
        other_errors, other_n = self.wrong.sum() - self.errors, self.among.sum() - self.n
        testable = (self.n >= MIN_ERRORS) & (other_n > 0)
        in_excess = self.errors * other_n >= MIN_RATE_RATIO * other_errors * self.n
        candidates = np.flatnonzero(testable & in_excess & (self.errors >= MIN_ERRORS) & allowed)
        if not len(candidates):
            return None
        cells = np.array([self.errors, self.n, other_errors, other_n])
        deviances = deviance(*cells[:, candidates])
        order = np.argsort(-deviances, kind="stable")
        best, *close = candidates[order[deviances[order] >= deviances.max() - ALTERNATIVE_DEVIANCE]].tolist()
        p = fisher_excess(*cells[:, best]).item()
        if p * testable.sum() > SIGNIFICANCE:
            return None
        samples = self._samples_with(best) & self.among
        typed = self.among & (self.lineages >= 0)
        lineage_p = min(lineage_tests(samples[typed], self.wrong[typed], self.lineages[typed]))
        same = self.hold_errors_of(samples)
        return Explanation(
            best,
            samples,
            n_errors=int(self.errors[best]),
            n=int(self.n[best]),
            rate_elsewhere=other_errors[best] / other_n[best],
            p=p,
            p_adjusted=p * testable.sum(),
            beyond_lineage=lineage_p <= BEYOND_LINEAGE,
            alternatives=[trait for trait in close if same[trait]],
        )


def deviance(errors: Floats, n: Floats, other_errors: Floats, other_n: Floats) -> Floats:
    """Twice the log of the likelihood ratio of two error rates against one."""

    def fit(wrong: Floats, size: Floats) -> Floats:
        return xlogy(wrong, wrong / size) + xlogy(size - wrong, 1 - wrong / size)

    return 2 * (fit(errors, n) + fit(other_errors, other_n) - fit(errors + other_errors, n + other_n))


def lineage_tests(has: np.ndarray, wrong: np.ndarray, lineages: np.ndarray) -> tuple[float, float]:
    """One-sided p-values for more errors with a trait: within lineages, and across them.

    The first is Cochran-Mantel-Haenszel's, with the continuity correction. The second is a score test whose variance
    is clustered by lineage. Either is 1 where the data cannot show it.
    """
    if not len(lineages):
        return 1.0, 1.0
    n, carriers, errors, both = (np.bincount(lineages, weights) for weights in (None, has, wrong, has & wrong))
    excess = np.nansum(both - ratio(carriers * errors, n))
    variance = np.nansum(ratio(carriers * (n - carriers) * errors * (n - errors), n**2 * (n - 1.0)))
    scores = np.bincount(lineages, (has - has.mean()) * (wrong - wrong.mean()))
    z = ratio([excess - 0.5, scores.sum()], np.sqrt([variance, np.sum(scores**2)]))
    within, across = np.nan_to_num(ndtr(-z), nan=1).tolist()
    return within, across


def signal_says(truth: Floats, call: Floats, score: Floats, at_threshold: Floats) -> np.ndarray:
    """For each error, whether a score that is higher for events sides with the "truth" or the "call", or "borderline".

    `at_threshold` is what the caller's threshold alone would call. The word is "" for any other sample, without a
    score, and with too few samples to compare with.
    """
    words = np.full(len(truth), "", dtype=object)
    known = ~np.isnan(score)
    false_calls, hits = (known & (truth == label) & (call == 1) for label in (0, 1))
    misses, normals = known & (truth == 1) & (call == 0), known & (truth == 0)
    if hits.sum() >= MIN_COMPARED:
        words[false_calls] = "borderline"
        words[false_calls & (score >= np.percentile(score[hits], 25))] = "call"
        words[false_calls & (at_threshold == 0)] = "truth"
    if normals.sum() >= MIN_COMPARED:
        words[misses] = "borderline"
        words[misses & (score <= np.percentile(score[normals], 75))] = "call"
        words[misses & (at_threshold == 1)] = "truth"
    return words


def best_cutoff(events: Floats, normals: Floats) -> float:
    """The cut-off with the best MCC, midway between two scores; of equals, the one with the fewest misses.

    Each class's scores must be in ascending order. It is NaN where no cut-off does better than chance.
    """
    if not len(normals):
        return np.nan
    # MCC peaks just below an event, and only falls once every normal sample lies below the cut-off.
    lowest_called = events[: np.searchsorted(events, normals[-1], "right") + 1]
    fn, tn = np.searchsorted(lowest_called, lowest_called), np.searchsorted(normals, lowest_called)
    mcc = Counts(len(events) - fn, len(normals) - tn, fn, tn).mcc
    if not np.any(mcc > 0):
        return np.nan
    best = np.argmax(mcc)
    return float(normals[tn[best] - 1] + lowest_called[best]) / 2


def cross_fitted_cutoff(truth: Floats, call: Floats, score: Floats, folds: np.ndarray) -> tuple[float, Floats]:
    """The best cut-off, and each fold's calls at the best one for the other folds. No array may hold NaN.

    A fold for which the others give no cut-off keeps the caller's own calls.
    """
    order = np.argsort(score)
    classes = [(score[rows], folds[rows]) for rows in (order[truth[order] == label] for label in (1, 0))]
    without = ([scores[fold_of != fold] for scores, fold_of in classes] for fold in range(folds.max() + 1))
    cutoffs = np.array([best_cutoff(*others) for others in without])[folds]
    return best_cutoff(*(scores for scores, _ in classes)), np.where(np.isnan(cutoffs), call, score >= cutoffs)
