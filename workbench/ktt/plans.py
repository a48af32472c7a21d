"""Between stroke tables and the kernels' plans, in which time is counted in samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from workbench.ktt._types import Array, Columns
from workbench.ktt.curves import Curve
from workbench.ktt.geometry import UP, cross, link, normals, points, spatial, square_to, turns
from workbench.ktt.kernels import model as k
from workbench.ktt.lobes import lobe_samples
from workbench.ktt.profiles import ONE_SIGMA, Profile
from workbench.ktt.sampling import interpolate
from workbench.ktt.survey import Survey
from workbench.ktt.table import by_profile, pick

TARGET, NORMAL = slice(k.TARGET, k.TARGET + 3), slice(k.NORMAL, k.NORMAL + 3)
KNOBS = slice(k.KNOB_1, k.KNOB_2 + 1)

MAX_TURN, MAX_BEND = 5.0, 2.5
"""In radians. A full circle would have no chord."""
LEAST_WIDTH = 0.5
"""In samples."""
WIDTHS = (0.15, 16)
"""As multiples of the usual lobe's. Without an upper bound the band could grow with the run."""
CHORD_SD = 0.5
"""Of the prior, in usual lobe lengths. It keeps huge strokes from cancelling each other."""


@dataclass(frozen=True)
class Frame:
    """Where a plan's sample 0 and origin lie in the data, and its axes and units there."""

    start: float
    step: float
    origin: Array
    axes: Array
    scale: float


def model(seen: Survey, profile: Profile, curve: Curve) -> k.Model:
    """The primitives, and the bounds and the weak prior on a stroke's parameters."""
    dim, widths = seen.path.shape[1], np.maximum(LEAST_WIDTH, np.multiply(WIDTHS, seen.width))
    columns = {  # whether each is fitted, its bounds, and its prior's mean and SD
        k.ROLL: (dim == 3, -1, 1, 0, np.inf),
        k.CENTRE: (True, 0, np.inf, 0, np.inf),
        k.LOG_WIDTH: (True, *np.log(widths), np.log(seen.width), 2),
        k.TURN: (True, -MAX_TURN, MAX_TURN, 0, 3),
        k.BEND: (curve.bends, -MAX_BEND, MAX_BEND, 0, 1.5),
        k.KNOB_1: (len(profile.shapes) > 0, 0, 1, 0.5, 0.7),
        k.KNOB_2: (len(profile.shapes) > 1, 0, 1, 0.5, 0.7),
    }
    free, low, high, usual, sd = np.array([columns[c] for c in range(k.OWN)], float).T.copy()
    limits = np.flatnonzero(free), low, high, usual, np.append(sd, CHORD_SD * seen.length) ** -2
    cdf, reach = profile.lookup
    return k.Model(cdf, reach, _heading(curve), *limits, prior=0.0, memory=0.0, dim=dim)


@lru_cache(maxsize=8)
def _heading(curve: Curve) -> Array:
    return np.asarray(curve.shape(np.linspace(0, 1, 2 * k.PIECES + 1)) / curve.reach)


def blank(strokes: int) -> Array:
    plan = np.zeros((strokes + 1, k.COLUMNS))
    plan[:, KNOBS], plan[:, NORMAL], plan[:, k.SPLIT_GAIN] = 0.5, UP, np.inf
    return plan


def from_lobes(seen: Survey, lobes: Array) -> list[Array]:
    """A first plan for each run: an arc for each lobe, with its timing and about its turning."""
    path, offsets, dim = seen.path, seen.layout.offsets, seen.path.shape[1]
    salient = np.unique(lobes)
    plan, rows = blank(len(salient) - 1), np.searchsorted(salient, lobes[:, 1])
    plan[:, k.TARGET : k.TARGET + dim] = path[salient]
    when = lobe_samples(seen.speed, lobes, [ONE_SIGMA[0], 0.5, ONE_SIGMA[1]])
    plan[rows, k.CENTRE] = when[:, 1] - offsets[seen.layout.run[lobes[:, 0]]]
    plan[rows, k.LOG_WIDTH] = np.log(np.maximum((when[:, 2] - when[:, 0]) / 2, 0.7))
    halves = spatial(np.diff(interpolate(when, np.arange(len(path)), path), axis=1))
    corner = cross(halves[:, 0], halves[:, 1])
    if dim == 3:
        plan[rows, NORMAL] = square_to(path[lobes[:, 1]] - path[lobes[:, 0]], corner)
    sine, cosine = (corner * plan[rows, NORMAL]).sum(axis=1), halves.prod(axis=1).sum(axis=1)
    plan[rows, k.TURN] = 1.5 * np.arctan2(sine, cosine)
    return [plan[a:b] for a, b in pairwise(np.searchsorted(salient, offsets))]


def from_rows(rows: Columns, frame: Frame, profile: Profile, curve: Curve) -> Array:
    """The plan of one run's rows. Bells of another profile keep their centres and widths."""
    plan = blank(len(rows["D"]))
    targets = np.concatenate([points(rows, "start")[:1], points(rows, "end")])
    plan[:, TARGET] = spatial((targets - frame.origin) / frame.scale) @ frame.axes.T
    plan[1:, NORMAL], plan[1:, k.TURN] = normals(rows) @ frame.axes.T, turns(rows)
    plan[1:, k.BEND] = rows["bend"] * curve.reach * curve.bends
    for each, which in by_profile(rows, profile):
        centre, width, knobs = each.timing(pick(rows, which))
        plan[which + 1, k.CENTRE] = (centre - frame.start) / frame.step
        plan[which + 1, k.LOG_WIDTH] = np.log(width / frame.step)
        if each is profile:
            plan[which + 1, KNOBS] = knobs
    return plan


def to_columns(
    plans: Sequence[Array], frames: Sequence[Frame], profile: Profile, curve: Curve
) -> Columns:
    """The table's columns for several runs' plans."""
    counts, dim = [len(plan) - 1 for plan in plans], len(frames[0].origin)
    start, step, origin, axes, scale = (
        np.repeat([getattr(frame, name) for frame in frames], counts, axis=0)
        for name in ("start", "step", "origin", "axes", "scale")
    )
    before = np.concatenate([plan[:-1] for plan in plans])
    own = np.concatenate([plan[1:] for plan in plans])
    first, last, normal = (
        np.einsum("sa,sab->sb", vectors, axes)
        for vectors in (before[:, TARGET], own[:, TARGET], own[:, NORMAL])
    )
    first, last = (origin + scale[:, None] * point[:, :dim] for point in (first, last))
    centre, width = start + step * own[:, k.CENTRE], step * np.exp(own[:, k.LOG_WIDTH])
    shape = link(first, last, normal, own[:, k.TURN], own[:, k.BEND] / curve.reach, curve)
    return profile.from_timing(centre, width, own[:, KNOBS]) | shape
