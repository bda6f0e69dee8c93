"""The style follows the author, and a figure is rendered whole."""

import io

import matplotlib as mpl
import numpy as np
import pytest
import seaborn as sns
from matplotlib.figure import Figure
from PIL import Image

import evalkit
from evalkit import notebook, plots
from evalkit.plots import style

RUN = evalkit.load_study().lead


@pytest.fixture(autouse=True)
def plain_settings():
    with mpl.rc_context():
        mpl.rcdefaults()
        yield


@pytest.mark.parametrize("before", [True, False])
def test_the_authors_settings_are_followed_whenever_the_report_is_made(before):
    mine = {"font.size": 11, "font.family": "serif", "axes.prop_cycle": mpl.cycler(color=["red", "blue"])}
    mpl.rcParams.update(mine if before else {})
    notebook.Report(RUN, None)
    mpl.rcParams.update({} if before else mine)
    notebook.Report(RUN, None)
    ax = plots.forest(RUN).axes[0]
    style.render(ax)
    for label in (ax.xaxis.label, *ax.get_yticklabels(), *ax.figure.legends[0].get_texts()):
        assert (label.get_size(), label.get_fontfamily()) == (11, ["serif"])
    assert mpl.colors.to_hex(ax.lines[0].get_color()) == "#ff0000"
    assert not ax.spines["top"].get_visible()  # what the author did not set is still in evalkit's style


def test_a_setting_may_be_put_back_to_matplotlibs_default():
    plots.use_style()
    mpl.rcParams["axes.spines.top"] = True
    assert plots.forest(RUN).axes[0].spines["top"].get_visible()


def red_ink(figure):
    pixels = np.asarray(Image.open(io.BytesIO(style.render(figure).png))).astype(int)
    return np.maximum(pixels[..., 0] - pixels[..., 1], 0)


@pytest.mark.parametrize("title", ["A very long title indeed. " * 9, "W" * 120, "$x_1$ and words " * 14])
@pytest.mark.parametrize("place", ["figure", "center", "left"])
def test_a_long_title_is_whole(title, place):
    figure = plots.forest(RUN, "mcc")
    if place == "figure":
        figure.suptitle(title, color="red")
    else:
        figure.axes[0].set_title(title, loc=place, color="red")

    # The same words on a page that is wide enough take as much ink.
    roomy = Figure((30, 1), layout="constrained")
    roomy.subplots().plot([0], color="black")
    roomy.suptitle(title, color="red", size="large" if place == "figure" else "medium")
    ink = red_ink(figure)
    assert ink.sum() == pytest.approx(red_ink(roomy).sum(), rel=0.02)
    assert not ink[:, [0, -1]].any()


@pytest.mark.parametrize(
    "draw", [Figure, lambda: Figure().subplots(), lambda: sns.scatterplot(x=[np.nan], y=[1], ax=Figure().subplots())]
)
def test_a_figure_with_nothing_in_it_is_explained_and_not_saved(draw, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(notebook, "show", lambda data, **_: shown.append(data["text/plain"]))
    notebook.Report(RUN, tmp_path).figure("mine", draw(), None, "Mine.", otherwise="no miss has a signal")
    assert shown[-1] == "Not shown: no miss has a signal."
    assert not list(tmp_path.rglob("*.png"))


def test_a_fallback_font_draws_what_the_first_lacks_or_else_the_note_gives_the_name():
    # Matplotlib's own STIX fonts have the first of these characters, and no font has the second.
    borrowed, unassigned = "\u24b6", "\U0003fffd"
    plots.use_style()
    mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], "STIXGeneral"]
    ax = sns.barplot(x=[f"site {borrowed}", f"site {unassigned}"], y=[1, 2])
    note = style.render(ax, pdf=True).note
    assert f"“site {unassigned}”" in note
    assert borrowed not in note
