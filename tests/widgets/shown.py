"""Running what a widget shows, and a small study to show."""

import sys

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import workbench as wb


def run_code(widget):
    """What the widget's code leaves in ``result``, when run in the notebook."""
    names = vars(sys.modules["__main__"]) | {"wb": wb}
    exec(widget.code, names)
    return names["result"]


def assert_same(a, b):
    if isinstance(a, xr.Dataset):
        xr.testing.assert_equal(a, b)
    else:
        table = "table" if isinstance(a, wb.Decomposition) else "coefficients"
        pd.testing.assert_frame_equal(getattr(a, table), getattr(b, table))


def drag(plot, ring, to):
    """Tell a plot what its page does when a ring is dragged."""
    view = plot._marks["rings"]["view"]
    plot._receive(plot, {"kind": "edit", "view": view, "ring": ring, "to": to})


def small_study(axes="xy"):
    """Six random walks with momentum, at 20 Hz. The two sheets have different kinds of features."""
    steps = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(0, 0.05, (6, 200, 3)), axis=1)
    frame = pd.DataFrame(steps.cumsum(axis=1).reshape(-1, 3), columns=list("xyz"))[list(axes)]
    trial = np.arange(1200) // 200
    frame = frame.assign(
        time=np.arange(1200) % 200 / 20,
        trial=trial,
        participant=trial // 2,
        stimulus=np.where(trial % 2, "b", "a"),
    )
    rows = [
        {"stimulus": "a", "kind": "target", "x": 2, "y": 2, "z": 0},
        {"stimulus": "b", "kind": "distractor", "x": -2, "y": 1, "z": 0},
        {"stimulus": "b", "kind": "prey", "x": 0, "y": 0, "z": 0, "time": 0},
        {"stimulus": "b", "kind": "prey", "x": 3, "y": 0, "z": 0, "time": 9},
    ]
    if "y" in axes:
        rows += [{"stimulus": "b", "kind": "wall", "geometry": "LINESTRING (-3 -3, 3 -3)"}]
    return wb.from_frame(frame, features=pd.DataFrame(rows), units="cm")
