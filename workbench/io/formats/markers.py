"""What motion capture's text shares: markers named in a row above their X, Y and Z."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.io.recording import Options, Recording
from workbench.io.table import samples
from workbench.io.table.column_names import LENGTH_UNITS, choose_keypoint
from workbench.io.table.header import body
from workbench.io.table.text import Sheet
from workbench.io.table.values import numbers


def recording(
    sheet: Sheet,
    first: int,
    markers: Sequence[tuple[str, int]],
    units: str,
    options: Options,
    rate: float | None = None,
) -> Recording:
    """The chosen marker, of those whose name and column of X are given, from row `first` on.

    The first column counts frames. Unless their `rate` is given, the second is in seconds.
    """
    x = markers[choose_keypoint([name for name, _ in markers], options.keypoint)][1]
    roles = {0: "frame"} | ({} if rate else {1: "time"}) | dict(enumerate("xyz", start=x))
    width = max(markers[-1][1] + 3, *map(len, sheet.rows[first:]))
    names = [roles.get(i, f"column {i + 1}") for i in range(width)]
    frame = body(sheet, first, names, options, pad=True).frame[list(roles.values())].apply(numbers)
    units = LENGTH_UNITS.get(units.casefold(), "")
    found = samples.Samples(frame, {role: role for role in frame}, "s", units)
    return samples.recording(found, replace(options, rate=rate or options.rate))
