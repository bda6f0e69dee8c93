"""AMRFinderPlus and Kleborate output become counts."""

import gzip

import pandas as pd
import pytest

from evalkit import InputError, load_study
from evalkit.inputs.genotypes import read_genotypes
from evalkit.inputs.panel import read_panel
from tests.inputs.builders import (
    GENES,
    NO_HITS,
    PANEL,
    assembly,
    by_sample,
    command,
    copies_of,
    hit,
    tsv,
    write,
)

SYMBOLS = {
    "blaSHV": ["blaSHV", "blaSHV-11", "blaSHV-2A"],
    "blaKPC": ["blaKPC", "blaKPC-31"],
    "blaCTX-M": ["blaCTX-M", "blaCTX-M-15"],
    "blaNDM": ["blaNDM", "blaNDM-5"],
    "qnrB1": ["qnrB", "qnrB1", "qnrB19", "QnrB76"],
    "aac6-Ib-cr": ["aac(6')-Ib-cr", "aac(6')-Ib-cr5"],
    "blaOXA-48": ["blaOXA-48", "blaOXA-54", "blaOXA-232", "blaOXA-1242"],
    None: ["blaLEN-2", "blaOKP-B-3", "qnrS1", "aac(6')-Ib", "aac(6')-Ib4", "blaOXA", "blaOXA-1", "blaOXA-480"],
}


@pytest.mark.parametrize("row", [lambda s: hit(s, s), lambda s: assembly(s, Bla_acquired=s.removeprefix("bla"))])
def test_each_symbol_counts_for_its_own_gene_only(tmp_path, row):
    path = write(tmp_path / "in.tsv", [row(symbol) for symbols in SYMBOLS.values() for symbol in symbols])
    expected = {s: [int(gene == owner) for gene in GENES] for owner, symbols in SYMBOLS.items() for s in symbols}
    assert by_sample(read_genotypes((path,), PANEL).rows, GENES) == expected


def test_an_inexact_oxa_hit_is_known_by_its_node_or_name(tmp_path):
    rows = [
        hit("blaOXA", "node", hierarchy_node="blaOXA-48_fam"),
        hit("blaOXA", "name", hierarchy_node="NA", element_name="OXA-48 family class D beta-lactamase"),
        hit("blaOXA", "other", hierarchy_node="blaOXA-1_fam", element_name="OXA-1 family class D beta-lactamase"),
    ]
    assert copies_of("blaOXA-48", write(tmp_path / "in.tsv", rows)) == {"node": 1, "name": 1, "other": 0}


OLD_NAMES = {"Element symbol": "Gene symbol", "Element name": "Sequence name", "Subtype": "Element subtype"}


@pytest.mark.parametrize("old", [*([name] for name in OLD_NAMES), list(OLD_NAMES)])
def test_old_and_new_column_names_mix(tmp_path, old):
    rows = [hit("blaOXA", "A", element_name="OXA-48 family"), hit("blaOXA-48", "B", subtype="POINT")]
    rows = [{OLD_NAMES[name] if name in old else name: cell for name, cell in row.items()} for row in rows]
    assert copies_of("blaOXA-48", write(tmp_path / "in.tsv", rows)) == {"A": 1, "B": 0}


@pytest.mark.parametrize(
    ("hits", "expected"),
    [
        ([{}, {"contig_id": "contig2"}], 2),
        ([{}, {"start": 2001, "stop": 2861}], 2),
        ([{}, {"start": 958, "stop": 1818}], 2),
        ([{"start": "1e+05", "stop": 100860}, {"start": "2e+05", "stop": 200860}], 2),
        ([{}, {"element_symbol": "blaSHV-12"}, {"element_symbol": "blaSHV-5", "start": 104}], 1),
        ([{}, {"contig_id": "contig2", "method": "PARTIALX"}], 1),
        ([{"method": "PARTIALP"}], None),
        ([{"method": "INTERNAL_STOP"}], None),
        ([{"method": "PARTIAL_CONTIG_ENDX", "contig_id": contig} for contig in "ab"], None),
        ([{"subtype": "POINT"}], 0),
        ([{"subtype": "POINT_DISRUPT", "method": "PARTIALX"}], 0),
        ([{"protein_id": protein, "contig_id": "NA", "start": "NA", "stop": "NA"} for protein in "aab"], 2),
    ],
)
def test_whole_copies_at_distinct_loci(tmp_path, hits, expected):
    path = write(tmp_path / "S1.tsv", [hit("blaSHV-11", **cells) for cells in hits])
    assert copies_of("blaSHV", path) == {"S1": expected}


def test_a_protein_run_has_no_coordinate_columns(tmp_path):
    rows = [{"Protein identifier": protein, "Gene symbol": "blaSHV", "Method": "BLASTP"} for protein in "aab"]
    assert copies_of("blaSHV", write(tmp_path / "S1.tsv", rows)) == {"S1": 2}


@pytest.mark.parametrize("start", ["12,345", "12.345", "1 200"])
def test_an_unreadable_coordinate_does_not_merge_loci(tmp_path, start):
    path = write(tmp_path / "S1.tsv", [hit("blaSHV"), hit("blaSHV", start=start)])
    with pytest.raises(InputError, match=f"line 3, column start: '{start}'"):
        copies_of("blaSHV", path)


@pytest.mark.parametrize(("fragments", "expected"), [("unknown", None), ("present", 1), ("absent", 0)])
@pytest.mark.parametrize(
    "rows",
    [
        [hit("blaKPC", "A", method="PARTIALX"), hit("blaKPC", "B"), hit("blaKPC", "B", method="PARTIALX")],
        [
            assembly("A", truncated_resistance_hits="KPC-2*-64%;KPC-2-12%"),
            assembly("B", truncated_resistance_hits="KPC-2*-64%", Bla_Carb_acquired="KPC-2"),
        ],
    ],
)
def test_fragment_conventions(tmp_path, rows, fragments, expected):
    assert copies_of("blaKPC", write(tmp_path / "in.tsv", rows), fragments=fragments) == {"A": expected, "B": 1}


def test_a_genes_own_fragment_convention_wins(tmp_path):
    panel = write(tmp_path / "p.yaml", "genes:\n  qnrB1: {side: plasmid, mode: presence, fragments: present}")
    path = write(tmp_path / "S1.tsv", [hit("qnrB4", method="PARTIALX")])
    assert read_genotypes((path,), read_panel(panel), None, "absent").rows["qnrB1"].tolist() == [1]


def test_a_folder_has_positive_negative_and_failed_samples(tmp_path):
    write(tmp_path / "A.1.tsv.gz", gzip.compress(tsv([hit("blaKPC-2")]).encode()))
    write(tmp_path / "negative.txt", NO_HITS)
    write(tmp_path / "failed.tsv", "")
    write(tmp_path / "._A.1.tsv", b"\x00\x05")
    write(tmp_path / "A.1.log", "Running AMRFinderPlus")
    assert copies_of("blaKPC", tmp_path) == {"A.1": 1, "negative": 0, "failed": None}
    assert not read_genotypes((tmp_path,), PANEL).findings


def test_the_name_column_goes_before_the_files_name(tmp_path):
    write(tmp_path / "A_amr.tsv", [hit("blaKPC-2", "A")])
    assert copies_of("blaKPC", tmp_path) == {"A": 1}
    assert not read_genotypes((tmp_path,), PANEL).findings
    write(tmp_path / "B_amr.tsv", "Name\t" + NO_HITS)
    assert copies_of("blaKPC", tmp_path) == {"A": 1, "B": 0}


def test_two_files_for_one_sample_never_add_up(tmp_path):
    first = write(tmp_path / "one/S1.tsv", [hit("blaSHV", "S1", contig_id="a")])
    second = write(tmp_path / "two/S1.tsv", [hit("blaSHV", "S1", contig_id="b")])
    assert read_genotypes((first, second), PANEL).rows["blaSHV"].tolist() == [1]
    write(second, [hit("fosA", "S1")])
    with pytest.raises(InputError, match=r"one.S1.tsv and .*two.S1.tsv: the rows for sample 'S1' disagree"):
        read_genotypes((first, second), PANEL)


@pytest.fixture
def concatenation(tmp_path):
    parts = [[hit("blaKPC-2", "A")], [hit("fosA", "B")], [hit("blaKPC-3", "crashed")]]
    return write(tmp_path / "all.tsv.gz", b"".join(gzip.compress(tsv(part).encode()) for part in parts))


def test_a_concatenation_needs_a_list_to_tell_negative_from_missing(tmp_path, concatenation):
    assert copies_of("blaKPC", concatenation) == {"A": 1, "B": 0, "crashed": 1}
    assert [finding.kind for finding in read_genotypes((concatenation,), PANEL).findings] == ["no_sample_list"]
    status = write(tmp_path / "run.tsv", "sample\tstatus\nA\tPASS\nB\tPASS\nC\tPASS\ncrashed\tFAIL\nE\tNOT DONE\n")
    assert copies_of("blaKPC", concatenation, samples=status) == {"A": 1, "B": 0, "C": 0, "crashed": None, "E": None}
    assert not read_genotypes((concatenation,), PANEL, status).findings
    assert copies_of("blaKPC", concatenation, samples=write(tmp_path / "run.txt", "A\nB\nC\n"))["C"] == 0


@pytest.mark.parametrize(
    ("hits", "samples", "message"),
    [
        (tsv([hit("blaKPC")]) * 2, "all\n", "line 3: several outputs are concatenated, but no column Name"),
        ([hit("blaKPC", "X1")], "S1\nS2\n", r"none of its samples \('S1', 'S2'\) is among"),
        ([hit("blaKPC", "S1")], "sample\tstatus\nS1\tdone\n", "no sample has the status PASS; found 'DONE'"),
        ([hit("blaKPC", "S1"), hit("blaKPC", "")], "S1\n", "line 3: a hit has no sample"),
        ("Name\tGene symbol\nS1\tblaKPC\n", "S1\n", "no column Method"),
    ],
)
def test_hits_that_cannot_be_assigned_or_counted_are_refused(tmp_path, hits, samples, message):
    with pytest.raises(InputError, match=message):
        copies_of("blaKPC", write(tmp_path / "all.tsv", hits), samples=write(tmp_path / "run.txt", samples))


def test_streaming_keeps_a_samples_hits_together(tmp_path, monkeypatch):
    monkeypatch.setattr("evalkit.inputs.table.CHUNK_CHARACTERS", 150)
    monkeypatch.setattr("evalkit.inputs.hits.BATCH_ROWS", 4)
    rows = [hit("blaSHV", f"S{n}", contig_id=contig) for contig in (0, 1, 2, 3, 0) for n in range(contig, 4)]
    assert copies_of("blaSHV", write(tmp_path / "all.tsv", rows)) == {"S0": 1, "S1": 2, "S2": 3, "S3": 4}


def test_a_folder_of_two_kinds_is_refused(tmp_path):
    write(tmp_path / "a.tsv", [hit("blaKPC")])
    write(tmp_path / "b.tsv", [assembly("B")])
    with pytest.raises(InputError, match=r"b\.tsv: the files before this one are AMRFinderPlus"):
        copies_of("blaKPC", tmp_path)


@pytest.mark.parametrize("prefix", ["", "klebsiella_pneumo_complex__amr__", "kpsc__resistance__"])
@pytest.mark.parametrize("key", ["strain", "sample_id"])
def test_kleborate_tokens(tmp_path, prefix, key):
    cases = {
        "none": ({}, 0),
        "repeated": ({"Bla_chr": "SHV-11;SHV-11"}, 2),
        "spread": ({"Bla_chr": "SHV-1", "Bla_ESBL_acquired": "CTX-M-15;SHV-12", "Bla_inhR_acquired": "SHV-26"}, 3),
        "spurious": ({"spurious_resistance_hits": "SHV-1*"}, 0),
        "spurious and short": ({"spurious_resistance_hits": "SHV-1?-60%"}, None),
        "fragment": ({"truncated_resistance_hits": "SHV-1*-64%"}, None),
        "untested": ({"Bla_chr": "Not Tested"}, None),
    }
    rows = [assembly(name, **cells, SHV_mutations="SHV-1") for name, (cells, _) in cases.items()]
    rows = [{key if name == "strain" else prefix + name: cell for name, cell in row.items()} for row in rows]
    assert copies_of("blaSHV", write(tmp_path / "k.tsv", rows)) == {name: n for name, (_, n) in cases.items()}


def test_kleborate_marks_do_not_hide_an_allele(tmp_path):
    marks = [".v1", "^", "*", "?", "-64%", " +69I", ".v2*?", "* +238S +240K"]
    rows = [assembly(f"S{n}", Bla_Carb_acquired=f"OXA-48{mark};OXA-1{mark}") for n, mark in enumerate(marks)]
    assert list(copies_of("blaOXA-48", write(tmp_path / "k.tsv", rows)).values()) == [1] * len(marks)


def test_a_hit_written_under_two_drug_classes_counts_once(tmp_path):
    one, two = "aac(6')-Ib-cr.v2", "aac(6')-Ib-cr.v2;aac(6')-Ib-cr.v2"
    rows = [
        assembly("old", AGly_acquired=one),
        assembly("new", AGly_acquired=one, Flq_acquired=one + ";qnrB1"),
        assembly("twice", AGly_acquired=two, Flq_acquired=two),
    ]
    assert copies_of("aac6-Ib-cr", write(tmp_path / "k.tsv", rows)) == {"old": 1, "new": 1, "twice": 2}


def test_a_resumed_run_may_repeat_a_strain_but_not_change_it(tmp_path):
    row = assembly("A", Bla_chr="SHV-1")
    assert copies_of("blaSHV", write(tmp_path / "k.tsv", tsv([row]) * 2)) == {"A": 1}
    with pytest.raises(InputError, match="lines 2 and 3: the rows for sample 'A' disagree: blaSHV is '1' and '0'"):
        copies_of("blaSHV", write(tmp_path / "k.tsv", [row, assembly("A")]))


def test_a_kleborate_folder_gives_species_and_st(tmp_path):
    write(tmp_path / "a.txt", [assembly("A", ST="ST90 (subsp. ozaenae)", Bla_chr="SHV-1")])
    write(tmp_path / "b.txt", [assembly("B", ST="ST11-1LV", species="Klebsiella variicola subsp. tropica")])
    write(tmp_path / "c.txt", [assembly("C", ST="0", species="unknown")])
    assert by_sample(read_genotypes((tmp_path,), PANEL).rows, ["species", "st", "blaSHV"]) == {
        "A": ["Klebsiella pneumoniae", "ST90", 1],
        "B": ["Klebsiella variicola", "ST11-1LV", 0],
        "C": [None, None, 0],
    }


def test_a_cut_down_kleborate_table_counts_no_beta_lactamase(tmp_path):
    row = assembly("A", Bla_ESBL_acquired="SHV-12", Bla_Carb_acquired="KPC-2")
    del row["Bla_chr"]
    result = command("convert", write(tmp_path / "k.tsv", [row]))
    assert result.stdout.splitlines()[1] == "A\t\t\t\t\t0\t\t0"
    assert "blaSHV" in result.stderr


def test_convert_prints_counts_that_read_back(tmp_path):
    hits = write(tmp_path / "all.tsv", [hit("qnrB4", "010"), hit("blaKPC", "5e3", method="PARTIALX")])
    assert "--samples" in command("convert", hits).stderr
    assert "5e3\t0\t1\t" in command("convert", hits, "--fragments", "present").stdout
    result = command("convert", hits, "--samples", write(tmp_path / "run.txt", "010\n5e3\n7\n"))
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "sample_id\tblaSHV\tblaKPC\tblaCTX-M\tblaNDM\tqnrB1\tblaOXA-48\taac6-Ib-cr",
        "010\t0\t0\t0\t0\t1\t0\t0",
        "5e3\t0\t\t0\t0\t0\t0\t0",
        "7\t0\t0\t0\t0\t0\t0\t0",
    ]
    assert copies_of("blaKPC", write(tmp_path / "counts.tsv", result.stdout)) == {"010": 0, "5e3": None, "7": 0}


def test_convert_follows_the_panel(tmp_path):
    hits = write(tmp_path / "S1.tsv", [hit("blaOXA-23"), hit("blaOXA-232", contig_id="b")])
    assert command("convert", hits, "--panel", "abaumannii").stdout == "sample_id\tblaOXA-23\nS1\t1\n"


@pytest.mark.parametrize("calls", ["folder", "all.tsv", "counts.tsv"])
def test_one_genotyper_is_scored_against_another(tmp_path, calls):
    called = {"tp": "qnrB4", "fp": "qnrB1", "fn": "fosA", "tn": "fosA", "tn2": "qnrS1"}
    for sample, symbol in called.items():
        write(tmp_path / "folder" / f"{sample}.tsv", [hit(symbol)])
    write(tmp_path / "all.tsv", [hit(symbol, sample) for sample, symbol in called.items()])
    write(tmp_path / "counts.tsv", command("convert", tmp_path / "folder").stdout)
    write(tmp_path / "k.tsv", [assembly(s, Flq_acquired="qnrB1.v1" if s in ("tp", "fn") else "-") for s in called])
    study = write(tmp_path / "study.yaml", f"truth: {{kleborate: k.tsv}}\ntiers: {{T: {{calls: {calls}}}}}")
    load_study(study).run("T", None).save(tmp_path / "out")
    metrics = pd.read_csv(next(tmp_path.glob("out/**/metrics.tsv")), sep="\t", index_col="gene")
    assert metrics.loc["qnrB1", ["tp", "fp", "fn", "tn"]].tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize(("in_hits", "listed"), [("S2_contigs", "S2"), ("S2", "S2.fasta"), ("s2", "S2")])
def test_a_sample_spelt_otherwise_on_the_list_is_not_made_negative(tmp_path, in_hits, listed):
    hits = write(tmp_path / "all.tsv", [hit("blaKPC", "S1"), hit("blaKPC", in_hits)])
    with pytest.raises(InputError, match=f"look like names there: '{in_hits}' and '{listed}'"):
        copies_of("blaKPC", hits, samples=write(tmp_path / "run.txt", f"S1\n{listed}\n"))
    assert copies_of("blaKPC", hits, samples=tmp_path / "run.txt", names="loose") == {"S1": 1, listed: 1}


def test_strays_on_both_sides_of_the_list_are_pointed_out(tmp_path):
    hits = write(tmp_path / "all.tsv", [hit("blaKPC", "S1"), hit("blaKPC", "SAMN2")])
    assert "'SAMN2'" in command("convert", hits, "--samples", write(tmp_path / "a.txt", "S1\nS2\n")).stderr
    assert not command("convert", hits, "--samples", write(tmp_path / "b.txt", "S1\n")).stderr


def test_a_listed_sample_without_its_file_is_missing(tmp_path):
    write(tmp_path / "each/S1.tsv", [hit("blaKPC-2")])
    write(tmp_path / "each/S2.tsv", NO_HITS)
    listed = write(tmp_path / "run.txt", "S1\nS2\nS3\n")
    assert copies_of("blaKPC", tmp_path / "each", samples=listed) == {"S1": 1, "S2": 0, "S3": None}


@pytest.mark.parametrize("form", ["S{}", "26141_1_{}", "GCA_00{}.1"])
def test_a_list_tells_negative_from_failed_where_files_have_a_suffix(tmp_path, form):
    carrier, negative, crashed, unrun = names = [form.format(n) for n in range(4)]
    write(tmp_path / f"each/{carrier}_amr.tsv", [hit("blaKPC-2", carrier)])
    write(tmp_path / f"each/{negative}_amr.tsv", "Name\t" + NO_HITS)
    write(tmp_path / f"each/{crashed}_amr.tsv", "")
    counts = copies_of("blaKPC", tmp_path / "each", samples=write(tmp_path / "run.txt", "\n".join(names)))
    assert counts == {carrier: 1, negative: 0, crashed: None, unrun: None}


def test_one_list_gives_no_negatives_to_several_files_of_calls(tmp_path):
    write(tmp_path / "k.tsv", [assembly(name, Bla_Carb_acquired="KPC-2") for name in ("S1", "S2")])
    write(tmp_path / "run.txt", "S1\nS2\n")
    for name in ("S1", "S2"):
        write(tmp_path / f"{name}.tsv", [hit("blaKPC", name)])
    text = "truth: {kleborate: k.tsv, samples: run.txt}\ntiers: {A: {calls: S1.tsv}, B: {calls: S2.tsv}}"
    assert load_study(write(tmp_path / "study.yaml", text)).run("A").samples["sample_id"].tolist() == ["S1"]


@pytest.mark.parametrize(
    ("gene", "own", "others"),
    [
        ("mcr-1", ["mcr-1", "mcr-1.1", "mcr-1.26"], ["mcr-10.1", "mcr-9"]),
        ("blaTEM-1", ["blaTEM-1", "blaTEM-1D"], ["blaTEM-10", "blaTEM"]),
        ("aac(3)-II", ["aac(3)-IIa", "aac(3)-IIe"], ["aac(3)-IIIa", "aac(3)-III", "aac(3)-Ia"]),
        ("blaOXA-48-like", ["blaOXA-48", "blaOXA-181"], ["blaOXA-1"]),
    ],
)
def test_a_gene_of_ones_own_takes_in_its_variants(tmp_path, gene, own, others):
    panel = write(tmp_path / "p.yaml", f"genes:\n  {gene}: {{side: plasmid, mode: presence}}")
    result = command("convert", write(tmp_path / "in.tsv", [hit(s, s) for s in own + others]), "--panel", panel)
    assert [line[-1] for line in result.stdout.splitlines()[1:]] == ["1"] * len(own) + ["0"] * len(others)
    assert "no hit matches" not in result.stderr
    unmatched = command("convert", write(tmp_path / "in.tsv", [hit(s, s) for s in others]), "--panel", panel)
    # A built-in gene is spelt rightly, so without a hit it is absent.
    cells = {line.split("\t")[1] for line in unmatched.stdout.splitlines()[1:]}
    assert cells == ({"0"} if gene == "blaOXA-48-like" else {""})
    assert (f"no hit matches {gene}" in unmatched.stderr) == (cells == {""})


def test_native_calls_follow_the_sample_list_and_the_fragment_convention(tmp_path):
    calls = write(tmp_path / "all.tsv", [hit("blaKPC", "S1"), hit("blaKPC", "S2", method="PARTIALX")])
    truth = write(tmp_path / "k.tsv", [assembly(name, Bla_Carb_acquired="KPC-2") for name in ("S1", "S2", "S3")])
    options = ["--samples", write(tmp_path / "run.txt", "S1\nS2\nS3\n"), "--fragments", "present"]
    command("summary", "--calls", calls, "--kleborate", truth, *options, "--out", tmp_path / "out")
    metrics = pd.read_csv(tmp_path / "out/tables/metrics.tsv", sep="\t", index_col="gene")
    assert metrics.loc["blaKPC", ["tp", "fn"]].tolist() == [2, 1]


def test_native_truth_is_credited_to_its_own_tool(tmp_path):
    calls = write(tmp_path / "calls.tsv", "sample_id\tblaSHV\nS1\t2\n")
    truth, other = (write(tmp_path / name, [assembly("S1", Bla_chr="SHV-1")]) for name in ("k.tsv", "other.tsv"))
    expected = command("summary", "--calls", calls, "--kleborate", truth).stdout
    assert "Truth:   Kleborate" in expected
    assert command("summary", "--calls", calls, "--truth", truth).stdout == expected
    assert command("summary", "--calls", calls, "--truth", truth, "--kleborate", truth).stdout == expected
    assert "keep one" in command("summary", "--calls", calls, "--truth", truth, "--kleborate", other).stderr


@pytest.mark.parametrize(
    ("gene", "symbol", "own", "other"),
    [
        ("aac6-Ib-cr", "aac(6')-Ib", "acetyltransferase AAC(6')-Ib-cr5", "acetyltransferase AAC(6')-Ib4"),
        ("qnrB1", "qnr", "pentapeptide repeat protein QnrB19", "pentapeptide repeat protein QnrS1"),
        ("blaKPC", "bla", "class A beta-lactamase KPC-2", "class A beta-lactamase TEM-1"),
    ],
)
def test_a_fragment_under_a_wider_name_goes_by_its_closest_reference(tmp_path, gene, symbol, own, other):
    hits = [
        hit(symbol, "near", method="PARTIALX", closest_reference_name=own),
        hit(symbol, "far", method="PARTIALX", closest_reference_name=other),
    ]
    assert copies_of(gene, write(tmp_path / "hits.tsv", hits)) == {"near": None, "far": 0}


def test_a_column_of_samples_with_a_word_of_amrfinders_is_not_overlooked(tmp_path):
    hits = [{"sequence_id": sample} | hit("blaKPC-2") for sample in ("S1", "S2")]
    with pytest.raises(InputError, match="'sequence_id' may name several samples"):
        copies_of("blaKPC", write(tmp_path / "hits.tsv", hits))


def test_a_list_of_the_genotyped_is_read_by_the_key_that_the_hits_use(tmp_path):
    hits = write(tmp_path / "hits.tsv", [hit("blaKPC-2", "SAMN1")])
    listed = write(tmp_path / "runs.csv", "Run,BioSample\nERR1,SAMN1\nERR2,SAMN2\n")
    assert copies_of("blaKPC", hits, samples=listed) == {"SAMN1": 1, "SAMN2": 0}


def test_kleborates_entries_may_be_separated_by_commas(tmp_path):
    path = write(tmp_path / "k.tsv", [assembly("S1", Bla_Carb_acquired="KPC-2, NDM-1")])
    assert copies_of("blaNDM", path) == {"S1": 1}
