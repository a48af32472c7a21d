"""What the reader of each format takes (`Options`) and gives (`Recording`).

A *role* is what a column means to the dataset, such as "time", "x" or "participant". A *label* has
one value for each trial, and a *channel* one for each sample. `advice` words an option for an error
message, so that a user can paste it wherever they called the reader from.
"""

import codecs
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
import yaml

from workbench._support.arguments import one_of, positive
from workbench._support.arrays import Floats
from workbench.trajectories.frames import Trials

Attrs = dict[str, Any]
Arrays = dict[str, np.ndarray]  # by their names
Names = list[str]
Spellings = dict[str, Names]  # each label's fractions as they were typed, such as "1.20"
ColumnChoice = str | int | Sequence[str | int] | None
Columns = Mapping[str, ColumnChoice] | Sequence[str | None]

# For each spelling of a unit of time, how many of that unit make a second.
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

# For each axis that may be up, the rotation that makes it z. Each row gives a new axis in terms of
# the file's: with y up, (x, y, z) becomes (x, -z, y). No matrix mirrors, so left turns stay left.
ROTATIONS = {
    "x": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-x": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
}
_COLLECTIONS = (Mapping, Sequence, NoneType)
_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "up": (*ROTATIONS,)}


@dataclass(frozen=True)
class Options:
    """What the user says about the files; see `wb.read`."""

    columns: Columns | None = None
    rate: float | None = None
    time_unit: str | None = None
    keypoint: str | None = None
    units: str | None = None
    y_down: bool | None = None
    up: str | None = None
    format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    ids_within: str | None = None
    split_trials: bool = False
    match_case: bool = False
    skip_bad: bool = False

    def __post_init__(self) -> None:
        """Refuse options that make no sense, before any file is opened."""
        if self.rate is not None:
            positive("rate", self.rate, "samples a second")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None:
                one_of(name, value, choices)
        for name in ("y_down", "split_trials", "match_case", "skip_bad"):
            if (value := getattr(self, name)) not in (None, True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}.")
        if str(self.time_unit or "s").casefold() not in (*TIME_UNITS, *FRAME_UNITS):
            raise ValueError(
                f'time_unit must be ns, us, ms, s, min, h or d, not "{self.time_unit}".'
            )
        if isinstance(self.columns, str) or not isinstance(self.columns, _COLLECTIONS):
            raise ValueError('columns must be like {"x": "PosX"} or like ["time", "x", "y"].')
        try:
            codecs.lookup(str(self.encoding or "utf-8"))
        except LookupError:
            raise ValueError(f'encoding must be like "cp1250", not "{self.encoding}".') from None

    @property
    def roles(self) -> Mapping[str, ColumnChoice]:
        """The columns that the user gave a role."""
        return self.columns if isinstance(self.columns, Mapping) else {}

    @property
    def names(self) -> Names:
        """The names that the user gave all columns in order; "" for those to skip."""
        return [] if self.roles else [name or "" for name in self.columns or ()]

    @property
    def picks_columns(self) -> bool:
        """Whether the user's `columns` overrides a format's own layout of columns.

        Any names or roles do, except for ``{"z": None}`` and ``{"keypoint": None}``, which only
        leave something out.
        """
        return any(self.names) or not self.roles.items() <= {"z": None, "keypoint": None}.items()

    def leaves_out(self, role: str) -> bool:
        """Whether the user said that no column has this role."""
        return self.roles.get(role, "") is None


def advice(**options: Any) -> str:
    """Options of `wb.read`, as they are typed in Python, in a command and in a report.

    ``advice(rate=30)`` is ``rate=30 (command: --rate 30; report: -p read_options "{rate: 30}")``.
    """
    keywords = []
    flags = []
    for name, value in options.items():
        typed = repr(value)
        if '"' not in typed:
            typed = typed.replace("'", '"')
        keywords.append(f"{name}={typed}")
        flag = f"--{name.replace('_', '-')}"
        flags.append(flag if value is True else f"{flag} {_shell_word(value)}")
    report = f"-p read_options {_shell_word(options)}"
    return f"{', '.join(keywords)} (command: {' '.join(flags)}; report: {report})"


def _shell_word(value: Any) -> str:
    """One word for a shell. Double quotes also work on Windows, so they are used where safe."""
    if isinstance(value, (dict, list)):
        value = yaml.safe_dump(
            value, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
        ).strip()
    word = str(value)
    quoted = shlex.quote(word)
    return f'"{word}"' if quoted != word and set(word).isdisjoint('"$`\\!') else quoted


class NotARecording(ValueError):
    """A file that holds one of the workbench's own results."""


@dataclass
class Recording:
    """The trials of one file or sheet, timed in seconds."""

    trials: Trials  # the samples' arrays, trial after trial, and each trial's labels
    units: str = ""  # of position
    features: pd.DataFrame | None = None  # only files that the workbench wrote have any
    attrs: Attrs = field(default_factory=dict)  # for the dataset, such as its history
    y_down: bool = False  # y runs down, as in video
    up: str = "z"  # the file's vertical axis, among the `ROTATIONS`
    up_is_assumed: bool = False  # the user is then told of it
    # Only while positions are longitude and latitude: the sum of the unit vectors from the Earth's
    # centre to the samples. The study's map projection is centred by it.
    direction: Floats | None = None
    tracked: bool = False  # a tracker named the participants, perhaps afresh in every file
    written: bool = False  # by `wb.write`
    fractions: Spellings = field(default_factory=dict)  # to tell 1.2 here from 1.20 in another file
    name: str = ""  # within its workbook, and then within the study
    path: str = ""
    in_path: Sequence[str] = ()  # the labels that the path gave

    @property
    def labels(self) -> Arrays:
        """Each label's array by its name, with a value for each trial."""
        return self.trials.labels

    @property
    def n_trials(self) -> int:
        """The number of trials. ``trials.counts`` has each one's number of samples."""
        return len(self.trials.counts)

    @property
    def n_axes(self) -> int:
        """The number of axes. ``trials.position`` is (samples, axes)."""
        return self.trials.position.shape[1]

    def label(self, labels: Attrs) -> "Recording":
        """Give all trials these labels, unless the samples have columns of the same names."""
        for name, value in labels.items():
            if name not in {*self.labels, *self.trials.channels}:
                kind = object if isinstance(value, str) else None
                self.labels[name] = np.full(self.n_trials, value, dtype=kind)
        return self
