"""The state-space likelihood of a block of rows, for movers whose parameters are given.

The deviance (minus twice the log-likelihood) is the sum over steps of u' S^-1 u + log det(2 pi S),
where u is the error of the Kalman filter's prediction of a position and S is its covariance. Each
axis is filtered alone, with a random force of unit variance. The errors are then scaled by the
noise's size, and made independent by the noise's covariance between the axes.

The potential's force is split in two, so that the filter can solve the linear part exactly. Over a
step, the force at a position r is taken as

    force(anchor) - spring (r - anchor)

The *anchor* is the point of the step at which the force was worked out, and the *spring* is the
potential's mean curvature. In a quadratic well this is exact. The anchor and its force come in two
*views*. View 0 is foreseen from the earlier samples, and serves to predict the step. View 1 also
knows the step's end, and serves the filter's next state.

A *mover* is one set of parameters. An array called `mover` says which set each sample has. `Rows`
holds a block of samples, each with the step that ends at it. Its `columns` are (axis, view, sample,
strength): the force that each term would exert at a strength of 1. They may end in *extra* columns,
for which the movers have no strength. Those are the candidates in the search for a term's radius or
width: they exert no force, and only the predictions' derivatives by them are wanted.

Of the rows, `step` is each step's seconds, and `age` the number of samples since the last break, at
which the filter starts again. `drags` maps each `Drag`'s column to the share of each step that lies
inside it, and `push` is the column of `Propulsion`, or None. The movers' `Parameters` all have the
mover as their first axis: `noise` is the random force's (axis, axis) covariance, `tracker_noise` a
standard deviation for each axis, and `noise_factors` a factor for each drag. The `PilotModel` is a
simple fit without a potential, and its `step` is the mean time step.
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
        springs = np.tensordot(movers.strengths.mean(axis=0), curvature, 1)  # (axis, axis)
        coupling = abs(np.triu(self.frame.T @ springs @ self.frame, 1)).max()
        if coupling <= SKEW_SPRING * self.unit_spring(movers.mass.mean()):
            return self
        frame = np.linalg.eigh(springs).eigenvectors
        # The diagonal of frame' C frame, for each strength's curvature C.
        stiffness = np.einsum("kab,ai,bi->ki", curvature, frame, frame)
        return replace(self, frame=frame, stiffness=stiffness)

    def unit_spring(self, mass: Floats) -> Floats:
        """The stiffness that takes back about a whole displacement in one usual step.

        With a friction of 1, a force F moves a mover by about F step² / (mass + step) in a step.
        """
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
        whitener: (data's axis, frame's axis): the matrix that makes the errors independent and
            alike. It turns them back to the data's axes, and divides by the noise's shape's root.
        noise: (mover,): the size of the random force's variance.
        unit_spring: (mover,): see `Likelihood.unit_spring`.
        springs: (mover, axis): the stiffness that the mover's surface has on average.
        tracker_variance: (mover,): that of the position's error, as a mean over the axes.
        settings: (axis, mover, 4): the mass, memory, spring and tracker noise, as `kalman` takes.
        drags: For the column of each `Drag`, the share of each step that lies inside it.
        friction, step_noise: (sample,): the friction and the `noise` in each step, with the drags.
        columns: (axis, view, sample, strength): those of the rows, along the frame's axes.
        force: (axis, view, sample): the potential's whole force at the anchor.
        anchor: (axis, view, sample): the point at which that force was taken.
        position: (axis, sample): as recorded. It and the anchor are relative to the first sample.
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
        inverse_root = directions / np.sqrt(variances) @ directions.T
        self.whitener = inverse_root @ frame
        has_propulsion = self.rows.push is not None
        self.noise = size * self._propulsion_factor(size) if has_propulsion else size

        self.unit_spring = self.likelihood.unit_spring(movers.mass)
        stiffness = movers.strengths @ self.likelihood.stiffness
        self.springs = np.clip(stiffness, 0, STIFFEST * self.unit_spring[:, None])

        # The filter's random force has unit variance, whereas the real one has size * shape[a, a]
        # on axis a. So the tracker's variance is divided by both, to keep their ratio. In between
        # it is turned to the frame: variances of independent errors add by the squared cosines.
        on_data_axes = movers.tracker_noise**2 / shape.diagonal()  # (mover, axis)
        on_frame_axes = on_data_axes @ frame**2
        self.tracker_variance = on_frame_axes.mean(axis=1)
        relative_tracker = on_frame_axes.T / self.noise  # (axis, mover)
        settings = movers.mass, movers.force_memory, self.springs.T, relative_tracker
        self.settings = np.stack(np.broadcast_arrays(*settings), axis=-1).copy(order="C")

    def _propulsion_factor(self, noise: Floats) -> Floats:
        """For each mover, the factor by which `Propulsion` raises the variance of a step.

        Propulsion is the force p v / |v|, for its strength p (the push). A small sideways velocity
        w turns that force sideways by p w / |v|, which acts as a friction of -p / |v|. The filter
        knows only the full friction of 1, and so expects too little variance. Friction lowers a
        short step's variance by about exp(-friction step / mass), and the factor gives back the
        part that is cancelled, averaged over the axes: all but one of them lie across the heading.
        """
        push = self.movers.strengths[:, self.rows.push]  # `rows.push` is the index of its column
        mass = self.movers.mass
        share_across = 1 - 1 / len(self.likelihood.frame)
        # The mean speed is roughly p where the push dominates. Without one, the velocity on an axis
        # is normal of variance noise / (2 mass), so its mean size is sqrt(noise / (pi mass)).
        speed = np.sqrt(push**2 + noise / mass / np.pi)
        # The exponential holds only for short steps, so it is not followed beyond one mass.
        step_in_masses = np.minimum(self.likelihood.pilot.step / mass, 1.0)
        return np.exp(share_across * push / speed * step_in_masses)

    def _set_friction(self) -> None:
        """Work out each step's friction and noise, which differ inside the drags.

        A drag's factor on the noise keeps its strength from being estimated from how calm the mover
        is there: only slowing down counts.
        """
        movers = self.movers
        mover = self.mover
        count = len(self.likelihood.stiffness)  # of the strengths. An extra drag adds no friction
        self.drags = {column: share for column, share in self.rows.drags.items() if column < count}
        friction = np.ones(len(mover))
        self.step_noise = self.noise[mover]
        log_factors = np.log(movers.noise_factors.T)
        for log_factor, (column, inside) in zip(log_factors, self.drags.items(), strict=True):
            friction += inside * movers.strengths[mover, column]
            self.step_noise *= np.exp(inside * log_factor[mover])
        # With a mass, friction below zero speeds the mover up, though not e-fold within a step.
        # Without one, the speed is the force over the friction, which must then stay positive.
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
        strengths[:, list(self.drags)] = 0.0  # drags act through the friction instead
        columns = self.columns[..., : strengths.shape[1]]  # without the extra ones
        # For each axis d, view v and sample n, sum the columns k times that sample's strengths.
        self.force = np.einsum("dvnk,nk->dvn", columns, strengths[self.mover], order="C")
        position = rows.samples.runs.position
        origin = position[0]  # large coordinates, such as a map's, would lose digits in the filter
        # The columns were taken at the path's (axis, view, sample) points. With the spring tied
        # there, it adds nothing at those points, and only corrects the force for being elsewhere.
        self.anchor = np.tensordot(turn, rows.path.points - origin[:, None, None], 1)
        self.position = turn @ (position - origin).T

    def run(
        self,
        more_settings: Floats | float = 0.0,
        more_friction: Floats | float = 0.0,
        slopes: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The (axis, sample) errors of prediction, and their variances.

        Args:
            more_settings: A small change of `settings`, for a numerical derivative.
            more_friction: The same of `friction`.
            slopes: (axis, sample, column). If it is given, its first columns are filled with the
                predictions' derivatives by the strength of each of the rows' `columns`.
        """
        from workbench.langevin.fit.corrected._filter import kalman

        predicted, variance = np.empty((2, *self.position.shape))
        columns = self.columns
        if slopes is None:
            # The compiled filter always takes both arrays. With no columns, it skips that work.
            dims, samples = predicted.shape
            slopes = np.empty((dims, samples, 0))
            columns = np.empty((dims, 1, samples, 0))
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
