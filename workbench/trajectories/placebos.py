"""Placebo layouts: a kind of feature put somewhere else, to show what chance alone would give.

A *layout* is where the features of that kind are in a trial. `wb.preference` ranks the real layout
among placebos, and a fit judges its terms against them, where they are called shams.

There are three ways, and the first that really moves the features is taken:

- "times": a moving feature follows its own track, shifted in time.
- "layouts": each trial gets another trial's layout. That allows exactly for whatever draws the
  mover in every trial alike.
- "places": the layout goes to places spread evenly over the arena.

The features themselves are never rebuilt. A placebo changes the points, times and stimuli that are
set against them, which comes to the same and needs no new spatial index.

A `Feature` has a (time, axis) `track`, with one row if it is fixed; `times` if it moves; and a
`shape` if it is a line or a region. The *default radius* is 6% of the data's extent. *Probes* are
points on the real features: if a placebo leaves a feature near a probe, it has not moved that one.

`Layouts` holds the features of every stimulus, which it knows by an integer *code*. A `Place` is
points, each with a time and such a code. Its `distance(kind, reach)` is from each point to the
nearest feature of the kind, and is infinite beyond `reach`. The *arena* is where a mover could have
been, and `even_places` spreads points evenly over it.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import shapely

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.approach import default_radius
from workbench.trajectories.arena import even_places
from workbench.trajectories.features import Feature, Layouts
from workbench.trajectories.place import Place

FEWEST_TRIALS = 6  # fewer have too few orders of their layouts for the real one to stand out
# Trials that share a layout usually share one draw. But two layouts, such as left and right, then
# give only 2 x 2 placebos, too few for a test. With under this many, each stimulus or trial draws.
FEWEST_LAYOUTS = 3
# A placebo is somewhere else if it moves this share of the features by more than the default
# radius. Left and right, drawn at random, move half of them; a jitter of the camera moves none.
MOVED_SHARE = 0.25
PROBES = 64  # features on which that share is measured


@dataclass(frozen=True)
class Placebos:
    """Copies of one kind's layouts, each somewhere else.

    Attributes:
        layouts: The real features.
        stimulus: For each trial, its code in `layouts`.
        present: For each trial, whether it has the kind. A trial without it has no placebo either.
        layout: For each trial, the number of its real layout among the study's distinct ones.
        period: For each trial, the seconds after which the features' clock starts again.
        way: How the copies were moved.
        change: For "times", (placebo, layout): the share of the period by which the clock is put
            forward. For "layouts", (placebo, trial): the code of the stimulus that the trial gets.
            For "places", (axis, placebo, layout): how far the features are moved.
        position: For "places", (placebo, axis): where a feature of each layout was put.
        arena: For "places", (point, axis): the `even_places` of the arena.
    """

    layouts: Layouts
    stimulus: Ints
    present: Bools
    layout: Ints
    period: Floats
    way: Literal["times", "layouts", "places"]
    change: np.ndarray
    position: Floats
    arena: Floats

    def __len__(self) -> int:
        return self.change.shape[-2]

    def place(self, number: int | Ints, points: Floats, time: Floats, trial: Ints) -> Place:
        """(n, d) points, at their times and in their trials, among the features of a placebo.

        `number` is that of one placebo, or has one for each point.
        """
        if self.way == "layouts":
            return Place(points, self.layouts, time, self.change[number, trial])
        # One flat index is several times quicker than one for the placebo and one for the layout.
        flat = number * self.change.shape[-1] + self.layout.take(trial)
        if self.way == "times":
            period = self.period.take(trial)
            time = (time + period * self.change.take(flat)) % period
        else:
            # To move the features by a shift is to move the points by minus that shift. The result
            # lies axis by axis in memory, as `Place` reads it.
            moved = self.change.reshape(len(self.change), -1).take(flat, axis=1)
            points = np.subtract(points.T, moved, out=moved).T
        return Place(points, self.layouts, time, self.stimulus.take(trial))

    def only(self, kept: Ints) -> "Placebos":
        """The placebos with these numbers."""
        position = self.position[kept] if self.way == "places" else self.position
        return replace(self, change=self.change.take(kept, axis=-2), position=position)


@dataclass(frozen=True)
class _Probes:
    """Points on the real features, each at some time in some trial."""

    kind: str
    points: Floats  # (probe, axis)
    time: Floats
    trial: Ints
    distance: Floats  # to the real features: 0, unless a shape's centre lies beside the shape
    radius: float  # a smaller change of that distance is no move

    def moved(self, candidates: Placebos) -> Floats:
        """For each candidate placebo, the share of the features that it really moves."""
        count = len(candidates)
        place = candidates.place(
            np.arange(count).repeat(PROBES),
            np.tile(self.points.T, count).T,
            np.tile(self.time, count),
            np.tile(self.trial, count),
        )
        distance = place.distance(self.kind, self.distance.max() + 2 * self.radius)
        return np.mean(abs(distance.reshape(count, PROBES) - self.distance) > self.radius, axis=1)


def placebos(
    kind: str,
    layouts: Layouts,
    stimulus: Ints,
    duration: Floats,
    visited: Floats,
    count: int,
    seed: int | None = 0,
    *,
    to_places: bool = False,
) -> Placebos:
    """`count` placebo layouts for a kind of feature that some trial has.

    Args:
        kind: The kind of feature.
        layouts: The study's features.
        stimulus: Each trial's code in `layouts`.
        duration: The time of each trial's last sample, in seconds.
        visited: (n, d): an even sample of the positions, a few thousand of them.
        count: How many are wanted.
        seed: For the draws.
        to_places: Whether to take "places" even where the features move or differ between trials.
    """
    rng = np.random.default_rng(seed)
    drawn = 4 * count  # enough even if three quarters leave the features where they were
    features, layout = _distinct_layouts(kind, layouts, stimulus)
    present = np.array([bool(shown) for shown in features])[layout]
    trials = np.lexsort([duration, layout])  # in an order that the dataset's does not change
    trials = trials[present[trials]]
    # A track that several trials share lasts as long as the longest of them.
    longest = np.zeros(len(features))
    np.maximum.at(longest, layout, duration)
    period = np.where(longest > 0, longest, 1.0)[layout]
    # The real layout, as a single placebo that gives each trial its own stimulus. The candidates of
    # each way are copies of it with another `change`.
    nowhere = visited[:0]  # only "places" has a `position` and an `arena`
    real = Placebos(
        layouts,
        stimulus,
        present,
        layout,
        period,
        way="layouts",
        change=stimulus[None],
        position=nowhere,
        arena=nowhere,
    )
    box = np.percentile(visited, [0.1, 99.9], axis=0)  # the data's corners, without strays

    @cache
    def centred(number: int, index: int) -> Feature:
        """The feature with this `index` in the layout with this `number`, centred."""
        return _centred(features[number][index], box)

    # The probes take a layout's features in turn.
    trial = rng.choice(trials, PROBES)
    time = rng.random(PROBES) * duration[trial]
    points = np.array(
        [centred(n, k % len(features[n])).at(time[k]) for k, n in enumerate(layout[trial])]
    )
    distance = real.place(0, points, time, trial).distance(kind)
    probes = _Probes(kind, points, time, trial, distance, default_radius(visited))

    # "times" needs a moving feature, and is taken if most delays really move the features.
    if not to_places and any(f.times is not None for shown in features for f in shown):
        delayed = replace(real, way="times", change=rng.random((drawn, len(features))))
        kept = np.flatnonzero(probes.moved(delayed) >= MOVED_SHARE)
        if len(kept) > drawn / 2:
            return delayed.only(kept[:count])

    # "layouts" needs enough trials, and more than one layout among them.
    if not to_places and len(trials) >= FEWEST_TRIALS and np.ptp(layout[trials]):
        swapped = replace(real, change=_swapped(stimulus, layout, trials, drawn, rng))
        shares = probes.moved(swapped)
        if shares.mean() >= MOVED_SHARE:
            return swapped.only(np.flatnonzero(shares)[:count])  # so that none is the real layout

    arena = even_places(visited, layouts, points)
    # Consecutive points of the arena are evenly spread too, so only the first is drawn.
    position = arena.take(rng.integers(len(arena)) + np.arange(drawn), axis=0, mode="wrap")
    shifts = np.stack([_shifts(shown, position, box).T for shown in features], axis=-1)
    shifted = replace(real, way="places", change=shifts, position=position, arena=arena)
    # Those that move the features come first. Features that are all over the arena cannot be moved
    # off themselves, and then any places must do.
    return shifted.only(np.argsort(probes.moved(shifted) < MOVED_SHARE, kind="stable")[:count])


def _distinct_layouts(
    kind: str, layouts: Layouts, stimulus: Ints
) -> tuple[list[list[Feature]], Ints]:
    """The kind's features in each of its layouts, and the number of each trial's layout.

    Stimuli that have the kind at the same places are one layout, whatever their names. They are
    numbered by those places, so that the order of the trials changes no draw.
    """
    codes, of_trial = np.unique(stimulus, return_inverse=True)
    features = [layouts.of_kind(kind, code) for code in codes.tolist()]
    places = np.fromiter((sorted(f.track.tolist() for f in shown) for shown in features), object)
    _, first, layout = np.unique(places, return_index=True, return_inverse=True)
    return [features[k] for k in first], layout[of_trial]


def _centred(feature: Feature, box: Floats) -> Feature:
    """A line or region, positioned at the centre of its part between the two corners of a `box`.

    A shape may be drawn far wider than the data, and its own centre is then of no use.
    """
    if feature.shape is None:
        return feature
    part = shapely.make_valid(feature.shape) & shapely.box(*box[:, :2].ravel())
    if part.is_empty:
        return feature
    track = feature.track.copy()
    track[:, :2] = shapely.get_coordinates(part.centroid)
    return replace(feature, track=track)


def _shifts(features: list[Feature], places: Floats, box: Floats) -> Floats:
    """(place, axis): for each place, the shift of a layout that puts one of its features there.

    The first place gets the first feature, the second place the second, and so on in rotation.
    """
    if not features:
        return np.zeros_like(places)
    centres = [_centred(feature, box).track.mean(axis=0) for feature in features[: len(places)]]
    return places - np.resize(centres, places.shape)  # which repeats the centres


def _swapped(
    stimulus: Ints, layout: Ints, trials: Ints, count: int, rng: np.random.Generator
) -> Ints:
    """(placebo, trial): for each of these trials, the stimulus of one of them drawn at random.

    Trials that share a layout share the draw, because they may share more, such as a start or a
    picture. A trial may draw the layout that it has, or else common layouts would count too little.
    """
    for grouping in (layout[trials], stimulus[trials], np.arange(len(trials))):
        groups, group = np.unique(grouping, return_inverse=True)
        if len(groups) >= FEWEST_LAYOUTS:
            break
    swapped = np.tile(stimulus, (count, 1))
    swapped[:, trials] = rng.choice(stimulus[trials], (count, len(groups)))[:, group]
    return swapped
