"""Estimating a radius or width, by the likelihood's profile.

One pass over the study has a column for each size that is tried, and they are swapped in by turns.
"""

import numpy as np
import pandas as pd
from scipy import special
from scipy.interpolate import CubicSpline

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.mixed.inference import CONFIDENCE, INTERVAL
from workbench.langevin.fit.paper.estimation import PaperEstimation
from workbench.langevin.terms import Drag, FeatureTerm, Potential

COARSE = np.log(np.geomspace(0.006, 0.5, 11))  # the sizes tried first, as shares of the extent
FINE = np.linspace(-1, 1, 9) * (COARSE[1] - COARSE[0])
DRAG_SIZES = 8  # a wider drag would cover everything, and be the friction itself
FIRST_SHARE = 0.15
FEWER_PASSES = 2

Search = Estimation | PaperEstimation


def unknown_sizes(potential: Potential) -> list[int]:
    """Which of the terms ask for their size to be estimated."""
    return [k for k, t in enumerate(potential) if isinstance(t, FeatureTerm) and np.isnan(t.size)]


def resized(potential: Potential, sizes: dict[int, float]) -> Potential:
    """The potential with these of its terms at these sizes."""
    terms = (
        term.resized(float(sizes[k])) if k in sizes and isinstance(term, FeatureTerm) else term
        for k, term in enumerate(potential)
    )
    return Potential(tuple(terms))


def estimate_sizes(search: Search, unknown: list[int], dims: int, extent: float) -> pd.DataFrame:
    """Give the search's terms their likeliest sizes, and tabulate them with their intervals."""
    drags = [k for k in unknown if isinstance(search.potential.terms[k], Drag)]
    coarse = {k: COARSE[: DRAG_SIZES if k in drags else None] + np.log(extent) for k in unknown}
    found = {}
    if unknown:
        wide = _profiles(search, coarse, dims)
        if len(unknown) > 1:  # each has so far been tried beside a poor guess of the others
            search.resize(resized(search.potential, {k: np.exp(wide[k].idxmin()) for k in unknown}))
            wide = _profiles(search, coarse, dims)
        search.resize(resized(search.potential, {k: np.exp(wide[k].idxmin()) for k in unknown}))
        near = _profiles(search, {k: wide[k].idxmin() + FINE for k in unknown}, dims)
        found = {k: _interval(wide[k], near[k]) for k in unknown}
        search.resize(resized(search.potential, {k: own[0] for k, own in found.items()}))
    names, slices = search.potential.names(dims), search.potential.slices(dims)
    index = pd.Index([names[slices[k][1].start] for k in found], name="term", dtype=str)
    return pd.DataFrame(list(found.values()), index, INTERVAL, dtype=float)


def _profiles(search: Search, logs: dict[int, Floats], dims: int) -> dict[int, pd.Series]:
    """For each term, the deviance by the logarithm of its size."""
    search.run(FEWER_PASSES)
    slices, count = search.potential.slices(dims), len(search.potential.names(dims))
    tried = [
        (k, x, resized(search.potential, {k: np.exp(x)}).terms[k]) for k in logs for x in logs[k]
    ]
    added, random = sum(len(term.names(dims)) for *_, term in tried), search.structure.random
    wide = np.union1d(np.where(random < count, random, random + added), count + np.arange(added))
    products = search.products([term for *_, term in tried], wide)
    squares, first = products.groups.sum(axis=0).diagonal(), count
    profiles: dict[int, dict[float, float]] = {k: {} for k in logs}
    for k, x, _ in tried:
        own = np.arange(slices[k][1].start, slices[k][1].stop)
        new, first = first + np.arange(len(own)), first + len(own)
        if np.all(squares[new] > 0):  # or else nobody came this near
            basis = np.delete(np.eye(len(squares)), count + np.arange(added), axis=1)
            basis[own, own], basis[new, own] = 0.0, np.sqrt(squares[own] / squares[new])
            try:
                profiles[k][x] = search.deviance(products.transformed(basis, random))
            except np.linalg.LinAlgError:  # the term is so wide that others mimic it
                continue
    if not all(profiles.values()):
        raise Refusal("No radius or width can be estimated from these data.", "Give one.")
    return {k: pd.Series(own) for k, own in profiles.items()}


def _interval(wide: pd.Series, near: pd.Series) -> Floats:
    """The likeliest size, and the range that a likelihood ratio test does not reject."""
    centre = near.index[np.argmin(abs(near.index - wide.idxmin()))]
    beyond = wide[(wide.index < near.index[0] - 1e-9) | (wide.index > near.index[-1] + 1e-9)]
    beyond = beyond - wide.min() + near[centre]
    if len(near) > 2:
        dense = np.linspace(near.index[0], near.index[-1], 400)
        near = pd.Series(CubicSpline(near.index, near)(dense), dense)
    profile = pd.concat([near, beyond.clip(near.min() + 1e-9)]).sort_index()
    z = np.sqrt(profile - profile.min())  # nearly linear on either side of the optimum
    limit, best = special.ndtri((1 + CONFIDENCE) / 2), profile.idxmin()
    below, above = z.loc[:best].iloc[::-1].cummax(), z.loc[best:].cummax()
    low = np.interp(limit, below, below.index, right=-np.inf)
    return np.exp([best, low, np.interp(limit, above, above.index, right=np.inf)])
