"""Every column is accounted for: which gene a name belongs to, the experiment's panel, and the caller's thresholds."""

import numpy as np
import pandas as pd
import pytest

from evalkit import InputError, load_study
from evalkit.inputs.panel import GeneEntry, make_gene
from tests.inputs.builders import NO_HITS, OTHER_CLASSES, assembly, command, converted, copies_of, hit, write
from tests.studies import CHROMOSOMAL, KPC, PLASMID, build, by_sample, cells, findings_of, row_of
from tests.studies import write as write_table


@pytest.mark.parametrize(
    ("gene", "own", "others"),
    [
        ("blaCTX-M", "CTX-M-15 blaCTX.M.15 ctx_m_14 bla_CTX-M CTX-M-15.v1 CTX-M-9-group", "CTX blaCTX-M-15_depth"),
        ("KPC", "blaKPC blaKPC-2 KPC_2 blaKPC-2_1 KPC-type", "blaKPC_alleles pcn_blaKPC KPC_type KPC_group"),
        ("blaKPC", "(Bla)KPC-2 _Bla_KPC_2 argannot~~~(Bla)KPC-2 blaKPC-2_1_AY034847", "(Bla)NDM-1 blaNDM-1_1_FN396876"),
        ("aac6-Ib-cr", "(AGly)aac6-Ib-cr aac_6___Ib_cr_1_DQ303918", "(AGly)aac6-Ib aac_6___Ib_1_M21682"),
        ("blaOXA-23", "blaOXA-27 OXA-239 OXA-23-like", "blaOXA-24 OXA-232 OXA-230"),
        ("blaOXA-48-like", "OXA-181 blaOXA-48", "blaOXA blaOXA-480 blaOXA-1"),
        ("aac3-II", "aac(3)-IId AAC(3)-IIe aac3-II", "aac(3)-IIIa aac(3)-IV aac(3)-Ia"),
        ("aph(2'')-Ia", "aac(6')-Ie/aph(2'')-Ia AAC(6')-Ie-APH(2'')-Ia aph2-Ia", "aph(2')-Ia aph(2'')-IIa"),
        ("aph(3')-Ib", "aph(3')-Ib aph.3...Ib APH_3___Ib", "aph(3'')-Ib aph.3....Ib APH_3____Ib"),
        ("ermC", "erm(C) ErmC", "erm(B)"),
        ("tet(A)", "tetA tet(A)_6", "tetA(58) tet(B)"),
        ("dfrA1", "dfrA1 dfrA1_10", "dfrA12 dfrA14"),
        ("blaZ", "blaZ BLAZ", "Z blaI"),
    ],
)
def test_which_names_a_gene_takes(gene, own, others):
    takes = make_gene(gene, GeneEntry(side="plasmid", mode="presence")).takes
    assert [name for name in [*own.split(), *others.split()] if takes(name)] == own.split()


def unnamed(folder, files, **keys):
    """A run whose study names no panel."""
    return build(folder, files, panel=None, **keys).run("T")


def test_a_family_takes_in_all_its_columns_on_both_sides(tmp_path):
    truth = "sample_id blaCTX-M-15 CTX-M-14 blaCTX-M-27 | R1 1 0 . | R2 0 1 . | R3 0 0 . | R4 0 . ."
    run = unnamed(tmp_path, {"truth.tsv": truth, PLASMID: "sample_id blaCTX-M | R1 1 | R2 0 | R3 0 | R4 0"})
    assert by_sample(run, "truth", "blaCTX-M") == {"R1": 1, "R2": 1, "R3": 0, "R4": None}
    assert run.discordant[["sample_id", "truth_alleles", "called_alleles"]].to_numpy().tolist() == [
        ["R2", "CTX-M-14", ""]
    ]


def test_counts_that_may_be_a_members_are_not_passed_over(tmp_path):
    files = {PLASMID: "sample_id blaNDM-1 blaNDM-1_found blaNDM-5_depth | R1 1 1 31.5 | R2 0 0 0.2"}
    files["truth.tsv"] = "sample_id blaNDM | R1 1 | R2 0"
    assert cells(row_of(unnamed(tmp_path, files).metrics, "blaNDM")) == [1, 0, 0, 1]
    with pytest.raises(InputError, match="'blaNDM-5_call' may hold the copies of blaNDM-5; call it blaNDM-5"):
        unnamed(tmp_path, files | {PLASMID: "sample_id blaNDM-1 blaNDM-5_call | R1 0 1 | R2 0 0"})


def test_a_family_map_takes_no_member_away_whatever_its_second_column_is_called(tmp_path):
    calls = "sample_id blaNDM-1 blaNDM-5 pX | R1 1 0 0 | R2 0 1 0 | R3 0 0 1 | R4 0 0 0"
    files = {PLASMID: calls, "truth.tsv": "sample_id blaNDM | R1 1 | R4 0", "map.tsv": "family ids | NDM blaNDM-1,pX"}
    assert list(by_sample(unnamed(tmp_path, files, family_map="map.tsv"), "call", "blaNDM").values()) == [1, 1, 1, 0]


EXPERIMENT = {
    CHROMOSOMAL: "sample_id mecA norA crr_mecA crr_norA | R1 1 1 1 1 | R2 0 1 0 1",
    PLASMID: "sample_id blaSHV blaTEM-1 blaTEM-30 year pcn_blaTEM-1 | R1 1 0 1 2019 0 | R2 0 0 0 2020 0",
    "truth.tsv": "sample_id year blaSHV blaKPC blaTEM mecA sul1 | R1 2019 1 0 1 1 0 | R2 2020 0 1 0 0 1",
}


def test_the_experiment_gives_the_panel(tmp_path):
    run = unnamed(tmp_path, EXPERIMENT)
    assert run.metrics[["gene", "side", "mode", "n_eval", "tp"]].to_numpy().tolist() == [
        ["mecA", "chromosomal", "presence", 2, 1],
        ["blaSHV", "plasmid", "presence", 2, 1],
        ["blaKPC", "plasmid", "presence", 0, 0],
        ["blaTEM", "plasmid", "presence", 2, 1],
    ]
    fates = run.columns.set_index(["kind", "column"])["fate"].sort_index()
    assert len(fates) == 5 + 6 + 7
    assert fates["calls"].drop("sample_id").to_dict() == (
        dict.fromkeys(["blaSHV", "blaTEM-1", "blaTEM-30", "mecA"], "scored")
        | dict.fromkeys(["crr_mecA", "pcn_blaTEM-1"], "signal")
        | dict.fromkeys(["norA", "crr_norA", "year"], "passed over")
    )
    assert fates["truth"]["blaKPC"] == "no calls for its gene"


def test_a_named_panel_says_which_genes_it_leaves_out(tmp_path):
    run = build(tmp_path, EXPERIMENT, {"mecA": {"side": "chromosomal", "mode": "presence"}}).run("T")
    assert run.metrics["gene"].tolist() == ["mecA"]
    assert "blaSHV and blaTEM." in findings_of(run)["genes_left_out"]
    assert set(run.columns.loc[run.columns["gene"] == "blaTEM", "fate"]) == {"not on the panel"}


def test_native_truth_serves_the_genes_that_only_the_calls_name(tmp_path):
    for sample, symbol in {"R1": "erm(C)", "R2": "fosA"}.items():
        write(tmp_path / "hits" / f"{sample}.tsv", [hit(symbol)])
    run = unnamed(tmp_path, {PLASMID: "sample_id ermC tetK | R1 1 0 | R2 1 0"}, truth={"amrfinder": "hits"})
    assert [(row.gene, row.tp, row.fp) for row in run.metrics.itertuples()] == [("ermC", 1, 1)]


def test_hits_that_are_named_after_their_family(tmp_path):
    family, partial = "CTX-M family class A beta-lactamase", "PARTIAL_CONTIG_ENDX"
    rows = {
        "fragment": ("blaCTX-M", family, partial, "beta-lactamase CTX-M-15"),
        "fragment_of_another": ("blaCTX-M", family, partial, "beta-lactamase CTX-M-14"),
        "new_allele": ("blaCTX-M", family, "BLASTX", "beta-lactamase CTX-M-15"),
        "exact": ("blaCTX-M-15", "beta-lactamase CTX-M-15", "ALLELEX", "beta-lactamase CTX-M-15"),
        "inexact_oxa": ("blaOXA", "OXA-23 family beta-lactamase", "BLASTX", "beta-lactamase OXA-23"),
    }
    hits = [hit(s, sample, element_name=n, method=m, closest_reference_name=c) for sample, (s, n, m, c) in rows.items()]
    genes = "genes:\n" + "".join(f"  {g}: {{side: plasmid, mode: presence}}\n" for g in ("blaCTX-M-15", "OXA-23"))
    counts = converted(write(tmp_path / "in.tsv", hits), "--panel", write(tmp_path / "panel.yaml", genes))
    assert counts.to_numpy().tolist() == [["", "0"], ["0", "0"], ["0", "0"], ["1", "0"], ["0", "1"]]


@pytest.mark.parametrize("cells", [{"hierarchy_node": "blaSHV-LEN"}, {"element_name": "SHV/LEN/OKP family"}])
def test_a_hit_that_may_be_len_is_no_copy_of_shv(tmp_path, cells):
    blank = dict.fromkeys(cells, "")
    rows = [hit("blaSHV", **cells), hit("blaSHV-12", contig_id="other", **blank)]
    assert copies_of("blaSHV", write(tmp_path / "S1.tsv", rows)) == {"S1": 1}


def test_each_kleborate_file_must_have_every_beta_lactamase_column(tmp_path):
    write(tmp_path / "whole.txt", [assembly("A", Bla_ESBL_acquired="KPC-31"), assembly("B")])
    write(tmp_path / "cut.txt", [{k: v for k, v in assembly("C").items() if k != "Bla_ESBL_inhR_acquired"}])
    assert copies_of("blaKPC", tmp_path) == {"C": None, "A": 1, "B": 0}
    assert copies_of("qnrB1", tmp_path) == {"C": 0, "A": 0, "B": 0}


@pytest.mark.parametrize("lacking", ["truncated_resistance_hits", "spurious_resistance_hits"])
def test_kleborate_output_without_its_partial_hits_says_so(tmp_path, lacking):
    path = write(tmp_path / "k.tsv", [{k: v for k, v in assembly("A").items() if k != lacking}])
    assert "lacks its lists of partial hits" in command("convert", path).stderr
    assert not command("convert", path, "--fragments", "absent").stderr


def test_native_output_names_its_alleles(tmp_path):
    write(tmp_path / "k.tsv", [assembly("S1", Bla_ESBL_acquired="KPC-31^", Bla_Carb_acquired="KPC-2"), assembly("S2")])
    write(tmp_path / "hits/S1.tsv", NO_HITS)
    write(tmp_path / "hits/S2.tsv", [hit("blaKPC-3"), hit("blaKPC-2", contig_id="other")])
    study = load_study(write(tmp_path / "study.yaml", "truth: {kleborate: k.tsv}\ntiers: {T: {calls: hits}}"))
    assert study.run().discordant[["truth_alleles", "called_alleles"]].to_numpy().tolist() == [
        ["KPC-2, KPC-31", ""],
        ["", "blaKPC-2, blaKPC-3"],
    ]


def called_at(folder, cutoff, config="", column="blaKPC-2"):
    signal = np.linspace(0.003, 2, 200)
    rows = pd.DataFrame({"sample_id": [f"R{n}" for n in range(200)], column: 1 * (signal >= cutoff)})
    write_table(folder / "calls.tsv", rows.assign(**{f"pcn_{column}": signal}))
    write_table(folder / "truth.tsv", rows.assign(**{column: 1 * (signal >= 0.1)}))
    return load_study(write(folder / "config.yaml", f"out_dir: calls.tsv\nkpsc_gt_path: truth.tsv\n{config}")).run()


@pytest.mark.parametrize(
    ("cutoff", "config", "column", "inferred"),
    [
        (0.2, "", "blaKPC-2", False),
        (0.65, "pcn_absent_threshold: 0.65", "blaKPC-2", False),
        (0.65, "", "blaKPC-2", True),
        (0.05, "pcn_absent_threshold: 0.2", "blaKPC-2", True),
        (0.5, "pcn_absent_threshold: 0.2", "blaCTX-M-15", False),
        (0.3, "pcn_absent_threshold: 0.3", "blaCTX-M-15", False),
    ],
)
def test_a_caller_is_judged_by_the_cutoff_that_it_used(tmp_path, cutoff, config, column, inferred):
    run = called_at(tmp_path, cutoff, config, column)
    assert dict(run.genes["member_thresholds"][0]) == {column: cutoff}
    assert ("cutoff_inferred" in findings_of(run), "strong_misses" in findings_of(run)) == (inferred, False)


def test_misses_among_strong_signals_are_not_explained_away_as_a_cutoff(tmp_path):
    rows = pd.DataFrame({"sample_id": [f"R{n}" for n in range(100)], "pcn_kpc": np.linspace(0.01, 3, 100)})
    rows["kpc"] = 1 * (rows["pcn_kpc"] >= 0.2)
    files = {"truth.tsv": rows[["sample_id", "kpc"]], PLASMID: rows.assign(kpc=rows["kpc"] * (rows.index % 10 > 0))}
    run = build(tmp_path, files, {"kpc": KPC}).run("T")
    assert dict(run.genes["member_thresholds"][0]) == {"kpc": 0.2}
    assert "strong_misses" in findings_of(run)


def test_pooled_alleles_are_normal(tmp_path):
    files = {PLASMID: "sample_id blaNDM-1 blaNDM-5 | R1 1 -1 | R2 0 -1", "truth.tsv": "sample_id NDM-5 | R1 1 | R2 0"}
    run = unnamed(tmp_path, files)
    assert cells(row_of(run.metrics, "blaNDM")) == [1, 0, 0, 1]
    assert run.findings.set_index("kind").loc["member_ignored", "severity"] == "note"


def test_seeds_must_call_the_same_genes(tmp_path):
    both = "sample_id blaKPC blaNDM | R1 1 0 | R2 0 1"
    files = {"truth.tsv": both, "a.tsv": both, "b.tsv": "sample_id blaKPC | R1 1 | R2 0"}
    study = build(tmp_path, files, panel=None, tiers={"T": {"calls": ["a.tsv", "b.tsv"]}})
    with pytest.raises(InputError, match=r"b\.tsv: the seeds of 'T' call different genes.*'blaNDM'"):
        _ = study.seeds


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [
        (["all.tsv", "cut.tsv"], "hold different samples.*for 3 of them, such as 'R197'"),
        (["cut.tsv", "all.tsv"], "hold different samples"),
        (["all.tsv", "nearly.tsv", "./all.tsv"], "listed twice"),
    ],
)
def test_seeds_must_be_different_calls_of_the_same_samples(tmp_path, seeds, cause):
    rows = pd.DataFrame({"sample_id": [f"R{n:03}" for n in range(200)], "blaKPC": [0, 1] * 100})
    files = {"truth.tsv": rows, "all.tsv": rows, "nearly.tsv": rows[:199], "cut.tsv": rows[:197]}
    with pytest.raises(InputError, match=cause):
        _ = build(tmp_path, files, panel=None, tiers={"T": {"calls": seeds}}).seeds


def scored(folder, calls, truth):
    """Each gene's side and its TP, FP, FN and TN, with no panel named."""
    write(folder / "study.yaml", f"truth: {{amrfinder: {truth}}}\ntiers: {{T: {{calls: {calls}}}}}\n")
    metrics = load_study(folder / "study.yaml").run("T").metrics.set_index("gene")
    return {gene: row.tolist() for gene, row in metrics[["side", "tp", "fp", "fn", "tn"]].iterrows()}


def test_a_column_of_allele_numbers_is_no_member_of_its_family(tmp_path):
    write_table(tmp_path / "calls.tsv", "sample_id blaSHV | R1 1 | R2 2")
    write_table(tmp_path / "truth.tsv", "sample_id blaSHV SHV_type | R1 1 11 | R2 2 28")
    assert scored(tmp_path, "calls.tsv", "truth.tsv") == {"blaSHV": ["chromosomal", 1, 0, 0, 1]}


def test_a_gene_in_both_call_tables_is_scored_from_the_plasmid_one(tmp_path):
    write_table(tmp_path / CHROMOSOMAL, "sample_id sul1 | R1 1 | R2 1")
    write_table(tmp_path / PLASMID, "sample_id sul1 | R1 1 | R2 0")
    assert scored(tmp_path, "calls", PLASMID) == {"sul1": ["plasmid", 1, 0, 0, 1]}


def test_a_name_that_the_calling_tool_gives_only_to_fragments_is_no_gene(tmp_path):
    whole = assembly("S1", AGly_acquired="aac(3)-IIa", Bla_Carb_acquired="KPC-2") | OTHER_CLASSES
    write(tmp_path / "k.tsv", [whole, assembly("S2", truncated_resistance_hits="aac(3)-IIe-40%") | OTHER_CLASSES])
    write_table(tmp_path / "truth.tsv", "sample_id blaKPC aac(3)-IIe | S1 1 1 | S2 0 0")
    assert list(scored(tmp_path, "k.tsv", "truth.tsv")) == ["blaKPC"]


@pytest.mark.filterwarnings("error")
def test_a_hundred_genes_in_native_output_bring_no_warning(tmp_path):
    symbols = [f"dfrA{number}" for number in range(1, 111)]
    write(tmp_path / "k.tsv", [OTHER_CLASSES | assembly("S1", Tmt_acquired=";".join(symbols))])
    assert list(scored(tmp_path, "k.tsv", "k.tsv")) == sorted(symbols)


def test_columns_of_aribas_names_are_told_apart(tmp_path):
    write_table(tmp_path / "t.tsv", "sample_id aph_3___Ia aac_3___Ia | R1 1 0 | R2 0 1")
    assert list(scored(tmp_path, "t.tsv", "t.tsv")) == ["aph_3___Ia", "aac_3___Ia"]
