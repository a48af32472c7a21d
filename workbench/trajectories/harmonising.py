"""Recordings from different devices, made alike.

`harmonise` is public. The strokes' results call `mixed_rates`, which says when it is needed.
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, positive
from workbench._support.wording import sampling_rate
from workbench.trajectories.cleaning import smooth
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.gaps import masked
from workbench.trajectories.resampling import resample
from workbench.trajectories.runs import usual_steps

SAME_RATE = 1.1
"""Rates within this factor count as one. It moves a signature's count of strokes by about 5%."""


def harmonise(ds: xr.Dataset, bandwidth: float = 10) -> xr.Dataset:
    """Every trial at the lowest rate among them, and low-passed at one `bandwidth` in Hz.

    The number of strokes, their `mu` and a pen's jerk depend on a device's rate and filter.
    After this they can be compared between devices, though not with results from before it.
    The bandwidth must lie under every device's own; 10 Hz keeps what there is in handwriting.

    Example:
        >>> alike = wb.harmonise(ink, bandwidth=10)
    """
    bandwidth = positive("bandwidth", bandwidth, "a frequency in Hz")
    diagnosis = diagnose(ds)
    recorded = diagnosis.recorded
    steps = usual_steps(recorded, ds.sizes["trial"])
    slowest = np.nan_to_num(steps).argmax()
    rate = float(f"{1 / steps[slowest]:.4g}")  # so that 99.99999 Hz is 100
    if not rate > 2 * bandwidth:
        raise Refusal(
            f"Trial {ds.trial.values[slowest]} was recorded at {sampling_rate(rate)}, which cannot "
            f"hold a bandwidth of {bandwidth:g} Hz.",
            "Choose a bandwidth under half of its rate, or leave the trial out.",
        )
    # The filter would smear glitches and jumps into movements, which nothing could then tell apart.
    glitches = np.isin(np.arange(ds.sizes["sample"]), recorded.source[diagnosis.glitch])
    ds = masked(ds, glitches, breaks=recorded.source[diagnosis.jump])
    return smooth(resample(ds, rate), bandwidth)


def mixed_rates(trials: pd.DataFrame) -> list[str]:
    """A caution if a table of trials has a `rate` that differs enough to matter to strokes."""
    if "rate" not in trials or not trials.rate.max() > SAME_RATE * trials.rate.min():
        return []
    return [
        f"The trials were recorded at rates from {sampling_rate(trials.rate.min())} to "
        f"{sampling_rate(trials.rate.max())}, and the number of strokes and their mu depend on "
        "the rate. Apply wb.harmonise before wb.decompose."
    ]
