"""One file for each question, with its tables, their columns and its sentence."""
