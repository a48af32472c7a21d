"""What each sample of a recording is, and what each trial's clock, grid and noise are."""

from workbench.trajectories.diagnosis.samples import Diagnosis, Kind, diagnose

__all__ = ["Diagnosis", "Kind", "diagnose"]
