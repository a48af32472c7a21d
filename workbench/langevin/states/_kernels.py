"""The recursions along a hidden Markov chain, which starts afresh in each stretch.

Row i is entered by the transition matrix ``transitions[situation[i]]``. `initial` is a tuple, so
that the number of states is known when compiling and the short loops are unrolled.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(fastmath=True)
def forward(
    density: Floats,
    situation: Ints,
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
            now, total = situation[i], 0.0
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
    situation: Ints,
    offsets: Ints,
    initial: tuple[float, ...],
    transitions: Floats,
    belief: Floats,
    switches: Floats,
) -> None:
    """Turn `forward`'s beliefs into those given every row, and add up the expected transitions."""
    states = len(initial)
    surprise = np.empty(states)
    for stretch in range(len(offsets) - 1):
        for i in range(offsets[stretch + 1] - 1, offsets[stretch], -1):
            now = situation[i]
            for b in range(states):
                prior = 0.0
                for a in range(states):
                    prior += belief[a, i - 1] * transitions[now, a, b]
                surprise[b] = belief[b, i] / prior
            for a in range(states):
                total = 0.0
                for b in range(states):
                    both = belief[a, i - 1] * transitions[now, a, b] * surprise[b]
                    switches[now, a, b] += both
                    total += both
                belief[a, i - 1] = total


@kernel
def viterbi(
    score: Floats, situation: Ints, offsets: Ints, initial: Floats, transitions: Floats, path: Ints
) -> None:
    """Fill `path` with the likeliest sequence, from logarithms; `score` is overwritten."""
    states = len(initial)
    for stretch in range(len(offsets) - 1):
        first, last = offsets[stretch], offsets[stretch + 1] - 1
        for i in range(first, last + 1):
            for b in range(states):
                best = initial[b] if i == first else -np.inf
                for a in range(states if i > first else 0):
                    best = max(best, score[a, i - 1] + transitions[situation[i], a, b])
                score[b, i] += best
        for i in range(last, first - 1, -1):
            best = -np.inf
            for a in range(states):
                onward = transitions[situation[i + 1], a, path[i + 1]] if i < last else 0.0
                if score[a, i] + onward > best:
                    best, path[i] = score[a, i] + onward, a


@kernel
def revisits(mover: Ints, feature: Ints, radii: Floats, current: Ints, seen: Bools) -> Bools:
    """Whether each point's nearest feature, so many radii away, was visited before.

    A visit begins within the radius, and is over beyond two radii or nearer to another feature.
    `current` has the feature that each mover is visiting, or -1, and `seen` those it has left.
    """
    known = np.zeros(len(mover), np.bool_)
    for i, who in enumerate(mover):
        if current[who] >= 0 and (feature[i] != current[who] or radii[i] > 2):
            seen[who, current[who]], current[who] = True, -1
        if radii[i] <= 1:
            current[who] = feature[i]
        known[i] = feature[i] >= 0 and seen[who, feature[i]]
    return known
