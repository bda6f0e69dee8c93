from evalkit.metrics.calibration import N_FOLDS, Fitter  # noqa: F401
