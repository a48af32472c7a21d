"""A Langevin fit's surface, as a map and in relief, and its features' strengths."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import BasicTickFormatter
from contourpy import contour_generator
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.plot import _intervals, _scaffold, stimulus, style
from workbench.plot._perspective import WIDTH, View
from workbench.plot._terrain import Terrain, terrains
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
    **labels: Any,
) -> hv.Overlay | hv.Layout:
    """The potential as a map, dark where it attracts (Morash and Brillinger, Figs. 3 and 4a).

    `labels` choose the ``stimulus`` and the level of the fit's `by`. Left open, each level has a
    panel, on the first stimulus with every kind of feature. The map fades where there are no
    data, and its colours span the heights where there are. One axis is drawn as a curve with its
    95% interval, and three as the slice at `z`, by default the data's median.

    Args:
        arrows: also draw the force.
        part: ``"features"`` draws the feature terms alone, and ``"general"`` all the others.
        extent: the lowest and highest corner to draw.
        time: seconds into a trial, which places features that move.
    """
    shown, note = terrains(fit, labels, part, extent, z, time)
    if shown[0].model.dims == 1:
        return _profiles(shown, note)
    span = _common_span(shown)
    return style.panels(
        [
            _map(
                each,
                span,
                arrows,
                note,
                alone=len(shown) == 1,
                keyed=index == min(1, len(shown) - 1),
            )
            for index, each in enumerate(shown)
        ]
    )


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
    **labels: Any,
) -> hv.Overlay:
    """The potential in relief (Morash and Brillinger, Fig. 4b), where there are data.

    `azimuth` turns the view and `elevation` raises it, in degrees. The other arguments are
    `surface`'s, but of levels left open only the first is drawn.
    """
    if not 0 < elevation < 90:
        raise ValueError(f"elevation must be between 0 and 90 degrees, not {elevation!r}.")
    (terrain, *others), note = terrains(fit, labels, part, extent, z, time)
    if terrain.model.dims == 1:
        raise ValueError("A relief needs two axes. wb.plot.surface draws one axis as a curve.")
    low, high = np.column_stack([terrain.box, terrain.span])
    view = View(low, high, azimuth, elevation)
    pixels, box = view.paint(terrain.heights, terrain.support)
    frame, ends = _scaffold.frame(view, terrain)
    figure = frame * hv.RGB(pixels, bounds=box, vdims=list("RGBA")) * _scaffold.pins(view, terrain)
    note += f" {terrain.model.by}= chooses another level." if others else ""
    return style.finish_map(
        figure,
        f"A relief. {terrain.in_words()} {note}".strip(),
        terrain.landmarks(),
        extent=style.limits(ends, np.reshape(box, (2, 2))),
        width=WIDTH,
        title=terrain.title,
        xaxis=None,
        yaxis=None,
        show_legend=False,
    )


def coefficients(fit: LangevinFit | Mapping[str, LangevinFit]) -> hv.Overlay | hv.Layout:
    """Each feature term's strength by level, with friction 1 and a 95% interval.

    Each shape of term has a panel. Several fits, by name, stand side by side.
    """
    if not (figures := _intervals.panels(fit if isinstance(fit, Mapping) else {"": fit})):
        raise ValueError('There is no feature term to draw. Fit one, such as wb.Well("target", 1).')
    return style.panels(figures, columns=1)


def _common_span(shown: list[Terrain]) -> tuple[float, float]:
    lows, highs = zip(*(each.span for each in shown), strict=True)
    return min(lows), max(highs)


def _map(
    terrain: Terrain, span: tuple[float, float], arrows: bool, note: str, alone: bool, keyed: bool
) -> hv.Overlay:
    axes = style.space_axes(terrain.model.units)
    image = hv.Image((*terrain.axes, terrain.heights.astype(np.float32)), axes, "potential").opts(
        cmap=style.SEQUENTIAL,
        clim=span,
        colorbar=keyed,
        clabel=style.plain(f"potential ({terrain.unit})"),
        colorbar_opts={
            "width": 12,
            "title_text_font_style": "normal",
            "title_standoff": 6,
            "padding": 6,
        },
        cformatter=BasicTickFormatter(power_limit_high=8, power_limit_low=-5),
    )
    grey, opacity = _veil(terrain)
    veil = hv.RGB((*terrain.axes, grey, grey, grey, opacity), axes, list("RGBA"))
    contours = hv.Curve(_contours(terrain, span), *axes).opts(
        color="white", alpha=0.4, line_width=1
    )
    forces = _arrows(terrain) if arrows else np.empty((0, 2))
    edges = hv.Curve(forces, *axes).opts(color=style.INK, alpha=0.5, line_width=2.6)
    cores = hv.Curve(forces, *axes).opts(color="white", line_width=1.2)
    marks = stimulus.draw(terrain.features, axes, kinds=list(terrain.model.features.kind.unique()))
    for layer in (layer for layer in marks if isinstance(layer, hv.Points)):
        layer.opts(size=0.7 * layer.opts.get("style").kwargs["size"])  # so that the wells show
    figure = image * contours * veil * edges * cores * marks
    words = f"A map. {terrain.in_words()}{' Arrows show the force.' if arrows else ''}"
    return style.finish_map(
        figure,
        f"{words} {note}".strip() if keyed else words,
        terrain.landmarks(),
        extent=tuple(map(tuple, terrain.box.T)),  # type: ignore[arg-type]
        width=400 if alone else 310,
        title=terrain.title,
        show_legend=bool(terrain.features),
        legend_position="bottom",
        legend_opts={"padding": 2, "margin": 2, "spacing": 12},
    )


def _veil(terrain: Terrain) -> tuple[np.ndarray, np.ndarray]:
    """A grey and its opacity: light from the upper left, and white where there are no data.

    The light shows a small well on a large slope, which colour alone would not.
    """
    upwards, rightwards = np.gradient(terrain.heights)
    steep = (
        np.quantile(np.hypot(upwards, rightwards)[terrain.support > 0.5], 0.9)
        if terrain.support.max() > 0.5
        else 0
    )
    light = np.tanh((rightwards - upwards) / (1.5 * steep or np.inf))
    shade, fade = SHADE * abs(light), FADE * (1 - terrain.support)
    opacity = fade + shade * (1 - fade)
    grey = (fade + (light > 0) * shade * (1 - fade)) / np.maximum(opacity, 1e-9)
    return (255 * grey).astype(np.uint8), (255 * opacity).astype(np.uint8)


def _contours(terrain: Terrain, span: tuple[float, float]) -> Floats:
    known = np.ma.masked_where(terrain.support <= 0, terrain.heights)
    x, y = terrain.axes
    tracer = contour_generator(x, y, known, line_type="ChunkCombinedNan")
    levels = np.linspace(*span, CONTOURS + 1)[1:] - 1e-6 * np.ptp(span)
    lines: list[Any] = [tracer.lines(level)[0][0] for level in levels]
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap, *(part for line in lines if line is not None for part in (line, gap))])


def _arrows(terrain: Terrain) -> Floats:
    """The force on a coarse grid where there are data; the strongest tenth are of one length."""
    step = max(len(axis) for axis in terrain.axes) // ARROWS
    coarse = np.zeros(terrain.support.shape, dtype=bool)
    coarse[step // 2 :: step, step // 2 :: step] = True
    points = terrain.points[(coarse & (terrain.support > 0.5)).ravel()]
    force = terrain.force(points)[:, :2] @ [1, 1j]
    if not force.any():
        return np.empty((0, 2))
    full = np.quantile(abs(force[force != 0]), 0.9)
    arrow = force / np.maximum(abs(force), full) * 0.85 * np.ptp(terrain.box, axis=0).max() / ARROWS
    shape = np.array([-0.5, 0.5, 0.15 + 0.2j, 0.5, 0.15 - 0.2j, np.nan])
    lines = ((points[:, :2] @ [1, 1j])[:, None] + arrow[:, None] * shape).ravel()
    return np.column_stack([lines.real, lines.imag])


def _profiles(shown: list[Terrain], note: str) -> hv.Overlay:
    """One axis: each level's curve, faint where there are no data, over its interval."""
    first, layers, reach = shown[0], [], list(_common_span(shown))
    x, seen = first.axes[0], first.support > 0.5
    axes = [*style.space_axes(first.model.units, ["x"]), style.axis("potential", first.unit)]
    for index, terrain in enumerate(shown):
        shade, name = style.colour(index), style.short(terrain.level) if len(shown) > 1 else ""
        if terrain.fit is not None and terrain.part == "all":
            band = terrain.fit.potential_interval(x, time=terrain.time, **terrain.labels)
            area = hv.Area((x, band.ci_low, band.ci_high), axes[0], [axes[1], "upper"])
            layers.append(area.opts(color=shade, alpha=0.2, line_color=None))
        solid = hv.Curve((x, np.where(seen, terrain.heights, np.nan)), *axes, label=name)
        faint = hv.Curve((x, terrain.heights), *axes).opts(
            color=shade, alpha=0.3, line_dash="dotted"
        )
        layers += [faint, solid.opts(color=shade, line_width=2)]
        reach += [terrain.heights[seen].min(), terrain.heights[seen].max()] if seen.any() else []
    low, high = min(reach), max(reach)
    floor = low - 0.15 * (high - low)
    marks = [Feature(f.kind, np.array([[f.track[0, 0], floor]])) for f in first.features]
    return style.finish(
        hv.Overlay(layers) * stimulus.draw(marks, axes),
        " ".join(["A curve.", *(each.in_words() for each in shown), note]).strip(),
        pd.concat([each.landmarks() for each in shown], ignore_index=True),
        width=420,
        title=first.title
        if len(shown) == 1
        else f"stimulus {first.stimulus}" * bool(first.stimulus),
        xlim=tuple(first.box[:, 0]),
        ylim=(low - 0.25 * (high - low), high + 0.15 * (high - low)),
    )
