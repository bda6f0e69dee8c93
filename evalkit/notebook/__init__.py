"""What the notebooks use beside results and plots."""

from evalkit.notebook.report import Report, StudyReport
from evalkit.parameters import check_parameters

__all__ = ["Report", "StudyReport", "check_parameters"]
