"""A Langevin fit's surface, as a map and in relief. `_surface.py` samples it on a grid.

A `Surface` is the potential of one level, such as one group of people, on one stimulus. Its
`heights` are (y, x), and its `span` is the range of heights that the colours cover. The grid's
`support`, also (y, x), says how well data surround each point, from 1 among them to 0 far away.
Above `SUPPORTED` a point counts as among the data.

A map has these layers, from the bottom: the heights in colour, contour lines, a veil that shades
slopes and fades what the data do not support, the force's arrows, and the features.

`finish` makes a panel from layers, a text alternative and a table of numbers, here a surface's
`landmarks`: its lowest point and its height at each feature. `grid` joins panels over a note, and
is unrelated to `Surface.grid`, whose `box` is the (2, axis) lowest and highest corner. A fit that
`fails` its checks may show no effect, so its surface is not drawn.
"""

from itertools import chain
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from contourpy import contour_generator
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, Refusal
from workbench._support.arrays import Floats
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import model_of
from workbench.plot import stimulus, style
from workbench.plot._surface import SUPPORTED, Surface, surfaces
from workbench.plot.estimates import FAILS, fails, notice
from workbench.plot.layers import INSIDE, band, line
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.plot.thinning import joined
from workbench.trajectories.features import Feature

# Conventions, chosen by eye.
CONTOURS = 12
ARROWS = 17  # along the longer axis
LONGEST_ARROW = 0.85  # of the way to the next
STEEP = 0.9  # the quantile of the slopes, and of the forces, that counts as steep
SHADE = 0.3  # how white or black the steepest slopes are
FADE = 0.85  # how white the map is far from any data
CHANNELS = [hv.Dimension(name, range=(0, 255)) for name in "RGBA"]  # so that none is measured
TO_COMPLEX = np.array([[1], [1j]])
# An arrow of length 1 along x, as the points x + iy of a broken line: its shaft, and its head.
ARROW = np.array([-0.5, 0.5, np.nan, 0.32 + 0.18j, 0.5, 0.32 - 0.18j, np.nan])


def surface(
    fit: LangevinFit | LangevinModel,
    /,
    *,
    arrows: bool = False,
    part: str = "all",
    extent: ArrayLike | None = None,
    z: float | None = None,
    time: float = 0.0,
    panel_size: Size = None,
    labels: Labels | None = None,
    **named: Any,
) -> Figure:
    """The potential as a map, dark where it attracts (Morash and Brillinger, Figs. 3 and 4a).

    `labels` choose the ``stimulus`` and the level of the `fit`'s `by`. Left open, each level has a
    panel, on the first stimulus with every kind of feature. The map fades where there are no
    data, and its colours span the heights where there are. One axis is drawn as a curve with its
    95% interval, and three as the slice at `z`, by default the data's median.

    `arrows` adds the force. `part` is "features" for the feature terms alone, or "general" for all
    the others. `extent` is the lowest and the highest corner, and `time` places features that move.

    >>> figure = wb.plot.surface(fit, stimulus="s03", arrows=True)
    """
    labels = {**(labels or {}), **named}
    fitted = fit if isinstance(fit, LangevinFit) else None
    shown, note = surfaces(model_of(fit), labels, fitted is not None, part, extent, z, time)
    first = shown[0]
    if fails(fit):
        return grid([_features_only(first)], panel_size, FAILS)
    if first.model.dims == 1:
        return grid([_curves(shown, fitted if part == "all" else None)], panel_size, note)
    return grid(_maps(shown, arrows), panel_size, note)


def fitted_map(model: LangevinModel, labels: Labels, arrows: bool, panel_size: Size) -> Figure:
    """What `surface` draws of a sound fit of two or three axes, from the fit's `model` alone."""
    shown, note = surfaces(model, labels, is_fitted=True)
    return grid(_maps(shown, arrows), panel_size, note)


def relief(
    fit: LangevinFit | LangevinModel,
    /,
    *,
    azimuth: float = 25.0,
    elevation: float = 40.0,
    part: str = "all",
    extent: ArrayLike | None = None,
    z: float | None = None,
    time: float = 0.0,
    panel_size: Size = None,
    labels: Labels | None = None,
    **named: Any,
) -> hv.Overlay:
    """The potential in relief (Morash and Brillinger, Fig. 4b), where there are data.

    `azimuth` turns the view and `elevation` raises it, in degrees. The other arguments are
    `surface`'s, but of levels left open only the first is drawn.

    >>> figure = wb.plot.relief(fit, stimulus="s03", azimuth=40)
    """
    if not 0 < elevation < 90:
        raise ValueError(f"elevation must be between 0 and 90 degrees, not {elevation!r}.")
    labels = {**(labels or {}), **named}
    is_fitted = isinstance(fit, LangevinFit)
    (shown,), note = surfaces(model_of(fit), labels, is_fitted, part, extent, z, time, most=1)
    if shown.model.dims == 1:
        raise Refusal("A relief needs two axes.", "wb.plot.surface draws one axis as a curve.")
    if fails(fit):
        return notice(panel_size)
    from workbench.plot._relief import painted  # which loads Matplotlib

    pixels = painted(shown, azimuth, elevation)
    height, width, _ = pixels.shape
    panel = finish(
        [hv.RGB(pixels[:, :, :3], bounds=(0, 0, width, height))],
        f"A relief. {shown.in_words()}",
        shown.landmarks,
        title=shown.title,
        width=480,
        extent=((0, width), (0, height)),
        xaxis=None,
        yaxis=None,
    )
    return grid([panel], panel_size, note)


def _features_only(shown: Surface) -> hv.Overlay:
    """The stimulus without a surface, whose hollows would be read as effects."""
    axes = style.space_axes(shown.model.units)
    marks = shown.features
    extent = shown.grid.box.T.tolist()
    look: dict[str, Any] = {"extent": extent, "invert_yaxis": shown.model.y_down}
    if shown.model.dims == 1:
        marks = _on_a_line(marks, 0.0)
        look = {"xlim": tuple(shown.grid.box.flat), "ylim": (-1, 1), "yaxis": None, "height": 80}
    words = f"The stimulus alone{stimulus.in_words(shown.features)}."
    return finish([line([], axes), *stimulus.draw(marks, axes)], words, **look)


def _on_a_line(features: list[Feature], height: float) -> list[Feature]:
    """The features of one axis as points at this height of a plot."""
    return [Feature(each.kind, np.array([[each.track[0, 0], height]])) for each in features]


def _maps(shown: list[Surface], arrows: bool) -> list[hv.Overlay]:
    """A map of each surface, with one range of colours and one marker for each kind."""
    spans = np.array([each.span for each in shown])
    span = spans.min(), spans.max()
    kinds = {feature.kind for each in shown for feature in each.features}
    panels = []
    for each in shown:
        axes = style.space_axes(each.model.units)
        key = style.plain(f"potential ({each.unit})")
        image = hv.Image((*each.grid.axes, each.heights.astype(np.float32)), axes, "potential")
        layers = [
            image.opts(cmap=style.HEIGHTS, clim=span, colorbar=True, clabel=key),
            line(_contours(each, span), axes, color="white", alpha=0.4, line_width=1, **INSIDE),
            _veil(each, axes),
            *(_arrows(each, axes) if arrows else []),
            *stimulus.draw(each.features, axes, kinds, scale=0.8),  # so that the wells show
        ]
        panel = finish(
            layers,
            f"A map. {each.in_words()}{' Arrows show the force.' if arrows else ''}",
            each.landmarks,
            title=each.title,
            width=380,
            extent=each.grid.box.T.tolist(),
            invert_yaxis=each.model.y_down,
        )
        panels.append(panel)
    return panels


def _veil(shown: Surface, axes: list[hv.Dimension]) -> hv.RGB:
    """A translucent grey image: light from the upper left, under white where there are no data.

    The light shows a small well on a large slope, which colour alone would not.
    """
    support = shown.grid.support
    along_y, along_x = np.gradient(shown.heights)
    slopes = np.hypot(along_y, along_x)[support > SUPPORTED]
    steep = np.quantile(slopes, STEEP) if slopes.size else 0
    # A slope that rises to the lower right faces the light: 1 is fully lit, and -1 fully dark.
    to_lower_right = along_x + (along_y if shown.model.y_down else -along_y)
    # The tanh levels off around the steep slopes. A flat surface gets no light.
    light = np.tanh(to_lower_right / (1.5 * steep or np.inf))
    # Alpha compositing of the white fade over the white or black shade. `fade` and `shade` are what
    # each adds to the opacity, and `grey` is the white part of that sum.
    fade = FADE * (1 - support)
    shade = SHADE * abs(light) * (1 - fade)
    opacity = fade + shade
    grey = (fade + (light > 0) * shade) / np.maximum(opacity, 1e-9)
    channels = np.multiply(255, [grey, grey, grey, opacity]).astype(np.uint8)
    return hv.RGB((*shown.grid.axes, *channels), axes, CHANNELS).opts(**INSIDE)


def _contours(shown: Surface, span: tuple[float, float]) -> Floats:
    """The contour lines where there are data, as one broken line."""
    known = np.ma.masked_where(shown.grid.support <= 0, shown.heights)
    # Just under each round height, so that a plateau at the top of the range has a clean outline.
    levels = np.linspace(*span, CONTOURS + 1)[1:] - 1e-6 * np.ptp(span)
    x, y = shown.grid.axes
    traced: Any = contour_generator(x, y, known, line_type="Separate").multi_lines(levels)
    return joined(list(chain(*traced)))


def _arrows(shown: Surface, axes: list[hv.Dimension]) -> list[hv.Curve]:
    """The force on a coarse grid where there are data, as white arrows with a dark edge.

    Their length is in proportion to the force, up to that of a `STEEP` one.
    """
    step = max(shown.heights.shape) // ARROWS
    coarse = slice(step // 2, None, step)
    points = shown.grid.points.reshape(*shown.heights.shape, -1)[coarse, coarse]
    points = points[shown.grid.support[coarse, coarse] > SUPPORTED]
    # Columns of x + iy, so that multiplying by a force turns and scales the arrow.
    place = points[:, :2] @ TO_COMPLEX
    force = shown.model.force(points, time=shown.time)[:, :2] @ TO_COMPLEX
    if not force.any():
        return []
    strength = abs(force)
    full = np.quantile(strength[strength > 0], STEEP)
    longest = LONGEST_ARROW * shown.grid.size / ARROWS
    drawn = (place + ARROW * force * longest / np.maximum(strength, full)).ravel()
    return [
        line((drawn.real, drawn.imag), axes, color=style.INK, alpha=0.5, line_width=2.6, **INSIDE),
        line((drawn.real, drawn.imag), axes, color="white", line_width=1.2, **INSIDE),
    ]


def _curves(shown: list[Surface], fit: LangevinFit | None) -> hv.Overlay:
    """One axis: each level's curve, faint where there are no data, over the `fit`'s interval."""
    first, *others = shown
    (x,) = first.grid.axes
    (seen,) = first.grid.support > SUPPORTED
    axes = [*style.space_axes(first.model.units, "x"), hv.Dimension("potential", unit=first.unit)]
    layers = []
    held = []  # the heights that the y axis must hold
    for index, each in enumerate(shown):
        shade = style.colour(index)
        if fit:
            interval = fit.potential_interval(x, time=each.time, labels=each.labels)
            layers.append(band(x, interval, axes, shade))
        (heights,) = each.heights
        known = np.where(seen, heights, np.nan)
        held += [each.span, known]
        layers += [
            line((x, heights), axes, color=shade, line_dash="dotted", alpha=0.3),
            line((x, known), axes, each.title if others else "", color=shade, line_width=2),
        ]
    low, high = style.span(*held)
    floor = low - 0.1 * (high - low)  # where the features are marked
    return finish(
        [*layers, *stimulus.draw(_on_a_line(first.features, floor), axes)],
        " ".join(["A curve.", *(each.in_words() for each in shown)]),
        pd.concat([each.landmarks for each in shown], ignore_index=True),
        title="" if others else first.title,
        xlim=tuple(first.grid.box.flat),
        ylim=style.span(floor, high),
    )
