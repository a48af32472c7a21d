"""What stands around a relief: the floor, the scales and a pin on each feature."""

from typing import Any

import holoviews as hv
import numpy as np

from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.plot import style
from workbench.plot._perspective import View
from workbench.plot._terrain import Terrain
from workbench.plot.thinning import spread

MAX_PINS = 12


def frame(view: View, terrain: Terrain) -> tuple[hv.Overlay, Floats]:
    """The floor with its grid, an upright scale, and the screen points that their labels need."""
    corners = view.corners()
    screen, centre = view.project(corners), view.project(corners).mean(axis=0)
    unit, lines, labels = style.length_unit(terrain.model.units), [screen[[0, 1, 2, 3, 0]]], []
    for axis, name in enumerate("xy"):
        edges = [(0, 1), (3, 2)] if axis == 0 else [(0, 3), (1, 2)]
        near, far = sorted(edges, key=lambda edge: screen[list(edge), 1].mean())
        outwards = screen[list(near)].mean(axis=0) - centre
        outwards /= np.linalg.norm(outwards)
        for tick in _ticks(view.low[axis], view.high[axis]):
            ends = corners[[near[0], far[0]]]
            ends[:, axis] = tick
            lines.append(view.project(ends))
            labels.append((*lines[-1][0] + 0.045 * outwards, number(tick)))
        labels.append(
            (
                *screen[list(near)].mean(axis=0) + (0.13 + 0.09 * abs(outwards[0])) * outwards,
                f"{name} ({unit})",
            )
        )
    post = np.tile(corners[screen[:, 0].argmin()], (2, 1))
    for tick in _ticks(view.low[2], view.high[2]):
        post[1, 2] = tick
        mark = view.project(post)[1]
        lines.append(np.array([mark, mark - [0.012, 0]]))
        labels.append((*mark - [0.025 + 0.008 * len(number(tick)), 0], number(tick)))
    post[1, 2] = view.high[2]
    lines.append(view.project(post))
    labels.append((*lines[-1][1] + [0, 0.045], f"potential ({terrain.unit})"))
    places = np.array([label[:2] for label in labels])
    grid = hv.Path(lines).opts(color="#bbbbbb", line_width=1)
    return grid * _words(labels), np.vstack([places - [0.1, 0], np.add(places, [0.04, 0])])


def pins(view: View, terrain: Terrain) -> hv.Overlay:
    """A pin with its kind on each feature that lies on the painted surface."""
    places = np.reshape([feature.track[0, :2] for feature in terrain.features], (-1, 2))
    points = terrain.placed(places)
    heights = terrain.height(points)
    support = np.ones(len(points)) if terrain.fit is None else terrain.fit.support(points)
    shown = np.flatnonzero((heights <= view.high[2]) & (support >= 0.5))
    shown = shown[spread(len(shown), MAX_PINS)]
    features = [terrain.features[i] for i in shown]
    feet = view.project(np.column_stack([places, heights])[shown])
    heads = feet + np.array([0, 0.1])
    names = [
        (head[0], head[1] + 0.02, style.short(f.kind))
        for head, f in zip(heads, features, strict=True)
    ]
    stems = hv.Segments(np.hstack([feet, heads])).opts(color=style.MODEL, line_width=1.5)
    backing = {"background_fill_color": "white", "background_fill_alpha": 0.85, "padding": 2}
    return stems * _words(names).opts(backend_opts={f"glyph.{k}": v for k, v in backing.items()})


def _ticks(low: float, high: float) -> Floats:
    """Three to six round values within a range."""
    steps = 10.0 ** np.floor(np.log10((high - low) / 5)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax((high - low) / steps <= 5.5)]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0


def _words(labels: list[tuple[Any, ...]]) -> hv.Labels:
    rows = [(x, y, style.plain(words)) for x, y, words in labels]
    return hv.Labels(rows).opts(text_font_size="9pt", text_color=style.INK)
