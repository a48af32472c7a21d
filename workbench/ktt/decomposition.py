"""`decompose`: the strokes of a whole study.

A study is dealt to the workers in *parts*, which are datasets of a few trials each.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import pandas as pd
import xarray as xr

from workbench._support.arguments import one_of, positive, whole
from workbench._support.parallel import Executor, run_all
from workbench.ktt.extraction import BAR, extract
from workbench.ktt.pieces import PIECE
from workbench.ktt.primitives import Curve, Profile, as_curve, as_profile
from workbench.ktt.recording.sampling import even_trials, with_breaks
from workbench.ktt.result import Decomposition
from workbench.ktt.settings import FitSettings
from workbench.trajectories.dataset import trial_labels
from workbench.trajectories.parts import Loader, Parts, loaders

METHODS = ("refined", "paper")
PART_SAMPLES = 4000
"""A study is dealt to the workers in parts of about this size, which take a quarter of a second."""

Study = xr.Dataset | Parts
Tables = tuple[pd.DataFrame, ...]
Result = TypeVar("Result")


def decompose(
    ds: xr.Dataset | Parts,
    profile: str | Profile = "lognormal",
    curve: str | Curve = "clothoid",
    method: str = "refined",
    *,
    strokes: str | int = "auto",
    target_snr: float | None = None,
    hover: bool = False,
    executor: Executor | None = None,
) -> Decomposition:
    """Write each run as a sum of overlapping strokes (the Kinematic Theory Transform).

    Args:
        ds: planar or 3D recordings, in memory or in parts.
        profile: "gaussian", "lognormal", "gamma", "beta", "dbl", "gev", "minimum_jerk" or a
            `Profile`.
        curve: "line", "arc", "clothoid" or a `Curve`.
        method: "refined" fits all parameters jointly; "paper" is the published extraction.
        strokes: "auto" takes the number of strokes from each trial's noise. "peaks" gives one for
            each speed peak, as the paper's method does by default. A number gives each run so many.
        target_snr: instead, add strokes until each trial's SNR_v reaches this many dB.
        hover: also decompose the samples with the pen up.
        executor: a `concurrent.futures` executor or a Dask client; by default the local cores.

    Returns:
        The strokes as `table`, and each trial's scores as `quality`.

    Example:
        >>> strokes = wb.decompose(ink)
        >>> reaches = wb.decompose(ink, profile="minimum_jerk", curve="line", strokes=2)
    """
    one_of("method", method, METHODS)
    if isinstance(strokes, str):
        one_of("strokes", strokes, ("auto", "peaks"))
    else:
        strokes = whole("strokes", strokes)
    if target_snr is not None:
        positive("target_snr", target_snr, "a number of dB, such as 25")
        if method == "paper" or strokes != "auto":
            raise ValueError(
                'target_snr chooses the number of strokes, so it cannot go with method="paper" '
                "or with strokes=."
            )
    settings = FitSettings(as_profile(profile), as_curve(curve), method, strokes, target_snr)
    ds = study_with_breaks(ds, hover)
    source = None if isinstance(ds, Parts) else ds  # the result keeps a dataset that is in memory
    if source is not None and source.n_samples.values.max() > 2 * PIECE:
        # A trial this long is cut into pieces of `PIECE` samples. So the study is taken as one
        # part, and the executor is passed on for the workers to fit those pieces.
        table, quality, labels = _decompose_part(settings, hover, source, executor)
    else:
        job = partial(_decompose_part, settings, hover)
        table, quality, labels = over_parts(job, ds, executor, BAR)
    # Only strokes in 3D have the column nz, so joining them with planar ones leaves NaN in it.
    if "nz" in table and table.nz.isna().any():
        raise ValueError("Some parts are planar and some are in 3D. Decompose them separately.")
    table = table.reset_index(drop=True)
    return Decomposition(
        table, quality, labels, settings.profile, settings.curve, method, hover, source
    )


def _decompose_part(
    settings: FitSettings, hover: bool, ds: xr.Dataset, executor: Executor | None = None
) -> Tables:
    """One part's stroke table, quality and labels."""
    trials = even_trials(ds, hover)
    return *extract(trials, ds.sizes["space"], settings, None, executor), trial_labels(ds)


def study_with_breaks(ds: Study, hover: bool) -> Study:
    """The study with a new run wherever the pen lifts, lands or jumps.

    `Parts` holds a function that loads each part. Those are wrapped, and nothing is loaded yet.
    """
    if isinstance(ds, Parts):
        breaks = partial(with_breaks, hover=hover)
        return Parts(tuple(partial(_on_part, breaks, load) for load in ds.loaders))
    return with_breaks(ds, hover)


def over_parts(
    job: Callable[[xr.Dataset], Tables],
    ds: Study,
    executor: Executor | None,
    bar: str,
) -> Tables:
    """The tables that a job makes of each part, joined. Its last one holds the trials' labels."""
    parts = list(run_all(partial(_on_part, job), loaders(ds, PART_SAMPLES), executor, bar))
    if not parts:
        raise ValueError("The study has no parts.")
    tables = tuple(pd.concat(each) for each in zip(*parts, strict=True))
    if not (names := tables[-1].index).is_unique:
        twice = names[names.duplicated()][0]
        raise ValueError(f"Two parts both have a trial {twice!r}. Give each trial its own name.")
    return tables


def _on_part(job: Callable[[xr.Dataset], Result], load: Loader) -> Result:
    return job(load())
