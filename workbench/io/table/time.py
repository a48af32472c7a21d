"""From a file's clock to seconds, without guessing.

`samples` calls this twice. `clock_values` turns a time column of text into numbers, dates or
durations, before the rows are grouped. `in_seconds` then scales the trials' times by their unit.
*Bare* numbers are those whose unit neither the file nor the user states. The rules are tabled under
"Time" in the manual's page on data.

`Trials` has the samples trial after trial: ``time`` counts from each trial's first sample,
``start_time`` has that sample's time on the file's clock, and ``counts`` each trial's number of
samples. `TIME_UNITS` maps each unit to how many of it make a second. `options` are the user's.

`key` is a name without case or punctuation. `numbers` parses a column of text or refuses it, and
`MISSING` lists the spellings of an empty cell. `advice` words an option for an error message.
"""

import re
import warnings
from typing import Any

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
# 31/01/2024 or 01-31-24: a number, its separator, two more numbers, and whatever follows them
_NUMERIC_DATE = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(\D.*|)$"
_ZONE = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d)"
_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
_RATE_TOLERANCE = 0.2  # a given rate may be off the clock's by this share unremarked; a convention
# A spreadsheet's dates count the days since 1900.
_YEAR_2000 = 36_526
_YEAR_2040 = 51_136


def in_seconds(trials: Trials, name: str, unit: str, options: Options, usual: str = "") -> Trials:
    """The trials with their clock, the column `name`, in seconds.

    `unit` is the one that the file states, or "". `usual` is the unit that files of this format
    normally have, such as "ms" for a pen tablet; it applies to bare numbers, unless those are
    plainly seconds. The trials are changed in place.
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
    counts_frames = unit in FRAME_UNITS
    per_second = options.rate if counts_frames else TIME_UNITS.get(unit)
    if per_second is None and counts_frames:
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
        # Beyond `EPOCH` (1e8 s) the clock is a date, which a double holds only to the microsecond.
        if trials.start_time.max() > EPOCH:
            trials.time = trials.time.round(6)
    if not counts_frames:
        # 60 Hz printed in milliseconds has steps of 17, 17 and 16. This makes them even again.
        unround(trials.time, trials.start_time, trials.position, offsets_of(trials.counts))
        if (
            options.rate
            and abs(median_step(trials.time[:10_000]) * options.rate - 1) > _RATE_TOLERANCE
        ):
            warnings.warn(
                f'rate={options.rate:g} is not used: column "{name}" gives the time. '
                "To change the rate, use wb.resample.",
                stacklevel=2,
            )
    return trials


def median_step(time: np.ndarray) -> float:
    """The median of a clock's steps forwards; NaN if it has none."""
    steps = np.diff(time)
    return pd.Series(steps[steps > 0]).median()


def _bare_unit(trials: Trials, name: str, options: Options, usual: str) -> str:
    """The unit of bare numbers: seconds only if they have fractions and step by less than 1.

    Otherwise they are in the format's `usual` unit, or frames if a rate was given and they count up
    by 1. Anything else is refused.
    """
    durations = trials.time[trials.counts.cumsum() - 1]  # the time of each trial's last sample
    step = durations.sum() / max(trials.time.size - durations.size, 1)  # the mean, within trials
    clocks = trials.time[:100], trials.start_time, trials.time  # the first usually settles it
    fractions = any(np.any(clock != np.rint(clock)) for clock in clocks)
    # The longest step that is taken for seconds. It is lower where milliseconds are usual, since a
    # fast mouse steps by 0.98 ms.
    longest = 0.1 if usual == "ms" else 1
    if fractions and step < longest and not _may_be_days(key(name), trials.start_time, step):
        return "s"
    if usual or (options.rate and not fractions and _counts_frames(trials.time)):
        return usual or "frames"
    frames = advice(time_unit="frames", **{} if options.rate else {"rate": 30})
    raise ValueError(
        f'Column "{name}" steps by {step:.3g}, which could be seconds, milliseconds, days or '
        f"frames. Name the unit, as in {advice(time_unit='ms')}; or for frames, {frames}."
    )


def _may_be_days(name: str, starts: np.ndarray, step: float) -> bool:
    """Whether a clock could be dates that a spreadsheet has written as days since 1900.

    That takes a name that suggests dates, or a mean step under 1e-4: 8.6 s as days, but an
    unlikely 10 kHz as seconds. Dates as seconds since 1970 are far above a million.
    """
    if name in ("date", "datetime"):
        return starts.max() < 1e6
    recent = all(_YEAR_2000 < start < _YEAR_2040 for start in starts)
    return recent and (name == "timestamp" or 0 < step < 1e-4)


def _counts_frames(time: np.ndarray) -> bool:
    """Whether a clock of whole numbers counts frames, and not milliseconds.

    Frames step by 1, unless some are dropped. Milliseconds step by more (33 at 30 Hz), or by 0 and
    1 in turn (at 2 kHz). So at least half of the steps must be 1, after each step of 0 has
    cancelled one of them.
    """
    (repeats, by_one, longer), _ = np.histogram(np.diff(time[:100_000]), [0, 1, 2, np.inf])
    return by_one >= 3 * repeats + longer  # by_one - repeats >= (repeats + by_one + longer) / 2


def clock_values(column: pd.Series, dates: pd.Series | None, options: Options) -> pd.Series:
    """A time column of text as numbers, dates or times of day. `dates` go with times of day."""
    text = column.astype("str")
    text = text.mask(text.isin(MISSING))
    present = text.dropna()
    if not present.head(100).str.contains(_DATE_OR_TIME).any():
        return numbers(column)
    if re.fullmatch(_CUT, first := present.iloc[0]):
        way = advice(columns={"time": None}, rate=30)
        raise ValueError(
            f'Column "{column.name}" has times like "{first}": a spreadsheet has cut '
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
    """The times as they are; or an error if they show local time's repeated hour.

    Summer time ends in a night to Sunday, and a clock without a zone then goes back by an hour.
    """
    steps = times.diff().dt.total_seconds()
    back = steps <= 0
    if not back.any():
        return times
    # The change of clocks is a single step back, with none two rows to either side. With the hour
    # added it equals the step before, to a tenth: 02:40, 02:50, 02:00 steps by 10 and -50 minutes.
    alone = back & ~back.shift(2, fill_value=False) & ~back.shift(-2, fill_value=False)
    hour_short = ((steps + 3600) / steps.shift()).between(0.9, 1.1)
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
    """Dates in UTC. Unless it is given, the order of day, month and year must follow from them.

    Each possible order gives a *reading*. Those in which every date is valid must agree.
    """
    readings = [_parsed(spelling) for spelling in _year_first(text, order)]
    best = max(readings, key=pd.Series.count)
    bad = text.notna() & best.isna()
    if bad.any():
        cause = "which is not a date"
        way = "Write dates like 2024-01-31 13:45:00"
    elif all(dates.equals(best) or dates.count() < best.count() for dates in readings):
        return best
    else:
        bad = text.notna()
        cause = "where the day and the month could be either way round"
        way = f"Name their order (dmy, mdy or ymd), as in {advice(date_order='dmy')}"
    row: Any = bad.idxmax()
    raise ValueError(
        f'Column "{text.name}" has "{text[row]:.40}" in data row {row + 1}, {cause}. {way}.'
    )


def _year_first(text: pd.Series, order: str | None) -> list[pd.Series]:
    """Each way to read dates such as 01/02/24, respelled like 2024-02-01 with their time of day.

    A date that an order makes impossible is missing. Dates of other kinds stay as they are, if
    they have a year of four digits or a month's name.
    """
    first = re.match(_NUMERIC_DATE, text.dropna().iloc[0])
    if first is None:
        dated = text.str.contains(r"\d{4}|[A-Za-z]{3}\W+\d") & ~text.str.match(_NUMERIC_DATE)
        return [text.where(dated)]
    left, separator, _, right, _ = first.groups()
    if order or separator == ".":  # with points, the day comes first
        orders = [order or "dmy"]
    else:
        # The year can come first only in a date such as 24/02/01, with two digits at both ends.
        orders = [*_ORDERS] if len(left) == len(right) == 2 else ["dmy", "mdy"]
    date = text.str.replace(_NUMERIC_DATE, r"\1 \3 \4", regex=True)
    time_of_day = text.str.replace(_NUMERIC_DATE, r"\5", regex=True)
    return [_iso(date, _ORDERS[name]) + time_of_day for name in orders]


def _iso(date: pd.Series, form: str) -> pd.Series:
    """Dates in a `strptime` form as year-month-day. The year may have four digits (%Y) or two."""
    long, short = (pd.to_datetime(date, format=f, errors="coerce") for f in (form, form.lower()))
    return short.fillna(long).astype("str")


def _parsed(text: pd.Series) -> pd.Series:
    """Text with the year first or a month's name, as dates in UTC; NaT where it is no date."""
    try:
        return pd.to_datetime(text, format="ISO8601", utc=True)
    except ValueError:  # names of months or zones, or a 12-hour clock
        return pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
