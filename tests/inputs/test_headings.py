"""Columns whose values, and not their headings, show what they hold."""

import pandas as pd
import pytest

from evalkit import InputError
from tests.inputs.builders import assembly, converted, copies_of, write
from tests.studies import KPC, PLASMID, build

FOUR = "sample_id kpc|R1 1|R2 0|R3 1|R4 0"


def study_with(folder, metadata, files=None, **keys):
    files = {PLASMID: FOUR, "truth.tsv": FOUR, "meta.tsv": metadata} | (files or {})
    return build(folder, files, {"kpc": KPC}, **keys)


def sts_of(run):
    return run.records.set_index("sample_id")["st"].dropna().to_dict()


def test_metadata_is_keyed_by_the_column_that_matches(tmp_path):
    run = study_with(tmp_path, "lab ST seq ward|a 1 R1 x|b 2 R2 x|c 3 R3 y", by=["ward"]).run("T")
    assert sts_of(run) == {"R1": "ST1", "R2": "ST2", "R3": "ST3"}
    assert run.where(ward="x").metrics["n_eval"].tolist() == [2]


def test_bare_numbers_do_not_make_a_column_the_key(tmp_path):
    numbered = FOUR.replace("R", "")
    with pytest.raises(InputError, match="no header with a column sample_id"):
        sts_of(study_with(tmp_path, "lab ST|a 1|b 2|c 3", {PLASMID: numbered, "truth.tsv": numbered}).run("T"))


def test_biosamples_under_another_key_reveal_a_leak(tmp_path):
    lists = {"train.txt": "R1|R2", "hold.txt": "R3|R4"}
    keys = {"tiers": {"T": {"calls": "calls", "training": "train.txt"}}, "holdouts": {"h": {"samples": "hold.txt"}}}
    with pytest.raises(InputError, match="is not held out: 1 of its runs"):
        sts_of(study_with(tmp_path, "sample run_accession|SAMN1 R1|SAMN1 R3", lists, **keys).run("T", "h"))


@pytest.mark.parametrize(
    ("columns", "other"),
    [
        ({"ST": ["ST15 (klebsiella)", "ST15 (klebsiella)", "ST15 (CG15)", "ST15 (ecoli)"]}, "ST15 (ecoli)"),
        ({"ST": 15, "scheme": ["klebsiella"] * 3 + ["ecoli_achtman_4"]}, "ST15 (ecoli)"),
        (
            {"ST": ["15 (klebsiella)"] * 3 + ["15 (ecoli)"], "species": ["Klebsiella sp."] * 3 + ["Escherichia coli"]},
            "ST15 (Escherichia)",
        ),
    ],
)
def test_an_st_belongs_to_its_genus_or_else_to_its_scheme(tmp_path, columns, other):
    run = study_with(tmp_path, pd.DataFrame({"sample_id": ["R1", "R2", "R3", "R4"]} | columns)).run("T")
    assert sts_of(run) == {"R1": "ST15", "R2": "ST15", "R3": "ST15", "R4": other}
    assert sts_of(run.where(st=other)) == {"R4": other}
    assert len(sts_of(run.where(st=15))) == 3


def test_a_column_of_alleles_beside_the_counts_is_passed_over(tmp_path):
    path = write(tmp_path / "truth.csv", "Sample,KPC,blaKPC\nA,KPC-2,1\nB,-,0\n")
    assert copies_of("blaKPC", path) == {"A": 1, "B": 0}


@pytest.mark.parametrize(
    ("calls", "truth", "n_eval"),
    [("2 1 1", "TRUE TRUE FALSE", 3), ("TRUE TRUE FALSE", "2 1 1", 0), ("2 1 1", "2 TRUE TRUE", 1)],
)
def test_words_never_stand_for_a_number_of_copies(tmp_path, calls, truth, n_eval):
    files = {
        name: pd.DataFrame({"sample_id": ["A", "B", "C"], "blaSHV": cells.split(), "blaKPC": ["TRUE", "FALSE", "TRUE"]})
        for name, cells in (("calls.tsv", calls), ("truth.tsv", truth))
    }
    metrics = build(tmp_path, files, panel=None, tiers={"T": {"calls": "calls.tsv"}}).run("T").metrics.set_index("gene")
    assert metrics.loc["blaKPC", "mcc"] == 1
    assert pd.isna(metrics.loc["blaSHV", "mcc"])
    assert metrics["n_eval"].fillna(0)["blaSHV"] == n_eval


def test_kleborate_needs_only_the_columns_of_a_genes_own_class(tmp_path):
    panel = write(tmp_path / "panel.yaml", "genes: {sul1: {side: plasmid, mode: presence}}")
    path = write(tmp_path / "k.tsv", [assembly("A", Sul_acquired="sul1"), assembly("B", Sul_acquired="-")])
    assert converted(path, "--panel", panel)["sul1"].to_dict() == {"A": "1", "B": "0"}
