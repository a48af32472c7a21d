"""A surface as it looks from above and to one side, for `plot.relief`.

Bokeh has no third axis, so Matplotlib paints a picture. The numbers here were chosen by eye.

A `Surface` is a potential on a grid. Its `heights` are (y, x), and its `span` is the lowest and the
highest height that the colours cover. The grid's `box` is the (2, axis) lowest and highest corner,
and its `size` the longer side. Its `support`, also (y, x), says how well data surround each point,
from 1 among them to 0 far away; from `SUPPORTED` on, a point counts as among the data. A feature's
`track` is (time, axis), so its first row is where the feature is, or where it starts.
"""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LightSource, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.plot import style
from workbench.plot._surface import SUPPORTED, Surface
from workbench.plot.thinning import some

INCHES = (4.8, 3.6)
DPI = 150  # one and a half times the size at which it is shown
STRIDE = 2  # cells of the grid along a facet's side; the time to draw grows with the facets
RISE = 0.36  # the surface's height, as a share of the floor's longer side
RIM = 0.15  # of the range of heights. So much above it is drawn level, which makes a clean edge
PIN = 0.4  # a pin's length, as a share of that range
MAX_PINS = 12
MAX_NAMED = 6  # of more features, only the first of each kind is named


def painted(surface: Surface, azimuth: float, elevation: float) -> np.ndarray:
    """The picture as (row, column, RGBA), from the top. The angles are in degrees."""
    box = surface.grid.box
    unit = style.length_unit(surface.model.units)
    canvas = FigureCanvasAgg(Figure(INCHES, DPI))
    axes: Any = canvas.figure.add_axes((0, 0.03, 1, 1), projection="3d", computed_zorder=False)
    axes.view_init(elevation, -90 - azimuth)  # at Matplotlib's -90, x runs to the right
    axes.set_box_aspect((*np.ptp(box, axis=0), RISE * surface.grid.size))
    xlim, ylim = box.T
    axes.set(xlim=xlim, ylim=ylim, zlim=surface.span)
    axes.yaxis.set_inverted(surface.model.y_down)
    labels = f"x ({unit})", f"y ({unit})", f"potential ({surface.unit})"
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), labels, strict=True):
        axis.set_label_text(label, parse_math=False, fontsize=9)
        axis.set_major_locator(MaxNLocator(4))
        axis.set_tick_params(labelsize=8, pad=0)
    _draw_facets(axes, surface)
    _draw_pins(axes, surface)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def _draw_facets(axes: Any, surface: Surface) -> None:
    """Draw the surface, which is cut off away from the data and above its range.

    Colour tells the height, and light from the upper left shows a small well on a large slope.
    """
    low, high = surface.span
    depth = high - low
    heights = surface.heights.clip(low, high)
    scale = RISE * max(heights.shape) / depth  # from heights to cells, as they are drawn
    colours = LightSource().shade(
        heights, colormaps["cividis"], Normalize(low, high), "soft", vert_exag=scale
    )
    colours[(surface.grid.support < SUPPORTED) | (surface.heights > high + RIM * depth)] = 0.0
    # Matplotlib works on whole arrays only if the facets divide the grid and are coloured later.
    # Otherwise it takes them one by one, which is several times slower.
    rows, columns = np.subtract(heights.shape, 1) // STRIDE * STRIDE
    corners = np.stack([*np.meshgrid(*surface.grid.axes), heights])[:, : rows + 1, : columns + 1]
    look = {"shade": False, "antialiased": False, "linewidth": 0}
    facets = axes.plot_surface(*corners, rstride=STRIDE, cstride=STRIDE, **look)
    facets.set_facecolor(colours[:rows:STRIDE, :columns:STRIDE].reshape(-1, 4))


def _draw_pins(axes: Any, surface: Surface) -> None:
    """Stick a pin, with its kind, into each feature that lies on the drawn surface."""
    low, high = surface.span
    backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
    look = {"ha": "center", "fontsize": 8, "bbox": backing, "parse_math": False}
    named = set()
    for feature in some(surface.features, MAX_PINS):
        place = feature.track[:1]
        (foot,) = surface.height(place)
        if foot <= high and surface.grid.supported(place) >= SUPPORTED:
            x, y, *_ = place.flat
            head = foot + PIN * (high - low)
            axes.plot([x, x], [y, y], [foot, head], color=style.MODEL)
            if feature.kind not in named or len(surface.features) <= MAX_NAMED:
                axes.text(x, y, head, style.short(feature.kind), **look)
            named.add(feature.kind)
