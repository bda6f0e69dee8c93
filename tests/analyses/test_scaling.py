"""Planted answers about training size, seeds and other callers."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import metrics as sk

import evalkit
from evalkit.paper.methods import methods
from tests.studies import KPC, build, call_files, files_of, findings_of, isolates, row_of

N = 3000
EVERYONE = isolates(N + 1000, sts=150)
ROWS, TRAINING = EVERYONE[:N], EVERYONE[N:]
NUMBER = ROWS["ST"].str[2:].astype(int)


def wrong(share, seed=0, among=True):
    """Calls of kpc with errors at random. With one seed, a smaller share has a subset of the errors."""
    flipped = (np.random.default_rng(seed).random(N) < share) & among
    return ROWS.assign(kpc=ROWS["kpc"].where(~flipped, 1 - ROWS["kpc"]))


def study_of(folder, tiers, callers=None, training=TRAINING, rows=ROWS, **keys):
    """`tiers` and `callers` give each model's held-out calls: a table, or a list of them for seeds."""
    files = {name: table for name, table in files_of(pd.concat([rows, training])).items() if "/" not in name}
    files |= call_files(training, "own") | {"training.tsv": training[["sample_id"]]}
    held_out = {}
    for name, seeds in (tiers | (callers or {})).items():
        seeds = seeds if isinstance(seeds, list) else [seeds]
        held_out[name] = [f"{name}_{number}" for number in range(len(seeds))]
        for path, calls in zip(held_out[name], seeds, strict=True):
            files |= call_files(calls, path)
    models = {name: {"calls": "own", "training": "training.tsv", "size": 1000 * 2**i} for i, name in enumerate(tiers)}
    rivals = {name: {"calls": "own", "trained": False} for name in callers or {}}
    return build(folder, files, {"kpc": KPC}, tiers=models, callers=rivals, holdouts={"h": {"calls": held_out}}, **keys)


@pytest.mark.parametrize(
    ("errors", "verdict", "tier"),
    [
        ((0.1, 0.021, 0.02), "plateau", "B"),
        ((0.02, 0.02, 0.02), "plateau", "A"),
        ((0.2, 0.1, 0.02), "still improving", None),
    ],
)
def test_the_plateau(tmp_path, errors, verdict, tier):
    study = study_of(tmp_path, {name: wrong(share) for name, share in zip("ABC", errors, strict=True)})
    row = row_of(study.plateau)
    assert row["verdict"] == verdict and not row["any_step_worse"]
    assert (row["plateau_tier"] == tier) if tier else pd.isna(row["plateau_tier"])
    last_step = row_of(study.comparisons, tier_a="B", tier_b="C")
    assert row["next_doubling_at_most"] == pytest.approx(min(last_step["mcc_diff_high"], 1 - last_step["mcc_b"]))
    assert ("less than 0.02" in study.sentence("plateau")) == (verdict == "plateau")
    assert "one seed on each side" in study.sentence("plateau")


def test_no_difference_found_is_not_a_plateau(tmp_path):
    tiers = {"A": wrong(0.15, 1), "B": wrong(0.15, 2)}
    study = study_of(tmp_path / "a", tiers)
    assert row_of(study.comparisons)["verdict"] == "no difference found"
    assert row_of(study.plateau)["verdict"] == "unresolved"
    assert row_of(study_of(tmp_path / "b", tiers, plateau_margin=0.1).plateau)["verdict"] == "plateau"


@pytest.mark.parametrize(("shares", "limit"), [((0.15, 0.15, 0.15), "isolates"), ((0.1, 0.15, 0.2), "seeds")])
def test_an_unresolved_plateau_says_what_would_resolve_it(tmp_path, shares, limit):
    study = study_of(tmp_path, {name: [wrong(share, seed) for share in shares] for seed, name in enumerate("AB")})
    row, step = row_of(study.plateau), row_of(study.comparisons)
    gain, half = step["mcc_diff"], step["mcc_diff"] - step["mcc_diff_low"]
    assert row[["verdict", "limited_by"]].tolist() == ["unresolved", limit]
    assert row["times_more"] == pytest.approx((half / max(0.02 - gain, gain)) ** 2)
    said = re.search(
        rf"For kpc, telling .* takes more {limit} .* about ([\d.]+) times as many", study.sentence("plateau")
    )
    assert float(said[1]) == pytest.approx(row["times_more"], rel=0.05)


def test_a_small_holdout_without_an_error_is_no_plateau(tmp_path):
    study = study_of(tmp_path, {"A": ROWS[:30], "B": ROWS[:30]}, rows=ROWS[:30])
    assert row_of(study.plateau)[["verdict", "limited_by"]].tolist() == ["unresolved", "isolates"]


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_training_size_gets_the_credit_only_with_seeds(tmp_path, n_seeds):
    shares = {"A": 0.2, "B": 0.02}
    study = study_of(tmp_path, {name: [wrong(shares[name], seed) for seed in range(n_seeds)] for name in shares})
    assert row_of(study.plateau)["verdict"] == "still improving" and pd.isna(row_of(study.plateau)["times_more"])
    gains, plateau = (study.sentences(name)["h"] for name in ("comparisons", "plateau"))
    about_two_models = [
        *("about these two models" in row_of(table)["note"] for table in (study.plateau, study.comparisons)),
        "For kpc, the B model is better." in gains,
        "The B model has a higher MCC than the A model for kpc." in plateau,
        "The last step in size still improves the MCC of kpc." not in plateau,
        "second seed" in findings_of(study).get("one_seed", ""),
    ]
    assert about_two_models == [n_seeds == 1] * 6
    assert f"gain in MCC is {row_of(study.comparisons)['mcc_diff']:.3f} (" in gains[-1]


def test_the_sentences_name_each_gene_under_its_verdict():
    study = evalkit.load_study()
    sentences = study.sentences("comparisons")["phase1"]
    assert study.sentence("comparisons") == " ".join(sentences)
    words = {"better": "is better", "worse": "is worse", "no difference found": "No difference was found"}
    words |= {"identical": "are identical", "trade-off": "a trade-off", "undefined": "can be estimated"}
    rows = study.comparisons.query("kind == 'tier'")
    for verdict, phrase in words.items():
        named = {gene for gene in rows["gene"] for text in sentences if phrase in text and gene in text}
        assert named == set(rows.loc[rows["verdict"] == verdict, "gene"])


def test_a_gain_in_call_rate_is_a_gain(tmp_path):
    study = study_of(tmp_path, {"A": ROWS.assign(kpc=ROWS["kpc"].where(ROWS.index < 0.43 * N, -1)), "B": ROWS})
    assert row_of(study.plateau)["verdict"] == "still improving"
    assert "call rate rises from 0.430 to 1.000 for kpc" in study.sentence("plateau")
    assert "The B model has a higher call rate than the A model for kpc" in study.sentence("plateau")
    assert "identical" not in study.sentence("comparisons") and "call rate rises" in study.sentence("comparisons")


def test_a_gain_in_call_rate_shows_even_where_the_truth_gives_no_mcc(tmp_path):
    normal = ROWS.assign(true_kpc=0, kpc=ROWS.index % 2)
    patchy = normal.assign(kpc=normal["kpc"].where(ROWS.index < N / 2, -1))
    study = study_of(tmp_path, {"A": patchy, "B": normal}, rows=normal)
    assert row_of(study.plateau)["verdict"] == "still improving"


def test_a_fall_in_call_rate_is_a_worse_step(tmp_path):
    study = study_of(tmp_path, {"A": ROWS, "B": ROWS.assign(kpc=ROWS["kpc"].where(ROWS.index < N / 2, -1))})
    assert row_of(study.plateau)["any_step_worse"]
    assert "call_rate_falls" in findings_of(study)


def test_a_worse_step_is_reported(tmp_path):
    study = study_of(tmp_path, {"A": wrong(0.02), "B": wrong(0.2), "C": wrong(0.02)})
    assert row_of(study.plateau)["any_step_worse"]
    assert "For kpc, B is worse than A (MCC 0.9" in study.sentence("plateau")
    assert "a plateau" not in study.sentence("plateau")
    assert "A to B on h" in findings_of(study)["larger_tier_worse"]


def test_tiers_that_are_not_comparable_have_no_plateau_and_no_line(tmp_path):
    study = study_of(tmp_path, {"A": ROWS.assign(kpc=0), "B": ROWS, "C": ROWS.assign(**{"kpc-3": 0})})
    assert row_of(study.plateau)["verdict"] == "unresolved"
    assert not study.scaling.query("cohort == 'h'")["joins_previous"].any()
    assert study.scaling.query("cohort == 'all'")["joins_previous"].tolist() == [False, True, True]


def test_a_tier_without_calls_on_the_holdout_is_not_spoken_for(tmp_path):
    study_of(tmp_path, {"A": ROWS, "B": ROWS, "C": ROWS})
    file = yaml.safe_load((tmp_path / "study.yaml").read_text())
    del file["holdouts"]["h"]["calls"]["C"]
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(file))
    study = evalkit.load_study(tmp_path / "study.yaml")
    assert "the B model adds" in study.sentence("plateau")
    assert "h has no calls from C" in findings_of(study)["not_on_holdout"]


def test_seeds(tmp_path):
    seeds = [wrong(share, seed) for seed, share in enumerate((0.02, 0.05, 0.11))]
    study = study_of(tmp_path, {"A": wrong(0.1, 9), "B": seeds})
    scores = [sk.matthews_corrcoef(ROWS["true_kpc"], rows["kpc"]) for rows in seeds]
    row = row_of(study.seeds, cohort="h", tier="B")
    assert row[["n_seeds", "mcc_mean", "mcc_sd"]].tolist() == pytest.approx(
        [3, np.mean(scores), np.std(scores, ddof=1)]
    )
    assert row_of(study.run("B", "h").metrics)["mcc"] == pytest.approx(scores[0])
    curve = row_of(study.scaling, cohort="h", tier="B")
    assert curve["mcc_low"] < curve["mcc_min"] == pytest.approx(min(scores))
    assert row_of(study.comparisons)["verdict"] == "no difference found"
    assert "Satterthwaite" in methods(study)


def test_the_long_tail(tmp_path):
    # ST1 to ST50 are common in training, ST51 to ST100 rare, and the rest unseen.
    lineages = [*np.repeat(np.arange(1, 51), 19), *range(51, 101)]
    training = TRAINING.assign(ST=[f"ST{number}" for number in lineages])
    study = study_of(tmp_path, {"A": wrong(0.2, among=NUMBER > 50), "B": ROWS}, training=training)
    groups = {"unseen": NUMBER > 100, "rare": NUMBER.between(51, 100), "common": NUMBER <= 50}
    for group, keep in groups.items():
        before = sk.matthews_corrcoef(ROWS["true_kpc"][keep], wrong(0.2, among=NUMBER > 50)["kpc"][keep])
        assert row_of(study.long_tail, group=group)[["n", "mcc_diff"]].tolist() == pytest.approx(
            [keep.sum(), 1 - before]
        )
    assert row_of(study.long_tail, group="rare")["vs_common_low"] > 0
    assert row_of(study.long_tail, group="unseen")["vs_common_low"] > 0


def test_a_caller_meets_the_largest_tier_and_changes_no_other_pair(tmp_path):
    tiers, rival = {"A": wrong(0.2), "B": wrong(0.1)}, {"rival": ROWS.assign(kpc=0)}
    patchy = {"patchy": ROWS.assign(kpc=ROWS["kpc"].where(ROWS.index % 2 == 0, -1))}
    two, three = study_of(tmp_path / "a", tiers, rival), study_of(tmp_path / "b", tiers, rival | patchy)
    pd.testing.assert_frame_equal(three.comparisons[:2], two.comparisons)
    assert three.comparisons[["tier_a", "tier_b", "verdict"]].to_numpy().tolist() == [
        ["A", "B", "better"],
        ["B", "rival", "trade-off"],
        ["B", "patchy", "trade-off"],
    ]
    assert (three.lead.about.tier, three.lead.about.standing) == ("B", "held out")
    assert three.tiers["tier"].tolist() == three.scaling["tier"].unique().tolist() == ["A", "B"]
    assert list(findings_of(three)) == ["one_seed"]


def test_agreement(tmp_path):
    tier, rival = wrong(0.1, 1), wrong(0.2, 2)
    table = study_of(tmp_path, {"A": tier}, {"rival": rival}).agreement
    labels = {"truth": ROWS["true_kpc"], "A": tier["kpc"], "rival": rival["kpc"]}
    assert len(table) == 3
    for row in table.itertuples():
        a, b = labels[row.source_a], labels[row.source_b]
        assert (row.agreement, row.kappa) == pytest.approx((sk.accuracy_score(a, b), sk.cohen_kappa_score(a, b)))


def test_one_tier_claims_nothing_about_size(tmp_path):
    study = build(tmp_path, files_of(ROWS))
    assert study.plateau.empty and study.long_tail.empty and study.comparisons.empty and study.agreement.empty
    assert "cannot be said" in study.sentence("plateau")
    assert not any(word in methods(study) for word in ("plateau", "paired", "two-phase", "simulated"))
