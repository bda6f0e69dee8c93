"""Each figure draws what its table holds, however the table was sorted, filtered or stored."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import evalkit
from evalkit import plots
from evalkit.plots import style
from evalkit.report.display import to_tsv

STUDY = evalkit.load_study()
RUN = STUDY.lead
TABLES = {
    "by_group": lambda: RUN.by("country"),
    "curves": lambda: RUN.curves,
    "forest": lambda: RUN.metrics,
    "funnel": lambda: RUN.clone_tests,
    "largest_sts": lambda: RUN.largest_sts,
    "measurements": lambda: RUN.measurements,
    "plateau": lambda: STUDY.gain_to_come,
    "ppv_by_prevalence": lambda: RUN.ppv_by_prevalence,
    "prevalence": lambda: RUN.prevalence,
    "scaling": lambda: STUDY.scaling.query("cohort == 'phase1'"),
    "signal_histogram": lambda: RUN.signal_histogram,
    "sweep": lambda: RUN.sweep,
}


def draw(name, table):
    return plots.by_group(table, "country") if name == "by_group" else getattr(plots, name)(table)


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


@pytest.mark.parametrize("name", TABLES)
def test_a_title_and_a_colorbar_get_room_of_their_own(name):
    figure = draw(name, TABLES[name]())
    figure.suptitle("A title that is long enough to cross the middle of the figure")
    figure.colorbar(figure.axes[0].scatter([], [], c=[]), ax=figure.axes)
    with style.house_style():
        assert_laid_out(figure)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_read_back_from_its_file_gives_the_same_picture(name):
    table = TABLES[name]()
    stored = pd.read_csv(io.StringIO(to_tsv(table)), sep="\t")
    assert style.render(draw(name, stored)).png == style.render(draw(name, table)).png
    assert draw(name, table.iloc[:0]) is None


@pytest.mark.parametrize("name", ["curves", "ppv_by_prevalence", "scaling", "signal_histogram", "sweep"])
def test_a_curve_does_not_depend_on_the_order_of_its_rows(name):
    table = TABLES[name]().query("gene == 'blaCTX-M'")
    assert style.render(draw(name, table.sample(frac=1, random_state=3))).png == style.render(draw(name, table)).png


def test_a_sorted_table_keeps_each_label_on_its_own_values():
    table = RUN.prevalence.sort_values("prevalence")
    ax = plots.prevalence(table).axes[0]
    bars = {labels(ax.yaxis)[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
    assert bars == dict(zip(table["gene"], table["prevalence"], strict=True))

    table = RUN.metrics.sort_values("fnr", ascending=False).iloc[1:]
    ax = plots.forest(table).axes[0]
    points = {labels(ax.yaxis)[round(y)]: x for x, y in markers(ax)}
    assert points == dict(zip(table["gene"], table["mcc"], strict=True))


def test_the_forest_tells_apart_a_genes_rows_and_marks_what_is_undefined():
    table = pd.DataFrame({"tier": ["A", "B"], "cohort": "c", "gene": "g", "mcc": [0.5, np.nan]})
    ax = Figure().subplots()
    assert plots.forest(table, ["mcc"], ax=ax) is ax.figure
    assert labels(ax.yaxis) == ["g, A", "g, B"]
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("N/A", 1)]


def test_the_largest_sts_show_each_error_over_its_own_denominator():
    table = pd.DataFrame(
        [
            ("b", "ST2", 49, 51, 1, 900, 1001, True, "flagged"),
            ("a", "ST1", 3, 0, 2, 10, 15, False, "too few"),
            ("a", "ST2", 0, 7, 0, 994, 1001, False, "not tested"),
            ("b", "ST1", 0, 0, 0, 15, 15, False, "too few"),
        ],
        columns=["gene", "st", "tp", "fp", "fn", "tn", "n_eval", "flagged", "status"],
    )

    def cells(ax):
        places = [(*text.get_position(), text.get_text()) for text in ax.texts]
        return {(labels(ax.yaxis)[y], labels(ax.xaxis)[x]): text for x, y, text in places}

    flagged = pd.DataFrame({"gene": ["b"], "st": "ST2", "error": "false call"})
    misses, false_calls = plots.largest_sts(table, flagged).axes
    assert not misses.patches
    assert [tuple(outline.get_center().round()) for outline in false_calls.patches] == [(0, 0)]
    assert cells(misses) == {("b", "ST2"): "1/50", ("a", "ST1"): "2/5", ("a", "ST2"): "N/A"}
    assert cells(false_calls) == {("b", "ST2"): "51/100", ("a", "ST1"): "0/3", ("a", "ST2"): "N/A"}


def test_a_line_at_a_signal_lies_where_the_cut_off_of_that_value_does():
    table = RUN.signal_histogram.query("gene == 'blaKPC'").assign(threshold=0.3)
    ax = plots.signal_histogram(table).axes[0]
    assert ax.get_xscale() == "asinh"
    assert ax.lines[0].get_xdata()[0] == ax.axvline(0.3).get_xdata()[0]


def test_ticks_follow_new_limits():
    ax = plots.sweep(RUN.sweep).axes[0]
    ax.set_ylim(0.91, 0.99)
    assert sum(0.91 <= tick <= 0.99 for tick in ax.get_yticks()) >= 2


def test_a_bin_at_zero_can_be_seen_however_far_the_cut_off_is():
    edges = np.linspace(0, 0.001, 41)
    bins = {"signal_from": edges[:-1], "signal_to": edges[1:], "true_normal": [100] + [0] * 39, "true_event": 0}
    figure = plots.signal_histogram(pd.DataFrame({"gene": "g", "signal": "PCN", "threshold": 0.5, **bins}))
    ax = figure.axes[0]
    figure.draw_without_rendering()
    (bar,) = ax.collections[1].get_paths()
    assert bar.get_extents(ax.transData).width > 0.01 * ax.bbox.width


def test_scaling_joins_only_comparable_tiers_and_shows_the_seeds():
    tiers = {"tier": ["experiment_31", "experiment_32", "experiment_33"], "size": [1, 2, 4], "gene": "g", "n_seeds": 3}
    scores = {"mcc": [0.5, 0.6, 0.9], "mcc_min": [0.41, 0.52, 0.83], "mcc_max": [0.55, 0.65, 0.95]}
    ax = plots.scaling(pd.DataFrame({**tiers, **scores, "joins_previous": [False, True, False]}), ["mcc"]).axes[0]
    seeds, steps, _ = (line.get_xydata()[~np.isnan(line.get_ydata())].tolist() for line in ax.lines)
    assert steps == [[0, 0.5], [1, 0.6]]
    assert seeds == [[0, 0.41], [0, 0.55], [1, 0.52], [1, 0.65], [2, 0.83], [2, 0.95]]
    assert labels(ax.xaxis) == tiers["tier"]
    with pytest.raises(ValueError, match="several cohorts"):
        plots.scaling(STUDY.scaling)


def test_a_narrow_interval_has_caps_that_reach_beyond_its_marker():
    interval, *_, points = plots.scaling(TABLES["scaling"](), ["mcc"]).axes[0].lines
    assert interval.get_marker() == "_"
    assert interval.get_markersize() > 2 * points.get_markersize()


def test_a_figure_says_when_it_leaves_out_groups_or_genes():
    table = RUN.by("country")
    assert plots.by_group(table, "country").get_suptitle() == ""
    title = plots.by_group(table, "country", most=2, most_genes=3).get_suptitle()
    assert title == "The 3 of 7 genes with the most errors, in the 2 largest of 6 groups"


def test_ppv_has_its_band():
    rows = RUN.ppv_by_prevalence.query("gene == 'blaKPC'")
    band = plots.ppv_by_prevalence(rows).axes[0].collections[0].get_paths()[0].vertices
    assert band[:, 1].min() == rows["ppv_low"].min() < 0.5


def test_a_group_is_drawn_beside_its_own_name_and_true_events():
    table = RUN.by("country").query("gene == 'blaCTX-M'").sort_values("fnr").dropna(subset="country")
    ax = plots.by_group(table, "Country", most=100).axes[0]
    assert labels(ax.yaxis) == list(table["country"])
    np.testing.assert_array_equal(markers(ax, "s")[:, 0], table["fnr"])
    assert [int(text.get_text()) for text in ax.texts] == list(table["tp"] + table["fn"])


def test_measurements_show_the_raw_signal_and_both_cut_offs():
    rows = RUN.measurements.query("gene == 'blaSHV'").dropna(subset="signal")
    *points, horizontal, vertical = plots.measurements(rows).axes[0].lines
    drawn = np.concatenate([line.get_xydata() for line in points])
    assert sorted(drawn.tolist()) == sorted(rows[["measured", "signal"]].to_numpy().tolist())
    assert horizontal.get_ydata()[0] == rows["threshold"].iloc[0]
    assert vertical.get_xdata()[0] == rows["measured_threshold"].iloc[0]


@pytest.mark.parametrize("name", ["forest", "scaling"])
def test_seventy_genes_leave_room_for_the_panels(name):
    one = TABLES[name]().query("gene == 'blaKPC'")
    figure = draw(name, pd.concat(one.assign(gene=f"a_long_gene_name_{n}") for n in range(70)))
    with style.house_style():
        assert_laid_out(figure)
    assert figure.get_figwidth() <= style.WIDTH
    assert min(ax.get_position().width for ax in figure.axes) > 0.08
