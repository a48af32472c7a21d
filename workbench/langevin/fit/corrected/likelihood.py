"""The state-space likelihood of a block of rows, and its quadratic approximation for each cell.

A cell's *values* are the potential's strengths, a factor on the noise inside each drag, and four
dynamics: the mass, the noise, the tracker's variance, and the square of the force's memory over the
mass. Factors, mass and noise are logarithms. A drag's factor keeps it from being estimated from how
calm the mover is there: only slowing down counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.rows import Rows
from workbench.langevin.fit.corrected.stand_in import step_variance
from workbench.langevin.fit.recording.samples import LEAD

MASS, NOISE, TRACKER, MEMORY = range(-4, 0)
NUDGE = 1e-4
PROBE = 0.1  # the memory that is tried where there is none, in steps
LONG_STEP = 0.02  # a spring that takes back less of a displacement in a step has no slope to add
STIFFEST = 6.0  # a spring that takes back more, in a usual step, cannot be told from a stiffer one
SKEW_SPRING = 0.01  # the share of a displacement that a spring may turn aside in a step
LEAST_FRICTION = 0.05


@dataclass(frozen=True)
class Likelihood:
    """What all cells share. Each axis of `frame` is filtered with a spring of its own."""

    inertial: bool
    smooth: bool  # whether the random force has a memory
    step: float  # the usual one
    axes: Floats  # the covariance of the random force, up to a factor
    tracker_shares: Floats | float  # factors on it for the tracker's, along each axis
    frame: Floats
    stiffness: Floats  # (strength, axis of the frame): the mean curvature at a strength of 1
    probing: bool = False  # whether to find what a memory would gain, though there is none

    @property
    def tracker_axes(self) -> Floats:
        return self.axes.diagonal() * self.tracker_shares

    def with_springs(self, curvature: Floats, typical: Floats, turn: bool = True) -> "Likelihood":
        """With each strength's (axis, axis) curvature, along the axes of the `typical` surface."""
        curvature, frame = np.nan_to_num(curvature + curvature.mT) / 2, self.frame
        springs = np.tensordot(typical[: len(curvature)], curvature, 1)
        skew = abs(np.triu(frame.T @ springs @ frame, 1)).max()
        mass = np.exp(typical[MASS]) * self.inertial
        if turn and skew * self.step**2 / (mass + self.step) > SKEW_SPRING:
            frame = np.linalg.eigh(springs)[1]
        stiffness = np.einsum("kab,ai,bi->ki", curvature, frame, frame)
        return replace(self, frame=frame, stiffness=stiffness)

    def errors(self, rows: Rows, values: Floats, cell: Ints) -> tuple[Floats, Floats]:
        """The errors of prediction (axis, sample), made standard, and each sample's deviance."""
        errors, variance = _Filter(self, rows, values, cell).run()
        white = self._whitener() @ (errors / np.sqrt(variance))
        deviance = (white**2 + np.log(2 * np.pi * variance)).sum(axis=0)
        return white, deviance + np.linalg.slogdet(self.axes)[1]

    def quadratic(
        self, rows: Rows, values: Floats, cell: Ints, springs_follow: bool = True
    ) -> tuple[Floats, Floats]:
        """For each cell, G such that its deviance near `values` is (-v, 1) G (-v, 1).

        It has Fisher's information, from the predictions and from their variances. The rows may
        have more columns than there are strengths; those come last among the strengths, as zeros.
        The sums of products of the standard errors along the axes are returned too.
        """
        from workbench.langevin.fit.mixed._kernels import add_products

        (dims, _, n, width), count = rows.columns.shape, len(self.stiffness)
        size = values.shape[1] + width - count  # columns; a spring for each axis and y follow
        run, slopes = _Filter(self, rows, values, cell), np.zeros((dims, n, size + dims + 1))
        errors, variance = run.run(slopes=slopes)

        # Only these change the variance: the drags, their factors, the dynamics and the springs.
        widening = np.array([*run.drags, *range(width, size + dims + 1)])
        spreads = np.zeros((dims, n, len(widening)))
        for column, (other, other_variance), change in run.nudged(size, springs_follow):
            moved, widened = (errors - other) / change, (other_variance / variance - 1) / change
            for axis in range(dims):
                own = column + axis * (column == size)
                slopes[axis, :, own] = moved[axis]
                spreads[axis, :, np.searchsorted(widening, own)] = widened[axis]
        for k, share in enumerate(run.drags.values()):
            spreads[:, :, len(run.drags) + k] = share
        # The filter takes the tracker's variance as a share of the noise.
        tracker, end = values[cell, TRACKER], -1 - dims
        slopes[:, :, end + NOISE] = -tracker * slopes[:, :, end + TRACKER]
        spreads[:, :, end + NOISE] = 1 - tracker * spreads[:, :, end + TRACKER]

        used, whitener = rows.age >= LEAD, self._whitener()
        weight = used / np.sqrt(variance)
        standard = errors * weight
        squares = standard * (whitener.T @ whitener @ standard)
        slopes[:, :, -1], spreads[:, :, -1] = errors, squares - 1
        sums, more = (np.zeros((len(values), k, k)) for k in (size + dims + 1, len(widening)))
        add_products(slopes, weight, whitener, cell, sums)
        add_products(spreads, np.tile(used * np.sqrt(0.5), (dims, 1)), np.eye(dims), cell, more)
        sums[:, widening[:, None], widening] += more
        deviance = (squares + np.log(2 * np.pi * variance)).sum(axis=0)
        sums[:, -1, -1] = np.bincount(cell, deviance * used, len(values))

        # The springs follow from the strengths, and the response is moved to the values' origin.
        chain = np.tile(
            np.delete(np.eye(size + dims + 1), range(size, size + dims), 1), (len(values), 1, 1)
        )
        chain[:, size:-1, :count] = self.stiffness.T * (run.springs > 0)[:, :, None]
        point = np.insert(values, [count] * (width - count), 0.0, axis=1)
        chain[:, :, -1] += np.einsum("cij,cj->ci", chain[:, :, :-1], point)
        along = self.frame @ standard
        return chain.mT @ sums @ chain, along @ along.T

    def _whitener(self) -> Floats:
        """From the axes of the frame to independent ones of unit variance."""
        sizes, directions = np.linalg.eigh(self.axes)
        return directions / np.sqrt(sizes) @ directions.T @ self.frame


class _Filter:
    """The Kalman filter of every axis of a block, at its cells' values."""

    def __init__(self, likelihood: Likelihood, rows: Rows, values: Floats, cell: Ints) -> None:
        self.likelihood, self.rows, self.values, self.cell = likelihood, rows, values, cell
        count, turn = len(likelihood.stiffness), likelihood.frame.T
        self.noise = np.exp(values[:, NOISE])
        self.mass = np.exp(values[:, MASS]) * likelihood.inertial
        if rows.push is not None:
            self.noise *= self._undamped(values[:, rows.push])
        self.memory = self.mass * np.sqrt(values[:, MEMORY]) * likelihood.smooth
        self.unit_spring = (self.mass + likelihood.step) / likelihood.step**2
        springs = values[:, :count] @ likelihood.stiffness
        self.springs = np.clip(springs, 0, STIFFEST * self.unit_spring[:, None])
        tracker = values[:, TRACKER] / self.noise
        self.shares = (turn**2 * likelihood.tracker_shares).sum(axis=1)
        each = zip(self.springs.T, self.shares, strict=True)
        self.parameters = np.array([[self.mass, self.memory, k, s * tracker] for k, s in each]).mT

        self.drags = {column: share for column, share in rows.drags.items() if column < count}
        forces, friction, self.scale = (
            values[:, :count].copy(),
            np.ones(len(cell)),
            self.noise[cell],
        )
        for factor, (column, share) in enumerate(self.drags.items(), start=count):
            friction += share * forces[cell, column]
            self.scale = self.scale * np.exp(share * values[cell, factor])
            forces[:, column] = 0.0
        # With a mass, friction below zero speeds the mover up, though not e-fold within a step.
        least = -self.mass[cell] / rows.step if likelihood.inertial else LEAST_FRICTION
        self.friction, self.columns = np.maximum(friction, least), rows.columns
        if not np.array_equal(turn, np.eye(len(turn))):
            self.columns = np.tensordot(turn, rows.columns, 1)
        self.force = np.einsum("dvnk,nk->dvn", self.columns[..., :count], forces[cell], order="C")
        self.anchor = np.tensordot(turn, rows.path.points - rows.centre[:, None, None], 1)
        self.position = turn @ (rows.samples.runs.position - rows.centre).T

    def _undamped(self, push: Floats) -> Floats:
        """How much more a step varies, as a push cancels the friction across the heading.

        A step's variance falls as exp(-friction step / mass), and the filter has all the friction.
        """
        across = 1 - 1 / len(self.likelihood.axes)
        cancelled = across * push / np.sqrt(push**2 + self.noise / self.mass / np.pi)
        return np.exp(cancelled * np.minimum(self.likelihood.step / self.mass, 1.0))

    def run(
        self,
        more: Floats | float = 0.0,
        braking: Floats | float = 0.0,
        slopes: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The errors of prediction and their variances, with `more` of the filter's parameters.

        `slopes` gets those of the predictions, by the rows' columns.
        """
        from workbench.langevin.fit.corrected._filter import kalman

        parameters, friction = np.ascontiguousarray(self.parameters + more), self.friction + braking
        predicted, variance = np.empty((2, *self.position.shape))
        none, steps = np.empty((*predicted.shape, 0)), (self.rows.step, self.rows.age, self.cell)
        columns, slopes = (none[:, None], none) if slopes is None else (self.columns, slopes)
        for a, own in enumerate(parameters):
            given = friction, self.force[a], self.anchor[a], self.position[a], columns[a]
            kalman(*steps, own, *given, predicted[a], variance[a], slopes[a])
        return self.position - predicted, variance * self.scale

    def nudged(
        self, size: int, springs_follow: bool
    ) -> Iterator[tuple[int, tuple[Floats, Floats], Floats | float]]:
        """For each of `size` columns that is no force: a run with a little more, and how much."""
        cell, (mass, memory, spring, tracker) = self.cell, np.eye(4)
        usual = step_variance(self.likelihood.step, self.mass, self.memory)
        more = NUDGE * (self.values[:, TRACKER] / self.noise + 1e-3 * usual)
        each = self.shares[:, None, None] * np.outer(more, tracker)
        yield size + TRACKER, self.run(each), (more * self.noise)[cell]
        if self.likelihood.inertial:
            yield size + MASS, self.run(NUDGE * self.parameters * (mass + memory)), np.log1p(NUDGE)
        if self.likelihood.smooth:
            change = ((1 + 5 * NUDGE) ** 2 - 1) * self.values[cell, MEMORY]
            yield size + MEMORY, self.run(5 * NUDGE * self.parameters * memory), change
        elif self.likelihood.probing:
            brief = np.minimum(PROBE * self.likelihood.step, self.mass / 10)
            yield size + MEMORY, self.run(np.outer(brief, memory)), (brief / self.mass)[cell] ** 2
        more = NUDGE * self.unit_spring
        for column, share in self.drags.items():
            change = (more * self.likelihood.step)[cell]
            yield column, self.run(braking=change * share), change
        if springs_follow and np.any(self.springs > LONG_STEP * self.unit_spring[:, None]):
            yield size, self.run(np.outer(more, spring)), more[cell]
