from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest

import evalkit
from evalkit import plots
from evalkit.plots import style

STUDY = evalkit.load_study()
RUN = STUDY.lead
TABLES = {
    "composition": ["composition"],
    "conformal_coverage": ["conformal_by_st"],
    "confusion": ["confusion"],
    "copy_agreement": ["copy_predictions", "copy_error"],
    "flow": ["flow"],
    "forest": ["metrics"],
    "funnel": ["clone_tests"],
    "gains_and_bands": ["gains", "bands"],
    "members": ["members"],
    "ppv_by_prevalence": ["ppv_by_prevalence"],
    "prevalence": ["prevalence"],
    "reliability": ["reliability"],
    "residuals": ["copy_predictions"],
    "roc_and_precision_recall": ["curves", "ranking"],
    "signal_histogram": ["signal_histogram"],
    "signal_percentiles": ["signal_percentiles"],
    "source_agreement": ["source_matrix"],
    "largest_sts": ["largest_sts"],
    "subsets": ["seen_and_unseen"],
    "sweep": ["sweep"],
    "transitions": ["transitions"],
}


def draw(name, run):
    if name == "scaling":
        return plots.scaling(STUDY.metrics.query("cohort == 'phase1'"))
    if name == "differences":
        return plots.differences(STUDY.comparisons)
    return getattr(plots, name)(*(getattr(run, table) for table in TABLES[name]))


@pytest.mark.parametrize("name", plots.__all__)
def test_nothing_is_clipped_or_overlaps(name):
    settings = dict(mpl.rcParams)
    figures = [figure for run in (RUN, RUN.plasmid, RUN.chromosomal) if (figure := draw(name, run))]
    assert figures
    for figure in figures:
        style.stamp(figure, "Simulated data")
        style.as_png(figure)
        with style.house_style():
            parts = [
                *(ax.get_tightbbox() for ax in figure.axes),
                *(a.get_window_extent() for a in figure.legends + figure.texts),
            ]
        for box in parts:
            assert figure.bbox.padded(1).contains(box.x0, box.y0), box
            assert figure.bbox.padded(1).contains(box.x1, box.y1), box
        assert not [pair for pair in combinations(parts, 2) if pair[0].padded(-1).overlaps(pair[1])]
    assert dict(mpl.rcParams) == settings


def test_the_forest_draws_the_tables_values_and_a_gap_for_na():
    metrics = RUN.metrics.assign(mcc=RUN.metrics["mcc"].mask(RUN.metrics.index == 2))
    ax = plots.forest(metrics).axes[0]
    points = [line.get_xydata()[0] for line in ax.lines if line.get_marker() != "None"]
    np.testing.assert_array_equal(points, np.c_[metrics["mcc"], range(7)])
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("N/A", 2)]
    assert {label.get_style() for label in ax.get_yticklabels()} == {"italic"}


def test_a_gene_keeps_its_colour_whatever_else_is_drawn():
    def colours(figure):
        return {line.get_label(): line.get_color() for line in figure.legends[0].legend_handles}

    whole, plasmid = colours(draw("scaling", RUN)), colours(draw("residuals", RUN.plasmid))
    assert len(set(whole.values())) == 7
    assert plasmid.items() < whole.items()


def test_a_pdf_is_vector_and_leaves_the_figure_usable():
    figure = draw("forest", RUN)
    before, pdf = style.as_png(figure), style.as_pdf(figure)
    assert pdf.startswith(b"%PDF")
    assert b"/Subtype /Image" not in pdf
    assert style.as_png(figure) == before


def test_calls_that_the_truth_cannot_refute_are_not_drawn_as_wrong(example):
    example.write_text(
        "truth: {amrfinder: amrfinder_gt.tsv}\nmetadata: metadata.tsv\ntiers: {A: {calls: results/0.6k}}"
    )
    table = evalkit.load_study(example).run().chromosomal.largest_sts
    assert table["fp"].sum() > 0
    assert {text.get_text() for text in plots.largest_sts(table).axes[0].texts} == {"N/A"}
