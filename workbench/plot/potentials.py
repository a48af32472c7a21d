"""A Langevin fit's surface, as a map and in relief."""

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
from workbench.plot import stimulus, style
from workbench.plot._surface import Surface, surfaces
from workbench.plot.estimates import FAILS, fails, notice
from workbench.trajectories.features import Feature

CONTOURS = 12
ARROWS = 17  # along the longer axis
SHADE = 0.3  # how white or black the steepest slopes are
FADE = 0.85  # how white the map is far from any data


def surface(
    fit: LangevinFit | LangevinModel,
    /,
    *,
    arrows: bool = False,
    part: str = "all",
    extent: ArrayLike | None = None,
    z: float | None = None,
    time: float = 0.0,
    panel_size: style.Size = None,
    labels: Labels | None = None,
    **named: Any,
) -> style.Figure:
    """The potential as a map, dark where it attracts (Morash and Brillinger, Figs. 3 and 4a).

    `labels` choose the ``stimulus`` and the level of the `fit`'s `by`. Left open, each level has a
    panel, on the first stimulus with every kind of feature. The map fades where there are no
    data, and its colours span the heights where there are. One axis is drawn as a curve with its
    95% interval, and three as the slice at `z`, by default the data's median.

    `arrows` adds the force. `part` is "features" for the feature terms alone, or "general" for all
    the others. `extent` is the lowest and the highest corner, and `time` places features that move.

    >>> figure = wb.plot.surface(fit, stimulus="s03", arrows=True)
    """
    shown, note = surfaces(fit, {**(labels or {}), **named}, part, extent, z, time)
    if fails(fit):
        return style.grid([_features_only(shown[0])], panel_size, FAILS)
    span = min(each.span[0] for each in shown), max(each.span[1] for each in shown)
    if shown[0].model.dims == 1:
        return style.grid([_profiles(shown, span)], panel_size, note)
    kinds = {feature.kind for each in shown for feature in each.features}
    return style.grid([_map(each, span, arrows, kinds) for each in shown], panel_size, note)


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
    panel_size: style.Size = None,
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
    (shown,), note = surfaces(fit, {**(labels or {}), **named}, part, extent, z, time, most=1)
    if shown.model.dims == 1:
        raise Refusal("A relief needs two axes.", "wb.plot.surface draws one axis as a curve.")
    if fails(fit):
        return notice(panel_size)
    from workbench.plot._relief import painted  # which loads Matplotlib

    pixels = painted(shown, azimuth, elevation)
    height, width, _ = pixels.shape
    picture = hv.RGB(pixels[:, :, :3], bounds=(0, 0, width, height))
    look: dict[str, Any] = {"title": shown.title, "width": 480, "xaxis": None, "yaxis": None}
    words = f"A relief. {shown.in_words()}"
    panel = style.finish(picture, words, shown.landmarks, extent=((0, width), (0, height)), **look)
    return style.grid([panel], panel_size, note)


def _features_only(shown: Surface) -> hv.Overlay:
    """The stimulus without a surface, whose hollows would be read as effects."""
    axes = style.space_axes(shown.model.units)
    marks = shown.features
    look: dict[str, Any] = {"extent": shown.box.T.tolist(), "invert_yaxis": shown.model.y_down}
    if shown.model.dims == 1:
        marks = _on_a_line(marks, 0.0)
        look = {"xlim": tuple(shown.box[:, 0]), "ylim": (-1, 1), "yaxis": None, "height": 80}
    words = f"The stimulus alone{stimulus.in_words(shown.features)}."
    return style.finish([hv.Curve([], *axes), *stimulus.draw(marks, axes)], words, **look)


def _on_a_line(features: list[Feature], height: float) -> list[Feature]:
    return [Feature(each.kind, np.array([[each.track[0, 0], height]])) for each in features]


def _map(shown: Surface, span: tuple[float, float], arrows: bool, kinds: set[str]) -> hv.Overlay:
    axes = style.space_axes(shown.model.units)
    y_down = shown.model.y_down
    image = hv.Image((*shown.axes, shown.heights.astype(np.float32)), axes, "potential").opts(
        cmap="cividis",
        clim=span,
        colorbar=True,
        clabel=style.plain(f"potential ({shown.unit})"),
    )
    grey, opacity = _shading(shown, y_down)
    layers = [
        image,
        hv.Curve(_contours(shown, span), *axes).opts(color="white", alpha=0.4, line_width=1),
        hv.RGB((*shown.axes, grey, grey, grey, opacity), axes, list("RGBA")),
        *(_arrows(shown, axes) if arrows else []),
        *stimulus.draw(shown.features, axes, kinds, scale=0.8),  # so that the wells show
    ]
    words = f"A map. {shown.in_words()}{' Arrows show the force.' if arrows else ''}"
    look: dict[str, Any] = {"title": shown.title, "width": 380, "invert_yaxis": y_down}
    return style.finish(layers, words, shown.landmarks, extent=shown.box.T.tolist(), **look)


def _shading(shown: Surface, y_down: bool) -> tuple[np.ndarray, np.ndarray]:
    """A grey and its opacity: light from the upper left, and white where there are no data.

    The light shows a small well on a large slope, which colour alone would not.
    """
    along_y, along_x = np.gradient(shown.heights)
    slopes = np.hypot(along_y, along_x)[shown.support > 0.5]
    steep = np.quantile(slopes, 0.9) if len(slopes) else 0
    light = np.tanh((along_x + (along_y if y_down else -along_y)) / (1.5 * steep or np.inf))
    shade = SHADE * abs(light)
    fade = FADE * (1 - shown.support)
    opacity = fade + shade * (1 - fade)
    grey = (fade + (light > 0) * shade * (1 - fade)) / np.maximum(opacity, 1e-9)
    return (255 * grey).astype(np.uint8), (255 * opacity).astype(np.uint8)


def _contours(shown: Surface, span: tuple[float, float]) -> Floats:
    """The points of every contour line where there are data, with NaN between lines."""
    known = np.ma.masked_where(shown.support <= 0, shown.heights)
    levels = np.linspace(*span, CONTOURS + 1)[1:] - 1e-6 * np.ptp(span)
    x, y = shown.axes
    traced: Any = contour_generator(x, y, known, line_type="Separate").multi_lines(levels)
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap, *(part for lines in traced for line in lines for part in (line, gap))])


def _arrows(shown: Surface, axes: list[hv.Dimension]) -> list[hv.VectorField]:
    """The force on a coarse grid where there are data; the strongest tenth are of one length."""
    step = max(shown.heights.shape) // ARROWS
    coarse = np.zeros(shown.support.shape, dtype=bool)
    coarse[step // 2 :: step, step // 2 :: step] = True
    points = shown.points[(coarse & (shown.support > 0.5)).ravel()]
    force = shown.model.force(points, time=shown.time)[:, :2] @ [1, 1j]
    if not force.any():
        return []
    full = np.quantile(abs(force[force != 0]), 0.9)
    length = np.minimum(abs(force) / full, 1) * 0.85 * np.ptp(shown.box, axis=0).max() / ARROWS
    columns = (*points.T[:2], np.angle(force), length)
    edge = {"color": style.INK, "alpha": 0.5, "line_width": 2.6}
    as_given = {"magnitude": hv.dim("Magnitude"), "rescale_lengths": False}  # a name is scaled to 1
    return [
        hv.VectorField(columns, axes).opts(**as_given, **look)
        for look in (edge, {"color": "white", "line_width": 1.2})
    ]


def _profiles(shown: list[Surface], span: tuple[float, float]) -> hv.Overlay:
    """One axis: each level's curve, faint where there are no data, over its interval."""
    first = shown[0]
    x = first.axes[0]
    seen = first.support[0] > 0.5
    layers = []
    axes = [*style.space_axes(first.model.units, ["x"]), hv.Dimension("potential", unit=first.unit)]
    for index, each in enumerate(shown):
        shade = style.colour(index)
        name = each.title if len(shown) > 1 else ""
        if each.fit is not None and each.part == "all":
            band = each.fit.potential_interval(x, time=each.time, labels=each.labels)
            layers.append(style.band(x, band, axes, shade))
        faint = hv.Curve((x, each.heights[0]), *axes).opts(color=shade, line_dash="dotted")
        solid = hv.Curve((x, np.where(seen, each.heights[0], np.nan)), *axes, label=name)
        layers += [faint.opts(alpha=0.3), solid.opts(color=shade, line_width=2)]
    low, high = style.span(span, *(each.heights[0, seen] for each in shown))
    floor = low - 0.1 * (high - low)
    return style.finish(
        layers + stimulus.draw(_on_a_line(first.features, floor), axes),
        " ".join(["A curve.", *(each.in_words() for each in shown)]),
        pd.concat([each.landmarks for each in shown], ignore_index=True),
        title=first.title if len(shown) == 1 else "",
        xlim=tuple(first.box[:, 0]),
        ylim=style.span(floor, high),
    )
