"""Ways to step a Langevin equation through time, and how short their steps must be.

A scheme is a generator that advances a state in place, by h seconds at a time. The state has the
positions, velocities and smooth random forces, as (3, d, n).

Here d counts the axes and n the movers. A single step takes the positions r and velocities v as (n,
d) views, and `impulse`, the random force's integral over the step.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.parameters import LEAST_FRICTION
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.noise import FreeMotion, impulses, white_impulses
from workbench.langevin.simulate.walls import nearest_features
from workbench.langevin.terms import Drag, FeatureTerm, Propulsion, WallFriction, squared_lengths

SCHEMES = ("baoab", "euler", "eq9", "eq10")
MAX_SUBSTEPS = 2000
# The most that one substep may cover, for errors of about 1% in speeds and variances:
DECAY = 0.25  # of the time in which friction stops the mover
SWING = 0.25  # radians of oscillation in the stiffest well
RELAXATION = 0.15  # of the time in which a massless mover settles into that well
TRAVEL = 0.2  # of the narrowest term's radius or width


def steps(
    name: str, batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
) -> Iterator[None]:
    """The named scheme, or what stands for it where the movers have no mass."""
    if batch.masses.all():
        if name == "baoab":
            yield from baoab(batch, state, h, seed)
        step = {"euler": euler, "eq9": eq9, "eq10": eq10}[name]
    else:
        step = heun if name == "baoab" else eq10
    r, v, _ = state.mT
    for k, impulse in enumerate(impulses(batch, h, seed)):
        step(batch, r, v, k * h, h, impulse)
        yield


def baoab(batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence) -> Iterator[None]:
    """Leimkuhler and Matthews's splitting, with the motion between its half pushes solved exactly.

    Each step's closing half push is made together with the next one's opening half.
    """
    from workbench.langevin.simulate._kernels import add_weighted

    free = FreeMotion(batch, batch.masses, batch.memories, h)
    r, v, _ = state.mT
    push = np.full(len(batch), h) / batch.masses
    for k, impulse in enumerate(white_impulses(batch, 1.0, seed, free.draws)):
        halfway = r if batch.alike_and_linear else r + h / 2 * v
        friction = batch.friction(halfway, (k + 0.5) * h, impulse)
        force = np.ascontiguousarray(batch.force(r, k * h, v).T)
        add_weighted(v.T, push if k else push / 2, force)
        free.advance(state, friction, impulse)
        yield


def euler(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's Eqs. 12 and 13."""
    change = _change_of_momentum(batch, r, v, time, h, impulse)
    r += h * v
    v += change / batch.masses[:, None]


def eq9(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's regression run forwards; v is the last step over h."""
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
    """The paper's Eq. 10, which has no mass."""
    friction = np.maximum(batch.friction(r, time, impulse.T), LEAST_FRICTION)[:, None]
    r += (h * batch.force(r, time) + impulse) / friction


def heun(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """Eq. 10 with the mean of the forces at the two ends of its step, which is of second order."""
    friction = np.maximum(batch.friction(r, time, impulse.T), LEAST_FRICTION)[:, None]
    force = batch.force(r, time)
    r += (h * force + impulse) / friction
    r += h / 2 * (batch.force(r, time + h) - force) / friction


def enough_substeps(batch: Batch, name: str, starts: Floats, coarseness: float) -> int:
    """How many substeps keep a scheme stable and accurate wherever the movers will go.

    Each process sets a least rate of substeps, by the limits at the top of this module, and the
    highest rate counts. `coarseness` divides it.
    """
    model = batch.model
    narrowest = min(model.sizes(), default=np.inf)
    mass = batch.masses.min()
    noise = np.trace(batch.noises, axis1=1, axis2=2).max()
    friction = max(batch.frictions.min(), LEAST_FRICTION)
    reach = TRAVEL * min(narrowest, np.sqrt(noise / model.rate)) or 1e-6
    stiffness = max(_stiffness(batch, r, reach) for r in _probes(batch, starts))

    def strongest(kind: Any) -> float:
        return max((abs(strength).max() for _, strength in batch.strengths_of(kind)), default=0.0)

    # Each of these is a number of substeps a second. Schemes of first order need five times more.
    if mass == 0:
        # A massless mover relaxes into a well at the rate stiffness / friction, and diffuses a
        # squared distance of noise / friction^2 a second.
        for_relaxation = stiffness / friction / RELAXATION * (1 if name == "baoab" else 5)
        for_diffusion = noise / (friction * TRAVEL * narrowest) ** 2
        needed = max(for_relaxation, for_diffusion)
    else:
        for_friction = (batch.frictions.max() + strongest(Drag | WallFriction)) / mass / DECAY
        for_oscillation = np.sqrt(stiffness / mass) / SWING
        # The stationary root mean square speed, plus the speed that propulsion keeps up.
        speed = np.sqrt(noise / (2 * mass * friction)) + strongest(Propulsion) / friction
        needed = max(for_friction, for_oscillation, speed / (TRAVEL * narrowest))
        if name == "euler":  # it also pumps energy into every oscillation, which friction must take
            needed = max(5 * needed, 10 * stiffness / friction)
    substeps = max(np.ceil(needed / model.rate / coarseness), 1)
    if not substeps <= MAX_SUBSTEPS:
        raise Refusal(
            f"This model needs over {MAX_SUBSTEPS} substeps a sample: a term is very narrow or "
            "steep, or the mass very small.",
            "Raise rate=, pass substeps=, or set the mass to 0.",
        )
    return int(substeps)


def _probes(batch: Batch, starts: Floats) -> Iterator[Floats]:
    """The starts, points halfway from them to the corners, and the features nearest to those."""
    model = batch.model
    kinds = {term.kind for term in model.terms if isinstance(term, FeatureTerm)}
    for points in [starts, *((starts + corner) / 2 for corner in model.bounds)]:
        if points is starts or model.extent is not None:
            yield points
        for kind in kinds:
            yield nearest_features(batch.place(points, 0.0), kind)


def _stiffness(batch: Batch, r: Floats, reach: float) -> float:
    """The steepest change of force over a short reach from r, on the side without a rim's jump."""
    force = batch.force(r, 0.0)
    steepest = 0.0
    for nudge in np.eye(r.shape[1]) * reach:
        up, down = (squared_lengths(batch.force(r + way, 0.0) - force) for way in (nudge, -nudge))
        steepest = max(steepest, np.sqrt(np.minimum(up, down).max()) / reach)
    return steepest
