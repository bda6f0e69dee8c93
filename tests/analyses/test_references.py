"""Tables, read from files, against scikit-learn and plain loops."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

from tests.studies import KPC, SHV, build, cells, files_of, isolates, noisy, row_of, run_of

EVENT_FROM = {"shv": 2, "kpc": 1}
SIGNALS = {"shv": "crr_shv", "kpc": "pcn_kpc"}


@pytest.fixture(scope="module", params=[1, 2])
def case(request, tmp_path_factory):
    rows = noisy(300, sts=12, seed=request.param)
    return rows, run_of(tmp_path_factory.mktemp("noisy"), rows)


def labels(rows, gene):
    known = rows.dropna(subset=[f"true_{gene}", gene])
    return known[f"true_{gene}"] >= EVENT_FROM[gene], known[gene] >= EVENT_FROM[gene]


def check_scores(row, truth, call):
    tn, fp, fn, tp = sk.confusion_matrix(truth, call, labels=[False, True]).ravel()
    assert cells(row) == [tp, fp, fn, tn]
    expected = [
        sk.matthews_corrcoef(truth, call) if truth.nunique() == 2 else np.nan,
        1 - sk.recall_score(truth, call, zero_division=np.nan),
        sk.precision_score(truth, call, zero_division=np.nan),
    ]
    assert row[["mcc", "fnr", "ppv"]].tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("gene", EVENT_FROM)
def test_headline_and_groups(case, gene):
    rows, run = case
    row, (truth, call) = row_of(run.metrics, gene), labels(rows, gene)
    check_scores(row, truth, call)
    assert row["gt_miss"] == pytest.approx(rows[f"true_{gene}"].isna().mean())
    assert row["gt_miss"] + row["delta"] + row["n_eval"] / row["n"] == pytest.approx(1)
    wilson = stats.binomtest(row["fp"], row["fp"] + row["tn"]).proportion_ci(method="wilson")
    assert [row["fpr_low"], row["fpr_high"]] == pytest.approx(list(wilson))
    assert row["mcc_low_st"] <= row["mcc_low"] < row["mcc"] < row["mcc_high"] <= row["mcc_high_st"]
    wrong = run.discordant[run.discordant["gene"] == gene]
    assert wrong["sample_id"].tolist() == rows.loc[truth.index[truth != call], "sample_id"].tolist()
    for st, group in rows.groupby("ST"):
        check_scores(row_of(run.by_st, gene, st=st), *labels(group, gene))
    for species, group in rows.groupby("species"):
        check_scores(row_of(run.by_species, gene, species=species), *labels(group, gene))
    largest = rows["ST"].mode()[0]
    rest = row_of(run.without_largest_st, gene, subset=f"without {largest}")
    check_scores(rest, *labels(rows[rows["ST"] != largest], gene))


@pytest.mark.parametrize("gene", EVENT_FROM)
def test_ranking_sweep_and_percentiles(case, gene):
    rows, run = case
    known = rows.dropna(subset=[f"true_{gene}", SIGNALS[gene]])
    truth, signal = known[f"true_{gene}"] >= EVENT_FROM[gene], known[SIGNALS[gene]]
    auc, ks = sk.roc_auc_score(truth, signal), stats.ks_2samp(signal[truth], signal[~truth]).statistic
    assert row_of(run.ranking, gene)[["n", "roc_auc", "gini", "ks", "average_precision"]].tolist() == pytest.approx(
        [len(known), auc, 2 * auc - 1, ks, sk.average_precision_score(truth, signal)]
    )
    operating = row_of(run.sweep, gene, operating=True)
    # These calls were made at other cut-offs than the panel's.
    check_scores(operating, truth, signal >= {"shv": 1.5, "kpc": 0.4}[gene])
    failed = rows.loc[rows[gene].isna(), SIGNALS[gene]].dropna()
    assert row_of(run.signal_percentiles, gene, group="failed")["n":"p90"].tolist() == pytest.approx(
        [len(failed), *failed.quantile([0.1, 0.25, 0.5, 0.75, 0.9])]
    )


def test_copy_classes_and_averages(case):
    rows, run = case
    known = rows[["true_shv", "shv"]].dropna().clip(upper=2)
    matrix = run.chromosomal.copy_classes[["called_0", "called_1", "called_2_or_more"]]
    assert matrix.to_numpy().tolist() == sk.confusion_matrix(known["true_shv"], known["shv"], labels=[0, 1, 2]).tolist()
    pooled = [pd.concat(parts) for parts in zip(labels(rows, "shv"), labels(rows, "kpc"), strict=True)]
    assert run.panel_averages.set_index("average").loc["micro", "f1"] == pytest.approx(sk.f1_score(*pooled))


def test_clone_tests_are_one_family_of_fisher_tests(case):
    rows, run = case
    tests = run.clone_tests
    for test in tests.head(6).itertuples():
        truth, call = labels(rows, test.gene)
        wrong = (truth != call)[truth == (test.error == "miss")]
        inside = rows.loc[wrong.index, "ST"] == test.st
        table = [[sum(part), sum(~part)] for part in (wrong[inside], wrong[~inside])]
        assert test.p == pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue)
    assert tests["q"].tolist() == pytest.approx(stats.false_discovery_control(tests["p"]))
    assert run.plasmid.clone_tests["q"].tolist() == tests.loc[tests["gene"] == "kpc", "q"].tolist()


def test_a_deletion_ranks_the_weakest_signal_first(tmp_path):
    rows = noisy().dropna(subset=["true_kpc", "pcn_kpc"])
    run = run_of(tmp_path, rows, {"kpc": KPC | {"mode": "del"}})
    lost = rows["true_kpc"] == 0
    assert row_of(run.ranking)["average_precision"] == pytest.approx(sk.average_precision_score(lost, -rows["pcn_kpc"]))
    check_scores(row_of(run.sweep, operating=True), lost, rows["pcn_kpc"] <= 0.3)
    assert run.bands["signal_from"].is_monotonic_increasing
    proposal = row_of(run.proposals)
    assert 0 < (rows.loc[lost, "pcn_kpc"] > proposal["proposed"]).mean() <= 0.05


def test_a_deleted_family_takes_the_lowest_signal_for_its_calls_and_its_curves(tmp_path):
    rows = isolates().drop(columns=["kpc", "pcn_kpc"])
    for allele, parity in (("kpc-2", 0), ("kpc-3", 1)):
        lost = (rows["true_kpc"] == 0) & (rows.index % 2 == parity)
        rows[allele], rows[f"pcn_{allele}"] = 1 - lost, np.where(lost, 0.01, 2)
    run = run_of(tmp_path, rows, {"kpc": KPC | {"mode": "del"}})
    assert (row_of(run.metrics)["mcc"], row_of(run.ranking)["roc_auc"]) == (1, 1)


def test_segment_diagnostics_against_a_loop(tmp_path):
    rng, rows = np.random.default_rng(3), isolates(40)
    # The last five samples of the cohort have no segments, and X1 is not in the cohort.
    segments = [
        (sample, chrom, x0, 1 if rng.random() < 0.85 else rng.integers(4))
        for sample in [*rows["sample_id"][:35], "X1"]
        for chrom in ("chr", "p1")
        for x0 in rng.choice(2000, rng.integers(1, 8), replace=False)
    ]
    transitions, has_other_state = [], []
    for sample in rows["sample_id"][:35]:
        own = sorted(segment[1:] for segment in segments if segment[0] == sample)
        transitions.append(sum(a[0] == b[0] and a[2] != b[2] for a, b in pairwise(own)))
        has_other_state.append(any(cn != 1 for *_, cn in own))
    table = pd.DataFrame(segments, columns=["sample_id", "chrom", "x0", "cn"]).sample(frac=1, random_state=0)
    run = build(tmp_path, files_of(rows) | {"calls/segments.parquet": table}, {"shv": SHV}).run("T")
    assert run.segments.iloc[0, :-1].tolist() == pytest.approx(
        [np.mean(has_other_state), 35, *np.percentile(transitions, [10, 25, 50, 75, 90])]
    )
    assert run.samples["transitions"].dropna().tolist() == transitions
    assert f"callability  {np.mean(has_other_state):.3f}\n" in run.summary()
