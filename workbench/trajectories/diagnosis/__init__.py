"""What each sample of a recording is, and what each trial's clock, grid and noise are.

Start at `samples`, which defines the terms and calls `holds`, `glitches` and `rests` in turn.
`lost` is used earlier, on reading a file.
"""

from workbench.trajectories.clock import clock_of
from workbench.trajectories.diagnosis.lost import placeholders
from workbench.trajectories.diagnosis.samples import Diagnosis, Kind, diagnose, unlike

__all__ = ["Diagnosis", "Kind", "clock_of", "diagnose", "placeholders", "unlike"]
