"""How short a scheme's steps must be. `simulate_paths` asks here unless the user has said.

The time between two samples is cut into *substeps*. Each process in the equation needs a least
*rate* of them, in substeps a second, and the highest rate counts. The *stiffness* is the steepest
change of the force with position, as the constant of a spring is.

A `Batch` is the movers that are stepped together. It has their `masses`, their `frictions` outside
any drag, and in `parameters.noise` the (mover, axis, axis) covariance of their random force over
one second. ``batch.force(r, time)`` is the potential's (mover, axis) force. Of its `model`, `rate`
is the samples in a second, and `sizes()` lists the terms' radii and widths. `bounds` is the lowest
and highest corner of the fitted data; if nothing was fitted, `extent` is None and `bounds` is a box
around the features.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.parameters import LEAST_FRICTION
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.terms import (
    Drag,
    FeatureTerm,
    Propulsion,
    WallFriction,
    nearest_features,
    squared_lengths,
)

MAX_SUBSTEPS = 2000  # a sample; a model that needs more is refused, as it would seem to hang
# The most that one substep may cover, for errors of about 1% in speeds and variances:
DECAY = 0.25  # of the time in which friction stops the mover
SWING = 0.25  # radians of oscillation in the stiffest well
RELAXATION = 0.15  # of the time in which a massless mover settles into that well
TRAVEL = 0.2  # of the narrowest term's radius or width
# Those limits are for schemes of second order. Euler's method overstates a variance by half the
# share of a decay time that one step covers. So many times more steps make that 1.5% to 2.5%.
FIRST_ORDER = 5
# Euler's method also pumps energy into an oscillation, as if the friction were less by the
# stiffness times the step. This is the most that the friction may so lose, as a share.
PUMPING = 0.1
LEAST_NUDGE = 1e-6  # over which the stiffness is taken for a mover without noise


def enough_substeps(batch: Batch, scheme: str, starts: Floats, coarseness: float) -> int:
    """How many substeps keep "baoab" or "euler" stable and accurate wherever the movers will go.

    The batch's movers all have a mass, or none has. `starts` is (mover, axis). The number is
    divided by `coarseness`.
    """
    model = batch.model
    travel = TRAVEL * min(model.sizes(), default=np.inf)
    mass = batch.masses.min()
    noise = np.einsum("naa->n", batch.parameters.noise).max()  # summed over the axes
    friction = batch.frictions.min().clip(LEAST_FRICTION)
    # The stiffness is taken over a share of the narrowest term's size or, if that is less, of the
    # distance that the noise alone spreads a mover between two samples.
    nudge = min(travel, TRAVEL * np.sqrt(noise / model.rate)) or LEAST_NUDGE
    stiffness = max(_stiffness(batch, r, nudge) for r in _probes(batch, starts))
    settling = stiffness / friction  # the rate at which a massless mover relaxes into a well
    is_euler = scheme == "euler"
    order_factor = FIRST_ORDER if is_euler else 1

    if mass == 0:  # the mover diffuses a squared distance of noise / friction² a second
        rate = max(order_factor * settling / RELAXATION, noise / (friction * travel) ** 2)
    else:
        # The velocity dies away at the rate friction / mass, here with the strongest drag added.
        decay_rate = (batch.frictions.max() + _strongest(batch, Drag | WallFriction)) / mass
        # The stationary root mean square speed, plus the speed that propulsion keeps up.
        speed = np.sqrt(noise / (2 * mass * friction)) + _strongest(batch, Propulsion) / friction
        frequency = np.sqrt(stiffness / mass)  # in radians a second, as of a mass on a spring
        rate = order_factor * max(decay_rate / DECAY, frequency / SWING, speed / travel)
        if is_euler:
            rate = max(rate, settling / PUMPING)
    substeps = np.ceil(rate / model.rate / coarseness).clip(1)
    if not substeps <= MAX_SUBSTEPS:
        raise Refusal(
            f"This model needs over {MAX_SUBSTEPS} substeps a sample: a term is very narrow or "
            "steep, or the mass very small.",
            "Raise rate=, pass substeps=, or set the mass to 0.",
        )
    return int(substeps)


def _strongest(batch: Batch, kind: Any) -> float:
    """The largest absolute strength that any mover has of the terms of a class; 0 if none."""
    return np.abs([strengths for _, strengths in batch.strengths_of(kind)]).max(initial=0.0)


def _probes(batch: Batch, starts: Floats) -> Iterator[Floats]:
    """Sets of (mover, axis) points at which the stiffness is tried.

    They are the starts, the points halfway from those to two corners of the fitted data, and the
    features that are nearest to each.
    """
    model = batch.model
    kinds = {term.kind for term in model.terms.only(FeatureTerm)}
    for points in [starts, *(starts + model.bounds[:, None]) / 2]:
        if points is starts or model.extent is not None:
            yield points
        for kind in kinds:
            yield nearest_features(batch.place(points, 0.0), kind)


def _stiffness(batch: Batch, r: Floats, nudge: float) -> float:
    """The steepest change of force over a `nudge` from the points r, along any axis.

    The force jumps at a well's rim, which is no stiffness. So of the two ways along an axis, the
    one with the smaller change counts.
    """
    force = batch.force(r, 0.0)
    squares = [
        np.minimum(*(squared_lengths(batch.force(r + way, 0.0) - force) for way in (move, -move)))
        for move in nudge * np.eye(batch.model.dims)
    ]
    return np.sqrt(np.nanmax(squares, initial=0.0)) / nudge
