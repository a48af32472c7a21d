"""Finding the position that a tracker writes when it has lost the mover.

Some trackers write a *placeholder*, such as (0, 0), (-1, -1) or 1e8, where others leave a blank.
`wb.read` calls `placeholders` for each file, and turns those samples into NaN. The value is not
known beforehand. It gives itself away because the path seems to fly there and back, whereas a
position that the mover really had is approached by ordinary moves.

Terms:
    move: the distance from one sample to the next.
    candidate: a position that is tried as the placeholder.
    visit: consecutive samples that are exactly at the candidate.
    leap: a move that is over `LEAP` times as long as the trial's ordinary ones.
    false visit: a visit that is both reached and left by a leap.

Of the helpers, `located` flags the positions that are not NaN, and `segment_of` gives each sample's
trial. `steps_within` is each value less the one before, and NaN at a trial's start.
``offsets_at(changes(flags))`` is where each series of equal flags starts, and where the last ends.

The limits are conventions, and the manual states them under "The rules".
"""

from collections.abc import Iterator

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.trajectories.runs import located, segment_of, steps_within

LEAP = 5.0
# The quantile of a trial's moves that counts as ordinary. One visit may be a fast real movement,
# so it must stand out from the long moves. To leap to one exact position twice is no accident.
ORDINARY_FOR_ONE_VISIT = 0.9
ORDINARY_FOR_SEVERAL = 0.5
FEWEST_MOVES = 3  # with fewer, a trial does not show what is ordinary


def placeholders(position: Floats, offsets: Ints) -> Bools:
    """Which of a file's (sample, axis) positions are its placeholder; none if it has none.

    Trial k is ``offsets[k]:offsets[k + 1]``. A file has at most one placeholder. It is the
    candidate with the highest score, which is its number of false visits times their share of all
    its visits.
    """
    nowhere = np.zeros(len(position), bool)
    best = nowhere
    best_score = 0.0
    for rows, uniform in _candidates(position, offsets):
        at_candidate = nowhere.copy()
        at_candidate[rows] = True
        in_false_visit = nowhere.copy()
        for k in np.unique(segment_of(rows, offsets)):
            trial = slice(offsets[k], offsets[k + 1])
            in_false_visit[trial] = _false_visits(position[trial], at_candidate[trial], uniform)
        false_visits = _count_visits(in_false_visit)
        share = false_visits / _count_visits(at_candidate)
        score = false_visits * share
        if score > best_score:
            # If most visits are false, so are the rest: the mover was just near the placeholder.
            best = at_candidate if share > 0.5 else in_false_visit
            best_score = score
    return best


def _candidates(position: Floats, offsets: Ints) -> Iterator[tuple[Ints, bool]]:
    """For each candidate, the samples that are at it, and whether it is *uniform*.

    The origin is tried, and so are both ends of the file's longest move along x, since a
    placeholder far from the path makes that move. A uniform candidate has the same number on each
    of several axes, as most placeholders do. Any other needs more evidence: it must occur twice,
    and be both reached and left by moves that are comparable to the longest.
    """
    x = position[:, 0].copy()  # contiguous, and so quicker to search
    arriving = np.fmax(np.abs(steps_within(x, offsets)), 0.0)  # the move along x into each sample
    longest = arriving.argmax()
    for candidate in (np.zeros(position.shape[1]), position[longest - 1], position[longest]):
        rows = np.flatnonzero(x == candidate[0])
        rows = rows[np.all(position[rows] == candidate, axis=1)]
        if not rows.size:
            continue
        uniform = candidate.size > 1 and np.ptp(candidate) == 0
        # The longest move into the candidate or the longest out of it, whichever is shorter.
        reached_and_left = min(arriving[rows].max(), arriving.take(rows + 1, mode="wrap").max())
        if uniform or (rows.size > 1 and LEAP * reached_and_left >= arriving[longest]):
            yield rows, uniform


def _false_visits(position: Floats, at_candidate: Bools, uniform: bool) -> Bools:
    """Which of one trial's samples belong to a false visit.

    A visit at the trial's start or end has a move on only one side. One leap is then enough if the
    candidate is `uniform`. Otherwise that visit is kept, as it may be a real starting position.
    """
    result = np.zeros_like(at_candidate)
    found = located(position)
    position = position[found]
    at_candidate = at_candidate[found]
    moves_elsewhere = _moves(position[~at_candidate])
    moves_elsewhere = moves_elsewhere[moves_elsewhere > 0]
    if moves_elsewhere.size < FEWEST_MOVES:
        return result

    # Cut the trial into spells, which are by turns visits and the stretches between them.
    spells = offsets_at(changes(at_candidate))
    is_visit = at_candidate[spells[:-1]]
    several = is_visit[1:-1].sum() > 1
    quantile = ORDINARY_FOR_SEVERAL if several else ORDINARY_FOR_ONE_VISIT
    ordinary = np.quantile(moves_elsewhere, quantile, method="lower")
    # Whether a leap leads into each spell and, as a last element, out of the last spell.
    leaps = np.pad(_moves(position)[spells[1:-1] - 1] > LEAP * ordinary, 1, constant_values=uniform)
    result[found] = np.repeat(is_visit & leaps[:-1] & leaps[1:], np.diff(spells))
    return result


def _moves(position: Floats) -> Floats:
    """The distance from each position to the next."""
    return np.linalg.norm(np.diff(position, axis=0), axis=1)


def _count_visits(flags: Bools) -> np.intp:
    """The number of unbroken series of flagged samples."""
    return np.count_nonzero(changes(flags) & flags)
