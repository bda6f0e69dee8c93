"""Counts on real files, which are kept beside the repository and not in it."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from evalkit.inputs.genotypes import read_genotypes
from tests.inputs.builders import GENES, PANEL, command, copies_of

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
EUSCAPE = DATA / "native" / "euscape_kleborate_v3.1.3.tsv.gz"
DASSIM = DATA / "native" / "dassim_klebsiella_amrfinder_v4.0.23.tsv.gz"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is not in ../shared/data")


@pytest.mark.parametrize(
    ("path", "n", "expected"),
    [
        (EUSCAPE, 1490, "1434/0/47 263/0/0 622/2/24 71/0/1 291/2/5 215/0/0 410/0/122"),
        (DASSIM, 257, "227/0/12 0/0/0 202/0/1 0/0/0 87/0/0 0/0/0 110/0/1"),
    ],
    ids=["euscape", "dassim"],
)
def test_carriers_with_two_copies_and_unknown(path, n, expected):
    counts = read_genotypes((path,), PANEL).rows[GENES]
    assert len(counts) == n
    assert " ".join(f"{(c >= 1).sum()}/{(c >= 2).sum()}/{c.isna().sum()}" for _, c in counts.items()) == expected


def test_three_qnrb_carriers_are_spelt_with_a_capital():
    lines = gzip.decompress(EUSCAPE.read_bytes()).decode().splitlines()
    capital = {line.split("\t")[0] for line in lines if "QnrB76^" in line}
    carriers = {sample for sample, count in copies_of("qnrB1", EUSCAPE).items() if count}
    assert (len(capital), len(carriers), len(carriers - capital)) == (3, 291, 288)


def test_a_real_file_without_hits_is_a_negative_sample():
    assert copies_of("blaKPC", DATA / "native" / "amrfinder_no_hits.tsv") == {"amrfinder_no_hits": 0}


def test_another_organism_is_called_from_its_signal(tmp_path):
    calls, truth = DATA / "cnvrock" / "abaumannii", DATA / "cnvrock" / "abaumannii" / "amrfinder_gt.tsv"
    result = command("summary", "--calls", calls, "--truth", truth, "--panel", "abaumannii", "--out", tmp_path)
    assert result.exit_code == 0
    rows = pd.read_csv(calls / "gene_calls.tsv", sep="\t").merge(pd.read_csv(truth, sep="\t"), on="sample_id")
    rows = rows[rows["blaOXA-23_x"] != -1]
    called, true = rows["crr_blaOXA-23"] >= 0.2, rows["blaOXA-23_y"] >= 1
    expected = [(called & true).sum(), (called & ~true).sum(), (~called & true).sum(), (~called & ~true).sum()]
    metrics = pd.read_csv(next(tmp_path.rglob("metrics.tsv")), sep="\t", index_col="gene")
    assert metrics.loc["blaOXA-23", ["tp", "fp", "fn", "tn"]].tolist() == expected
    assert min(expected[0], expected[3]) > 0


def test_ebis_table_is_scored_against_kleborates_as_they_are(tmp_path):
    ebi = DATA / "native" / "euscape_ebi_amrfinder.tsv.gz"
    options = ["--metadata", DATA / "native" / "euscape_metadata.tsv", "--by", "country", "--out", tmp_path]
    assert command("summary", "--calls", ebi, "--truth", EUSCAPE, *options).exit_code == 0
    hits, assemblies = pd.read_csv(ebi, sep="\t"), pd.read_csv(EUSCAPE, sep="\t", index_col="strain")
    carriers = hits.loc[hits["amr_element_symbol"].str.startswith("blaKPC"), "BioSample_ID"]
    true = assemblies.filter(like="Bla_").apply(lambda column: column.str.contains("KPC")).any(axis=1)
    called = assemblies.index.isin(carriers)
    expected = [(called & true).sum(), (called & ~true).sum(), (~called & true).sum(), (~called & ~true).sum()]
    metrics = pd.read_csv(tmp_path / "tables" / "metrics.tsv", sep="\t", index_col="gene")
    assert metrics.loc["blaKPC", ["tp", "fp", "fn", "tn"]].tolist() == expected
