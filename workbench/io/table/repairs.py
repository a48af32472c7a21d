"""The old name of `Trials.lose_placeholders`."""

from workbench.trajectories.frames import Trials

lose_leaps_to_zero = Trials.lose_placeholders
