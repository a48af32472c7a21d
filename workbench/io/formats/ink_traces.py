"""The numbers in an InkML trace, which may be differences from those before."""

import math
import re

import numpy as np

from workbench._support.arrays import Floats

_VALUE = re.compile(
    r"""\s*([!'"]?)\s*(-?\s*(?:#[0-9A-Fa-f]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|[TF*?])\s*"""
)
_WORDS = {"T": 1.0, "F": 0.0, "?": math.nan}


def decode_trace(text: str) -> Floats:
    """A row for each point and a column for each channel; NaN where a channel has had no value."""
    points = [point for point in text.split(",") if point.strip()]
    try:
        return np.array([point.split() for point in points], dtype=float, ndmin=2)
    except ValueError:
        return _decode_differences(points)


def _decode_differences(points: list[str]) -> Floats:
    channels: list[_Channel] = []
    rows = []
    for point in points:
        values = _values(point.strip())
        channels += [_Channel() for _ in range(len(values) - len(channels))]
        row = [channel.advance(*value) for channel, value in zip(channels, values, strict=False)]
        rows.append(row + [channel.value for channel in channels[len(row) :]])
    return np.array([row + [math.nan] * (len(channels) - len(row)) for row in rows])


def _values(point: str) -> list[tuple[str, str]]:
    values: list[tuple[str, str]] = []
    at = 0
    while at < len(point):
        match = _VALUE.match(point, at)
        if match is None or len(values) > 99:
            raise ValueError(
                f'A trace has the point "{point[:40]}", which is not InkML\'s numbers.'
            )
        values.append((match[1], "".join(match[2].split())))
        at = match.end()
    return values


class _Channel:
    """After a prefix, a channel's numbers are values (!), steps (') or changes of step (")."""

    def __init__(self) -> None:
        self.prefix, self.value, self.step, self.change = "!", math.nan, 0.0, 0.0

    def advance(self, prefix: str, word: str) -> float:
        if word == "?":
            return math.nan
        self.prefix = prefix or self.prefix
        if word == "*":  # as before
            number = {"!": self.value, "'": self.step, '"': self.change}[self.prefix]
        elif word in _WORDS:
            self.prefix, number = "!", _WORDS[word]
        else:
            number = float.fromhex(word.replace("#", "")[:200]) if "#" in word else float(word)
        if self.prefix == "!":
            step = 0.0 if math.isnan(self.value) else number - self.value
        elif math.isnan(self.value):
            raise ValueError("A trace starts with a difference, where it needs a value.")
        else:
            step = number if self.prefix == "'" else self.step + number
        self.value = number if self.prefix == "!" else self.value + step
        self.step, self.change = step, step - self.step
        return self.value
