"""The records, and `score` on them however they were filtered, edited or grouped."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import evalkit
from evalkit import InputError
from evalkit.report.display import to_tsv
from tests.studies import build, cells, files_of, findings_of, flow_of, isolates, noisy, row_of, run_of

RNG = np.random.default_rng(5)
ROWS = noisy(600, sts=40).assign(
    Country=RNG.choice(["Italy", "Kenya", "Peru", None], 600, p=[0.4, 0.3, 0.2, 0.1]),
    year=RNG.integers(2012, 2016, 600),
    depth=RNG.uniform(10, 200, 600).round(1),
    outcome=RNG.choice(["died", "lived"], 600),
)
METADATA = ["sample_id", "ST", "species", "Country", "year", "depth", "outcome"]


def run_with_metadata(folder, rows=ROWS, **keys):
    return build(folder, files_of(rows) | {"meta.tsv": rows[METADATA]}, **keys).run("T")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_with_metadata(tmp_path_factory.mktemp("records"))


def counted(rows):
    """TP, FP, FN and TN of kpc, by scikit-learn."""
    known = rows.dropna(subset=["true_kpc", "kpc"])
    tn, fp, fn, tp = sk.confusion_matrix(known["true_kpc"] >= 1, known["kpc"] >= 1, labels=[False, True]).ravel()
    return [tp, fp, fn, tn]


def test_a_row_for_each_sample_and_gene(run):
    records = run.records
    assert " ".join(records.columns[:16]) == (
        "sample_id gene side truth call signal true_event called_event outcome species st lineage "
        "Country year depth outcome_metadata"
    )
    kpc = records[records["gene"] == "kpc"].reset_index(drop=True)
    assert len(records) == 2 * len(kpc) == 1200
    np.testing.assert_array_equal(kpc[["truth", "call", "signal"]], ROWS[["true_kpc", "kpc", "pcn_kpc"]])
    sizes = kpc["outcome"].value_counts()
    assert sizes[["TP", "FP", "FN", "TN"]].tolist() == counted(ROWS)
    assert sizes["no_truth"] == ROWS["true_kpc"].isna().sum()
    assert sizes["no_call"] == (ROWS["true_kpc"].notna() & ROWS["kpc"].isna()).sum()


def test_the_records_score_as_the_run_does_even_shuffled_or_from_a_file(run):
    pd.testing.assert_frame_equal(evalkit.score(run.records), run.metrics)
    shuffled = run.records.sample(frac=1, random_state=0).rename(columns=str.upper)
    read_back = pd.read_csv(io.StringIO(to_tsv(run.records)), sep="\t")
    as_text = pd.read_csv(io.StringIO(to_tsv(run.records)), sep="\t", dtype=str)
    for table in (shuffled, read_back, as_text, run.records.set_index(["sample_id", "gene"])):
        scores = evalkit.score(table).astype({"gene": str}).set_index("gene").loc[["shv", "kpc"]]
        pd.testing.assert_frame_equal(scores, run.metrics.astype({"gene": str}).set_index("gene"))


def test_a_group_scores_as_a_run_of_its_samples_does(run, tmp_path):
    by_country = run.by("country")
    pd.testing.assert_frame_equal(by_country, evalkit.score(run.records, by="COUNTRY"))
    italy = by_country[by_country["Country"] == "Italy"].drop(columns="Country").reset_index(drop=True)
    pd.testing.assert_frame_equal(italy, run_of(tmp_path, ROWS[ROWS["Country"] == "Italy"]).metrics)
    pd.testing.assert_frame_equal(italy, run.where(country="italy").metrics)
    assert italy["mcc_low_st"].notna().all()


def test_samples_without_a_value_are_a_group(run):
    rows = run.by("Country").query("gene == 'kpc'")
    assert rows["n"].sum() == len(ROWS)
    assert cells(rows[rows["Country"].isna()].iloc[0]) == counted(ROWS[ROWS["Country"].isna()])


def test_numbers_are_groups_or_quartiles(run):
    assert run.by("year").query("gene == 'kpc'")["year"].tolist() == [2012, 2013, 2014, 2015]
    expected = [counted(rows) for _, rows in ROWS.groupby(pd.qcut(ROWS["depth"], 4), observed=True)]
    for table in (run.by("depth"), evalkit.score(run.records, by="depth")):
        assert [cells(row) for _, row in table.query("gene == 'kpc'").iterrows()] == expected


def test_several_columns_and_columns_of_the_records(run):
    row = row_of(run.by(["country", "year"]), Country="Peru", year=2013)
    assert cells(row) == counted(ROWS[(ROWS["Country"] == "Peru") & (ROWS["year"] == 2013)])
    assert run.by("side")["side"].tolist() == ["chromosomal", "plasmid"]
    # The metadata's own `outcome`, which is what a user means.
    assert run.by("outcome").iloc[:2, 1].tolist() == ["died", "lived"]


def test_names_and_spellings_in_the_metadata_mislead_no_grouping(tmp_path):
    own = ROWS[["sample_id"]].assign(cohort=ROWS["year"], tier="x", note=ROWS["Country"].mask(ROWS.index < 50, "ITALY"))
    run = build(tmp_path, files_of(ROWS) | {"meta2.tsv": own}).run("T")
    pd.testing.assert_frame_equal(evalkit.score(run.records), run.metrics)
    pd.testing.assert_frame_equal(run.by("cohort"), evalkit.score(run.records, by="cohort_metadata"))
    pd.testing.assert_frame_equal(run.by("note"), evalkit.score(run.records, by="note"))
    assert row_of(run.by("note"), note_metadata="Italy")["n"] == len(run.where(note="italy").samples)


def test_an_unknown_column_suggests_the_nearest(run):
    for ask in (lambda: run.by("contry"), lambda: run.where(contry="Peru")):
        with pytest.raises(InputError, match="did you mean 'Country'"):
            ask()


def test_where_takes_lists_and_numbers(run):
    part = run.where(st=["ST3", 4], year="2013")
    assert cells(row_of(part.metrics)) == counted(ROWS[ROWS["ST"].isin(["ST3", "ST4"]) & (ROWS["year"] == 2013)])
    with pytest.raises(InputError, match="no sample has country 'Itly'"):
        run.where(country=["Peru", "Itly"])


EDITS = {
    "called_event": lambda rows: rows["true_event"],
    "call": lambda rows: rows["truth"],
    "outcome": lambda rows: rows["outcome"].replace({"FP": "TN", "FN": "TP"}),
}


@pytest.mark.parametrize("edited", [*([name] for name in EDITS), ["called_event", "outcome"], list(EDITS)], ids=str)
def test_whichever_column_is_edited_is_scored(run, edited):
    evaluated = run.records.dropna(subset=["truth", "call"])
    perfect = evaluated.assign(**{name: EDITS[name](evaluated) for name in edited})
    assert evalkit.score(perfect)["mcc"].tolist() == [1, 1]
    assert (evalkit.score(evaluated)["mcc"] < 1).all()


def test_a_threshold_of_ones_own(run):
    records = run.records.query("gene == 'kpc'").dropna(subset="signal")
    scores = evalkit.score(records.assign(called_event=records["signal"] >= 1))
    known = ROWS.dropna(subset="pcn_kpc")
    assert cells(scores.iloc[0]) == counted(known.assign(kpc=known["pcn_kpc"] // 1))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: pd.concat([rows, rows]), "more than once"),
        (lambda rows: rows.assign(called_event=2), "must be 1, 0 or missing"),
        (lambda rows: rows.assign(call="many"), "must hold numbers"),
        (lambda rows: rows.assign(outcome="hit"), "'hit' is none of"),
        (lambda rows: rows.assign(call=2 * (rows["signal"] > 0.1), called_event=rows["signal"] > 2), "both edited"),
        (lambda rows: rows.drop(columns="labels_as_run").assign(call=2 * (rows["signal"] > 2)), "`call` disagree"),
        (
            lambda rows: rows.drop(columns="labels_as_run").replace({"outcome": {"FP": "TP"}}),
            "`true_event` and `outcome` disagree",
        ),
        (lambda rows: rows.assign(truth=rows["truth"] * 0.98), "whole copies"),
        (lambda rows: rows.assign(call=rows["signal"] > 1.5), "whole copies"),
        (lambda rows: rows[["gene", "signal"]], "no column `true_event`"),
        (lambda rows: rows.drop(columns="gene"), "needs a `gene`"),
    ],
)
def test_records_that_cannot_be_scored_rightly_are_refused(run, spoil, words):
    with pytest.raises(InputError, match=words):
        evalkit.score(spoil(run.records))


def test_no_rows_give_no_scores(run):
    assert evalkit.score(run.records.iloc[:0], by="year").empty


def test_a_presence_only_truth_gives_no_score_from_the_records_either(tmp_path):
    records = run_of(tmp_path, isolates().assign(true_shv=1)).records
    assert row_of(evalkit.score(records), "shv")[["mcc", "fnr", "fpr", "ppv"]].isna().all()


def test_any_selection_of_columns_gives_the_runs_scores_or_names_what_it_lacks(tmp_path):
    rows = ROWS.assign(true_shv=1, ST=ROWS["ST"].replace("ST2", "ST1-1LV"))
    run = run_with_metadata(tmp_path, rows, exclude={"kpc": {"country": ["Peru"]}})
    records, numbers = run.records, run.metrics.select_dtypes("number").columns
    rng, n_scored = np.random.default_rng(0), 0
    for _ in range(60):
        chosen = records.columns[rng.random(records.shape[1]) < 0.85]
        try:
            scores = evalkit.score(records[chosen])
        except InputError as error:
            assert any(f"`{column}`" in str(error) for column in records.columns.difference(chosen))
        else:
            pd.testing.assert_frame_equal(scores[numbers], run.metrics[numbers])
            n_scored += 1
    assert 10 < n_scored < 50


def test_the_studys_seed_outlasts_a_merge(tmp_path):
    run = run_with_metadata(tmp_path, seed=7)
    merged = run.records.merge(pd.DataFrame({"side": ["plasmid", "chromosomal"], "mine": [1, 2]}))
    pd.testing.assert_frame_equal(evalkit.score(merged), run.metrics)
    assert not evalkit.score(merged, seed=0)["mcc_low"].equals(run.metrics["mcc_low"])


def test_the_other_frames(tmp_path):
    run = run_with_metadata(tmp_path, ROWS.assign(shv=(1 + (ROWS["crr_shv"] >= 1.75)).where(ROWS["shv"].notna())))
    samples, genes, alleles = run.samples, run.genes.set_index("gene"), run.alleles
    assert samples["sample_id"].tolist() == ROWS["sample_id"].tolist()
    assert samples["depth"].tolist() == ROWS["depth"].tolist()
    evaluated = (ROWS["true_kpc"] + ROWS["kpc"]).notna() | (ROWS["true_shv"] + ROWS["shv"]).notna()
    assert (samples["step"] == "evaluated").tolist() == evaluated.tolist()
    assert genes.loc["shv", ["side", "mode", "threshold", "presence_only"]].tolist() == [
        "chromosomal",
        "amp",
        1.75,
        False,
    ]
    for source, column in (("truth", "true_kpc"), ("calls", "kpc")):
        own = alleles[(alleles["gene"] == "kpc") & (alleles["source"] == source)]
        assert (
            own[["sample_id", "copies"]].to_numpy().tolist()
            == ROWS.loc[ROWS[column] > 0, ["sample_id", column]].to_numpy().tolist()
        )
    np.testing.assert_array_equal(own["signal"], ROWS.loc[ROWS["kpc"] > 0, "pcn_kpc"])
    assert set(run.where(country="Peru").alleles["sample_id"]) <= set(ROWS.loc[ROWS["Country"] == "Peru", "sample_id"])
    assert not run.records.select_dtypes(["str", "object"]).shape[1]


def test_a_study_keeps_its_runs_apart():
    study = evalkit.load_study()
    scores = evalkit.score(study.records).astype({"gene": str}).set_index(["cohort", "tier", "gene"])
    expected = study.metrics.astype({"gene": str}).set_index(["cohort", "tier", "gene"])
    pd.testing.assert_frame_equal(scores.loc[expected.index], expected[scores.columns])


@pytest.mark.parametrize(("typed", "has_limits"), [(0.8, True), (0.79, False)])
def test_intervals_for_new_lineages_need_most_samples_typed(tmp_path, typed, has_limits):
    rows = isolates(400)
    run = run_of(tmp_path, rows.assign(ST=rows["ST"].where(rows.index < typed * 400)))
    assert run.metrics["mcc_low_st"].notna().tolist() == [has_limits] * 2
    assert ("few_typed" in findings_of(run)) != has_limits


def test_an_exclusion_leaves_one_genes_n_and_is_never_missing_truth(run, tmp_path):
    excluding = run_with_metadata(tmp_path / "a", exclude={"shv": {"species": ["klebsiella variicola"]}})
    variicola = ROWS["species"] == "Klebsiella variicola"
    without = run_of(tmp_path / "b", ROWS[~variicola])
    for name in ("metrics", "ranking", "prevalence", "confusion", "discordant", "calibration"):
        found, expected = (getattr(each.chromosomal, name) for each in (excluding, without))
        pd.testing.assert_frame_equal(found, expected.assign(**found.filter(["n_excluded"])), check_dtype=False)
    pd.testing.assert_frame_equal(excluding.plasmid.metrics, run.plasmid.metrics)
    pd.testing.assert_frame_equal(evalkit.score(excluding.records), excluding.metrics)
    assert (excluding.records["outcome"] == "excluded").sum() == variicola.sum()
    assert flow_of(excluding)["Excluded for shv"] == row_of(excluding.metrics, "shv")["n_excluded"] == variicola.sum()
    assert f"Excluded for shv, {variicola.sum()} samples of species klebsiella variicola" in repr(excluding)


def test_the_studys_by_columns_are_saved_and_summarised(tmp_path):
    run = run_with_metadata(tmp_path, by=["country", "depth"])
    run.save(tmp_path / "out")
    saved = {path.name for path in (tmp_path / "out" / "tables").glob("by_*")}
    assert saved == {"by_st.tsv", "by_species.tsv", "by_country.tsv", "by_depth.tsv"}
    assert "BY COUNTRY — kpc" in run.summary()
    published = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.t*"))
    assert "Kenya" in published and "lived" not in published
