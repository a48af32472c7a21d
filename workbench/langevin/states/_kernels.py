"""The recursions along a hidden Markov chain, which starts afresh in each stretch.

Row i is entered by the transition matrix ``transitions[pattern[i]]``. `initial` is a tuple, so
that the number of states is known when compiling and the short loops are unrolled.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(fastmath=True)
def forward(
    density: Floats,
    pattern: Ints,
    offsets: Ints,
    initial: tuple[float, ...],
    transitions: Floats,
    belief: Floats,
    scale: Floats,
) -> None:
    """Fill `belief` with each state's probability given the rows so far.

    `density` and `belief` are (state, row); `scale` gets each row's density given those before.
    """
    states = len(initial)
    for stretch in range(len(offsets) - 1):
        first = offsets[stretch]
        for i in range(first, offsets[stretch + 1]):
            now = pattern[i]
            total = 0.0
            for b in range(states):
                prior = initial[b]
                if i > first:
                    prior = 0.0
                    for a in range(states):
                        prior += belief[a, i - 1] * transitions[now, a, b]
                belief[b, i] = prior * density[b, i]
                total += belief[b, i]
            scale[i] = total
            for b in range(states):
                belief[b, i] /= total


@kernel(fastmath=True)
def backward(
    pattern: Ints,
    offsets: Ints,
    initial: tuple[float, ...],
    transitions: Floats,
    belief: Floats,
    switches: Floats,
) -> None:
    """Turn `forward`'s beliefs into those given every row, and add up the expected transitions."""
    states = len(initial)
    gain = np.empty(states)  # how much likelier each state is, given every row, than before this
    for stretch in range(len(offsets) - 1):
        for i in range(offsets[stretch + 1] - 1, offsets[stretch], -1):
            now = pattern[i]
            for b in range(states):
                prior = 0.0
                for a in range(states):
                    prior += belief[a, i - 1] * transitions[now, a, b]
                gain[b] = belief[b, i] / prior
            for a in range(states):
                total = 0.0
                for b in range(states):
                    both = belief[a, i - 1] * transitions[now, a, b] * gain[b]
                    switches[now, a, b] += both
                    total += both
                belief[a, i - 1] = total


@kernel
def viterbi(
    score: Floats, pattern: Ints, offsets: Ints, initial: Floats, transitions: Floats, path: Ints
) -> None:
    """Fill `path` with the likeliest sequence, from logarithms; `score` is overwritten."""
    states = len(initial)
    best_before = np.empty(score.shape, np.int8)  # the state from which each is best reached
    for stretch in range(len(offsets) - 1):
        first = offsets[stretch]
        last = offsets[stretch + 1] - 1
        score[:, first] += initial
        for i in range(first, last):
            for b in range(states):
                best = -np.inf
                for a in range(states):
                    reached = score[a, i] + transitions[pattern[i + 1], a, b]
                    if reached > best:
                        best = reached
                        best_before[b, i] = a
                score[b, i + 1] += best
        path[last] = score[:, last].argmax()
        for i in range(last, first, -1):
            path[i - 1] = best_before[path[i], i - 1]


@kernel
def revisits(mover: Ints, feature: Ints, radii: Floats, current: Ints, seen: Bools) -> Bools:
    """Whether each point's nearest feature, so many radii away, was visited before.

    A visit begins within the radius, and is over beyond two radii or nearer to another feature.
    `current` has the feature that each mover is visiting, or -1, and `seen` those it has left.
    """
    known = np.zeros(len(mover), np.bool_)
    for i, who in enumerate(mover):
        if current[who] >= 0 and (feature[i] != current[who] or radii[i] > 2):
            seen[who, current[who]] = True
            current[who] = -1
        if radii[i] <= 1:
            current[who] = feature[i]
        known[i] = feature[i] >= 0 and seen[who, feature[i]]
    return known
