"""Evaluate copy-number calls against assembly truth. Start with `load_study`."""

__version__ = "0.1.0"
