"""Ways to step a Langevin equation through time, and how short their steps must be.

Each scheme advances the positions r and velocities v in place by h seconds. `impulse` is the
random force's impulse over that time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import exprel

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.terms import FeatureTerm, squared_lengths

MAX_SUBSTEPS = 2000
LEAST_FRICTION = 0.05  # a massless mover's; fitted drags can add up to less
# The most that one substep may cover:
DECAY = 0.25  # of the time in which friction stops the mover
SWING = 0.25  # radians of oscillation in the stiffest well
RELAXATION = 0.15  # of the time in which a massless mover settles into that well
MEMORY = 0.5  # of the random force's memory, unless that is under a quarter of a sample
TRAVEL = 0.2  # of the narrowest term's radius or width


@dataclass
class State:
    """Where the movers are and how fast they go, as (n, d) arrays stored axis by axis."""

    r: Floats
    v: Floats
    channels: dict[str, list[np.ndarray]] = field(default_factory=dict)  # a scheme's, by step
    gains: Floats = field(init=False)  # BAOAB's, kept while the friction stays the same


Scheme = Callable[[Batch, State, float, float, Floats], None]


def baoab(batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
    """Leimkuhler and Matthews's splitting, which solves friction and noise exactly.

    Each step's closing half push is made together with the next one's opening half.
    """
    from workbench.langevin.simulate._kernels import baoab_step

    if time <= h or batch.drags:
        mass, gains = batch.masses, np.empty((3, len(state.r)))
        decay = batch.friction(state.r + h / 2 * state.v, time + h / 2)[:, 0] * (h / mass)
        gains[0], gains[1] = (h if time else h / 2) / mass, np.exp(-decay)
        gains[2] = np.sqrt(exprel(-2 * decay)) / mass
        state.gains = gains
    force = np.ascontiguousarray(batch.force(state.r, time, state.v).T)
    baoab_step(state.r.T, state.v.T, force, impulse.T, state.gains, h)


def euler(batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
    """The paper's Eqs. 12 and 13."""
    force = batch.force(state.r, time, state.v) - batch.friction(state.r, time) * state.v
    state.r += h * state.v
    state.v += (h * force + impulse) / batch.masses[:, None]


def eq9(batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
    """The paper's regression run forwards; v is the last step over h."""
    force = batch.force(state.r, time, state.v) - batch.friction(state.r, time) * state.v
    state.v += (h * force + impulse) / (batch.masses + batch.frictions * h / 2)[:, None]
    state.r += h * state.v


def eq10(batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
    """The paper's Eq. 10, which has no mass."""
    friction = np.maximum(batch.friction(state.r, time), LEAST_FRICTION)
    state.r += (h * batch.force(state.r, time) + impulse) / friction


def heun(batch: Batch, state: State, time: float, h: float, impulse: Floats) -> None:
    """Eq. 10 with the mean of the forces at the two ends of its step, which is of second order."""
    friction = np.maximum(batch.friction(state.r, time), LEAST_FRICTION)
    force = batch.force(state.r, time)
    state.r += (h * force + impulse) / friction
    state.r += h / 2 * (batch.force(state.r, time + h) - force) / friction


SCHEMES: dict[str, Scheme] = {"baoab": baoab, "euler": euler, "eq9": eq9, "eq10": eq10}


def for_batch(name: str, batch: Batch) -> Scheme:
    """The named scheme, or what stands for it where the movers have no mass."""
    return SCHEMES[name] if batch.masses.all() else heun if name == "baoab" else eq10


def enough_substeps(batch: Batch, name: str, starts: Floats) -> int:
    """How many substeps keep a scheme stable and accurate wherever the movers will go."""
    model, scheme, dt = batch.model, for_batch(name, batch), 1 / batch.model.rate
    size, mass = min(model.sizes(), default=np.inf), batch.masses.min()
    noise = np.trace(batch.noises, axis1=1, axis2=2)
    reach = min(TRAVEL * size, TRAVEL * np.sqrt(noise.max() * dt)) or 1e-6
    stiffness = max(_stiffness(batch, r, reach) for r in _probes(batch, starts))
    if mass == 0:
        rates = [
            stiffness / RELAXATION * (1 if scheme is heun else 4),
            noise.max() / (TRAVEL * size) ** 2,
        ]
    else:
        friction = max(abs(model.friction), LEAST_FRICTION)
        speed = np.sqrt(np.max(noise / (2 * batch.masses * friction))) + batch.propulsion / friction
        decay, frequency = batch.greatest_friction() / mass, np.sqrt(stiffness / mass)
        rates = [decay / DECAY, frequency / SWING, speed / (TRAVEL * size)]
        if scheme is euler:  # of first order, and it pumps energy into every oscillation
            rates = [5 * max(rates), 10 * stiffness / max(model.friction, LEAST_FRICTION)]
    rates += [1 / (MEMORY * max(memory, dt / 4)) for memory in set(batch.memories) if memory]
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
