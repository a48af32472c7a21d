"""What each sample of a recording is, and what each trial's clock, grid and noise are."""

from workbench.trajectories.diagnosis.samples import (
    UNEVEN_SHARE,
    UNEVEN_STEP,
    Diagnosis,
    Kind,
    clock_of,
    diagnose,
    unlike,
)

__all__ = ["UNEVEN_SHARE", "UNEVEN_STEP", "Diagnosis", "Kind", "clock_of", "diagnose", "unlike"]
