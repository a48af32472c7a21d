"""The state-space likelihood of a block of rows, for movers whose parameters are given.

The deviance (minus twice the log-likelihood) is the sum over steps of u' S^-1 u + log det(2 pi S),
where u is the error of the Kalman filter's prediction of a position and S is its covariance. Each
axis is filtered alone, with a random force of unit variance. The errors are then scaled by the
noise's size, and made independent by the noise's covariance between the axes.

A *mover* is one set of parameters. An array called `mover` says which set each sample has.
"""

from dataclasses import dataclass, replace

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.pilot import PilotModel
from workbench.langevin.fit.corrected.rows import Rows
from workbench.langevin.parameters import LEAST_FRICTION, Parameters

# These two are in units of `Likelihood.unit_spring`.
STIFFEST = 6.0  # a stiffer spring has forgotten the last sample, and cannot be told from this
SKEW_SPRING = 0.01  # if the springs couple the axes by more, the filter turns to the springs' own


@dataclass(frozen=True)
class Likelihood:
    """What the likelihood needs besides the movers' parameters.

    The potential's mean curvature is solved exactly, as a spring along each axis of `frame`. The
    rest of the force is averaged over the path that the `pilot` model expects.
    """

    pilot: PilotModel
    frame: Floats  # a rotation, whose columns are the axes that are filtered
    stiffness: Floats  # (strength, axis of the frame): the mean curvature at a strength of 1

    @staticmethod
    def of(pilot: PilotModel, curvature: Floats) -> "Likelihood":
        """The likelihood along the data's own axes. `curvature` is (strength, axis, axis)."""
        return Likelihood(pilot, np.eye(len(pilot.axes)), np.einsum("kaa->ka", curvature))

    def aligned(self, curvature: Floats, movers: Parameters) -> "Likelihood":
        """The likelihood along the principal axes of these movers' mean surface.

        The present frame is kept if the springs are nearly independent along its axes.
        """
        springs = np.tensordot(movers.strengths.mean(axis=0), curvature, 1)
        coupling = abs(np.triu(self.frame.T @ springs @ self.frame, 1)).max()
        if coupling <= SKEW_SPRING * self.unit_spring(movers.mass.mean()):
            return self
        frame = np.linalg.eigh(springs).eigenvectors
        stiffness = np.einsum("kab,ai,bi->ki", curvature, frame, frame)
        return replace(self, frame=frame, stiffness=stiffness)

    def unit_spring(self, mass: Floats) -> Floats:
        """The stiffness that takes back about a whole displacement in one usual step."""
        return (mass + self.pilot.step) / self.pilot.step**2

    def errors(self, rows: Rows, movers: Parameters, mover: Ints) -> tuple[Floats, Floats]:
        """The standardised (axis, sample) errors of prediction, and each sample's deviance."""
        block = BlockFilter(self, rows, movers, mover)
        errors, variance = block.run()
        white = block.whitener @ (errors / np.sqrt(variance))
        return white, (white**2 + np.log(2 * np.pi * variance)).sum(axis=0)


class BlockFilter:
    """The Kalman filter of every axis of a block, ready to run. Its axes are those of the frame.

    Attributes:
        whitener: The matrix that makes the errors along the axes independent and alike.
        noise: (mover,): the size of the random force's variance.
        springs: (mover, axis): the stiffness that the mover's surface has on average.
        tracker_variance: (mover,): that of the position's error, as a mean over the axes.
        settings: (axis, mover, 4): the mass, memory, spring and tracker noise, as `kalman` takes.
        drags: For the column of each `Drag`, the share of each step that lies inside it.
    """

    def __init__(self, likelihood: Likelihood, rows: Rows, movers: Parameters, mover: Ints) -> None:
        self.likelihood = likelihood
        self.rows = rows
        self.movers = movers
        self.mover = mover
        self._set_dynamics()
        self._set_friction()
        self._set_forces()

    def _set_dynamics(self) -> None:
        """Work out what is the same for all of a mover's steps."""
        movers = self.movers
        frame = self.likelihood.frame
        # The noise's covariance is a size, which differs between movers, times a common shape.
        size = np.exp(np.linalg.slogdet(movers.noise).logabsdet / len(frame))
        shape = movers.noise[0] / size[0]
        variances, directions = np.linalg.eigh(shape)
        self.whitener = directions / np.sqrt(variances) @ directions.T @ frame
        self.noise = size if self.rows.push is None else size * self._undamped(size)

        self.unit_spring = self.likelihood.unit_spring(movers.mass)
        stiffness = movers.strengths @ self.likelihood.stiffness
        self.springs = np.clip(stiffness, 0, STIFFEST * self.unit_spring[:, None])
        trackers = movers.tracker_noise**2 / shape.diagonal() @ frame**2
        self.tracker_variance = trackers.mean(axis=1)
        settings = movers.mass, movers.force_memory, self.springs.T, trackers.T / self.noise
        self.settings = np.stack(np.broadcast_arrays(*settings), axis=-1).copy(order="C")

    def _undamped(self, noise: Floats) -> Floats:
        """How much more a step varies, as `Propulsion` cancels the friction across the heading.

        A step's variance falls as exp(-friction step / mass), and the filter has all the friction.
        A push p along the heading takes p / speed from the friction on the other axes.
        """
        push = self.movers.strengths[:, self.rows.push]
        mass = self.movers.mass
        share_across = 1 - 1 / len(self.likelihood.frame)
        speed = np.sqrt(push**2 + noise / mass / np.pi)  # about the mean one
        step_in_masses = np.minimum(self.likelihood.pilot.step / mass, 1.0)
        return np.exp(share_across * push / speed * step_in_masses)

    def _set_friction(self) -> None:
        """Work out each step's friction and noise, which differ inside the drags.

        A drag's factor on the noise keeps its strength from being estimated from how calm the mover
        is there: only slowing down counts.
        """
        movers = self.movers
        mover = self.mover
        count = len(self.likelihood.stiffness)  # later columns are only tried, at a strength of 0
        self.drags = {column: share for column, share in self.rows.drags.items() if column < count}
        friction = np.ones(len(mover))
        self.step_noise = self.noise[mover]
        log_factors = np.log(movers.noise_factors.T)
        for log_factor, (column, inside) in zip(log_factors, self.drags.items(), strict=True):
            friction += inside * movers.strengths[mover, column]
            self.step_noise *= np.exp(inside * log_factor[mover])
        # With a mass, friction below zero speeds the mover up, though not e-fold within a step.
        least = -movers.mass[mover] / self.rows.step if movers.mass.any() else LEAST_FRICTION
        self.friction = np.maximum(friction, least)

    def _set_forces(self) -> None:
        """Turn the rows to the frame's axes, and add up each step's force."""
        rows = self.rows
        turn = self.likelihood.frame.T
        self.columns = rows.columns
        if not np.array_equal(turn, np.eye(len(turn))):  # most frames need no turn, which is slow
            self.columns = np.tensordot(turn, rows.columns, 1)
        strengths = self.movers.strengths.copy()
        strengths[:, list(self.drags)] = 0.0  # those act through the friction
        columns = self.columns[..., : strengths.shape[1]]
        self.force = np.einsum("dvnk,nk->dvn", columns, strengths[self.mover], order="C")
        position = rows.samples.runs.position
        origin = position[0]  # a near one keeps the digits of map coordinates
        self.anchor = np.tensordot(turn, rows.path.points - origin[:, None, None], 1)
        self.position = turn @ (position - origin).T

    def run(
        self,
        more_settings: Floats | float = 0.0,
        more_friction: Floats | float = 0.0,
        slopes: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The (axis, sample) errors of prediction, and their variances.

        The first two arguments are small changes, for numerical derivatives. `slopes` is
        (axis, sample, column), and gets the predictions' derivatives by the rows' strengths.
        """
        from workbench.langevin.fit.corrected._filter import kalman

        predicted, variance = np.empty((2, *self.position.shape))
        columns = self.columns
        if slopes is None:
            slopes = np.empty((*predicted.shape, 0))
            columns = slopes[:, None]
        friction = self.friction + more_friction
        for axis, settings in enumerate(self.settings + more_settings):
            kalman(
                self.rows.step,
                self.rows.age,
                self.mover,
                settings,
                friction,
                self.force[axis],
                self.anchor[axis],
                self.position[axis],
                columns[axis],
                predicted[axis],
                variance[axis],
                slopes[axis],
            )
        return self.position - predicted, variance * self.step_noise
