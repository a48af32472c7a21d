"""Compiled loops: the recursions of a hidden Markov model, for `em`, and visits, for `switching`.

The recursions run along the rows of a study, which are its steps and pauses. They share arguments:

- `begins[i]` says that row i starts the chain afresh, with the states' `initial` probabilities.
- Any other row i is entered by the (from, to) matrix ``transitions[pattern[i]]``.
- `initial` is a tuple, so that the number of states is known when compiling and the loops over
  states are unrolled.

In the loops, `a` is the state of the row before, and `b` the state of row i.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(inline="always")
def _predicted(belief: Floats, i: int, b: int, transitions: Floats, now: int, states: int) -> float:
    """The probability of state b at row i, whose pattern is `now`, given the rows before it."""
    total = 0.0
    for a in range(states):
        total += belief[a, i - 1] * transitions[now, a, b]
    return total


@kernel(fastmath=True)
def forward(
    belief: Floats, pattern: Ints, begins: Bools, initial: tuple[float, ...], transitions: Floats
) -> Floats:
    """The forward filter. Returns each row's density given the rows before it.

    `belief` is (state, row). It comes with each row's density in each state, and is left with each
    state's probability given the rows up to that one.
    """
    states = len(initial)
    density = np.empty(len(pattern))
    for i, now in enumerate(pattern):
        total = 0.0
        for b in range(states):
            prior = initial[b] if begins[i] else _predicted(belief, i, b, transitions, now, states)
            belief[b, i] *= prior
            total += belief[b, i]
        density[i] = total
        for b in range(states):
            belief[b, i] /= total
    return density


@kernel(fastmath=True)
def backward(
    belief: Floats, pattern: Ints, begins: Bools, initial: tuple[float, ...], transitions: Floats
) -> Floats:
    """The backward smoother. Returns the (pattern, from, to) expected numbers of transitions.

    It turns the `belief` that `forward` left into each state's probability given all the rows.
    """
    states = len(initial)
    switches = np.zeros_like(transitions)
    gain = np.empty(states)  # a state's probability given all rows, over that given earlier ones
    for i in range(len(pattern) - 1, 0, -1):
        if begins[i]:
            continue
        now = pattern[i]
        for b in range(states):
            gain[b] = belief[b, i] / _predicted(belief, i, b, transitions, now, states)
        for a in range(states):
            total = 0.0
            for b in range(states):
                joint = belief[a, i - 1] * transitions[now, a, b] * gain[b]
                switches[now, a, b] += joint
                total += joint
            belief[a, i - 1] = total
    return switches


@kernel
def viterbi(
    score: Floats, pattern: Ints, begins: Bools, initial: Floats, transitions: Floats
) -> np.ndarray:
    """The likeliest state of each row, by Viterbi's algorithm. All probabilities are logarithms.

    `score` is (state, row). It comes with each row's log density, and is left with the log
    probability of the best path that ends in that state and row.
    """
    states, rows = score.shape
    best_before = np.empty(score.shape, np.int8)  # the state from which each is best reached
    score[:, 0] += initial
    for i in range(1, rows):
        for b in range(states):
            best = -np.inf
            for a in range(states):
                entry = initial[b] if begins[i] else transitions[pattern[i], a, b]
                reached = score[a, i - 1] + entry
                if reached > best:
                    best = reached
                    best_before[b, i] = a
            score[b, i] += best
    path = np.full(rows, score[:, -1].argmax(), np.int8)
    for i in range(rows - 1, 0, -1):
        path[i - 1] = best_before[path[i], i]
    return path


@kernel
def revisits(mover: Ints, feature: Ints, radii: Floats, current: Ints, seen: Bools) -> Bools:
    """For each point, whether its mover has visited the nearest feature before.

    Point i belongs to ``mover[i]``. Its nearest feature is ``feature[i]``, or -1 if there is none,
    and lies ``radii[i]`` radii away. A visit begins within the radius. It is over beyond two radii,
    or nearer to another feature.

    Two arrays are updated, to carry the visits on to the next call. `current` has the feature that
    each mover is visiting, or -1. `seen` is (mover, feature), and flags the visits that are over.
    """
    known = np.zeros(len(mover), np.bool_)
    for i, who in enumerate(mover):
        nearest = feature[i]
        visiting = current[who]
        if visiting >= 0 and (nearest != visiting or radii[i] > 2):
            seen[who, visiting] = True
            current[who] = -1
        if radii[i] <= 1:
            current[who] = nearest
        known[i] = nearest >= 0 and seen[who, nearest]
    return known
