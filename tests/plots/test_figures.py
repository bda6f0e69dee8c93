"""Each shared figure draws what its table holds, however the table was sorted, filtered or stored."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import evalkit
from evalkit import plots
from evalkit.plots import style
from evalkit.report.display import to_tsv
from tests.plots.looking import assert_laid_out, labels, markers

STUDY = evalkit.load_study()
RUN = STUDY.lead
CUTOFFS = pd.Series({"blaKPC": 0.3})
EXPLANATIONS = pd.DataFrame(
    [("a", "false call", "called allele", "a-4", 60), ("a", "false call", "lineage", "ST$1", 20)],
    columns=["gene", "error", "trait", "value", "n_errors"],
)
ERRORS = pd.DataFrame({"gene": ["a", "b"], "fn": [4, 0], "fp": [100, 18], "n_no_call": [0, 1], "fpr": [0.1, np.nan]})
FIGURES = {
    "forest": (lambda: RUN.metrics, plots.forest),
    "histogram": (lambda: plots.signal_counts(RUN.records), lambda table: plots.signal_histogram(table, CUTOFFS, "x")),
    "errors": (lambda: ERRORS, lambda table: plots.error_shares(EXPLANATIONS, table)),
}


@pytest.mark.parametrize(("table", "draw"), FIGURES.values(), ids=FIGURES)
def test_a_title_and_a_colorbar_get_room_of_their_own(table, draw):
    figure = draw(table())
    figure.suptitle("A title that is long enough to cross the middle of the figure")
    figure.colorbar(figure.axes[0].scatter([], [], c=[]), ax=figure.axes)
    assert_laid_out(figure)


@pytest.mark.parametrize(("table", "draw"), FIGURES.values(), ids=FIGURES)
def test_a_table_read_back_from_its_file_gives_the_same_picture(table, draw):
    stored = pd.read_csv(io.StringIO(to_tsv(table())), sep="\t")
    assert style.render(draw(stored)).png == style.render(draw(table())).png
    assert draw(table().iloc[:0]) is None


def test_a_sorted_table_keeps_each_label_on_its_own_values():
    table = RUN.metrics.sort_values("fnr", ascending=False).iloc[1:]
    ax = plots.forest(table).axes[0]
    points = {labels(ax.yaxis)[round(y)]: x for x, y in markers(ax)}
    assert points == dict(zip(table["gene"], table["mcc"], strict=True))


def test_the_forest_takes_a_run_or_a_study():
    assert markers(plots.forest(RUN).axes[0])[:, 0].tolist() == RUN.metrics["mcc"].tolist()
    assert len(set(labels(plots.forest(STUDY, "mcc").axes[0].yaxis))) == len(STUDY.metrics)


def test_the_forest_tells_apart_a_genes_rows_and_marks_what_is_undefined():
    table = pd.DataFrame({"tier": ["A", "B"], "cohort": "c", "gene": "g", "mcc": [0.5, np.nan]})
    ax = Figure().subplots()
    assert plots.forest(table, ["mcc"], ax=ax) is ax.figure
    assert labels(ax.yaxis) == ["g, A", "g, B"]
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("N/A", 1)]


def test_ticks_follow_new_limits():
    ax = plots.forest(RUN).axes[0]
    ax.set_xlim(0.91, 0.99)
    assert sum(0.91 <= tick <= 0.99 for tick in ax.get_xticks()) >= 2


def test_ninety_genes_leave_room_for_the_panels():
    one = RUN.metrics.query("gene == 'blaKPC'")
    figure = plots.forest(pd.concat(one.assign(gene=f"a_long_gene_name_{n}") for n in range(90)))
    assert_laid_out(figure)
    assert figure.get_figwidth() <= style.WIDTH
    assert min(ax.get_position().width for ax in figure.axes) > 0.08


def test_the_histogram_counts_each_sample_once_in_the_bin_of_its_signal():
    records = RUN.records.query("gene == 'blaKPC'").dropna(subset=["true_event", "signal"])
    left_out = records.assign(outcome="excluded")
    counts = plots.signal_counts(pd.concat([records, left_out]))
    assert (
        counts[["true_normal", "true_event"]].sum().tolist() == np.bincount(records["true_event"].astype(int)).tolist()
    )
    for row in counts.iloc[:-1].itertuples():
        within = records[records["signal"].between(row.signal_from, row.signal_to, inclusive="left")]
        assert (row.true_normal + row.true_event, row.true_event) == (len(within), within["true_event"].sum())


def test_a_line_at_a_signal_lies_where_the_cut_off_of_that_value_does():
    ax = plots.signal_histogram(plots.signal_counts(RUN.records.query("gene == 'blaKPC'")), CUTOFFS, "PCN").axes[0]
    assert ax.get_xscale() == "asinh"
    (cutoff,) = ax.collections[2].get_segments()
    assert cutoff[0, 0] == ax.axvline(0.3).get_xdata()[0]


def test_a_bin_at_zero_can_be_seen_however_far_the_cut_off_is():
    records = pd.DataFrame({"gene": "blaKPC", "true_event": 0, "signal": [0, 0.001], "outcome": "TN"})
    figure = plots.signal_histogram(plots.signal_counts(records), CUTOFFS, "PCN")
    ax = figure.axes[0]
    figure.draw_without_rendering()
    (bar,) = ax.collections[1].get_paths()
    assert bar.get_extents(ax.transData).width > 0.01 * ax.bbox.width


def test_errors_are_divided_among_their_traits_and_an_unconfirmed_call_is_none():
    ax = plots.error_shares(EXPLANATIONS, ERRORS).axes[0]
    assert labels(ax.yaxis) == ["a", "a", "b"]
    parts = [(round(bar.get_center()[1]), bar.get_x(), bar.get_width()) for bar in ax.patches[3:]]
    np.testing.assert_allclose(sorted(parts), [(1, 0, 0.6), (1, 0.6, 0.2)])
    assert [text.get_text() for text in ax.texts] == [
        "a-4: 60",
        r"ST\$1: 20",
        "4 misses",
        "100 false calls",
        "1 no-call",
    ]


def test_the_genes_with_most_errors_are_picked_and_the_caption_says_so():
    metrics = pd.DataFrame({"gene": list("abcd"), "fn": [3, 0, 9, 1], "fp": [0, 50, 0, 0], "fpr": [0, np.nan, 0, 0]})
    assert plots.pick_genes(metrics, most=2) == (["a", "c"], " These are the 2 of 4 genes with the most errors.")
    assert plots.pick_genes(metrics) == (list("abcd"), "")


def test_a_long_name_loses_its_middle_unless_two_would_look_alike():
    assert plots.short_names(["experiment_32", "experiment_33"], most=9) == ["expe…t_32", "expe…t_33"]
    assert plots.short_names(["some_a_thing", "some_b_thing"], most=9) == ["some_a_thing", "some_b_thing"]
