"""What `Report` shows and saves."""

import contextlib
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import seaborn as sns
import seaborn.objects as so
from bs4 import BeautifulSoup
from matplotlib import pyplot, rc_context
from PIL import Image

import evalkit
from evalkit import notebook
from evalkit.notebook import Report

MINE = pd.DataFrame(
    {"year": [2019, 2020, None], "site": ["a", "a", "b"], "note": ["check", None, "<b>"], "depth": [31.5, 40, 52]}
)


@pytest.fixture(scope="module")
def run():
    return evalkit.load_study().run("0.6K", "phase1")


@pytest.fixture
def shown(monkeypatch):
    """The outputs that a notebook would get."""
    outputs = []
    monkeypatch.setattr(notebook, "show", lambda data, metadata, raw: outputs.append(data | metadata["evalkit"]))
    with rc_context():
        yield outputs


def picture(path):
    return Image.open(io.BytesIO(path.read_bytes()))


def rows(output):
    table = BeautifulSoup(output["text/html"], "html.parser").table
    return [[cell.get_text() for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]


def test_a_year_and_a_note_of_the_users_are_shown_as_they_are(run, shown):
    Report(run, None).table("mine", MINE, "Mine.")
    assert rows(shown[-1]) == [
        ["year", "site", "Note", "depth"],
        ["2019", "a", "check", "31.500"],
        ["2020", "a", "N/A", "40.000"],
        ["N/A", "b", "<b>", "52.000"],
    ]
    assert (shown[-1]["caption"], shown[-1]["notes"]) == ("Mine.", "")


def test_row_labels_and_two_header_levels_are_shown_and_saved(run, shown, tmp_path):
    report = Report(run, tmp_path)
    report.table("levels", MINE.groupby("site").agg({"depth": ["mean", "count"]}), "Depth.")
    assert rows(shown[-1]) == [["site", "depth"], ["", "mean", "count"], ["a", "35.750", "2"], ["b", "52.000", "1"]]
    assert (tmp_path / "tables/levels.tsv").read_text() == "site\tdepth mean\tdepth count\na\t35.75\t2\nb\t52\t1\n"
    report.table("described", MINE["depth"].describe(), "Depth.")
    assert rows(shown[-1])[1] == ["count", "3.000"]
    report.table("by_year", pd.Series({2019: 3, 2020: 4}), "Counts.")
    assert rows(shown[-1])[1:] == [["2019", "3"], ["2020", "4"]]


def test_the_users_words_keep_their_own_meaning(run, shown):
    report = Report(run, None)
    report.table(None, MINE.groupby("site", as_index=False).size().assign(delta=0.5), "Counts.")
    assert rows(shown[-1])[0] == ["site", "size", "delta"]
    report.table(None, run.metrics, "Missing.", ["delta"])
    assert rows(shown[-1])[0] == ["Truth but no call"]
    report.table(None, pd.crosstab(MINE["site"], pd.Series(["mcc", "no_call", "mcc"], name="kind")), "Across.")
    assert rows(shown[-1])[1] == ["site", "mcc", "no_call"]


def test_a_misspelt_column_gets_a_short_message(run, shown):
    with pytest.raises(evalkit.InputError, match="no column 'dept'; did you mean 'depth'"):
        Report(run, None).table(None, MINE, "Mine.", ["site", "dept"])


def test_a_tiny_quantity_of_the_users_keeps_its_size(run, shown):
    Report(run, None).table(None, pd.DataFrame({"e_value": [1.5e-8, 0.2]}), "Hits.")
    assert rows(shown[-1])[1:] == [["1.50e-08"], ["2.00e-01"]]


def test_intervals_stand_beside_their_estimates(run, shown):
    limits = {"mcc_low": 0.4, "mcc_high": 0.6, "mcc_low_st": [0.3, -0.8], "mcc_high_st": 0.7}
    table = pd.DataFrame({"gene": ["a", "b"], "n": [1200, 5], "mcc": 0.5, **limits, "note": ["", "few events"]})
    Report(run, None).table("t", table, "Scores.", ["gene", "n", "mcc"], intervals=["mcc"], new_lineages=["mcc"])
    assert rows(shown[-1])[1:] == [
        ["a", "1,200", "0.500 (0.400–0.600)", "0.300–0.700"],
        ["b", "5", "0.500 (0.400–0.600)", "uninformative"],
    ]
    assert "one or a few lineages" in shown[-1]["caption"]
    assert shown[-1]["notes"] == "For b, few events."


def test_by_side_saves_each_gene_with_its_side(run, shown, tmp_path):
    Report(run, tmp_path, by_side=True).table("ranking", run.ranking, "Ranking.")
    for side in ("chromosomal", "plasmid"):
        saved = pd.read_csv(tmp_path / f"tables/{side}_ranking.tsv", sep="\t")
        alone = getattr(run, side).ranking
        assert saved["gene"].tolist() == alone["gene"].tolist()
        np.testing.assert_allclose(saved["roc_auc"], alone["roc_auc"])


def test_the_home_folder_may_be_written_as_a_tilde(run, shown, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Report(run, "~/x").save("mine", MINE)
    assert (tmp_path / "x/tables/mine.tsv").exists()
    assert not (tmp_path / "~").exists()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: sns.scatterplot(MINE, x="year", y="depth"),
        lambda: sns.relplot(MINE, x="year", y="depth", hue="site"),
        lambda: MINE.plot(subplots=True),
        pytest.param(
            lambda: so.Plot(MINE, x="year", y="depth").add(so.Dot()),
            marks=pytest.mark.filterwarnings("ignore:The copy keyword is deprecated"),  # by seaborn, of pandas
        ),
    ],
    ids=["axes", "grid", "array of axes", "objects"],
)
def test_a_figure_may_be_whatever_seaborn_or_pandas_returns(run, shown, tmp_path, draw):
    Report(run, tmp_path).figure("mine", draw(), MINE, "Mine.")
    assert min(picture(tmp_path / "figures/mine.png").size) > 200
    assert (tmp_path / "tables/mine.tsv").exists()
    assert not pyplot.get_fignums()


def test_the_supplements_figures_are_saved_for_print(run, shown, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALKIT_SUPPLEMENT", "1")
    report = Report(run, tmp_path)
    for name, page_only in (("kept", False), ("left", True)):
        report.figure(name, sns.scatterplot(MINE, x="year", y="depth"), None, "Mine.", page_only=page_only)
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == ["kept.pdf", "kept.png", "left.png"]
    assert picture(tmp_path / "figures/kept.png").info["dpi"][0] == pytest.approx(300, 0.01)
    assert b"/Subtype /Image" not in (tmp_path / "figures/kept.pdf").read_bytes()


def test_every_pdf_embeds_truetype(run, shown, tmp_path):
    Report(run, tmp_path).figure("mine", sns.scatterplot(MINE, x="year", y="depth"), None, "Mine.", for_manuscript=True)
    content = (tmp_path / "figures/mine.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_the_caption_gives_a_name_that_no_font_can_draw(run, shown):
    ax = sns.barplot(x=["site β", "site \U0003fffd"], y=[1, 2])
    Report(run, None).figure("sites", ax, None, "Sites.")
    assert "\U0003fffd" in shown[-2]["notes"]
    assert "β" not in shown[-2]["notes"]


def bars():
    return sns.barplot(x=["a", "b"], y=[1, 2])


def test_two_figures_with_one_name_are_an_error_that_names_both(run, shown, tmp_path):
    report = Report(run, tmp_path)
    report.figure("mine", bars(), MINE, "The first.")
    saved = (tmp_path / "tables/mine.tsv").read_text()
    with pytest.raises(evalkit.InputError, match=r"named 'Mine'.*The first.*The second"):
        report.figure("Mine", bars(), MINE[:1], "The second.")
    pyplot.close("all")
    assert (tmp_path / "tables/mine.tsv").read_text() == saved


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ({"metadata": {"cellId": "a"}}, {"metadata": {"cellId": "a"}}, False),
        ({"metadata": {"cellId": "a"}}, {"metadata": {"cellId": "b"}}, True),
        ({"content": {"allow_stdin": False}}, {"content": {"allow_stdin": False}}, True),
        ({}, {}, False),
    ],
    ids=["a cell run again", "another cell", "papermill", "a terminal"],
)
def test_only_another_cell_clashes_with_a_figure(run, shown, tmp_path, monkeypatch, first, second, clash):
    def execute(count, request):
        monkeypatch.setattr(
            notebook, "get_ipython", lambda: SimpleNamespace(execution_count=count, parent_header=request)
        )
        Report(run, tmp_path).figure("mine", bars(), None, "Mine.")

    execute(1, first)
    with pytest.raises(evalkit.InputError, match="two figures") if clash else contextlib.nullcontext():
        execute(2, second)
    pyplot.close("all")


@pytest.mark.parametrize(
    "table_of",
    [
        lambda run: run.metrics,
        lambda run: run.discordant.query("outcome == 'FP'")[["gene", "signal"]],
        lambda run: run.by("country").sort_values("mcc"),
        lambda run: run.plasmid.ranking,
        lambda run: evalkit.score(run.records, by="species"),
        lambda run: evalkit.compare(evalkit.load_study().run("0.6K", "phase1"), run),
        lambda run: run.records.groupby("gene")["signal"].median(),
    ],
)
def test_an_exploratory_table_has_its_own_n_and_says_so(run, shown, table_of):
    species = run.samples["species"].mode()[0]
    n = (run.samples["species"] == species).sum()
    report = Report(run, None)
    report.table(None, table_of(run.where(species=species)), "Mine.")
    assert f"n = {n}. Exploratory: {species} only." in shown[-1]["scope"]
    assert shown[-2]["text/plain"].endswith(shown[-1]["scope"])
    report.table(None, table_of(run), "Mine.")
    assert "Exploratory" not in shown[-1]["scope"]


def test_a_figure_of_another_threshold_is_labelled_exploratory(run, shown):
    Report(run, None).figure("mine", bars(), run.with_threshold("blaKPC", 0.9).metrics, "Mine.")
    assert "Exploratory: blaKPC called from PCN at 0.9" in shown[-2]["scope"]


def test_a_table_without_a_result_leaves_a_reason_and_no_file(run, shown, tmp_path):
    report, only_notes = (
        Report(run, tmp_path),
        pd.DataFrame({"gene": ["a"], "mcc": np.nan, "note": "it needs a signal"}),
    )
    report.table("mine", MINE, "Mine.")
    report.table("mine", MINE[:0], "Mine.", otherwise="nobody was measured")
    report.table("noted", only_notes, "Mine.")
    assert [output["text/plain"] for output in shown[-2:]] == [
        "Not shown: nobody was measured.",
        "Not shown: it needs a signal.",
    ]
    report.table("ranking", only_notes, "The manual names this file.")
    report.table("elsewhere", MINE, "Mine.", tsv=False)
    report.save("wanted", MINE[:0])
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == ["ranking.tsv", "wanted.tsv"]


def test_a_stale_report_says_so_and_saves_nothing(example, shown, tmp_path):
    run = evalkit.load_study(example).run()
    showing, saving = Report(run, None), Report(run, tmp_path / "out")
    example.write_text(example.read_text() + "seed: 7\n")
    showing.say("A sentence.")
    assert "study.yaml changed" in shown[-2]["text/plain"]
    for save in (lambda: saving.table("mine", MINE, "Mine."), lambda: saving.figure("mine", bars(), None, "Mine.")):
        with pytest.raises(evalkit.InputError, match="nothing was saved"):
            save()
    assert not (tmp_path / "out").exists()
