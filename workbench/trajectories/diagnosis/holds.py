"""Holds: samples that repeat a position because the device had no new one.

`samples.diagnose` calls `find_holds`. The task is to tell holds from real pauses, in which the
position repeats because the mover is still. A device holds a position in three ways:

- It is slower than its logger, so that every position lasts for some samples.
- It misses a single update, and the next move is longer to catch up.
- It *freezes* for many samples, and then leaps to where the mover has got to.

Terms:
    move: the distance from the sample before.
    stay: one position, with the samples that repeat it.
    period: the number of samples for which a trial's device keeps each position; usually 1.

The positions 5, 5, 5, 7, 8, 8 are three stays, of the lengths 3, 1 and 2.
"""

import numpy as np

from workbench._support.arrays import Bools, Ints, offsets_at, owners
from workbench.trajectories.runs import Runs, flagged_with_owners, quantiles

# The period is this low quantile of the lengths of stays, since pauses only lengthen them.
PERIOD_QUANTILE = 0.2
FEWEST_STAYS = 10  # for that quantile to be more than the least
# A missed update doubles the next squared move, even in a random walk. The limit lies halfway.
CATCH_UP = 1.5


def find_holds(runs: Runs, n_trials: int) -> tuple[Bools, Ints]:
    """Which samples are holds, and each trial's period.

    `runs` has the samples of all trials end to end. A stay's first sample is never a hold. The
    others all are if the stay is *brief* (at most a period and one sample) and the device did not
    update, or if it is longer and the device froze. Any other stay is a real pause, of which one
    sample is kept for each whole period, as the device would have given.
    """
    moves = runs.moves()
    held = moves == 0
    if not held.any():
        return held, np.ones(n_trials, np.int64)
    stays = offsets_at(~held)  # stay k is the samples stays[k]:stays[k + 1]
    lengths = np.diff(stays)
    arrivals = moves[stays[:-1]]  # the move into each stay
    bounds = np.searchsorted(stays, runs.trial_offsets(n_trials))  # each trial's first stay
    # A trial with too few stays has NaN for its quantile, and so a period of 1.
    periods = np.fmax(quantiles(lengths, bounds, PERIOD_QUANTILE, fewest=FEWEST_STAYS), 1)

    # From here on, each array has an element for each sample that repeats a position.
    repeats, stay = flagged_with_owners(held)  # the sample's index, and its stay's number
    trial = owners(bounds)[stay]
    period = periods[trial]
    length = lengths[stay]
    age = repeats - stays[stay]  # in samples since the stay began
    # The moves into the stay, out of it, and out of the next stay. The move into a stretch's first
    # sample is NaN, so they are NaN across any break. The last stays wrap round to such a NaN too.
    arrival, departure, onward = (arrivals.take(stay + k, mode="wrap") for k in range(3))

    # One brief stay cannot tell a missed update from chance, but all of a trial's together can.
    brief = length <= period + 1
    squares_before, squares_after = (
        np.bincount(trial, brief * np.nan_to_num(move) ** 2) for move in (arrival, departure)
    )
    not_updated = (period > 1) | (squares_after > CATCH_UP * squares_before)[trial]
    # In n samples even a random walk goes sqrt(n) times as far as in one. So a departure of over
    # sqrt(n) times the moves around it shows that the mover went on during the stay.
    frozen = departure > np.sqrt(length) * np.maximum(arrival, onward)
    # Even in a real pause, a sample is a hold unless a whole period starts with it. With a period
    # of 3, a pause of 8 samples keeps those of age 0 and 3. The period from age 6 is not whole.
    within_period = (age % period > 0) | (age + period > length)
    held[repeats] = np.where(brief, not_updated, frozen) | within_period
    return held, periods.astype(np.int64)
