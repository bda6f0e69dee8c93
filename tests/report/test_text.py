import numpy as np
import pandas as pd
import pytest

import evalkit
from evalkit.analyses import sentences
from evalkit.report import display, manuscript
from evalkit.report.methods import methods
from evalkit.wording import number, percent, with_interval


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.996, "0.996"),
        (0.99996, ">0.9999"),
        (1.0, "1.00"),
        (0.0, "0.00"),
        (0.004, "0.004"),
        (-0.046, "−0.05"),
        (-0.9996, "−0.9996"),
        (1.002, "1.00"),
        (np.nan, "N/A"),
    ],
)
def test_rounding_never_makes_a_score_look_perfect(value, text):
    assert number(value) == text


def test_shares_and_intervals():
    assert [percent(share) for share in (0.996, 0.9999, 1, 0.061, 0.5)] == ["99.6%", ">99.9%", "100%", "6.1%", "50%"]
    assert with_interval(0.998, 0.9912, 0.9996) == "0.998 (0.991–0.9996)"
    assert with_interval(0.1, -0.05, 0.3) == "0.10 (−0.05 to 0.30)"


def test_manuscript_tables_escape_text_and_italicise_genes():
    shown = display.readable(pd.DataFrame({"gene": ["g_1"], "tier": ["5% & $x|<b>"], "mcc": [-0.5], "n": [1200]}))
    assert (
        r"\textit{g\_1} & 5\% \& \$x\textbar{}\textless{}b\textgreater{} & $-$0.50 & 1,200 \\"
        in manuscript.to_latex(shown, "", ["g_1"])
    )
    assert r"| *g\_1* | 5% \& \$x\|\<b\> | −0.50 | 1,200 |" in manuscript.to_markdown(shown, "", ["g_1"])


def test_the_headline_sentence_names_the_extremes():
    metrics = pd.DataFrame({"gene": list("abc"), "mcc": [0.9, 0.5, np.nan], "fnr": [0.25, 0.1, np.nan]})
    assert sentences.headline(metrics.assign(tp=[3, 9, 0], fn=[1, 1, 0])) == (
        "MCC ranges from 0.50 (b) to 0.90 (a). At worst, for a, the caller misses 1 of 4 true events (25%). "
        "MCC is undefined for c."
    )


def test_a_share_rounds_alike_as_a_number_and_as_a_percentage():
    assert all(percent(k / 200) == f"{number(k / 200)[2:]}%" for k in range(21, 197))


def test_a_note_names_the_tiers_that_it_holds_for():
    table = pd.DataFrame({"gene": list("aabb"), "tier": ["5K", "10K"] * 2, "note": ["idle", "", "bare", "bare"]})
    assert display.notes(table) == "for a, idle at 5K; for b, bare"


def test_the_copy_error_sentence_owns_up_to_a_better_baseline():
    predictors = ["rescaled, held-out", "one copy"] * 2
    table = pd.DataFrame({"gene": list("aabb"), "predictor": predictors, "mae": [0.2, 0.1, 0.2, 0.9]})
    assert sentences.copy_error(table.assign(factor=1.0, r_squared=0.5)).endswith(
        "For a, a constant that ignores the signal has an MAE no larger."
    )


def test_more_data_is_judged_on_the_largest_against_the_smallest():
    rows = [("1", "2", "worse", -0.1), ("2", "3", "not comparable", 0.9), ("1", "3", "better", 0.2)]
    table = pd.DataFrame(rows, columns=["tier_a", "tier_b", "verdict", "mcc_diff"])
    text = sentences.more_data(table.assign(cohort="h", gene="g", n_lost=0, mcc_diff_low=0.1, mcc_diff_high=0.3))
    assert text.startswith(
        "From 1 to 3, paired on holdout h: MCC is higher for g. The largest gain is 0.20 (0.10–0.30)"
    )


def test_the_methods_state_only_what_ran(example):
    def paragraph():
        study = evalkit.load_study(example)
        cohorts = {name: list(study.cohorts_on(name).values()) for name in study.runs}
        return methods(cohorts, study.metrics, study.comparisons)

    claims = ["Kleborate", "conformal", "none was on a training list", "paired difference"]
    assert all(claim in paragraph() for claim in claims)
    example.write_text(
        "truth: {amrfinder: amrfinder_gt.tsv}\nmetadata: metadata.tsv\nseed: 7\ntiers: {A: {calls: results/0.3k}}"
    )
    assert not any(claim in paragraph() for claim in claims)
    assert "seed 7" in paragraph()
    assert "only the presence of blaSHV" in paragraph()


def test_results_show_themselves_and_complete_with_tab():
    study = evalkit.load_study()
    run = study.run("0.6K", "phase1")
    assert number(run.metrics["mcc"][1]) in run._repr_html_()
    assert "phase1 (held out)" in study._repr_html_()
    assert {"metrics", "where", "with_threshold", "sample", "ranking"} <= set(dir(run))


def test_a_rounding_error_does_not_keep_a_score_from_1():
    assert number(sum([0.1] * 10)) == number(1 - 2e-16) == "1.00"
    assert number(1 - 1e-7) == ">0.9999"
