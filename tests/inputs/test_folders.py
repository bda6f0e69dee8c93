"""Folders of a genotyper's results: which files are samples, and what each is called."""

import pandas as pd
import pytest

from tests.inputs.builders import GENES, NO_HITS, assembly, command, converted, hit, write

CARRIER, OTHER = [hit("blaKPC-2")], [hit("fosA")]
WILD_TYPES = [hit("gyrA_S83S", element_name="GyrA [WILDTYPE]", subtype="POINT", method="POINTX")]
LAYOUTS = {
    "a name with a version, beside side files": (
        {"S1/amr_v4.tsv": CARRIER, "S1/all_v4.tsv": WILD_TYPES, "S2/amr_v4.tsv": OTHER, "S2/all_v4.tsv": WILD_TYPES},
        {"S1": "1", "S2": "0"},
    ),
    "batches of samples without numbers": (
        {"first/alpha.tsv": CARRIER, "first/beta.tsv": CARRIER, "second/gamma.tsv": OTHER},
        {"alpha": "1", "beta": "1", "gamma": "0"},
    ),
    "names that differ after a dot": ({"KP.a": CARRIER, "KP.b": CARRIER}, {"KP.a": "1", "KP.b": "1"}),
    "empty reports of mutations": (
        {"S1.tsv": CARRIER, "S1.mut.tsv": NO_HITS, "S2.tsv": OTHER, "mutations_S2.tsv": NO_HITS},
        {"S1": "1", "S2": "0"},
    ),
    "a sample that is called a mutation": (
        {"S1.tsv": CARRIER, "mutation_2.tsv": NO_HITS},
        {"S1": "1", "mutation_2": "0"},
    ),
    "a prefix that the rows lack": (
        {"amr_S1.tsv": [hit("blaKPC-2", "S1")], "amr_S2.tsv": "Name\t" + NO_HITS},
        {"S1": "1", "S2": "0"},
    ),
    "one sample in the folders of two runs": ({"run1/S1.tsv": CARRIER, "run2/S1.tsv": CARRIER}, {"S1": "1"}),
    "one run in the folders of two samples": ({"S1/run1.tsv": CARRIER, "S2/run1.tsv": OTHER}, {"S1": "1", "S2": "0"}),
    "headings as R writes them": (
        {"S1.tsv": [{name.replace(" ", "."): cell for name, cell in CARRIER[0].items()}], "S2.tsv": OTHER},
        {"S1": "1", "S2": "0"},
    ),
}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_no_sample_is_merged_invented_or_lost(tmp_path, files, expected):
    for name, content in files.items():
        write(tmp_path / name, content)
    assert converted(tmp_path)["blaKPC"].to_dict() == expected


def test_a_workbook_of_notes_is_passed_over(tmp_path):
    write(tmp_path / "S1.tsv", CARRIER)
    pd.DataFrame({"plate": [1]}).to_excel(tmp_path / "notes.xlsx")
    assert converted(tmp_path)["blaKPC"].to_dict() == {"S1": "1"}


def test_a_converted_folder_has_the_samples_and_the_genes_and_nothing_else(tmp_path):
    write(tmp_path / "one.txt", [assembly("S1")])
    write(tmp_path / "two.txt", [assembly("S2")])
    assert command("convert", tmp_path).stdout.splitlines()[0].split("\t") == ["sample_id", *GENES]


@pytest.mark.parametrize("name", ["contigs", "S1"])
@pytest.mark.parametrize("row", [lambda name: hit("blaKPC-2", name), assembly], ids=["AMRFinderPlus", "Kleborate"])
def test_the_files_of_two_samples_must_not_give_one_name(tmp_path, row, name):
    for sample in ("S1", "S2"):
        write(tmp_path / sample / "result.tsv", [row(name)])
    result = command("convert", tmp_path)
    assert result.exit_code == 2
    assert f"call their sample '{name}'" in result.stderr
