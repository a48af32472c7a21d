"""Whether a table that was read is what it seemed: one mover in a trial, on a plane, with z up.

`samples.recording` calls these checks. Each refuses a table that would otherwise be misread in
silence, and advises the option that reads it rightly. ``trials`` has the samples as arrays, trial
after trial, and ``table`` the rows that they came from. The *keys* are the columns "participant"
and "trial". The limits are conventions.

``trials.time`` is (samples,), ``trials.position`` is (samples, axes) with NaN where it is lost, and
``trials.counts`` has each trial's number of samples. ``table.frame`` is a DataFrame with the
columns time, x, y and so on, and ``table.columns`` has the file's names for those. To *part* the
rows is to divide them into a trial for each mover. `LOOKED_AT` is a number of first rows.

``trials.channels`` has the other arrays with a value for each sample, by name. `offsets_of` turns
counts into each trial's first sample, followed by the total. `advice` words an option of `wb.read`
for an error message. As the trial's column, `ROW_ORDER` gives the k-th row of each time to mover k.
"""

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, offsets_of
from workbench.io.recording import advice
from workbench.io.table.column_names import Roles
from workbench.io.table.roles import LOOKED_AT, ROW_ORDER, SampleTable
from workbench.trajectories.clock import EPOCH
from workbench.trajectories.dataset import AXES
from workbench.trajectories.frames import Trials

# The share of repeated times that suggests two movers: a half, less those in which one is lost.
_SHARED_TIMES = 0.3
_TURNS = 4  # movers that may take turns at different times, as the fingers on a screen do
_PROBES = 200  # samples, spread over a file, whose steps are looked at
# Parting the movers must shorten the steps by this factor. White noise gives 1.
_SHORTER = 3
_BY_ROW_ORDER = (
    f"If each frame lists them in the same order, pass {advice(columns={'trial': ROW_ORDER})}; "
    "otherwise track them apart."
)


def check_one_position_a_frame(trials: Trials, table: SampleTable, counts_frames: bool) -> None:
    """Refuse two positions for one frame of a trial, be the frames its clock or a channel."""
    frames = trials.time if counts_frames else trials.channels.get("frame")
    if frames is None:
        return
    shared = _repeated_times(trials)
    shared = shared[frames[shared] == frames[shared - 1]]
    ways_out = _BY_ROW_ORDER
    if not counts_frames:
        ways_out += f" To average them, pass {advice(columns={'frame': None})}."
    if shared.size:
        raise ValueError(
            f"{shared.size:,} rows have the frame of another but a different position, as if "
            f"several movers were in one track. {parting_advice(table) or ways_out}"
        )


def check_one_mover(trials: Trials, table: SampleTable) -> None:
    """Refuse a path that leaps to and fro between several movers.

    If the rows of movers A and B alternate (A, B, A, B), a sample is much nearer to the one two
    rows back than to the one just before it. This is measured at *probes*, samples spread evenly
    over the file. A table is suspect if it leaps so, or if many of its rows repeat a time.

    Jitter can look the same, so a suspect table is refused only on further evidence: a column that
    tells the movers apart, or one fixed lag at which the steps are much shorter.
    """
    n_samples = trials.time.size
    n_shared = _repeated_times(trials).size
    rows_to_a_time = round(n_samples / (n_samples - n_shared))  # the movers, if they share times
    # Each probe is compared with the samples so many rows before it. A probe is used only if the
    # longest lag stays within its trial.
    lags = np.array([*range(1, _TURNS + 1), max(rows_to_a_time, 2)])
    probes = np.arange(0, n_samples, 1 + n_samples // _PROBES)
    trial, earlier_trial = np.searchsorted(
        offsets_of(trials.counts), [probes, probes - lags.max()], side="right"
    )
    probes = probes[trial == earlier_trial]
    distances = _distances(trials.position, probes, lags[:, None])  # (lags, probes)
    nearest = distances.min(axis=0)  # for each probe; NaN beside a lost position
    found = np.isfinite(nearest)
    # The total distance at lag 1, and the totals at each longer lag.
    to_previous, *to_earlier = distances.sum(axis=1, where=found)
    leaps = _SHORTER * nearest.sum(where=found) < to_previous
    if not leaps and n_shared < _SHARED_TIMES * n_samples:
        return
    way_out = parting_advice(table, shorter=_SHORTER if leaps else 1)
    if not way_out and 0 < _SHORTER * min(to_earlier) < to_previous:
        way_out = _BY_ROW_ORDER if n_shared else "Add a column that names them."
    if way_out:
        raise ValueError(
            f"Its path leaps to and fro, as if several movers were in one track. {way_out} "
            f"If it is one mover, pass {advice(columns={'keypoint': None})}."
        )


def _repeated_times(trials: Trials) -> np.ndarray:
    """The samples that have the time of the one before in their trial, but another position."""
    rows = np.flatnonzero(trials.time[1:] == trials.time[:-1]) + 1
    if not rows.size:
        return rows
    rows = np.setdiff1d(rows, offsets_of(trials.counts), assume_unique=True)
    return rows[_distances(trials.position, rows, 1) > 0]


def _distances(position: Floats, rows: np.ndarray, lags: np.ndarray | int) -> Floats:
    """The city-block distances from these rows to those that are so many before them."""
    steps = position.take(rows, axis=0) - position.take(rows - lags, axis=0)
    return np.einsum("...i->...", np.abs(steps))  # as a sum over the axes, but several times faster


def parting_advice(table: SampleTable, shorter: float = 0) -> str:
    """Advice to part the trials by a column at each of whose levels time goes only forwards; or "".

    The parting must also make the mean step `shorter` by this factor. Of several such columns, the
    one that gives the shortest steps is advised.
    """
    rows = table.frame.head(LOOKED_AT).dropna(subset=["time", "x"])
    keys = table.keys
    axes = [axis for axis in AXES if axis in rows]
    rows = rows.assign(time=rows.time.rank(method="dense"))  # so that dates have steps of numbers

    def steps_within(names: list) -> pd.DataFrame:
        """The steps of time and position between rows that agree in these columns."""
        groups = rows.groupby(names, dropna=False) if names else rows
        return groups[["time", *axes]].diff().dropna()

    def mean_length(steps: pd.DataFrame) -> float:
        """The mean city-block length of these steps."""
        return steps[axes].abs().sum(axis=1).mean()

    as_one = mean_length(steps_within(keys))
    candidates = []
    for name in rows.columns.difference([*keys, *axes, "time", "frame"], sort=False):
        steps = steps_within([*keys, name])
        # A level (a value of the column) with n rows has n - 1 steps, so 0.6 asks for more than 2.5
        # rows to a level. With fewer, the column is a measurement and does not name movers.
        if len(steps) > 0.6 * len(rows) and steps.time.min() > 0:
            candidates.append((mean_length(steps), name))
    length, name = min(candidates, key=lambda candidate: candidate[0], default=(0, ""))
    if not length or shorter * length > as_one:
        return ""
    # In a table without keys the column becomes the participant. Otherwise it becomes the trial,
    # together with any column that is the trial already.
    way: dict = {"trial" if keys else "participant": name}
    if "trial" in table.columns:
        way["trial"] = [name, table.columns["trial"]]
    return f'Column "{name}" tells them apart: pass {advice(columns=way)}.'


def y_may_be_up(trials: Trials) -> bool:
    """Whether y looks like the height: its standard deviation is under half of both x's and z's."""
    if trials.position.shape[1] < 3:
        return False
    x, y, z = pd.DataFrame(trials.position[:LOOKED_AT]).std()
    return 2 * y < min(x, z)


def check_not_degrees(trials: Trials, columns: Roles) -> None:
    """Refuse an x and y without a unit that look like longitude and latitude, such as 13.41, 52.52.

    Such values lie within 180 and 90, and vary little for their size. If the clock has dates, as a
    GPS's does (it starts beyond `EPOCH`), their range must be under a fifth of the largest value,
    and the median step under 0.05 degrees, or about 5 km. Otherwise the signs must be far plainer:
    a range under 0.5%, and a step under 0.001 degrees, or about 100 m.
    """
    position = trials.position[:LOOKED_AT, :2]
    n_samples, n_axes = position.shape
    if n_axes < 2 or n_samples < 5:
        return
    by_axis = position.T.copy()  # along whose rows NumPy reduces many times faster
    low = np.fmin.reduce(by_axis, axis=1)
    high = np.fmax.reduce(by_axis, axis=1)
    farthest = np.maximum(high, -low)
    size = farthest.max()
    extent, longest_step = (0.2, 0.05) if trials.start_time.max() > EPOCH else (0.005, 0.001)
    # Values under 3 are more likely metres, or shares of a screen, than the Gulf of Guinea.
    if size > 3 and all(farthest <= (180, 90)) and max(high - low) < extent * size:
        steps = _distances(position, np.arange(1, n_samples), 1)
        if 0 < pd.Series(steps).median() < longest_step:
            way = advice(columns={"longitude": columns["x"], "latitude": columns["y"]})
            raise ValueError(
                f"Its positions look like degrees of longitude and latitude. If they are, pass "
                f"{way}. If not, name their unit, as in {advice(units='m')}."
            )
