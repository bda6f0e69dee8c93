"""The report reading its own numbers: what is wrong, how often, and what to do next."""
