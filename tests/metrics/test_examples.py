"""The examples in the docstrings, and the list of functions in the manual."""

import doctest
import inspect
from pathlib import Path

import pytest

from evalkit import metrics

FUNCTIONS = [value for name in metrics.__all__ if inspect.isfunction(value := getattr(metrics, name))]


@pytest.mark.parametrize("public", [*FUNCTIONS, metrics.Counts], ids=lambda public: public.__name__)
def test_the_help_names_each_parameter_and_its_example_is_true(public):
    described = public.__doc__.partition(">>>")[0]
    assert [name for name in inspect.signature(public).parameters if f"`{name}`" not in described] == []
    (example,) = doctest.DocTestFinder(recurse=False).find(public)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text("utf-8")
    assert [function.__name__ for function in FUNCTIONS if f"`{function.__name__}`" not in page] == []
