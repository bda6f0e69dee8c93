"""Slices of two real CNVRock runs, against results that were worked out apart from this package."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics as sk

import evalkit
from evalkit.cli import main
from tests.studies import cells, findings_of, row_of

REAL = Path(__file__).resolve().parents[2].parent / "shared" / "data" / "cnvrock"
pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason="the real data is not in ../shared/data/cnvrock")


@pytest.fixture(scope="module")
def study():
    return evalkit.load_study(REAL / "study.yaml")


def blocks(tier):
    return (REAL / "expected" / f"{tier.lower()}_blocks.txt").read_text("utf-8")


@pytest.mark.parametrize("tier", ["5K", "10K"])
def test_metrics_and_fixed_blocks(study, tier, tmp_path):
    study.run(tier).save(tmp_path)
    expected = pd.read_csv(REAL / "expected" / f"{tier.lower()}_metrics.tsv", sep="\t")
    written = pd.read_csv(tmp_path / "tables" / "metrics.tsv", sep="\t")[expected.columns]
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=0, atol=1e-6)
    assert blocks(tier) in (tmp_path / "evaluation.txt").read_text("utf-8")


def test_summary_of_a_cnvrock_config():
    result = CliRunner().invoke(main, ["summary", str(REAL / "config.yaml")])
    assert result.exit_code == 0
    assert blocks("10K") in result.stdout


def test_findings(study):
    found = findings_of(study.run("5K"))
    assert "cannot evaluate blaSHV" in found["presence_only"]
    assert study.run("5K").findings.set_index("kind").loc["never_calls", "genes"] == "blaKPC, blaCTX-M, aac6-Ib-cr"
    assert found["no_truth"].startswith("70 of 200 samples have no truth")
    assert "blaCTX-M" in findings_of(study)["members_differ"]
    assert row_of(study.comparisons, "blaCTX-M")["verdict"] == "not comparable"


@pytest.mark.parametrize("tier", ["5K", "10K"])
def test_ranking(study, tier):
    calls = pd.read_csv(REAL / tier.lower() / "plasmid_gene_calls.tsv", sep="\t", index_col=0)
    truth = pd.read_csv(REAL / "amrfinder_gt_expansion.tsv", sep="\t", index_col=0)
    for gene, column, members in [
        ("blaNDM", "blaNDM", "blaNDM"),
        ("qnrB1", "qnrB", "qnrB"),
        ("blaOXA-48", "blaOXA-48-like", "blaOXA"),
    ]:
        both = pd.concat([truth[column] >= 1, calls.filter(like=f"pcn_{members}").max(axis=1)], axis=1, join="inner")
        event, signal = (values for _, values in both.dropna().items())
        assert row_of(study.run(tier).ranking, gene)[["n", "roc_auc", "average_precision"]].tolist() == pytest.approx(
            [len(event), sk.roc_auc_score(event, signal), sk.average_precision_score(event, signal)]
        )


def test_another_organism_is_called_from_its_signal(tmp_path):
    folder = REAL / "abaumannii"
    options = ["--calls", folder, "--truth", folder / "amrfinder_gt.tsv", "--panel", "abaumannii", "--out", tmp_path]
    assert CliRunner().invoke(main, ["summary", *map(str, options)]).exit_code == 0
    calls, truth = (
        pd.read_csv(folder / name, sep="\t", index_col=0) for name in ("gene_calls.tsv", "amrfinder_gt.tsv")
    )
    calls = calls[calls["blaOXA-23"] != -1]
    both = pd.concat([truth["blaOXA-23"], calls["crr_blaOXA-23"]], axis=1).dropna()
    tn, fp, fn, tp = sk.confusion_matrix(both["blaOXA-23"] >= 1, both["crr_blaOXA-23"] >= 0.2).ravel()
    assert cells(pd.read_csv(tmp_path / "tables" / "metrics.tsv", sep="\t").iloc[0]) == [tp, fp, fn, tn]
