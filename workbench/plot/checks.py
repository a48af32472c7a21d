"""Whether a Langevin fit holds: at other rates, against real trials, and what it predicts."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats
from workbench.langevin.checks import compare_twins, measure_in_words, twins
from workbench.langevin.fit import LangevinFit
from workbench.langevin.simulate import search_times as searching
from workbench.plot import style
from workbench.plot.thinning import spread
from workbench.trajectories.dataset import label, text, texts, units, validate
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import default_radius, measures
from workbench.trajectories.runs import even_runs

MAX_TERMS = 8
MAX_KINDS = 2
MAX_STEPS = 500  # of a drawn curve
MAX_CURVES = 8
CELLS = 24
DASHES = ("solid", "dashed", "dotted", "dotdash")


def rates(table: pd.DataFrame) -> hv.Overlay | hv.Layout:
    """The result of `compare_rates`: each estimate and its 95% interval against the rate."""
    if not isinstance(table, pd.DataFrame) or table.index.names != ["term", "rate"]:
        raise ValueError("This plots the result of wb.compare_rates(fit, study).")
    rows = table.reset_index()
    if rows.empty:
        raise ValueError("There is nothing to draw: the fit has no mass and no feature term.")
    keys = rows.term.str.extract(r"^(?P<name>.*?)(?: \[(?P<level>.*)\])?$").fillna("")
    names, levels = list(keys["name"].unique()), list(keys.level[keys.level != ""].unique())
    return style.panels(
        [
            _against_rate(rows[keys["name"] == name], name, keys.level, levels, keyed=index == 1)
            for index, name in enumerate(names[:MAX_TERMS])
        ]
    )


def simulated(
    source: LangevinFit | xr.Dataset,
    other: xr.Dataset | Mapping[str, xr.Dataset],
    /,
    radius: float | None = None,
    seed: int | None = 0,
) -> hv.Layout:
    """Real trials against simulated ones: occupancy, speed, straightness, dwell and arrival.

    ``simulated(fit, study)`` simulates a twin of each trial, as `compare_simulated` does.
    ``simulated(study, paths)`` takes paths of your own, or several datasets by name. Within
    `radius` of a feature counts as near it.
    """
    if isinstance(source, LangevinFit):
        radius = radius or default_radius(other)  # type: ignore[arg-type]
        source, other = twins(source, other, seed)  # type: ignore[arg-type]
    made = {"simulated": other} if isinstance(other, xr.Dataset) else dict(other)
    radius, sides = radius or default_radius(source), {"real": source} | made
    tables = {name: measures(ds, radius) for name, ds in sides.items()}
    kinds = searching.ordered_kinds(feature_table(source))
    kinds = [
        k
        for k in kinds
        if all(t.get(f"dwell_{k}", pd.Series()).notna().any() for t in tables.values())
    ]
    compared = {name: compare_twins(source, ds, radius) for name, ds in made.items()}
    numbers = pd.concat(compared, names=["model"]) if len(made) > 1 else compared[next(iter(made))]
    unit = f"{style.length_unit(units(source))}/s"
    figures = [
        _distributions(tables, "speed", f"mean speed ({unit})", numbers),
        _distributions(tables, "straightness", "straightness (0 to 1)", keyed=True),
    ]
    for kind in kinds[:MAX_KINDS]:
        near = f"time near the {style.short(kind, 16)} (s)"
        searches = {name: searching.censored(table, kind) for name, table in tables.items()}
        words = searching.describe_searches(searching.search_table(searches))
        look = {"width": style.HALF, "height": 170, "show_legend": False}
        figures += [
            _distributions(tables, f"dwell_{kind}", near),
            _arrival_curves(searches, kind, f"Reaching the {kind}. {words}", None, **look),
        ]
    return style.panels([*figures, *_occupancy(sides, compared)])


def search_times(
    paths: xr.Dataset | Mapping[str, xr.Dataset],
    kind: str | None = None,
    radius: float | None = None,
    *,
    by: str | None = None,
) -> hv.Overlay:
    """The share of paths that have arrived by each time, for each named layout or level of `by`.

    Paths from ``simulate(until=...)`` say when they arrived. For others, arriving is coming
    within `radius` of a `kind` of feature. A path that never arrives counts as still searching
    until its end (Kaplan and Meier), so a layout that few solve does not look fast.
    """
    searches = {}
    for name, ds in (
        paths if isinstance(paths, Mapping) and not isinstance(paths, xr.Dataset) else {"": paths}
    ).items():
        validate(ds)
        found = searching.arrivals(ds, kind, radius)
        levels = pd.Series(texts(label(ds, by)) if by else "", ds.get_index("trial"))
        for level, own in found.groupby(levels[found.index].to_numpy()):
            searches[", ".join(filter(None, [text(name), level])) or "all"] = own
    if not 0 < len(searches) <= MAX_CURVES:
        raise ValueError(f"There are {len(searches)} curves to draw; choose 1 to {MAX_CURVES}.")
    table = searching.search_table(searches)
    words = searching.describe_searches(table)
    return _arrival_curves(searches, kind, words, table, show_legend=len(searches) > 1)


def _against_rate(
    rows: pd.DataFrame, name: str, level: pd.Series, levels: list[str], keyed: bool
) -> hv.Overlay:
    layers: list[Any] = [hv.HLine(0).opts(color="#cccccc", line_width=1, level="underlay")]
    values = np.append(rows[["ci_low", "estimate", "ci_high"]].to_numpy(float), 0.0)
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    margin, parts = 0.08 * (high - low) or 1.0, []
    for key, own in rows.groupby(level, sort=False):
        shade = style.colour(levels.index(key)) if key else style.INK
        x = own.rate * 1.2 ** ((levels.index(key) + 0.5) / len(levels) - 0.5 if key else 0)
        bars = hv.Segments((x, own.ci_low, x, own.ci_high.clip(upper=high + margin)))
        dots = hv.Scatter((x, own.estimate), label=style.short(key, 16)).opts(color=shade, size=7)
        line = hv.Curve((x, own.estimate)).opts(color=shade, line_width=1, alpha=0.5)
        layers += [bars.opts(color=shade, line_width=1.5), line, dots]
        known = own.dropna(subset="estimate")
        listed = [f"{row.estimate:.3g} at {row.rate:.3g} Hz" for row in known.itertuples()]
        parts.append(f"The {own.term.iloc[0]} is {', '.join(listed) or 'not estimated'}.")
    ticks = sorted(set(rows.rate))
    return style.finish(
        hv.Overlay(layers),
        " ".join(parts),
        rows,
        title=style.short(name),
        width=style.HALF,
        height=140,
        logx=True,
        xlim=(ticks[0] / 1.4, ticks[-1] * 1.4),
        ylim=(low - margin, high + margin),
        xticks=[(tick, f"{tick:.3g}") for tick in ticks],
        xlabel="sampling rate (Hz)",
        ylabel="mass (s)" if name == "mass" else "strength",
        show_legend=keyed and bool(levels),
    )


def _steps(curves: Mapping[str, tuple[Floats, Floats]]) -> hv.Overlay:
    layers = []
    for index, (name, (x, share)) in enumerate(curves.items()):
        kept = spread(len(x), MAX_STEPS)
        points = np.column_stack([np.repeat(x[kept], 2)[1:], np.repeat(share[kept], 2)[:-1]])
        look = {"color": style.colour(index), "line_dash": DASHES[index % len(DASHES)]}
        layers.append(hv.Curve(points, label=style.short(name)).opts(**look, line_width=2))
    return hv.Overlay(layers)


def _distributions(
    tables: Mapping[str, pd.DataFrame],
    measure: str,
    xlabel: str,
    numbers: pd.DataFrame | None = None,
    keyed: bool = False,
) -> hv.Overlay:
    """For each side, the share of trials at or under each value."""
    values = {name: np.sort(table[measure].dropna()) for name, table in tables.items()}
    values = {name: own for name, own in values.items() if len(own)}
    curves = {k: (np.append(v[0], v), np.linspace(0, 1, len(v) + 1)) for k, v in values.items()}
    medians = ", ".join(f"{np.median(own):.3g} ({name})" for name, own in values.items())
    return style.finish(
        _steps(curves) if curves else hv.Curve([]),
        f"The median {measure_in_words(measure)} is {medians or 'unknown'}.",
        numbers,
        width=style.HALF,
        height=170,
        xlabel=xlabel,
        ylabel="share of trials under",
        ylim=(-0.02, 1.02),
        show_legend=keyed,
    )


def _arrival_curves(
    searches: Mapping[str, pd.DataFrame],
    kind: str | None,
    words: str,
    table: pd.DataFrame | None,
    **options: Any,
) -> hv.Overlay:
    curves = {name: searching.arrived_by(found) for name, found in searches.items()}
    return style.finish(
        _steps(curves),
        words,
        table,
        xlabel=f"time to reach the {style.short(kind, 16)} (s)" if kind else "search time (s)",
        ylabel="share that has arrived",
        xlim=(0, max(time[-1] for time, _ in curves.values()) or 1),
        ylim=(-0.02, 1.02),
        **options,
    )


def _occupancy(
    sides: Mapping[str, xr.Dataset], compared: Mapping[str, pd.DataFrame]
) -> list[hv.Overlay]:
    """The share of time in each cell of a grid; three axes are seen from above."""
    points = {name: even_runs(ds).position[:, :2] for name, ds in sides.items()}
    unit, real = units(sides["real"]), points["real"]
    words = {"real": "Where the real trials spend their time."} | {
        name: f"Occupancy overlaps the real by {table.overlap['occupancy']:.0%} ({name})."
        for name, table in compared.items()
    }
    if real.shape[1] == 1:
        curves = {k: (np.sort(v[:, 0]), np.linspace(0, 1, len(v))) for k, v in points.items()}
        look: dict[str, Any] = {"width": style.HALF, "height": 170, "show_legend": False}
        look |= {"xlabel": f"x ({style.length_unit(unit)})", "ylabel": "share of time under"}
        return [style.finish(_steps(curves), " ".join(words.values()), **look)]
    extent = style.limits(real)
    spans = np.ptp(extent, axis=1)
    cells = np.maximum(CELLS * spans / spans.max(), 4).astype(int)
    counts = {
        name: np.histogram2d(own[:, 0], own[:, 1], cells, extent) for name, own in points.items()
    }
    shares = {name: 100 * counts[name][0].T / len(own) for name, own in points.items()}
    top = np.quantile(shares["real"][shares["real"] > 0], 0.98)
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in counts["real"][1:]]
    figures = []
    for index, (name, share) in enumerate(shares.items()):
        image = hv.Image((*centres, share), style.space_axes(unit), "share").opts(
            cmap="Blues",
            clim=(0, top),
            colorbar=index == 1,
            clabel="time (%)",
            colorbar_opts={"width": 12, "title_text_font_style": "normal", "title_standoff": 6},
        )
        look = {"width": style.HALF, "title": f"Occupancy: {style.short(name)}"}
        figures.append(style.finish_map(image, words[name], extent=extent, **look))
    return figures
