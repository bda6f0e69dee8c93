"""The reading is shown and can be corrected; no gene is lost or invented; two readings that differ stop the run."""

import shutil

import pandas as pd
import pytest

from evalkit import InputError, load_study
from evalkit.inputs.panel import usual_name
from evalkit.inputs.study_file import read_study
from evalkit.inputs.tiers import every_name
from tests.inputs.builders import NO_HITS, OTHER_CLASSES, assembly, command, converted, copies_of, hit, write
from tests.studies import CHROMOSOMAL, PLASMID, build, cells, findings_of, row_of
from tests.studies import write as write_table

FOUR = "sample_id blaKPC | R1 1 | R2 0 | R3 1 | R4 0"


def study_of(folder, calls=FOUR, truth=FOUR, files=None, **keys):
    """A study of one table of calls that names no panel. A list of rows is a genotyper's output."""
    for name, table in {"calls.tsv": calls, "truth.tsv": truth}.items():
        (write if isinstance(table, list) else write_table)(folder / name, table)
    return build(folder, files or {}, **{"panel": None, "tiers": {"T": {"calls": "calls.tsv"}}} | keys)


def scores(study):
    return {row["gene"]: cells(row) for _, row in study.run().metrics.iterrows()}


def kleborate(strain, **columns):
    return assembly(strain) | OTHER_CLASSES | columns


def hamronized(sample, symbol, name="", tool="abricate", **columns):
    row = {"input_file_name": sample, "gene_symbol": symbol, "gene_name": name, "analysis_software_name": tool}
    return row | {"coverage_percentage": 100, "sequence_identity": 100} | columns


def test_the_inputs_block_shows_each_files_reading(tmp_path):
    files = {"meta.tsv": "Run BioSample Organism MLST ward | R1 B1 E.coli 7 secret | R2 B2 E.coli 8 secret"}
    files |= {"held.txt": "R1 | R2", "train.txt": "accession year | R4 2019"}
    tiers, holdouts = {"T": {"calls": "calls.tsv", "training": "train.txt"}}, {"h": {"samples": "held.txt"}}
    truth = "strain blaKPC lane | R1 1 1 | R2 0 2"
    text = study_of(tmp_path, truth=truth, files=files, tiers=tiers, holdouts=holdouts).run("T", "h").summary()
    assert text.split("\nINPUTS\n")[1].split("\n\n")[0].splitlines()[1:-1] == [
        "calls: calls.tsv (table of counts, 4 samples)",
        "  sample: sample_id",
        "truth: truth.tsv (table of counts, 2 samples)",
        "  sample: strain; not scored: lane",
        "metadata: meta.tsv (table, 2 samples)",
        "  sample: Run; BioSample: BioSample; species: Organism; ST: MLST; other metadata: ward",
        "holdout: held.txt (list, 2 samples)",
        "training: train.txt (table, 1 sample)",
        "  sample: accession; not scored: year",
    ]
    assert text.index("SAMPLE FLOW") < text.index("INPUTS")
    assert "secret" not in text
    assert str(tmp_path) not in text


def test_columns_gives_each_role_in_every_file_that_has_the_heading(tmp_path):
    calls = "Genome blaKPC sul1 | R1 1 1 | R2 1 0 | R3 0 0"
    files = {"meta.tsv": "Genome Tube Taxon Pasteur ST | R1 T1 E.coli 7 1 | R2 T1 E.coli 7 2 | R3 T2 E.coli 9 3"}
    roles = {"sample": "Genome", "biosample": "Tube", "species": "Taxon", "st": "Pasteur", "ignore": ["sul1"]}
    study = study_of(tmp_path, calls, "Tube blaKPC sul1 | T1 1 1 | T2 0 0", files, columns=roles)
    assert scores(study) == {"blaKPC": [1, 0, 0, 1]}
    assert study.run().samples[["biosample", "species", "st"]].to_numpy().tolist() == [
        ["T1", "E. coli", "ST7"],
        ["T1", "E. coli", "ST7"],
        ["T2", "E. coli", "ST9"],
    ]
    fates = study.run().columns.set_index(["kind", "column"])["fate"]
    assert (fates["truth", "sul1"], fates["metadata", "ST"]) == ("ignored", "passed over")
    assert sorted(every_name(study.spec)) == ["R1", "R2", "R3", "T1", "T2"]


def test_a_stated_heading_that_no_file_has_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column 'Pastuer', which `columns` names; did you mean 'Pasteur'"):
        study_of(tmp_path, files={"meta.tsv": "sample_id Pasteur | R1 7"}, columns={"st": "Pastuer"}).run()


@pytest.mark.parametrize("role", ["sample", "biosample", "species", "ignore"])
def test_a_mistyped_heading_is_refused_in_any_role(tmp_path, role):
    table = write(tmp_path / "a.tsv", "sample_id\tblaKPC\tPasteur\nR1\t1\t7\nR2\t0\t8\n")
    message, option = "no column 'Pastuer', which `columns` names; did you mean 'Pasteur'", f"--column={role}=Pastuer"
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, files={"meta.tsv": "sample_id Pasteur | R1 7"}, columns={role: "Pastuer"}).run()
    assert message in command("summary", "--calls", table, "--truth", table, option).stderr
    assert message in command("compare", table, shutil.copy(table, tmp_path / "b.tsv"), "--truth", table, option).stderr
    assert message in command("convert", table, option).stderr


def test_a_heading_may_be_in_the_calls_of_one_run_alone(tmp_path):
    ours = write(tmp_path / "a.tsv", "sample_id\tblaKPC\nR1\t1\nR2\t0\n")
    theirs = write(tmp_path / "b.tsv", "Genome\tblaKPC\nR1\t1\nR2\t0\n")
    study = "truth: {amrfinder: a.tsv}\ntiers: {a: {calls: a.tsv}}\ncallers: {b: {calls: b.tsv}}\n"
    path = write(tmp_path / "study.yaml", study + "columns: {sample: Genome}")
    assert scores(load_study(path)) == {"blaKPC": [1, 0, 0, 1]}
    assert command("compare", ours, theirs, "--truth", ours, "--column", "sample=Genome").exit_code == 0


def test_the_option_column_reaches_every_command(tmp_path):
    hits = write(tmp_path / "hits.tsv", [{"genome": "A"} | hit("blaKPC-2"), {"genome": "B"} | hit("fosA")])
    assert "--column sample=genome" in command("convert", hits).stderr
    option = ["--column", "sample=genome"]
    assert converted(hits, *option)["blaKPC"].to_dict() == {"A": "1", "B": "0"}
    assert "sample: genome" in command("summary", "--calls", hits, "--truth", hits, *option).stdout
    assert command("compare", hits, hits, "--truth", hits, *option).exit_code == 0
    text = "truth: {amrfinder: hits.tsv}\ntiers: {T: {calls: hits.tsv}}\ncolumns: {ignore: Type}"
    study = write(tmp_path / "study.yaml", text)
    stated = read_study(write(tmp_path / "v.yaml", f"based_on: {study}\ncolumns: {{sample: [genome]}}")).settings
    assert (stated.columns.sample, stated.columns.ignore) == (("genome",), ("Type",))
    assert command("convert", hits, "--column", "genome").exit_code == 2


@pytest.mark.parametrize("blank", ["", "NA", "missing"])
def test_an_empty_cell_gives_way_to_another_column_of_its_role(tmp_path, blank):
    metadata = pd.DataFrame({"Run": ["R1", "R2"], "species": [blank, "E. coli"], "Organism": "K. oxytoca"})
    samples = study_of(tmp_path, files={"meta.tsv": metadata}).run().samples
    assert samples["species"].tolist()[:2] == ["K. oxytoca", "E. coli"]


@pytest.mark.parametrize("word", ["pending", "TBD", "no accession"])
def test_a_word_ties_no_runs_together(tmp_path, word):
    metadata = pd.DataFrame({"sample_id": ["R1", "R2", "R3", "R4"], "biosample": [word, word, "B1", "B1"]})
    assert scores(study_of(tmp_path, files={"meta.tsv": metadata})) == {"blaKPC": [2, 0, 0, 1]}


def test_only_placeholders_are_unknown(tmp_path):
    values = {
        "site": ["Not sterile", "Missing link", "not collected", "missing: control"],
        "depth": [3, 5, "#DIV/0!", 8],
    }
    metadata = pd.DataFrame({"sample_id": ["R1", "R2", "R3", "R4"]} | values)
    samples = study_of(tmp_path, files={"meta.tsv": metadata}).run().samples
    assert samples["site"].dropna().tolist() == ["Not sterile", "Missing link"]
    assert samples["depth"].dropna().tolist() == [3, 5, 8]


@pytest.mark.parametrize(("column", "groups"), [("Omp_mutations", {"-": 2, "OmpK36GD": 1}), ("ward", {"OmpK36GD": 1})])
def test_kleborates_dash_is_a_group_of_its_own(tmp_path, column, groups):
    files = {"meta.tsv": f"strain ST {column} | R1 - - | R2 7 - | R3 7 OmpK36GD | R4 7 ."}
    run = study_of(tmp_path, files=files).run()
    assert run.by(column).dropna(subset=column).set_index(column)["n_eval"].to_dict() == groups
    assert run.samples["st"].count() == 3


@pytest.mark.parametrize(
    ("name", "usual"),
    [
        ("tet(B)_2", "tet(B)"),
        ("blaTEM-1B_1_AY458016", "blaTEM-1B"),
        ("aph(6)-Id_4", "aph(6)-Id"),
        ("armA_1", "armA"),
        ("strB_1", "aph(6)-Id"),
        ("catII", "catA2"),
        *((name, name) for name in ("blaOXA_48", "CTX_M_15", "CTX-M_15", "mcr_1_1", "mcr-1.1")),
    ],
)
def test_entry_numbers_and_synonyms(name, usual):
    assert usual_name(name) == usual


def test_two_tools_names_for_one_gene_are_matched(tmp_path):
    calls = [
        kleborate("A", AGly_acquired="strB.v1*;aac(3)-IIa.v1", Tmt_acquired="dfr22", Bla_acquired="TEM-1D.v1^"),
        kleborate("B", AGly_acquired="aac(3)-IIa.v2"),
    ]
    truth = [hit(symbol, "A", contig_id=symbol) for symbol in ("aph(6)-Id", "aac(3)-IIe", "dfrA22", "blaTEM-1")]
    study = study_of(tmp_path, calls, [*truth, hit("aac(3)-IIa", "B")])
    genes = ["aac(3)-IIa", "aac(3)-IIe", "aph(6)-Id", "blaTEM-1", "dfrA22"]
    assert scores(study) == {gene: [1, 0, 0, 1] for gene in genes}
    assert "genes_unmatched" not in findings_of(study.run())


def test_a_catalogues_entries_are_one_gene(tmp_path):
    calls = [hamronized("A", "sul2_2"), hamronized("B", "sul2_15"), hamronized("C", "")]
    assert scores(study_of(tmp_path, calls, "Name sul2 | A 1 | B 1 | C 0")) == {"sul2": [2, 0, 0, 1]}


def test_hamronized_hits_without_a_place(tmp_path):
    rows = [hamronized("A", "blaSHV", allele, "csstar") for allele in ("blaSHV-1", "blaSHV-5", "blaSHV-5")]
    path = write(tmp_path / "h.tsv", [*rows, hamronized("B", "blaCTX", "blaCTX-M-3", "csstar")])
    assert converted(path)[["blaSHV", "blaCTX-M"]].to_numpy().tolist() == [["2", "0"], ["0", "1"]]


@pytest.mark.parametrize("token", ["SHV-1b-b*", "SHV-5*$", "SHV-2^ +SHV:p.Gly238Ser", "SHV-7 (new)", "SHV-1_x?"])
def test_a_kleborate_token_is_never_zero_for_what_follows_its_allele(tmp_path, token):
    assert copies_of("blaSHV", write(tmp_path / "k.tsv", [assembly("A", Bla_chr=token)])) == {"A": 1}


def test_genes_that_kleborate_leaves_out_are_not_scored_against_it(tmp_path):
    calls = [hit("fosA", "A"), hit("oqxB19", "A"), hit("fosA4", "A", contig_id="p"), hit("fosA", "B")]
    truth = [kleborate("A", Fcyn_acquired="fosA4"), kleborate("B")]
    study = study_of(tmp_path, calls, truth)
    assert scores(study) == {"fosA4": [1, 0, 0, 1]}
    assert findings_of(study.run())["genes_unmatched"].startswith("Kleborate leaves out the fosA and oqxAB")
    named = study_of(
        tmp_path, calls, truth, genes={"fosA": {"side": "plasmid", "mode": "presence"}}, panel="panel.yaml"
    )
    assert row_of(named.run().metrics, "fosA")["n_eval"] == 0
    assert "Kleborate leaves out" in named.run().genes["not_scored"][0]


@pytest.mark.parametrize(("called", "severity"), [(0, "note"), (1, "warning")])
def test_genes_with_carriers_on_one_side_are_named_commonest_first(tmp_path, called, severity):
    calls, truth = f"Name blaKPC tetX | A 1 {called} | B 0 0", "Name blaKPC armA sul1 qnrS1 | A 1 1 1 0 | B 0 0 2 0"
    finding = study_of(tmp_path, calls, truth).run().findings.set_index("kind").loc["genes_unmatched"]
    assert (finding["severity"], finding["genes"]) == (severity, "sul1, armA" + ", tetX" * called)
    assert "sul1 (2) and armA (1)" in finding["text"]


@pytest.mark.parametrize(("column", "named"), [("blaKPC", ""), ("KPC-2", "KPC-2")])
def test_the_column_of_a_family_names_no_allele(tmp_path, column, named):
    assert study_of(tmp_path, truth=f"Name {column} | R1 1 | R2 0").run().records["truth_alleles"].iloc[0] == named


def test_a_plain_word_is_a_gene_only_by_its_signal_or_a_panel(tmp_path):
    both = "Name blaKPC plate PCR pvl toxin pcn_toxin | A 1 1 1 1 1 2 | B 0 0 0 0 0 0"
    assert list(scores(study_of(tmp_path, both, both))) == ["blaKPC", "pvl", "toxin"]
    genes = {"plate": {"side": "plasmid", "mode": "presence"}}
    assert list(scores(study_of(tmp_path, both, both, genes=genes, panel="panel.yaml"))) == ["plate"]


@pytest.mark.parametrize(
    ("values", "message"), [("99 100", "too many for copies"), ("0.4 0", "pcn_tetA.*call_threshold"), ("+ -", "number")]
)
def test_a_genes_column_that_holds_no_copies_is_refused(tmp_path, values, message):
    calls, truth = "Name blaKPC tetA | A 1 {} | B 0 {}".format(*values.split()), "Name blaKPC tetA | A 1 1 | B 0 0"
    with pytest.raises(InputError, match=f"column tetA: .*{message}.*--column ignore=tetA"):
        study_of(tmp_path, calls, truth).run()
    assert list(scores(study_of(tmp_path, calls, truth, columns={"ignore": "tetA"}))) == ["blaKPC"]


def test_porins_and_ramr_are_scored_for_deletion(tmp_path):
    files = {CHROMOSOMAL: "Name ompK36 ramR | A 0 1 | B 1 1 | C 1 0"}
    truth = "Name ompK36 ramR | A 0 1 | B 0 1 | C 1 0"
    study = study_of(tmp_path, truth=truth, files=files, tiers={"T": {"calls": "calls"}})
    assert scores(study) == {"ompK36": [1, 0, 1, 1], "ramR": [1, 0, 0, 2]}


def test_a_configs_table_of_genes_gives_thresholds_and_may_be_missing(tmp_path):
    write_table(tmp_path / PLASMID, "Name sul1 sul2 pcn_sul1 pcn_sul2 | A 1 1 3 3 | B 0 0 0 0")
    keys = f"out_dir: calls\nkpsc_gt_path: {PLASMID}\npcn_absent_threshold: 0.2\nplasmid_gene_coords_path: genes.tsv"
    config = write(tmp_path / "config.yaml", keys)
    assert load_study(config).run().genes["threshold"].tolist() == [0.2, 0.2]
    write_table(tmp_path / "genes.tsv", "gene contig absent_threshold | sul1 p . | sul2 p 0.6")
    assert load_study(config).run().genes["threshold"].tolist() == [0.2, 0.6]


@pytest.mark.parametrize("native", [False, True])
def test_a_truth_of_one_allele_stops_only_where_its_family_would_score_otherwise(tmp_path, native):
    def study(truth, **keys):
        hits = [hit("blaKPC-2", "A"), hit("blaKPC-3", "A", contig_id="b"), hit("blaKPC-3", "B"), hit("fosA", "C")]
        calls = hits if native else "Name blaKPC-2 blaKPC-3 | A 1 1 | B 0 1 | C 0 0"
        return study_of(tmp_path, calls, truth, **keys)

    assert scores(study("Name blaKPC-2 | A 1 | C 0")) == {"blaKPC": [1, 0, 0, 1]}
    truth = "Name blaKPC-2 | A 1 | B 0 | C 0"
    with pytest.raises(InputError, match=r"only 'blaKPC-2'.*other alleles alone.*'blaKPC-3'.*panel that has blaKPC-2"):
        study(truth).run()
    for gene, expected in {"blaKPC": [1, 1, 0, 1], "blaKPC-2": [1, 0, 0, 2]}.items():
        genes = {gene: {"side": "plasmid", "mode": "presence"}}
        assert scores(study(truth, genes=genes, panel="panel.yaml")) == {gene: expected}


@pytest.mark.parametrize("other", ["passed", "blaNDM"])
def test_blanks_without_a_zero_stop_the_run_whatever_the_other_columns_hold(tmp_path, other):
    with pytest.raises(InputError, match=r"line 3, column blaKPC: .*absent, as in a pivot table, or unknown"):
        study_of(tmp_path, truth=f"Name blaKPC {other} | R1 1 0 | R2 . 1").run()


def test_a_sample_that_is_blank_throughout_is_unknown(tmp_path):
    assert scores(study_of(tmp_path, truth="Name blaKPC blaNDM | R1 1 0 | R2 . ."))["blaKPC"] == [1, 0, 0, 0]


def test_files_that_give_one_name_stop_even_if_they_agree(tmp_path):
    for name in ("left", "right"):
        write(tmp_path / f"{name}.tsv", [hit("blaKPC-2", "genome7")])
    with pytest.raises(InputError, match=r"right\.tsv: both this and .*left\.tsv call their sample 'genome7'"):
        copies_of("blaKPC", tmp_path)


def test_a_files_usual_suffixes_are_no_part_of_its_samples_name(tmp_path):
    write(tmp_path / "a/S1_contigs.amrfinder.tsv", [hit("blaKPC-2")])
    write(tmp_path / "a/S2.1_amr.tsv", NO_HITS)
    assert copies_of("blaKPC", tmp_path / "a") == {"S1": 1, "S2.1": 0}
    for assembler in ("spades", "skesa"):
        write(tmp_path / f"b/S1_{assembler}.tsv", NO_HITS)
    assert copies_of("blaKPC", tmp_path / "b") == {"S1_skesa": 0, "S1_spades": 0}


def test_tiers_without_a_size_must_be_listed_in_the_order_of_their_calls(tmp_path):
    def study(**tiers):
        return study_of(tmp_path, files={"few.tsv": "sample_id blaKPC | R1 1 | R2 0"}, tiers=tiers)

    many, few = {"calls": "calls.tsv"}, {"calls": "few.tsv"}
    assert study(A=few, B=many).tiers["tier"].tolist() == ["A", "B"]
    assert study(A=many | {"size": 9}, B=few | {"size": 5}).tiers["tier"].tolist() == ["B", "A"]
    with pytest.raises(InputError, match=r"'A' is listed before 'B'.*4 against 2.*`size`"):
        _ = study(A=many, B=few).tiers


def test_exclude_takes_runs_and_biosamples(tmp_path):
    files = {"meta.tsv": "sample_id biosample | R3 B3"}
    study = study_of(tmp_path, files=files, exclude={"blaKPC": {"sample_id": ["R2", "B3"]}})
    assert study.run().records["outcome"].tolist() == ["TP", "excluded", "excluded", "TN"]
    with pytest.raises(InputError, match="no sample has the sample_id 'R22'"):
        study_of(tmp_path, files=files, exclude={"blaKPC": {"sample_id": ["R22"]}}).run()


@pytest.mark.parametrize(
    ("content", "step"),
    [
        ("#FILE\tNUM_FOUND\tblaKPC-2\nR1.tab\t1\t100.00\nR2.tab\t0\t.\n", "hamronize abricate"),
        ("name,KPC.match,KPC.ref_seq\nR1,yes,KPC_2\nR2,no,NA\n", "hamronize ariba report.tsv"),
        ("Sample\tKPC-1_Bla\nR1\tKPC-2_809*\nR2\t-\n", "hamronize srst2 SAMPLE__fullgenes__"),
        ("Sample\tblaKPC\tsul1\nR1\tblaKPC-2_1\t-\nR2\t-\tsul1_2?\n", "hamronize srst2"),
        ("Isolate ID\tQuality Module\tGenotype\nR1\tPassed\tblaKPC-2\n", "hamronize staramr resfinder.tsv"),
        ("Isolate\tCarbapenemase\tESBL\nR1\tblaKPC-2\t\n", "amrfinder.out, as --truth"),
    ],
)
def test_a_tools_summary_is_refused_with_the_step_to_take(tmp_path, content, step):
    summary, counts = write(tmp_path / "summary.txt", content), write(tmp_path / "c.tsv", "Name\tblaKPC\nR1\t1\n")
    for calls, truth in ((summary, counts), (counts, summary)):
        result = command("summary", "--calls", calls, "--truth", truth)
        assert (result.exit_code, step in result.stderr) == (2, True)


def test_a_laboratorys_table_is_not_taken_for_a_summary(tmp_path):
    path = write(tmp_path / "lab.tsv", "Isolate\tCarbapenemase\tblaKPC\nR1\tKPC\t1\nR2\t\t0\n")
    assert copies_of("blaKPC", path) == {"R1": 1, "R2": 0}


def test_a_missing_file_says_what_to_set(tmp_path, monkeypatch):
    config = write(tmp_path / "config.yaml", "out_dir: calls\nkpsc_gt_path: t.tsv\nkpsc_kleborate_gt_path: k.tsv")
    with pytest.raises(InputError, match=r"k\.tsv: no such file.*--truth.*kpsc_kleborate_gt_path"):
        load_study(config)
    with pytest.raises(InputError, match=r"k\.tsv: no such file.*remove an optional one"):
        study_of(tmp_path, tiers={"T": {"calls": "k.tsv"}}).run()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"no such file as .*wrong\. .*set `study` in the first cell"):
        load_study("wrong")


def test_a_sorted_list_with_gaps_keeps_each_sample_with_its_own_row(tmp_path):
    files = {"held.txt": "sample_id | R2 | R4", "meta.tsv": "sample_id ST | R1 1 | R2 2 | R3 3 | R4 4"}
    samples = study_of(tmp_path, files=files, holdouts={"h": {"samples": "held.txt"}}).run("T", "h").frames.samples
    assert samples[["sample_id", "st"]].to_numpy().tolist() == [["R2", "ST2"], ["R4", "ST4"]]
    assert set(samples.filter(regex="^(later_run|has_truth|in_)").dtypes.astype(str)) == {"bool"}
