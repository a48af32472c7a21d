"""Trials over their stimulus: its points, lines, regions and the tracks of moving points.

Points here have the time and then each axis. A plane is the two of these columns that are drawn.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from workbench._support.arrays import Floats
from workbench.plot import style
from workbench.plot.layers import INSIDE, dots, line
from workbench.plot.layout import finish
from workbench.plot.thinning import MAX_POINTS, joined, some
from workbench.trajectories.dataset import AXES, units
from workbench.trajectories.features import Feature, feature_table, layouts, trial_stimuli

Plane = tuple[int, int]

AGAINST_TIME = (0, 1)
FROM_ABOVE = (1, 2)
FROM_THE_SIDE = (1, 3)
MARKERS = ("star", "square", "triangle", "diamond", "hex", "inverted_triangle", "plus")
DASHES = ("solid", "dashed", "dotdash")  # for outlines; tracks are dotted
CROWD = 30  # so many points of one kind get smaller markers
_BUDGET = MAX_POINTS // 6  # points for each kind's lines, tracks or markers


def planes(ds: xr.Dataset) -> list[Plane]:
    """The views of a dataset: one axis against time, and three from above and from the side."""
    return {1: [AGAINST_TIME], 2: [FROM_ABOVE], 3: [FROM_ABOVE, FROM_THE_SIDE]}[ds.space.size]


def y_down(ds: xr.Dataset) -> bool:
    """Whether the dataset's y runs down, as on a screen."""
    return bool(ds.attrs.get("y_down"))


def features_of(ds: xr.Dataset, shared: bool = True) -> list[Feature]:
    """The features that all of a dataset's trials meet; unless `shared`, those of its first."""
    table = feature_table(ds)
    first, *others = dict.fromkeys(trial_stimuli(ds))
    if others and shared:
        # A still feature that is the same on each stimulus counts as shared too.
        table = table[table.stimulus.isin([first, *others, ""])]
        copies = table.groupby(list(table.columns.drop("stimulus")), dropna=False).stimulus
        still = table.time.isna() if "time" in table else True
        table = table[(table.stimulus == "") | still & (copies.transform("nunique") > len(others))]
    return layouts(table[table.stimulus.isin([first, ""])])[first]


@dataclass(frozen=True)
class Line:
    """Points, with rows of NaN at the breaks, under a legend entry and with HoloViews options."""

    points: Floats
    label: str
    look: dict[str, Any]


@dataclass(frozen=True)
class PathScene:
    """Lines from some trials, with a ring at each start, over the features that they meet."""

    ds: xr.Dataset
    lines: list[Line]
    starts: Floats
    markers: dict[str, Any] = field(default_factory=dict)  # options for the features

    @cached_property
    def features(self) -> list[Feature]:
        return features_of(self.ds)

    @cached_property
    def points(self) -> Floats:
        return np.concatenate([each.points for each in self.lines])

    def held(self, plane: Plane) -> Floats:
        """The points that a panel must hold."""
        return np.vstack([self.points[:, plane], outline(self._seen(plane))])

    def panel(
        self,
        plane: Plane,
        words: str,
        table: pd.DataFrame | None,
        beside: Sequence["PathScene"] = (),
        extent: Any = (),
        title: str = "",
    ) -> hv.Overlay:
        """The scene in a frame that also holds the points `extent` and the scenes `beside` it."""
        axes = [[style.TIME, *style.space_axes(units(self.ds), AXES)][k] for k in plane]
        ring = {"size": 7, "color": "white", "line_color": style.INK, **INSIDE}
        layers = [
            *(line(each.points[:, plane], axes, each.label, **each.look) for each in self.lines),
            dots(self.starts[:, plane], axes, "start", **ring),
            *draw(self._seen(plane), axes, kinds_of(self.ds), **self.markers),
        ]
        held = np.vstack([scene.held(plane) for scene in (self, *beside)])
        frame: dict[str, Any]
        if plane == AGAINST_TIME:
            times, places = held.T
            frame = {"height": 220, "xlim": style.span(times), "ylim": style.span(places, extent)}
        else:
            upside_down = plane == FROM_ABOVE and y_down(self.ds)
            frame = {"extent": style.limits(held, extent), "invert_yaxis": upside_down}
        return finish(layers, words, table, title=title, **frame)

    def _seen(self, plane: Plane) -> list[Feature]:
        """The features with the plane's coordinates first. Shapes show only from above."""
        if plane == FROM_ABOVE:
            return self.features
        if plane == FROM_THE_SIDE:
            return [replace(f, track=f.track[:, [0, 2]]) for f in self.features if f.shape is None]
        # Against time, a still feature is a level track from the start to the end.
        whole = np.array([0.0, np.nanmax(self.points[:, 0], initial=0.0)])
        tracks = []
        for feature in self.features:
            times = whole if feature.times is None else feature.times
            tracks.append(Feature(feature.kind, np.column_stack([times, feature.at(times)]), times))
        return tracks


def kinds_of(ds: xr.Dataset) -> Iterable[str]:
    """The kind of each feature on any of a dataset's stimuli."""
    return ds.feature_kind.values if "feature_kind" in ds else []


def draw(
    features: Sequence[Feature],
    axes: list[hv.Dimension],
    kinds: Iterable[str] = (),
    scale: float = 1,
    **look: Any,
) -> list[hv.Element]:
    """The features in black, with a legend entry for each kind, and `look` for their markers.

    `kinds` are those of other panels, so that a kind has one marker. The star is kept for targets.
    """
    layers = []
    for index, kind in enumerate(_in_order(["target", *kinds, *(f.kind for f in features)])):
        alike = [feature for feature in features if feature.kind == kind]
        label = style.short(kind)
        edges = [part for feature in alike if feature.shape for part in _parts(feature)]
        tracks = [feature.track[:, :2] for feature in alike if feature.times is not None]
        for pieces, dash in ((edges, style.cyclic(DASHES, index)), (tracks, "dotted")):
            if pieces:
                ink = {"color": style.INK, "line_width": 1.5, "line_dash": dash}
                layers.append(line(joined(pieces, _BUDGET), axes, label, **ink))
        if points := [feature.track[0, :2] for feature in alike if not feature.shape]:
            marker = style.cyclic(MARKERS, index)
            size = (17 if marker == "star" else 9) * (scale if len(points) < CROWD else 0.6)
            usual = {"marker": marker, "size": size, "color": style.INK, "line_color": "white"}
            layers.append(dots(np.array(some(points, _BUDGET)), axes, label, **{**usual, **look}))
    return layers


def outline(features: Sequence[Feature]) -> Floats:
    """Points that a map must hold to show these features whole."""
    return np.concatenate([np.empty((0, 2)), *(part for f in features for part in _parts(f))])


def in_words(features: Sequence[Feature]) -> str:
    """The features of each kind, counted, to end a sentence: "; features: target (1), wall (3)"."""
    counts = Counter(feature.kind for feature in features)
    listed = ", ".join(f"{kind} ({counts[kind]})" for kind in _in_order(counts))
    return listed and f"; features: {listed}"


def _in_order(kinds: Iterable[str]) -> list[str]:
    return sorted(set(kinds), key=lambda kind: (kind != "target", kind))


def _parts(feature: Feature) -> list[Floats]:
    """The corners of each of a feature's lines and rings, or its track."""
    if not feature.shape:
        return [feature.track[:, :2]]
    parts = shapely.get_parts(shapely.get_parts(feature.shape))  # a collection may hold several
    edges = [shapely.get_rings(part) if part.geom_type == "Polygon" else [part] for part in parts]
    return [shapely.get_coordinates(edge) for lines in edges for edge in lines]
