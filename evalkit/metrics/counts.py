"""The confusion counts, for two classes or several, and the scores that derive from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.metrics.arrays import Floats, as_labels, mean, ratio

RATES = ("fnr", "fpr", "ppv")


@dataclass(frozen=True)
class Counts:
    """The cells `tp`, `fp`, `fn` and `tn`, with every score that derives from them as an attribute.

    The cells are four numbers, or four arrays with an entry for each group. Each score has their shape, and is NaN
    where it is undefined.

    >>> counts = Counts(tp=9, fp=1, fn=3, tn=87)
    >>> print(counts.fnr, counts.ppv, counts.mcc.round(2))
    0.25 0.9 0.8
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    def __post_init__(self) -> None:
        # Adding lists would join them.
        for name, cell in vars(self).items():
            if isinstance(cell, list | tuple):
                object.__setattr__(self, name, np.array(cell))

    @property
    def cells(self) -> Floats:
        """TP, FP, FN and TN along the first axis, as floats: MCC's denominator overflows integers."""
        return np.array([self.tp, self.fp, self.fn, self.tn], dtype=float)

    def total(self) -> "Counts":
        """The counts of all groups together."""
        return Counts(*(np.sum(cell) for cell in (self.tp, self.fp, self.fn, self.tn)))

    @property
    def n(self) -> Any:
        """TP + FP + FN + TN."""
        return self.tp + self.fp + self.fn + self.tn

    @property
    def mcc(self) -> Any:
        """(TP TN - FP FN) / sqrt((TP+FP)(TP+FN)(TN+FP)(TN+FN)), from -1 to 1.

        Undefined where the truth has one class; 0 where only the calls have one.
        """
        tp, fp, fn, tn = self.cells
        truth_spread, call_spread = (tp + fn) * (tn + fp), (tp + fp) * (tn + fn)
        value = ratio(tp * tn - fp * fn, np.sqrt(truth_spread * call_spread))
        return np.where((truth_spread > 0) & (call_spread == 0), 0.0, value)[()]

    def fraction(self, rate: str) -> tuple[Any, Any]:
        """The numerator and denominator of `fnr`, `fpr` or `ppv`."""
        fractions = {
            "fnr": (self.fn, self.tp + self.fn),
            "fpr": (self.fp, self.fp + self.tn),
            "ppv": (self.tp, self.tp + self.fp),
        }
        return fractions[rate]

    @property
    def fnr(self) -> Any:
        """FN / (TP + FN), from 0 to 1. Undefined without a true event."""
        return ratio(*self.fraction("fnr"))

    @property
    def fpr(self) -> Any:
        """FP / (FP + TN), from 0 to 1. Undefined without a true normal."""
        return ratio(*self.fraction("fpr"))

    @property
    def ppv(self) -> Any:
        """TP / (TP + FP), from 0 to 1. Undefined without a called event."""
        return ratio(*self.fraction("ppv"))

    precision = ppv

    @property
    def recall(self) -> Any:
        """TP / (TP + FN), from 0 to 1. Undefined without a true event."""
        return ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Any:
        """TN / (FP + TN), from 0 to 1. Undefined without a true normal."""
        return ratio(self.tn, self.fp + self.tn)

    @property
    def npv(self) -> Any:
        """TN / (TN + FN), from 0 to 1. Undefined without a called normal."""
        return ratio(self.tn, self.tn + self.fn)

    @property
    def accuracy(self) -> Any:
        """(TP + TN) / n, from 0 to 1. Undefined without samples."""
        return ratio(self.tp + self.tn, self.n)

    @property
    def error_rate(self) -> Any:
        """(FP + FN) / n, from 0 to 1. Undefined without samples."""
        return ratio(self.fp + self.fn, self.n)

    @property
    def f1(self) -> Any:
        """2 TP / (2 TP + FP + FN), from 0 to 1. Undefined without a true event."""
        value = ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)
        return np.where(self.tp + self.fn > 0, value, np.nan)[()]

    @property
    def balanced_accuracy(self) -> Any:
        """(recall + specificity) / 2, from 0 to 1. Undefined where the truth has one class."""
        return (self.recall + self.specificity) / 2

    @property
    def prevalence(self) -> Any:
        """(TP + FN) / n, from 0 to 1. Undefined without samples."""
        return ratio(self.tp + self.fn, self.n)

    def never_calling(self) -> "Counts":
        """What a caller that reports no event would get on the same samples."""
        return Counts(0 * self.tp, 0 * self.fp, self.tp + self.fn, self.fp + self.tn)


def cell_index(truth: Floats, call: Floats) -> NDArray[np.intp]:
    """0, 1, 2 or 3 for TP, FP, FN or TN; 4 where either label is missing."""
    return np.nan_to_num(3 - truth - 2 * call, nan=4).astype(np.intp)


def count(truth: ArrayLike, call: ArrayLike) -> Counts:
    """The `Counts` of the labels `call` against the labels `truth`.

    A label is 1 (event), 0 (normal) or NaN. A sample with NaN in either is left out.

    >>> count([1, 1, 0, 0, 1], [1, 0, 0, 0, np.nan]).cells
    array([1., 0., 1., 2.])
    """
    outcomes = cell_index(as_labels(truth), as_labels(call))
    tp, fp, fn, tn, _missing = np.bincount(outcomes, minlength=5)
    return Counts(tp, fp, fn, tn)


def count_by(truth: ArrayLike, call: ArrayLike, groups: ArrayLike, *, n_groups: int = 0) -> Counts:
    """`count` of `call` against `truth` in each group at once, as arrays with an entry for each group.

    `groups` has each sample's code from 0 up, or -1 to leave it out. There are at least `n_groups` entries, even if the
    last have no sample.

    >>> count_by([1, 1, 1], [1, 0, 1], groups=[0, 0, 1]).fnr
    array([0.5, 0. ])
    """
    # A row for each group, after a first row for the samples with none, and a column for each outcome.
    row = np.asarray(groups, dtype=np.intp) + 1
    n_rows = max(n_groups, row.max(initial=0)) + 1
    column = cell_index(as_labels(truth), as_labels(call))
    table = np.bincount(5 * row + column, minlength=5 * n_rows).reshape(n_rows, 5)
    tp, fp, fn, tn, _missing = table[1:].T
    return Counts(tp, fp, fn, tn)


def gradient(cells: Floats, score: str) -> Floats:
    """The derivative of `mcc`, `fnr` or `fpr` by each of four positive cells, for the delta method."""
    tp, fp, fn, tn = cells
    called, uncalled, events, normals = tp + fp, fn + tn, tp + fn, fp + tn
    zero = np.zeros_like(tp)
    if score == "fnr":
        return np.array([-fn, zero, tp, zero]) / events**2
    if score == "fpr":
        return np.array([zero, tn, zero, -fp]) / normals**2
    margins = 1 / np.array([called, called, uncalled, uncalled]) + 1 / np.array([events, normals, events, normals])
    root = np.sqrt(called * uncalled * events * normals)
    return np.array([tn, -fn, -fp, tp]) / root - Counts(*cells).mcc * margins / 2


def ppv_at_prevalence(recall: ArrayLike, fpr: ArrayLike, prevalence: ArrayLike) -> Any:
    """recall p / (recall p + FPR (1 - p)): the PPV where a share p of isolates have the event.

    `recall`, `fpr` and `prevalence` are shares from 0 to 1, or arrays of them. NaN where nothing would be called.

    >>> print(ppv_at_prevalence(recall=0.95, fpr=0.02, prevalence=0.02).round(2))
    0.49
    """
    found = np.multiply(recall, prevalence)
    return ratio(found, found + np.multiply(fpr, np.subtract(1, prevalence)))


def confusion_matrix(truth: ArrayLike, call: ArrayLike, classes: Sequence[object]) -> NDArray[np.int64]:
    """The k x k counts of each sample's class in `truth` (rows) against its class in `call` (columns).

    `classes` lists the k classes in order. A sample outside them is left out.

    >>> confusion_matrix([0, 1, 2, 2], [0, 1, 1, 2], classes=[0, 1, 2]).tolist()
    [[1, 0, 0], [0, 1, 0], [0, 1, 1]]
    """
    # scikit-learn's is 70 times slower on 40,000 samples, and refuses NaN.
    true_class, called_class = np.asarray(truth), np.asarray(call)
    return np.array([[np.sum((true_class == a) & (called_class == b)) for b in classes] for a in classes])


def per_class(matrix: ArrayLike) -> Counts:
    """The `Counts` of each class against all the others, in a `matrix` from `confusion_matrix`.

    >>> per_class([[8, 2], [1, 9]]).recall
    array([0.8, 0.9])
    """
    cells = np.asarray(matrix)
    tp = np.diag(cells)
    fp, fn = cells.sum(axis=0) - tp, cells.sum(axis=1) - tp
    return Counts(tp, fp, fn, cells.sum() - tp - fp - fn)


def average(counts: Counts, score: str, how: Literal["macro", "micro", "weighted"]) -> float:
    """A `score` such as "recall", averaged over the classes or genes of `counts`.

    `how` is "macro" for the plain mean, "weighted" for the mean weighted by true events, or "micro" for the score of
    the pooled counts. The first two leave out undefined scores, and are NaN if all are.

    >>> average(per_class([[90, 0], [5, 5]]), "recall", "macro")
    0.75
    """
    if how == "micro":
        return float(getattr(counts.total(), score))
    scores = getattr(counts, score)
    defined = ~np.isnan(scores)
    if how == "macro":
        return mean(scores[defined])
    if how == "weighted":
        weights = (counts.tp + counts.fn)[defined]
        return float(ratio(np.sum(scores[defined] * weights), weights.sum()))
    raise ValueError(f"how must be macro, micro or weighted, not {how!r}")


def balanced_accuracy(matrix: ArrayLike) -> float:
    """The mean recall of the k true classes of a confusion `matrix`: 1/k for a constant caller, and NaN if k < 2.

    >>> balanced_accuracy([[90, 0], [10, 0]])
    0.5
    """
    counts = per_class(matrix)
    return average(counts, "recall", "macro") if np.sum(counts.tp + counts.fn > 0) > 1 else np.nan
