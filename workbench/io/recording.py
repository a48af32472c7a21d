"""What the reader of each format takes and gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from workbench.io.table.column_names import FRAME_UNITS, TIME_UNITS, key
from workbench.trajectories.frames import Trials

ColumnChoice = str | int | Sequence[str | int]
Columns = Mapping[str, ColumnChoice] | Sequence[str | None]


@dataclass(frozen=True)
class Options:
    """What the user says about the files; see `wb.read`."""

    columns: Columns | None = None
    rate: float | None = None
    time_unit: str | None = None
    keypoint: str | None = None
    units: str | None = None

    def __post_init__(self) -> None:
        rate, unit = self.rate, self.time_unit
        if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
            raise ValueError(f"rate must be a positive number of samples a second, not {rate!r}.")
        if unit is not None and str(unit).casefold() not in (*TIME_UNITS, *FRAME_UNITS):
            raise ValueError(f'time_unit must be ns, us, ms, s, min, h or d, not "{unit}".')
        if isinstance(self.columns, str) or not isinstance(self.columns, Mapping | Sequence | None):
            raise ValueError('columns must be like {"x": "PosX"} or like ["time", "x", "y"].')


@dataclass
class Recording:
    """The trials of one file or sheet, timed in seconds."""

    trials: Trials
    units: str = ""
    features: pd.DataFrame | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    geographic: bool = False  # the positions are longitude and latitude, yet to be projected
    sheet: str = ""

    def label(self, labels: Mapping[str, Any]) -> "Recording":
        """Give all trials these labels, unless the samples have their own."""
        for name, value in labels.items():
            if name not in self.trials.labels and name not in self.trials.channels:
                kind = object if isinstance(value, str) else None
                self.trials.labels[name] = np.full(len(self.trials.counts), value, dtype=kind)
        return self


def choose_keypoint(names: Sequence[str], wanted: str | None) -> int:
    """The index of the wanted keypoint, or of the only one."""
    if wanted is None and len(names) == 1:
        return 0
    if str(wanted) in names:
        return names.index(str(wanted))
    alike = [i for i, name in enumerate(names) if key(name) == key(str(wanted))]
    if wanted is not None and len(alike) == 1:
        return alike[0]
    cause = f"has {len(names)} keypoints" if wanted is None else f'has no keypoint "{wanted}"'
    raise ValueError(
        f"It {cause}. Choose one with keypoint= (--keypoint) from: {', '.join(names)}."
    )
