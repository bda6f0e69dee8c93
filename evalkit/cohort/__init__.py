"""Joining calls, truth and metadata into one cohort, by the scoring rules."""
