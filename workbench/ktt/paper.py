"""The published extraction: a stroke for each lobe of the speed, and targets moved to fit.

All the lobes of a batch are handled at once, and no lobe's result depends on another trial.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import offsets_of, owners, ranges
from workbench.ktt._types import Array, Columns
from workbench.ktt.geometry import UP, in_plane, lengths, link, plane_axes, spatial, square_to
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.lobes import RunIndex
from workbench.ktt.recording.preparation import fixed_lobes
from workbench.ktt.recording.sampling import Track, interpolate
from workbench.ktt.table.rebuild import rebuild_runs

LEAD_S = 0.5
"""t0 lies this long before its lobe, and a bounded profile's te starts as long after it."""
POSITIVE = ("sigma", "alpha", "beta", "scale")
"""Parameters that are fitted by their logarithms."""
BELL_STEPS = 8
TARGET_PASSES = 8
MAX_HALF_TURN = 0.75 * np.pi
"""How far a stroke's ends may point away from its chord. At pi it would be a full circle."""


@dataclass(frozen=True)
class Lobes:
    """The stretches between salient points, for several runs end to end."""

    counts: Array  # lobes in each run
    start: Array  # for each lobe, its times
    end: Array
    step: Array
    points: Array  # and five points at quarters of its length: sp, mp1, mp, mp2, sp
    offsets: Array  # its part of the next two
    time: Array
    speed: Array

    def total(self, values: Array) -> Array:
        """The sum over each lobe's samples."""
        return np.add.reduceat(values, self.offsets[:-1])


def extract(
    trials: Sequence[Sequence[Track]], profile: Profile, curve: Curve, strokes: str | int
) -> tuple[list[int], Columns]:
    """The number of strokes in each run, and their columns."""
    lobes = find_lobes(trials, strokes)
    timing = fit_bells(lobes, profile, start_bells(lobes, profile))
    return lobes.counts.tolist(), timing | move_targets(lobes, timing, profile, curve)


def find_lobes(trials: Sequence[Sequence[Track]], strokes: str | int) -> Lobes:
    parts = zip(*(_trial_lobes(tracks, strokes) for tracks in trials), strict=True)
    counts, start, end, step, points, sizes, time, speed = map(np.concatenate, parts)
    return Lobes(counts, start, end, step, points, offsets_of(sizes), time, speed)


def _trial_lobes(tracks: Sequence[Track], strokes: str | int) -> tuple[Array, ...]:
    index, step = RunIndex.of(tracks), tracks[0].step
    time, path = (np.concatenate([getattr(t, name) for t in tracks]) for name in ("time", "path"))
    first, last = fixed_lobes(tracks, strokes).T
    speed = lengths(index.steps(path)) / step
    speed += 1e-9 * speed.max()  # so that a pause has a length, too
    way, moved = np.cumsum(speed), ranges(first + 1, last - first)
    points = interpolate(np.linspace(way[first], way[last], 5, axis=1), way, path)
    points[:, 0], points[:, -1] = path[first], path[last]
    lobes = time[first], time[last], np.full(len(first), step), points, last - first
    return np.bincount(index.run[first]), *lobes, time[moved] - step / 2, speed[moved]


def start_bells(lobes: Lobes, profile: Profile) -> Columns:
    """Bells with their lobes' means and variances (Table 2)."""
    area = lobes.total(lobes.speed)
    mean = lobes.total(lobes.speed * lobes.time) / area
    spread = lobes.total(lobes.speed * (lobes.time - mean[owners(lobes.offsets)]) ** 2) / area
    t0 = lobes.start - LEAD_S
    return profile.from_moments(t0, mean - t0, spread + lobes.step**2 / 12, lobes.end + LEAD_S)


def fit_bells(lobes: Lobes, profile: Profile, bells: Columns) -> Columns:
    """Each bell fitted to its lobe's speed by damped least squares, with t0 held."""
    lobe, names = owners(lobes.offsets), profile.parameters
    positive = np.isin(names, POSITIVE)

    def rows(values: Array) -> Columns:
        return {"t0": bells["t0"]} | dict(
            zip(names, np.where(positive, np.exp(values), values).T, strict=True)
        )

    def miss(values: Array) -> Array:
        bell = profile.distribution.pdf(lobes.time, *(x[lobe] for x in profile.law(rows(values))))
        height = lobes.total(bell * lobes.speed) / lobes.total(bell * bell)
        return np.asarray(height[lobe] * bell / lobes.total(lobes.speed)[lobe] - shares)

    shares = lobes.speed / lobes.total(lobes.speed)[lobe]
    values = np.column_stack([bells[name] for name in names])
    values[:, positive] = np.log(values[:, positive])
    damping, eye = np.full(len(values), 1e-3), np.eye(len(names))
    with np.errstate(all="ignore"):  # a step to invalid parameters gives NaN, and is refused
        error = miss(values)
        for _ in range(BELL_STEPS):
            slopes = np.column_stack([miss(values + 1e-6 * e) - error for e in eye]) / 1e-6
            slopes = np.where(np.isfinite(slopes), slopes, 0)
            matrix = lobes.total(slopes[:, :, None] * slopes[:, None])
            matrix += eye * (damping[:, None, None] * matrix + 1e-30)
            trial = (
                values
                - np.linalg.solve(matrix, lobes.total(slopes * error[:, None])[..., None])[..., 0]
            )
            trial_error = miss(trial)
            better = lobes.total(trial_error**2) < lobes.total(error**2)
            better &= _stays_on_lobe(lobes, profile, rows(trial))
            values[better], error[better[lobe]] = trial[better], trial_error[better[lobe]]
            damping *= np.where(better, 0.2, 10)
        return profile.columns(profile.law(rows(values)))


def _stays_on_lobe(lobes: Lobes, profile: Profile, bells: Columns) -> Array:
    centre, width, _ = profile.timing(bells)
    narrow = (width > lobes.step / 4) & (width < (lobes.end - lobes.start) / 2)
    return np.asarray((centre > lobes.start) & (centre < lobes.end) & narrow)


def end_angles(lobes: Lobes) -> tuple[Array, Array, Array]:
    """Each lobe's plane, and the angles of its ends to its chord, by the circles of section 2.1."""
    sp, mp = spatial(lobes.points[:, ::4]), spatial(lobes.points[:, 2])
    normal = np.tile(UP, (len(sp), 1))
    if lobes.points.shape[2] == 3:
        normal = square_to(sp[:, 1] - sp[:, 0], np.cross(mp - sp[:, 0], sp[:, 1] - mp))
    a, b, c, d, e = in_plane(lobes.points - lobes.points[:, :1], plane_axes(normal)).T

    def angle(to: Array, start: Array) -> Array:
        return np.asarray(np.angle(to * start.conj()))

    # A circle's tangent leaves its chord by the angle that the chord spans from the third point.
    leaving = angle(c - a, e - a) + angle(b - a, c - b)
    arriving = angle(e - c, e - a) + angle(e - d, d - c)
    leaving, arriving = np.clip([leaving, arriving], -MAX_HALF_TURN, MAX_HALF_TURN)
    return normal, leaving, arriving


def solve_bend(leaving: Array, arriving: Array, curve: Curve) -> Array:
    """The bend with which a curve leaves and meets its chord at these angles, by Newton's method.

    Where there is none, as for any arc, it is 0: the turn is kept and set onto the chord.
    """
    turn, bend, h = arriving - leaving, np.zeros(len(leaving)), 1e-6 / curve.reach

    def off_chord(bend: Array) -> Array:
        return np.asarray(np.angle(curve.chord(turn, bend) * np.exp(1j * leaving)))

    for _ in range(6 * curve.bends):
        off = off_chord(bend)
        slope = (off_chord(bend + h) - off) / h
        step = np.divide(
            off, slope, out=np.zeros_like(off), where=np.abs(slope) > 1e-3 * curve.reach
        )
        bend -= np.clip(step, -2 / curve.reach, 2 / curve.reach)
    found = (np.abs(off_chord(bend)) < 1e-3) & (np.abs(curve.chord(turn, bend)) > 0.2)
    return np.where(found, bend, 0.0)


def first_targets(salient: Array, inner: Array) -> Array:
    """Each inner salient point moved out along the bisector of its corner, more if it is sharp."""
    back, on = salient[inner - 1] - salient[inner], salient[inner + 1] - salient[inner]
    near, far = lengths(back)[:, None], lengths(on)[:, None]
    bisector = back / np.where(near > 0, near, 1) + on / np.where(far > 0, far, 1)
    targets = salient.copy()
    targets[inner] -= 0.05 * np.minimum(near, far) * bisector
    return targets


def move_targets(lobes: Lobes, timing: Columns, profile: Profile, curve: Curve) -> Columns:
    """The strokes' geometry, after moving each target by the gap at its salient point.

    Each run keeps the pass whose gaps were smallest.
    """
    normal, leaving, arriving = end_angles(lobes)
    shape = normal, (arriving - leaving) * curve.turns, solve_bend(leaving, arriving, curve), curve
    strokes, corners = offsets_of(lobes.counts), offsets_of(lobes.counts + 1)
    before = np.arange(strokes[-1]) + owners(strokes)  # each stroke's first salient point
    salient, when = np.empty((corners[-1], lobes.points.shape[2])), np.empty(corners[-1])
    salient[before], salient[before + 1] = lobes.points[:, 0], lobes.points[:, -1]
    when[before], when[before + 1] = lobes.start, lobes.end
    runs = [slice(a, b) for a, b in itertools.pairwise(strokes)]
    timing = timing | {"profile": np.full(len(before), profile.name, object)}

    targets = first_targets(salient, np.intersect1d(before, before + 1))
    best, least = targets.copy(), np.full(len(runs), np.inf)
    for _ in range(TARGET_PASSES):
        rows = timing | link(targets[before], targets[before + 1], *shape)
        rebuilt = rebuild_runs(rows, runs, np.split(when, corners[1:-1]), profile, curve)
        gap = salient - np.concatenate(rebuilt)
        size = np.add.reduceat(lengths(gap) ** 2, corners[:-1])
        better = (size < least)[owners(corners)]
        best[better], least = targets[better], np.fmin(size, least)
        targets = targets + gap
    return link(best[before], best[before + 1], *shape)
