"""Ways to march a Langevin equation through time, and how short their steps must be.

Each scheme advances the positions r and velocities v in place by h seconds. `kick` is the
random force's impulse over that time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import exprel

from workbench._support.arrays import Floats
from workbench.langevin.simulate.batch import Crowd
from workbench.langevin.terms import FeatureTerm, squared_lengths

MAX_SUBSTEPS = 2000
LEAST_FRICTION = 0.05  # a massless mover's; fitted drags can add up to less
# The most that one substep may cover:
DECAY = 0.25  # of the time in which friction stops the mover
SWING = 0.25  # radians of oscillation in the stiffest well
RELAXATION = 0.04  # of the time in which a massless mover settles into that well
TRAVEL = 0.2  # of the narrowest term's radius or width


@dataclass
class State:
    """Where the movers are and how fast they go, as (n, d) arrays stored axis by axis."""

    r: Floats
    v: Floats
    gains: Floats = field(init=False)  # BAOAB's, kept while the friction stays the same


Scheme = Callable[[Crowd, State, float, float, Floats], None]


def baoab(crowd: Crowd, state: State, time: float, h: float, kick: Floats) -> None:
    """Leimkuhler and Matthews's splitting, which solves friction and noise exactly.

    Each step's closing half push is made together with the next one's opening half.
    """
    from workbench.langevin.simulate._kernels import glide

    if time <= h or crowd.drags:
        mass, gains = crowd.model.mass, np.empty((3, len(state.r)))
        decay = crowd.friction(state.r + h / 2 * state.v, time + h / 2)[:, 0] * (h / mass)
        gains[0], gains[1] = (h if time else h / 2) / mass, np.exp(-decay)
        gains[2] = np.sqrt(exprel(-2 * decay)) / mass
        state.gains = gains
    force = np.ascontiguousarray(crowd.force(state.r, time).T)
    glide(state.r.T, state.v.T, force, kick.T, state.gains, h)


def euler(crowd: Crowd, state: State, time: float, h: float, kick: Floats) -> None:
    """The paper's Eqs. 12 and 13."""
    impulse = h * (crowd.force(state.r, time) - crowd.friction(state.r, time) * state.v) + kick
    state.r += h * state.v
    state.v += impulse / crowd.model.mass


def eq9(crowd: Crowd, state: State, time: float, h: float, kick: Floats) -> None:
    """The paper's regression run forwards; v is the last step over h."""
    impulse = h * (crowd.force(state.r, time) - crowd.friction(state.r, time) * state.v) + kick
    state.v += impulse / (crowd.model.mass + crowd.frictions[:, None] * h / 2)
    state.r += h * state.v


def eq10(crowd: Crowd, state: State, time: float, h: float, kick: Floats) -> None:
    """The paper's Eq. 10, which has no mass."""
    friction = np.maximum(crowd.friction(state.r, time), LEAST_FRICTION)
    state.r += (h * crowd.force(state.r, time) + kick) / friction


SCHEMES: dict[str, Scheme] = {"baoab": baoab, "euler": euler, "eq9": eq9, "eq10": eq10}


def enough_substeps(crowd: Crowd, scheme: Scheme, dt: float, probes: list[Floats]) -> int:
    """How many substeps keep a scheme stable and accurate, given places that movers will visit."""
    model, friction = crowd.model, crowd.greatest_friction()
    size = min((t.size for t in model.terms if isinstance(t, FeatureTerm)), default=np.inf)
    noise = model.noise.trace()
    reach = min(TRAVEL * size, TRAVEL * np.sqrt(noise * dt)) or 1e-6
    stiffness = max(_stiffness(crowd, r, reach) for r in probes)
    if scheme is eq10:
        rates = [stiffness / RELAXATION, noise / (TRAVEL * size) ** 2]
    else:
        speed = np.sqrt(noise / (2 * model.mass * max(abs(model.friction), LEAST_FRICTION)))
        frequency = np.sqrt(stiffness / model.mass)
        rates = [friction / model.mass / DECAY, frequency / SWING, speed / (TRAVEL * size)]
        if scheme is euler:  # of first order, and it pumps energy into every oscillation
            rates = [5 * max(rates), 10 * stiffness / max(model.friction, LEAST_FRICTION)]
    substeps = max(np.ceil(dt * max(rates)), 1)
    if not substeps <= MAX_SUBSTEPS:
        raise ValueError(
            f"This model needs over {MAX_SUBSTEPS} substeps a sample: a term is very narrow or "
            "steep, or the mass very small. Raise rate=, pass substeps=, or set the mass to 0."
        )
    return int(substeps)


def _stiffness(crowd: Crowd, r: Floats, reach: float) -> float:
    """The steepest change of force over a short reach from r, on the side without a rim's jump."""
    force, steepest = crowd.force(r, 0.0), 0.0
    for nudge in np.eye(r.shape[1]) * reach:
        up, down = (squared_lengths(crowd.force(r + s * nudge, 0.0) - force) for s in (1, -1))
        steepest = max(steepest, np.sqrt(np.minimum(up, down).max()) / reach)
    return steepest
