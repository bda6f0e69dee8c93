"""The repository keeps its own rules."""

import ast
import re
import tomllib
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
SOURCES = sorted((ROOT / "evalkit").rglob("*.py"))
LAYERS = (
    "errors bundled wording finding names events frames inputs output parameters metrics analyses report run "
    "study experiments paper plots notebook simulate runner starter cli"
)


def imported_layers(path):
    """Those that a file imports from: at its top, inside a function, or only for types."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("evalkit.")} - {"__version__"}


def test_imports_point_only_backwards():
    layers = LAYERS.split()
    for path in SOURCES:
        layer = path.relative_to(ROOT / "evalkit").parts[0].removesuffix(".py")
        if layer not in ("__init__", "__main__"):
            allowed = {layer} if layer == "metrics" else set(layers[: layers.index(layer) + 1])
            assert imported_layers(path) <= allowed, path


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_clean_with_one_cell_of_literal_parameters(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    (parameters,) = [cell for cell in cells if "parameters" in cell.metadata.get("tags", ())]
    values = {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(parameters.source).body}
    assert list(values) == (["study", "out_dir"] if "scaling" in path.stem else ["study", "tier", "holdout", "out_dir"])


def test_no_gene_is_named_in_code_or_notebooks():
    for path in SOURCES + NOTEBOOKS:
        # A docstring or a comment may give a gene as an example.
        code = re.sub(r'(?s)""".*?"""|  # [^\n]*', "", path.read_text("utf-8"))
        assert not re.search(r"SHV|KPC|CTX|NDM|qnr|OXA|aac", code), path
