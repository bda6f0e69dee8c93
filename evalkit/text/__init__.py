"""Finished tables as text: the fixed-format summary, sentences, and tables for a manuscript."""
