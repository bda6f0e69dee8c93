"""Finished tables and notebooks as readers get them: as text, HTML, Markdown and LaTeX."""
