"""The objects that notebooks and JupyterLab users hold: a study, and its runs."""
