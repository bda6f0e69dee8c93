import pandas as pd

import evalkit
from evalkit.report import display
from evalkit.wording import number


def test_a_note_names_the_tiers_that_it_holds_for():
    table = pd.DataFrame({"gene": list("aabb"), "tier": ["5K", "10K"] * 2, "note": ["idle", "", "bare", "bare"]})
    assert display.notes(table) == "for a, idle at 5K; for b, bare"
    assert display.notes(table.drop(columns="tier")) == "for a, idle (in some cases); for b, bare"


def test_a_column_of_perfect_scores_keeps_its_decimals_and_counts_get_none():
    shown = display.readable(pd.DataFrame({"call_rate_event": [1.0, 1.0], "fp": [0.0, None], "tn": [1200.0, 1.0]}))
    assert shown.to_numpy().tolist() == [["1.000", "0", "1,200"], ["1.000", "N/A", "1"]]


def test_a_wide_table_is_printed_in_parts_that_repeat_its_labels():
    genes = [f"gene_{i}" for i in range(70)]
    shown = display.readable(pd.DataFrame({"tier": ["5K", "10K"], **dict.fromkeys(genes, 0.5)}))
    parts = display.page_wide_parts(shown)
    assert [name for part in parts for name in part.columns[1:]] == genes
    assert all(part["Tier"].tolist() == ["5K", "10K"] for part in parts)
    assert all(sum(display.column_widths(part)) <= display.PAGE_WIDTH for part in parts)


def test_results_show_themselves_and_complete_with_tab():
    study = evalkit.load_study()
    run = study.run("0.6K", "phase1")
    assert number(run.metrics["mcc"][1]) in run._repr_html_()
    assert "phase1 (held out)" in study._repr_html_()
    assert {"metrics", "where", "with_threshold", "sample", "ranking"} <= set(dir(run))


def test_each_remark_of_a_note_is_said_once():
    table = pd.DataFrame({"gene": list("abc"), "note": ["one seed; idle; bare", "one seed", "one seed"]})
    assert display.notes(table) == "one seed; for a, idle, and bare"
