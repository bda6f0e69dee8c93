"""The evaluation of the demo's data finds each answer that the simulator planted."""

import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef, precision_score, recall_score

import evalkit
from evalkit.simulate.study import DEMO_TIERS, Simulation, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return evalkit.load_study(write_study(tmp_path_factory.mktemp("demo"), DEMO_TIERS))


@pytest.mark.parametrize(
    ("gene", "error", "trait", "value"),
    [
        ("blaOXA-48", "miss", "true allele", "blaOXA-232"),
        ("qnrB1", "false call", "carries", "qnrS1"),
        ("blaNDM", "miss", "other genes missed", None),
        ("blaCTX-M", "miss", "lineage", "ST307"),
    ],
)
def test_each_planted_cause_of_errors_is_named(study, gene, error, trait, value):
    found = study.lead.explanations.query("gene == @gene and error == @error and trait == @trait")
    assert len(found) and value in (None, found["value"].iloc[0])


def test_the_planted_cutoff_is_advised_against_and_sound_ones_are_not(study):
    advised = study.lead.cutoffs.set_index("gene")["advised"]
    assert advised["aac6-Ib-cr"]
    assert not advised[["blaKPC", "blaNDM", "qnrB1", "blaOXA-48"]].any()


def test_one_gene_plateaus_and_another_keeps_improving(study):
    plateau = study.plateau.set_index("gene")
    assert plateau.loc["blaKPC", "verdict"] == "plateau"
    assert plateau.loc["blaCTX-M", "verdict"] == "still improving"
    assert plateau.loc["blaKPC", "next_doubling_at_most"] < 0.02 < plateau.loc["blaCTX-M", "next_doubling_at_most"]


def test_the_gain_in_call_rate_is_found(study):
    rates = study.plateau.set_index("gene").loc["blaSHV", ["call_rate_smallest", "call_rate_largest"]]
    assert rates.tolist() == pytest.approx([0.44, 0.97], abs=0.02)


def test_rare_lineages_gain_more_than_common_ones(study):
    gains = study.long_tail.query("gene == 'aac6-Ib-cr'").set_index("group")
    assert gains.loc[["unseen", "rare"], "mcc_diff_low"].min() > gains.loc["common", "mcc_diff_high"]


def test_the_seeds_of_a_tier_differ_a_little(study):
    seeds = study.seeds.query("cohort == 'phase1' and gene == 'blaCTX-M'").set_index("tier")
    seeds = seeds.loc[["5K", "10K", "20K", "40K"]]
    assert seeds["n_seeds"].eq(3).all()
    assert seeds["mcc_sd"].between(0.0005, 0.05).all()


def test_seeds_fail_on_the_same_samples_so_that_a_pair_keeps_its_calls(study):
    pair = study.comparisons.query("gene == 'blaSHV' and tier_a == '5K' and tier_b == '40K'")
    assert pair["n"].item() == pytest.approx(0.44 * 0.97 * 4800, rel=0.05)


def test_the_rival_trades_misses_for_false_calls(study):
    rival = study.comparisons.query("kind == 'caller'").set_index("gene")
    assert rival.loc["blaNDM", "verdict"] == "trade-off"
    assert rival.loc["blaKPC", "verdict"] == "worse"


def test_shallow_isolates_are_missed_more_often(study):
    quartiles = study.lead.by("depth").query("gene == 'blaCTX-M'")
    assert len(quartiles) == 4
    assert quartiles["fnr_low"].iloc[0] > quartiles["fnr_high"].iloc[-1]


def test_most_false_amplifications_are_real_and_no_false_plasmid_call_is(study):
    false_positives = study.lead.verification.query("outcome == 'FP'").set_index("gene")
    measured, real = false_positives["n_measured"], false_positives["n_measured_event"]
    assert measured["blaSHV"] >= 20
    assert real["blaSHV"] / measured["blaSHV"] == pytest.approx(0.75, abs=0.2)
    assert measured["blaCTX-M"] > 0 == real["blaCTX-M"]


def test_the_corrected_limits_hold_the_real_scores_and_not_the_assemblys(study):
    real_copies = Simulation(DEMO_TIERS).real_copies.set_index("sample_id")["blaSHV"]
    records = study.lead.records.query("gene == 'blaSHV' and outcome in ['TP', 'FP', 'FN', 'TN']")
    real, called = real_copies[records["sample_id"]] >= 1.75, records["call"] >= 2
    scores = pd.Series(
        {
            "mcc": matthews_corrcoef(real, called),
            "fnr": 1 - recall_score(real, called),
            "ppv": precision_score(real, called),
        }
    )
    corrected = study.lead.corrected.set_index("gene").loc["blaSHV"]
    for score, value in scores.items():
        assert corrected[f"{score}_low"] <= value <= corrected[f"{score}_high"], score
    assert study.lead.metrics.set_index("gene").loc["blaSHV", "ppv"] < corrected["ppv_low"]
