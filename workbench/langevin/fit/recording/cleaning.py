"""Thinning the samples that a fit takes."""

from workbench.trajectories.runs import Runs


def thinned(runs: Runs, least_step: float) -> Runs:
    """The runs with at least this many seconds between samples."""
    from workbench.langevin.fit.recording._kernels import spaced

    return runs.keeping(spaced(runs.time, runs.offsets, least_step)) if least_step else runs
