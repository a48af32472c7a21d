"""Between stroke tables and the kernels' params, in which time is counted in samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench.ktt._types import Array, Columns
from workbench.ktt.geometry import UP, link, normals, spatial, square_to, targets, turns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.primitives.profiles import ONE_SIGMA
from workbench.ktt.recording.lobes import lobe_samples
from workbench.ktt.recording.preparation import Prepared
from workbench.ktt.recording.sampling import interpolate
from workbench.ktt.refined import model as k
from workbench.ktt.refined.uncertainty import LOG_CHORD, with_errors
from workbench.ktt.table.columns import by_profile, pick

TARGET, NORMAL = slice(k.TARGET, k.TARGET + 3), slice(k.NORMAL, k.NORMAL + 3)
SHAPES = slice(k.SHAPE_1, k.SHAPE_2 + 1)

MAX_TURN, MAX_BEND = 5.0, 2.5
"""In radians. A full circle would have no chord."""
LEAST_WIDTH = 0.5
"""In samples."""
WIDTHS = (0.15, 16)
"""As multiples of the usual lobe's. Without an upper bound the band could grow with the run."""
SHAPE_SD = 0.14
"""Of the prior, around the trial's mean, as a share of a shape's range."""
CHORD_SD = 0.5
"""Of the prior, in usual lobe lengths. It keeps huge strokes from cancelling each other."""


@dataclass(frozen=True)
class Frame:
    """Where a run's sample 0 and origin lie in the data, and its axes and units there."""

    start: float
    step: float
    origin: Array
    axes: Array
    scale: float


def model(trial: Prepared, profile: Profile, curve: Curve) -> k.Model:
    """The primitives, and the bounds and the weak prior on a stroke's parameters."""
    dim, turn = trial.path.shape[1], MAX_TURN * curve.turns
    widths = np.maximum(LEAST_WIDTH, np.multiply(WIDTHS, trial.width))
    columns = {  # whether each is fitted, its bounds, and its prior's mean and SD
        k.ROLL: (dim == 3 and (curve.turns or curve.bends), -1, 1, 0, np.inf),
        k.CENTRE: (True, 0, np.inf, 0, np.inf),
        k.LOG_WIDTH: (True, *np.log(widths), np.log(trial.width), 2),
        k.TURN: (curve.turns, -turn, turn, 0, 3),
        k.BEND: (curve.bends, -MAX_BEND, MAX_BEND, 0, 1.5),
        k.SHAPE_1: (len(profile.free) > 0, 0, 1, 0.5, SHAPE_SD),
        k.SHAPE_2: (len(profile.free) > 1, 0, 1, 0.5, SHAPE_SD),
    }
    free, low, high, usual, sd = np.array([columns[c] for c in range(k.OWN)], float).T.copy()
    limits = np.flatnonzero(free), low, high, usual, np.append(sd, CHORD_SD * trial.length) ** -2
    heading = curve.shape(np.linspace(0, 1, 2 * k.PIECES + 1)) / curve.reach
    return k.Model(*profile.lookup, heading, *limits, prior=0.0, memory=0.0, dim=dim)


def blank(strokes: int) -> Array:
    params = np.zeros((strokes + 1, k.COLUMNS))
    params[:, SHAPES], params[:, NORMAL], params[:, k.SPLIT_GAIN] = 0.5, UP, np.inf
    return params


def from_lobes(trial: Prepared, lobes: Array) -> list[Array]:
    """First params for each run: an arc for each lobe, with its timing and about its turning."""
    path, offsets, dim = trial.path, trial.index.offsets, trial.path.shape[1]
    salient = np.unique(lobes)
    params, rows = blank(len(salient) - 1), np.searchsorted(salient, lobes[:, 1])
    params[:, k.TARGET : k.TARGET + dim] = path[salient]
    when = lobe_samples(trial.speed, lobes, [ONE_SIGMA[0], 0.5, ONE_SIGMA[1]])
    params[rows, k.CENTRE] = when[:, 1] - offsets[trial.index.run[lobes[:, 0]]]
    params[rows, k.LOG_WIDTH] = np.log(np.maximum((when[:, 2] - when[:, 0]) / 2, 0.7))
    halves = spatial(np.diff(interpolate(when, np.arange(len(path)), path), axis=1))
    corner = np.cross(halves[:, 0], halves[:, 1])
    if dim == 3:
        params[rows, NORMAL] = square_to(path[lobes[:, 1]] - path[lobes[:, 0]], corner)
    sine, cosine = (corner * params[rows, NORMAL]).sum(axis=1), halves.prod(axis=1).sum(axis=1)
    params[rows, k.TURN] = 1.5 * np.arctan2(sine, cosine)
    return [params[a:b] for a, b in pairwise(np.searchsorted(salient, offsets))]


def from_rows(rows: Columns, frame: Frame, profile: Profile, curve: Curve) -> Array:
    """The params of one run's rows. Bells of another profile keep their centres and widths."""
    params = blank(len(rows["D"]))
    params[:, TARGET] = spatial((targets(rows) - frame.origin) / frame.scale) @ frame.axes.T
    params[1:, NORMAL], params[1:, k.TURN] = normals(rows) @ frame.axes.T, turns(rows)
    params[1:, k.BEND] = rows["bend"] * curve.reach * curve.bends
    for each, which in by_profile(rows, profile):
        centre, width, unit_shapes = each.timing(pick(rows, which))
        params[which + 1, k.CENTRE] = (centre - frame.start) / frame.step
        params[which + 1, k.LOG_WIDTH] = np.log(width / frame.step)
        if each is profile:
            params[which + 1, SHAPES] = unit_shapes
    return params


def to_columns(
    runs: Sequence[Array],
    frames: Sequence[Frame],
    covariance: Array,
    profile: Profile,
    curve: Curve,
) -> Columns:
    """The table's columns for several runs' params, and their strokes' `covariances`."""
    counts, dim = [len(params) - 1 for params in runs], len(frames[0].origin)
    start, step, origin, axes, scale = (
        np.repeat([getattr(frame, name) for frame in frames], counts, axis=0)
        for name in ("start", "step", "origin", "axes", "scale")
    )
    before = np.concatenate([params[:-1] for params in runs])
    own = np.concatenate([params[1:] for params in runs])
    first, last, normal = (
        np.einsum("sa,sab->sb", vectors, axes)
        for vectors in (before[:, TARGET], own[:, TARGET], own[:, NORMAL])
    )
    first, last = (origin + scale[:, None] * point[:, :dim] for point in (first, last))
    shape = link(first, last, normal, own[:, k.TURN], own[:, k.BEND] / curve.reach, curve)

    def timing(own: Array) -> Columns:
        centre, width = start + step * own[:, k.CENTRE], step * np.exp(own[:, k.LOG_WIDTH])
        bells = profile.from_timing(centre, width, own[:, SHAPES])
        return bells | {"centre": centre, "width": width}

    def log_length(own: Array) -> Columns:
        chord = curve.chord(own[:, k.TURN], own[:, k.BEND] / curve.reach)
        return {"D": own[:, LOG_CHORD] - np.log(np.abs(chord))}

    of_bell = [k.CENTRE, k.LOG_WIDTH, k.SHAPE_1, k.SHAPE_2][: 2 + len(profile.free)]
    relative = with_errors(log_length, own, covariance, [LOG_CHORD, k.TURN, k.BEND])["D_se"]
    return with_errors(timing, own, covariance, of_bell) | shape | {"D_se": relative * shape["D"]}
