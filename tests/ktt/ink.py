"""The simulated signatures that come with the project."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb

EXAMPLE = Path(__file__).parents[2] / "data" / "signatures.csv.gz"


@cache
def example():
    return wb.read(EXAMPLE)


def with_still_trial():
    """A trial in which the pen rests, and then a signature."""
    still = pd.DataFrame({"trial": "still", "run": 0, "time": np.arange(20) / 100, "x": 1, "y": 2})
    moving = wb.to_frame(wb.select(example(), trial="w01-1"))
    return wb.from_frame(pd.concat([still, moving[list(still)]]), units="mm")


def in_the_air(trial="w01-1"):
    """A signature on a sheet that is bent out of its plane."""
    frame = wb.to_frame(wb.select(example(), trial=trial))
    return wb.from_frame(frame.assign(z=0.01 * frame.x**2 + 0.3 * frame.y), units="mm")


def scribble(seconds=40):
    """One unbroken run with about six strokes a second."""
    t = np.arange(100 * seconds) / 100
    x, y = t + 2 * np.sin(18 * t), 5 * np.sin(18 * t + 1) + np.sin(7 * t)
    return wb.from_frame(pd.DataFrame({"time": t, "x": x, "y": y}).round(3))
