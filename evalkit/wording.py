"""Numbers and lists as a reader should see them."""

import math
from collections.abc import Iterable


def number(value: float, digits: int = 2) -> str:
    """Rounded for reading, with more digits where rounding would pass a value off as exactly 0 or 1."""
    if math.isnan(value):
        return "N/A"
    # A sum of fractions can fall short of 1 by a rounding error alone.
    value = 1.0 if math.isclose(value, 1, rel_tol=1e-14) else value
    for places in range(digits, 5):
        text = f"{value:z,.{places}f}"
        if abs(round(value, places)) not in (0, 1) or abs(value) in (0, 1) or abs(value) > 1:
            return text.replace("-", "−")
    if abs(value) < 0.5:
        return "<0.0001" if value > 0 else ">−0.0001"
    return ">0.9999" if value > 0 else "<−0.9999"


def interval_text(low: float, high: float, digits: int = 2) -> str:
    return "N/A" if math.isnan(low) else f"{number(low, digits)}{' to ' if low < 0 else '–'}{number(high, digits)}"


def with_interval(value: float, low: float, high: float) -> str:
    """The limits get as many digits as the estimate needed."""
    estimate = number(value)
    digits = len(estimate.partition(".")[2])
    return estimate if math.isnan(value + low) else f"{estimate} ({interval_text(low, high, digits)})"


def percent(share: float) -> str:
    if math.isnan(share):
        return "N/A"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    # Rounded before it is scaled, so that 0.225 is not 0.23 in a table and 22% in the sentence below it.
    return f"{round(share, 2):.0%}" if share in (0, 1) or 0.0995 <= share < 0.99 else f"{round(share, 3):.1%}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, 3)


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """`a, b and c`, cut short where there are many."""
    names = [str(item) for item in items]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def counted(n: float, noun: str, plural: str = "") -> str:
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"
