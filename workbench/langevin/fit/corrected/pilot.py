"""The pilot model, which knows no potential: a mover on a spring, tied to where it has been.

Whatever must depend on the data alone comes from it: how far to thin the samples, whether there is
a mass, and where each step is expected to lead. It also gives the fit its starting values.

On every axis, with the same parameters, the position r, velocity v and random force eta obey

    mass dv = (-spring (r - anchor) - v + eta) dt,      memory d(eta) = -eta dt + dB

B is Brownian motion of variance `noise` over a second. The tracker records r with an independent
error of variance `tracker * noise`. The *anchor* is the mean of the earlier positions in the
*stretch*, which is a series of samples without a break. `Runs` holds stretches end to end, and a
sample's *age* is the number of samples before it in its stretch.

The likelihood is the Kalman filter's. The noise's size is profiled out, which leaves a least
squares problem in two to four parameters.

Of `Runs`, `position` is (sample, axis), `offsets` bound the stretches, and `steps()` are each
sample's seconds since the one before (NaN at age 0). `share_of(runs, n, longest)` takes about n
samples, in pieces of at most `longest`, from slow and fast movement alike. `autocorrelation` finds
the errors' clearest one over several lags, with its `se`. Its `clear_size` is its absolute value
less 2.5 of those.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.recording.samples import LEAD, share_of
from workbench.langevin.fit.verdict import autocorrelation
from workbench.trajectories.runs import Runs

VALUES = 7000  # samples times axes: they give an autocorrelation to about 0.012
LONGEST = 400  # samples in a stretch, so that these come from many places
EXACT = 1e-9  # errors with under this share of the steps' variance mean that nothing is random
# The deviance that a part must gain. A mass is then kept, so it must be clear: a chance of 1 in
# 2,000. A memory is tested again on the whole study, so a hint will do: 1 in 40.
MASS_GAIN = 12.0
MEMORY_GAIN = 4.0

# A model has the first two, three or four of: the spring, the tracker's noise, the mass and the
# memory. The search runs in coordinates in which the likelihood is nearly round at any rate:
#   log(1 + spring (step + mass)), log(1 + tracker / least tracker), log(mass / step) and
#   log(memory / mass).
# Each model is named by its number of parameters.
MASSLESS, INERTIAL, SMOOTH = 2, 3, 4
# The coordinates' ranges, which span all that a step could show, and the values to start from.
LOWEST = np.array([0.0, 0.0, -3.0, -6.0])
HIGHEST = np.array([12.0, 25.0, 12.0, 0.0])
STARTS = [0.1], [0.01, 5.0, 9.0], [1.0, 3.5], [-2.0]
LEAST_TRACKER = 1e-3  # of one step's variance: less tracker noise is as good as none
STIFFEST = 5.0  # the most of a displacement that the spring may take back in a step
CLEAR_MASS = 2  # steps. A longer mass is never in doubt, and needs no test
LEAST_GAIN = 0.3  # in deviance, at which the search stops: about half a standard error
MOST_TRIES = 25  # of the search, which needs only to come near
FLAT = 1e-9  # an axis is taken to have at least this share of the variance, so that all invert


@dataclass(frozen=True)
class PilotModel:
    """The model's estimates, and how well it does. Variances are those of a typical axis."""

    mass: float  # in seconds; 0 if steps do not carry over
    memory: float  # of the random force, in seconds; 0 if it is white
    spring: float
    tracker: float  # the tracker's variance, over the noise
    noise: float  # the random force's variance over one second
    axes: Floats  # the errors' covariance, with a determinant of 1
    step: float  # the mean seconds between the samples that were fitted
    tracker_shares: Floats | float = 1.0  # of each axis, where they do not follow the noise
    deviance: float = np.nan
    autocorrelation: float = np.nan  # the errors' largest, less 2.5 standard errors
    autocorrelation_error: float = np.nan  # the standard error of that autocorrelation
    mass_error: float = np.nan  # the standard error of the mass's logarithm

    @property
    def settings(self) -> Floats:
        """The four parameters, in the order in which `kalman` takes them."""
        return np.array([self.mass, self.memory, self.spring, self.tracker])


def step_variance(step: float, mass: Floats | float, memory: Floats | float) -> Floats:
    """Roughly the variance of one step's end, for a random force of unit variance.

    In free diffusion it is the step's length. A mass and a memory each smooth the force, and let
    only about step / (step + their time) of it through within the step.
    """
    return step * (step / np.add(step, mass) * step / np.add(step, memory)) ** 2


def fit_pilot(runs: Runs, momentum: bool = True) -> PilotModel:
    """The model on an even share of the runs, with a mass and a memory if they gain enough."""
    problem = _Problem(share_of(runs, VALUES // runs.position.shape[1], LONGEST))
    if not momentum:
        return problem.fit(MASSLESS)
    found = problem.fit(INERTIAL)
    if found.mass < CLEAR_MASS * found.step:
        massless = problem.fit(MASSLESS)
        if massless.deviance < found.deviance + MASS_GAIN:
            return massless
    smooth = problem.fit(SMOOTH)
    return smooth if smooth.deviance < found.deviance - MEMORY_GAIN else found


def with_tracker_for_each_axis(runs: Runs, found: PilotModel) -> PilotModel:
    """The same model with each axis's own share of tracker noise, and the errors that it leaves."""
    runs = share_of(runs, VALUES // runs.position.shape[1], LONGEST)
    n_parameters = MASSLESS + (found.mass > 0) + (found.memory > 0)
    try:
        each_axis = (replace(runs, position=x[:, None]) for x in runs.position.T)
        axes = [_Problem(one_axis).fit(n_parameters) for one_axis in each_axis]
    except Refusal:  # an axis alone has no random part
        return found
    # Each axis's tracker variance, against what its random force adds in a step.
    shares = np.array([x.tracker / step_variance(x.step, x.mass, x.memory) for x in axes])
    shares += LEAST_TRACKER
    worst = max(axis.autocorrelation for axis in axes)
    return replace(found, tracker_shares=shares / shares.mean(), autocorrelation=worst)


def running_centre(runs: Runs) -> Floats:
    """The spring's anchor: the mean of the earlier positions in each sample's stretch."""
    firsts = np.repeat(runs.offsets[:-1], runs.lengths)
    origin = runs.position.take(firsts, axis=0)
    offsets = runs.position - origin
    earlier = np.cumsum(offsets, axis=0) - offsets  # summed over all stretches, not only its own
    return origin + (earlier - earlier.take(firsts, axis=0)) / np.maximum(runs.ages(), 1)[:, None]


def predict(
    settings: Floats, steps: Floats, age: Ints, anchor: Floats, position: Floats
) -> tuple[Floats, Floats]:
    """The model's predictions of (axis, sample) positions, and their variance over the noise.

    `settings` are as in `PilotModel.settings`. `steps` has each sample's seconds since the one
    before, and `anchor` the shape of `position`. The variance is (sample,), alike on every axis.
    """
    from workbench.langevin.fit.corrected._filter import kalman

    n = len(steps)
    predicted = np.empty(position.shape)
    variance = np.empty(n)
    # `kalman` also serves the full model. Here there is one set of parameters, a friction of 1, no
    # force but the spring's, and no strength by which to differentiate.
    mover = np.zeros(n, np.int64)
    friction = np.ones(n)
    no_force = np.zeros((1, n))
    no_columns = np.empty((1, n, 0))
    no_slopes = np.empty((n, 0))
    anchor = np.ascontiguousarray(anchor)
    for axis, seen in enumerate(np.ascontiguousarray(position)):
        kalman(
            steps,
            age,
            mover,
            settings[None],
            friction,
            no_force,
            anchor[axis, None],
            seen,
            no_columns,
            predicted[axis],
            variance,
            no_slopes,
        )
    return predicted, variance


class _Problem:
    """The search for a pilot model of some runs.

    The positions are turned and scaled until the steps along the axes are independent and alike.
    The axes are then laid end to end as one series. `unmix` leads back to the data's axes, and
    `rows` are the samples that are predicted: all but the first `LEAD` (two) of each stretch. `x`
    is always a point in the search's coordinates.
    """

    def __init__(self, runs: Runs) -> None:
        self.dims = runs.position.shape[1]
        age = runs.ages()
        moves = np.diff(runs.position, axis=0)[age[1:] > 0]
        sizes, directions = np.linalg.eigh(moves.T @ moves / len(moves))
        sizes = np.maximum(sizes, FLAT * sizes[-1] + 1e-200)
        self.unmix = directions * np.sqrt(sizes) @ directions.T

        def end_to_end(points: Floats) -> Floats:
            return np.linalg.solve(self.unmix, (points - runs.position[0]).T).reshape(1, -1)

        self.position = end_to_end(runs.position)
        self.anchor = end_to_end(running_centre(runs))
        self.steps = np.tile(runs.steps(), self.dims)
        self.age = np.tile(age, self.dims)
        self.step = float(np.nanmean(self.steps))
        self.rows = np.flatnonzero(self.age >= LEAD)

    def fit(self, n_parameters: int) -> PilotModel:
        """The likeliest model with so many parameters: `MASSLESS`, `INERTIAL` or `SMOOTH`."""
        n = len(self.rows)
        bounds = LOWEST[:n_parameters], HIGHEST[:n_parameters]
        starts = np.clip(self._starts(n_parameters), *bounds)
        start = min(starts, key=lambda x: np.sum(self._errors(x) ** 2))
        # The deviance is n log(sum of squares), so a relative change of that sum is a gain over n.
        tolerance = LEAST_GAIN / n
        best = least_squares(
            self._errors, start, bounds=bounds, ftol=tolerance, max_nfev=MOST_TRIES
        )
        squares = best.fun @ best.fun
        # The steps were scaled to unit variance, so `squares / n` is the share left unpredicted.
        # A memory is tried only on data that passed this test without one. It can rightly predict
        # finely sampled movement almost exactly, so it need only leave some error.
        floor = 0.0 if n_parameters == SMOOTH else EXACT * n
        if not squares > floor:
            raise Refusal("Every step can be predicted exactly: the movement has no random part.")

        errors = best.fun.reshape(self.dims, -1)
        along = self.unmix @ errors  # along the data's own axes
        covariance = along @ along.T / along.shape[1]
        covariance += FLAT * covariance.trace() * np.eye(self.dims)
        # The covariance is this scale times a shape of determinant 1.
        scale = np.exp(np.linalg.slogdet(covariance).logabsdet / self.dims)
        uncertainty = np.linalg.pinv(best.jac.T @ best.jac) * squares / n  # the covariance of x
        # Every axis has the same ages, so the first's serve. Counted from a stretch's first error,
        # they keep each pair of errors within one stretch.
        pattern = autocorrelation(errors, self.age[self.rows[: errors.shape[1]]] - LEAD)
        mass, memory, spring, tracker = _settings(best.x, self.step).tolist()
        _, _, variance_at_unit_noise = self._predict(best.x)
        return PilotModel(
            mass=mass,
            memory=memory,
            spring=spring,
            tracker=tracker,
            noise=float(scale / variance_at_unit_noise),
            axes=covariance / scale,
            step=self.step,
            deviance=float(n * np.log(squares)),
            autocorrelation=pattern.clear_size,
            autocorrelation_error=pattern.se,
            mass_error=float(np.sqrt(uncertainty[2, 2])) if n_parameters > MASSLESS else 0.0,
        )

    def _starts(self, n_parameters: int) -> Floats:
        """The points to start from: each combination of `STARTS`.

        A mover that swings to and fro is found only from near its own frequency. So each start is
        also tried with the spring that gives that frequency, which a regression estimates: a swing
        of w radians a step has the second difference -2 (1 - cos w) times the displacement.
        """
        starts = np.array(list(product(*STARTS[:n_parameters])))
        if n_parameters == MASSLESS:
            return starts
        position = self.position[0]
        now = self.rows
        away = position[now - 1] - self.anchor[0, now]
        bend = 2 * position[now - 1] - position[now] - position[now - 2]
        angle = np.arccos(np.clip(1 - bend @ away / (away @ away + 1e-300) / 2, -1, 1))
        ringing = starts.copy()
        # That spring is mass (w / step)², so spring * mass is (w mass / step)².
        ringing[:, 0] = np.log1p(angle**2 * np.exp(2 * starts[:, 2]))
        return np.vstack([starts, ringing])

    def _predict(self, x: Floats) -> tuple[Floats, Floats, float]:
        """The errors, their variances, and the geometric mean of those."""
        settings = _settings(x, self.step)
        predicted, variance = predict(settings, self.steps, self.age, self.anchor, self.position)
        variance = variance[self.rows]
        return (self.position - predicted)[0, self.rows], variance, np.exp(np.log(variance).mean())

    def _errors(self, x: Floats) -> Floats:
        """Errors of one variance. The least sum of their squares is the greatest likelihood.

        For n errors u of variances S times the noise, the likeliest noise leaves the deviance
        n log(Σ u² / S) + Σ log S, plus a constant. That is n log(Σ u² G / S), for the geometric
        mean G of the S.
        """
        errors, variance, typical = self._predict(x)
        return errors * np.sqrt(typical / variance)


def _settings(x: Floats, step: float) -> Floats:
    """The mass, memory, spring and tracker's variance at the search's coordinates."""
    mass = step * np.exp(x[2]) if len(x) >= INERTIAL else 0.0
    memory = mass * np.exp(x[3]) if len(x) == SMOOTH else 0.0
    tracker = LEAST_TRACKER * step_variance(step, mass, memory) * np.expm1(x[1])
    spring = min(np.expm1(x[0]) / (step + mass), STIFFEST * (step + mass) / step**2)
    return np.array([mass, memory, spring, tracker])
