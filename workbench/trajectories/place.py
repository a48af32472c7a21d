"""Points among stimulus features: which features are near each, and in which direction.

Terms of a potential, the simulator, the preference and the measures all ask a `Place`. A feature's
*kind* is its name in the table of features, such as "target". `_geometry` does the search.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.features import Feature, Layouts


class Pairs(NamedTuple):
    """Pairs of a point and a feature near it, in the order of the points."""

    point: Ints  # the point's index
    feature: Ints  # the feature's number among those of its kind on the point's stimulus
    offset: Floats  # (pair, axis), from the feature's nearest part; 0 in a region, unless a wall
    squared: Floats  # the offset's length, squared
    past: Ints  # 1 where the point is on the wrong side of a wall


@dataclass
class Place:
    """Points, with the features among which they lie and the time and velocity of each visit.

    The features are one stimulus's, or the `Layouts` of all with each point's code as `stimulus`.
    """

    points: Floats  # (point, axis)
    features: Sequence[Feature] | Layouts = ()
    time: Floats | float = 0.0  # seconds, which say where moving features are
    stimulus: Ints | int = 0
    velocity: Floats | None = None  # (point, axis)
    layouts: Layouts = field(init=False, repr=False)

    def __post_init__(self) -> None:
        given = self.features
        self.layouts = given if isinstance(given, Layouts) else Layouts({"": list(given)})

    def take(self, rows: Ints) -> "Place":
        """Some of the points, without their velocities."""
        time = np.take(self.time, rows) if np.ndim(self.time) else self.time
        stimulus = np.take(self.stimulus, rows) if np.ndim(self.stimulus) else self.stimulus
        # `take` is far quicker than indexing, if it runs along the axis that is contiguous.
        by_axis = self.points.flags.f_contiguous
        points = self.points.T.take(rows, axis=1).T if by_axis else self.points.take(rows, axis=0)
        return Place(points, self.layouts, time, stimulus)

    def near(
        self, kind: str, reach: float = np.inf, wall: int = 0, nearest: bool = False
    ) -> Iterator[Pairs]:
        """Pair each point with every feature of a kind within reach, or only with the `nearest`.

        The pairs come in batches, so that memory stays bounded.

        With a `wall` of 1, regions keep points inside, and with -1 outside. A point on the wrong
        side is then paired however far it is, and offsets are from the region's edge.
        """
        # The simulator calls this at every step, so each NumPy call here counts.
        from workbench.trajectories._geometry import PAIRS, find_pairs, worth_searching

        index = self.layouts.index(kind, wall)
        # The index's arrays are only passed on. `most` is the most features that one point meets.
        groups, features, tracks, nodes, most, _ = index
        axes = np.ascontiguousarray(self.points.T, float)
        time = np.array(self.time, float, ndmin=1)
        stimulus = np.array(self.stimulus, np.int64, ndmin=1)
        reach = float(reach)
        rows = worth_searching(index, axes, stimulus, reach)
        while rows.size and most:  # `rows` are the points that are still to be searched
            # `find_pairs` fills a column of both buffers for each pair, in the rows that are named
            # below. It stops when under `most` columns are left, so it gets that many to spare.
            room = min(rows.size * (1 if nearest else most), PAIRS) + most
            found = np.empty((3, room), np.int64)
            vectors = np.empty((4, room))
            search = rows, axes, time, stimulus, reach, wall, nearest
            searched, count = find_pairs(
                *search, groups, features, tracks, nodes, most, found, vectors
            )
            rows = rows[searched:]
            yield Pairs(
                point=found[0, :count],
                feature=found[1, :count],
                offset=vectors[: len(axes), :count].T,
                squared=vectors[3, :count],
                past=found[2, :count],
            )

    def nearest(self, kind: str, reach: float = np.inf) -> tuple[Floats, Ints]:
        """The distance to the nearest feature of a kind, and its number, or else inf and -1."""
        distance = np.full(len(self.points), np.inf)
        feature = np.full(distance.shape, -1)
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
