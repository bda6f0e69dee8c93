from evalkit.metrics.significance import FALSE_DISCOVERY, MIN_ODDS_RATIO, MIN_TESTED  # noqa: F401
