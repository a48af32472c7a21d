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
import shapely

from workbench._support.arrays import Bools, Floats, Ints
from workbench.trajectories.approach import default_radius
from workbench.trajectories.arena import even_places
from workbench.trajectories.features import Feature, Layouts
from workbench.trajectories.place import Place

FEWEST_TRIALS = 6  # fewer have too few orders of their layouts for the real one to stand out
# Two layouts can be dealt in only four ways, which is too few for a test. So they count as a
# factor of the design, such as left and right, and are drawn anew for each stimulus or trial.
FEWEST_LAYOUTS = 3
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
    """So many placebo layouts for a kind of feature that some trial has.

    Args:
        kind: The kind of feature.
        layouts: The study's features.
        stimulus: Each trial's code in `layouts`.
        duration: The time of each trial's last sample.
        visited: An even sample of the positions, a few thousand of them.
        count: How many are wanted.
        seed: For the draws.
        to_places: Whether to take "places" even where the features move or differ between trials.
    """
    rng = np.random.default_rng(seed)
    drawn = 4 * count  # enough even if three quarters leave the features where they were
    dims = visited.shape[1]
    features, layout = _distinct_layouts(kind, layouts, stimulus)
    present = np.array([bool(shown) for shown in features])[layout]
    trials = np.lexsort([duration, layout])  # in an order that the dataset's does not change
    trials = trials[present[trials]]
    # A track that several trials share lasts as long as the longest of them.
    longest = pd.Series(duration).groupby(layout).transform("max").to_numpy()
    unmoved = Placebos(
        way="layouts",
        layouts=layouts,
        present=present,
        layout=layout,
        period=np.where(longest > 0, longest, 1.0),
        stimulus=np.broadcast_to(stimulus, (drawn, len(stimulus))),
        delay=np.broadcast_to(0.0, (drawn, len(features))),
        shift=np.broadcast_to(0.0, (drawn, len(features), dims)),
        position=np.full((drawn, dims), np.nan),
        arena=np.empty((0, dims)),
    )

    # Probes are points on the real features, each at some time in some trial.
    box = np.percentile(visited, [0.1, 99.9], axis=0)  # without strays
    probe_trial = rng.choice(trials, PROBES)
    probe_time = rng.random(PROBES) * duration[probe_trial]
    probes = np.empty((PROBES, dims))
    for k, shown in enumerate(features[number] for number in layout[probe_trial]):
        probes[k] = _centred(shown[k % len(shown)], box).at(probe_time[k])
    real = Place(probes, layouts, probe_time, stimulus[probe_trial]).distance(kind)
    radius = default_radius(visited)

    def moved(candidates: Placebos) -> Floats:
        """For each candidate, the share of the features that it really moves."""
        number, probe = np.divmod(np.arange(drawn * PROBES), PROBES)
        place = candidates.place(number, probes[probe], probe_time[probe], probe_trial[probe])
        return np.mean(abs(place.distance(kind).reshape(drawn, PROBES) - real) > radius, axis=1)

    if not to_places and any(f.times is not None for shown in features for f in shown):
        delayed = replace(unmoved, way="times", delay=rng.random((drawn, len(features))))
        kept = np.flatnonzero(moved(delayed) >= MOVED_SHARE)
        if len(kept) > drawn / 2:
            return delayed._only(kept[:count])

    if not to_places and len(trials) >= FEWEST_TRIALS and np.ptp(layout[trials]) > 0:
        swapped = replace(unmoved, stimulus=_swapped(stimulus, layout, trials, drawn, rng))
        shares = moved(swapped)
        if shares.mean() >= MOVED_SHARE:
            return swapped._only(np.flatnonzero(shares > 0)[:count])  # none is the real one

    arena = even_places(visited, layouts, probes)
    position = arena[(rng.integers(len(arena)) + np.arange(drawn)) % len(arena)]
    shift = np.stack([_shifts(shown, position, box) for shown in features], axis=1)
    shifted = replace(unmoved, way="places", shift=shift, position=position, arena=arena)
    # Features that are all over the arena cannot be moved off themselves; any places must do.
    return shifted._only(np.argsort(moved(shifted) < MOVED_SHARE, kind="stable")[:count])


def _distinct_layouts(
    kind: str, layouts: Layouts, stimulus: Ints
) -> tuple[list[list[Feature]], Ints]:
    """The kind's features in each of its layouts, and the number of each trial's layout.

    Stimuli that have the kind at the same places are one layout, whatever their names. They are
    numbered by those places, so that the order of the trials changes no draw.
    """
    codes, of_trial = np.unique(stimulus, return_inverse=True)
    features = [layouts.of_kind(kind, code) for code in codes.tolist()]
    places = np.empty(len(codes), dtype=object)
    for k, shown in enumerate(features):
        places[k] = sorted(feature.track.tolist() for feature in shown)
    _, first, layout = np.unique(places, return_index=True, return_inverse=True)
    return [features[k] for k in first], layout[of_trial]


def _centred(feature: Feature, box: Floats) -> Feature:
    """A line or region with the centre of its part between two corners, if it is drawn wider."""
    if feature.shape is None:
        return feature
    part = shapely.make_valid(feature.shape) & shapely.box(*box[:, :2].ravel())
    if part.is_empty:
        return feature
    track = feature.track.copy()
    track[:, :2] = shapely.get_coordinates(part.centroid)
    return replace(feature, track=track)


def _shifts(features: list[Feature], places: Floats, box: Floats) -> Floats:
    """For each place, the move of a layout that puts one of its features there, each in turn."""
    if not features:
        return np.zeros_like(places)
    centres = np.array([_centred(f, box).track.mean(axis=0) for f in features[: len(places)]])
    return places - centres[np.arange(len(places)) % len(centres)]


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
