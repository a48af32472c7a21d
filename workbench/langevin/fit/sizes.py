"""Estimating a radius or width, by the likelihood's profile.

One pass over the study has a column for each size that is tried, and they are swapped in by turns.
A coarse grid finds the neighbourhood of the likeliest size, and a fine one the size itself.

A *column* is a term's force at a strength of 1, along every step. The *search* is either method's
fit in progress. It gives the sums of products of its columns, and the least deviance that any such
sums allow. So a size is tried by rearranging those sums, without reading the samples again.

    search.run(passes)               fits the present terms, in at most so many passes
    search.resize(potential)         takes the same terms with other sizes
    search.structure.random          the indices of the columns whose coefficients vary at random
    search.products(extra, random)   makes a pass, with the `extra` terms' columns added
    search.deviance(products)        -2 times the log-likelihood, at the fitted variances

The products' ``groups`` is (group of trials, column, column). Their ``transformed`` gives the
products of new columns, from (old column, new column) weights. A term may have several columns:
`potential.slices` has each term with the slice of its own, and `potential.names` names them all.
A term's `size` is NaN until it has been estimated.
"""

from contextlib import suppress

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
# Offsets of the logarithm from the best coarse size, which reach to its two neighbours.
FINE = np.linspace(-1, 1, 9) * (COARSE[1] - COARSE[0])
DRAG_SIZES = 8  # a wider drag would cover everything, and be the friction itself
FIRST_SHARE = 0.15  # of the extent: a size that is wide enough for some movers to feel it
FEWER_PASSES = 2  # before each profile, which needs the other values only roughly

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
    """Give the search's terms their likeliest sizes, and tabulate them with their intervals.

    `unknown` are the terms' places in the potential, and `extent` the size of the data, which
    scales the coarse grid.
    """
    coarse = {}
    for k in unknown:
        count = DRAG_SIZES if isinstance(search.potential.terms[k], Drag) else len(COARSE)
        coarse[k] = COARSE[:count] + np.log(extent)
    found = {}
    if unknown:
        # Of several, each is first tried beside a poor guess of the others, and so once more.
        for _ in range(min(len(unknown), 2)):
            coarse_profiles = _profiles(search, coarse, dims)
            search.resize(
                resized(search.potential, {k: np.exp(coarse_profiles[k].idxmin()) for k in unknown})
            )
        fine_profiles = _profiles(
            search, {k: coarse_profiles[k].idxmin() + FINE for k in unknown}, dims
        )
        found = {k: _interval(coarse_profiles[k], fine_profiles[k]) for k in unknown}
        search.resize(resized(search.potential, {k: found[k][0] for k in unknown}))
    names = search.potential.names(dims)
    slices = search.potential.slices(dims)
    index = pd.Index([names[slices[k][1].start] for k in found], name="term", dtype=str)
    return pd.DataFrame(list(found.values()), index, INTERVAL, dtype=float)


def _profiles(search: Search, log_sizes: dict[int, Floats], dims: int) -> dict[int, pd.Series]:
    """For each of these terms, the deviance by the logarithm of its size.

    `log_sizes` has the sizes to try, by the term's place in the potential. The other terms keep
    their sizes, and the variances their fitted values. A size that cannot be fitted is missing from
    its profile.

    Each try is an extra copy of its term, whose columns are inserted after the strengths':

        the model's columns: | strengths | the rest, and last the response |
        the pass's columns:  | strengths | try 1 | try 2 | ... | the rest, and last the response |

    For each try, the pass's sums are brought back to the model's layout, with that try's columns
    (`new`) in the place of its term's (`old`).
    """
    search.run(FEWER_PASSES)
    potential = search.potential
    tries = [(k, log_size) for k in log_sizes for log_size in log_sizes[k]]
    extra = [resized(potential, {k: np.exp(log_size)}).terms[k] for k, log_size in tries]

    n_strengths = len(potential.names(dims))
    added = n_strengths + np.arange(len(Potential(tuple(extra)).names(dims)))  # the tries' columns
    # A column whose coefficient varies between people needs its sums for each of them apart. So do
    # the tries, which may replace such a column. `shifted` is `random` in the pass's layout.
    random = search.structure.random
    shifted = np.where(random < n_strengths, random, random + len(added))
    products = search.products(extra, np.union1d(shifted, added))
    squares = products.groups.sum(axis=0).diagonal()  # each column's sum of squares, over the study

    profiles: dict[int, dict[float, float]] = {k: {} for k in log_sizes}
    next_column = n_strengths
    for k, log_size in tries:
        _, span = potential.slices(dims)[k]
        old = np.arange(span.start, span.stop)
        new = next_column + np.arange(len(old))
        next_column += len(old)
        if not np.all(squares[new] > 0):  # nobody came this near
            continue
        # Scaled as the old columns were, the new ones suit the same variances between people.
        # `swap` is (pass's column, model's column), and puts this size in the term's place.
        swap = np.delete(np.eye(len(squares)), added, axis=1)
        swap[old, old] = 0.0
        swap[new, old] = np.sqrt(squares[old] / squares[new])
        with suppress(np.linalg.LinAlgError):  # the term is so wide that others mimic it
            profiles[k][log_size] = search.deviance(products.transformed(swap, random))
    if not all(profiles.values()):
        raise Refusal("No radius or width can be estimated from these data.", "Give one.")
    return {k: pd.Series(profile) for k, profile in profiles.items()}


def _interval(wide: pd.Series, near: pd.Series) -> Floats:
    """The likeliest size, and the range that a likelihood ratio test does not reject.

    `wide` and `near` are the coarse and the fine profile: deviances, indexed by log size. Returns
    the estimate and its two limits, which are 0 or infinite on a side where no size that was tried
    is rejected.
    """
    # The coarse profile extends the fine one on either side. They come from different passes, so it
    # is first shifted to agree with the fine one at its own best size, the `centre`.
    centre = near.index[np.argmin(abs(near.index - wide.idxmin()))]
    beyond = wide[(wide.index < near.index[0] - 1e-9) | (wide.index > near.index[-1] + 1e-9)]
    beyond = beyond - wide.min() + near[centre]
    if len(near) > 2:
        dense = np.linspace(near.index[0], near.index[-1], 400)
        near = pd.Series(CubicSpline(near.index, near)(dense), dense)
    profile = pd.concat([near, beyond.clip(near.min() + 1e-9)]).sort_index()
    # The root of the likelihood ratio statistic is a z score, nearly linear on either side.
    z = np.sqrt(profile - profile.min())
    limit = special.ndtri((1 + CONFIDENCE) / 2)
    best = profile.idxmin()
    # Made to rise away from the optimum, so that the first crossing of the limit counts.
    below = z.loc[:best].iloc[::-1].cummax()
    above = z.loc[best:].cummax()
    low = np.interp(limit, below, below.index, right=-np.inf)
    return np.exp([best, low, np.interp(limit, above, above.index, right=np.inf)])
