"""A quick model that knows no potential: a mover on a spring, tied to where it has been.

Whatever must depend on the data alone comes from it: how far to thin the samples, and where each
step is expected to lead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.recording.cleaning import keeping, thinned
from workbench.langevin.fit.recording.samples import LEAD, ages, share_of
from workbench.trajectories.runs import Runs

VALUES = 7000  # samples times axes
LONGEST = 400  # samples in a stretch
EXACT = 1e-9  # errors of this variance, against the steps', are not those of a mover
LAGS, FAR_LAGS = 6, 64
WINDOW_END = 0.15  # a moving window leaves more than this at the far lag where it ends
CLEARLY = 2.5  # standard errors
WHITE = 0.025  # errors are white if no autocorrelation is clearly beyond this
NEARLY_WHITE = 0.1  # errors this white will do if the estimates hold at half the rate
HOLDS = 1.07
MARGIN = 1.6  # filtered data are thinned by this much more than their errors ask for
MARGIN_STEP = 0.6  # as long as a step stays under this share of the mass
CLEAR_GAIN = 12.0  # of deviance, for one more parameter
THINNINGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 200)
FEWEST_ROWS = 150
FEWEST_STEPS = 6  # in a typical stretch

# The spring, the tracker's noise, the mass and the memory, as `_parameters` codes them.
LOWEST, HIGHEST = np.array([0.0, 0.0, -3.0, -6.0]), np.array([12.0, 25.0, 12.0, 0.0])
LEAST_TRACKER = 1e-3  # of one step's variance; above it, the coordinate is a logarithm
STIFFEST = 5.0  # the most of a displacement that the spring may take back in a step
STARTS = [0.1], [0.01, 5.0, 9.0], [1.0, 3.5], [-2.0]


@dataclass(frozen=True)
class ExpectedPath:
    """Where the force acts in the step that ends at each sample.

    It is given twice: as the samples before the step foresee it, and as its end then makes known.
    """

    points: Floats  # (axis, 2, step)
    length: Floats  # (2, step): the share of the travel along which it acts
    spread: Floats  # (2, step): the standard deviation of the points
    travel: Floats  # (axis, 2, step): the velocity there, times the step
    end_spread: Floats


@dataclass(frozen=True)
class StandIn:
    """The model's estimates, and how well it does. Variances are those of a typical axis."""

    parameters: Floats  # mass, memory, spring and the tracker's share, as `kalman` takes them
    noise: float
    axes: Floats  # the errors' covariance, with a determinant of 1
    step: float  # the mean of those fitted
    deviance: float = np.nan
    autocorrelation: float = np.nan  # the largest that is clearly in its errors
    chance: float = np.nan  # the standard error of one autocorrelation
    mass_error: float = np.nan  # the standard error of the mass's logarithm
    tracker_shares: Floats | float = 1.0  # of each axis, where they do not follow the noise

    @property
    def mass(self) -> float:
        return float(self.parameters[0])

    @property
    def memory(self) -> float:
        return float(self.parameters[1])

    @property
    def size(self) -> int:
        """The number of parameters that were fitted."""
        return 2 + (self.mass > 0) + (self.memory > 0)

    def expected_path(self, runs: Runs) -> ExpectedPath:
        """Where each step is expected to lead, by a filter that also stops halfway along it."""
        steps, age, position = runs.steps(), ages(runs), runs.position.T
        halves, moving = np.repeat(position, 2, axis=1), age > 0
        halves[:, 2 * np.flatnonzero(moving)] = np.nan
        anchor = np.repeat(_running_centre(runs).T, 2, axis=1)
        given = np.repeat(steps / 2, 2), np.repeat(age, 2), anchor, halves
        predicted, variance = _predict(self.parameters, *given)
        middle, end = predicted[:, ::2], predicted[:, 1::2]
        doubt = np.maximum(variance - self.parameters[3], 0.0) * np.repeat(moving, 2)
        gain = doubt[1::2] / variance[1::2]
        surprise = gain * (position - end)
        travel = (end - np.roll(end + surprise, 1, axis=1)) * moving

        # With a mass, the force early in a step moves its end most, and that late in it does most
        # for the next step. These are the centres of the two weights, as shares of the step.
        inertia = self.mass / (self.mass + np.nan_to_num(steps, nan=1.0) / 5)
        early, late = 0.5 - inertia / 6, 0.5 + 0.29 * inertia * gain**3
        foreseen = middle + (early - 0.5) * travel
        known = middle + (late - 0.5) * travel + late ** (1.5 * gain) * surprise * (self.mass > 0)
        spread, end_spread = np.sqrt(self.noise * doubt).reshape(-1, 2).T
        return ExpectedPath(
            np.stack([foreseen, known], axis=1),
            np.array([1 - inertia / 5, 1 - inertia * gain / 2]),
            spread * np.array([1 - inertia / 10, np.sqrt(1 - inertia * gain)]),
            np.stack([travel, travel + (1 + 0.43 * inertia * gain) * surprise], axis=1),
            end_spread,
        )


def step_variance(step: float, mass: Floats | float, memory: Floats | float) -> Floats:
    """Roughly how far a unit noise moves the mover in a step, squared."""
    return step * (step / np.add(step, mass) * step / np.add(step, memory)) ** 2


def choose_step(runs: Runs, thin: bool) -> tuple[float, StandIn]:
    """The least step at which the model describes the samples, and its fit there.

    A filter in the device makes neighbouring samples more alike than any mover does, which shows
    in the errors. Its effect ends once the steps are longer than it is.
    """
    usual, tried = float(np.nanmedian(runs.steps()[:20_000])), {}
    for every in THINNINGS if thin else (1,):
        few = pilot_share(thinned(runs, (every - 0.5) * usual * (every > 1)))
        if every > 1 and not has_enough(few):
            break
        tried[every] = found = _with_own_trackers(few, fit_stand_in(few))
        whitest = min(tried.values(), key=lambda own: own.autocorrelation + CLEARLY * own.chance)
        if found is whitest and _describes(few, found):
            break
    else:
        every = 0
    if every not in tried:
        # The model misses something other than a filter, which more thinning would not cure.
        best = min(tried, key=lambda k: tried[k].autocorrelation + 4 * tried[k].chance)
        every = min([best, *(k for k in tried if tried[k].autocorrelation <= NEARLY_WHITE)])
    found = tried[every]
    if every == 1:
        return 0.0, found
    # What is left of a filter hides in the errors before it stops moving the mass.
    for further in range(round(MARGIN * every), every, -1):
        few = pilot_share(thinned(runs, (further - 0.5) * usual))
        if further * usual < MARGIN_STEP * (found.mass + found.memory) and has_enough(few):
            return (further - 0.5) * usual, _with_own_trackers(few, fit_stand_in(few))
    return (every - 0.5) * usual, found


def _with_own_trackers(runs: Runs, found: StandIn) -> StandIn:
    """The fit with each axis's share of tracker noise, if it takes that to make errors white."""
    if found.autocorrelation <= WHITE or runs.position.shape[1] == 1:
        return found
    shares = []
    for axis in runs.position.T:
        try:
            own = fit_stand_in(replace(runs, position=axis[:, None]), found.size)
        except Refusal:  # this axis alone has no random part
            return found
        if own.autocorrelation > WHITE:
            return found
        one_step = step_variance(own.step, own.mass, own.memory)
        shares.append(own.parameters[3] / one_step + LEAST_TRACKER)
    return replace(found, autocorrelation=WHITE, tracker_shares=np.array(shares) / np.mean(shares))


def _describes(runs: Runs, found: StandIn) -> bool:
    """Whether its errors are white, or nearly so with estimates that hold at half the rate."""
    if found.autocorrelation <= WHITE:
        return True
    half = at_half_rate(runs, found) if found.autocorrelation <= NEARLY_WHITE else None
    times = sorted(own.mass + own.memory for own in (found, half) if own)
    return half is not None and times[1] <= HOLDS * times[0]


def pilot_share(runs: Runs) -> Runs:
    """As many of the samples as the model is fitted to."""
    return share_of(runs, VALUES // runs.position.shape[1], LONGEST)


def has_enough(runs: Runs) -> bool:
    rows = np.maximum(runs.lengths - LEAD, 0)
    return bool(rows.sum() >= FEWEST_ROWS and rows @ rows / rows.sum() >= FEWEST_STEPS)


def at_half_rate(runs: Runs, found: StandIn) -> StandIn | None:
    """The same kind of model on every other sample, if there are enough.

    Without a mass the tracker keeps its share, which long steps cannot tell from the noise.
    """
    if not has_enough(half := keeping(runs, ages(runs) % 2 == 0)):
        return None
    return _Problem(half).fit(found.size, tracker=None if found.mass else found.parameters[3])


def fit_stand_in(runs: Runs, size: int | None = None) -> StandIn:
    """The model with 2 parameters, with a mass too, or with a memory too; by default as needed."""
    if size is not None:
        return _Problem(runs).fit(size)
    problem = _Problem(runs)
    found = problem.fit(3)
    if found.mass < 2 * found.step:
        without = problem.fit(2)
        if without.deviance < found.deviance + CLEAR_GAIN:
            return without
    if found.autocorrelation > WHITE:
        smooth = problem.fit(4)
        return smooth if smooth.deviance < found.deviance - CLEAR_GAIN else found
    return found


class _Problem:
    """The axes of some runs, made alike and independent, and laid end to end."""

    def __init__(self, runs: Runs) -> None:
        self.dims, age = runs.position.shape[1], ages(runs)
        moves = np.diff(runs.position, axis=0)[age[1:] > 0]
        sizes, directions = np.linalg.eigh(moves.T @ moves / len(moves))
        sizes = np.maximum(sizes, 1e-9 * sizes[-1] + 1e-200)
        self.unmix = directions * np.sqrt(sizes) @ directions.T
        self.position, self.anchor = (
            np.linalg.solve(self.unmix, (own - runs.position[0]).T).reshape(1, -1)
            for own in (runs.position, _running_centre(runs))
        )
        self.steps, self.age = np.tile(runs.steps(), self.dims), np.tile(age, self.dims)
        self.step, self.rows = float(np.nanmean(self.steps)), np.flatnonzero(self.age >= LEAD)

    @cached_property
    def turn(self) -> float:
        """The angle of a step, if the mover swung about its anchor."""
        x, i = self.position[0], self.rows
        away = x[i - 1] - self.anchor[0, i]
        bend = (2 * x[i - 1] - x[i] - x[i - 2]) @ away / (away @ away + 1e-300)
        return float(np.arccos(np.clip(1 - bend / 2, -1, 1)))

    def errors(self, x: Floats) -> tuple[Floats, float]:
        """Errors of one variance, whose sum of squares orders the likelihoods; and their scale."""
        parameters = _parameters(x, self.step)
        predicted, variance = _predict(parameters, self.steps, self.age, self.anchor, self.position)
        variance = variance[self.rows]
        typical = np.exp(np.log(variance).mean())
        return (self.position - predicted)[0, self.rows] * np.sqrt(typical / variance), typical

    def fit(self, size: int, tracker: float | None = None) -> StandIn:
        n, bounds = len(self.rows), np.array([LOWEST[:size], HIGHEST[:size]])
        if tracker is not None:
            bounds[:, 1] = np.log1p(tracker / (LEAST_TRACKER * self.step)) + np.array([0, 1e-3])
        starts = np.array(list(product(*STARTS[:size])))
        if size > 2:  # a mover that rings is found only from near its own frequency
            ringing = starts.copy()
            ringing[:, 0] = np.log1p(self.turn**2 * np.exp(2 * starts[:, 2]))
            starts = np.vstack([starts, ringing])
        starts = np.clip(starts, *bounds)
        start = min(starts, key=lambda x: np.sum(self.errors(x)[0] ** 2))
        best = least_squares(
            lambda x: self.errors(x)[0], start, bounds=bounds, ftol=0.3 / n, max_nfev=25
        )
        errors, typical = self.errors(best.x)
        if not (squares := errors @ errors) > (EXACT if size < 4 else 0.0) * n:
            raise Refusal("Every step can be predicted exactly: the movement has no random part.")
        errors = errors.reshape(self.dims, -1)
        along = self.unmix @ errors
        covariance = along @ along.T / along.shape[1]
        covariance += 1e-9 * covariance.trace() * np.eye(self.dims)
        scale = (
            np.linalg.det(covariance / covariance.trace()) ** (1 / self.dims) * covariance.trace()
        )
        free = np.linalg.pinv(best.jac.T @ best.jac) * squares / n
        return StandIn(
            _parameters(best.x, self.step),
            float(scale / typical),
            covariance / scale,
            self.step,
            float(n * np.log(squares)),
            *autocorrelation(errors, self.age[self.rows[: errors.shape[1]]] - LEAD)[:2],
            mass_error=float(np.sqrt(free[2, 2])) if size > 2 else 0.0,
        )


def autocorrelation(errors: Floats, age: Ints) -> tuple[float, float, int, float]:
    """The largest size that (axis, step) errors' autocorrelation clearly has, and its error.

    Its lag and its value follow. The standard error allows for heavy tails. The axes are taken
    together and apart, as one may cancel another.
    """
    flat, found = errors.ravel(), []
    far = max(range(LAGS + 1, FAR_LAGS), key=lambda lag: abs(flat[lag:] @ flat[:-lag]))
    totals = (errors**2).sum(axis=1)
    for lag in (*range(1, LAGS + 1), far):
        products = errors[:, lag:] * errors[:, :-lag] * (age[lag:] >= lag)
        each = np.column_stack([products.sum(axis=1), (products**2).sum(axis=1), totals])
        for summed, squared, total in (each.sum(axis=0), *each[totals > 0]):
            value, se = float(summed / total), float(np.sqrt(squared) / total)
            if (clear := abs(value) - CLEARLY * se) > WINDOW_END or lag != far:
                found.append((clear, se, lag, value))
    return max(found)


def _parameters(x: Floats, step: float) -> Floats:
    """Parameters from coordinates in which the likelihood is nearly round, whatever the rate."""
    mass = step * np.exp(x[2]) if len(x) > 2 else 0.0
    memory = mass * np.exp(x[3]) if len(x) > 3 else 0.0
    tracker = LEAST_TRACKER * step_variance(step, mass, memory) * np.expm1(x[1])
    spring = min(np.expm1(x[0]) / (step + mass), STIFFEST * (step + mass) / step**2)
    return np.array([mass, memory, spring, tracker])


def _running_centre(runs: Runs) -> Floats:
    """The mean of the earlier positions in each sample's stretch."""
    firsts = np.repeat(runs.offsets[:-1], runs.lengths)
    origin = runs.position.take(firsts, axis=0)
    totals = np.cumsum(runs.position - origin, axis=0) - (runs.position - origin)
    return origin + (totals - totals.take(firsts, axis=0)) / np.maximum(ages(runs), 1)[:, None]


def _predict(
    parameters: Floats, steps: Floats, age: Ints, anchor: Floats, position: Floats
) -> tuple[Floats, Floats]:
    """Predictions (axis, sample), and their variance."""
    from workbench.langevin.fit.corrected._filter import kalman

    n = len(steps)
    predicted, variance, none = np.empty(position.shape), np.empty(n), np.empty((n, 0))
    given = steps, age, np.zeros(n, np.int64), parameters[None], np.ones(n), np.zeros((1, n))
    anchor, position = np.ascontiguousarray(anchor), np.ascontiguousarray(position)
    for a, own in enumerate(predicted):
        kalman(*given, anchor[a : a + 1], position[a], none[None], own, variance, none)
    return predicted, variance
