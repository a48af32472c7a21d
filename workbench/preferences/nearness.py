"""How much of each spell is spent near a kind of feature, and near its placebos.

A *spell* is a trial or a block of one. A *placebo* is the layout of the kind moved elsewhere, and a
*zone* the area within a radius of a layout's features. The real layout is measured at every sample,
and the placebos only at the *moments*, an even choice of samples, as many in each spell.

Several radii are measured at once. A point's *ring* is the number of the smallest radius that it
lies within, or the count of the radii if it lies beyond them all. With the radii 1, 2 and 4, the
distances 0.5, 3 and 9 are the rings 0, 2 and 3. `ratios` uses the results.

What is read from the other modules' objects:
    `Spells`: `runs` has the samples' times and positions. `trial`, `spell`, `speed` and `seconds`
        (the time it stands for) have a value for each sample, and `table` a row for each spell.
    `Moments`: `sample` and `spell` have a value for each moment; `each` is their number in a spell.
    `Placebos`: `layouts` are the real features. `stimulus` has each trial's code in those, and
        `present` whether the trial has this kind at all. `place` sets points among a placebo.
    `Place`: points among features, which it searches for those near each point.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench.preferences.spells import Moments, Spells
from workbench.trajectories.arena import EVEN_POINTS
from workbench.trajectories.place import Place
from workbench.trajectories.placebos import Placebos

# A zone's area is measured by counting the *even points* in it. These are `Placebos.arena`:
# `EVEN_POINTS` points spread evenly over the arena's bounding box, less those outside the arena.
# The real zone is measured with all of them, and then with shifted copies of them all, until it has
# held this many. Its area is then known to 3%.
LEAST_IN_REAL_ZONE = 400
MOST_COPIES = 64  # the limit to those copies, for a tiny zone
POINTS_FOR_A_PLACEBO = 2048  # the placebos are many, so each meets only the first so many points
# A count of a few points is mostly noise. So this is added both to a placebo's count and to the
# count that the real zone's area would give, which shrinks their ratio towards 1.
PSEUDOCOUNT = 10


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
        """Find the rings: of all samples under the real layout, of the moments under placebos."""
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
        counts: Any = sum(self._within(ring, self.moments.spell) for ring in self.placebo_ring)
        return counts / (self.moments.each * len(self.placebos))

    def layout_shares(self, level: Ints, weight: Floats) -> Floats:
        """(layout, level, radius): the share for the real layout and then for each placebo.

        `level` and `weight` have a value for each spell: the group that it belongs to, and its
        weight in that group's mean. Here the real layout too is measured at the moments alone, so
        that it can be ranked among the placebos on equal terms.
        """
        spell = self.moments.spell
        rings = [self.ring[self.moments.sample], *self.placebo_ring]
        level = level[spell]
        weight = weight[spell] / self.moments.each
        return np.array([self._within(ring, level, weight) for ring in rings])

    def areas(self) -> Floats:
        """(layout, radius): the share of the arena in the real zone, and then in each placebo's.

        The *arena* is where a mover could have been. This is only for placebos that were made by
        moving the layout to places all over it (``placebos.way == "places"``), since only those
        have its even points. The areas differ, although the zones have one shape: a zone that is
        moved may leave the arena in part, and the real one may lie at its edge.
        """
        placebos = self.placebos
        arena = placebos.arena  # (point, axis): the even points
        rng = np.random.default_rng(0)  # an area is a fact, which must not change with the seed
        # A zone may differ with the time and the trial. So each even point borrows those of a
        # random moment, from the trials that have this kind of feature.
        has_kind = placebos.present[self.spells.trial[self.moments.sample]]  # for each moment
        sample = rng.choice(self.moments.sample[has_kind], len(arena))
        time = self.spells.runs.time[sample]
        trial = self.spells.trial[sample]
        stimulus = placebos.stimulus[trial]

        def real_counts(points: Floats) -> Floats:
            """For each radius, how many of the points are in the real zone."""
            place = Place(points, placebos.layouts, time, stimulus)
            return self._within(_rings(place, self.kind, self.radii))[0]

        # A small zone holds few of the even points, so it is counted again in copies of them, each
        # shifted at random by up to half of their spacing. The smallest radius decides how often.
        by_copy = [real_counts(arena)]
        in_smallest_zone = by_copy[0][0]
        dims = arena.shape[1]
        spacing = np.ptp(arena, axis=0) / EVEN_POINTS ** (1 / dims)
        while in_smallest_zone < LEAST_IN_REAL_ZONE and len(by_copy) < MOST_COPIES:
            by_radius = real_counts(arena + spacing * rng.uniform(-0.5, 0.5, dims))
            by_copy.append(by_radius)
            in_smallest_zone += by_radius[0]
        area = np.mean(by_copy, axis=0) / len(arena)  # (radius,)

        few = slice(POINTS_FOR_A_PLACEBO)  # any consecutive even points are themselves even
        rings = _placebo_rings(placebos, self.kind, self.radii, arena[few], time[few], trial[few])
        found = np.vstack([self._within(ring) for ring in rings])  # (placebo, radius)
        expected = area * rings.shape[1]  # the count in a zone as large as the real one
        relative = (found + PSEUDOCOUNT) / (expected + PSEUDOCOUNT)
        return np.vstack([area, area * relative])

    def habits(self, ring: int) -> Habits:
        """What the mover does in the real zone of the radius with this number."""
        spells = self.spells
        inside = self.ring <= ring
        sample = np.flatnonzero(inside)
        weight = spells.seconds[sample] / spells.table.seconds.to_numpy()[spells.spell[sample]]
        return self._habits(sample, inside[sample - 1], weight)

    def placebo_habits(self, ring: int) -> Habits:
        """What the mover does in the placebos' zones of that radius, summed over the placebos.

        A sum serves as well as a mean. The caller uses only quotients of these habits, such as the
        time for each entry, in which the number of placebos cancels.
        """
        spells = self.spells
        # Each pair of a placebo's number and a moment in its zone.
        number, moment = np.nonzero(self.placebo_ring <= ring)
        sample = self.moments.sample[moment]
        # An entry depends on the sample before, which is seldom a moment and so is measured now.
        before = np.maximum(sample - 1, 0)
        place = self.placebos.place(
            number, spells.runs.position[before], spells.runs.time[before], spells.trial[sample]
        )
        was_inside = place.within(self.kind, self.radii[ring])
        return self._habits(sample, was_inside, weight=1 / self.moments.each)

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
        rates = np.ones_like(entries), entries, spells.speed[sample]  # in the order of `Habits`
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
    # Each pair is a point's index, and its squared distance from its nearest feature.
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
