"""Rests: the samples at which a mover stands still, but for the tracker's noise.

`Diagnosis.resting` calls `at_rest`. A limit on speed would take slow movement for rest, and would
need the tracker's noise. Instead, each trial is searched in three stages:

1. `autoregression` finds how well its displacements follow from its recent velocities.
2. `viterbi` finds the spells in which a fixed place predicts the samples better than that does.
3. `_still` believes those rests only if they explain the trial clearly better, and if their jitter
   can be a tracker's noise.

Terms:
    displacement: a sample's position less that of the sample before.
    age: how many samples precede a sample in its unbroken stretch. At age 0 there is no
        displacement, and at age 1 there is no velocity to predict it from.
    still: said of a displacement within a rest. The samples at both of its ends are at rest.
    cost: minus a log-likelihood. The *penalty* is the cost of a change of hidden state.
    grid: the unit to which a trial's positions are rounded, or 0.
    state: one of `viterbi`'s hidden states, each with its own variance. The moving ones come first.
        The resting ones are numbered from `FIRST_RESTING` to `STATES` - 1, the noisiest first.

Numbers that are not derived below were chosen so that simulated movers that never rest (at 2 to
800 Hz, on grids, under noise, in deep wells) show none. The stillest moments in a sticky well can
still pass.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel, subroutine
from workbench.trajectories.diagnosis.autoregression import autoregression
from workbench.trajectories.diagnosis.viterbi import (
    FIRST_RESTING,
    STATES,
    TrialModel,
    state_variances,
    viterbi,
)
from workbench.trajectories.runs import Runs

FEWEST_SAMPLES = 12  # three for each of the autoregression's coefficients and for its variance

# The penalty is minus the logarithm of the chance of a change. That starts at one in 12 samples.
# In each further round it is as often as the round before found (Viterbi training).
FIRST_PENALTY = np.log(12)
ROUNDS = 3
BLUR = np.log(3)  # noise blurs each edge of a rest over about three samples, whose chances add up
DECISIVE = 10.0  # a trial has rests only if they lower its cost by this much

# Limits on the correlation of successive displacements, which is -1/2 for white noise about a
# fixed place, 0 for a random walk and 1 for smooth movement. Both lie halfway.
WHITE = -0.25
SMOOTH = 0.5
NOISE_ALLOWANCE = 1.2  # see `_is_tracker_noise`
DWARFED = 1 / 30**2  # of squares: jitter of a 30th of the movement, as an eye's is of its saccades

STRIDE = 4  # each further search takes every fourth sample of the one before


def at_rest(runs: Runs, step: Floats, grid: Floats, thinned: bool = False) -> Bools:
    """Which samples are at rest, given each trial's usual seconds between samples and its grid.

    Tracker errors that are filtered, drifting or rounded look like movement from one sample to the
    next. So the function calls itself on `thinned` samples, and each trial takes the result of the
    rate that finds the most rest.
    """
    bounds = runs.trial_offsets(len(step))
    age = runs.ages()
    resting, searched = _search(runs.time, runs.position, age, bounds, step, grid, thinned)
    if not searched.any():
        return resting
    trial = runs.sample_trials()
    kept = (age % STRIDE == 0) & searched[trial]
    fewer = runs.keeping(kept)
    coarse = at_rest(fewer, STRIDE * step, grid, thinned=True)

    # A sample is within a coarse rest if the kept samples before and after it both rest.
    # `coarse` has a flag for each kept sample, and the cumulative sum finds the latest of those.
    next_rests = np.roll(coarse, -1)
    next_rests[fewer.joined().lasts] = True  # a trial's last has none after it
    within = (coarse & next_rests)[np.cumsum(kept) - 1]
    # For each trial, how many more samples rest by the coarse search than by this one.
    more_rest = np.bincount(trial, np.subtract(within, resting, dtype=float), len(step))
    return np.where((searched & (more_rest > 0))[trial], within, resting)


@kernel
def _search(
    time: Floats,
    position: Floats,
    age: Ints,
    bounds: Ints,
    step: Floats,
    grid: Floats,
    thinned: bool,
) -> tuple[Bools, Bools]:
    """Which samples are at rest at this one rate, and which trials could be searched.

    Trial k is ``bounds[k]:bounds[k + 1]``. Once `thinned`, a trial is searched only if its movement
    is still smooth, since otherwise the rate is too low to tell movement from noise.
    """
    resting = np.zeros(time.size, np.bool_)
    searched = np.zeros(step.size, np.bool_)
    for k in range(step.size):
        rows = slice(bounds[k], bounds[k + 1])
        ages = age[rows]
        points = position[rows]
        if ages.size < FEWEST_SAMPLES:
            continue
        fit = autoregression(time[rows], points, ages, step[k])
        # The correlation of successive displacements is NaN if all of them are 0, and the trial
        # then rests throughout. Thinned samples cannot show that, as it may move between them.
        if np.isnan(fit.correlation):
            resting[rows] = not thinned
        elif not thinned or fit.correlation >= SMOOTH:
            searched[k] = True
            variances = state_variances(fit.variance, grid[k])
            trial = TrialModel(points, ages, fit.squared_errors, fit.dims, variances)
            for i, is_still in enumerate(_still(trial, fit.displacements), rows.start):
                if is_still:
                    resting[i - 1] = resting[i] = True
    return resting, searched


@subroutine
def _still(trial: TrialModel, displacements: Floats) -> Bools:
    """Which of a trial's (sample, axis) displacements lie within a rest that can be believed."""
    n = trial.age.size
    penalty = FIRST_PENALTY
    noisiest = FIRST_RESTING  # the first resting state that is in use
    for rounds_left in range(ROUNDS - 1, -1, -1):
        found = viterbi(trial, noisiest, penalty)
        if not found.changes:
            return found.still  # there are no rests
        noisiest = found.commonest  # one tracker has one noise, so noisier states than that go
        if rounds_left:
            penalty = np.log(n / found.changes)

    still = found.still
    without_rests = viterbi(trial, STATES, penalty)  # no resting state is in use
    quietest_movement = trial.variances[FIRST_RESTING - 1]
    if without_rests.cost - found.cost < DECISIVE:
        still[:] = False
    elif _is_tracker_noise(displacements, still, negligible=quietest_movement):
        # A last search with a lower penalty finds the brief rests that the noise hid.
        return viterbi(trial, noisiest, max(penalty - BLUR, FIRST_PENALTY)).still
    else:  # only exact repeats of a position can be trusted
        for (i, _), displacement in np.ndenumerate(displacements):
            still[i] &= displacement == 0
    return still


@subroutine
def _is_tracker_noise(displacements: Floats, still: Bools, negligible: float) -> bool:
    """Whether the `still` displacements can be a tracker's, and not a trapped mover's.

    Two things must hold. The jitter is white, or else its mean square is `negligible`. And the
    movement can be told from it, by being smooth or by dwarfing it.
    """
    noise, noise_lagged = _moments(displacements, still, True)
    movement, movement_lagged = _moments(displacements, still, False)
    white = noise_lagged < WHITE * noise
    # White noise adds `noise` to the movement's mean square, and -noise / 2 to its lagged product.
    # So the movement's own correlation is (movement_lagged + noise / 2) / (movement - noise), which
    # is over 1/2 if movement_lagged + noise > movement / 2. The noise is counted a fifth higher,
    # because the rests are the quietest samples and so understate it.
    smooth = movement_lagged + NOISE_ALLOWANCE * noise > SMOOTH * movement
    return (white or noise < negligible) and (smooth or noise < DWARFED * movement)


@subroutine
def _moments(displacements: Floats, still: Bools, wanted: bool) -> tuple[float, float]:
    """The mean square and mean lag-1 product of the still displacements, or of the others."""
    square = lagged = count = 0.0
    for along_axis in displacements.T:
        previous = 0.0
        for i, displacement in enumerate(along_axis):
            if still[i] == wanted:
                square += displacement**2
                lagged += displacement * previous
                count += 1
                previous = displacement
    return square / count, lagged / count
