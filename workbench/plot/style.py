"""What every plot shares: colours, sizes, the wording of labels, and the ranges of axes.

A *label* describes whole trials, such as "group", and a *level* is one of its values, such as
"blind". Sizes are in pixels, and are conventions that were chosen by eye.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd
import xarray as xr
from bokeh.palettes import Blues256, Cividis256

from workbench._support.arrays import Floats, Ints
from workbench._support.wording import number
from workbench.plot.thinning import some
from workbench.stats import ordered_levels
from workbench.trajectories.dataset import label, texts, units, validate

hv.Store.set_current_backend("bokeh")  # so that options are Bokeh's without hv.extension

# Okabe and Ito's palette, which colour-blind readers can tell apart; the darkest on white first.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
REAL, MODEL, *_ = COLOURS  # for what was recorded, and for what a model gives
# Ranges of colour, from low to high. To find one by name, HoloViews would load many others.
HEIGHTS = list(Cividis256)
AMOUNTS = list(reversed(Blues256))
INK = "#222222"
GREY = "#767676"
FAINT = "#cccccc"
DASHES = ("solid", "dashed", "dotted", "dotdash")
MARKERS = ("circle", "square", "triangle", "diamond")

FULL = 420  # the width inside the axes of a single panel
HALF = 270  # and of each of several
LETTER = 6.5  # the average width of a letter
MAX_LABEL = 24  # letters in a legend's entry
MAX_TITLE = 36  # letters that fit over a panel
MAX_LEVELS = len(COLOURS)  # in one figure
MARGIN = 0.05  # around the data, as a share of their range
GOLDEN = 0.618  # its multiples, modulo 1, spread evenly however many there are
INTERVAL = ["estimate", "ci_low", "ci_high"]  # the columns of a table of estimates
TIME = hv.Dimension("time", unit="s")

Item = TypeVar("Item")
Limits = tuple[tuple[float, float], tuple[float, float]]  # (left, right), (bottom, top)

_TEX = re.compile(r"\$(?=\$)|\\(?=[\[(])")  # the first character of "$$", "\[" or "\("


def cyclic(choices: Sequence[Item], index: int) -> Item:
    """The choice with this index, starting again after the last."""
    return choices[index % len(choices)]


def colour(index: int) -> str:
    """The colour of the level with this index."""
    return cyclic(COLOURS, index)


def level_look(index: int) -> dict[str, Any]:
    """The options of the line of the level with this index. Its dashes tell it apart in grey."""
    return {"color": colour(index), "line_dash": cyclic(DASHES, index), "line_width": 2}


def dodge(index: int, count: int, width: float) -> float:
    """The offset from their centre of one of `count` marks that share a `width` side by side."""
    return width * ((index + 0.5) / count - 0.5)


def jitter(count: int) -> Floats:
    """Offsets within 0.25 of zero that keep `count` points apart, and are the same every time."""
    return (np.arange(count) * GOLDEN + 0.5) % 1 / 2 - 0.25


def short(label: Any, length: int = MAX_LABEL) -> str:
    """A user's label, cut in the middle to fit a legend, a tick or a title."""
    words = " ".join(str(label).split())
    half = (length - 1) // 2
    return words if len(words) <= length else f"{words[:half]}…{words[-half:]}"


def plain(text: str) -> str:
    """The text with an invisible space inside each mark that Bokeh would take to open TeX."""
    return _TEX.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def wrapped(words: str, width: float) -> str:
    """`plain` text in lines of at most `width` pixels."""
    return textwrap.fill(plain(words), int(width / LETTER))


def coordinate(value: float, span: float) -> str:
    """A place on an axis of length `span`, to three digits of that length, wherever zero is."""
    decimals = 2 - math.floor(math.log10(span or 1))
    return number(round(value, decimals) + 0.0, 12)  # the sum turns -0 into 0


def length_unit(unit: str) -> str:
    """The unit of position as an axis shows it, also where the data name none."""
    return unit or "data units"


def space_axes(unit: str, names: Iterable[str] = "xy") -> list[hv.Dimension]:
    """The dimensions of a map."""
    return [hv.Dimension(name, unit=length_unit(unit)) for name in names]


def speed_axis(ds: xr.Dataset) -> hv.Dimension:
    """The dimension of a dataset's speed."""
    return hv.Dimension("speed", unit=f"{length_unit(units(ds))}/s")


def measure_label(name: str, table: pd.DataFrame) -> str:
    """The name of a column of `measures`, with its unit if the table knows it."""
    unit = table.attrs.get("units", {}).get(name)
    return f"{name} ({unit})" if unit else name


def limits(*points: Any) -> Limits:
    """The x and y ranges that hold the finite rows of these (n, 2) arrays, with a margin."""
    stacked = np.concatenate([np.reshape(each, (-1, 2)) for each in points])
    stacked = stacked[np.isfinite(stacked).all(axis=1)]
    if not stacked.size:
        stacked = np.zeros((1, 2))
    margin = MARGIN * np.ptp(stacked, axis=0).max() or 1.0
    left, bottom = stacked.min(axis=0) - margin
    right, top = stacked.max(axis=0) + margin
    return (left, right), (bottom, top)


def span(*values: Any) -> tuple[float, float]:
    """The range of one axis that holds these arrays and numbers, as `limits` gives it."""
    stacked = np.concatenate(values, axis=None, dtype=float)
    return limits(stacked.repeat(2))[0]  # each value v as the point (v, v)


def rows(names: Sequence[str], row_height: int = 21) -> dict[str, Any]:
    """The options of a panel whose named rows stand at y = 0, 1, 2 and so on, from the top."""
    count = len(names)
    return {
        "width": 320,
        "height": row_height * count + 10,
        "ylim": (-0.7, count - 0.3),
        "yticks": list(enumerate(names)),
        "ylabel": "",
        "invert_yaxis": True,
    }


def trial_levels(ds: xr.Dataset, by: str | None) -> Any:
    """Each trial's level of the label `by`. Without a label, all have the one level ""."""
    # `validate` returns the offset of each trial's first sample, and the end of the last.
    return label(ds, by) if by else np.full(validate(ds).size - 1, "")


def split(values: Any, sort: bool = True) -> dict[str, Ints]:
    """The indices of each level among a label's values, by the level as text.

    The levels are in their own order, with a missing value last, or without `sort` as they come.
    """
    names = pd.Series(texts(values))
    indices = names.groupby(names).indices
    first: Any = texts(ordered_levels(values)) if sort else []
    return {level: indices[level] for level in [*first, *names.unique()]}


def sample(items: Iterable[Item], things: str, most: int = MAX_LEVELS) -> tuple[list[Item], str]:
    """An even sample of at `most` so many distinct items, and the note on it from `partly`."""
    distinct = list(dict.fromkeys(items))
    return some(distinct, most), partly(most, len(distinct), things)


def partly(room: int, total: int, things: str) -> str:
    """The note of a figure that has `room` for only some of the `things`; "" if it has all."""
    return f"The figure shows {room:,} of the {total:,} {things}." if room < total else ""
