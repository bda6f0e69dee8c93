from evalkit.metrics.counts import RATES  # noqa: F401
from evalkit.metrics.uncertainty import DRAWS, Z_95, wilson  # noqa: F401
