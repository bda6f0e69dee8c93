"""Finished tables as readers get them: text, HTML pages and files for a manuscript."""
