"""The examples in the docstrings."""

import doctest
import inspect

import pytest

from evalkit import metrics

FUNCTIONS = [value for name in metrics.__all__ if inspect.isfunction(value := getattr(metrics, name))]


@pytest.mark.parametrize("public", [*FUNCTIONS, metrics.Counts], ids=lambda public: public.__name__)
def test_the_help_names_each_parameter_and_its_example_is_true(public):
    described = public.__doc__.partition("Parameters")[2].partition("Examples")[0]
    assert [name for name in inspect.signature(public).parameters if name not in described] == []
    (example,) = doctest.DocTestFinder(recurse=False).find(public)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed
