import numpy as np
import pytest


@pytest.fixture(params=range(2))
def table(request):
    """Labels and signals with ties, many zeros and NaN; then their complete pairs."""
    rng = np.random.default_rng(request.param)
    truth = (rng.random(300) < 0.3).astype(float)
    signal = np.maximum(rng.normal(truth, 1), 0).round(1)
    truth[rng.random(300) < 0.1] = np.nan
    signal[rng.random(300) < 0.1] = np.nan
    known = ~np.isnan(truth + signal)
    return (truth, signal), (truth[known], signal[known])
