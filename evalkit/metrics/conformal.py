from evalkit.metrics.copies import Scale  # noqa: F401
