"""Placebo layouts: a kind of feature put somewhere else, to show what chance alone would give.

There are three ways, and the first that really moves the features is taken:

- "times": a moving feature follows its own track, shifted in time.
- "layouts": each trial gets another trial's layout. That allows exactly for whatever draws the
  mover in every trial alike.
- "places": the layout goes to places spread evenly over the arena.

The features themselves are never rebuilt. A placebo changes the points, times and stimuli that are
set against them, which comes to the same and needs no new spatial index.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.approach import default_radius
from workbench.trajectories.arena import even_places
from workbench.trajectories.features import Feature, Layouts
from workbench.trajectories.place import Place

# Fewer layouts than this have too few orders for the real one to stand out among them. They are
# then a factor of the design, such as left and right, and are drawn anew for each trial.
FEWEST_LAYOUTS = 6
# A placebo is somewhere else if it moves this share of the features by more than the default
# radius. Left and right, drawn at random, move half of them; a jitter of the camera moves none.
MOVED_SHARE = 0.25
PROBES = 64  # features on which that share is measured


@dataclass(frozen=True)
class Placebos:
    """Copies of one kind's layouts, each somewhere else.

    Attributes:
        way: How they were moved: "times", "layouts" or "places".
        layouts: The real features.
        present: For each trial, whether it has the kind. One that has not has no placebo either.
        layout: For each trial, the number of its real layout among those that the study uses.
        period: For each trial, the time after which the features' clock starts again.
        stimulus: (placebo, trial): the code of the layout that the trial gets.
        delay: (placebo, layout): the share of the period by which that clock is put forward.
        shift: (placebo, layout, axis): how far the features are moved.
        position: (placebo, axis): for "places", where a feature of each layout was put.
        arena: For "places", points spread evenly over the arena. So are the first n of them.
    """

    way: Literal["times", "layouts", "places"]
    layouts: Layouts
    present: Bools
    layout: Ints
    period: Floats
    stimulus: Ints
    delay: Floats
    shift: Floats
    position: Floats
    arena: Floats

    def __len__(self) -> int:
        return len(self.shift)

    def place(self, number: int | Ints, points: Floats, time: Floats, trial: Ints) -> Place:
        """(n, d) points, at their times and in their trials, among the features of a placebo.

        `number` is that of one placebo, or has one for each point.
        """
        if self.way == "times":
            period = self.period[trial]
            time = (time + period * self.delay[number, self.layout[trial]]) % period
        if self.way == "places":
            points = points - self.shift[number, self.layout[trial]]
        return Place(points, self.layouts, time, self.stimulus[number, trial])

    def _only(self, kept: Ints) -> "Placebos":
        names = ("stimulus", "delay", "shift", "position")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})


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
    """At most `count` placebo layouts for a kind of feature that some trial has.

    Args:
        kind: The kind of feature.
        layouts: The study's features.
        stimulus: Each trial's code in `layouts`.
        duration: The time of each trial's last sample.
        visited: An even sample of the positions, a few thousand of them.
        count: How many are wanted. There are fewer only if the kind fills most of the arena.
        seed: For the draws.
        to_places: Whether to take "places" even where the features move or differ between trials.
    """
    rng = np.random.default_rng(seed)
    drawn = 4 * count  # enough even if three quarters leave the features where they were
    dims = visited.shape[1]
    codes, layout = np.unique(stimulus, return_inverse=True)
    features = [layouts.of_kind(kind, code) for code in codes.tolist()]
    present = np.array([bool(shown) for shown in features])[layout]
    trials = np.flatnonzero(present)
    longest = pd.Series(duration).groupby(layout).transform("max").to_numpy()
    unmoved = Placebos(
        way="layouts",
        layouts=layouts,
        present=present,
        layout=layout,
        period=np.where(longest > 0, longest, 1.0),
        stimulus=np.broadcast_to(stimulus, (drawn, len(stimulus))),
        delay=np.broadcast_to(0.0, (drawn, len(codes))),
        shift=np.broadcast_to(0.0, (drawn, len(codes), dims)),
        position=np.full((drawn, dims), np.nan),
        arena=np.empty((0, dims)),
    )

    probe_trial = rng.choice(trials, PROBES)
    probe_time = rng.random(PROBES) * duration[probe_trial]
    probes = np.empty((PROBES, dims))
    for k, shown in enumerate(features[number] for number in layout[probe_trial]):
        probes[k] = shown[k % len(shown)].at(probe_time[k])
    real = Place(probes, layouts, probe_time, stimulus[probe_trial]).distance(kind)
    radius = default_radius(visited)

    def elsewhere(candidates: Placebos) -> Ints:
        """The numbers of the candidates that really move the features."""
        number, probe = np.divmod(np.arange(drawn * PROBES), PROBES)
        place = candidates.place(number, probes[probe], probe_time[probe], probe_trial[probe])
        moved = abs(place.distance(kind).reshape(drawn, PROBES) - real) > radius
        return np.flatnonzero(moved.mean(axis=1) >= MOVED_SHARE)

    ways = []
    if any(feature.times is not None for shown in features for feature in shown):
        ways.append(replace(unmoved, way="times", delay=rng.random((drawn, len(codes)))))
    if len(trials) >= FEWEST_LAYOUTS and np.ptp(stimulus[trials]) > 0:
        ways.append(replace(unmoved, stimulus=_swapped(stimulus, trials, drawn, rng)))
    for candidates in [] if to_places else ways:
        kept = elsewhere(candidates)
        if len(kept) > drawn / 2:
            return candidates._only(kept[:count])

    arena = even_places(visited, layouts, probes)
    position = arena[(rng.integers(len(arena)) + np.arange(drawn)) % len(arena)]
    shift = np.stack([_shifts(shown, position) for shown in features], axis=1)
    candidates = replace(unmoved, way="places", shift=shift, position=position, arena=arena)
    return candidates._only(elsewhere(candidates)[:count])


def _shifts(features: list[Feature], places: Floats) -> Floats:
    """For each place, the move of a layout that puts one of its features there, each in turn."""
    if not features:
        return np.zeros_like(places)
    centres = np.array([feature.track.mean(axis=0) for feature in features[: len(places)]])
    return places - centres[np.arange(len(places)) % len(centres)]


def _swapped(stimulus: Ints, trials: Ints, count: int, rng: np.random.Generator) -> Ints:
    """(placebo, trial): for each of these trials, the layout of one of them drawn at random.

    Trials that share a layout share the draw, because a stimulus may draw everybody to places of
    its own. A trial may draw the layout that it has, or else common layouts would count too little.
    """
    codes, sharing = np.unique(stimulus[trials], return_inverse=True)
    if len(codes) < FEWEST_LAYOUTS:
        sharing = np.arange(len(trials))
    swapped = np.tile(stimulus, (count, 1))
    swapped[:, trials] = rng.choice(stimulus[trials], (count, sharing.max() + 1))[:, sharing]
    return swapped
