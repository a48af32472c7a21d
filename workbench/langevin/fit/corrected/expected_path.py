"""Where a force acts during each step, which the samples at its two ends do not say.

The pilot model (a mover on a spring, fitted to the data alone) predicts the middle and the end of
each step. `rows` takes the potential's force around the points that are found here. They must not
depend on the step's own end where they serve to predict it, or the fit would be biased.

`Runs` holds *stretches* (series of samples without a break) end to end. Its `steps` are each
sample's seconds since the one before, NaN at a stretch's first, and its `ages` count the samples
before each in its stretch. `predict` is the pilot's Kalman filter, with the spring tied to the
`running_centre`, the mean of the stretch's earlier positions. It gives (axis, sample) predictions
and their variances, and passes over a NaN position. Those variances, and the tracker's variance
`pilot.tracker`, are ratios to `pilot.noise`, the variance of the random force.
"""

from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.corrected.pilot import PilotModel, predict, running_centre
from workbench.trajectories.runs import Runs

# Let s run from 0 to 1 over a step that is short against the mass. A force at s moves its end
# in proportion to 1 - s. What it does to the next step, once the end is seen exactly, is in
# proportion to 1 - (3 - sqrt(3)) (1 - s). These are the centres of the two weights, less one half.
EARLY = -1 / 6
LATE = 1 / np.sqrt(12)
# A surprise at the end grows along the step as s^2 (3 - s) / 2, or about s^1.5. At the late centre
# its slope is 1 + this.
LATE_SLOPE = 0.43


@dataclass(frozen=True)
class ExpectedPath:
    """The path of the step that ends at each sample, by the pilot model.

    It is given in two views: as the samples before the step foresee it, which is what a prediction
    may use, and as its end then makes known, which is what the next step builds on.
    """

    points: Floats  # (axis, view, step): the centre of where the force acts
    length: Floats  # (view, step): the share of the travel along which it acts
    spread: Floats  # (view, step): the standard deviation of the points
    travel: Floats  # (axis, view, step): the velocity there, times the step
    end_spread: Floats  # the standard deviation of the foreseen end


def expected_path(pilot: PilotModel, runs: Runs) -> ExpectedPath:
    """Where each step is expected to lead, by a filter that also stops halfway along it."""
    steps = runs.steps()
    age = runs.ages()
    position = runs.position.T
    moving = age > 0  # no step leads to a stretch's first sample
    # Each sample is doubled: first the middle of the step that leads to it, and then itself.
    halves = np.repeat(position, 2, axis=1)
    halves[:, 2 * np.flatnonzero(moving)] = np.nan  # the middle of a step is not observed
    anchor = np.repeat(running_centre(runs).T, 2, axis=1)
    half_steps = np.repeat(steps / 2, 2)
    predicted, variance = predict(pilot.settings, half_steps, np.repeat(age, 2), anchor, halves)

    middle = predicted[:, ::2]
    end = predicted[:, 1::2]
    # The variance of the true position is the prediction's less the tracker's, both over the noise.
    state_variance = np.maximum(variance - pilot.tracker, 0.0) * np.repeat(moving, 2)
    kalman_gain = state_variance[1::2] / variance[1::2]
    correction = kalman_gain * (position - end)  # of the foreseen end, once that is observed
    travel = (end - np.roll(end + correction, 1, axis=1)) * moving  # from the last filtered end
    spread, end_spread = np.sqrt(pilot.noise * state_variance).reshape(-1, 2).T

    # Without a mass, or where the tracker's noise hides the end, the force acts evenly along the
    # step. The blends between these limits were chosen by the benchmark of cut-off wells.
    # `inertia` runs from 0 without a mass to 1 for a mass that is long against the step.
    inertia = pilot.mass / (pilot.mass + np.nan_to_num(steps, nan=1.0) / 5)
    seen = inertia * kalman_gain  # 1 for a heavy mover whose end is seen exactly
    late = LATE * seen * kalman_gain**2
    foreseen = middle + EARLY * inertia * travel
    known = middle + late * travel
    if pilot.mass > 0:
        # The point lies at s = 0.5 + late of the step. If the end is seen exactly, about s^1.5 of
        # the correction has built up by then. The power falls to 0 as the tracker's noise grows.
        known += (0.5 + late) ** (1.5 * kalman_gain) * correction
    return ExpectedPath(
        points=np.stack([foreseen, known], axis=1),
        # The foreseen weight is a triangle, which is 4/5 as wide as a box. The other is narrower.
        length=np.array([1 - inertia / 5, 1 - seen / 2]),
        spread=spread * np.array([1 - inertia / 10, np.sqrt(1 - seen)]),
        travel=np.stack([travel, travel + (1 + LATE_SLOPE * seen) * correction], axis=1),
        end_spread=end_spread,
    )
