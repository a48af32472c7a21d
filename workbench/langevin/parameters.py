"""The numbers of a Langevin equation, which a fit estimates and everything else then uses."""

from dataclasses import dataclass, fields

from workbench._support.arrays import Floats, Ints

# A massless mover's speed is force over friction, and drags can add up to less than none. The
# likelihood and the simulator both keep its friction to at least this.
LEAST_FRICTION = 0.05


@dataclass(frozen=True)
class Parameters:
    """The parameters of several movers, such as a model's levels, in seconds and the data's units.

    The first axis of every field is the mover.
    """

    strengths: Floats  # (mover, strength), in the order of the potential's names
    noise_factors: Floats  # (mover, drag): on the random force's variance inside each `Drag`
    mass: Floats  # 0 without momentum
    noise: Floats  # (mover, axis, axis): the random force's covariance over one second
    force_memory: Floats  # 0 for a white random force
    tracker_noise: Floats  # (mover, axis): the standard deviation of the errors of position
    resting: Floats  # the share of time at rest, during which the equation's clock stands still

    def take(self, movers: Ints) -> "Parameters":
        """Those of these movers, which may repeat."""
        return Parameters(*(getattr(self, field.name)[movers] for field in fields(self)))
