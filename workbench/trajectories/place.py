"""Points among stimulus features: which features are near each, and in which direction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.features import Feature


class Layouts:
    """The features of every stimulus, as `layouts` gives them, indexed by kind on first use."""

    def __init__(self, layouts: Mapping[str, Sequence[Feature]]) -> None:
        common = layouts[""]
        own = {name: fs[: len(fs) - len(common)] for name, fs in layouts.items() if name}
        self._names, self._groups = list(own), [common, *own.values()]
        self._cache: dict[tuple[str, int], Any] = {}

    def codes(self, stimuli: Any) -> Ints:
        """The number of each stimulus; 0 if it has only the features that all share."""
        return pd.Index(self._names, dtype=object).get_indexer(stimuli) + 1

    def index(self, kind: str, wall: int = 0) -> Any:
        """The kind's spatial index. In that for a `wall`, closed lines are regions."""
        if (kind, wall) not in self._cache:
            from workbench.trajectories._geometry import build_index

            own = ([f for f in group if f.kind == kind] for group in self._groups)
            groups = [list(map(enclosed, group)) if wall else group for group in own]
            self._cache[kind, wall] = build_index(groups, everywhere=wall > 0)
        return self._cache[kind, wall]


class Pairs(NamedTuple):
    """Points with a feature near them, in order. Features are numbered within each stimulus."""

    point: Ints
    feature: Ints
    offset: Floats  # from the feature's nearest part; zero inside a region, unless it is a wall
    squared: Floats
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
        self.layouts = given if isinstance(given, Layouts) else Layouts({"": given})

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
        from workbench.trajectories._geometry import find_pairs

        index, start = self.layouts.index(kind, wall), 0
        axes = np.ascontiguousarray(self.points.T, float)
        visits = (
            axes,
            np.array(self.time, float, ndmin=1),
            np.array(self.stimulus, np.int64, ndmin=1),
        )
        while start < len(self.points) and index.most:
            start, found, vectors = find_pairs(*visits, start, float(reach), wall, nearest, *index)
            yield Pairs(found[0], found[1], vectors[: self.points.shape[1]].T, vectors[3], found[2])

    def nearest(self, kind: str, reach: float = np.inf) -> tuple[Floats, Ints]:
        """The distance to the nearest feature of a kind, and its number, or else inf and -1."""
        distance, feature = np.full(len(self.points), np.inf), np.full(len(self.points), -1)
        for pairs in self.near(kind, reach, nearest=True):
            distance[pairs.point], feature[pairs.point] = np.sqrt(pairs.squared), pairs.feature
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


def enclosed(feature: Feature) -> Feature:
    """A closed line as the region within it, and any other feature as it is."""
    if feature.shape is None or feature.shape.area > 0:
        return feature
    region = shapely.build_area(feature.shape)
    return feature if region.is_empty else replace(feature, shape=region)
