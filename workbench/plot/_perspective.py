"""A surface painted as it looks from above and to one side. Bokeh has no third axis."""

from dataclasses import dataclass

import numpy as np
from bokeh.palettes import Cividis256
from scipy.ndimage import map_coordinates

from workbench._support.arrays import Floats, ranges

WIDTH = 620  # pixels
RISE = 0.36  # the surface's height, as a share of the floor's longer side
_PALETTE = np.array([list(bytes.fromhex(shade[1:])) for shade in Cividis256], dtype=float)
_LIGHT = np.array([-0.45, -0.35, 0.82])  # from the viewer's upper left
_BANDS = 10


@dataclass(frozen=True)
class View:
    """A parallel projection of the box from `low` to `high`: x, y and the height."""

    low: Floats
    high: Floats
    azimuth: float
    elevation: float

    @property
    def scale(self) -> Floats:
        spans = self.high - self.low
        return np.array([1 / spans[:2].max(), 1 / spans[:2].max(), RISE / spans[2]])

    @property
    def turn(self) -> Floats:
        """From x and y to rightwards and away from the viewer."""
        cos, sin = np.cos(np.radians(self.azimuth)), np.sin(np.radians(self.azimuth))
        return np.array([[cos, sin], [-sin, cos]])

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
