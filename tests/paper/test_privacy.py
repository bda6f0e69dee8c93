import html
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

from evalkit import notebook
from evalkit.paper.privacy import Pseudonyms
from evalkit.paper.supplement import study_pages
from evalkit.report import display
from evalkit.report.pages import Block
from tests.studies import build, files_of, isolates, noisy

NAMES = ["12", "ERR123456", "SAMEA104027", "ward3_Smith", "ward3_Smith2", "Pat&Co-7"]


def pseudonyms(folder, **keys):
    return Pseudonyms(build(folder, files_of(isolates(len(NAMES)).assign(sample_id=NAMES)), **keys).lead)


@pytest.fixture
def hidden(tmp_path):
    return pseudonyms(tmp_path)


def test_only_public_accessions_keep_their_names(hidden):
    shown = hidden.hide(pd.DataFrame({"sample_id": NAMES}))["sample_id"].tolist()
    assert shown == ["isolate 1", "ERR123456", "SAMEA104027", "isolate 3", "isolate 4", "isolate 2"]


def test_a_study_may_allow_every_name(tmp_path):
    assert pseudonyms(tmp_path, name_samples=True).hide("ward3_Smith") == "ward3_Smith"


def test_names_go_from_text_and_counts_stay(hidden):
    assert hidden.hide("12 calls: ward3_Smith2, ward3_Smith.bam") == "12 calls: isolate 4, isolate 3.bam"


def test_names_go_from_a_pandas_table_even_where_they_are_numbers(hidden):
    table = pd.DataFrame({"sample_id": ["12", "Pat&Co-7"], "count": [12, 1], "twin": ["ward3_Smith", ""]})
    block = hidden.hide(Block("output", table.to_html() + '<a title="ward3_Smith"></a><!-- ward3_Smith -->'))
    assert block.text.split()[3:] == ["0", "isolate", "1", "12", "isolate", "3", "1", "isolate", "2", "1"]
    assert "Smith" not in block.content


def test_a_figure_that_draws_a_private_name_is_left_out(hidden):
    figure = Block("figure", image="data:image/png;base64,AAAA", files=("a.pdf",), words="depth ward3_Smith")
    assert (hidden.hide(figure).image, hidden.hide(figure).files) == ("", ())
    public = Block("figure", image="data:image/png;base64,AAAA", words="depth ERR123456")
    assert hidden.hide(public) == public


def test_a_name_goes_even_where_its_markup_cuts_it_in_pieces(tmp_path):
    names = ["kpc donor A-1", "a$b_1"]
    hidden = Pseudonyms(build(tmp_path, files_of(isolates(2).assign(sample_id=names))).lead)
    block = hidden.hide(Block("sentence", display.paragraph("Of kpc donor A-1 and a$b_1", ["kpc"])))
    assert block.text.strip() == "Of isolate 2 and isolate 1"


def test_a_figure_by_a_column_of_short_names_is_left_out(tmp_path):
    files = files_of(isolates(4).assign(sample_id=["1", "2", "3", "4"]))
    files["meta.tsv"] = files["meta.tsv"].assign(tube=[1, 2, 3, 4], depth=[4, 3, 2, 1])
    hidden = Pseudonyms(build(tmp_path, files, by=["tube", "depth"]).lead)
    figures = [Block("figure", caption=f"MCC by {column}.", words="MCC 1 2") for column in ("tube", "depth")]
    assert [block.kind for block in hidden.hide(figures)] == ["absent", "figure"]
    assert hidden.hide(pd.DataFrame({"tube": [2], "depth": [2]})).iloc[0].tolist() == ["isolate 2", 2]


def submitted(study, folder, monkeypatch):
    """The words of each file that is meant for a journal, as a reader would get them."""
    monkeypatch.setattr(notebook, "show", lambda *_, **__: None)
    with rc_context():
        report = notebook.StudyReport(study, folder)
    report.headline("headline", for_manuscript=True)
    report.table("errors", study.lead.discordant, study.spec.file.title, most=None, for_manuscript=True, tsv=False)
    report.methods()
    report.save_manuscript()
    files = {path.name: path.read_bytes() for path in folder.glob("*.*") if path.is_file()}
    files |= {path.name: path.read_bytes() for path in folder.glob("tables/*") if path.suffix != ".tsv"}
    files["supplement.html"] = study_pages(study, [])["supplement.html"].encode()
    for name, content in files.items():
        if name.endswith((".docx", ".xlsx")):
            with zipfile.ZipFile(io.BytesIO(content)) as parts:
                content = b" ".join(parts.read(part) for part in parts.namelist() if part.endswith(".xml"))
        text = content.decode()
        yield name, html.unescape(f"{text} {re.sub('<[^>]*>', '', text)}").replace("\\", "")


@pytest.mark.parametrize("seed", range(6))
def test_no_private_name_is_submitted_whichever_key_mentions_it(tmp_path, monkeypatch, seed):
    rng, rows = np.random.default_rng(seed), noisy(64, sts=4, seed=seed)
    form = ["Qz-{}", "Qz_{}", "ward Qz {}", "{}Qz", "Qz&{}", "Qz{}.b"][seed]
    rows["sample_id"] = names = [form.format(100 + i) for i in range(64)]
    only_truth, only_metadata, only_training, leaked, *scored = names
    files = files_of(rows[3:]) | {"truth.tsv": files_of(rows.drop([1, 2]))["truth.tsv"]}
    files["meta.tsv"] = rows.drop([0, 2])[["sample_id", "ST"]].assign(
        strain=lambda table: table["sample_id"], tube=lambda table: "Qztube" + table.index.astype("str")
    )
    files["training.tsv"] = pd.DataFrame({"sample_id": [only_training, leaked, *scored[:10]]})
    files["holdout.tsv"] = pd.DataFrame({"sample_id": [leaked, *scored[10:]]})
    first, second, third = map(str, rng.choice(scored[10:], 3, replace=False))
    study = build(
        tmp_path,
        files,
        title=f"On {only_truth}, {only_metadata}, {only_training} and {third} (Qztube40)",
        tiers={"T": {"calls": "calls", "training": "training.tsv"}},
        holdouts={"later": {"samples": "holdout.tsv", "drop_leaked": True}},
        exclude={"kpc": {"sample_id": [first], "tube": ["Qztube40"]}, "shv": {"strain": [second.lower()]}},
        by=["strain", "tube"],
        min_group_n=1,
    )
    words = dict(submitted(study, tmp_path / "out", monkeypatch))
    assert len(words) == 8
    assert [name for name, text in words.items() if "qz" in text.lower()] == []
    assert all("isolate " in words[name] for name in ("supplement.html", "manuscript.docx", "errors.tex"))


@pytest.mark.parametrize(("keys", "said"), [({}, "a private list"), ({"name_samples": True}, "sample_id 47")])
def test_an_excluded_name_that_looks_like_a_count_is_never_spelt_out(tmp_path, monkeypatch, keys, said):
    rows = noisy(60, sts=4).assign(sample_id=list(map(str, range(60))))
    study = build(tmp_path, files_of(rows), exclude={"kpc": {"sample_id": ["47"]}}, **keys)
    words = dict(submitted(study, tmp_path / "out", monkeypatch))
    assert all(f"1 sample of {said}." in text.replace("*", "") for text in words.values())
    assert f"{said} only" in repr(study.lead.where(sample_id=47))


def test_the_number_of_a_table_is_no_name(tmp_path):
    hidden = Pseudonyms(build(tmp_path, files_of(isolates(2).assign(sample_id=["S1", "S2"]))).lead)
    assert hidden.hide("S1 is in Table S2.") == "isolate 1 is in Table S2."
