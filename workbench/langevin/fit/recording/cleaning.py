"""`thinned` has moved to `samples`."""

from workbench.langevin.fit.recording.samples import thinned

__all__ = ["thinned"]
