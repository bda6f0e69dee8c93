"""The confusion counts, and every score that derives from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalkit.metrics.arrays import Floats, as_labels, ratio

RATES = ("fnr", "fpr", "ppv")


@dataclass(frozen=True)
class Counts:
    """True and false positives and negatives: four numbers, or four arrays with an entry per group.

    Every score has the cells' shape, and is NaN where it is undefined.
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
        part, rest = {"fnr": (self.fn, self.tp), "fpr": (self.fp, self.tn), "ppv": (self.tp, self.fp)}[rate]
        return part, part + rest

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
        return ratio(2 * self.tp, (2 * self.tp + self.fp + self.fn) * (self.tp + self.fn > 0))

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
    """Count the four cells from labels: 1 an event, 0 normal, NaN missing and so left out."""
    return Counts(*np.bincount(cell_index(as_labels(truth), as_labels(call)), minlength=5)[:4])


def count_by(truth: ArrayLike, call: ArrayLike, groups: ArrayLike, *, n_groups: int = 0) -> Counts:
    """`count` for each group at once. `groups` holds codes from 0 up; a code of -1 is left out."""
    codes = np.asarray(groups, dtype=np.intp) + 1
    rows = max(n_groups, codes.max(initial=0)) + 1
    index = 5 * codes + cell_index(as_labels(truth), as_labels(call))
    return Counts(*np.bincount(index, minlength=5 * rows).reshape(rows, 5)[1:, :4].T)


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
    """recall p / (recall p + FPR (1 - p)): the PPV where a share p of isolates carry the gene.

    Undefined where nothing would be called.
    """
    found = np.multiply(recall, prevalence)
    return ratio(found, found + np.multiply(fpr, np.subtract(1, prevalence)))
