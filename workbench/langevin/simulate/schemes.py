"""Ways to step a Langevin equation through time. `Integrator` runs them.

A scheme is a generator that advances a state in place, by h seconds at a time, and never ends. The
state has the positions, velocities and smooth random forces, as (3, d, n), for d axes and n movers.

A single step takes the positions r and velocities v as (n, d) views, and `impulse`, the random
force's integral over the step. "The paper" is Morash and Brillinger's.

A `Batch` is the movers, with their masses, and gives the force and the friction that each feels.
Inside a `Drag`, ``batch.friction`` also rescales the impulse that it is given, in place.
"""

from collections.abc import Iterator

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.parameters import LEAST_FRICTION
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.noise import FreeMotion, impulses, white_impulses

SCHEMES = ("baoab", "euler", "eq9", "eq10")


def steps(
    name: str, batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
) -> Iterator[None]:
    """The named scheme. For movers without a mass, "baoab" is `heun` and any other is `eq10`."""
    if batch.masses.all():
        if name == "baoab":
            yield from baoab(batch, state, h, seed)  # which never returns
        step = {"euler": euler, "eq9": eq9, "eq10": eq10}[name]
    else:
        step = heun if name == "baoab" else eq10
    r, v, _ = state.mT
    for k, impulse in enumerate(impulses(batch, h, seed)):
        step(batch, r, v, k * h, h, impulse)
        yield


def baoab(batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence) -> Iterator[None]:
    """Leimkuhler and Matthews's splitting, with the motion between its half pushes solved exactly.

    A *push* is the change of velocity by the potential's force. Each step's closing half push is
    made together with the next one's opening half, since both use the force at the same position.
    So at each `yield` the position is complete, while the velocity still lacks its closing half
    push. Drags are taken at the middle of the step.

    `FreeMotion` is the exact step under friction and the random force alone. It takes `draws`
    normal numbers for each axis and mover. They are drawn as impulses over 1 s, and `advance`
    scales them to the step.
    """
    from workbench.langevin.simulate._kernels import add_weighted

    free = FreeMotion(batch, batch.masses, batch.memories, h)
    r, v, _ = state.mT
    push = np.full(len(batch), h / batch.masses)  # for a force of 1
    for k, impulse in enumerate(white_impulses(batch, 1.0, seed, free.draws)):
        # Movers that are `alike_and_linear` have no drag, so their friction needs no midpoint.
        halfway = r if batch.alike_and_linear else r + h / 2 * v
        friction = batch.friction(halfway, (k + 0.5) * h, impulse)
        force = np.ascontiguousarray(batch.force(r, k * h, v).T)
        # v += push * force. The first step has no earlier one to close, and so only half a push.
        add_weighted(v.T, push if k else push / 2, force)
        free.advance(state, friction, impulse)
        yield


def euler(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The Euler-Maruyama step (the paper's Eqs. 12 and 13): r and v change at their old rates."""
    change = _change_of_momentum(batch, r, v, time, h, impulse)
    r += h * v
    v += change / batch.masses[:, None]


def eq9(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's regression run forwards; v is the last step over h.

    The friction outside drags acts on the mean of the old and the new velocity. Solving for the
    new one adds friction h / 2 to the mass.
    """
    change = _change_of_momentum(batch, r, v, time, h, impulse)
    v += change / (batch.masses + batch.frictions * h / 2)[:, None]
    r += h * v


def _change_of_momentum(
    batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats
) -> Floats:
    """The force less the friction over one step, both as at its start, plus the random impulse."""
    friction = batch.friction(r, time, impulse.T)
    return h * (batch.force(r, time, v) - friction[:, None] * v) + impulse


def eq10(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The Euler-Maruyama step without a mass (the paper's Eq. 10). It leaves v alone."""
    _overdamped_step(batch, r, time, h, impulse)


def heun(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """Eq. 10 with the mean of the forces at the two ends of its step, which is of second order."""
    force, friction = _overdamped_step(batch, r, time, h, impulse)
    r += h / 2 * (batch.force(r, time + h) - force) / friction


def _overdamped_step(
    batch: Batch, r: Floats, time: float, h: float, impulse: Floats
) -> tuple[Floats, Floats]:
    """Move r by Euler's method without a mass. Returns the force and the friction at the start."""
    friction = np.maximum(batch.friction(r, time, impulse.T), LEAST_FRICTION)[:, None]
    force = batch.force(r, time)
    r += (h * force + impulse) / friction
    return force, friction
