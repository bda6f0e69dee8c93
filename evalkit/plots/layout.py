"""Placing a grid of panels.

Matplotlib's constrained layout measures every artist twice, which takes longer than drawing them. In these
figures only the labels to the left of a panel vary in size, so only they are measured.
"""

import functools
from collections import defaultdict
from typing import Any

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import LayoutEngine

# In inches.
LINE, TICKS, EDGE, GUTTER, STAMP = 0.16, 0.19, 0.05, 0.2, 0.1
# Its own renderer measures text, so that a PNG and a PDF get the same layout.
RULER = RendererAgg(1, 1, 150)


class Margins(LayoutEngine):
    _adjust_compatible = False
    _colorbar_gridspec = False

    def __init__(self) -> None:
        super().__init__()
        self.legend_rows = 0
        self.stamped = False

    def execute(self, fig: Figure) -> None:
        width, height = fig.get_size_inches()
        panels = [(ax, ax.get_subplotspec()) for ax in fig.axes]
        left, above, below = (defaultdict[int, float](float) for _ in range(3))
        for ax, spec in panels:
            row, column = spec.rowspan.start, spec.colspan.start  # type: ignore[union-attr]
            left[column] = max(left[column], _tick_width(ax) + LINE * bool(ax.get_ylabel()))
            ticks = ax.xaxis.get_tick_params()
            over = max(TICKS * (bool(ax.get_title()) + bool(ticks.get("labeltop"))), 2 * EDGE * bool(row))
            under = TICKS * bool(ticks.get("labelbottom")) + LINE * bool(ax.get_xlabel())
            above[row], below[row] = max(above[row], over + EDGE), max(below[row], under + EDGE)

        foot = EDGE + LINE * bool(fig.get_supxlabel()) + STAMP * (self.stamped and not fig.get_supxlabel())
        x = EDGE + (LINE + EDGE) * bool(fig.get_supylabel())
        top = height - EDGE - LINE * self.legend_rows - EDGE * bool(self.legend_rows)
        panel_width = (width - x - sum(left.values()) - GUTTER * len(left)) / len(left)
        panel_height = (top - foot - sum(above.values()) - sum(below.values())) / len(above)
        for ax, spec in panels:
            row, column = spec.rowspan.start, spec.colspan.start  # type: ignore[union-attr]
            x0 = x + sum(left[c] for c in range(column + 1)) + column * (panel_width + GUTTER)
            y0 = top - sum(above[r] + below[r] + panel_height for r in range(row + 1)) + below[row]
            ax.set_position((x0 / width, y0 / height, panel_width / width, panel_height / height))
            # With these given, drawing does not measure the tick labels yet again.
            ax.xaxis.set_label_coords(0.5, -(TICKS + 0.02) / panel_height)
            ax.yaxis.set_label_coords(-(left[column] - LINE + 0.02) / panel_width, 0.5)


def _tick_width(ax: Any) -> float:
    longest = sorted(ax.get_yticklabels(), key=lambda label: len(label.get_text()))[-3:]
    widths = [_width(line, label.get_fontproperties()) for label in longest for line in label.get_text().splitlines()]
    return max(widths) + 0.11 if widths else 0.0


@functools.lru_cache(1000)
def _width(text: str, font: FontProperties) -> float:
    return RULER.get_text_width_height_descent(text, font, ismath=False)[0] / RULER.dpi
