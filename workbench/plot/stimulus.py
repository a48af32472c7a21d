"""A stimulus's features, drawn: points, lines, regions and the tracks of moving points."""

from collections import Counter
from collections.abc import Sequence

import holoviews as hv
import numpy as np
import shapely
import xarray as xr

from workbench._support.arrays import Floats, offsets_of
from workbench.plot import style
from workbench.plot.thinning import MAX_POINTS, polyline, spread
from workbench.trajectories.features import Feature, feature_table, layouts

MARKERS = ("star", "square", "triangle", "diamond", "hex", "inverted_triangle", "plus")
DASHES = ("solid", "dashed", "dotdash")
_BUDGET = MAX_POINTS // 6


def features_of(ds: xr.Dataset, stimulus: str = "") -> list[Feature]:
    """The features that a trial on this stimulus meets."""
    table = feature_table(ds)
    by_stimulus = layouts(table[table.stimulus.isin([stimulus, ""])])
    return by_stimulus.get(stimulus, by_stimulus[""])


def draw(
    features: Sequence[Feature],
    axes: Sequence[hv.Dimension],
    plane: tuple[int, int] = (0, 1),
    kinds: Sequence[str] = (),
) -> hv.Overlay:
    """The features in black, with a legend entry for each kind, to lay over a map.

    `kinds` fixes which marker each kind gets, where several panels share a legend. The star is
    kept for targets.
    """
    order = _in_order(["target", *kinds, *(feature.kind for feature in features)])
    layers = []
    for index, kind in enumerate(order):
        own = [feature for feature in features if feature.kind == kind]
        label = {"label": style.short(kind), "kdims": list(axes)}
        line = {"color": style.INK, "line_width": 1.5, "show_legend": True}
        lines = [
            part for feature in own if feature.shape is not None for part in _parts(feature, plane)
        ]
        if lines:
            dash = DASHES[index % len(DASHES)]
            layers.append(hv.Curve(_joined(lines), *axes, label=label["label"]))
            layers[-1].opts(**line, line_dash=dash)
        tracks = [feature.track[:, plane] for feature in own if feature.times is not None]
        if tracks:
            layers.append(hv.Curve(_joined(tracks), *axes, label=label["label"]))
            layers[-1].opts(**line, line_dash="dotted")
        points = np.array([feature.track[0, plane] for feature in own if feature.shape is None])
        if len(points):
            marker = MARKERS[index % len(MARKERS)]
            layers.append(hv.Points(points[spread(len(points), _BUDGET)], **label))
            size = 20 if marker == "star" else 10
            layers[-1].opts(marker=marker, size=size, color=style.INK, line_color="white")
    return hv.Overlay(layers)


def outline(features: Sequence[Feature], plane: tuple[int, int] = (0, 1)) -> Floats:
    """Points that a map must hold to show these features whole."""
    return np.concatenate([np.empty((0, 2)), *(p for f in features for p in _parts(f, plane))])


def in_words(features: Sequence[Feature]) -> str:
    """The features of each kind, counted: "target (1), distractor (3)"."""
    counts = Counter(feature.kind for feature in features)
    return ", ".join(f"{kind} ({counts[kind]})" for kind in _in_order(list(counts)))


def _in_order(kinds: Sequence[str]) -> list[str]:
    return sorted(set(kinds), key=lambda kind: (kind != "target", kind))


def _parts(feature: Feature, plane: tuple[int, int]) -> list[Floats]:
    """A feature's lines. Shapes are planar, so only the plane of x and y shows them."""
    if feature.shape is None:
        return [feature.track[:, plane]]
    if plane != (0, 1):
        return []
    parts = shapely.get_parts(shapely.get_parts(feature.shape))
    edges = [shapely.get_rings(part) if part.geom_type == "Polygon" else [part] for part in parts]
    return [shapely.get_coordinates(line) for lines in edges for line in lines]


def _joined(lines: list[Floats]) -> Floats:
    offsets = offsets_of(np.array([len(line) for line in lines]))
    return polyline(np.concatenate(lines), offsets, _BUDGET)
