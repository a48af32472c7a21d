"""Bokeh's charts drawn again by Matplotlib, which needs no browser. Lengths are in pixels."""

import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import bokeh.models
import matplotlib.style
import numpy as np
from bokeh.core.property.vectorization import Field, Value
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from workbench._support.arguments import Refusal
from workbench.plot import style

models: Any = bokeh.models  # its stubs lack the annotations
DPI = 96  # pixels in an inch, as in a browser
POINT = 0.75  # points in a pixel
GAP = 14  # between panels
MARGIN = 4  # around the figure
LOOK = {
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,
    "svg.hashsalt": "workbench",  # the same figure gives the same bytes
    "text.parse_math": False,
    "text.hinting": "none",  # so that text measures the same in every format
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.family": ["sans-serif", "DejaVu Sans"],
    "savefig.dpi": 300,
    "legend.frameon": False,
    "legend.loc": "upper center",
    "legend.borderaxespad": 0,
    "legend.fontsize": 9,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.4,
    "axes.edgecolor": style.GREY,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.useoffset": False,
}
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


def render(charts: Sequence[Any], columns: int, format: str, words: str) -> bytes:
    """A file of the charts in a grid, each at its own size, over one legend and their notes."""
    with matplotlib.style.context(["default", LOOK]), warnings.catch_warnings():
        if format == "svg":  # its text is drawn by the reader's fonts, whatever ours lack
            warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib .* natively")
        # On a figure of one inch, shares of the figure are inches. The page is cut to size below.
        figure = FigureCanvasAgg(Figure((1, 1), dpi=DPI)).figure
        entries: dict[str, Any] = {}
        box = _arrange([_panel(figure, chart, entries) for chart in charts], columns)
        middle = box.width / 2 / DPI
        if entries:
            ncols = style.legend_columns(list(entries), box.width)
            at = (middle, box.y0 / DPI)
            legend = figure.legend(entries.values(), entries, ncols=ncols, bbox_to_anchor=at)
            box = Bbox.union([box, legend.get_window_extent()])
        if notes := [part.text for chart in charts for part in chart.select(name="note")]:
            note = _text(style.wrapped(" ".join(notes), box.width))
            text = figure.text(middle, box.y0 / DPI, note, ha="center", va="top", style="italic")
            box = Bbox.union([box, text.get_window_extent()])
        page = Bbox(box.padded(MARGIN).get_points() / DPI)  # "tight" would draw twice
        metadata = {"Description": words, "Date": None}  # no date, so that the bytes repeat
        if format == "pdf":
            metadata = {"Subject": words, "CreationDate": None}
        file = BytesIO()
        figure.savefig(file, format=format, metadata=metadata, bbox_inches=page)
    return file.getvalue()


def _arrange(panels: list[Any], columns: int) -> Bbox:
    """Move panels from the origin into rows below it, and return the box that they fill.

    The columns are all as wide as the widest panel with its labels, so that the axes line up.
    """
    boxes = [axes.get_tightbbox() for axes in panels]
    cell = Bbox.union(boxes)
    top = 0.0
    for first in range(0, len(panels), columns):
        row = Bbox.union(boxes[first : first + columns])
        left = 0.0
        for axes in panels[first : first + columns]:
            axes.set_position(np.divide([left - cell.x0, top - row.y1, *axes.bbox.size], DPI))
            left += cell.width + GAP
        top -= row.height + GAP
    return Bbox.from_extents(0, top + GAP / 2, columns * (cell.width + GAP) - GAP, 0)


def _panel(figure: Figure, chart: Any, entries: dict[str, Any]) -> Axes:
    """Draw a chart, and add to the legend's `entries`."""
    if not isinstance(chart, models.Plot) or chart.extra_y_ranges:
        raise _unknown()
    width = chart.frame_width or chart.width or 300
    height = chart.frame_height or chart.height or 300
    axes = figure.add_axes((0, 0, width / DPI, height / DPI))
    parts = [p for p in chart.center if not isinstance(p, models.Grid | models.Legend)]
    artists = {part: _layer(axes, part, chart) for part in [*chart.renderers, *parts]}
    for order, artist in enumerate(artists.values()):
        artist.set_zorder(order / len(artists))
    for item in (item for legend in chart.legend if legend.visible for item in legend.items):
        if not isinstance(item.label, Value):
            raise _unknown()
        entries.setdefault(_text(item.label.value), tuple(map(artists.get, item.renderers)))
    _axis(axes, "x", chart.xaxis[0], chart.x_range)
    _axis(axes, "y", chart.yaxis[0], chart.y_range)
    axes.set_frame_on(any(axis.visible for axis in chart.axis))
    axes.set_title(_text(chart.title.text if chart.title else ""), loc="left", size=10.5, y=1.0)
    for bar in chart.select(models.ColorBar):
        beside = axes.inset_axes((1 + 10 / width, 0, 12 / width, 1))
        figure.colorbar(_scale(bar.color_mapper), beside, label=_text(bar.title))
    return axes


def _axis(axes: Axes, name: str, axis: Any, span: Any) -> None:
    """Give the axes' "x" or "y" the scale, the ticks and the range of Bokeh's `axis` and `span`."""
    if isinstance(axis, models.DatetimeAxis):
        raise _unknown()
    drawn = getattr(axes, f"{name}axis")
    ticks = None  # their words, by their places
    if isinstance(span, models.FactorRange):
        limits = (0, len(span.factors))
        ticks = {index + 0.5: factor for index, factor in enumerate(span.factors)}
    else:
        limits = (span.start, span.end)
    if isinstance(axis.ticker, models.FixedTicker):
        names = {float(tick): words for tick, words in axis.major_label_overrides.items()}
        ticks = {tick: names.get(tick, f"{tick:g}") for tick in axis.ticker.ticks}
    if isinstance(axis, models.LogAxis):
        axes.set(**{f"{name}scale": "log"})
        drawn.set_minor_locator(ticker.NullLocator())
        drawn.set_major_formatter("{x:g}")
    elif ticks is None:  # as many round numbers as have room
        most = drawn.get_tick_space()
        if name == "x":
            digits = max(len(style.coordinate(end, np.ptp(limits))) for end in limits)
            most = min(most, axes.bbox.width // (style.LETTER * (digits + 2)))
        drawn.set_major_locator(ticker.MaxNLocator(np.clip(most, 1, 9), steps=[1, 2, 5, 10]))
    if ticks is not None:
        slant = {}
        if name == "x" and not isinstance(angle := axis.major_label_orientation, str):
            slant = {"rotation": np.degrees(angle), "ha": "right", "rotation_mode": "anchor"}
        drawn.set_ticks([*ticks], [*map(_text, ticks.values())], **slant)
    axes.set(**{f"{name}lim": limits, f"{name}label": _text(axis.axis_label)})
    drawn.set_tick_params(labelsize=9)
    drawn.set_visible(axis.visible)


def _layer(axes: Axes, part: Any, chart: Any) -> Any:
    """One glyph or rule as a Matplotlib artist."""
    glyph = getattr(part, "glyph", part)

    def get(name: str) -> Any:
        """A property's value: one for all, or a column as colours, places or plain numbers."""
        spec = glyph.lookup(name).get_value(glyph)
        if not isinstance(spec, Field):
            return spec.value if isinstance(spec, Value) else spec
        column = part.data_source.data[spec.field]
        if isinstance(spec.transform, models.Model):
            return _scale(spec.transform).to_rgba(np.asarray(column, dtype=float))
        if name.endswith(("alpha", "line_width", "dash", "marker")):
            raise _unknown()
        factors = getattr({"x": chart.x_range, "y": chart.y_range}.get(name[0]), "factors", None)
        return np.array([factors.index(k) + 0.5 for k in column]) if factors else column

    def paint(side: str) -> Any:
        """The colours of the "line" or the "fill"."""
        if (shade := get(f"{side}_color")) is None:
            return "none"
        return colors.to_rgba_array(shade) * [1, 1, 1, get(f"{side}_alpha")]

    if hasattr(glyph, "line_width"):
        width = get("line_width") or 1
        dash = models.Span(line_dash=get("line_dash")).line_dash  # a name becomes lengths
        line: Any = {
            "lw": POINT * width,
            "ls": (0, np.divide(dash, width).tolist()) if dash else "-",
        }
    match glyph:
        case models.Line():
            return axes.plot(get("x"), get("y"), color=paint("line")[0], **line)[0]
        case models.Span():
            rule = axes.axhline if glyph.dimension == "width" else axes.axvline
            return rule(glyph.location, color=paint("line")[0], **line)
        case models.Scatter():
            marker = MARKERS.get(get("marker"), "o")
            look = {"facecolors": paint("fill"), "edgecolors": paint("line"), "marker": marker}
            size = np.square(POINT * np.asarray(get("size")) / (1.41 if marker == "d" else 1))
            return axes.scatter(get("x"), get("y"), size, **look, lw=line["lw"])
        case models.Segment() | models.MultiLine():
            return axes.add_collection(
                LineCollection(_outlines(glyph, get), ec=paint("line"), **line)
            )
        case models.Quad() | models.Rect() | models.VBar() | models.Patch() | models.Patches():
            look = {"facecolors": paint("fill"), "edgecolors": paint("line"), **line}
            return axes.add_collection(PolyCollection(_outlines(glyph, get), **look))
        case models.Image() | models.ImageRGBA():
            pixels, x, y, dw, dh = (get(name)[0] for name in ("image", "x", "y", "dw", "dh"))
            if isinstance(glyph, models.Image):
                pixels = _scale(glyph.color_mapper).to_rgba(pixels)
            else:
                pixels = np.ascontiguousarray(pixels).view(np.uint8).reshape(*pixels.shape, 4)
            look = {"origin": "lower", "aspect": "auto", "interpolation": "none"}
            return axes.imshow(pixels, extent=(x, x + dw, y, y + dh), **look)
        case models.Text():
            backing = {"fc": get("background_fill_color") or "none", "ec": "none", "pad": 1}
            look = {"ha": get("text_align"), "va": "center", "bbox": backing, "size": 9}
            places = zip(get("x"), get("y"), get("text"), strict=True)
            texts = [axes.text(x, y, _text(words), **look) for x, y, words in places]
            return texts[0] if texts else axes.text(0, 0, "")
    raise _unknown()


def _outlines(glyph: Any, get: Any) -> Any:
    """The corners of each of a glyph's lines or shapes."""
    match glyph:
        case models.Segment():
            return np.transpose([[get("x0"), get("x1")], [get("y0"), get("y1")]])
        case models.Patch():
            return [np.column_stack([get("x"), get("y")])]
        case models.MultiLine() | models.Patches():
            return [np.column_stack(each) for each in zip(get("xs"), get("ys"), strict=True)]
        case models.Quad():
            sides = [get(name) for name in ("left", "right", "bottom", "top")]
        case models.VBar():
            half = np.divide(get("width"), 2)
            sides = [get("x") - half, get("x") + half, get("bottom"), get("top")]
        case _:
            across = np.divide(get("width"), 2)
            up = np.divide(get("height"), 2)
            sides = [get("x") - across, get("x") + across, get("y") - up, get("y") + up]
    left, right, bottom, top = np.broadcast_arrays(*sides)
    return np.transpose([[left, right, right, left], [bottom, bottom, top, top]])


def _scale(mapper: Any) -> ScalarMappable:
    """The colours of numbers."""
    if type(mapper) is not models.LinearColorMapper:
        raise _unknown()
    norm = colors.Normalize(mapper.low, mapper.high)
    return ScalarMappable(norm, colors.ListedColormap(mapper.palette))


def _text(words: Any) -> str:
    """Without the marks of `style.plain`, which only Bokeh needs."""
    return str(words or "").replace("\N{ZERO WIDTH SPACE}", "")


def _unknown() -> Refusal:
    return Refusal("Only a browser can draw this kind of figure.", 'Save it as ".html".')
