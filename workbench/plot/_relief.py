"""A surface painted as it looks from above and to one side. Bokeh has no third axis."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.palettes import Cividis256
from scipy.ndimage import map_coordinates

from workbench._support.arrays import Floats, ranges
from workbench.plot import style
from workbench.plot._surface import Surface
from workbench.plot.thinning import some

WIDTH = 620  # pixels
RISE = 0.36  # the surface's height, as a share of the floor's longer side
_PALETTE = np.array([list(bytes.fromhex(shade[1:])) for shade in Cividis256], dtype=float)
_LIGHT = np.array([-0.45, -0.35, 0.82])  # from the viewer's upper left
_BANDS = 10
MAX_PINS = 12


@dataclass(frozen=True)
class View:
    """A parallel projection of the box from `low` to `high`: x, y and the height."""

    low: Floats
    high: Floats
    azimuth: float
    elevation: float
    y_down: bool = False

    @property
    def scale(self) -> Floats:
        spans = self.high - self.low
        return np.array([1 / spans[:2].max(), 1 / spans[:2].max(), RISE / spans[2]])

    @property
    def turn(self) -> Floats:
        """From x and y to rightwards and away from the viewer."""
        cos, sin = np.cos(np.radians(self.azimuth)), np.sin(np.radians(self.azimuth))
        return np.array([[cos, sin], [-sin, cos]]) * [[1], [-1 if self.y_down else 1]]

    def project(self, points: Floats) -> Floats:
        """Where (n, 3) points are on the screen."""
        scaled = (points - self.low) * self.scale
        right, away = (scaled[:, :2] @ self.turn).T
        return np.column_stack([right, self._upwards(away, scaled[:, 2])])

    def corners(self) -> Floats:
        """The floor's corners, anticlockwise from the lowest."""
        (left, front, floor), (right, back, _) = self.low, self.high
        return np.array(
            [[left, front, floor], [right, front, floor], [right, back, floor], [left, back, floor]]
        )

    def paint(self, heights: Floats, shown: Floats) -> tuple[np.ndarray, tuple[float, ...]]:
        """RGBA rows from the top, and their bounds. The grids cover the floor, y along the rows.

        The surface is cut off where `shown` is under one half, and above the box.
        """
        floor = (self.corners() - self.low)[:, :2] * self.scale[:2] @ self.turn
        (left, near), (right, far) = floor.min(axis=0), floor.max(axis=0)
        pixel = (right - left) / WIDTH
        across, away = np.meshgrid(np.linspace(left, right, WIDTH), np.arange(far, near, -pixel))
        ground = np.stack([across, away], axis=-1) @ self.turn.T
        cells = ground / ((self.high - self.low) * self.scale)[:2]
        cells = (cells * (np.array(heights.shape[::-1]) - 1)).transpose(2, 0, 1)[::-1]
        share = map_coordinates((heights - self.low[2]) / (self.high - self.low)[2], cells, order=1)
        drawn = (map_coordinates(shown, cells, order=1) >= 0.5) & (share <= 1)
        share = np.clip(share, 0, 1)

        bottom, top = self._upwards(near, 0.0), self._upwards(far, RISE)
        rows = ((top - self._upwards(away, RISE * share)) / pixel).astype(int)
        colours = self._colours(share, pixel, underside=np.diff(rows, axis=0, prepend=0) < 0)
        # Each sample fills its column up to the next; nearer samples come later, and so win.
        depth, column = np.nonzero(drawn[1:] & drawn[:-1])
        here, last = rows[depth + 1, column], rows[depth, column]
        counts = abs(here - last) + 1
        image = np.zeros((int((top - bottom) / pixel) + 2, WIDTH), dtype=np.int64)
        places = ranges(np.minimum(here, last), counts), np.repeat(column, counts)
        np.maximum.at(image, places, np.repeat((depth + 1) * WIDTH + column, counts))
        painted = np.dstack([colours.reshape(-1, 3)[image], 255 * (image > 0)]).astype(np.uint8)
        painted[image == 0] = 0
        return painted, tuple(map(float, (left, top - len(image) * pixel, right, top)))

    def _upwards(self, away: Floats, height: Floats | float) -> Floats:
        tilt = np.radians(self.elevation)
        return away * np.sin(tilt) + height * np.cos(tilt)

    def _colours(self, share: Floats, pixel: float, underside: np.ndarray) -> Floats:
        """Colour by height, in bands that read as contours, and shade by slope."""
        towards, rightwards = np.gradient(RISE * share, pixel)
        normal = np.dstack([-rightwards, towards, np.ones_like(share)])
        lit = normal @ _LIGHT / np.linalg.norm(normal, axis=-1)
        lit = np.where(underside, 0.4 - 0.5 * lit, lit).clip(0, 1)[:, :, None]
        band = (np.minimum(np.floor(share * _BANDS), _BANDS - 1) + 0.5) / _BANDS
        base = _PALETTE[(band * 255).astype(int)]
        return np.clip(base * (0.5 + 0.55 * lit) + 60 * lit**6, 0, 255)


def frame(view: View, surface: Surface) -> tuple[hv.Overlay, Floats]:
    """The floor with its grid, an upright scale, and the screen points that their labels need."""
    corners = view.corners()
    screen, centre = view.project(corners), view.project(corners).mean(axis=0)
    unit, lines, labels = style.length_unit(surface.model.units), [screen[[0, 1, 2, 3, 0]]], []
    for axis, name in enumerate("xy"):
        edges = [(0, 1), (3, 2)] if axis == 0 else [(0, 3), (1, 2)]
        near, far = sorted(edges, key=lambda edge: screen[list(edge), 1].mean())
        middle = screen[list(near)].mean(axis=0)
        outwards = (middle - centre) / np.linalg.norm(middle - centre)
        ticks = _ticks(view.low[axis], view.high[axis])
        wide = 0.012 * max(map(len, ticks.values())) * outwards[0] * np.array([1, 0])
        for tick, words in ticks.items():
            ends = corners[[near[0], far[0]]]
            ends[:, axis] = tick
            lines.append(view.project(ends))
            labels.append((*lines[-1][0] + 0.04 * outwards + wide, words))
        away = (0.12 + 0.12 * abs(outwards[0])) * outwards + 2 * wide
        labels.append((*middle + away, f"{name} ({unit})"))
    post = np.tile(corners[screen[:, 0].argmin()], (2, 1))
    for tick, words in _ticks(view.low[2], view.high[2]).items():
        post[1, 2] = tick
        mark = view.project(post)[1]
        lines.append(np.array([mark, mark - [0.012, 0]]))
        labels.append((*mark - [0.03 + 0.012 * len(words), 0], words))
    post[1, 2] = view.high[2]
    lines.append(view.project(post))
    labels.append((*lines[-1][1] + [0.05, 0.06], f"potential ({surface.unit})"))
    places = np.array([label[:2] for label in labels])
    grid = hv.Path(lines).opts(color="#bbbbbb", line_width=1)
    return grid * _words(labels), np.vstack([places - [0.13, 0], np.add(places, [0.06, 0])])


def pins(view: View, surface: Surface) -> hv.Overlay:
    """A pin with its kind on each feature that lies on the painted surface, as far as they fit."""
    places = np.reshape([feature.track[0, :2] for feature in surface.features], (-1, 2))
    heights, support = (f(surface.placed(places)) for f in (surface.height, surface.supported))
    shown = some(np.flatnonzero((heights <= view.high[2]) & (support >= 0.5)), MAX_PINS)
    feet = view.project(np.column_stack([places, heights])[shown])
    heads = feet + np.array([0, 0.1])
    names: list[tuple[float, float, str]] = []
    for (x, y), index in zip(heads + np.array([0, 0.025]), shown, strict=True):
        kind = style.short(surface.features[index].kind)
        if all(abs(y - b) > 0.05 or abs(x - a) > 0.012 * len(kind + name) for a, b, name in names):
            names.append((x, y, kind))
    stems = hv.Segments(np.hstack([feet, heads])).opts(color=style.MODEL, line_width=1.5)
    backing = {"background_fill_color": "white", "background_fill_alpha": 0.85, "padding": 2}
    return stems * _words(names).opts(backend_opts={f"glyph.{k}": v for k, v in backing.items()})


def _ticks(low: float, high: float) -> dict[float, str]:
    """Three to six round values within a range, with their labels."""
    steps = 10.0 ** np.floor(np.log10((high - low) / 5)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax((high - low) / steps <= 5.5)]
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return {tick: style.coordinate(tick, high - low) for tick in ticks}


def _words(labels: list[tuple[Any, ...]]) -> hv.Labels:
    rows = [(x, y, style.plain(words)) for x, y, words in labels]
    return hv.Labels(rows).opts(text_font_size="9pt", text_color=style.INK)
