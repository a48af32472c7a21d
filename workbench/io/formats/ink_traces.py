"""The numbers in an InkML trace, which may be differences from those before. `inkml` calls this.

A trace is the text of one pen stroke: points between commas, each with a value for each *channel*
(X, Y, time and so on). ``10 20, '1 '2, 1 2`` is the points (10, 20), (11, 22) and (12, 24).

A *prefix* says how to read a number, and holds for its channel until the next prefix. After ! (the
default) a number is the value itself, after ' it is the *step* from the last value, and after " it
is the *change* of that step. The word * repeats the last value, step or change. In one channel:

    text      10    '1    "2     0    '5     *    !7
    step       0     1     3     3     5     5   -20
    value     10    11    14    17    22    27     7
"""

import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats

# A prefix and a word: a number, perhaps hexadecimal; T or F; * for "as before"; or ? for unknown.
# Those are the two groups. Hexadecimal starts with #, and spaces may follow a minus sign. Values
# need no space between them ("1-2" is two), so a string of digits could be split in many ways.
# The possessive *+, ++ and ?+ and the atomic (?>...) forbid such backtracking, which is very slow.
_VALUE = re.compile(
    r"""\s*+([!'"]?)\s*+(-?\s*+(?:#[0-9A-Fa-f]++|(?>\d+\.?\d*|\.\d+)(?:[eE][+-]?\d++)?+)|[TF*?])"""
)
_POINT = re.compile(rf"(?:{_VALUE.pattern}){{1,100}}\s*")
_TRUTHS = {"T": 1.0, "F": 0.0}


def decode_trace(text: str) -> Floats:
    """A row for each point and a column for each channel; NaN where a channel has had no value."""
    points = [point for part in text.split(",") if (point := part.strip())]
    # A trace of plain numbers, as many in each point, is read at once. Any other raises here, and
    # is read value by value below.
    with suppress(ValueError):
        return np.array([point.split() for point in points], dtype=float, ndmin=2)
    channels: dict[int, _Channel] = defaultdict(_Channel)
    rows = []
    for point in points:
        if not _POINT.fullmatch(point):
            raise ValueError(f'A trace has the point "{point:.40}", which is not InkML\'s numbers.')
        # The last channels may be left out, and then keep their values.
        row = {number: channel.value for number, channel in channels.items()}
        for number, (prefix, word) in enumerate(_VALUE.findall(point)):
            row[number] = channels[number].advance(prefix, word)
        rows.append(row)
    return pd.DataFrame(rows).to_numpy(float, copy=True)


@dataclass
class _Channel:
    """After a prefix, a channel's numbers are values (!), steps (') or changes of step (")."""

    prefix: str = "!"
    value: float = math.nan
    step: float = 0.0
    change: float = 0.0

    def advance(self, prefix: str, word: str) -> float:
        """The channel's value at the next point."""
        if word == "?":
            return math.nan
        self.prefix = prefix or self.prefix
        word = "".join(word.split())
        if word == "*":
            number = {"!": self.value, "'": self.step, '"': self.change}[self.prefix]
        elif word in _TRUTHS:
            self.prefix = "!"
            number = _TRUTHS[word]
        elif "#" in word:
            number = float.fromhex(word.replace("#", "")[:200])  # more digits would overflow
        else:
            number = float(word)

        # Value, step and change are all kept up to date, since the next point may use any prefix.
        is_first = math.isnan(self.value)
        if self.prefix == "!":
            step = 0.0 if is_first else number - self.value
            self.value = number
        elif is_first:
            raise ValueError("A trace starts with a difference, where it needs a value.")
        else:
            step = number if self.prefix == "'" else self.step + number
            self.value += step
        self.change = step - self.step
        self.step = step
        return self.value
