"""The published extraction: a stroke for each lobe of the speed, and targets moved to fit.

A *lobe* lasts from one minimum of the speed to the next, and those minima are the *salient points*.
`fit_bells` gives each lobe's timing, `end_angles` and `solve_bend` its shape, and `move_targets`
the virtual target points. Times are in seconds and angles in radians.

All the lobes of a batch are handled at once, and no lobe's result depends on another trial. A
trial's `tracks` are its runs, interpolated at even steps. A *step* leads from one sample to the
next. A stroke's *chord* joins its two target points, and its *turn* is theta_e - theta_s.

Runs and lobes lie end to end in flat arrays. For counts [2, 3], `offsets_of` gives [0, 2, 5], and
`owners` of those gives [0, 0, 1, 1, 1]. `ranges([4, 10], [2, 3])` is [4, 5, 10, 11, 12].

A profile's `from_moments` gives the table's columns for bells of a given t0, mean, variance, end
and shapes. Its `law` turns those into the arguments of its SciPy `distribution`, and `columns`
turns them back. A curve's `turns` and `bends` are Booleans, and its `chord` is where a stroke of
length 1 ends in the complex plane. `square_to(a, b)` is the unit vector at right angles to a that
is nearest to b. `link` gives the table's lengths and angles for strokes between given points.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from workbench._support.arrays import offsets_of, owners, ranges
from workbench.ktt._types import Array, Columns, Found, Law
from workbench.ktt.geometry import UP, in_plane, lengths, link, plane_axes, spatial, square_to
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.preparation import standardised
from workbench.ktt.recording.sampling import Tracks, interpolate
from workbench.ktt.recording.segmentation import fixed_lobes
from workbench.ktt.runs import slices_at
from workbench.ktt.table.rebuild import add_up, unit_steps

LEAD_S = 0.5
"""t0 lies this long before its lobe, and a bounded profile's te starts as long after it."""
CLIMBS = (1 / 4, -1 / 4, 1 / 8, -1 / 8, 1 / 16, -1 / 16, 1 / 32, -1 / 32)
"""The steps of the hill-climbing. They add up to under a half, which keeps a bell on its lobe."""
TARGET_PASSES = 5
"""Further passes add under 0.02 dB on signatures."""
MAX_HALF_TURN = 0.75 * np.pi
"""How far a stroke's ends may point away from its chord. At pi it would be a full circle."""
NEWTON_STEPS = 6
"""Of `solve_bend`, which takes them all and then checks whether it has a solution."""
LEAST_CHORD = 0.2
"""As a share of the length. A curve with a shorter chord has wound itself into a loop."""


class Lobes(NamedTuple):
    """The stretches between salient points, for several runs end to end."""

    per_run: Array  # each run's number of lobes
    start: Array  # each lobe's first time
    end: Array  # each lobe's last time
    points: Array  # (lobe, 5, axis), at quarters of its length: the paper's sp, mp1, mp, mp2, sp
    steps: Array  # each lobe's number of steps
    time: Array  # for each step of each lobe, the time at its middle
    way: Array  # for each step of each lobe, its length


def extract(trials: Sequence[Tracks], profile: Profile, curve: Curve, strokes: str | int) -> Found:
    """The number of strokes in each run, and their columns."""
    each_trial = [find_lobes(tracks, strokes) for tracks in trials]
    lobes = Lobes(*map(np.concatenate, zip(*each_trial, strict=True)))
    bells = fit_bells(lobes, profile)
    return lobes.per_run.tolist(), bells | move_targets(lobes, bells, profile, curve)


def find_lobes(tracks: Tracks, strokes: str | int) -> Lobes:
    """One trial's lobes: the stretches of its runs from one minimum of the speed to the next."""
    index = standardised(tracks).index  # knows each sample's `run`, and the `steps` within runs
    time = np.concatenate([track.time for track in tracks])
    path = np.concatenate([track.path for track in tracks])
    first, last = fixed_lobes(tracks, strokes).T  # each lobe's first and last sample
    way = lengths(index.steps(path))
    way += 1e-9 * way.max()  # `travelled` must rise in a pause too, to be interpolated in
    travelled = np.cumsum(way)
    quarters = np.linspace(travelled[first], travelled[last], 5, axis=1)
    counts = last - first
    steps = ranges(first + 1, counts)
    return Lobes(
        per_run=np.bincount(index.run[first]),
        start=time[first],
        end=time[last],
        points=interpolate(quarters, travelled, path),
        steps=counts,
        time=time[steps] - tracks[0].step / 2,
        way=way[steps],
    )


def fit_bells(lobes: Lobes, profile: Profile) -> Columns:
    """Bells that start with their lobes' moments (Table 2), and are fitted by hill-climbing.

    With t0 held, the climb shifts a bell's mean by a share of its SD, scales its SD, and moves
    whatever those two leave open: the end te, or the shapes.
    """
    lobe = owners(offsets_of(lobes.steps))

    def total(values: Array) -> Array:
        """Each lobe's sum of a value for each step."""
        return np.bincount(lobe, values)

    # The speed is taken as a distribution over time. Each step's share is spread evenly over the
    # step, which adds step^2 / 12 to the variance.
    share = lobes.way / total(lobes.way)[lobe]
    mean = total(share * lobes.time)
    step = (lobes.end - lobes.start) / lobes.steps
    sd = np.sqrt(total(share * (lobes.time - mean[lobe]) ** 2) + step**2 / 12)
    t0 = lobes.start - LEAD_S

    def law(moves: Array) -> Law:
        """SciPy's arguments of the bells, after the (4, lobe) moves from their first guess.

        The moves are the mean's shift in SDs, the change of the log SD, and those of two shapes as
        shares of their ranges. For a profile with an end, the first of those two moves te.
        """
        later, wider, *shapes = moves
        end = lobes.end + LEAD_S * (1 + 2 * shapes[0])
        variance = (sd * np.exp(wider)) ** 2
        unit_shapes = 0.5 + np.transpose(shapes)
        return profile.law(
            profile.from_moments(t0, mean - t0 + later * sd, variance, end, unit_shapes)
        )

    def explained(moves: Array) -> Array:
        """The sum of squares that each bell takes off its lobe's speed, at its best height.

        Regressing the speed s on the bell b, with no intercept, explains (b . s)^2 / (b . b).
        """
        bell = profile.distribution.pdf(lobes.time, *(values[lobe] for values in law(moves)))
        return total(bell * share) ** 2 / total(bell**2)

    # A coordinate search, in which each lobe keeps a step only if it explains more.
    moves = np.zeros((4, len(mean)))
    best = explained(moves)
    # Each direction is a (4, 1) unit vector: for the mean, the SD, and each shape that is fitted.
    directions = np.eye(4)[: 2 + len(profile.free), :, None]
    for climb, direction in product(CLIMBS, directions):
        tried = moves + climb * direction
        score = explained(tried)
        moves = np.where(score > best, tried, moves)
        best = np.fmax(best, score)
    return profile.columns(law(moves))


def end_angles(lobes: Lobes) -> tuple[Array, Array, Array]:
    """Each lobe's plane, and the angles of its ends to its chord, by the circles of section 2.1.

    Returns the (lobe, 3) normals and the angles, in radians, at which each lobe leaves and arrives.
    One circle passes through the first three of its five points, and one through the last three.
    """
    start, _, middle, _, end = spatial(lobes.points).swapaxes(0, 1)
    normal = np.broadcast_to(UP, start.shape)
    if lobes.points.shape[2] == 3:  # the plane through the lobe's ends and middle
        normal = square_to(end - start, np.cross(middle - start, end - middle))
    # The five points in order, as complex numbers in the lobe's plane.
    a, b, c, d, e = in_plane(lobes.points, plane_axes(normal)).T

    def angle(to: Array, start: Array) -> Array:
        """The signed angle from the direction `start` to the direction `to`."""
        return np.angle(to * start.conj())

    # On the circle through a, b and c, the tangent at a differs from the direction of c - a by the
    # angle between b - a and c - b (the tangent-chord theorem). Adding the angle of c - a to the
    # lobe's chord gives the tangent's. The tangent at e follows likewise from c, d and e.
    chord = e - a
    leaving = angle(c - a, chord) + angle(b - a, c - b)
    arriving = angle(e - c, chord) + angle(e - d, d - c)
    leaving, arriving = np.clip([leaving, arriving], -MAX_HALF_TURN, MAX_HALF_TURN)
    return normal, leaving, arriving


def solve_bend(leaving: Array, arriving: Array, curve: Curve) -> Array:
    """The bend with which a curve leaves and meets its chord at these angles, by Newton's method.

    Where there is none, as for any arc, it is 0: the turn is kept and set onto the chord.
    """
    turn = arriving - leaving
    bend = np.zeros_like(turn)
    radian = 1 / curve.reach  # the bend that turns the heading by at most so much

    def chord(bend: Array) -> Array:
        """Where a unit stroke ends, if the wanted chord is the real axis. Its angle is the miss."""
        return curve.chord(turn, bend) * np.exp(1j * leaving)

    for _ in range(NEWTON_STEPS if curve.bends else 0):
        now = chord(bend)
        # The slope is a forward difference, and no step turns the heading by over 2 radians.
        slope = np.angle(chord(bend + 1e-6 * radian) / now) / 1e-6
        bend -= radian * np.clip(np.angle(now) / slope, -2, 2)
    found = chord(bend)
    return np.where((np.abs(found.imag) < 1e-3) & (found.real > LEAST_CHORD), bend, 0.0)


def move_targets(lobes: Lobes, bells: Columns, profile: Profile, curve: Curve) -> Columns:
    """The strokes' geometry, after moving each target by the gap at its salient point.

    The targets start at the salient points. Each run keeps the pass whose gaps were smallest.
    """
    normal, leaving, arriving = end_angles(lobes)
    turn = (arriving - leaving) * curve.turns
    bend = solve_bend(leaving, arriving, curve)

    # A run has one more salient point than strokes. Stroke j leads from `before[j]` to `after[j]`.
    stroke_offsets = offsets_of(lobes.per_run)
    point_offsets = offsets_of(lobes.per_run + 1)
    run = owners(point_offsets)
    first_points = point_offsets[:-1]
    before = ranges(first_points, lobes.per_run)
    after = before + 1
    first_lobes = stroke_offsets[:-1]
    salient = np.insert(lobes.points[:, -1], first_lobes, lobes.points[first_lobes, 0], axis=0)
    salient_times = np.insert(lobes.end, first_lobes, lobes.start[first_lobes])
    times = np.split(salient_times, point_offsets[1:-1])

    # The targets change only each stroke's chord, so its progress is found once, on its *unit
    # curve*: one of length 1 in the complex plane, which starts at 0 along the real axis.
    unit_strokes = bells | {
        "profile": np.full_like(turn, profile.name, object),
        "theta_s": np.zeros_like(turn),
        "theta_e": turn,
        "bend": bend,
    }
    steps = list(unit_steps(unit_strokes, slices_at(stroke_offsets), times, profile, curve))
    unit_chord = curve.chord(turn, bend)[:, None]

    best = targets = salient
    least_squared_gaps: Array | float = np.inf
    for _ in range(TARGET_PASSES):
        chord = spatial(targets[after] - targets[before])
        across = np.cross(square_to(chord, normal), chord)
        # The complex vector f that puts a point w of the unit curve at Re(w f) in space. It takes
        # the curve's end, `unit_chord`, to the chord. `add_up` then sums the strokes at `times`.
        frames = (chord - 1j * across)[:, : salient.shape[1]] / unit_chord
        gap = salient - np.concatenate(add_up(steps, frames, targets[first_points], times))
        squared_gaps = np.bincount(run, np.vecdot(gap, gap))
        best = np.where((squared_gaps < least_squared_gaps)[run, None], targets, best)
        least_squared_gaps = np.fmin(squared_gaps, least_squared_gaps)
        targets = targets + gap
    return link(best[before], best[after], normal, turn, bend, curve)
