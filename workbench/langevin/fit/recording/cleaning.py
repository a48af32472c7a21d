"""Thinning the samples that a fit takes."""

import xarray as xr

from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.runs import Runs

keeping = Runs.keeping


def clean_runs(ds: xr.Dataset) -> Runs:
    """The runs, joined across lost positions, without held samples and glitches."""
    return diagnose(ds).runs


def thinned(runs: Runs, least_step: float) -> Runs:
    """The runs with at least this many seconds between samples."""
    from workbench.langevin.fit.recording._kernels import spaced

    return runs.keeping(spaced(runs.time, runs.offsets, least_step)) if least_step else runs
