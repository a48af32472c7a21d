"""What the reader of each format takes and gives, and how a message advises an option."""

import codecs
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import yaml

from workbench._support.arguments import one_of, positive
from workbench._support.arrays import Floats
from workbench.trajectories.frames import Trials

ColumnChoice = str | int | Sequence[str | int] | None
Columns = Mapping[str, ColumnChoice] | Sequence[str | None]

# Spellings of each unit of time, by how many of it make a second.
TIME_UNITS = {
    name: count
    for count, names in {
        1.0: "s sec secs second seconds",
        1e3: "ms msec msecs millis millisec millisecond milliseconds",
        1e6: "us μs usec micros microsecond microseconds",
        1e9: "ns nsec nanos nanosecond nanoseconds",
        1 / 60: "min mins minute minutes",
        1 / 3600: "h hr hrs hour hours",
        1 / 86400: "d day days",
    }.items()
    for name in names.split()
}
FRAME_UNITS = ("frame", "frames", "samples")


@dataclass(frozen=True)
class Options:
    """What the user says about the files; see `wb.read`."""

    columns: Columns | None = None
    rate: float | None = None
    time_unit: str | None = None
    keypoint: str | None = None
    units: str | None = None
    y_down: bool | None = None
    format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    ids_within: str | None = None
    split_trials: bool = False
    match_case: bool = False
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.rate is not None:
            positive("rate", self.rate, "samples a second")
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            one_of("date_order", self.date_order, ("dmy", "mdy", "ymd"))
        unit = self.time_unit
        if unit is not None and str(unit).casefold() not in (*TIME_UNITS, *FRAME_UNITS):
            raise ValueError(f'time_unit must be ns, us, ms, s, min, h or d, not "{unit}".')
        if isinstance(self.columns, str) or not isinstance(self.columns, Mapping | Sequence | None):
            raise ValueError('columns must be like {"x": "PosX"} or like ["time", "x", "y"].')
        for name in ("y_down", "split_trials", "match_case", "skip_bad"):
            if getattr(self, name) not in (None, True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        try:
            codecs.lookup(str(self.encoding or "utf-8"))
        except LookupError:
            raise ValueError(f'encoding must be like "cp1250", not "{self.encoding}".') from None

    @property
    def roles(self) -> Mapping[str, ColumnChoice]:
        """The columns that the user gave a role."""
        return self.columns if isinstance(self.columns, Mapping) else {}

    @property
    def names(self) -> list[str]:
        """The names that the user gave all columns in order; "" for those to skip."""
        return [] if isinstance(self.columns, Mapping) else [n or "" for n in self.columns or ()]


def advice(**options: Any) -> str:
    """Options of `wb.read`, as they are typed in Python, in a command and in a report."""
    python, flags = [], []
    for name, value in options.items():
        typed = repr(value)
        python.append(f"{name}={typed if chr(34) in typed else typed.replace(chr(39), chr(34))}")
        flags.append(f"--{name.replace('_', '-')}")
        flags += [] if value is True else [_argument(value)]
    report = f"-p read_options {_argument(options)}"
    return f"{', '.join(python)} (command: {' '.join(flags)}; report: {report})"


def _argument(value: Any) -> str:
    """One word for a shell. Double quotes also work on Windows, so they are used where safe."""
    if isinstance(value, dict | list):
        flow = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
        value = yaml.safe_dump(value, width=math.inf, **flow).strip()
    word, quoted = str(value), shlex.quote(str(value))
    return quoted if quoted == word or set(word) & set('"$`\\!') else f'"{word}"'


class NotARecording(ValueError):
    """A file that holds one of the workbench's own results."""


@dataclass
class Recording:
    """The trials of one file or sheet, timed in seconds."""

    trials: Trials
    units: str = ""
    features: pd.DataFrame | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    y_down: bool = False
    direction: Floats | None = None  # from the Earth's centre, if positions are yet in degrees
    tracked: bool = False  # a tracker named the participants, perhaps afresh in every file
    written: bool = False  # by `wb.write`
    fractions: dict[str, list[str]] = field(default_factory=dict)  # of each label, as typed
    name: str = ""  # within its workbook, and then within the study
    path: str = ""
    in_path: list[str] = field(default_factory=list)  # the labels that the path gave

    @property
    def labels(self) -> dict[str, np.ndarray]:
        return self.trials.labels

    @property
    def n_trials(self) -> int:
        return len(self.trials.counts)

    def label(self, labels: Mapping[str, Any]) -> "Recording":
        """Give all trials these labels, unless the samples have their own."""
        for name, value in labels.items():
            if name not in self.labels and name not in self.trials.channels:
                kind = object if isinstance(value, str) else None
                self.labels[name] = np.full(self.n_trials, value, dtype=kind)
        return self
