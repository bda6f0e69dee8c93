"""What the notebooks' own cells draw and show."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalkit
from evalkit.plots import style
from tests import studies
from tests.notebooks.cells import cells_of, run_cells
from tests.plots.looking import assert_laid_out, labels

STUDY = evalkit.load_study()
RUN = STUDY.lead
LEAD = {"tier": "0.6K", "holdout": "phase1"}
NUMBERS = ["01", "02", "03", "04", "05", "06"]


def examples(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def with_table(monkeypatch, owner, **tables):
    for name, table in tables.items():
        monkeypatch.setattr(owner, name, property(lambda _, table=table: table.copy()))


@pytest.mark.parametrize("number", NUMBERS)
def test_every_figure_has_room_for_a_title_and_the_examples_can_be_pasted(number):
    pasted = [source for cell in cells_of(number) if cell.cell_type == "markdown" for source in examples(cell.source)]
    shown = run_cells(number, STUDY, then=pasted, **LEAD)
    assert shown.variables["study"] is None
    assert shown.figures
    for name, figure in shown.figures.items():
        if name != "plasmid_errors_by_species":  # which pandas lays out
            figure.suptitle("A title that crosses the middle")
            assert_laid_out(figure)


def test_the_manuals_examples_can_be_pasted_into_a_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pasted = examples((Path(__file__).parents[2] / "docs/notebooks.md").read_text("utf-8"))
    shown = run_cells("02", STUDY, [], then=pasted, **LEAD)
    assert [shown.variables[name] for name in ("study", "tier", "holdout", "out_dir")] == [None, "0.6K", "phase1", None]
    assert "mine_miss_signals" in shown.figures


def test_the_largest_sts_show_each_error_over_its_own_denominator(monkeypatch):
    table = pd.DataFrame(
        [("blaKPC", "ST2", 49, 51, 1), ("qnrB1", "ST1", 3, 0, 2), ("blaKPC", "ST1", 0, 0, 0)],
        columns=["gene", "st", "tp", "fp", "fn"],
    )
    flagged = pd.DataFrame({"gene": ["blaKPC"], "st": "ST2", "error": "false call"})
    with_table(monkeypatch, evalkit.Run, largest_sts=table, flagged=flagged)
    misses, false_calls = run_cells("04", STUDY, ["largest"], **LEAD).figures["largest_sts"].axes

    def cells(ax):
        places = [(*text.get_position(), text.get_text()) for text in ax.texts]
        return {(labels(ax.yaxis)[y], labels(false_calls.xaxis)[x]): text for x, y, text in places}

    assert cells(misses) == {("blaKPC", "ST2"): "1/50", ("qnrB1", "ST1"): "2/5"}
    assert cells(false_calls) == {("blaKPC", "ST2"): "51/100 *", ("qnrB1", "ST1"): "0/3"}


def test_the_table_of_sts_is_ordered_by_size_and_the_largest_is_explained():
    shown = run_cells("04", STUDY, ["without-largest"], tier="0.6K")
    sts = [row["ST"] for row in shown.rows("The scores of each ST")]
    sizes = STUDY.run("0.6K").samples["st"].value_counts()
    assert len(set(sts)) > 2
    assert sts == sorted(sts, key=lambda st: (-sizes[st], sts.index(st)))
    assert any("without those of the cohort's largest ST" in text for text in shown.texts)


def test_a_group_is_drawn_under_its_own_name_and_quartiles_are_explained():
    shown = run_cells("04", STUDY, ["groups"], **LEAD)
    table = RUN.by("country").dropna(subset="country")
    drawn = {line.get_label(): line.get_xdata() for line in shown.figures["by_country"].axes[1].lines}
    for country, rows in table.groupby("country"):
        np.testing.assert_array_equal(drawn[country], rows["fnr"])
    assert "Q1 to Q4 are the quarters" in shown.captions["by_depth"]
    assert "Q1" not in shown.captions["by_country"]


def test_scaling_joins_only_comparable_tiers_and_shows_the_seeds(monkeypatch):
    tiers = {"tier": ["experiment_31", "experiment_32", "experiment_33"], "size": [1, 2, 4], "n_seeds": 3}
    scores = {"mcc": [0.5, 0.6, 0.9], "mcc_min": [0.41, 0.52, 0.83], "mcc_max": [0.55, 0.65, 0.95]}
    table = pd.DataFrame(
        {"cohort": "phase1", "gene": "blaKPC", "joins_previous": [False, True, False], **tiers, **scores}
    )
    metrics = STUDY.metrics.query("gene == 'blaKPC'")
    with_table(monkeypatch, evalkit.Study, scaling=table[::-1].reindex(columns=STUDY.scaling.columns), metrics=metrics)
    shown = run_cells("05", STUDY, ["curves"])
    ax, *_, last = shown.figures["phase1_scaling"].axes
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [np.nan, 0.5, 0.6, np.nan, 0.9])
    seeds = np.concatenate(ax.collections[1].get_segments()).tolist()
    assert seeds == [[0, 0.41], [0, 0.55], [1, 0.52], [1, 0.65], [2, 0.83], [2, 0.95]]
    assert labels(last.xaxis) == tiers["tier"]
    assert "No line joins" in shown.captions["phase1_scaling"]


def test_rows_of_the_models_own_samples_are_called_in_sample():
    shown = run_cells("05", STUDY, ["tier-tables", "seeds", "agreement", "agreement-shares"])
    assert not any("all" in line.split("\t") for text in shown.texts for line in text.splitlines())
    assert any("by tier. Cohort all (in-sample)" in text for text in shown.texts)


def test_the_curves_enclose_the_areas_that_the_table_gives():
    left, right = run_cells("06", STUDY, ["ranking"], **LEAD).figures["curves"].axes
    ranking = RUN.ranking.set_index("gene")
    assert [line.get_label() for line in left.lines] == list(ranking.index)
    for roc, steps, row in zip(left.lines, right.lines, ranking.itertuples(), strict=True):
        assert np.trapezoid(roc.get_ydata(), roc.get_xdata()) == pytest.approx(row.roc_auc)
        assert -np.diff(steps.get_xdata()) @ steps.get_ydata()[:-1] == pytest.approx(row.average_precision)


def test_the_ppv_at_a_low_prevalence_has_its_interval():
    ax = run_cells("06", STUDY, ["prevalence"], **LEAD).figures["ppv_by_prevalence"].axes[0]
    rows = RUN.ppv_by_prevalence.query("prevalence == 0.002")
    interval, points = ax.lines[-2:]
    assert points.get_label() == "a prevalence of 0.2%"
    np.testing.assert_array_equal(points.get_xdata(), rows["ppv"])
    np.testing.assert_array_equal(interval.get_xdata()[::3], rows["ppv_low"])


def test_measurements_show_the_raw_signal_and_explain_both_cut_offs():
    shown = run_cells("02", STUDY, ["verification", "measurements"], **LEAD)
    rows = RUN.measurements.query("gene == 'blaSHV'").dropna(subset="signal")
    *points, vertical, horizontal = shown.figures["measurements"].axes[0].lines
    drawn = np.concatenate([line.get_xydata() for line in points])
    assert sorted(drawn.tolist()) == sorted(rows[["measured", "signal"]].to_numpy().tolist())
    assert (horizontal.get_ydata()[0], horizontal.get_linestyle()) == (rows["threshold"].iloc[0], "--")
    assert (vertical.get_xdata()[0], vertical.get_linestyle()) == (rows["measured_threshold"].iloc[0], ":")
    assert re.search("dashed line is the caller's cut-off.*dotted one divides", shown.captions["measurements"])


def test_unconfirmed_amplifications_are_never_shown_as_false_positives(tmp_path):
    calls = "sample_id shv crr_shv | " + " | ".join(f"R{i} {1 + (i < 7)} {1 + (i < 7) + i / 100}" for i in range(20))
    truth = "sample_id shv | " + " | ".join(f"R{i} 1" for i in range(20))
    measured = "sample_id shv | R0 2 | R1 1 | R9 1"
    files = {studies.CHROMOSOMAL: calls, "truth.tsv": truth, "measured.tsv": measured}
    results = studies.build(tmp_path, files, {"shv": studies.SHV})

    (counts,) = run_cells("01", results, ["scores"]).rows("The counts behind")
    assert (counts["FP"], counts["Unconfirmed"]) == ("N/A", "7")
    shown = run_cells("02", results)
    assert shown.rows("For each outcome")[0]["Unconfirmed"] == "1 of 2 (7)"
    assert not any("FP" in line.split("\t") for text in shown.texts for line in text.splitlines())
    legend = [text.get_text() for text in shown.figures["measurements"].legends[0].get_texts()]
    assert "unconfirmed" in legend
    assert "FP" not in legend


def test_many_genes_with_odd_names_are_drawn_and_captions_say_what_is_left_out(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"g{n}$x_{{$_{'long' * (n % 9)}" for n in range(14)]
    ids = {"sample_id": [f"R{i}" for i in range(120)]}
    truth = {name: rng.integers(2, size=120) for name in names}
    signals = {name: np.abs(copies + rng.normal(0, 0.3, 120)) for name, copies in truth.items()}
    calls = {name: 1 * (signal > 0.5) for name, signal in signals.items()}
    files = {
        studies.PLASMID: pd.DataFrame(ids | calls | {f"pcn_{name}": signal for name, signal in signals.items()}),
        "truth.tsv": pd.DataFrame(ids | truth),
        "meta.tsv": pd.DataFrame(
            ids | {"ST": [f"ST{i % 6}" for i in range(120)], "site": [f"${i % 10}^$" for i in range(120)]}
        ),
    }
    genes = {name: {"side": "plasmid", "mode": "presence", "threshold": 0.5} for name in names}
    results = studies.build(tmp_path, files, genes, by=["site"])
    captions = {}
    for number in ("03", "04", "06"):
        shown = run_cells(number, results)
        captions |= shown.captions
        for figure in shown.figures.values():
            assert_laid_out(figure)
            assert figure.get_figwidth() <= style.WIDTH
    for name in ("largest_sts", "by_site", "curves", "sweep"):
        assert "the 10 of 14 genes with the most errors" in captions[name]
    assert "Of 10 groups, the 8 largest" in captions["by_site"]


def test_an_st_that_a_trait_explains_is_listed_apart_from_the_flagged_ones(monkeypatch):
    tests = RUN.clone_tests.head(2).assign(st=["ST1", "ST2"], flagged=[True, False], explained_by=["", "carries x"])
    with_table(monkeypatch, evalkit.Run, clone_tests=tests, flagged=tests.head(1))
    shown = run_cells("04", STUDY, ["flagged"], **LEAD)
    assert [row["ST"] for row in shown.rows("Flagged STs")] == ["ST1"]
    assert [(row["ST"], row["Goes with"]) for row in shown.rows("STs with an excess")] == [("ST2", "carries x")]


def test_the_explanations_and_the_advised_cut_offs_are_drawn():
    ax = run_cells("03", STUDY, ["explanations"], **LEAD).figures["plasmid_explanations"].axes[0]
    shares = [bar.get_width() for bar in ax.patches[len(labels(ax.yaxis)) :]]
    assert sorted(shares) == pytest.approx(sorted(RUN.plasmid.explanations["share"]))

    ax = run_cells("06", STUDY, ["threshold"], **LEAD).figures["sweep"].axes[0]
    dashed = [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "--"]
    assert dashed == RUN.cutoffs.query("advised")["cutoff"].tolist() != []


def test_an_unresolved_plateau_says_what_would_resolve_it():
    rows = run_cells("05", STUDY, ["plateau-sentence"]).rows("What would resolve")
    unresolved = STUDY.plateau.dropna(subset="times_more")
    assert [row["Limited by"] for row in rows] == unresolved["limited_by"].tolist()
    assert [float(row["Times more"]) for row in rows] == pytest.approx(unresolved["times_more"].tolist(), abs=0.05)
