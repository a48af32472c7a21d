"""How much of each spell is spent near a kind of feature, and near its placebos.

A *spell* is a trial or a block of one. A *placebo* is the layout of the kind moved elsewhere, and a
*zone* the area within a radius of a layout's features. The real layout is measured at every sample,
and the placebos only at the *moments*, an even choice of samples, as many in each spell.

Several radii are measured at once. A point's *ring* is the number of the smallest radius that it
lies within, or the count of the radii if it lies beyond them all. `ratios` uses the results.
"""

from dataclasses import dataclass
from typing import NamedTuple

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
    """What happens in a zone, for each spell and per second of that spell."""

    time: Floats  # spent in the zone
    entries: Floats  # into the zone
    path: Floats  # the distance travelled in the zone


@dataclass(frozen=True)
class Nearness:
    """A study against one kind of feature, within each of several radii."""

    kind: str
    radii: Floats  # ascending
    spells: Spells
    moments: Moments
    placebos: Placebos
    ring: Ints  # for each sample, under the real layout
    placebo_ring: np.ndarray  # (placebo, moment)

    @classmethod
    def of(
        cls, kind: str, radii: Floats, spells: Spells, moments: Moments, placebos: Placebos
    ) -> "Nearness":
        """Measure the distances."""
        runs = spells.runs
        real = Place(runs.position, placebos.layouts, runs.time, placebos.stimulus[spells.trial])
        points = runs.position[moments.sample]
        time = runs.time[moments.sample]
        trial = spells.trial[moments.sample]
        placebo_ring = _placebo_rings(placebos, kind, radii, points, time, trial)
        return cls(kind, radii, spells, moments, placebos, _rings(real, kind, radii), placebo_ring)

    def shares(self) -> Floats:
        """(spell, radius): the share of the time that is spent within the radius."""
        spells = self.spells
        seconds = self._within(self.ring, spells.spell, spells.seconds)
        return seconds / spells.table.seconds.to_numpy()[:, None]

    def placebo_shares(self) -> Floats:
        """(spell, radius): the same for the average placebo."""
        counts = np.asarray(
            sum(self._within(ring, self.moments.spell) for ring in self.placebo_ring)
        )
        return counts / (self.moments.each * len(self.placebos))

    def layout_shares(self, level: Ints, weight: Floats) -> Floats:
        """(layout, level, radius): the share for the real layout and then for each placebo.

        Each spell adds to its `level` with its `weight`. All layouts meet the same moments.
        """
        spell = self.moments.spell
        rings = [self.ring[self.moments.sample], *self.placebo_ring]
        level = level[spell]
        weight = weight[spell] / self.moments.each
        return np.array([self._within(ring, level, weight) for ring in rings])

    def areas(self) -> Floats:
        """(layout, radius): the share of the arena in the real zone, and then in each placebo's.

        This is for placebos that were put at "places", and counts the arena's even points.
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
        stimulus = placebos.stimulus[trial]

        def counts(points: Floats) -> Floats:
            place = Place(points, placebos.layouts, time, stimulus)
            return self._within(_rings(place, self.kind, self.radii))[0]

        # A small zone holds few of the even points, so it also gets copies of them, a little aside.
        real = [counts(arena)]
        dims = arena.shape[1]
        spacing = np.ptp(arena, axis=0) / EVEN_POINTS ** (1 / dims)
        while sum(copy[0] for copy in real) < AREA_POINTS and len(real) < MOST_COPIES:
            real.append(counts(arena + spacing * rng.uniform(-0.5, 0.5, dims)))
        area = np.mean(real, axis=0) / len(arena)

        few = slice(ARENA_POINTS)
        rings = _placebo_rings(placebos, self.kind, self.radii, arena[few], time[few], trial[few])
        found = np.vstack([self._within(ring) for ring in rings])
        relative = (found + PRIOR_POINTS) / (area * rings.shape[1] + PRIOR_POINTS)
        return np.vstack([area, area * relative])

    def habits(self, ring: int) -> Habits:
        """What the mover does in the real zone of the radius with this number."""
        spells = self.spells
        inside = self.ring <= ring
        sample = np.flatnonzero(inside)
        weight = spells.seconds[sample] / spells.table.seconds.to_numpy()[spells.spell[sample]]
        return self._habits(sample, inside[sample - 1], weight)

    def placebo_habits(self, ring: int) -> Habits:
        """What the mover does in the placebos' zones of that radius, summed over the placebos."""
        spells = self.spells
        number, moment = np.nonzero(self.placebo_ring <= ring)
        sample = self.moments.sample[moment]
        before = np.maximum(sample - 1, 0)
        place = self.placebos.place(
            number, spells.runs.position[before], spells.runs.time[before], spells.trial[sample]
        )
        return self._habits(
            sample, place.within(self.kind, self.radii[ring]), 1 / self.moments.each
        )

    def _habits(self, sample: Ints, was_inside: Bools, weight: Floats | float) -> Habits:
        """The habits, from the samples in a zone.

        `was_inside` says whether the sample before each was in the zone too, and `weight` is the
        share of its spell's time that each stands for.
        """
        spells = self.spells
        starts_trial = (sample == 0) | (spells.trial[sample - 1] != spells.trial[sample])
        # An entry is a sample inside whose predecessor was not. Over that sample's duration it is a
        # rate, which can be averaged over time like the speed.
        entries = (starts_trial | ~was_inside) / spells.seconds[sample]
        rates = np.ones_like(entries), entries, spells.speed[sample]
        spell = spells.spell[sample]
        return Habits._make(np.bincount(spell, weight * rate, len(spells.table)) for rate in rates)

    def _within(self, ring: Ints, group: Ints | int = 0, weight: Floats | None = None) -> Floats:
        """(group, radius): the count, or the weight, of each group's points within each radius.

        The weights are added up for each ring, and then outwards, since a radius holds all the
        rings inside it. The last ring lies beyond every radius, and is dropped.
        """
        groups = np.max(group) + 1
        width = len(self.radii) + 1
        totals = np.bincount(group * width + ring, weight, groups * width)
        return totals.reshape(groups, width).cumsum(axis=1)[:, :-1]


def _rings(place: Place, kind: str, radii: Floats) -> np.ndarray:
    """The ring of each point."""
    ring = np.full(len(place.points), len(radii), np.int8)
    for pairs in place.near(kind, radii[-1], nearest=True):
        ring[pairs.point] = sum(pairs.squared > radius**2 for radius in radii)
    return ring


def _placebo_rings(
    placebos: Placebos, kind: str, radii: Floats, points: Floats, time: Floats, trial: Ints
) -> np.ndarray:
    """(placebo, point): the ring of each point under each placebo."""
    points = np.asfortranarray(points)  # axis by axis, or else each `Place` would copy them so
    places = (placebos.place(number, points, time, trial) for number in range(len(placebos)))
    return np.array([_rings(place, kind, radii) for place in places])
