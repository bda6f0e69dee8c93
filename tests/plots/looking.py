"""Reading a figure as its viewer would."""

from itertools import combinations

import numpy as np


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def markers(ax, shape="o"):
    return np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == shape])


def assert_laid_out(figure):
    figure.draw_without_rendering()
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    boxes += [part.get_window_extent() for part in [*figure.legends, *figure.texts] if part.get_in_layout()]
    assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    assert not [pair for pair in combinations(boxes, 2) if pair[0].padded(-1).overlaps(pair[1])]
