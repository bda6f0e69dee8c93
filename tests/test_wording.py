from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest

from evalkit.wording import lineage_interval_text, number, p_value, percent, with_interval


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.996, "0.996"),
        (0.99996, "0.999"),
        (1 - 2e-16, "1.000"),
        (0.0, "0.000"),
        (-1e-17, "0.000"),
        (0.00004, "0.001"),
        (-0.0464, "−0.046"),
        (-0.9996, "−0.999"),
        (1.0002, "1.000"),
        (np.inf, "inf"),
        (np.nan, "N/A"),
    ],
)
def test_an_imperfect_score_never_passes_for_a_perfect_one(value, text):
    assert number(value) == text


@pytest.mark.parametrize("n", [80, 200, 400, 2000])
def test_a_share_rounds_as_by_hand_whether_a_number_or_a_percentage(n):
    for k in range(2, n - 1):
        by_hand = (Decimal(k) / n).quantize(Decimal("0.001"), ROUND_HALF_UP)
        assert number(k / n) == str(by_hand)
        assert percent(k / n) == f"{100 * by_hand:.1f}%"


def test_an_estimate_and_its_limits_have_one_precision():
    assert with_interval(0.999, 0.992, 0.9997) == "0.999 (0.992–1.000)"
    assert with_interval(0.9998, 0.9996, 0.9999) == "0.999 (0.999–1.000)"
    assert with_interval(0.0002, 0.0001, 0.0004) == "0.001 (0.000–0.001)"
    assert with_interval(0.1, -0.05, 0.3) == "0.100 (−0.050 to 0.300)"
    assert with_interval(0.1, np.nan, np.nan) == "0.100"


def test_an_interval_that_spans_everything_is_called_uninformative():
    assert lineage_interval_text(-0.83, 0.99999) == "uninformative"
    assert lineage_interval_text(0.2, 0.95) == "0.200–0.950"
    assert lineage_interval_text(np.nan, np.nan) == "N/A"


def test_p_values():
    assert [p_value(p) for p in (0.0009, 0.001, 0.5, np.nan)] == ["<0.001", "0.001", "0.500", "N/A"]
