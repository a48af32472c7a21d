"""How much of each spell is spent near a kind of feature, and near its placebos.

A *placebo* is the layout of that kind moved elsewhere, and a *zone* the area within a radius of its
features. The real layout is measured at every sample, and the placebos only at the *moments*, of
which each spell has the same number.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.preferences.spells import Moments, Spells
from workbench.trajectories.arena import EVEN_POINTS
from workbench.trajectories.place import Place
from workbench.trajectories.placebos import Placebos

ARENA_POINTS = 2048  # even points by which the area of each placebo's zone is measured
# A count of few such points is mostly noise. It is shrunk towards the real zone's, as if both had
# so many more.
PRIOR_POINTS = 10
AREA_POINTS = 400  # even points that the real zone should hold, for its area to be known to 3%
MOST_COPIES = 64  # of the arena's points, that a tiny zone may take to get them


class Habits(NamedTuple):
    """For each spell, and for each of its seconds: what happens in the zone around a kind."""

    time: Floats
    entries: Floats
    path: Floats


@dataclass(frozen=True)
class Nearness:
    """A study against one kind of feature, within each of several radii.

    A sample's ring is the number of the first radius that it lies within, or else their count.
    """

    kind: str
    radii: Floats
    spells: Spells
    moments: Moments
    placebos: Placebos
    ring: Ints  # for each sample
    placebo_ring: np.ndarray  # (placebo, moment)

    @classmethod
    def of(
        cls,
        kind: str,
        radii: Floats,
        spells: Spells,
        moments: Moments,
        placebos: Placebos,
        stimulus: Ints,
    ) -> "Nearness":
        """Measure the distances, for trials with these codes of a `stimulus`."""
        runs = spells.runs
        real = Place(runs.position, placebos.layouts, runs.time, stimulus[spells.trial])
        points = runs.position[moments.sample]
        time = runs.time[moments.sample]
        trial = spells.trial[moments.sample]
        placebo_ring = _placebo_rings(placebos, kind, radii, points, time, trial)
        return cls(kind, radii, spells, moments, placebos, _rings(real, kind, radii), placebo_ring)

    def shares(self) -> Floats:
        """(spell, radius): the share of the time that is spent within the radius."""
        spells = self.spells
        seconds = self._within(spells.spell, len(spells.table), self.ring, spells.seconds)
        return seconds / spells.table.seconds.to_numpy()[:, None]

    def placebo_shares(self) -> Floats:
        """(spell, radius): the same for the average placebo."""
        spell = self.moments.spell
        counts = np.zeros((len(self.spells.table), len(self.radii)))
        for ring in self.placebo_ring:
            counts += self._within(spell, len(counts), ring)
        return counts / (self.moments.each * len(self.placebos))

    def layout_shares(self, level: Ints, weight: Floats) -> Floats:
        """(layout, level, radius): the share for the real layout and then for each placebo.

        Each spell adds to its `level` with its `weight`. All layouts meet the same moments.
        """
        spell = self.moments.spell
        rings = [self.ring[self.moments.sample], *self.placebo_ring]
        count = level.max() + 1
        level = level[spell]
        weight = weight[spell] / self.moments.each
        return np.array([self._within(level, count, ring, weight) for ring in rings])

    def areas(self, stimulus: Ints) -> Floats:
        """(layout, radius): the share of the arena in the real zone, and then in each placebo's.

        A zone that is moved may leave the arena in part, and the real one may lie at its edge.
        """
        placebos = self.placebos
        arena = placebos.arena
        rng = np.random.default_rng(0)  # an area is a fact, which must not change with the seed
        # Each even point borrows a moment's time and trial, since zones may differ by them.
        shown = self.moments.sample[placebos.present[self.spells.trial[self.moments.sample]]]
        sample = rng.choice(shown, len(arena))
        time = self.spells.runs.time[sample]
        trial = self.spells.trial[sample]

        def counts(points: Floats) -> Floats:
            place = Place(points, placebos.layouts, time, stimulus[trial])
            return self._within(0, 1, _rings(place, self.kind, self.radii))[0]

        # A small zone holds few of the even points, so it also gets copies of them, a little aside.
        real = [counts(arena)]
        spacing = np.ptp(arena, axis=0) / EVEN_POINTS ** (1 / arena.shape[1])
        while sum(copy[0] for copy in real) < AREA_POINTS and len(real) < MOST_COPIES:
            real.append(counts(arena + spacing * rng.uniform(-0.5, 0.5, arena.shape[1])))
        area = np.mean(real, axis=0) / len(arena)

        few = slice(ARENA_POINTS)
        rings = _placebo_rings(placebos, self.kind, self.radii, arena[few], time[few], trial[few])
        found = np.array([self._within(0, 1, ring)[0] for ring in rings])
        relative = (found + PRIOR_POINTS) / (area * rings.shape[1] + PRIOR_POINTS)
        return np.vstack([area, area * relative])

    def habits(self, ring: int) -> Habits:
        """What the mover does within one of the radii."""
        spells = self.spells
        inside = self.ring <= ring
        sample = np.flatnonzero(inside)
        return self._habits(sample, inside[sample - 1], spells.seconds[sample])

    def placebo_habits(self, ring: int) -> Habits:
        """The same, summed over the placebos."""
        spells = self.spells
        number, moment = np.nonzero(self.placebo_ring <= ring)
        sample = self.moments.sample[moment]
        before = np.maximum(sample - 1, 0)
        place = self.placebos.place(
            number, spells.runs.position[before], spells.runs.time[before], spells.trial[sample]
        )
        stands_for = spells.table.seconds.to_numpy()[spells.spell[sample]] / self.moments.each
        return self._habits(sample, place.within(self.kind, self.radii[ring]), stands_for)

    def _habits(self, sample: Ints, was_inside: Bools, seconds: Floats) -> Habits:
        """Of samples in a zone, each of which stands for so many `seconds`."""
        spells = self.spells
        starts_trial = (sample == 0) | (spells.trial[sample - 1] != spells.trial[sample])
        # An entry is a sample inside whose predecessor was not. Over that sample's duration it is a
        # rate, which can be averaged over time like the speed.
        entries = (starts_trial | ~was_inside) / spells.seconds[sample]
        spell = spells.spell[sample]
        weight = seconds / spells.table.seconds.to_numpy()[spell]
        sums: Any = partial(np.bincount, spell, minlength=len(spells.table))
        return Habits(sums(weight), sums(weight * entries), sums(weight * spells.speed[sample]))

    def _within(
        self, group: Ints | int, groups: int, ring: Ints, weight: Floats | None = None
    ) -> Floats:
        """(group, radius): the weight of each group's samples that lie within each radius.

        The weights are added up for each ring, and then outwards, since a radius holds all the
        rings inside it. The last ring lies beyond every radius, and is dropped.
        """
        width = len(self.radii) + 1
        totals = np.bincount(group * width + ring, weight, groups * width)
        return totals.reshape(groups, width).cumsum(axis=1)[:, :-1]


def _rings(place: Place, kind: str, radii: Floats) -> Ints:
    """The ring of each point."""
    ring = np.full(len(place.points), len(radii))
    for pairs in place.near(kind, radii[-1], nearest=True):
        ring[pairs.point] = sum(pairs.squared > radius**2 for radius in radii)
    return ring


def _placebo_rings(
    placebos: Placebos, kind: str, radii: Floats, points: Floats, time: Floats, trial: Ints
) -> np.ndarray:
    """(placebo, point): the ring of each point under each placebo."""
    rings = np.empty((len(placebos), len(points)), np.int8)
    for number in range(len(placebos)):
        rings[number] = _rings(placebos.place(number, points, time, trial), kind, radii)
    return rings
