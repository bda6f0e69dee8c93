"""Numbers and lists as a reader should see them. Every table, sentence and figure rounds through this module."""

import math
from collections.abc import Iterable

NOT_AVAILABLE = "N/A"
UNINFORMATIVE = "uninformative"
# A score runs from about 0 to 1, so an interval as wide as this rules out next to nothing.
USELESS_WIDTH = 0.9


def _rounded(value: float, digits: int) -> float:
    """Halves go away from 0, as by hand, even where a float holds 0.0375 as 0.03749999."""
    scale = 10**digits
    return math.copysign(math.floor(abs(value) * scale + 0.5 + 1e-9) / scale, value)


def _never_perfect(value: float, digits: int) -> float:
    """Rounded, but a value between 0 and 1 stays between them."""
    if not math.isfinite(value):
        return value
    size = abs(_rounded(value, digits))
    # A sum of fractions can miss 0 or 1 by a rounding error alone.
    if 1e-12 < abs(value) < 1 - 1e-12:
        step = 10**-digits
        size = min(max(size, step), 1 - step)
    return math.copysign(size, value)


def number(value: float, digits: int = 3) -> str:
    """Round a number for reading. One that is not exactly 0 or 1 is never shown as 0 or 1, and NaN is "N/A".

    >>> number(0.8452), number(0.99996), number(1.0), number(2.5, 2)
    ('0.845', '0.999', '1.000', '2.50')
    """
    if math.isnan(value):
        return NOT_AVAILABLE
    shown = _never_perfect(value, digits) if digits else round(value, 0)
    return f"{shown:z,.{digits}f}".replace("-", "−")


def percent(share: float) -> str:
    """Write a share as a percentage, with the same digits that `number` gives it.

    >>> percent(3 / 80), percent(0.99996), percent(1)
    ('3.8%', '99.9%', '100%')
    """
    if math.isnan(share):
        return NOT_AVAILABLE
    shown = _never_perfect(share, 3)
    return format(shown, "z.0%" if shown in (0, 1) else "z.1%").replace("-", "−")


def interval_text(low: float, high: float, digits: int = 3) -> str:
    """Write the limits of an interval.

    >>> interval_text(0.9912, 0.9997), interval_text(-0.05, 0.3)
    ('0.991–1.000', '−0.050 to 0.300')
    """
    if math.isnan(low) or math.isnan(high):
        return NOT_AVAILABLE
    if math.isfinite(high - low):
        # A limit may round outwards to 0 or 1, since that claims nothing more than the interval does.
        low = min(_rounded(low, digits), _never_perfect(low, digits))
        high = max(_rounded(high, digits), _never_perfect(high, digits))
    # A dash beside a minus sign is hard to read.
    joint = " to " if low < 0 else "–"
    return number(low, digits) + joint + number(high, digits)


def lineage_interval_text(low: float, high: float) -> str:
    """Write an interval for new lineages, or "uninformative" where it spans nearly every value.

    >>> lineage_interval_text(0.61, 0.9), lineage_interval_text(-0.83, 0.99999)
    ('0.610–0.900', 'uninformative')
    """
    return UNINFORMATIVE if high - low > USELESS_WIDTH else interval_text(low, high)


def with_interval(value: float, low: float, high: float, digits: int = 3) -> str:
    """Write an estimate with its interval, if it has one.

    >>> with_interval(0.8452, 0.69, 0.9)
    '0.845 (0.690–0.900)'
    """
    estimate = number(value, digits)
    if math.isnan(value) or math.isnan(low):
        return estimate
    return f"{estimate} ({interval_text(low, high, digits)})"


def p_value(value: float) -> str:
    """Write a p-value as journals do.

    >>> p_value(0.0312), p_value(1e-9)
    ('0.031', '<0.001')
    """
    return "<0.001" if value < 0.001 else number(value)


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Join names as in a sentence, cutting short a list of more than `most`.

    >>> listing("abc"), listing("abcde", most=3)
    ('a, b and c', 'a, b and 3 more')
    """
    names = [str(item) for item in items]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {last} {names[-1]}"


def counted(n: float, noun: str, plural: str = "") -> str:
    """Write a count with its noun.

    >>> counted(1, "gene"), counted(1200, "miss", "misses")
    ('1 gene', '1,200 misses')
    """
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"


def joined(*sentences: str) -> str:
    return " ".join(sentence for sentence in sentences if sentence)
