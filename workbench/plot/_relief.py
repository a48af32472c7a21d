"""A surface as it looks from above and to one side. Bokeh has no third axis, so it is a picture."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LightSource, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.plot import style
from workbench.plot._surface import Surface
from workbench.plot.thinning import some

INCHES = (4.8, 3.6)
DPI = 150  # one and a half times the size at which it is shown
FACETS = 70  # along each side; the time to draw grows with their square
RISE = 0.36  # the surface's height, as a share of the floor's longer side
RIM = 0.15  # of the range. So much above it is drawn level, which makes a clean edge
MAX_PINS = 12


def painted(surface: Surface, azimuth: float, elevation: float) -> np.ndarray:
    """RGBA rows from the top. The surface is cut off away from the data, and above its range."""
    low, high = surface.span
    floor = np.ptp(surface.box, axis=0)
    unit = style.length_unit(surface.model.units)
    canvas = FigureCanvasAgg(Figure(INCHES, DPI))
    axes: Any = canvas.figure.add_axes((0, 0.03, 1, 1), projection="3d", computed_zorder=False)
    axes.view_init(elevation, -90 - azimuth)
    axes.set_box_aspect((*floor, RISE * floor.max()), zoom=1.0)
    axes.set(xlim=surface.box[:, 0], ylim=surface.box[:, 1], zlim=(low, high))
    axes.yaxis.set_inverted(surface.model.y_down)
    labels = f"x ({unit})", f"y ({unit})", f"potential ({surface.unit})"
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), labels, strict=True):
        axis.set_label_text(label, parse_math=False, fontsize=9)
        axis.set_major_locator(MaxNLocator(4))
        axis.set_tick_params(labelsize=8, pad=0)

    # Colour tells the height, and light from the upper left shows a small well on a large slope.
    heights = surface.heights.clip(low, high)
    scale = RISE * max(heights.shape) / (high - low)
    colours = LightSource().shade(
        heights, colormaps["cividis"], Normalize(low, high), "soft", vert_exag=scale
    )
    colours[(surface.support < 0.5) | (surface.heights > high + RIM * (high - low))] = 0.0
    x, y = np.meshgrid(*surface.axes)
    look = {"shade": False, "antialiased": False, "linewidth": 0}
    axes.plot_surface(x, y, heights, facecolors=colours, rcount=FACETS, ccount=FACETS, **look)

    named = set()
    for feature in some(surface.features, MAX_PINS):
        place = feature.track[:1]
        foot = surface.height(place)[0]
        if foot <= high and surface.supported(place)[0] >= 0.5:
            head = foot + 0.4 * (high - low)
            axes.plot(*place[0, :2].repeat(2).reshape(2, 2), [foot, head], color=style.MODEL)
            if feature.kind not in named or len(surface.features) <= MAX_PINS / 2:
                backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
                words = {"ha": "center", "fontsize": 8, "bbox": backing, "parse_math": False}
                axes.text(*place[0, :2], head, style.short(feature.kind), **words)
            named.add(feature.kind)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
