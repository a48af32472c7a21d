"""A small simulated search study whose truth is known, for plots, reports and widgets."""

from functools import cache

import numpy as np
import pandas as pd

import workbench as wb

TERMS = wb.Well("target", 1.0) + wb.Polynomial(2, cross=False)
FEATURES = pd.DataFrame(
    {"stimulus": ["a", "b"], "kind": "target", "x": [1.0, -1.0], "y": [0.5, 0.4], "z": 0.0}
)


def true_model(dims=2, **changes):
    bowl = {f"{axis}^2": 1.0 for axis in "xyz"[:dims]}
    strengths = {"target well": {"slow": 2.0, "quick": 5.0}} | bowl
    given = {"mass": 0.3, "noise": 4.0, "features": FEATURES, "rate": 20, "units": "cm"} | changes
    return wb.LangevinModel(TERMS, strengths, by="group", dims=dims, **given)


@cache
def study(dims=2, trials=24, seconds=8):
    return wb.simulate(true_model(dims), trials, seconds, seed=3, participants=3)


@cache
def fit(dims=2):
    return wb.fit_langevin(study(dims), TERMS, by="group")


def arrivals(times, arrived):
    return pd.DataFrame({"time": np.asarray(times, float), "arrived": np.asarray(arrived, bool)})
