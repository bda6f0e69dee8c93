"""Evaluate copy-number calls against assembly truth. Start with `load_study`."""

import importlib
from typing import TYPE_CHECKING, Any

from evalkit.errors import InputError

if TYPE_CHECKING:
    from evalkit import metrics, plots
    from evalkit.analyses.explanations import explain
    from evalkit.analyses.scores import score
    from evalkit.run import Run, compare
    from evalkit.study import Study, describe, load_study

__version__ = "0.3.0"
__all__ = ["InputError", "Run", "Study", "compare", "describe", "explain", "load_study", "metrics", "plots", "score"]
_MODULE_OF = {"Run": "run", "compare": "run", "score": "analyses.scores", "explain": "analyses.explanations"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command with nothing to do does not wait for pandas.
    if name in ("metrics", "plots"):
        return importlib.import_module(f"evalkit.{name}")
    if name in __all__:
        return getattr(importlib.import_module(f"evalkit.{_MODULE_OF.get(name, 'study')}"), name)
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
