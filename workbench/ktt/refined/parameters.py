"""Between stroke tables and the kernels' params.

While a trial is fitted, its params are in the pose and units of its `Prepared` path, and time is
counted in samples from each run's start. `to_data` and `to_fit` convert them from and to the
data's own coordinates and seconds, which is what a table is made from.

The fit's unit of length is the trial's usual step, and a *lobe* lasts from one minimum of the
speed to the next. The bounds and the SDs of the prior are conventions, which the manual lists.

A run's params are (target point, column), with the columns that `model` names. Row 0 is only a
point; row j also holds the stroke that leads to point j. Shapes are scaled to run from 0 to 1.
The module `model` is imported as `k`, and the columns are:

    ROLL, CENTRE, LOG_WIDTH, TURN, BEND, SHAPE_1, SHAPE_2, TARGET (3), NORMAL (3), two notes

ROLL turns the stroke's plane about its chord. The notes, from SPLIT_GAIN on, are the search's
record of moves that failed. A stroke's *chord* is the vector between its two target points.

What the arguments hold:

- A `Curve` has the manual's h(u) as `shape`, and the largest |h(u)| as `reach` (1 if h is 0). BEND
  is the table's `bend` times that. `turns` and `bends` are Booleans, so multiplying by one sets to
  0 what the curve lacks. `chord(turn, bend)` is the complex chord of a curve of length 1.
- A `Profile` is a family of *bells*, the strokes' speeds over time. `timing` turns its columns of a
  table into centres, widths and scaled shapes, and `from_timing` turns those back.
- A `Prepared` trial has its runs end to end, with a `path` (sample, axis) and a `speed` for each
  sample. `index.run` is each sample's run. A `Track` is one run, in the data's units.
- `Columns` is a part of a stroke table, as a dict of arrays by column name.
"""

from typing import NamedTuple

import numpy as np

from workbench.ktt._types import Array, Columns
from workbench.ktt.geometry import UP, angles, link, normals, spatial, square_to, targets
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.primitives.profiles import TIMING_SHARES
from workbench.ktt.recording.lobes import lobe_samples
from workbench.ktt.recording.preparation import Prepared
from workbench.ktt.recording.sampling import Track, interpolate
from workbench.ktt.refined import model as k
from workbench.ktt.refined.drawing import PIECES
from workbench.ktt.refined.uncertainty import LOG_CHORD, standard_errors
from workbench.ktt.table.columns import by_profile

TARGET = slice(k.TARGET, k.TARGET + 3)
NORMAL = slice(k.NORMAL, k.NORMAL + 3)
SHAPES = slice(k.SHAPE_1, k.SHAPE_2 + 1)

MAX_TURN = 5.0
MAX_BEND = 2.5
"""In radians. Beyond these a stroke nears a full circle, which has no chord."""
LEAST_WIDTH = 0.5
"""In samples. A narrower bell falls between two of them."""
LEAST_FIRST_WIDTH = 0.7
"""In samples. A convention that starts a bell somewhat above `LEAST_WIDTH`, free to move."""
WIDTHS = (0.15, 16)
"""The least and the greatest width of a bell, as multiples of the usual lobe's.

Without an upper bound a stroke could overlap all others, and the Jacobian would not stay banded.
"""
SHAPE_SD = 0.14
"""Of the prior, around the trial's mean, as a share of a shape's range."""
CHORD_SD = 0.5
"""Of the prior, in usual lobe lengths. It keeps huge strokes from cancelling each other."""


class Column(NamedTuple):
    """How one of a stroke's columns is fitted: whether at all, its bounds and its prior."""

    free: bool
    low: float
    high: float
    mean: float = 0.0
    sd: float = np.inf


def model(trial: Prepared, profile: Profile, curve: Curve) -> k.Model:
    """The primitives, and the bounds and the weak prior on a stroke's parameters."""
    # `trial.width` and `trial.length` are the usual lobe's. `profile.free` lists the fitted shapes.
    dim = trial.path.shape[1]
    turn = MAX_TURN * curve.turns
    narrowest, widest = np.log(np.multiply(WIDTHS, trial.width).clip(LEAST_WIDTH))
    # Only a curved stroke in 3D has a plane to roll about its chord. After each step the solver
    # turns the NORMAL by ROLL and resets ROLL to 0, so the bounds limit one step to a radian.
    roll = Column(dim == 3 and (curve.turns or curve.bends), -1, 1)
    centre = Column(True, 0, np.inf)  # the search lowers the upper bound to each run's last sample
    log_width = Column(True, narrowest, widest, np.log(trial.width), sd=2)
    curving = [
        Column(curve.turns, -turn, turn, sd=3),
        Column(curve.bends, -MAX_BEND, MAX_BEND, sd=1.5),
    ]
    shapes = [Column(n < len(profile.free), 0, 1, 0.5, SHAPE_SD) for n in (0, 1)]
    point = [Column(axis < dim, -np.inf, np.inf) for axis in range(3)]
    in_order = [roll, centre, log_width, *curving, *shapes, *point]
    free, low, high, mean, sd = np.transpose(in_order).copy()
    # The bell's CDF, tabulated by (first shape, second shape, time since the centre in widths), and
    # for each cell of that grid of shapes, the times at which the CDF starts and stops rising.
    cdf, rising_times = profile.lookup
    return k.Model(
        cdf,
        rising_times,
        # The curve is integrated by Simpson's rule on PIECES pieces, which needs h at their
        # PIECES + 1 ends and PIECES middles.
        heading=curve.shape(np.linspace(0, 1, 2 * PIECES + 1)) / curve.reach,
        free=np.flatnonzero(free),
        low=low,
        high=high,
        mean=mean,
        precision=sd**-2,
        chord_precision=(CHORD_SD * trial.length) ** -2,
        # The manual's alpha and rho. These are placeholders: `fit.TrialFit` sets both as it goes.
        prior_weight=0.0,
        memory=0.0,
        dim=dim,
    )


def blank(points: Array) -> Array:
    """The params of straight strokes through these target points, with no timing yet."""
    params = np.zeros((len(points), k.COLUMNS))
    params[:, TARGET] = spatial(points)  # with a z of 0, if they have only x and y
    params[:, NORMAL] = UP  # (0, 0, 1)
    params[:, SHAPES] = 0.5
    return params


def from_lobes(trial: Prepared, lobes: Array) -> list[Array]:
    """First params for each run: an arc for each lobe, with its timing and about its turning.

    `lobes` is (lobe, 2): the first and last samples, whose positions become the target points.
    """
    path = trial.path
    offsets = trial.index.offsets  # each run's first sample, with the runs end to end
    first, last = lobes.T
    salient = np.unique(lobes)  # the samples at which lobes begin or end: one for each row
    params = blank(path[salient])
    rows = np.searchsorted(salient, last)  # a lobe's stroke is in the row of its last sample

    # (3, lobe): the samples by which 16%, 50% and 84% of the way are done. As for a Gaussian, the
    # outer two lie a width to either side of the centre.
    quantile_samples = lobe_samples(trial.speed, lobes, TIMING_SHARES).T
    early, centre, late = quantile_samples
    params[rows, k.CENTRE] = centre - offsets[trial.index.run[first]]
    params[rows, k.LOG_WIDTH] = np.log(np.maximum((late - early) / 2, LEAST_FIRST_WIDTH))

    # The chords of the bell's two halves. Their cross product gives the plane, and the signed angle
    # between them the turn.
    first_chord, second_chord = spatial(
        np.diff(interpolate(quantile_samples, np.arange(len(path)), path), axis=0)
    )
    corner = np.cross(first_chord, second_chord)
    if path.shape[1] == 3:
        # The unit vector nearest to `corner` that is at right angles to the stroke's chord.
        params[rows, NORMAL] = square_to(path[last] - path[first], corner)
    angle = np.arctan2(
        np.vecdot(corner, params[rows, NORMAL]), np.vecdot(first_chord, second_chord)
    )
    # An arc turns by twice the angle between the chords of its halves, and a sharp corner by just
    # that angle. TURN_PER_CORNER, 1.5, is a first guess midway between the two.
    params[rows, k.TURN] = k.TURN_PER_CORNER * angle
    return np.split(params, np.searchsorted(salient, offsets[1:-1]))


def from_rows(rows: Columns, profile: Profile, curve: Curve) -> Array:
    """The params of one run's rows. Bells of another profile keep their centres and widths."""
    params = blank(targets(rows))
    strokes = params[1:]
    strokes[:, NORMAL] = normals(rows)
    strokes[:, k.TURN], bend = angles(rows)
    strokes[:, k.BEND] = bend * curve.reach * curve.bends
    # A table may mix profiles. Each comes with the numbers of its rows, and with those rows.
    for table_profile, which, bells in by_profile(rows, profile):
        centre, width, unit_shapes = table_profile.timing(bells)
        strokes[which, k.CENTRE] = centre
        strokes[which, k.LOG_WIDTH] = np.log(width)
        if table_profile is profile:
            strokes[which, SHAPES] = unit_shapes
    return params


class Frame(NamedTuple):
    """The affine map of one run's params from the fit's units to the data's.

    It is params @ matrix + shift, for a matrix (column, column) and a shift for each column.
    """

    matrix: Array
    shift: Array

    @classmethod
    def of(cls, track: Track, trial: Prepared) -> "Frame":
        """The map that undoes the trial's rotation and scaling, and the run's origin and clock."""
        # The fit's unit of length is `trial.scale`, and the rows of `trial.axes` are the directions
        # of its axes in the data. One sample lasts `track.step` seconds.
        matrix = np.eye(k.COLUMNS)
        matrix[k.CENTRE, k.CENTRE] = track.step
        matrix[TARGET, TARGET] = trial.scale * trial.axes
        matrix[NORMAL, NORMAL] = trial.axes
        shift = np.zeros(k.COLUMNS)
        shift[k.CENTRE] = track.time[0]
        shift[k.LOG_WIDTH] = np.log(track.step)
        shift[TARGET] = spatial(track.path[0])
        return cls(matrix, shift)

    def to_data(self, params: Array) -> Array:
        """The params in the data's coordinates and seconds, without the search's notes."""
        known = slice(k.SPLIT_GAIN)  # the search's notes can be infinite
        return np.einsum("sa,ab->sb", params[:, known], self.matrix[known]) + self.shift

    def to_fit(self, params: Array) -> Array:
        """The inverse of `to_data`."""
        return (params - self.shift) @ np.linalg.inv(self.matrix)


def to_columns(
    runs: list[Array], covariance: Array | None, dim: int, profile: Profile, curve: Curve
) -> Columns:
    """The table's columns for runs' params in the data's units; with a covariance, errors too.

    `covariance` is (stroke, column, column), from `uncertainty.covariances`. Its columns are those
    of the params before NORMAL, except that ROLL's place holds the logarithm of the chord's length,
    and is called LOG_CHORD. That place is free, since no error is reported for the roll.

    `standard_errors(f, strokes, covariance, used)` is the delta method. It nudges each of the
    `used` columns to find the slopes of f, and gives a column "name_se" for each "name" in f.
    """
    before = np.concatenate([params[:-1] for params in runs])
    strokes = np.concatenate([params[1:] for params in runs])

    def bells(strokes: Array) -> Columns:
        """Each bell's centre and width, and the profile's own parameters."""
        centre = strokes[:, k.CENTRE]
        width = np.exp(strokes[:, k.LOG_WIDTH])
        timing = {"centre": centre, "width": width}
        return timing | profile.from_timing(centre, width, strokes[:, SHAPES])

    def turn_and_bend(strokes: Array) -> tuple[Array, Array]:
        """The turn and the table's bend. The params hold the largest angle that the bend adds."""
        return strokes[:, k.TURN], strokes[:, k.BEND] / curve.reach

    def log_length(strokes: Array) -> Columns:
        """log D, up to a constant for each stroke. Only its slopes are used, for D's error.

        D is the chord's length over that of a curve of length 1 with the same turn and bend. In
        the params the column LOG_CHORD is ROLL, which is 0 after a fit. So the chord's log length
        is missing here (the constant), and a nudge to that column stands for a change in it.
        """
        return {"D": strokes[:, LOG_CHORD] - np.log(np.abs(curve.chord(*turn_and_bend(strokes))))}

    point = slice(k.TARGET, k.TARGET + dim)
    ends = (before[:, point], strokes[:, point])  # from which `link` finds D and the angles
    columns = bells(strokes) | link(*ends, strokes[:, NORMAL], *turn_and_bend(strokes), curve)
    if covariance is not None:
        of_bell = [k.CENTRE, k.LOG_WIDTH, k.SHAPE_1, k.SHAPE_2][: 2 + len(profile.free)]
        columns |= standard_errors(bells, strokes, covariance, of_bell)
        columns |= standard_errors(log_length, strokes, covariance, [LOG_CHORD, k.TURN, k.BEND])
        # From the standard error of log D to that of D.
        columns["D_se"] *= columns["D"]
    return columns
