"""Between stroke tables and the kernels' plans, in which time is counted in samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.ktt._types import Array, Columns
from workbench.ktt.curves import Curve
from workbench.ktt.geometry import UP, link, normals, points, spatial, square_to, turns
from workbench.ktt.kernels import model as k
from workbench.ktt.profiles import ONE_SIGMA, Profile
from workbench.ktt.sampling import interpolate, lobe_samples
from workbench.ktt.survey import Survey
from workbench.ktt.table import by_profile, pick

TARGET, NORMAL = slice(k.TARGET, k.TARGET + 3), slice(k.NORMAL, k.NORMAL + 3)
KNOBS = slice(k.KNOB_1, k.KNOB_2 + 1)

MAX_TURN, MAX_BEND = 5.0, 2.5
"""In radians. A full circle would have no chord."""
LEAST_WIDTH, LEAST_WIDTH_SHARE = 0.5, 0.15
"""In samples, and as a share of the usual lobe's."""
CHORD_SD = 0.5
"""Of the prior, in usual lobe lengths. It keeps huge strokes from cancelling each other."""


@dataclass(frozen=True)
class Frame:
    """Where a plan's sample 0 and origin lie in the data, and the size of its units there."""

    start: float
    step: float
    origin: Array
    scale: float


def models(seen: Survey, profile: Profile, curve: Curve) -> list[k.Model]:
    """For each run: the primitives, and the bounds and the weak prior on a stroke's parameters."""
    dim, out = seen.paths[0].shape[1], []
    narrowest = max(LEAST_WIDTH, LEAST_WIDTH_SHARE * seen.width)
    heading = curve.shape(np.linspace(0, 1, 2 * k.PIECES + 1)) / curve.reach
    for path in seen.paths:
        widths = np.log([narrowest, max(narrowest, len(path) / 2), seen.width])
        columns = {  # whether each is fitted, its bounds, and its prior's mean and SD
            k.ROLL: (dim == 3, -1, 1, 0, np.inf),
            k.CENTRE: (True, 0, len(path) - 1, 0, np.inf),
            k.LOG_WIDTH: (True, *widths, 2),
            k.TURN: (True, -MAX_TURN, MAX_TURN, 0, 3),
            k.BEND: (curve.bends, -MAX_BEND, MAX_BEND, 0, 1.5),
            k.KNOB_1: (len(profile.shapes) > 0, 0, 1, 0.5, 0.7),
            k.KNOB_2: (len(profile.shapes) > 1, 0, 1, 0.5, 0.7),
        }
        free, low, high, usual, sd = np.array([columns[c] for c in range(k.OWN)], float).T.copy()
        stiffness = np.append(sd, CHORD_SD * seen.length) ** -2
        limits = np.flatnonzero(free), low, high, usual, stiffness
        out.append(k.Model(*profile.lookup, heading, *limits, prior=0.0, memory=0.0, dim=dim))
    return out


def blank(strokes: int) -> Array:
    plan = np.zeros((strokes + 1, k.COLUMNS))
    plan[:, KNOBS], plan[:, NORMAL], plan[:, k.SPLIT_GAIN] = 0.5, UP, np.inf
    return plan


def from_lobes(path: Array, speed: Array, salient: Array) -> Array:
    """A first plan: an arc for each lobe, with the lobe's timing and about its turning."""
    when = lobe_samples(speed, salient, [ONE_SIGMA[0], 0.5, ONE_SIGMA[1]])
    plan, dim = blank(len(salient) - 1), path.shape[1]
    plan[:, k.TARGET : k.TARGET + dim] = path[salient]
    plan[1:, k.CENTRE] = when[:, 1]
    plan[1:, k.LOG_WIDTH] = np.log(np.maximum((when[:, 2] - when[:, 0]) / 2, 0.7))
    halves = spatial(np.diff(interpolate(when, np.arange(len(path)), path), axis=1))
    (a, b, c), (x, y, z) = halves[:, 0].T, halves[:, 1].T
    corner = np.column_stack([b * z - c * y, c * x - a * z, a * y - b * x])
    if dim == 3:
        plan[1:, NORMAL] = square_to(np.diff(plan[:, TARGET], axis=0), corner)
    angle = np.arctan2((corner * plan[1:, NORMAL]).sum(axis=1), a * x + b * y + c * z)
    plan[1:, k.TURN] = 1.5 * angle
    return plan


def from_rows(rows: Columns, frame: Frame, profile: Profile, curve: Curve) -> Array:
    """The plan of one run's rows. Bells of another profile keep their centres and widths."""
    plan = blank(len(rows["D"]))
    targets = np.concatenate([points(rows, "start")[:1], points(rows, "end")])
    plan[:, TARGET] = spatial((targets - frame.origin) / frame.scale)
    plan[1:, NORMAL], plan[1:, k.TURN] = normals(rows), turns(rows)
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
    start, step, origin, scale = (
        np.repeat([getattr(frame, name) for frame in frames], counts, axis=0)
        for name in ("start", "step", "origin", "scale")
    )
    before = np.concatenate([plan[:-1] for plan in plans])
    own = np.concatenate([plan[1:] for plan in plans])
    ends = (origin + scale[:, None] * rows[:, TARGET][:, :dim] for rows in (before, own))
    centre, width = start + step * own[:, k.CENTRE], step * np.exp(own[:, k.LOG_WIDTH])
    shape = own[:, NORMAL], own[:, k.TURN], own[:, k.BEND] / curve.reach
    return profile.from_timing(centre, width, own[:, KNOBS]) | link(
        next(ends), next(ends), *shape, curve
    )
