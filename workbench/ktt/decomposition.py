"""`decompose`: the strokes of a whole study."""

from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.parallel import Executor, run_all
from workbench.ktt.extraction import Settings, extract_part
from workbench.ktt.primitives import Curve, Profile, as_curve, as_profile
from workbench.ktt.result import Decomposition
from workbench.trajectories.parts import Parts, loaders

__all__ = ["Decomposition", "decompose"]

METHODS = ("refined", "paper")
PART_SAMPLES = 4000


def decompose(
    ds: xr.Dataset | Parts,
    profile: str | Profile = "lognormal",
    curve: str | Curve = "clothoid",
    method: str = "refined",
    *,
    strokes: str = "auto",
    target_snr: float | None = None,
    hover: bool = False,
    executor: Executor | None = None,
) -> Decomposition:
    """Write each run as a sum of overlapping strokes (the Kinematic Theory Transform).

    Args:
        ds: Planar or 3D recordings, in memory or in parts.
        profile: "gaussian", "lognormal", "gamma", "beta", "dbl", "gev" or a `Profile`.
        curve: "arc", "clothoid" or a `Curve`.
        method: "refined" fits all parameters jointly; "paper" is the published extraction.
        strokes: "auto" takes the number of strokes from each trial's noise. "peaks" gives one for
            each speed peak, as the paper's method always does, and so the same number for every
            profile, curve and method.
        target_snr: Instead, add strokes until each trial's SNR_v reaches this many dB.
        hover: Also decompose the samples whose `contact` is 0.
        executor: A `concurrent.futures` executor or a Dask client; by default the local cores.
    """
    _check_options(method, strokes, target_snr)
    settings = Settings(as_profile(profile), as_curve(curve), method, hover, strokes, target_snr)
    job = partial(extract_part, settings)
    parts = list(run_all(job, loaders(ds, PART_SAMPLES), executor, "Finding strokes"))
    if not parts:
        raise ValueError("The study has no parts.")
    tables, scores, labels = zip(*parts, strict=True)
    quality = pd.concat(scores)
    if not quality.index.is_unique:
        twice = quality.index[quality.index.duplicated()][0]
        raise ValueError(f"Two parts both have a trial {twice!r}. Give each trial its own name.")
    if len({tuple(table.columns) for table in tables}) > 1:
        raise ValueError("Some parts are planar and some are in 3D. Decompose them separately.")
    return Decomposition(
        pd.concat(tables, ignore_index=True),
        quality,
        pd.concat(labels),
        settings.profile,
        settings.curve,
        method,
        hover,
        None if isinstance(ds, Parts) else ds,
    )


def _check_options(method: str, strokes: str, target_snr: float | None) -> None:
    if method not in METHODS:
        raise ValueError(f'There is no method {method!r}. Choose "refined" or "paper".')
    if strokes not in ("auto", "peaks"):
        raise ValueError(f'strokes must be "auto" or "peaks", not {strokes!r}.')
    if target_snr is None:
        return
    if not isinstance(target_snr, Real) or not np.isfinite(target_snr):
        raise ValueError(f"target_snr must be a number of dB, such as 25, not {target_snr!r}.")
    if method == "paper" or strokes == "peaks":
        raise ValueError(
            'target_snr chooses the number of strokes, so it cannot go with method="paper" '
            'or strokes="peaks", which give one for each speed peak.'
        )
