"""What a caller's errors go with, what the signal says of each, and whether another cut-off would make fewer.

docs/methods.md gives the methods. Traits are a sparse matrix of 0 and 1, with a row for each sample.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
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
    traits: csr_array,
    wrong: np.ndarray,
    among: np.ndarray,
    lineages: np.ndarray,
    called: tuple[csr_array, np.ndarray] | None = None,
) -> list[Explanation]:
    """The traits that the `wrong` samples go with, `among` those that could be wrong, the clearest first.

    `lineages` are codes, -1 being untyped. For false calls, `called` gives the called alleles and marks the true
    calls. Those alleles are tried first, and are numbered after the traits.
    """
    found: list[Explanation] = []
    contest = Contest(traits, wrong, among, lineages)
    if called:
        # Among the true normals, each allele would explain its own false calls perfectly.
        calls = Contest(called[0], contest.wrong, contest.wrong | called[1], lineages)
        while len(found) < MOST_EXPLANATIONS and (best := calls.winner(calls.errors > calls.n / 2)):
            allele, *alternatives = (traits.shape[1] + each for each in (best.trait, *best.alternatives))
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

    def __init__(self, traits: csr_array, wrong: np.ndarray, among: np.ndarray, lineages: np.ndarray) -> None:
        self.traits, self.wrong, self.among, self.lineages = traits, wrong & among, among, lineages
        self.errors, self.n = self._holding(self.wrong), (among.astype(traits.dtype) @ traits).astype(float)

    def set_aside(self, samples: np.ndarray) -> None:
        self.errors = self.errors - self._holding(self.wrong & samples)
        self.n = self.n - self._holding(self.among & samples)
        self.wrong, self.among = self.wrong & ~samples, self.among & ~samples

    def _holding(self, samples: np.ndarray) -> np.ndarray:
        """How many of a few samples have each trait. Taking their rows is quicker than a product with all rows."""
        rows = self.traits[np.flatnonzero(samples)]
        return np.bincount(rows.indices, rows.data, minlength=rows.shape[1])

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
        samples = (self.traits @ (np.arange(len(self.n)) == best) > 0) & self.among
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


def best_cutoff(truth: Floats, score: Floats) -> float:
    """The cut-off with the best MCC, midway between two scores; of equals, the one with the fewest misses.

    The scores must be in ascending order. It is NaN where no cut-off does better than chance.
    """
    if not len(score):
        return np.nan
    # Below each gap between two scores lie the samples that a cut-off there would call normal.
    below = np.flatnonzero(np.diff(score)) + 1
    fn = np.cumsum(truth)[below - 1]
    tn = below - fn
    # MCC can peak only just above a normal sample and just below an event.
    peaks = (np.diff(tn, prepend=0) > 0) & (np.diff(fn, append=truth.sum()) > 0)
    below, fn, tn = below[peaks], fn[peaks], tn[peaks]
    mcc = Counts(truth.sum() - fn, len(truth) - truth.sum() - tn, fn, tn).mcc
    if not np.any(mcc > 0):
        return np.nan
    first_called = below[np.argmax(mcc)]
    return float(score[first_called - 1] + score[first_called]) / 2


def cross_fitted_cutoff(truth: Floats, call: Floats, score: Floats, folds: np.ndarray) -> tuple[float, Floats]:
    """The best cut-off, and each fold's calls at the best one for the other folds. No array may hold NaN.

    A fold for which the others give no cut-off keeps the caller's own calls.
    """
    order = np.argsort(score)
    sorted_truth, sorted_score, sorted_folds = truth[order], score[order], folds[order]
    others = (sorted_folds != fold for fold in range(folds.max() + 1))
    cutoffs = np.array([best_cutoff(sorted_truth[rest], sorted_score[rest]) for rest in others])[folds]
    return best_cutoff(sorted_truth, sorted_score), np.where(np.isnan(cutoffs), call, score >= cutoffs)
