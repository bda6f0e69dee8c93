"""What the index, the supplement and the files for a manuscript say is true of the study."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import evalkit
from evalkit.paper.index import Page
from evalkit.paper.manuscript import workbook_sheets
from evalkit.paper.methods import methods
from evalkit.paper.supplement import study_pages
from evalkit.paper.tables import discordant as discordant_of
from evalkit.paper.tables import fixes_of, main_tables
from tests.paper.test_supplement import folded
from tests.studies import build, call_files, files_of, isolates, noisy


def page_of(study, name="supplement.html", pages=()):
    return BeautifulSoup(study_pages(study, list(pages))[name], "html.parser")


def presence_only(folder, *, measured=False, **keys):
    """The truth has one copy of shv everywhere, and the caller has two in some samples."""
    rows = isolates(200, sts=4)
    rows = rows.assign(measured_shv=rows["true_shv"]) if measured else rows
    files = files_of(rows.assign(true_shv=1))
    files["meta.tsv"] = files["meta.tsv"].assign(ward=["a", "b"] * 100)
    return build(folder, files, by=["ward"], **keys), int((rows["shv"] == 2).sum())


def test_an_unconfirmed_amplification_is_never_a_false_positive(tmp_path):
    study, n_called = presence_only(tmp_path, measured=True)
    page, sheets = page_of(study), {name: table for name, (table, _) in workbook_sheets(study).items()}
    shown = [folded(page, title) for title in ("Counts", "Scores of each sequence type", "Scores by ward")]
    for table in [*shown, list(main_tables(study))[1][1]]:
        rows = table[table["Gene"] == "shv"]
        assert (set(rows["FP"]), rows["Unconfirmed"].astype(int).sum()) == ({"N/A"}, n_called)
        assert set(table.loc[table["Gene"] == "kpc", "FP"]) == {"0"}
    for name in ("metrics", "by_st", "by_species", "by_ward"):
        rows = sheets[name].query("gene == 'shv'")
        assert (rows["fp"].count(), rows["unconfirmed"].sum()) == (0, n_called)
    assert sheets["verification"].query("gene == 'shv' and outcome == 'FP'").empty
    assert f"0 misses, 0 false calls and {n_called} unconfirmed" in page_of(study, "index.html").get_text()


@pytest.mark.parametrize("measured", [False, True])
def test_a_gene_with_corrected_scores_is_not_said_to_be_beyond_evaluation(tmp_path, measured):
    study, _ = presence_only(tmp_path, measured=measured)
    assert ("could not be evaluated" in methods(study)) != measured
    assert ("only against measured copies" in methods(study)) == measured


def test_the_methods_leave_out_what_the_paper_does_not_hold(tmp_path):
    rows = noisy().assign(measured_shv=lambda rows: rows["true_shv"])
    short, full = (methods(build(tmp_path / kind, files_of(rows), supplement=kind)) for kind in ("short", "full"))
    for words in ("conformal", "Other analyses of the signal"):
        assert (words in short, words in full) == (False, True)
    assert "In an exploratory analysis" in short
    bare = methods(build(tmp_path / "bare", files_of(isolates(50).assign(ST=np.nan))))
    assert not [words for words in ("exploratory", "Fisher", "jackknife", "family", "measured") if words in bare]


def test_with_one_seed_the_verdicts_are_about_the_two_models(tmp_path):
    rows = noisy(160, sts=8)
    files = files_of(rows) | call_files(rows.assign(kpc=rows["true_kpc"]), "better") | {"h.tsv": rows[["sample_id"]]}
    tiers = {"S": {"calls": "calls", "size": 10}, "L": {"calls": "better", "size": 20}}
    study = build(tmp_path, files, tiers=tiers, holdouts={"later": {"samples": "h.tsv"}})
    assert page_of(study).select_one(".answer").get_text().count("one seed") == 1
    with_verdicts = [caption for caption, shown in main_tables(study) if "Verdict" in shown]
    assert len(with_verdicts) == 2
    assert all("about these two models" in caption and "averaged" not in caption for caption in with_verdicts)


@pytest.fixture(scope="module")
def study():
    return evalkit.load_study()


@pytest.fixture(scope="module")
def supplement(study):
    return page_of(study)


def test_the_first_screen_names_what_is_evaluated(supplement):
    opening = supplement.select_one(".summary > p").get_text()
    assert opening.startswith("Simulated calls of 7 antimicrobial-resistance genes in the format of CNVRock")


def test_in_sample_rows_say_so(study, supplement):
    cohorts = folded(supplement, "Counts")["Cohort"]
    assert cohorts.str.contains("in-sample").tolist() == (study.metrics["standing"] == "in-sample").tolist()
    assert "all" not in cohorts.tolist()


def test_the_sts_are_ordered_by_size(study, supplement):
    sizes = study.lead.samples["st"].value_counts()[folded(supplement, "Scores of each sequence type")["ST"].unique()]
    assert len(sizes) > 1
    assert sizes.is_monotonic_decreasing


def test_a_quartile_is_explained_and_a_run_is_a_sequencing_run(supplement):
    assert "Q1, the quarter of the samples" in supplement.get_text()
    assert not [words for words in ("every run", "other run", "each run", "Runs") if words in supplement.get_text()]


def test_the_alleles_in_the_truth_are_no_families(tmp_path):
    discordant = folded(page_of(build(tmp_path, files_of(noisy()))), "Discordant")
    assert "Alleles in the truth" not in discordant
    assert "blaCTX-M-15" in discordant_of(evalkit.load_study().lead)["truth_alleles"].tolist()


def test_the_index_leads_with_the_scores_and_then_the_largest_gain(study, supplement, tmp_path):
    files = [f"tables/{name}.tsv" for name in ("explanations", "cutoffs", "discordant")]
    names = ("02_chromosomal", "03_plasmid", "06_signal")
    pages = [Page(name, study.lead_spec, tmp_path, "T/h", files, True, False, dict) for name in names]
    index, metrics, fixes = page_of(study, "index.html", pages), study.lead.metrics, fixes_of(study.lead)
    assert [heading.get_text() for heading in index.select("h2")][:2] == ["The result", "What to fix first"]
    head, *rows = ([cell.get_text() for cell in row.find_all(["th", "td"])] for row in index.table.find_all("tr"))
    assert pd.DataFrame(rows, columns=head)["False calls"].astype(int).tolist() == metrics["fp"].tolist()
    assert f"{metrics['fn'].sum()} misses and {metrics['fp'].sum()} false calls" in index.get_text()

    assert index.select_one(".grid").get_text().count("leads the supplement") == 1

    items = index.select(".fixes li")
    gains = [float(item.b.get_text().split()[1]) for item in items]
    assert len(gains) > 1
    assert gains == pytest.approx(sorted(fixes["gain"], reverse=True), abs=0.001)
    for item, fix in zip(items, fixes.itertuples(), strict=True):
        name = "cutoffs" if fix.kind == "cut-off" else "explanations"
        figure, table, *_ = (link["href"] for link in item.select("a"))
        assert (figure.partition(".html")[2], table) == (f"#{name}", f"T/h/tables/{name}.tsv")
        assert fix.advice in item.get_text()
        assert fix.fact in supplement.get_text()
        assert fix.advice not in supplement.get_text()


def test_where_a_holdout_shows_nothing_the_index_advises_from_all_samples(tmp_path):
    rows = isolates(400)
    rows.loc[rows["ST"] == "ST1", "kpc"] = 0
    files = files_of(rows) | {"h.tsv": rows.loc[rows["ST"] == "ST2", ["sample_id"]]}
    words = page_of(build(tmp_path, files, holdouts={"later": {"samples": "h.tsv"}}), "index.html").get_text()
    assert "Nothing was found on the holdout" in words
    assert "go with the lineage ST1" in words
