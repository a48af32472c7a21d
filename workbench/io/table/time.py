"""From a file's clock to seconds, without guessing."""

import re
import warnings

import numpy as np
import pandas as pd

from workbench._support.arrays import offsets_of
from workbench.io.recording import FRAME_UNITS, TIME_UNITS, Options, advice
from workbench.io.table.column_names import key
from workbench.io.table.values import MISSING, numbers
from workbench.trajectories.clock import EPOCH, unround
from workbench.trajectories.frames import Trials

_CLOCK = r"\d+:\d\d:\d\d(?:[.,]\d+)?"  # 13:45:00.25
# 1:45 PM, with or without seconds
_HALF_DAYS = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?[AaPp][Mm]"
# 45:00.3, which is what a spreadsheet leaves of a date and time
_CUT = r"\d\d?:\d\d(?:[.,]\d+)?"
_DATE_OR_TIME = r"\d:\d|\d[-/. ]\w+[-/. ,]+\d\d"
# 31/01/2024 or 01-31-24: the three numbers, and whatever follows them
_NUMERIC_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(\D.*|)$"
_ZONE = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d)"
_RATE_TOLERANCE = 0.2  # a given rate may be so far off the clock's before that is worth a warning
_SERIAL_DAYS = (36_526, 51_136)  # the years 2000 to 2039


def in_seconds(trials: Trials, name: str, unit: str, options: Options, usual: str = "") -> Trials:
    """The trials with their clock, the column `name`, in seconds.

    `unit` is what the file states, and `usual` what its format has unless it is plainly seconds.
    """
    unit = unit.casefold()
    asked = (options.time_unit or "").casefold()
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
            f"It counts frames and has no clock. Pass their rate in Hz, as in {advice(rate=30)}."
        )
    if per_second is None:
        raise ValueError(
            f'Column "{name}" is in "{unit}", which is unknown. '
            f"Name the unit, as in {advice(time_unit='ms')}."
        )
    if per_second != 1:
        trials.time = trials.time / per_second
        trials.start_time = trials.start_time / per_second
        if trials.start_time.max() > EPOCH:
            trials.time = trials.time.round(6)
    if unit in TIME_UNITS:
        unround(trials.time, trials.start_time, trials.position, offsets_of(trials.counts))
        if options.rate:
            _warn_of_unused_rate(trials, name, options.rate)
    return trials


def _mean_step(trials: Trials) -> float:
    """The mean time between samples over all trials, in the clock's own unit."""
    durations = trials.time[np.cumsum(trials.counts) - 1]
    return float(durations.sum() / max(np.sum(trials.counts - 1), 1))


def _bare_unit(trials: Trials, name: str, options: Options, usual: str) -> str:
    """Bare numbers are seconds only if they have fractions and step by less than 1.

    Otherwise they are in the format's `usual` unit, or frames if a rate was given and they count up
    by 1. Anything else is refused.
    """
    step = _mean_step(trials)
    clocks = trials.time[:100], trials.start_time, trials.time  # the first usually settles it
    fractions = any(np.any(clock != np.rint(clock)) for clock in clocks)
    longest = 0.1 if usual == "ms" else 1  # a fast mouse steps by 0.98 ms
    if fractions and step < longest and not _may_be_days(name, trials.start_time, step):
        return "s"
    if usual or (options.rate and not fractions and _counts_frames(trials.time)):
        return usual or "frames"
    frames = advice(time_unit="frames", **{} if options.rate else {"rate": 30})
    raise ValueError(
        f'Column "{name}" steps by {step:.3g}, which could be seconds, milliseconds, days or '
        f"frames. Name the unit, as in {advice(time_unit='ms')}; or for frames, {frames}."
    )


def _may_be_days(name: str, starts: np.ndarray, step: float) -> bool:
    """Whether numbers could be dates that a spreadsheet has written as days since 1900."""
    if key(name) in ("date", "datetime"):
        return bool(starts.max() < 1e6)
    recent = np.all((starts > _SERIAL_DAYS[0]) & (starts < _SERIAL_DAYS[1]))
    return bool(recent and (key(name) == "timestamp" or 0 < step < 1e-4))


def _counts_frames(time: np.ndarray) -> bool:
    """Whether whole numbers mostly step by 1. Milliseconds at a given rate do not."""
    steps = np.diff(time[:100_000])
    return bool(2 * np.sum(steps == 1) >= np.sum(steps >= 0) + 2 * np.sum(steps == 0))


def _warn_of_unused_rate(trials: Trials, name: str, rate: float) -> None:
    """Warn if the user's rate disagrees with the file's clock, which is what is used."""
    steps = np.diff(trials.time[:10_000])
    if np.any(steps > 0) and abs(np.median(steps[steps > 0]) * rate - 1) > _RATE_TOLERANCE:
        warnings.warn(
            f'rate={rate:g} is not used: column "{name}" gives the time. '
            "To change the rate, use wb.resample.",
            stacklevel=2,
        )


def clock_values(column: pd.Series, dates: pd.Series | None, options: Options) -> pd.Series:
    """A time column of text as numbers, dates or times of day. `dates` go with times of day."""
    text = column.astype("str")
    text = text.mask(text.isin(MISSING))
    present = text.dropna()
    if not present.iloc[:100].str.contains(_DATE_OR_TIME).any():
        return numbers(column)
    if re.fullmatch(_CUT, present.iloc[0]):
        way = advice(columns={"time": None}, rate=30)
        raise ValueError(
            f'Column "{column.name}" has times like "{present.iloc[0]}": a spreadsheet has cut '
            "them, dropping the date and hour and rounding the rest. Export the recording again, "
            "and do not save it from a spreadsheet. Write hours and minutes like 06:30:00. If the "
            f"rows are evenly spaced, pass their rate, as in {way}."
        )
    if present.str.fullmatch(_CLOCK).all():
        elapsed = pd.to_timedelta(text.str.replace(",", "."))
    elif present.str.fullmatch(_HALF_DAYS).all():
        elapsed = _dates("1970-01-01 " + text) - pd.Timestamp(0, tz="UTC")
    else:
        return _without_summer_time(_dates(text, options.date_order), text)
    if dates is None:
        return elapsed
    days = _dates(dates.astype("str"), options.date_order).dt.normalize()
    return _without_summer_time(days + elapsed, text)


def _without_summer_time(times: pd.Series, text: pd.Series) -> pd.Series:
    """The times, unless they have no zone and lose just an hour, once, in a night to Sunday."""
    steps = times.diff()
    back = steps <= pd.Timedelta(0)
    if not back.any():
        return times
    # A single step back, with none two rows to either side, that is an hour short of the step
    # before it to within a tenth of that step.
    alone = back & ~back.shift(2, fill_value=False) & ~back.shift(-2, fill_value=False)
    hour_short = ((steps + pd.Timedelta(hours=1)) / steps.shift()).between(0.9, 1.1)
    sunday_night = (times.dt.day_of_week == 6) & (times.dt.hour < 4)
    for row, stamp in text[alone & hour_short & sunday_night].items():
        if not re.search(_ZONE, stamp):
            raise ValueError(
                f'Column "{text.name}" repeats an hour at "{stamp}" in data row {row + 1}, as '
                "local time does when summer time ends. Export it in UTC, or write each time "
                "with its zone, like 2024-10-27 02:00:00+01:00."
            )
    return times


def _dates(text: pd.Series, order: str | None = None) -> pd.Series:
    """Dates in UTC. Unless it is given, the order of day, month and year must follow from them."""
    readings = [_parsed(spelling) for spelling in _year_first(text, order)]
    complete_readings = [dates for dates in readings if dates.count() == text.count()]
    if complete_readings and all(dates.equals(complete_readings[0]) for dates in complete_readings):
        return complete_readings[0]
    if complete_readings:
        bad = text.notna()
        cause = "where the day and the month could be either way round"
        way = f"Name their order (dmy, mdy or ymd), as in {advice(date_order='dmy')}"
    else:
        bad = text.notna() & max(readings, key=pd.Series.count).isna()
        cause = "which is not a date"
        way = "Write dates like 2024-01-31 13:45:00"
    raise ValueError(
        f'Column "{text.name}" has "{text[bad].iloc[0][:40]}" in data row '
        f"{text.index[bad][0] + 1}, {cause}. {way}."
    )


def _year_first(text: pd.Series, order: str | None) -> list[pd.Series]:
    """Each way to read dates such as 01/02/24, with the year first. Others stay as they are."""
    first = re.match(_NUMERIC_DATE, text.dropna().iloc[0])
    if first is None:
        dated = text.str.contains(r"\d{4}|[A-Za-z]{3}\W+\d") & ~text.str.match(_NUMERIC_DATE)
        return [text.where(dated)]
    a, b, c, rest = (part for _, part in text.str.extract(_NUMERIC_DATE).items())
    parts = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    if order or "." in first[0][:3]:  # with points, the day comes first
        orders = [order or "dmy"]
    else:
        orders = list(parts) if len(first[1]) == len(first[3]) == 2 else ["dmy", "mdy"]
    return [_iso(*parts[name]) + rest for name in orders]


def _iso(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.Series:
    """Year-month-day as text; missing where the month is over 12, which rules that order out."""
    year = ("20" + year).where(year < "69", "19" + year).str[-4:]  # the century, as in strptime
    return year + "-" + month.where(month.astype(float) <= 12).str.zfill(2) + "-" + day.str.zfill(2)


def _parsed(text: pd.Series) -> pd.Series:
    try:
        return pd.to_datetime(text, format="ISO8601", utc=True)
    except ValueError:  # names of months or zones, or a 12-hour clock
        return pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
