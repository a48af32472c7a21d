"""Estimating a radius or width, by the likelihood's profile."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize_scalar

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.fit.estimation import Likelihood
from workbench.langevin.fit.inference import CONFIDENCE
from workbench.langevin.fit.tables import INTERVAL
from workbench.langevin.terms import FeatureTerm, Potential

SHARES = np.geomspace(0.005, 0.5, 15)  # the sizes tried first, as shares of the data's extent
FIRST_SHARE = 0.15
TOLERANCE = 0.005  # of the size's logarithm


def unknown_sizes(potential: Potential) -> list[int]:
    """Which of the terms ask for their size to be estimated."""
    return [k for k, t in enumerate(potential) if isinstance(t, FeatureTerm) and np.isnan(t.size)]


def resized(potential: Potential, sizes: dict[int, float]) -> Potential:
    """The potential with these of its terms at these sizes."""
    terms = (
        term.resized(sizes[k]) if k in sizes and isinstance(term, FeatureTerm) else term
        for k, term in enumerate(potential)
    )
    return Potential(tuple(terms))


def estimate_sizes(
    likelihood: Likelihood, unknown: list[int], extent: float, paper: bool
) -> pd.DataFrame:
    """Give the likelihood's design the likeliest sizes, and tabulate them with their intervals.

    The sizes are searched in turn, twice over, with the moving average held between searches.
    """
    rows = {}
    for _ in range(2 if unknown else 0):
        u = np.zeros(0) if paper else likelihood.search().u
        for k in unknown:
            rows[k] = _profile(likelihood, k, u, extent)
            potential = resized(likelihood.design.potential, {k: rows[k][0]})
            likelihood.design = replace(likelihood.design, potential=potential)
    names = [likelihood.design.names[likelihood.design.slices[k][1].start] for k in rows]
    index = pd.Index(names, name="term", dtype=str)
    return pd.DataFrame(list(rows.values()), index, INTERVAL, dtype=float)


def _profile(likelihood: Likelihood, k: int, u: Floats, extent: float) -> list[float]:
    """One term's likeliest size, and the range that a likelihood ratio test does not reject."""
    tried: dict[float, float] = {}

    def deviance(log_size: float) -> float:
        potential = resized(likelihood.design.potential, {k: float(np.exp(log_size))})
        design = replace(likelihood.design, potential=potential)
        trial = replace(likelihood, design=design, variances=None, checked=False)
        try:
            (model,) = trial.models([u])
        except Refusal:  # nobody came this near, or the term is so wide that others mimic it
            return 1e300
        tried[log_size] = trial.deviance(model)
        return tried[log_size]

    grid = np.log(SHARES * extent)
    best = int(np.argmin([deviance(log_size) for log_size in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    minimize_scalar(deviance, bounds=bounds, options={"xatol": TOLERANCE})

    profile = pd.Series(tried).sort_index()
    z = np.sqrt(profile - profile.min())  # nearly linear on either side of the optimum
    limit, centre = stats.norm.isf((1 - CONFIDENCE) / 2), profile.idxmin()
    below, above = z.loc[:centre].iloc[::-1].cummax(), z.loc[centre:].cummax()
    low = np.interp(limit, below, below.index, right=-np.inf)
    high = np.interp(limit, above, above.index, right=np.inf)
    return np.exp([centre, low, high]).tolist()
