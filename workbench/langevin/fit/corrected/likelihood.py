"""The state-space likelihood of a block of rows, and its quadratic approximation for each mover.

Each axis is filtered alone, with a random force of unit variance. The errors are then scaled by the
noise's size, and made independent by its covariance between the axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.pilot import PilotModel, step_variance
from workbench.langevin.fit.corrected.rows import Rows
from workbench.langevin.fit.recording.samples import LEAD
from workbench.langevin.parameters import LEAST_FRICTION, Parameters

NUDGE = 1e-4  # the relative step of a numerical derivative
# These three are in units of the spring that takes back a whole displacement in one usual step.
SLACK_SPRING = 0.02  # a weaker one changes no variance to speak of, so its derivative is spared
STIFFEST = 6.0  # a stiffer one has forgotten the last sample, and cannot be told from this
SKEW_SPRING = 0.01  # if the springs couple the axes by more, the filter turns to the springs' own


@dataclass(frozen=True)
class Likelihood:
    """What the likelihood needs besides the movers' parameters.

    The potential's mean curvature is solved exactly, as a spring along each axis of `frame`. The
    rest of the force is averaged over the path that the `pilot` model expects.
    """

    pilot: PilotModel
    frame: Floats
    stiffness: Floats  # (strength, axis of the frame): the mean curvature at a strength of 1

    @staticmethod
    def of(pilot: PilotModel, curvature: Floats) -> "Likelihood":
        """With each strength's (axis, axis) curvature, along the data's own axes."""
        return Likelihood(pilot, np.eye(len(pilot.axes)), np.einsum("kaa->ka", curvature))

    def aligned(self, curvature: Floats, movers: Parameters) -> "Likelihood":
        """Along the principal axes of these movers' mean surface, if the frame is far from them."""
        springs = np.tensordot(movers.strengths.mean(axis=0), curvature, 1)
        skew = abs(np.triu(self.frame.T @ springs @ self.frame, 1)).max()
        if skew <= SKEW_SPRING * self.unit_spring(movers.mass.mean()):
            return self
        frame = np.linalg.eigh(springs)[1]
        stiffness = np.einsum("kab,ai,bi->ki", curvature, frame, frame)
        return replace(self, frame=frame, stiffness=stiffness)

    def unit_spring(self, mass: Floats) -> Floats:
        """The stiffness that takes back about a whole displacement in one usual step."""
        return (mass + self.pilot.step) / self.pilot.step**2

    def errors(self, rows: Rows, movers: Parameters, mover: Ints) -> tuple[Floats, Floats]:
        """The errors of prediction (axis, sample), made standard, and each sample's deviance."""
        kalman = _Filter(self, rows, movers, mover)
        errors, variance = kalman.run()
        white = kalman.whitener @ (errors / np.sqrt(variance))
        return white, (white**2 + np.log(2 * np.pi * variance)).sum(axis=0)

    def quadratic(self, rows: Rows, movers: Parameters, mover: Ints) -> tuple[Floats, Floats]:
        """Each mover's G, such that a move d of its values gives the deviance (-d, 1) G (-d, 1).

        This is Fisher scoring: G has the information from the predictions and from their variances.
        The values are those of `Columns`. Any columns that the rows have beyond the strengths
        follow these, at a strength of zero. The sums of products of the standard errors along the
        axes are returned too.
        """
        from workbench.langevin.fit.mixed._kernels import add_products

        kalman = _Filter(self, rows, movers, mover)
        at = kalman.at
        dims, samples = kalman.position.shape
        slopes = np.zeros((dims, samples, at.response + 1))  # of the predictions
        errors, variance = kalman.run(slopes=slopes)

        # The slopes of the variances' logarithms. A force has none, so only these columns are kept.
        widening = np.array([*kalman.drags, *range(at.factors, at.response + 1)])
        place = {column: k for k, column in enumerate(widening)}
        spreads = np.zeros((dims, samples, len(widening)))
        for columns, change, (nudged_errors, nudged_variance) in kalman.nudged():
            for axis, column in enumerate(np.broadcast_to(columns, dims)):
                slopes[axis, :, column] = (errors[axis] - nudged_errors[axis]) / change
                widened = nudged_variance[axis] / variance[axis] - 1
                spreads[axis, :, place[column]] = widened / change
        for column, inside in enumerate(kalman.drags.values(), start=at.factors):
            spreads[:, :, place[column]] = inside
        # More noise scales every variance, but for the tracker's part, whose share shrinks.
        tracker = kalman.tracker_variance[mover]
        slopes[:, :, at.noise] = -tracker * slopes[:, :, at.tracker]
        spreads[:, :, place[at.noise]] = 1 - tracker * spreads[:, :, place[at.tracker]]

        used = rows.age >= LEAD
        weight = used / np.sqrt(variance)
        standard = errors * weight
        squares = standard * (kalman.whitener.T @ kalman.whitener @ standard)
        slopes[:, :, at.response] = errors
        spreads[:, :, place[at.response]] = squares - 1
        count = len(movers.mass)
        sums = np.zeros((count, at.response + 1, at.response + 1))
        add_products(slopes, weight, kalman.whitener, mover, sums)
        from_variances = np.zeros((count, len(widening), len(widening)))
        half_weight = np.tile(used * np.sqrt(0.5), (dims, 1))
        add_products(spreads, half_weight, np.eye(dims), mover, from_variances)
        sums[:, widening[:, None], widening] += from_variances
        deviance = (squares + np.log(2 * np.pi * variance)).sum(axis=0)
        sums[:, -1, -1] = np.bincount(mover, deviance * used, count)

        # The springs follow from the strengths, by the chain rule.
        chain = np.tile(np.delete(np.eye(at.response + 1), at.springs, axis=1), (count, 1, 1))
        taut = kalman.springs[:, :, None] > 0
        chain[:, at.springs, : len(self.stiffness)] = self.stiffness.T * taut
        along = self.frame @ standard
        return chain.mT @ sums @ chain, along @ along.T


class _Positions(NamedTuple):
    """Where each derivative lies, after those by the rows' columns."""

    factors: int  # the first
    mass: int
    noise: int
    tracker: int
    memory: int
    springs: list[int]
    response: int


class _Filter:
    """The Kalman filter of every axis of a block. `mover` says whose parameters each row has."""

    def __init__(self, likelihood: Likelihood, rows: Rows, movers: Parameters, mover: Ints) -> None:
        self.likelihood = likelihood
        self.rows = rows
        self.movers = movers
        self.mover = mover
        dims, _, _, width = rows.columns.shape
        count = len(likelihood.stiffness)
        first = width + movers.noise_factors.shape[1]
        mass, noise, tracker, memory, *springs, response = range(first, first + 5 + dims)
        self.at = _Positions(width, mass, noise, tracker, memory, springs, response)

        size = np.exp(np.linalg.slogdet(movers.noise)[1] / dims)
        axes = movers.noise[0] / size[0]
        variances, directions = np.linalg.eigh(axes)
        self.whitener = directions / np.sqrt(variances) @ directions.T @ likelihood.frame
        self.noise = size if rows.push is None else size * self._undamped(size)

        turn = likelihood.frame.T
        self.unit_spring = likelihood.unit_spring(movers.mass)
        stiffness = movers.strengths @ likelihood.stiffness
        self.springs = np.clip(stiffness, 0, STIFFEST * self.unit_spring[:, None])
        trackers = movers.tracker_noise**2 / axes.diagonal() @ turn.T**2
        self.tracker_variance = trackers.mean(axis=1)
        self.settings = np.zeros((dims, len(size), 4))  # as `kalman` takes them
        self.settings[:, :, 0] = movers.mass
        self.settings[:, :, 1] = movers.force_memory
        self.settings[:, :, 2] = self.springs.T
        self.settings[:, :, 3] = trackers.T / self.noise

        # A drag is friction within the step, and no force. Its factor on the noise keeps it from
        # being estimated from how calm the mover is there: only slowing down counts.
        self.drags = {column: inside for column, inside in rows.drags.items() if column < count}
        forces = movers.strengths.copy()
        friction = np.ones(len(mover))
        self.scale = self.noise[mover]
        for factor, (column, inside) in zip(
            movers.noise_factors.T, self.drags.items(), strict=True
        ):
            friction += inside * forces[mover, column]
            self.scale *= np.exp(inside * np.log(factor)[mover])
            forces[:, column] = 0.0
        # With a mass, friction below zero speeds the mover up, though not e-fold within a step.
        least = -movers.mass[mover] / rows.step if movers.mass.any() else LEAST_FRICTION
        self.friction = np.maximum(friction, least)

        self.columns = rows.columns
        if not np.array_equal(turn, np.eye(dims)):
            self.columns = np.tensordot(turn, rows.columns, 1)
        self.force = np.einsum("dvnk,nk->dvn", self.columns[..., :count], forces[mover], order="C")
        origin = rows.samples.runs.position[0]  # a near one keeps the digits of map coordinates
        self.anchor = np.tensordot(turn, rows.path.points - origin[:, None, None], 1)
        self.position = turn @ (rows.samples.runs.position - origin).T

    def _undamped(self, noise: Floats) -> Floats:
        """How much more a step varies, as `Propulsion` cancels the friction across the heading.

        A step's variance falls as exp(-friction step / mass), and the filter has all the friction.
        """
        push = self.movers.strengths[:, self.rows.push]
        mass = self.movers.mass
        across = 1 - 1 / len(self.likelihood.frame)
        speed = np.sqrt(push**2 + noise / mass / np.pi)  # about the mean one
        return np.exp(across * push / speed * np.minimum(self.likelihood.pilot.step / mass, 1.0))

    def run(
        self,
        more: Floats | float = 0.0,
        braking: Floats | float = 0.0,
        slopes: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The errors of prediction and their variances, with `more` settings and more friction.

        `slopes` gets those of the predictions, by the rows' columns.
        """
        from workbench.langevin.fit.corrected._filter import kalman

        predicted, variance = np.empty((2, *self.position.shape))
        columns = self.columns
        if slopes is None:
            slopes = np.empty((*predicted.shape, 0))
            columns = slopes[:, None]
        friction = self.friction + braking
        for axis, settings in enumerate(self.settings + more):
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
        return self.position - predicted, variance * self.scale

    def nudged(self) -> Iterator[tuple[int | list[int], Floats | float, tuple[Floats, Floats]]]:
        """For each value that is no force: its column, a small change, and a run with that."""
        movers = self.movers
        pilot = self.likelihood.pilot
        mass, memory, spring, tracker = np.eye(4)  # each picks its own of the settings

        one_step = step_variance(pilot.step, movers.mass, movers.force_memory)
        more = NUDGE * (self.tracker_variance / self.noise + 1e-3 * one_step)
        shares = (self.likelihood.frame.T**2 * pilot.tracker_shares).sum(axis=1)
        run = self.run(np.multiply.outer(np.outer(shares, more), tracker))
        yield self.at.tracker, (more * self.noise)[self.mover], run

        if movers.mass.any():  # the memory is a share of the mass, and grows with it
            yield self.at.mass, np.log1p(NUDGE), self.run(NUDGE * self.settings * (mass + memory))
        if movers.force_memory.any():
            change = ((1 + 5 * NUDGE) ** 2 - 1) * (movers.force_memory / movers.mass) ** 2
            yield self.at.memory, change[self.mover], self.run(5 * NUDGE * self.settings * memory)

        more = NUDGE * self.unit_spring
        for column, inside in self.drags.items():
            change = more[self.mover] * pilot.step
            yield column, change, self.run(braking=change * inside)
        # Added columns have no springs, so the strengths that they are set against get none here.
        plain = self.at.factors == len(self.likelihood.stiffness)
        if plain and np.any(self.springs > SLACK_SPRING * self.unit_spring[:, None]):
            yield self.at.springs, more[self.mover], self.run(np.outer(more, spring))
