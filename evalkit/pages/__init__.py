"""Executed notebooks to HTML that loads nothing: a page for each, and the supplement. No analysis happens here."""
