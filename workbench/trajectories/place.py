"""Points among stimulus features: which features are near each, and in which direction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.features import Feature, Layouts


class Pairs(NamedTuple):
    """Points with a feature near them, in order. Features are numbered within each stimulus."""

    point: Ints
    feature: Ints
    offset: Floats  # from the feature's nearest part; zero inside a region, unless it is a wall
    squared: Floats  # the offset's length, squared
    past: Ints  # 1 where the point is on the wrong side of a wall


@dataclass
class Place:
    """Points, with the features among which they lie and the time and velocity of each visit.

    The features are one stimulus's, or the `Layouts` of all with each point's code as `stimulus`.
    """

    points: Floats
    features: Sequence[Feature] | Layouts = ()
    time: Floats | float = 0.0
    stimulus: Ints | int = 0
    velocity: Floats | None = None
    layouts: Layouts = field(init=False, repr=False)

    def __post_init__(self) -> None:
        given = self.features
        self.layouts = given if isinstance(given, Layouts) else Layouts({"": list(given)})

    def take(self, rows: Ints) -> "Place":
        """Some of the points, without their velocities."""
        time = np.asarray(self.time)[rows] if np.ndim(self.time) else self.time
        stimulus = np.asarray(self.stimulus)[rows] if np.ndim(self.stimulus) else self.stimulus
        return Place(self.points[rows], self.layouts, time, stimulus)

    def near(
        self, kind: str, reach: float = np.inf, wall: int = 0, nearest: bool = False
    ) -> Iterator[Pairs]:
        """Each point with each feature of a kind within reach, or the `nearest`, some at a time.

        As a `wall` of 1 regions keep points inside, and as one of -1 outside.
        """
        from workbench.trajectories._geometry import PAIRS, find_pairs

        index = self.layouts.index(kind, wall)
        axes = np.ascontiguousarray(self.points.T, float)
        dims, total = axes.shape
        time = np.array(self.time, float, ndmin=1)
        stimulus = np.array(self.stimulus, np.int64, ndmin=1)
        pairs_a_point = 1 if nearest else index.most
        start = 0
        while start < total and index.most:
            room = min((total - start) * pairs_a_point, PAIRS) + index.most
            found = np.empty((3, room), np.int64)
            vectors = np.empty((4, room))
            start, count = find_pairs(
                axes, time, stimulus, start, float(reach), wall, nearest, *index, found, vectors
            )
            point, feature, past = found[:, :count]
            yield Pairs(point, feature, vectors[:dims, :count].T, vectors[3, :count], past)

    def nearest(self, kind: str, reach: float = np.inf) -> tuple[Floats, Ints]:
        """The distance to the nearest feature of a kind, and its number, or else inf and -1."""
        distance = np.full(len(self.points), np.inf)
        feature = np.full(len(self.points), -1)
        for pairs in self.near(kind, reach, nearest=True):
            distance[pairs.point] = np.sqrt(pairs.squared)
            feature[pairs.point] = pairs.feature
        return distance, feature

    def distance(self, kind: str, reach: float = np.inf) -> Floats:
        """How far each point is from the nearest feature of a kind; inf if none is within reach."""
        return self.nearest(kind, reach)[0]

    def within(self, kind: str, reach: float) -> Bools:
        """Whether each point has a feature of a kind within reach."""
        flags = np.zeros(len(self.points), dtype=bool)
        for pairs in self.near(kind, reach, nearest=True):
            flags[pairs.point] = True
        return flags
