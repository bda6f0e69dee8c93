"""The manual's examples work, and its lists are whole."""

import re
from pathlib import Path

import pytest
import yaml

import evalkit
from evalkit.inputs.panel import GeneEntry, panel_path, read_panel
from evalkit.inputs.read import Config, read_study
from evalkit.inputs.study_file import Holdout, StudyFile, Tier, Truth

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def examples(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page(path)):
            target = path.parent / file if file else path
            assert target.exists(), f"{path.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", page(target).lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples("docs/notebooks.md", "python")), names)
    assert set(names["misses"]["outcome"]) == {"FN"}
    assert (tmp_path / "forest.pdf").read_bytes().startswith(b"%PDF")


def test_the_yaml_examples_are_valid(tmp_path):
    study, panel = examples("docs/study.md", "yaml")
    for text in (study, *examples("README.md", "yaml"), page("params/cnvrock_scaling.yaml")):
        (tmp_path / "study.yaml").write_text(text)
        assert any(run.held_out for run in read_study(tmp_path / "study.yaml").runs())
    (tmp_path / "panel.yaml").write_text(panel)
    assert read_panel(tmp_path / "panel.yaml") == read_panel(panel_path("abaumannii", tmp_path))
    run = yaml.safe_load(page("params/example_run.yaml"))
    assert len(evalkit.load_study(ROOT / run["study"]).run(run["tier"], run["holdout"]).cohort) == 300


@pytest.mark.parametrize("model", [StudyFile, Truth, Tier, Holdout, GeneEntry, Config])
def test_every_key_is_described(model):
    assert [key for key in model.model_fields if not re.search(rf"[`.]{key}[`.]", page("docs/study.md"))] == []
