"""Numbers, lists and times, as every summary and report words them."""

import math
from collections.abc import Iterable

SIGNIFICANT = 0.05  # the p under which a sentence calls a difference clear

_TIME_UNITS = {"day": 86_400, "h": 3600, "min": 60}  # in seconds, longest first


def number(value: float, digits: int = 4) -> str:
    """A number with `digits` significant digits, such as "0.1235", "120" or "12,346".

    From ten thousand to a billion it is written out with commas, where Python would use an
    exponent. There it keeps every whole digit, unless three digits or fewer are asked for.
    """
    rounded = float(f"{value:.{digits}g}")
    if 1e4 <= abs(value) < 1e9:
        return f"{value if digits > 3 else rounded:,.0f}"
    return f"{rounded:.{max(digits, 4)}g}"


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 trial" or "1,200 trials"."""
    return f"{n:,} {noun if n == 1 else plural or f'{noun}s'}"


def listed(items: Iterable[object], conjunction: str = "and", most: int | None = None) -> str:
    """Such as "a, b and c" or, of more than the `most` that are named, "a, b and 1,234 more"."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_value(p: float) -> str:
    """Such as "p = 0.03" or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def duration(seconds: float) -> str:
    """A time in the unit that people would use: "0.18 s", "15 min" or "2 days".

    Under two minutes it stays in seconds. A time within 0.5% below a unit already takes that unit,
    so that 3,599 s is "1 h" and not "60 min".
    """
    for unit, size in _TIME_UNITS.items():
        if max(0.995 * size, 120) <= abs(seconds) < math.inf:
            amount = number(seconds / size, 3)
            return f"{amount} {unit}{'s' if unit == 'day' and amount != '1' else ''}"
    return f"{number(seconds, 3)} s"


def sampling_rate(hertz: float) -> str:
    """Such as "60 Hz" or "one sample in 15 min"."""
    return f"{number(hertz)} Hz" if hertz >= 0.5 else f"one sample in {duration(1 / hertz)}"
