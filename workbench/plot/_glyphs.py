"""One layer of a Bokeh chart as a Matplotlib artist, for `_matplotlib.py`.

A *glyph* is Bokeh's word for a kind of mark, such as a line or a rectangle. Each of its properties,
such as `x` or `line_color`, is either one value or the name of a column in its renderer's data.
Bokeh measures in pixels, and Matplotlib in points.
"""

from typing import Any

import bokeh.models
import numpy as np
from bokeh.core.properties import DashPattern
from bokeh.core.property.vectorization import Field, Value
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection

from workbench._support.arguments import Refusal

models: Any = bokeh.models  # its stubs lack the annotations
POINT = 0.75  # points in a pixel
DIAMOND = 1.41  # Matplotlib's diamond is a turned square, and so the square root of 2 too tall
MARKERS = {  # Matplotlib's names for Bokeh's
    "square": "s",
    "triangle": "^",
    "inverted_triangle": "v",
    "diamond": "d",
    "star": "*",
    "hex": "H",
    "plus": "P",
    "cross": "+",
    "x": "x",
}


class Glyph:
    """A renderer's glyph, or a rule. Its Bokeh properties read as attributes, with their data."""

    def __init__(self, part: Any, chart: Any) -> None:
        self._part = part
        self._model = getattr(part, "glyph", part)  # a rule has no renderer, and no data
        self._ranges = {"x": chart.x_range, "y": chart.y_range}

    def __getattr__(self, name: str) -> Any:
        """A property's value: one for all marks, or a column of colours, places or numbers."""
        spec = self._model.lookup(name).get_value(self._model)
        if not isinstance(spec, Field):
            return spec.value if isinstance(spec, Value) else spec
        column = self._part.data_source.data[spec.field]
        if isinstance(spec.transform, models.Model):
            return colour_scale(spec.transform).to_rgba(np.asarray(column, dtype=float))
        if name.endswith(("alpha", "line_width", "dash", "marker")):  # drawn as one for all
            raise needs_browser()
        # A category on an axis stands in the middle of its unit.
        factors = getattr(self._ranges.get(name[0]), "factors", None)
        return np.array([factors.index(each) + 0.5 for each in column]) if factors else column

    def draw(self, axes: Axes) -> Any:
        """Add the marks to the axes, and return the artist that stands for them in a legend."""
        match self._model:
            case models.Line():
                return axes.plot(self.x, self.y, color=self._edge, **self._stroke)[0]
            case models.Span():
                rule = axes.axhline if self.dimension == "width" else axes.axvline
                return rule(self.location, color=self._edge, **self._stroke)
            case models.Scatter():
                marker = MARKERS.get(self.marker, "o")
                area = np.square(np.multiply(self.size, POINT / (DIAMOND if marker == "d" else 1)))
                look = {"fc": self._fill, "ec": self._edge, "lw": self._stroke["lw"]}
                return axes.scatter(self.x, self.y, area, marker=marker, **look)
            case models.Segment() | models.MultiLine():
                lines = LineCollection(self._outlines, ec=self._edge, **self._stroke)
                return axes.add_collection(lines)
            case models.Quad() | models.Rect() | models.VBar() | models.Patch() | models.Patches():
                look = {"fc": self._fill, "ec": self._edge, **self._stroke}
                return axes.add_collection(PolyCollection(self._outlines, **look))
            case models.Image():
                return self._picture(axes, colour_scale(self.color_mapper).to_rgba(*self.image))
            case models.ImageRGBA():
                (packed,) = self.image  # four bytes in each number
                pixels = np.ascontiguousarray(packed).view(np.uint8).reshape(*packed.shape, 4)
                return self._picture(axes, pixels)
            case models.Text():
                backing = {"fc": self.background_fill_color or "none", "ec": "none", "pad": 1}
                look = {"ha": self.text_align, "va": "center", "bbox": backing, "size": 9}
                for x, y, words in zip(self.x, self.y, self.text, strict=True):
                    axes.text(x, y, unmarked(words), **look)
                return axes.text(0, 0, "")
        raise needs_browser()

    @property
    def _edge(self) -> Any:
        return _paint(self.line_color, self.line_alpha)

    @property
    def _fill(self) -> Any:
        return _paint(self.fill_color, self.fill_alpha)

    @property
    def _stroke(self) -> dict[str, Any]:
        """The width and the dashes of lines. Matplotlib measures dashes in widths of the line."""
        width = self.line_width or 1
        dashes = DashPattern().transform(self.line_dash)  # a name becomes lengths
        pattern = (0, np.divide(dashes, width).tolist()) if dashes else "-"
        return {"lw": POINT * width, "ls": pattern}

    @property
    def _outlines(self) -> Any:
        """The corners of each line or shape, as (shape, corner, 2) or as a list of (corner, 2)."""
        match self._model:
            case models.Segment():
                return np.transpose([[self.x0, self.x1], [self.y0, self.y1]])
            case models.Patch():
                return [np.column_stack([self.x, self.y])]
            case models.MultiLine() | models.Patches():
                return list(map(np.column_stack, zip(self.xs, self.ys, strict=True)))
            case models.Quad():
                sides = [self.left, self.right, self.bottom, self.top]
            case models.VBar():
                sides = [*_either_side(self.x, self.width), self.bottom, self.top]
            case _:
                sides = [*_either_side(self.x, self.width), *_either_side(self.y, self.height)]
        left, right, bottom, top = np.broadcast_arrays(*sides)
        return np.transpose([[left, right, right, left], [bottom, bottom, top, top]])

    def _picture(self, axes: Axes, pixels: np.ndarray) -> Any:
        """Draw an image glyph's one image, as (row, column, RGBA) from the bottom."""
        x, y, width, height = np.ravel([self.x, self.y, self.dw, self.dh])
        extent = (x, x + width, y, y + height)
        return axes.imshow(
            pixels, extent=extent, origin="lower", aspect="auto", interpolation="none"
        )


def colour_scale(mapper: Any) -> ScalarMappable:
    """Matplotlib's form of Bokeh's mapping from numbers to colours."""
    if type(mapper) is not models.LinearColorMapper:
        raise needs_browser()
    norm = colors.Normalize(mapper.low, mapper.high)
    return ScalarMappable(norm, colors.ListedColormap(mapper.palette))


def unmarked(words: Any) -> str:
    """Text without the invisible spaces of `style.plain`, which only Bokeh needs."""
    return str(words or "").replace("\N{ZERO WIDTH SPACE}", "")


def needs_browser() -> Refusal:
    """The refusal of anything in a chart that Matplotlib is not taught to draw."""
    return Refusal("Only a browser can draw this kind of figure.", 'Save it as ".html".')


def _paint(shade: Any, alpha: float) -> Any:
    """One colour or a column of them as (n, 4) RGBA, made `alpha` times as opaque."""
    return "none" if shade is None else colors.to_rgba_array(shade) * [1, 1, 1, alpha]


def _either_side(centre: Any, size: Any) -> tuple[Any, Any]:
    half = np.divide(size, 2)
    return centre - half, centre + half
