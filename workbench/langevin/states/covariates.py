"""What the chance of switching state depends on: nearby features, history, time and group.

Covariates are rounded finely, so that a study's rows fall into few situations and the transitions
are worked out once for each.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.wording import number
from workbench.langevin.terms import Layouts, Place
from workbench.trajectories.dataset import text

# The log odds are piecewise linear in log distance, with bends at these doublings of the radius,
# and may jump at the radius itself, as a well's force does.
BENDS = (2, 1, 0, -1)
GRADES = 8  # distances are told apart to an eighth of a doubling
MOMENTS = 40  # and times to this many parts of the trial


class Visits:
    """For each kind, the feature that each mover is at, and those that it has visited."""

    def __init__(self, kinds: Collection[str], movers: int, layouts: Layouts) -> None:
        self.current = np.full((len(kinds), movers), -1)
        self.seen = [np.zeros((movers, layouts.index(kind).most), dtype=bool) for kind in kinds]


@dataclass(frozen=True)
class Covariates:
    """The transitions' covariates.

    A situation is a row of whole numbers: for each kind its grade of distance, for each kind
    whether the nearest such feature was visited before, the moment, and the level of `by`.
    """

    radii: dict[str, float]
    visited: bool = False
    midtime: float | None = None  # time t counts as t / (t + midtime); None if it does not count
    by: str | None = None
    levels: tuple[object, ...] = ("",)

    @property
    def names(self) -> list[str]:
        names = ["baseline"]
        for kind, radius in self.radii.items():
            bends = [number(radius * 2.0**bend) for bend in BENDS]
            names += [f"{kind} from {far} to {near}" for far, near in pairwise(bends)]
        names += [f"{kind} within {number(radius)}" for kind, radius in self.radii.items()]
        names += [f"{kind} visited" for kind in self.radii if self.visited]
        names += ["time"] * (self.midtime is not None)
        return names + [f"{self.by} {text(level)}" for level in self.levels[1:]]

    def situations_at(self, place: Place, mover: Ints, level: Ints, visits: Visits) -> Ints:
        """The situation at each point. Each mover's points come in order, and add to its visits."""
        from workbench.langevin.states._kernels import revisits

        distance = np.empty((len(self.radii), len(mover)))
        known = np.zeros(distance.shape, dtype=bool)
        for k, (kind, radius) in enumerate(self.radii.items()):
            reach = np.inf if self.visited else radius * 2.0 ** BENDS[0]
            distance[k], feature = place.nearest(kind, reach)
            if self.visited:
                past = visits.current[k], visits.seen[k]
                known[k] = revisits(mover, feature, distance[k] / radius, *past)
        return self.situations(distance.T, known.T, np.broadcast_to(place.time, len(mover)), level)

    def situations(self, distance: Floats, known: Bools, time: Floats, level: Ints) -> Ints:
        """The situation of each row; `distance` and `known` have a column for each kind."""
        radii = np.array(list(self.radii.values()))
        doublings = np.log2(np.clip(distance / radii, 2.0 ** BENDS[-1], 2.0 ** BENDS[0]))
        progress = 0 * time if self.midtime is None else time / (time + self.midtime)
        grades = np.ceil(GRADES * doublings - 1e-9)  # 0 or less is within the radius
        columns = [grades, known & self.visited, MOMENTS * progress, level]
        return np.rint(np.column_stack(columns)).astype(np.int64)

    def matrix(self, situations: Ints) -> Floats:
        """A column for each of `names`."""
        grades, known, moment, level = self.parts(situations)
        ramps = np.clip(np.array(BENDS[:-1]) - grades[:, :, None] / GRADES, 0.0, 1.0)
        columns = [np.ones(len(situations)), ramps.reshape(len(situations), -1), grades <= 0]
        columns += [known] * self.visited + [moment / MOMENTS] * (self.midtime is not None)
        return np.column_stack([*columns, level[:, None] == np.arange(1, len(self.levels))])

    def parts(self, situations: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """The grades of distance, the visits, the moment and the level."""
        grades, known = np.split(situations[:, :-2], 2, axis=1)
        return grades, known, situations[:, -2], situations[:, -1]


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """For each row its index among the distinct rows, and those. Hashing keeps the time linear."""
    index = pd.DataFrame(rows).groupby(list(range(rows.shape[1])), sort=False).ngroup().to_numpy()
    found = np.empty((index.max() + 1, rows.shape[1]), dtype=np.int64)
    found[index] = rows
    return index, found
