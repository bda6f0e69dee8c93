"""The manual's examples work, and its lists are whole."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
import yaml

import evalkit
from evalkit import metrics
from evalkit.inputs.panel import GeneEntry, panel_path, read_panel
from evalkit.inputs.study_file import Caller, Config, Holdout, StudyFile, Tier, Truth, read_study

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def examples(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page(path)):
            target = path.parent / file if file else path
            assert target.exists(), f"{path.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", page(target).lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", ["notebooks.md", "methods.md", "metrics.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(examples(f"docs/{name}", "python"))
    assert "evalkit" in source
    exec(source, dict.fromkeys(["study", "tier", "holdout", "out_dir"]))


def test_the_guide_can_be_followed(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    for line in "".join(examples("docs/guide.md", "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            command(*arguments)
    exec("\n".join(examples("docs/guide.md", "python")), {})
    assert len(Path("to_measure.tsv").read_text().splitlines()) == 41
    for path in re.findall(r"`(report/[\w./]+)`", page("docs/guide.md")):
        assert Path(path).is_file(), path
    for name in re.findall(r"^\| `(\w+\.tsv)`", page("docs/guide.md"), re.MULTILINE):
        assert Path("compared/tables", name).is_file(), name


def test_every_finding_and_every_metric_is_described():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "evalkit").rglob("*.py"))
    kinds = set(re.findall(r'"(?:serious|warning|note)",\s+"(\w+)",', source)) - {"warning"}
    assert len(kinds) > 20
    assert [kind for kind in kinds if f"`{kind}`" not in page("docs/scoring.md")] == []
    functions = [name for name in metrics.__all__ if inspect.isfunction(getattr(metrics, name))]
    assert [name for name in functions if f"`{name}`" not in page("docs/metrics.md")] == []


def test_the_yaml_examples_are_valid(tmp_path):
    study, panel = examples("docs/study.md", "yaml")
    for text in (study, *examples("README.md", "yaml"), page("params/cnvrock_scaling.yaml")):
        (tmp_path / "study.yaml").write_text(text)
        assert any(run.held_out for run in read_study(tmp_path / "study.yaml").runs())
    (tmp_path / "panel.yaml").write_text(panel)
    assert read_panel(tmp_path / "panel.yaml") == read_panel(panel_path("abaumannii", tmp_path))
    run = yaml.safe_load(page("params/example_run.yaml"))
    assert len(evalkit.load_study(ROOT / run["study"]).run(run["tier"], run["holdout"]).samples) == 300


@pytest.mark.parametrize("model", [StudyFile, Truth, Tier, Caller, Holdout, GeneEntry, Config])
def test_every_key_is_described(model):
    assert [key for key in model.model_fields if not re.search(rf"[`.]{key}[`.]", page("docs/study.md"))] == []


def test_the_readme_shows_real_lines_of_output():
    (shown,) = examples("README.md", "text")
    printed = evalkit.load_study().run().summary().splitlines()
    assert [line for line in shown.splitlines() if line not in printed] == []
