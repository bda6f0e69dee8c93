"""Every name is accounted for: look-alikes, key columns, folders, STs, metadata, and what a model has seen."""

import pandas as pd
import pytest

from evalkit import InputError, load_study
from evalkit.inputs.cells import sequence_type
from evalkit.inputs.experiment import read_experiment
from evalkit.inputs.frames import read_frames
from evalkit.inputs.samples import looks_like_any
from tests.inputs.builders import NO_HITS, assembly, command, copies_of, hit, tsv, write
from tests.studies import CHROMOSOMAL, KPC, PLASMID, build, by_sample, cells, findings_of, row_of


@pytest.mark.parametrize(
    ("name", "alike", "unlike"),
    [
        ("ERR123", "ERR123_contigs err123 run_ERR123_1.fq.gz SAMN5_ERR123", "ERR1234 SRR123 XERR123"),
        ("SAMEA77", "SAMEA77.contigs.fa.gz SAMEA77_ERR5", "SAMEA770 SAMN77"),
        ("Kp7", "KP007 kp7.fasta Kp7.1 Kp7.amrfinder Kp7_asm.gbff data/Kp7_contigs.fa", "Kp70 Kp7.2 Kp7b Kp7_2"),
        ("21", "0021 21.fasta 21.0", "210 2.1 7/21"),
        ("GCA_000123.1", "GCA_000123.2 GCA_000123.1_ASM9v1_genomic.fna", "GCA_000124.1"),
    ],
)
def test_which_names_look_alike(name, alike, unlike):
    names = pd.Series([*alike.split(), *unlike.split()])
    assert names[looks_like_any(names, pd.Series([name]))].tolist() == alike.split()


FILES = {
    PLASMID: "sample_id kpc | R1 1 | R2 0 | R3 1",
    CHROMOSOMAL: "sample_id shv | R1 1 | R2 1 | R3 2",
    "truth.tsv": "sample_id kpc | R1 1 | R2 0 | R3 0",
    "meta.tsv": "sample_id ST country | R1 7 Peru | R2 7 Peru | R3 8 Chad",
    "measured.tsv": "sample_id kpc | R1 1.5 | R3 0.25",
    "held.txt": "sample_id | R1 | R2 | R3",
}


@pytest.mark.parametrize("file", FILES)
def test_a_look_alike_in_any_file_stops_the_run_until_the_user_decides(tmp_path, file):
    def run(**keys):
        files = FILES | {file: FILES[file].replace("R3", "r03.fasta")}
        return build(tmp_path, files, holdouts={"h": {"samples": "held.txt"}}, **keys).run("T", "h")

    def last_record(run):
        record = run.records.query("gene == 'kpc'").iloc[-1]
        return record[["outcome", "st", "country", "measured"]].tolist()

    with pytest.raises(InputError, match=r"1 of its names are not in .*'r03\.fasta'.*names: loose"):
        run()
    assert last_record(run(names="loose")) == ["FP", "ST8", "Chad", 0.25]
    if file != CHROMOSOMAL:
        assert last_record(run(names="exact")) != ["FP", "ST8", "Chad", 0.25]


def test_names_that_are_matched_may_look_alike(tmp_path):
    both = "sample_id kpc | 1 1 | 01 0"
    assert by_sample(build(tmp_path, {PLASMID: both, "truth.tsv": both}).run("T"), "truth") == {"01": 0, "1": 1}


def test_loose_names_never_merge_two_samples(tmp_path):
    files = {PLASMID: "sample_id kpc | ERR1 1", "truth.tsv": "sample_id kpc | ERR1_spades 1 | ERR1_skesa 0"}
    with pytest.raises(InputError, match="'ERR1_spades', 'ERR1_skesa' all look like one name"):
        build(tmp_path, files, names="loose").run("T")


COUNTS = "sample_id kpc | R1 1 | R2 0 | R3 1 | R4 0"
BASE = {PLASMID: COUNTS, "truth.tsv": COUNTS, "held.txt": "R3 | R4"}
HOLDOUT = {"h": {"samples": "held.txt"}}
TRAINED = {"T": {"calls": "calls", "training": "train.txt"}}


def test_exact_names_clear_a_holdout_that_only_looks_leaked(tmp_path):
    files = BASE | {"train.txt": "R03 | R1"}
    with pytest.raises(InputError, match=r"not held out.*'R3'.*names: exact"):
        build(tmp_path, files, tiers=TRAINED, holdouts=HOLDOUT).run("T", "h")
    assert (
        build(tmp_path, files, tiers=TRAINED, holdouts=HOLDOUT, names="exact").run("T", "h").about.standing
        == "held out"
    )


@pytest.mark.parametrize(("tie", "verified"), [("", False), ("| R4 SAMN4", True)])
def test_a_holdout_is_verified_only_where_a_leak_could_be_seen(tmp_path, tie, verified):
    files = BASE | {"train.txt": "SAMN1 | SAMN9", "meta.tsv": f"sample_id biosample | R1 SAMN1 | R3 SAMN3 {tie}"}
    run = build(tmp_path, files, tiers=TRAINED, holdouts=HOLDOUT).run("T", "h")
    assert ("independence_unverified" not in findings_of(run)) == verified


@pytest.mark.parametrize(
    ("training", "standing"),
    [
        ("R1 | R2 | R3", "in-sample"),
        ("R1 | R9", "1 of 4 samples trained on"),
        ("R8 | R9", "no sample known to be trained on"),
        (None, "training not known"),
    ],
)
def test_in_sample_needs_a_list_that_holds_most_of_the_cohort(tmp_path, training, standing):
    run = build(tmp_path, BASE | {"train.txt": training or "R1"}, **({"tiers": TRAINED} if training else {})).run("T")
    assert run.about.standing == standing
    assert ("in-sample" in run.summary()) == (standing == "in-sample")


def test_a_config_is_evidence_only_if_it_trains_on_these_calls(tmp_path):
    for name in ("calls.tsv", "other.tsv"):
        write(tmp_path / name, "sample_id\tblaKPC\nS1\t1\nS2\t0\n")
    config = "out_dir: calls.tsv\nkpsc_gt_path: calls.tsv\npretrained_checkpoint: model.pth\nepochs: "
    assert "(in-sample)" in command("summary", write(tmp_path / "c.yaml", config + "5")).stdout
    assert "(training not known)" in command("summary", tmp_path / "c.yaml", "--calls", tmp_path / "other.tsv").stdout
    assert "(training not known)" in command("summary", write(tmp_path / "c.yaml", config + "0")).stdout


def test_an_untrained_caller_is_neither_in_sample_nor_unverified(tmp_path):
    callers = {"plain": {"calls": "calls", "trained": False}, "learnt": {"calls": "calls"}}
    study = build(tmp_path, BASE, callers=callers, holdouts=HOLDOUT)
    assert [study.run(name, cohort).about.standing for name in callers for cohort in ("all", "h")] == [
        "not trained",
        "held out",
        "training not known",
        "held out, independence not verified",
    ]


def test_holdouts_that_overlap_say_so(tmp_path):
    files = BASE | {"apart.tsv": "sample_id kpc | R2 0 | R3 1", "other.txt": "R1"}
    holdouts = HOLDOUT | {"a": {"calls": {"T": "apart.tsv"}}, "o": {"samples": "other.txt"}}
    study = build(tmp_path, files, holdouts=holdouts)
    assert "shares 1 sample with holdout a," in findings_of(study.run("T", "h"))["holdouts_overlap"]
    assert "holdouts_overlap" not in findings_of(study.run("T", "o"))


@pytest.mark.parametrize("long_read", ["", "| L1 -1"])
@pytest.mark.parametrize("metadata", ["Run BioSample | L1 B1 | R1 B1", "run_accession sample_accession | L1;R1 B1"])
def test_a_biosample_counts_by_its_first_run_that_was_called(tmp_path, long_read, metadata):
    files = {PLASMID: f"sample_id kpc | R1 1 {long_read}", "truth.tsv": "biosample kpc | B1 1", "meta.tsv": metadata}
    assert cells(row_of(build(tmp_path, files).run("T").metrics)) == [1, 0, 0, 0]


def test_a_holdout_keeps_an_isolate_whose_earlier_run_it_does_not_list(tmp_path):
    files = BASE | {"meta.tsv": "sample_id biosample | R1 B1 | R3 B1"}
    assert by_sample(build(tmp_path, files, holdouts=HOLDOUT).run("T", "h"), "truth") == {"R3": 1, "R4": 0}


def test_a_biosample_that_only_the_truth_ties_finds_its_run(tmp_path):
    run = build(tmp_path, BASE | {"truth.tsv": "sample_id biosample kpc | R1 B1 1 | R2 B2 0"}).run("T")
    assert set(run.sample("B2")["sample_id"]) == {"R2"}


@pytest.mark.parametrize("key", ["Name", "Sample", "Isolate", "Genome_Name", "BioSample_ID", "Run", "strain"])
def test_of_several_key_columns_the_one_that_matches_is_taken(tmp_path, key):
    files = {"meta.tsv": f"sample_id {key} ST | a R1 7 | b R2 8", "truth.tsv": f"accession {key} kpc | x R1 1 | y R2 0"}
    run = build(tmp_path, {PLASMID: "sample_id kpc | R1 1 | R2 1"} | files).run("T")
    assert run.records.query("gene == 'kpc'")[["outcome", "st"]].to_numpy().tolist() == [["TP", "ST7"], ["FP", "ST8"]]


def test_hits_are_keyed_by_the_column_that_matches(tmp_path):
    write(
        tmp_path / "hits.tsv",
        [{"BioSample": f"SAMN{n}", "Isolate": f"R{n}"} | hit(s) for n, s in ((1, "blaKPC"), (2, "x"))],
    )
    run = build(tmp_path, {PLASMID: "sample_id kpc | R1 1 | R2 1"}, truth={"amrfinder": "hits.tsv"}).run("T")
    assert by_sample(run, "truth") == {"R1": 1, "R2": 0}


def test_a_column_of_samples_under_an_unknown_heading_is_refused(tmp_path):
    path = write(tmp_path / "all.tsv", [{"genome": name} | hit("blaKPC") for name in "AB"])
    with pytest.raises(InputError, match="'genome' may name several samples"):
        copies_of("blaKPC", path)


def test_a_sample_that_starts_again_is_refused(tmp_path):
    parts = (tsv([hit("blaSHV", name, contig_id=contig)]) for name, contig in ("Aa", "Ba", "Ab"))
    with pytest.raises(InputError, match="line 6: the sample 'A' starts again"):
        copies_of("blaSHV", write(tmp_path / "all.tsv", "".join(parts)))


WILD_TYPE = [hit("gyrA_S83S", element_name="GyrA [WILDTYPE]", subtype="POINT", method="POINTX")]


@pytest.mark.parametrize(
    ("layout", "beside"),
    [
        ("{}.amrfinder", {"S1.fasta": ">contig\nACGT\n", "notes.txt": "Run on Monday\n"}),
        ("{}", {"summary.tsv": "Isolate\tESBL\nS1\tnone\n"}),
        ("{}/amrfinder.out", {"S1/summary_matches.txt": "Isolate\tESBL\nS1\tnone\n", "S1/points.out": WILD_TYPE}),
        ("{0}/{0}_amr.tsv", {}),
        ("batch/{}.tsv", {}),
        ("{}.tsv", {"S1-all.tsv": WILD_TYPE, "S2_mutations.tsv": NO_HITS}),
    ],
)
def test_a_folder_gives_each_sample_once(tmp_path, layout, beside):
    files = {layout.format("S1"): [hit("blaKPC-2")], layout.format("S2"): NO_HITS} | beside
    for name, content in files.items():
        write(tmp_path / name, content)
    assert copies_of("blaKPC", tmp_path) == {"S1": 1, "S2": 0}


def test_kleborates_hamronization_copy_is_passed_over(tmp_path):
    copy = [{"Input File Name": "S1", "Gene Symbol": "KPC-2", "Analysis Software Name": "Kleborate"}]
    write(tmp_path / "a_hAMRonization_output.txt", copy)
    write(tmp_path / "b_output.txt", [assembly("S1", Bla_Carb_acquired="KPC-2"), assembly("S2")])
    assert copies_of("blaKPC", tmp_path) == {"S1": 1, "S2": 0}


@pytest.mark.parametrize("text", ["Novel", "NF", "NF*", "ND", "ST-", "not collected", "0"])
def test_what_means_untyped(text):
    assert sequence_type(text) is None


def test_an_st_belongs_to_its_genus(tmp_path):
    species = ["Klebsiella pneumoniae", "K. pneumoniae", "Escherichia coli", "", "Escherichia coli"]
    metadata = pd.DataFrame({"Run": ["R1", "R2", "R3", "R4", "T1"], "Organism": species, "ST": "15"})
    files = BASE | {"meta.tsv": metadata, "train.txt": "T1", "held.txt": "R1 | R2 | R3 | R4"}
    samples = build(tmp_path, files, tiers=TRAINED, holdouts=HOLDOUT).run("T", "h").samples
    assert samples["st"].tolist() == ["ST15", "ST15", "ST15 (Escherichia)", "ST15"]
    assert samples["n_in_training"].tolist() == [0, 0, 1, 0]


def test_other_columns_of_the_metadata(tmp_path):
    files = {
        "meta1.tsv": "sample_id biosample Year ward | R1,R9 B1 2019 007 | R2 B2 missing 012 | R2 B2 missing 013",
        "meta2.tsv": "biosample year depth | B1 1999 30,5 | B2 2020 8",
    }
    metadata = build(tmp_path, BASE | files).run("T").frames.metadata.iloc[:3].astype(object)
    assert metadata.where(metadata.notna(), None).to_dict("list") == {
        "biosample": ["B1", "B2", None],
        "Year": [2019, 2020, None],
        "ward": ["007", None, None],
        "depth": [30.5, 8, None],
    }


@pytest.mark.parametrize("depths", [("30,5", "1.200"), ("30.5", "1,200"), ("30", "1,200")])
def test_numbers_that_could_be_read_in_two_ways_stay_text(tmp_path, depths):
    files = {"meta.tsv": "sample_id depth | R1 {} | R2 {}".format(*depths)}
    assert tuple(build(tmp_path, BASE | files).run("T").frames.metadata["depth"][:2]) == depths


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"by": ["contry"]}, "no column 'contry', which `by` names; did you mean 'country'"),
        ({"exclude": {"kpc": {"specis": ["x"]}}}, "did you mean 'species'"),
        ({"exclude": {"kcp": {"country": ["Peru"]}}}, "no gene 'kcp'"),
        ({"exclude": {"kpc": {"COUNTRY": ["Perou"]}}}, "no sample has the COUNTRY 'Perou'.*did you mean 'Peru'"),
    ],
)
def test_what_by_and_exclude_name_must_exist(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, FILES, **keys).run("T")


def test_no_edit_reaches_what_was_read(tmp_path):
    spec = build(tmp_path, FILES, {"kpc": KPC}).spec.run("T")
    frames = read_frames(spec)
    for frame in (
        frames.samples,
        frames.metadata,
        frames.raw["kpc"],
        read_experiment(spec).reference.counts["amrfinder"],
    ):
        frame.loc[:, frame.columns.intersection(["st", "country", "truth", "kpc"])] = float("nan")
    again = read_frames(spec)
    assert (again.samples["st"][0], again.metadata["country"][0]) == ("ST7", "Peru")
    assert (
        again.records["truth"].tolist()
        == read_experiment(spec).reference.counts["amrfinder"]["kpc"].tolist()
        == [1, 0, 0]
    )


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "counts.tsv", "sample_id\tblaKPC\nS1\t1\nS2\t0\n")
    write(tmp_path / "apart/study.yaml", "truth: {amrfinder: ~/counts.tsv}\ntiers: {T: {calls: ~/counts.tsv}}")
    assert len(load_study("~/apart/study.yaml").run().samples) == 2
    assert "2 samples" in command("summary", "--calls=~/counts.tsv", "--truth=~/counts.tsv").stdout
    assert command("convert", "~/counts.tsv").exit_code == 0


@pytest.mark.parametrize("text", ["Novel ST", "N.D.", "n/d", "Unassigned", "Undetermined"])
def test_other_words_for_untyped(text):
    assert sequence_type(text) is None


@pytest.mark.parametrize(("first", "second"), [("K.pneumoniae", "E.coli"), ("Klebsiella", "Escherichia")])
def test_an_st_belongs_to_its_genus_however_that_is_written(tmp_path, first, second):
    metadata = f"sample_id ScientificName ST | R1 {first} 15 | R2 {first} 15 | R3 {second} 15"
    files = {PLASMID: FILES[PLASMID], "truth.tsv": FILES[PLASMID], "meta.tsv": metadata}
    one, two, three = build(tmp_path, files).run("T").samples["lineage"]
    assert "ST15" == one == two != three


@pytest.mark.parametrize(
    ("calls", "truth"),
    [
        ("sample_id kpc | R1;R2 1 | R3 0", "sample_id kpc | R2 1 | R3 0"),
        ("sample_id biosample kpc | R1 B1 1 | R2 B1 1 | R3 B2 0", "sample_id kpc | R1 1 | R2 1 | R3 0"),
        ("sample_id biosample kpc | R1 B1 1 | R3 B2 0", "biosample kpc | B1 1 | B2 0"),
    ],
)
def test_the_calls_too_can_say_which_runs_are_one_isolate(tmp_path, calls, truth):
    metrics = build(tmp_path, {PLASMID: calls, "truth.tsv": truth}, {"kpc": KPC}).run("T").metrics
    assert metrics[["tp", "tn"]].to_numpy().tolist() == [[1, 1]]


@pytest.mark.parametrize("key", ["SampleID", "Sample-ID", "sample.id", "Genome.Name", "SampleName", "acc"])
def test_other_spellings_of_a_key(tmp_path, key):
    assert copies_of("blaKPC", write(tmp_path / "t.tsv", f"{key}\tblaKPC\nR1\t1\n")) == {"R1": 1}


def test_loose_names_pair_two_callers_that_spell_samples_differently(tmp_path):
    plain, suffixed = "sample_id kpc | R1 1 | R2 0 | R3 1", "sample_id kpc | R1 1 | R2_contigs 0 | R3_contigs 0"
    files = {"a.tsv": plain, "b.tsv": suffixed, "truth.tsv": plain, "held.txt": "R1 | R2 | R3"}
    keys = {"tiers": {"A": {"calls": "a.tsv"}, "B": {"calls": "b.tsv"}}, "holdouts": {"h": {"samples": "held.txt"}}}
    study = build(tmp_path, files, {"kpc": KPC}, names="loose", **keys)
    assert study.comparisons[["n", "fnr_a", "fnr_b"]].to_numpy().tolist() == [[3, 0, 0.5]]
    a, b, truth, panel = (tmp_path / name for name in ("a.tsv", "b.tsv", "truth.tsv", "panel.yaml"))
    assert (
        "Both hold 3 samples" in command("compare", a, b, "--truth", truth, "--panel", panel, "--names", "loose").stdout
    )


def test_loose_names_may_follow_a_file_of_hits_that_is_named_after_its_sample(tmp_path):
    hits = write(tmp_path / "R1.tsv", [hit("blaKPC-2")])
    counts = write(tmp_path / "counts.tsv", "sample_id\tblaKPC\nR1_contigs\t1\n")
    assert "Both hold 1 sample" in command("compare", hits, counts, "--truth", counts, "--names", "loose").stdout
