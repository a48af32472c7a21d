"""The rows of the corrected fit: each step, with the force of every term along it.

The force is linear in the terms' strengths, so each strength has a *column*: the force that it
would exert at a strength of 1. A step's force acts along a path that was not recorded. So it is
taken along the `ExpectedPath`, in two *views*: as the earlier samples foresee that path, and in
hindsight, once the step's end is known. Where a step is long against a term's size, the force is
averaged over a few points (*nodes*) at which the mover may have been.

For each step and view, the path gives the centre of where the force acts (`points`), the move that
the velocity there would make in the step (`travel`), the share of that move along which the force
acts (`length`), and the standard deviation of the centre (`spread`). A feature's term has a `size`,
its radius or width, and a `reach`, beyond which it is not felt.

The path's `points` and `travel` are (axis, view, sample), and its `length` and `spread` are (view,
sample). Its `end_spread` is the standard deviation of each step's foreseen end. All come from the
`PilotModel`, a simple fit that knows no potential.

`Samples.runs` holds *stretches* (series of samples without a break) end to end. A `Place` is some
(point, axis) positions, each with its time and its trial's features, and `take` selects among them.
A term's `forces` at a place are (point, axis, strength). `potential.slices` pairs each term with
the slice of its strengths among all of them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit.corrected.expected_path import ExpectedPath, expected_path
from workbench.langevin.fit.corrected.pilot import PilotModel
from workbench.langevin.fit.recording.samples import Samples
from workbench.langevin.terms import (
    Drag,
    FeatureTerm,
    Place,
    Potential,
    Propulsion,
    Term,
    VelocityTerm,
)

SHORT_STEP = 0.25  # a term is not averaged along steps under this share of its size
SURFACE_SIZE = 0.5  # the general surface's size, as a share of the data's extent
# In the plane, v / |v| averages to about mean / sqrt(mean^2 + this times the variance).
HEADING_VARIANCE = 8 / np.pi
VARIANCE_LEFT = [[1.0], [0.1]]  # of a step's travel, as foreseen and once its end is known
VIEWS = 0, 1  # as foreseen, and in hindsight; see `ExpectedPath`


@dataclass(frozen=True)
class Rows:
    """A block of samples, each with the step that ends at it."""

    samples: Samples
    path: ExpectedPath
    extent: float  # the size of the whole study's data
    columns: Floats  # (axis, view, sample, strength)
    drags: dict[int, Floats]  # for each column of a `Drag`, the share of the step that feels it
    push: int | None = None  # the column of `Propulsion`

    @cached_property
    def age(self) -> Ints:
        """How many samples precede each in its stretch."""
        return self.samples.runs.ages()

    @cached_property
    def step(self) -> Floats:
        """Each step's seconds. A stretch's first sample has no step, and gets a harmless 1."""
        return np.nan_to_num(self.samples.runs.steps(), nan=1.0)

    @cached_property
    def velocity(self) -> Floats:
        """(axis, view, sample): that along the expected path."""
        return self.path.travel / self.step

    @cached_property
    def trial(self) -> Ints:
        return self.samples.runs.sample_trials()

    @cached_property
    def place(self) -> Place:
        """Where the force is foreseen to act in each step."""
        place = self.samples.place(self.path.points[:, 0].T)
        return replace(place, time=self.samples.runs.time - self.step / 2)

    def adding(self, terms: Iterable[Term]) -> "Rows":
        """The rows with the columns of more terms."""
        potential = Potential(tuple(terms))
        dims, _, n, width = self.columns.shape
        drags = dict(self.drags)
        push = self.push
        columns = np.empty((dims, 2, n, width + len(potential.names(dims))))
        columns[..., :width] = self.columns
        # A window on the new columns as (strength, axis, view, sample), through which they are set.
        added = np.moveaxis(columns[..., width:], -1, 0)
        for term, span in potential.slices(dims):
            views = self._views(term)
            if isinstance(term, Drag):  # its force is against the velocity, where it acts
                # The foreseen share of the step inside it serves both views.
                drags[width + span.start] = views[0]
                views = [-views[0] * self.velocity[None, :, view] for view in VIEWS]
            elif isinstance(term, Propulsion):
                push = width + span.start
            for view, felt in enumerate(views):
                added[span, :, view] = felt
        return replace(self, columns=columns, drags=drags, push=push)

    def _views(self, term: Term) -> list[Floats]:
        """`felt_at` for each step, as foreseen and in hindsight."""
        if isinstance(term, Propulsion):
            # Its force is the heading v / |v|. The velocity is not known exactly, so the heading's
            # expectation is taken, which is shorter than 1 where the direction is in doubt.
            travel = self.path.travel
            variance = HEADING_VARIANCE * self.path.end_spread**2 * VARIANCE_LEFT
            heading = travel / np.sqrt((travel**2).sum(axis=0) + variance + 1e-300)
            return [heading[None, :, view] for view in VIEWS]
        if isinstance(term, VelocityTerm):
            each = (replace(self.place, velocity=self.velocity[:, view].T) for view in VIEWS)
            return [felt_at(term, place) for place in each]
        return [self._averaged(term, view) for view in VIEWS]

    def _averaged(self, term: Term, view: int) -> Floats:
        """`felt_at` each step's expected point, or its mean over nodes if the step is long."""
        path = self.path
        place = replace(self.place, points=path.points[:, view].T)
        felt = felt_at(term, place)
        travel = path.travel[:, 0] * path.length[view]  # both views use the foreseen travel
        spread = path.spread[view]
        # How far from its point the mover may be: half the travel, and two standard deviations.
        radius = np.sqrt((travel**2).sum(axis=0)) / 2 + 2 * spread
        within = np.inf
        size = SURFACE_SIZE * self.extent
        if isinstance(term, FeatureTerm):
            size = min(size, term.size)
            within = term.reach
        rows = np.flatnonzero(radius > SHORT_STEP * size)
        if len(rows) and np.isfinite(within):  # only the steps that may come within its reach
            near = within + radius[rows]
            rows = rows[place.take(rows).distance(term.kind, near.max()) < near]  # type: ignore[attr-defined]
        if not len(rows):
            return felt

        # The nodes are (axis, node, step), and then one list of points, node by node.
        along, aside = _nodes(len(travel))
        points = travel[:, None, rows] * along[:, None] + spread[rows] * aside[:, :, None]
        points = (points + path.points[:, view][:, None, rows]).reshape(len(travel), -1).T
        nodes = felt_at(term, replace(place.take(np.tile(rows, len(along))), points=points))
        mean = nodes.reshape(*nodes.shape[:-1], len(along), -1).mean(axis=-2)
        # A step that may go anywhere hardly feels a narrow term, whatever a few nodes meet. So the
        # mean fades smoothly, to a half where the spread equals the term's reach.
        felt[..., rows] = mean / (1 + (spread[rows] / within) ** 4)
        return felt

    def curvatures(self, potential: Potential, every: int, nudge: float) -> tuple[Floats, float]:
        """Each column's (axis, axis) stiffness summed over time, and that time in seconds.

        The stiffness is the fall of the force with the position, by central differences over a
        `nudge` either way. Only one step in `every` is used, counted from each stretch's middle.
        """
        dims, _, _, width = self.columns.shape
        lengths = self.samples.runs.lengths
        from_middle = self.age - np.repeat(lengths // 2, lengths)
        rows = np.flatnonzero(from_middle % every == 0)
        place = self.place.take(rows)
        seconds = self.step[rows] * (self.age[rows] > 0)
        sums = np.zeros((width, dims, dims))
        for axis, shift in enumerate(nudge * np.eye(dims)):
            behind = replace(place, points=place.points - shift)
            ahead = replace(place, points=place.points + shift)
            for term, span in potential.slices(dims):
                sums[span, axis] = (term.forces(behind) - term.forces(ahead)).T @ seconds
        return sums / (2 * nudge), seconds.sum()


def make_rows(potential: Potential, pilot: PilotModel, extent: float, block: Samples) -> Rows:
    """A block's rows, with a column for each of the potential's strengths."""
    n, dims = block.runs.position.shape
    path = expected_path(pilot, block.runs)
    rows = Rows(block, path, extent, np.empty((dims, 2, n, 0)), {})
    return rows.adding(potential)


def felt_at(term: Term, place: Place) -> Floats:
    """A term's (strength, axis, point) force; for a drag, 1 at the points where it acts."""
    return term.acts(place) if isinstance(term, Drag) else term.forces(place).T


def _nodes(dims: int) -> tuple[Floats, Floats]:
    """The nodes of a step: how far along it each lies, and its (axis, node) offset from the path.

    The distances along it are even shares of the step, from its middle. The offsets have unit
    variance on each axis. Each share has a node on either side, so that mirrored data give the same
    mean. In the plane there are eight: at -3/8, -1/8, 1/8 and 3/8 of the step, and there ±sqrt(2)
    along x, y, y and x in turn.
    """
    aside = np.hstack([np.eye(dims), np.eye(dims)[:, ::-1]]) * np.sqrt(dims)
    along = (np.arange(2 * dims) + 0.5) / (2 * dims) - 0.5
    return np.tile(along, 2), np.hstack([aside, -aside])
