"""What cannot be known is N/A, or stops the run; and the further formats that users hold."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from evalkit import InputError
from tests.inputs.builders import assembly, command, converted, copies_of, hit, write
from tests.studies import CHROMOSOMAL, KPC, PLASMID, SHV, build, by_sample, cells, findings_of, row_of

# What `hamronize` 1.3.1 wrote for made-up results of one sample. It has KPC-2, OXA-181 and aac(6')-Ib-cr, and half of
# CTX-M-15 where the tool reports coverage. RGI has a loose hit to NDM-1 too.
HAMRONIZED = Path(__file__).parent / "hamronized"
THREE = "sample_id kpc | R1 1 | R2 0 | R3 0"
HITS = [hit("blaKPC", "R1"), hit("fosA", "R2")]


def test_called_samples_that_a_concatenation_lacks_stop_the_run(tmp_path):
    def run(**truth):
        files = {PLASMID: THREE, "list.txt": "R1 | R2 | R3"}
        return build(tmp_path, files, {"kpc": KPC}, truth={"amrfinder": "hits.tsv", **truth}).run("T")

    write(tmp_path / "hits.tsv", HITS)
    with pytest.raises(InputError, match=r"hits\.tsv: 1 of the called samples have no row here \('R3'\).*--samples"):
        run()
    assert by_sample(run(samples="list.txt"), "truth") == {"R1": 1, "R2": 0, "R3": 0}
    assert by_sample(run(samples="hits.tsv"), "truth") == {"R1": 1, "R2": 0, "R3": None}
    write(tmp_path / "hits.tsv", [*HITS, hit("fosA", "R3")])
    assert "no_sample_list" not in findings_of(run())


def test_concatenated_calls_need_a_list_too(tmp_path):
    write(tmp_path / "hits.tsv", HITS)
    files = {"truth.tsv": "sample_id kpc | R1 1 | R2 0 | R3 1", "list.txt": "R1 | R2 | R3", PLASMID: THREE}
    with pytest.raises(InputError, match=r"1 of the samples with truth have no row here \('R3'\)"):
        build(tmp_path, files, tiers={"T": {"calls": "hits.tsv"}}).run("T")
    callers = {"listed": {"calls": "hits.tsv", "samples": "list.txt"}, "unlisted": {"calls": "hits.tsv"}}
    study = build(tmp_path, files, callers=callers)
    assert cells(row_of(study.run("listed").metrics)) == [1, 0, 1, 1]
    assert study.run("unlisted").findings.set_index("kind").loc["no_sample_list", "severity"] == "serious"


@pytest.mark.parametrize("name", ["truth.tsv", PLASMID])
def test_a_pivot_table_stops_the_run(tmp_path, name):
    files = {PLASMID: THREE, "truth.tsv": THREE}
    with pytest.raises(InputError, match=rf"{name}, line 3, column kpc: .* blanks in a column without any 0"):
        build(tmp_path, files | {name: "sample_id kpc sul1 year | R1 1 . 2019 | R2 . 2 2019"}).run("T")
    for table in ("sample_id kpc kpc-2 | R1 1 0 | R2 . .", "sample_id kpc | R1 1 | R2 -1"):
        assert row_of(build(tmp_path, files | {name: table}).run("T").metrics)["n_eval"] == 1


@pytest.mark.parametrize("source", ["amrfinder", "kleborate"])
@pytest.mark.parametrize(("twos", "stated", "confirms"), [(1, False, False), (2, False, True), (1, True, True)])
def test_a_stray_second_copy_does_not_make_a_truth_count_copies(tmp_path, source, twos, stated, confirms):
    rows = pd.DataFrame({"sample_id": [f"R{n}" for n in range(400)]})
    files = {"t.tsv": rows.assign(shv=1 + (rows.index < twos)), CHROMOSOMAL: rows.assign(shv=1 + (rows.index < 20))}
    run = build(tmp_path, files, {"shv": SHV}, truth={source: "t.tsv", "counts_copies": stated}).run("T")
    assert pd.notna(row_of(run.metrics, "shv")["ppv"]) == confirms


def test_a_gene_that_matches_no_hit_is_not_scored(tmp_path):
    write(tmp_path / "hits.tsv", HITS)
    files, genes = {PLASMID: "sample_id KCP | R1 1 | R2 0"}, {"KCP": {"side": "plasmid", "mode": "presence"}}
    run = build(tmp_path, files, genes, truth={"amrfinder": "hits.tsv"}).run("T")
    assert row_of(run.metrics, "KCP")["n_eval"] == 0
    assert "no hit matches KCP" in findings_of(run)["no_hit_matches"]


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("Positive", "negative")])
def test_words_serve_for_presence_alone(tmp_path, yes, no):
    assert copies_of("blaKPC", write(tmp_path / "pcr.csv", f"Sample,KPC\nA,{yes}\nB,{no}\nC,\n")) == {
        "A": 1,
        "B": 0,
        "C": None,
    }
    with pytest.raises(InputError, match=f"line 2, column SHV: '{yes}' is not a number; write the copies"):
        copies_of("blaSHV", write(tmp_path / "pcr.csv", f"Sample,SHV\nA,{yes}\n"))


@pytest.mark.parametrize("tool", ["abricate", "rgi", "srst2", "resfinder", "ariba"])
def test_what_hamronization_writes(tool):
    fragment = "0" if tool == "ariba" else ""
    assert converted(HAMRONIZED / f"{tool}.tsv").loc["S1"].tolist() == ["0", "1", fragment, "0", "0", "1", "1"]


def test_hamronized_truth_is_credited_to_its_tool():
    result = command("summary", "--calls", HAMRONIZED / "ariba.tsv", "--truth", HAMRONIZED / "rgi.tsv")
    assert "Truth:   rgi (through hAMRonization)" in result.stdout


def test_the_hits_of_two_tools_are_not_pooled(tmp_path):
    both = (HAMRONIZED / "rgi.tsv").read_text() + (HAMRONIZED / "ariba.tsv").read_text().split("\n", 1)[1]
    with pytest.raises(InputError, match="several tools"):
        copies_of("blaKPC", write(tmp_path / "both.tsv", both))


def test_an_empty_hamronized_file_is_negative_only_by_a_list(tmp_path):
    write(tmp_path / "each/S2.tsv", "")
    shutil.copy(HAMRONIZED / "rgi.tsv", tmp_path / "each/S1.tsv")
    assert "--samples" in command("convert", tmp_path / "each").stderr
    assert copies_of("blaKPC", tmp_path / "each", samples=write(tmp_path / "run.txt", "S1\nS2\n")) == {"S1": 1, "S2": 0}


@pytest.mark.parametrize(
    ("tool", "header"),
    [
        ("abricate", "#FILE SEQUENCE GENE %COVERAGE ACCESSION"),
        ("rgi", "ORF_ID Contig Best_Hit_ARO"),
        ("ariba", "#ariba_ref_name ref_name gene"),
        ("srst2", "Sample DB gene allele coverage"),
    ],
)
@pytest.mark.parametrize("given", ["raw/S1.txt", "raw"])
def test_another_tools_own_file_is_refused_with_the_command_to_run(tmp_path, tool, header, given):
    write(tmp_path / "raw/S1.txt", [dict.fromkeys(header.split(), "x")])
    for options in (["convert"], ["summary", "--truth", HAMRONIZED / "rgi.tsv", "--calls"]):
        result = command(*options, tmp_path / given)
        assert (result.exit_code, f"`hamronize {tool} S1.txt " in result.stderr) == (2, True)


def test_ebis_export(tmp_path):
    def row(sample, symbol, start=1):
        place = {"region": "c1", "region_start": start, "region_end": start + 860}
        return {"BioSample_ID": sample, **place, "gene_symbol": "bla_1", "amr_element_symbol": symbol}

    # A hit is repeated for each drug, and a bare family name may or may not be the gene.
    rows = [row("SAMN1", "blaOXA-48"), row("SAMN1", "blaOXA-48"), row("SAMN2", "blaOXA"), row("SAMN3", "blaOXA-1")]
    assert copies_of("blaOXA-48", write(tmp_path / "ebi.tsv", rows)) == {"SAMN1": 1, "SAMN2": None, "SAMN3": 0}
    # Two hits may be the two halves of one gene.
    write(tmp_path / "ebi.tsv", [row("SAMN1", "blaSHV"), row("SAMN1", "blaSHV", 2001)])
    run = build(tmp_path, {CHROMOSOMAL: "sample_id shv | SAMN1 1"}, {"shv": SHV}, truth={"amrfinder": "ebi.tsv"}).run(
        "T"
    )
    assert {"presence_only", "no_fragments"} <= set(findings_of(run))


def test_microbigge_and_pathogenwatch(tmp_path):
    place = {"Protein": "P1", "Contig": "C1", "Start": 1, "Stop": 882}
    row = {"#Scientific name": "K. pneumoniae", "Isolate": "PDT1.1", "BioSample": "SAMN1", **place}
    assert copies_of(
        "blaKPC", write(tmp_path / "m.tsv", [row | {"Element symbol": "blaKPC-2", "Method": "ALLELEP"}])
    ) == {"SAMN1": 1}
    row = {"Genome ID": "a1", "Genome Name": "S1"} | assembly("", Bla_Carb_acquired="KPC-2")
    del row["strain"]
    assert copies_of("blaKPC", write(tmp_path / "p.tsv", [row])) == {"S1": 1}


@pytest.mark.parametrize(
    "rows",
    ["R{0}a 1 . . | R{0}b 1 . . | R{0}c . . .", "R{0}a 1 NaN 1 | R{0}b NaN 1 NaN"],
    ids=["with empty columns", "with NaN for a blank"],
)
def test_other_pivot_tables_are_refused(tmp_path, rows):
    pivot = " | ".join(["sample_id kpc kpc-2 kpc-3", *map(rows.format, range(6))])
    with pytest.raises(InputError, match="pivot table"):
        build(tmp_path, {PLASMID: "sample_id kpc | R0a 1 | R0b 0", "truth.tsv": pivot}).run("T")
