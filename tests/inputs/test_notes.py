"""Titles, comments and footnotes never become samples."""

import pytest

from evalkit import InputError
from evalkit.inputs.samples import read_list, read_metadata
from tests.inputs.builders import copies_of, write

TABLE = "sample_id\tblaKPC\tblaNDM\nERR1\t1\t0\nERR2\t\t\n"
RUNS = "ERR1\nSRR22\nERR3,ERR4\n"


@pytest.mark.parametrize("text", [f"Table_S1\t\t\n{TABLE}", f"{TABLE}# from the laboratory\t\t\n"])
def test_a_padded_title_or_comment_is_passed_over(tmp_path, text):
    assert copies_of("blaKPC", write(tmp_path / "t.tsv", text)) == {"ERR1": 1, "ERR2": None}


def test_a_padded_footnote_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 4: 'Exported on 3 May' looks like a footnote"):
        copies_of("blaKPC", write(tmp_path / "t.tsv", f"{TABLE}Exported on 3 May\t\t\nPage 1\t\t\n"))


def test_names_with_spaces_are_no_footnote(tmp_path):
    assert copies_of("blaKPC", write(tmp_path / "t.tsv", TABLE.replace("ERR", "Kp "))) == {"Kp 1": 1, "Kp 2": None}


@pytest.mark.parametrize("heading", ["V1", "0", "Holdout_2024"])
def test_a_heading_on_a_bare_list_is_refused(tmp_path, heading):
    assert len(read_list(write(tmp_path / "plain.txt", RUNS)).rows) == 4
    with pytest.raises(InputError, match=f"line 1.*'{heading}' looks like a title or a heading"):
        read_list(write(tmp_path / "headed.txt", f"{heading}\n{RUNS}"))


@pytest.mark.parametrize(
    "text", [f"sample_id\n{RUNS}ATCC 13883\n", f"NCTC9633\n{RUNS}", "SAMD1\nSAMEA2\nSAMEA3\nSAMN4\nSAMN5"]
)
def test_an_odd_sample_is_no_heading_or_footnote(tmp_path, text):
    assert len(read_list(write(tmp_path / "list.txt", text)).rows) == 5


@pytest.mark.parametrize(
    ("text", "key"), [("strain,ST,run\nKp1,7,MiSeq3\n", "Kp1"), ("Run,BioSample,strain\nERR1,SAMN1,Kp1\n", "ERR1")]
)
def test_a_column_run_is_a_batch_or_an_accession(tmp_path, text, key):
    assert read_metadata(write(tmp_path / "meta.csv", text)).rows["sample_id"].tolist() == [key]
