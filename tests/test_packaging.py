"""What is declared, pinned and shipped is what the code needs."""

import ast
import re
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import nbformat
import yaml
from IPython.core.inputtransformer2 import TransformerManager
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = [Requirement(entry) for entry in PROJECT["dependencies"]]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# Needed, though perhaps never imported: pandas' engines for reading and writing workbooks.
USED_THROUGH_OTHERS = {"openpyxl", "xlsxwriter"}


def imported_libraries():
    """The distributions that the package and its notebooks import."""
    sources = [path.read_text("utf-8") for path in (ROOT / "evalkit").rglob("*.py")]
    for path in NOTEBOOKS:
        cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        sources += [TransformerManager().transform_cell(cell) for cell in cells]
    modules = set()
    for source in sources:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                modules.add(node.module)
    packages = {module.split(".")[0] for module in modules} - sys.stdlib_module_names - {"evalkit"}
    distributions = packages_distributions()
    return {canonicalize_name(distributions[package][0]) for package in packages}


def test_the_declared_libraries_are_the_ones_used():
    assert {requirement.name for requirement in REQUIREMENTS} == imported_libraries() | USED_THROUGH_OTHERS


def test_every_library_has_a_lower_bound():
    assert [str(requirement) for requirement in REQUIREMENTS if ">=" not in str(requirement.specifier)] == []


def test_the_conda_environment_matches_pyproject():
    environment = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))
    entries = [entry for entry in environment["dependencies"] if isinstance(entry, str)]
    listed = {entry.replace("-base", "").replace("_", "-") for entry in entries}
    needed = {*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["lab"]}
    assert listed == needed | {"pip", f"python{PROJECT['requires-python']}"}
    assert environment["channels"] == ["conda-forge", "nodefaults"]


def test_every_requirement_is_pinned_within_its_range():
    pins = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text("utf-8"), re.MULTILINE))
    extras = [Requirement(entry) for entries in PROJECT["optional-dependencies"].values() for entry in entries]
    for requirement in REQUIREMENTS + extras:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier


def test_the_wheel_carries_its_notebooks_and_assets(tmp_path, command):
    command("build", "--target", "wheel", "--directory", tmp_path, module="hatchling", cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    command("init", "mine", cwd=tmp_path / "site")
    command("run", "mine/study.yaml", "--dry-run", cwd=tmp_path / "site")
    shipped = tmp_path / "site" / "evalkit" / "data" / "notebooks"
    assert sorted(path.name for path in shipped.iterdir()) == [path.name for path in NOTEBOOKS]
