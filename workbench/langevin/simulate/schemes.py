"""Ways to step a Langevin equation through time, and how short their steps must be.

A scheme is a generator that advances a state in place, by h seconds at a time. The state has the
positions, velocities and smooth random forces, as (3, d, n).
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.noise import FreeMotion, impulses
from workbench.langevin.terms import FeatureTerm, squared_lengths

SCHEMES = ("baoab", "euler", "eq9", "eq10")
MAX_SUBSTEPS = 2000
LEAST_FRICTION = 0.05  # a massless mover's; fitted drags can add up to less
# The most that one substep may cover:
DECAY = 0.25  # of the time in which friction stops the mover
SWING = 0.25  # radians of oscillation in the stiffest well
RELAXATION = 0.15  # of the time in which a massless mover settles into that well
TRAVEL = 0.2  # of the narrowest term's radius or width


def steps(
    name: str, batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
) -> Iterator[None]:
    """The named scheme, or what stands for it where the movers have no mass."""
    if not batch.masses.all():
        return _stepwise(heun if name == "baoab" else eq10, batch, state, h, seed)
    if name == "baoab":
        return baoab(batch, state, h, seed)
    return _stepwise({"euler": euler, "eq9": eq9, "eq10": eq10}[name], batch, state, h, seed)


def _stepwise(
    step: Callable[..., None], batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence
) -> Iterator[None]:
    for k, impulse in enumerate(impulses(batch, h, seed)):
        step(batch, state[0].T, state[1].T, k * h, h, impulse)
        yield


def baoab(batch: Batch, state: Floats, h: float, seed: np.random.SeedSequence) -> Iterator[None]:
    """Leimkuhler and Matthews's splitting, with the motion between its half pushes solved exactly.

    Each step's closing half push is made together with the next one's opening half.
    """
    from workbench.langevin.simulate._kernels import add_weighted

    free, friction = FreeMotion(batch, batch.masses, batch.memories, h, seed), batch.base_friction
    r, v, push = state[0].T, state[1].T, np.full(len(batch), h) / batch.masses
    for k in count():
        if batch.drags:
            friction = batch.friction(r + h / 2 * v, (k + 0.5) * h)[:, 0]
        force = np.ascontiguousarray(batch.force(r, k * h, v).T)
        add_weighted(state[1], push if k else push / 2, force)
        free.advance(state, friction)
        yield


def euler(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's Eqs. 12 and 13."""
    force = batch.force(r, time, v) - batch.friction(r, time) * v
    r += h * v
    v += (h * force + impulse) / batch.masses[:, None]


def eq9(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's regression run forwards; v is the last step over h."""
    force = batch.force(r, time, v) - batch.friction(r, time) * v
    v += (h * force + impulse) / (batch.masses + batch.frictions * h / 2)[:, None]
    r += h * v


def eq10(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """The paper's Eq. 10, which has no mass."""
    friction = np.maximum(batch.friction(r, time), LEAST_FRICTION)
    r += (h * batch.force(r, time) + impulse) / friction


def heun(batch: Batch, r: Floats, v: Floats, time: float, h: float, impulse: Floats) -> None:
    """Eq. 10 with the mean of the forces at the two ends of its step, which is of second order."""
    friction = np.maximum(batch.friction(r, time), LEAST_FRICTION)
    force = batch.force(r, time)
    r += (h * force + impulse) / friction
    r += h / 2 * (batch.force(r, time + h) - force) / friction


def enough_substeps(batch: Batch, name: str, starts: Floats) -> int:
    """How many substeps keep a scheme stable and accurate wherever the movers will go."""
    model, dt = batch.model, 1 / batch.model.rate
    size, mass = min(model.sizes(), default=np.inf), batch.masses.min()
    noise = np.trace(batch.noises, axis1=1, axis2=2)
    reach = min(TRAVEL * size, TRAVEL * np.sqrt(noise.max() * dt)) or 1e-6
    stiffness = max(_stiffness(batch, r, reach) for r in _probes(batch, starts))
    if mass == 0:
        friction = max(batch.frictions.min(), LEAST_FRICTION)
        settling, spreading = stiffness / friction, noise.max() / friction**2
        rates = [
            settling / RELAXATION * (1 if name == "baoab" else 4),
            spreading / (TRAVEL * size) ** 2,
        ]
    else:
        friction = max(abs(model.friction), LEAST_FRICTION)
        speed = np.sqrt(np.max(noise / (2 * batch.masses * friction))) + batch.propulsion / friction
        decay, frequency = batch.greatest_friction() / mass, np.sqrt(stiffness / mass)
        rates = [decay / DECAY, frequency / SWING, speed / (TRAVEL * size)]
        if name == "euler":  # of first order, and it pumps energy into every oscillation
            rates = [5 * max(rates), 10 * stiffness / max(model.friction, LEAST_FRICTION)]
    substeps = max(np.ceil(dt * max(rates)), 1)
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
            nearest = points.copy()
            for pairs in batch.place(points, 0.0).near(kind, nearest=True):
                nearest[pairs.point] -= pairs.offset
            yield nearest


def _stiffness(batch: Batch, r: Floats, reach: float) -> float:
    """The steepest change of force over a short reach from r, on the side without a rim's jump."""
    force, steepest = batch.force(r, 0.0), 0.0
    for nudge in np.eye(r.shape[1]) * reach:
        up, down = (squared_lengths(batch.force(r + s * nudge, 0.0) - force) for s in (1, -1))
        steepest = max(steepest, np.sqrt(np.minimum(up, down).max()) / reach)
    return steepest
