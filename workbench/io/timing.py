"""From a file's clock to seconds, without guessing."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from workbench.io.cells import MISSING, numbers
from workbench.io.columns import FRAME_UNITS, TIME_UNITS, key
from workbench.io.recording import Options
from workbench.trajectories.frames import Trials

_CLOCK = r"\d+:\d\d:\d\d(?:[.,]\d+)?"
_CUT = r"\d\d?:\d\d(?:[.,]\d+)?"
_DATE_OR_TIME = r"\d:\d|\d[-/. ]\w+[-/. ,]+\d\d"
_RATE_TOLERANCE = 0.2


def in_seconds(trials: Trials, name: str, unit: str, options: Options, usual: str = "") -> Trials:
    """The trials with their clock, the column `name`, in seconds.

    `unit` is what the file states, and `usual` what its format has unless it is plainly seconds.
    """
    unit, asked = unit.casefold(), (options.time_unit or "").casefold()
    if asked and unit not in FRAME_UNITS:
        if unit in TIME_UNITS and TIME_UNITS[unit] != TIME_UNITS.get(asked):
            raise ValueError(
                f'Column "{name}" is in {unit}, but time_unit is "{asked}". '
                "Leave time_unit out, or correct the file's header."
            )
        unit = asked
    unit = unit or _bare_unit(trials, name, options, usual)
    per_second = options.rate if unit in FRAME_UNITS else TIME_UNITS.get(unit)
    if per_second is None and unit in FRAME_UNITS:
        raise ValueError(
            "It counts frames and has no clock. Pass their rate in Hz: rate= (--rate)."
        )
    if per_second is None:
        raise ValueError(f'Column "{name}" is in "{unit}", which is unknown. Pass time_unit=.')
    if per_second != 1:
        trials.time, trials.start_time = trials.time / per_second, trials.start_time / per_second
    if options.rate and unit in TIME_UNITS:
        _warn_of_unused_rate(trials, name, options.rate)
    return trials


def _mean_step(trials: Trials) -> float:
    durations = trials.time[np.cumsum(trials.counts) - 1]
    return float(durations.sum() / max(np.sum(trials.counts - 1), 1))


def _bare_unit(trials: Trials, name: str, options: Options, usual: str) -> str:
    """Bare numbers are seconds only if they have fractions and step by less than 1."""
    step = _mean_step(trials)
    clocks = trials.time[:100], trials.start_time, trials.time  # the first usually settles it
    fractions = any(np.any(clock != np.rint(clock)) for clock in clocks)
    dates = key(name) in ("date", "datetime") and trials.start_time.max() < 1e6  # Excel's days
    if fractions and step < 1 and not dates:
        return "s"
    if usual or (options.rate and not fractions):
        return usual or "frames"
    raise ValueError(
        f'Column "{name}" steps by {step:.3g}, which could be seconds, milliseconds or frames. '
        'Pass time_unit="ms" (--time-unit ms) or another unit, or rate= if it counts frames.'
    )


def _warn_of_unused_rate(trials: Trials, name: str, rate: float) -> None:
    steps = np.diff(trials.time[:10_000])
    if np.any(steps > 0) and abs(np.median(steps[steps > 0]) * rate - 1) > _RATE_TOLERANCE:
        warnings.warn(
            f'rate={rate:g} is not used: column "{name}" gives the time. '
            "To change the rate, use wb.resample.",
            stacklevel=2,
        )


def clock_values(column: pd.Series, dates: pd.Series | None = None) -> pd.Series:
    """A time column as numbers, dates or times of day. `dates` go with times of day."""
    if column.dtype.kind in "fiubmM":
        return column
    text = column.astype("str")
    text = text.mask(text.isin(MISSING))
    present = text.dropna()
    if not present.iloc[:100].str.contains(_DATE_OR_TIME).any():
        return numbers(column)
    if re.fullmatch(_CUT, present.iloc[0]):
        raise ValueError(
            f'Column "{column.name}" has times like "{present.iloc[0]}": a spreadsheet has cut '
            "them, dropping the date and hour and rounding the rest. Export the recording again, "
            "and do not save it from a spreadsheet."
        )
    if not present.str.fullmatch(_CLOCK).all():
        return _dates(text)
    elapsed = pd.to_timedelta(text.str.replace(",", "."))
    return elapsed if dates is None else _dates(dates.astype("str")).dt.normalize() + elapsed


def _dates(text: pd.Series) -> pd.Series:
    """Dates in UTC. The order of day and month must follow from the values."""
    first = text.dropna().iloc[0]
    if re.match(r"\d{4}-\d\d-\d\d", first):
        formats = ["ISO8601"]
    else:
        orders = [False] if re.match(r"\d{4}", first) else [True, False]
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(first, dayfirst=order) for order in orders]
        formats = [form for form in dict.fromkeys(guesses) if form]
        if re.match(r"\d\d?\.\d\d?\.\d{4}", first):  # with points, the day is always first
            formats = formats[:1]
    readings = [pd.to_datetime(text, format=f, utc=True, errors="coerce") for f in formats]
    whole = [dates for dates in readings if dates.count() == text.count()]
    if len(whole) == 1 or (whole and whole[0].equals(whole[1])):
        return whole[0]
    bad, cause = text.notna(), "where the day and the month could be either way round"
    if not whole:
        cause = "which is not a date like the first" if readings else "which is not a date"
        bad &= max(readings, key=pd.Series.count).isna() if readings else True
    row, cell = text.index[bad][0], text[bad].iloc[0]
    raise ValueError(
        f'Column "{text.name}" has "{cell[:40]}" in data row {row + 1}, '
        f"{cause}. Write dates like 2024-01-31 13:45:00."
    )
