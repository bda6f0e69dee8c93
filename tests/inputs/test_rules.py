"""The scoring rules, each on a table small enough to check by eye."""

import numpy as np
import pytest

from evalkit import InputError
from evalkit.metrics.arrays import cluster_codes
from tests.studies import CHROMOSOMAL, KPC, PLASMID, SHV, build, by_sample, cells, findings_of, flow_of, row_of

THREE_RUNS = {PLASMID: "sample_id kpc | R1 1 | R2 1 | R3 0"}
FIRST, SECOND = {"R1": 1, "R2": None, "R3": 0}, {"R1": None, "R2": 1, "R3": 0}
META = "sample_id sample_accession"
BRIDGES = {
    "biosample key": ("biosample kpc | B1 1 | B3 0", [f"{META} | R1,R2 B1 | R3 B3"], FIRST),
    "strain key": ("strain kpc | B1 1 | R3 0", [f"{META} | R2,R1 B1"], SECOND),
    "biosample as sample_id": ("sample_id kpc | B1 1 | R3 0", ["accession biosample | R2 B1 | R1 B1"], SECOND),
    "unknown key is a run": ("biosample kpc | R1 1 | R3 0", [f"{META} | R9 B9"], FIRST),
    "sample_id before biosample": ("biosample sample_id kpc | R2 R1 1 | B3 R3 0", [], FIRST),
    "blank sample_id": ("sample_id biosample kpc | . B1 1 | R3 . 0", [f"{META} | R1 B1 | R2 B1"], FIRST),
    "truth's first row": ("sample_id biosample kpc | R2 B1 1 | R1 B1 0 | R3 B3 0", [], SECOND),
    "truth's comma": ("sample_id kpc | R2,R1 1 | R3 0", [], SECOND),
    "metadata before truth": ("sample_id biosample kpc | R2 B1 0 | R1 B1 1 | R3 B3 0", [f"{META} | R1,R2 B1"], FIRST),
    "metadata before truth's comma": ("sample_id kpc | R2,R1 1 | R3 0", [f"{META} | R1 B1 | R2 B1"], FIRST),
    "truth under a later run": ("sample_id kpc | R2 1 | R3 0", [f"{META} | R1,R2 B1"], FIRST),
    "first metadata file": ("biosample kpc | B1 1 | R3 0", [f"{META} | R2 B1", f"{META} | R1,R2 B1"], SECOND),
    "STs alone set no order": ("biosample kpc | B1 1 | R3 0", ["sample_id ST | R2 7", f"{META} | R1,R2 B1"], FIRST),
    "nor against the truth": ("sample_id kpc | R1,R2 1 | R3 0", ["sample_id ST | R2 7 | R1 7"], FIRST),
    "first run not called": ("biosample kpc | B1 1 | R3 0", [f"{META} | R0,R1,R2 B1"], FIRST),
    "blanks share nothing": ("sample_id biosample kpc | R1 . 1 | R2 . 1 | R3 NA 0", [], FIRST | {"R2": 1}),
}


@pytest.mark.parametrize(("truth", "metadata", "expected"), BRIDGES.values(), ids=BRIDGES)
def test_a_biosample_counts_once_by_its_first_run(tmp_path, truth, metadata, expected):
    files = THREE_RUNS | {"truth.tsv": truth} | {f"meta{i}.tsv": table for i, table in enumerate(metadata)}
    assert by_sample(build(tmp_path, files).run("T"), "truth") == expected


def test_the_flow_tells_a_later_run_from_absent_truth(tmp_path):
    run = build(tmp_path, THREE_RUNS | {"truth.tsv": "sample_id kpc | R1,R2 1"}).run("T")
    flow = flow_of(run)
    assert flow["No truth: later run of a BioSample"] == flow["No truth: absent or unknown in the truth"] == 1
    assert (flow["In the cohort"], flow["With truth for some gene"]) == (3, 1)


def test_calls_holdouts_and_typing_are_bridged_too(tmp_path):
    files = {
        PLASMID: "sample_id kpc | B1 1 | R3 0",
        "truth.tsv": "sample_id kpc | R1 1 | R3 0",
        "meta1.tsv": f"{META} | R1,R2 B1",
        "meta2.tsv": "biosample ST | B1 11",
        "held.txt": "B1",
    }
    run = build(tmp_path, files, holdouts={"h": {"samples": "held.txt"}}).run("T", "h")
    assert run.sample("B1").loc[1, ["sample_id", "outcome", "st"]].tolist() == ["R1", "TP", "ST11"]


def test_an_st_under_a_later_run_follows_its_truth_to_the_first(tmp_path):
    files = THREE_RUNS | {"truth.tsv": "sample_id kpc ST | R2 1 11 | R3 0 .", "meta.tsv": f"{META} | R1,R2 B1"}
    assert cells(row_of(build(tmp_path, files).run("T").by_st, st="ST11")) == [1, 0, 0, 0]


SHV_CALLS = {CHROMOSOMAL: "sample_id shv | R1 2 | R2 5 | R3 1 | R4 0"}
PRESENCE = {"truth.tsv": "sample_id shv | R1 1 | R2 1 | R3 1 | R4 0"}


def test_kleborate_overrides_wholly(tmp_path):
    files = {"truth.tsv": "sample_id shv | R1 1 | R2 2 | R3 2 | R4 1", "kleborate.tsv": "strain shv | R1 3 | R3 1"}
    run = build(tmp_path, SHV_CALLS | files).run("T")
    assert by_sample(run, "truth", "shv") == {"R1": 1, "R2": None, "R3": 0, "R4": None}
    agreement = row_of(run.source_agreement, "shv")
    assert agreement["n_both":"kleborate_only"].tolist() == [2, 0, 0, 1, 1, 2, 0]
    assert run.frames.raw["shv"][["amrfinder", "kleborate"]].dropna().to_numpy().tolist() == [[1, 3], [2, 1]]
    assert run.sources["truth_for"].tolist() == ["no gene", "shv"]


@pytest.mark.parametrize("kleborate", ["strain kpc | R1 1", "strain shv | R1 NA | R2 -1"])
def test_kleborate_without_counts_is_an_error(tmp_path, kleborate):
    with pytest.raises(InputError, match="yields no shv count"):
        build(tmp_path, SHV_CALLS | PRESENCE | {"kleborate.tsv": kleborate}).run("T")


def test_presence_only_truth_refutes_no_call(tmp_path):
    run = build(tmp_path, SHV_CALLS | PRESENCE | {"meta.tsv": "sample_id ST | R1 7 | R3 7"}, min_group_n=1).run("T")
    assert cells(row_of(run.metrics, "shv")) == [0, 2, 0, 2]
    for table in (run.metrics, run.by_st):
        assert row_of(table, "shv").filter(regex="^(mcc|fnr|fpr|ppv)").isna().all()
    assert run.discordant.empty
    assert run.unconfirmed["sample_id"].tolist() == ["R1", "R2"]


@pytest.mark.parametrize(
    ("files", "stated"),
    [({"truth.tsv": PRESENCE["truth.tsv"] + " | R9 2"}, False), (PRESENCE, True)],
    ids=["a count outside the cohort", "the user's word"],
)
def test_truth_that_counts_copies_refutes_calls(tmp_path, files, stated):
    run = build(tmp_path, SHV_CALLS | files, truth={"amrfinder": "truth.tsv", "counts_copies": stated}).run("T")
    assert row_of(run.metrics, "shv")[["ppv", "fpr"]].tolist() == [0, 0.5]
    assert run.discordant["outcome"].tolist() == ["FP", "FP"]


def test_no_sample_leaves_and_missing_is_never_negative(tmp_path):
    files = {
        CHROMOSOMAL: "sample_id shv | R1 1 | R8 1",
        PLASMID: "sample_id KPC | R1 1 | R2 -1 | R3 . | R4 NA | R5 0 | R6 0 | R7 0 | R9 0 | R10 0",
        "truth.tsv": "sample_id Kpc | R1 1 | R2 1 | R3 0 | R4 0 | R5 -1 | R6 . | R7 NA | R8 1 | R10 0 | R99 1",
        "meta.tsv": "sample_id ST | R2 7",
    }
    row = row_of(build(tmp_path, files).run("T").metrics)
    assert (row["n"], cells(row)) == (10, [1, 0, 0, 1])
    assert row[["gt_miss", "pred_miss", "delta", "call_rate"]].tolist() == [0.4, 0.4, 0.4, 2 / 6]
    assert row[["fnr", "fnr_no_call_as_miss", "call_rate_event"]].tolist() == [0, 2 / 3, 1 / 3]


def test_a_family_is_positive_if_any_member_is(tmp_path):
    calls = (
        "sample_id kpc-2 kpc-3 kpc-4 pcn_kpc-2 pcn_kpc-3 pcn_kpc-4 | R1 0 2 -1 0.1 3 9 | R2 1 -1 -1 1 . 9"
        "| R3 0 0 . 0.1 0 9 | R4 0 -1 -1 0 0.4 9 | R5 -1 -1 -1 . . 9"
    )
    run = build(tmp_path, {PLASMID: calls, "truth.tsv": "sample_id kpc | R1 1 | R2 0"}).run("T")
    assert list(by_sample(run, "call").values()) == [1, 1, 0, None, None]
    assert list(by_sample(run, "signal").values()) == [3, 1, 0.1, 0.4, None]
    assert row_of(run.members, member="kpc-2")[["n_called", "n_alone", "tp", "fp"]].tolist() == [1, 1, 0, 1]
    assert "kpc-4" in findings_of(run)["member_ignored"]


def test_a_member_is_judged_over_its_table_and_not_the_holdout(tmp_path):
    files = {PLASMID: "sample_id kpc-2 kpc-3 | R1 0 -1 | R2 0 0", "truth.tsv": "sample_id kpc | R1 0", "held.txt": "R1"}
    run = build(tmp_path, files, holdouts={"h": {"samples": "held.txt"}}).run("T", "h")
    assert by_sample(run, "call") == {"R1": None}


def test_every_gene_keeps_its_row_with_a_reason(tmp_path):
    plain = {"side": "plasmid", "mode": "presence"}
    files = {
        PLASMID: "sample_id kpc b c d | R1 1 1 -1 1 | R2 0 0 -1 -1",
        "truth.tsv": "sample_id shv kpc a c d | R1 2 1 1 1 . | R2 1 0 0 0 0",
    }
    table = build(tmp_path, files, {"kpc": KPC, "shv": SHV} | dict.fromkeys("abcd", plain)).run("T").metrics
    assert table["gene"].tolist() == ["shv", "kpc", "a", "b", "c", "d"]
    assert table["mcc"].notna().tolist() == [False, True, False, False, False, False]
    assert table["note"].str.removeprefix("not scored: ").tolist() == [
        "the calls have no gene_calls.tsv",
        "",
        "the calls have no call column for it",
        "the truth has no column for it",
        "every call is missing",
        "no sample has both truth and a call",
    ]


SMALL = {
    PLASMID: "sample_id kpc | R1 1 | R2 0",
    "truth.tsv": "sample_id kpc | R1 1 | R2 0",
    "meta.tsv": f"{META} ST | R1 B1 7",
}


def test_identical_rows_collapse(tmp_path):
    files = {name: f"{table} | {table.split('|')[1]}" for name, table in SMALL.items()}
    files["truth.tsv"] += " | B1 1"
    row = row_of(build(tmp_path, files).run("T").metrics)
    assert (row["n"], cells(row)) == (2, [1, 0, 0, 1])


@pytest.mark.parametrize(
    ("name", "row"),
    [(PLASMID, "R1 0"), (PLASMID, "B1 0"), ("truth.tsv", "R1 ."), ("truth.tsv", "B1 0"), ("meta.tsv", "R1 B1 8")],
)
def test_rows_that_disagree_are_an_error(tmp_path, name, row):
    with pytest.raises(InputError, match="'R1' disagree"):
        build(tmp_path, SMALL | {name: f"{SMALL[name]} | {row}"}).run("T")


def test_groups(tmp_path):
    counts = "sample_id kpc" + "".join(f" | R{i} 1" for i in range(1, 10))
    files = {
        PLASMID: counts,
        "truth.tsv": counts,
        "meta1.tsv": "sample_id ST | R1 258 | R2 ST258 | R3 ST258-1LV | R4 0 | R5 - | R6 NA | R7 . | R8 1000 | R9 0",
        "meta2.tsv": "accession Species ST | R1 Klebsiella_variicola_subsp._tropica 5 | R9 . 37",
    }
    run = build(tmp_path, files).run("T").plasmid
    assert run.by_st[["st", "n_eval"]].to_numpy().tolist() == [
        ["ST37", 1],
        ["ST258", 2],
        ["ST258-1LV", 1],
        ["ST1000", 1],
    ]
    assert run.by_species["species"].tolist() == ["Klebsiella variicola"]
    # The variant joins its parent, and each untyped sample stands alone.
    assert sorted(np.bincount(cluster_codes(run.samples["lineage"], len(run.samples)))) == [1, 1, 1, 1, 1, 1, 3]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"truth.tsv": "biosample kpc | B7 1"}, "no sample in common.*'B7'.*'R1'"),
        ({"held.txt": "R7"}, "no sample in common.*'R7'.*'R1'"),
        ({"held.txt": "sample_id"}, "no rows|is empty"),
        ({"truth.tsv": "sample_id ndm | R1 1"}, "no gene in common.*'kpc'.*'ndm'"),
        ({PLASMID: "sample_id ndm | R1 1"}, "no gene in common.*'ndm'.*'kpc'"),
        ({"measured.tsv": "sample_id kpc | X1 1.5"}, "no sample in common.*'X1'.*'R1'"),
    ],
)
def test_nothing_to_score_is_an_error(tmp_path, changed, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, SMALL | {"held.txt": "R1"} | changed, holdouts={"h": {"samples": "held.txt"}}).run("T", "h")


def test_a_mismatched_kleborate_file_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"kleborate\.tsv: no sample in common"):
        build(tmp_path, SHV_CALLS | PRESENCE | {"kleborate.tsv": "strain shv | X1 2"}).run("T")


def test_the_holdout_restricts_everything(tmp_path):
    files = {
        PLASMID: "sample_id kpc pcn_kpc | R1 1 2 | R2 1 9",
        "truth.tsv": "sample_id kpc | R1 1 | R2 0 | R3 1",
        "meta.tsv": "sample_id ST | R1 7 | R2 8",
        "calls/segments.tsv": "sample_id chrom x0 cn | R1 c 0 1 | R2 c 0 1 | R2 c 5 2",
        "held.txt": "R1 | R3 | R4 | R1",
    }
    run = build(tmp_path, files, holdouts={"h": {"samples": "held.txt"}}).run("T", "h")
    assert row_of(run.metrics)[["n", "n_eval", "gt_miss", "delta"]].tolist() == [3, 1, 1 / 3, 1 / 3]
    assert set(run.by_st["st"]) == {"ST7"}
    assert run.discordant.empty
    assert row_of(run.signal_percentiles, group="pred_event")["p90"] == 2
    assert run.segments.loc[0, ["n", "callability", "p90"]].tolist() == [1, 0, 0]


LOSS = {
    CHROMOSOMAL: "sample_id omp crr_omp | R1 0 0 | R2 0 0.3 | R3 1 0.25 | R4 2 2 | R5 -1 0.1 | R6 1 .",
    "truth.tsv": "sample_id omp | R1 0 | R2 1 | R3 0 | R4 2 | R5 0 | R6 1",
}


@pytest.mark.parametrize(
    ("entry", "calls", "expected"),
    [
        ({"mode": "del"}, [1, 1, 0, 0, None, 0], [1, 1, 1, 2]),
        ({"mode": "del", "call_threshold": 0.25}, [1, 0, 1, 0, None, None], [2, 0, 0, 2]),
        ({"mode": "presence", "call_threshold": 0.25}, [0, 1, 1, 1, None, None], [2, 1, 0, 1]),
        ({"mode": "amp", "call_threshold": 2}, [0, 0, 0, 1, None, None], [1, 0, 0, 3]),
    ],
)
def test_modes_and_calling_from_the_signal(tmp_path, entry, calls, expected):
    run = build(tmp_path, LOSS, {"omp": {"side": "chromosomal", **entry}}).run("T")
    assert list(by_sample(run, "call", "omp").values()) == calls
    assert cells(row_of(run.metrics, "omp")) == expected


def test_one_genotyper_against_another(tmp_path):
    files = {
        "other.tsv": "sample_id shv kpc | R1 2 1 | R2 1 1 | R3 1 0",
        "truth.tsv": "sample_id shv kpc | R1 2 1 | R2 2 0 | R3 1 0",
    }
    run = build(tmp_path, files, tiers={"T": {"calls": "other.tsv"}}).run("T")
    assert [cells(row) for _, row in run.metrics.iterrows()] == [[1, 0, 1, 1], [1, 1, 0, 1]]
    for table in (run.ranking, run.sweep, run.calibration, run.signal_percentiles):
        assert set(table["note"]) == {"the calls have no signal"}
    assert run.findings.empty
    with pytest.raises(InputError, match="no signal"):
        run.with_threshold("kpc", 0.5)


@pytest.mark.parametrize("placeholder", ["-", "0", "missing", "not_collected"])
def test_a_placeholder_is_no_biosample(tmp_path, placeholder):
    files = {
        "meta.tsv": f"sample_id biosample | R1 {placeholder} | R2 {placeholder}",
        "truth.tsv": "sample_id kpc | R1 1 | R2 0",
        PLASMID: "sample_id kpc | R1 1 | R2 0",
    }
    assert by_sample(build(tmp_path, files, {"kpc": KPC}).run("T"), "truth") == {"R1": 1, "R2": 0}
