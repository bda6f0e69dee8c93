"""The supplement and the index of a small study with private names and notebooks of the user's own."""

import html
import re
from urllib.parse import unquote

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib import rc_context

from evalkit.notebook import Report
from tests.studies import build, call_files, files_of, noisy

OPENING = """
import matplotlib.pyplot as plt
import evalkit
from evalkit.notebook import Report, check_parameters

check_parameters()
run = evalkit.load_study(study).run(tier, holdout)
report = Report(run, out_dir, prefix="mine")
misses = run.discordant.query("outcome == 'FN'")
"""
FIGURES = """
figure, ax = plt.subplots()
ax.hist(misses["signal"].dropna())
report.figure("miss_signals", figure, misses, "The signal of the misses.")
figure, ax = plt.subplots()
ax.barh(misses["sample_id"], 1)
report.figure("named", figure, misses, "Each miss by name.")
"""


def code(source, *tags):
    return nbformat.v4.new_code_cell(source, metadata={"tags": list(tags)})


def text(source, *tags):
    return nbformat.v4.new_markdown_cell(source, metadata={"tags": list(tags)})


NOTEBOOKS = {
    "mine": [
        code("study = None\ntier = None\nholdout = None\nout_dir = None", "parameters"),
        text("# My misses\n\nSome *prose*."),
        code(OPENING),
        code('report.table("misses", misses, "Every missed event.")'),
        code('report.say(f"The first is {misses.sample_id.iloc[0]}.")\nprint("Printed.")\nmisses.head(2)'),
        code(FIGURES),
        code('Report(run.where(st="ST1"), None).table("st1", misses.head(1), "Of one clone.")'),
        code('report.say("An overview.")', "overview"),
        text("For the page.", "page-only"),
        text("## Why one?"),
        code('report.not_shown("it takes two")'),
        text("## Why two?"),
        code('report.not_shown("it takes two")'),
    ],
    "placed": [
        code("study = None\ntier = None\nholdout = None\nout_dir = None", "parameters"),
        text("# Placed\n\n## An earlier question"),
        code(OPENING.replace('"mine"', '"placed"') + 'report.say("Its answer.")'),
        text("## Is it real?", "verification"),
        code('report.table(None, misses.head(1), "Added to the verification.")'),
        text("## Only for the page", "page-only"),
        code('report.table(None, misses.head(1), "Left on the page.")', "page-only"),
        code('report.figure("added", misses["signal"].plot.hist(), None, "Added at the end.")'),
    ],
    "whole": [
        code("study = None\nout_dir = None", "parameters"),
        text("Read this first.", "summary"),
        text("## How\n\nWe also counted.", "methods"),
    ],
}


@pytest.fixture(scope="module")
def built(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "notebooks").mkdir()
    for name, cells in NOTEBOOKS.items():
        nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / f"notebooks/{name}.ipynb")
    rows = noisy(300, sts=12)
    rows["sample_id"] = [f"ERR{i:07}" if i % 2 else f"Ward{i:03}" for i in range(len(rows))]
    study = build(folder, files_of(rows), notebooks="notebooks", title="<script>A & B</script>", min_group_n=20)
    command("run", folder / "study.yaml", "--out", folder / "out")
    return study, folder / "out"


@pytest.fixture(scope="module")
def page(built):
    return BeautifulSoup((built[1] / "supplement.html").read_text("utf-8"), "html.parser")


def folded(page, title):
    fold = next(fold for fold in page.select("details") if fold.summary.get_text().startswith(title))
    assert not fold.has_attr("open")
    head, *rows = ([cell.get_text() for cell in row.find_all(["th", "td"])] for row in fold.table.find_all("tr"))
    return pd.DataFrame(rows, columns=head)


def test_the_appendix_has_the_counts_each_large_st_and_each_discordant_isolate(built, page):
    run = built[0].lead
    counts = folded(page, "Counts")[["TP", "FP", "FN", "TN"]].astype(int)
    assert counts.to_numpy().tolist() == run.metrics[["tp", "fp", "fn", "tn"]].to_numpy().tolist()
    large = run.by_st.query("n_eval >= 20").dropna(subset="st")
    assert 0 < len(large) < len(run.by_st)
    assert folded(page, "Scores of each sequence type")["ST"].sort_values().tolist() == sorted(large["st"])

    key = pd.read_csv(built[1] / "sample_key.tsv", sep="\t").set_index("shown_as")["sample_id"]
    assert folded(page, "Discordant")["Sample"].replace(key).tolist() == run.discordant["sample_id"].tolist()


def test_no_private_name_is_anywhere_in_the_file(built, page):
    assert not re.search(r"Ward\d{3}", re.sub(r'src="data:[^"]*"', "", str(page)))
    assert re.search(r"ERR\d{7}", page.get_text())
    assert "Each miss by name" not in page.get_text()
    assert re.search(r"Ward\d{3}", (built[1] / "T/all/mine.html").read_text("utf-8"))


def test_the_reviewer_gets_each_fact_once_and_the_author_its_advice(built, page):
    index = BeautifulSoup((built[1] / "index.html").read_text("utf-8"), "html.parser")
    reviewer, author = (" ".join(soup.main.get_text().split()) for soup in (page, index))
    findings = built[0].lead.findings
    assert findings["advice"].any()
    for finding in findings.itertuples():
        assert reviewer.count(finding.fact) == author.count(finding.fact) == 1
        assert not finding.advice or (finding.advice in author and finding.advice not in reviewer)
    assert not re.findall(r"\S+\.(?:tsv|txt|yaml|ipynb|html|xlsx)\b", reviewer)


def test_tags_place_the_users_cells(page):
    assert "Read this first." in page.select_one(".summary").get_text()
    methods = page.find("p", string="We also counted.")
    assert methods.find_previous("h2").get_text() == "Methods"
    assert [heading.get_text() for heading in page.select("h2")][-3:] == ["My misses", "Placed", "Appendix"]
    words = page.main.get_text()
    assert "Unanswered: Why one? Why two? Not shown: it takes two." in words
    assert not [
        left for left in ("An overview.", "For the page.", "Printed.", "check_parameters", "ROC AUC") if left in words
    ]


def test_what_an_author_adds_stays_under_its_heading(page):
    def heading_above(caption):
        return page.find(string=re.compile(caption)).find_previous(["h2", "h3"]).get_text()

    assert heading_above("Added at the end") == "Only for the page"
    assert heading_above("Added to the verification") == "Is it real?"
    assert "Left on the page" not in page.get_text()


def test_only_a_caption_about_other_samples_names_them(page):
    scoped = [caption.get_text() for caption in page.select("figcaption") if "cohort all" in caption.get_text()]
    assert len(scoped) == 1
    assert "Of one clone." in scoped[0]
    assert "ST1 only" in scoped[0]


def test_a_term_is_defined_once_where_it_first_appears(page):
    definitions = [terms for terms in page.select(".terms") if "Matthews" in terms.get_text()]
    assert len(definitions) == 1
    assert definitions[0].find_parent("figure") is page.figure


def test_each_figure_is_saved_for_print_under_its_number(built, page):
    labels = [figure.b.get_text() for figure in page.select("figure:not(.table)")]
    assert labels == [f"Figure S{number}." for number in range(1, len(labels) + 1)]
    saved = {path.name for path in (built[1] / "supplement_figures").iterdir()}
    assert saved == {label.replace(" ", "_") + form for label in labels for form in ("pdf", "png")}


def test_the_index_links_to_every_page_and_table(built):
    out = built[1]
    index = BeautifulSoup((out / "index.html").read_text("utf-8"), "html.parser")
    linked = {out / unquote(link["href"].partition("#")[0]) for link in index.select("a") if link["href"][0] != "#"}
    assert all(path.is_file() for path in linked)
    wanted = {path for form in ("html", "tsv", "docx", "xlsx") for path in out.rglob(f"*.{form}")}
    assert {path for path in wanted - linked if ".evalkit" not in path.parts} == {out / "index.html"}


def test_the_users_title_stays_text(built, page):
    assert page.h1.get_text() == "<script>A & B</script>"
    assert html.escape("<script>A & B</script>") in (built[1] / "index.html").read_text("utf-8")


def test_a_report_saves_nothing_in_a_published_folder_and_says_so(built, capsys):
    study, out = built
    table = out / "T/all/tables/mine_misses.tsv"
    published = table.read_bytes()
    with rc_context():
        Report(study.lead, out / "T/all", prefix="mine").table("misses", study.lead.metrics, "Something else.")
    assert table.read_bytes() == published
    assert "Saved nothing" in capsys.readouterr().out


def test_one_tier_gets_no_account_of_a_comparison_that_was_not_made(page):
    words = page.main.get_text()
    assert "Each pair of tiers is compared" not in words
    assert words.count("a paired comparison takes two tiers") == 1


def test_each_of_two_holdouts_is_named_and_the_first_screen_has_the_first(command, tmp_path):
    rows = noisy(160, sts=4).assign(ward=[f"W{i % 10}" for i in range(160)])
    files = files_of(rows) | call_files(rows.assign(kpc=rows["true_kpc"]), "better")
    files |= {"a.tsv": rows[["sample_id"]].head(80), "b.tsv": rows[["sample_id"]].tail(80)}
    files["meta_ward.tsv"] = rows[["sample_id", "ward"]]
    tiers = {"S": {"calls": "calls", "size": 10}, "L": {"calls": "better", "size": 20}}
    holdouts = {"early": {"samples": "a.tsv"}, "late": {"samples": "b.tsv"}}
    build(tmp_path, files, tiers=tiers, holdouts=holdouts, by=["ward"])
    command("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    page = BeautifulSoup((tmp_path / "out/supplement.html").read_text("utf-8"), "html.parser")
    answer = page.select_one(".answer").get_text()
    assert ("holdout early" in answer, "holdout late" in answer, "one seed" in answer) == (True, False, True)
    assert "holdout late" in page.find("h2", string="The other evaluations").find_next("p").get_text()
    verdicts = [caption.get_text() for caption in page.select("figcaption") if "The verdict for" in caption.get_text()]
    assert [re.search(r"Cohort (\w+)", caption)[1] for caption in verdicts] == ["early", "late"]
    # The figure draws only the largest groups.
    assert folded(page, "Scores by ward")["ward"].nunique() == 10


def test_a_full_supplement_adds_the_signal_and_the_in_sample_runs(command, tmp_path):
    rows = noisy(120, sts=4)
    files = files_of(rows) | {"holdout.tsv": rows[["sample_id"]].head(60)}
    study = build(tmp_path, files, supplement="full", holdouts={"later": {"samples": "holdout.tsv"}})
    command("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    page = BeautifulSoup((tmp_path / "out/supplement.html").read_text("utf-8"), "html.parser")
    assert "ROC AUC" in page.get_text()
    in_sample = page.find("h2", string="The other evaluations").find_next("table")
    evaluated = [int(row.find_all("td")[1].get_text()) for row in in_sample.tbody.find_all("tr")]
    assert evaluated == study.run("T").metrics["n_eval"].tolist()
