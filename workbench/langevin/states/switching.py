"""The transitions between hidden states, and what they depend on.

From each state, the log odds of leaving for each other state, against staying, are linear in the
*covariates* (a multinomial logit). These are the distance to each kind of feature, whether that
feature was visited before, the time in the trial, and the level of the label `by`. The manual and
the fit's tables call them cues. `log_odds` is their (from, to, covariate) coefficients, which are
zero where from and to are the same.

The covariates are rounded finely, so that a study's many steps fall into few distinct *patterns*,
and the transitions are worked out once for each. `study` finds the patterns, `em` improves the
log odds, and the simulator and the plots read both.

A `Place` is points among features. Its `nearest` gives each point's distance from the nearest
feature of a kind, and that feature's number, which is under ``layouts.index(kind).most``. A *visit*
to a feature begins within its radius, and is over beyond two radii or nearer to another feature.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench._support.wording import number
from workbench.langevin.terms import Layouts, Place
from workbench.trajectories.dataset import text

# The log odds are piecewise linear in log distance, with bends at the radius times 2 to these
# powers. They may also jump at the radius itself, as a well's force does.
BENDS = (2, 1, 0, -1)
FARTHEST, *_, NEAREST = np.exp2(BENDS)  # in radii
GRADES = 8  # distances are told apart to an eighth of a doubling
MOMENTS = 40  # and times to this many parts of the trial
# The SDs of normal priors on the baseline log odds, and on what each other covariate adds. They
# keep the odds finite, and nearly level, in places where a state is seldom seen.
PRIOR_SDS = (5.0, 1.5)
MAX_LOG_ODDS = 60.0  # so that no probability is exactly 0
HALVINGS = 12  # of a Newton step, after which it is too small to matter


class Visits:
    """The history that `Covariates.patterns_at` keeps of each mover, for each kind of feature.

    `current` has the feature that each mover is visiting, or -1. `seen` is (mover, feature), and
    flags the features that it has visited and left.
    """

    def __init__(self, kinds: Collection[str], movers: int, layouts: Layouts) -> None:
        self.current = {kind: np.full(movers, -1) for kind in kinds}
        self.seen = {kind: np.zeros((movers, layouts.index(kind).most), bool) for kind in kinds}


class Patterns(NamedTuple):
    """The parts of some patterns. In an array, a pattern is a row of these numbers in order."""

    # (pattern, kind): GRADES * log2(distance / radius), rounded up. So 8 is two radii away, and
    # 0 or less is within the radius.
    grades: Ints
    known: Ints  # (pattern, kind): 1 if the nearest such feature was visited before
    moment: Ints  # the time in the trial, from 0 to MOMENTS
    level: Ints  # the index of the level of `by`

    @classmethod
    def of(cls, rows: Ints) -> "Patterns":
        """The parts of an array that has a row for each pattern."""
        return cls(*np.hsplit(rows[:, :-2], 2), *rows[:, -2:].T)


@dataclass(frozen=True)
class Covariates:
    """What switching depends on."""

    radii: dict[str, float]  # of each kind of feature whose distance counts
    visited: bool = False  # whether earlier visits count
    midtime: float | None = None  # time t counts as t / (t + midtime); None if it does not count
    by: str | None = None
    levels: Collection[object] = ("",)

    @property
    def names(self) -> list[str]:
        """The name of each column of `matrix`."""
        names = ["baseline"]
        for kind, radius in self.radii.items():
            bends = map(number, radius * np.exp2(BENDS))
            names += [f"{kind} from {far} to {near}" for far, near in pairwise(bends)]
        names += [f"{kind} within {number(radius)}" for kind, radius in self.radii.items()]
        if self.visited:
            names += [f"{kind} visited" for kind in self.radii]
        if self.midtime:
            names.append("time")
        _, *others = self.levels
        return names + [f"{self.by} {text(level)}" for level in others]

    def matrix(self, rows: Ints) -> Floats:
        """The logit's (pattern, covariate) design matrix, from a row for each pattern.

        Each band of distance between two bends has a ramp, which rises from 0 to 1 across the band
        as the mover approaches. The bands are 4 to 2, 2 to 1, and 1 to 0.5 radii. So at 1.41 radii,
        halfway across the second in log distance, the three ramps are 1, 0.5 and 0.
        """
        grades, known, moment, level = Patterns.of(rows)
        # (pattern, kind, band): the doublings by which the mover is inside the band's far end.
        ramps = np.clip(np.subtract(BENDS[:-1], grades[:, :, None] / GRADES), 0.0, 1.0)
        columns = [np.ones(len(rows)), *ramps.swapaxes(0, 1), grades <= 0]
        if self.visited:
            columns.append(known)
        if self.midtime:
            columns.append(moment / MOMENTS)
        return np.column_stack([*columns, np.eye(len(self.levels))[level, 1:]])

    def patterns_at(self, place: Place, mover: Ints, level: Ints, visits: Visits) -> Ints:
        """The pattern at each point of `place`, given the point's mover and level.

        Each mover's points must come in order of time, since they are added to its `visits`.
        """
        from workbench.langevin.states._kernels import revisits

        radii_away = np.empty((len(self.radii), mover.size))
        known = np.zeros(radii_away.shape, dtype=bool)
        reach = np.inf if self.visited else FARTHEST  # in radii; farther features need no search
        for k, (kind, radius) in enumerate(self.radii.items()):
            distance, feature = place.nearest(kind, radius * reach)  # inf and -1 beyond the reach
            radii_away[k] = away = distance / radius
            if self.visited:
                known[k] = revisits(mover, feature, away, visits.current[kind], visits.seen[kind])
        return self.patterns(radii_away.T, known.T, np.broadcast_to(place.time, mover.shape), level)

    def patterns(self, radii_away: Floats, known: Bools, time: Floats, level: Ints) -> Ints:
        """A pattern for each point. `radii_away` and `known` are (point, kind); `time` is in s."""
        doublings = np.log2(np.clip(radii_away, NEAREST, FARTHEST))
        grades = np.ceil(GRADES * doublings - 1e-9)  # the radius itself is within, despite rounding
        moment = MOMENTS * time / (time + (self.midtime or np.inf))
        return np.column_stack([grades, known, moment, level]).round().astype(np.int16)


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """Each row's index among the distinct rows, and those rows in order of first appearance.

    pandas finds them by hashing, which unlike `np.unique` takes linear time.
    """
    table = pd.DataFrame(rows)
    index = table.groupby(list(table), sort=False).ngroup().to_numpy()
    is_first = changes(np.maximum.accumulate(index))  # a new row has the highest index so far
    return index, rows[is_first].astype(np.int64)


def log_transitions(log_odds: Floats, covariates: Floats) -> Floats:
    """The (pattern, from, to) log probabilities, given the (pattern, covariate) matrix.

    For the (to, covariate) log odds of leaving one state, they are (pattern, to).
    """
    logs = np.clip(log_odds @ covariates.T, -MAX_LOG_ODDS, MAX_LOG_ODDS)
    logs -= np.log(np.exp(logs).sum(axis=-2, keepdims=True))
    return np.ascontiguousarray(np.moveaxis(logs, -1, 0))


def improve_log_odds(log_odds: Floats, covariates: Floats, switches: Floats) -> Floats:
    """Log odds that fit the (pattern, from, to) numbers of `switches` better, by a Newton step."""
    return np.array([exits.newton_step() for exits in _all_exits(log_odds, covariates, switches)])


def prior_variances(log_odds: Floats, covariates: Floats, switches: Floats) -> Floats:
    """The mean square of the bias that the priors give each of the log odds, if they are true."""
    return np.array([exits.squared_bias() for exits in _all_exits(log_odds, covariates, switches)])


def _all_exits(log_odds: Floats, covariates: Floats, switches: Floats) -> list["_Exits"]:
    """The `_Exits` of each state. Each has coefficients of its own, so they are fitted apart."""
    return [_Exits(k, exits, covariates, switches[:, k]) for k, exits in enumerate(log_odds)]


class _Exits:
    """The posterior of the log odds of leaving one state, to second order about `log_odds`.

    `log_odds` is (to, covariate), and `counts` has the (pattern, to) numbers of transitions from
    the state. Staying has log odds of 0, so the *free* coefficients are those of the other states.
    `gradient` and `covariance` (the inverse of the information) are of those, flattened.
    """

    def __init__(self, state: int, log_odds: Floats, covariates: Floats, counts: Floats) -> None:
        self.log_odds = log_odds
        self.covariates = covariates
        self.counts = counts
        states, width = log_odds.shape
        self.others = np.delete(np.arange(states), state)
        self.precision = np.repeat(PRIOR_SDS, [1, width - 1]) ** -2.0  # of each covariate's prior
        self.free_precision = np.tile(self.precision, self.others.size)
        self.logs = log_transitions(log_odds, covariates)

        chance = np.exp(self.logs)
        expected = chance * counts.sum(axis=1, keepdims=True)
        gradient = (counts - expected).T @ covariates - log_odds * self.precision
        self.gradient = gradient[self.others].ravel()
        # Of n transitions, the counts to a and to b have the covariance n p[a] ((a == b) - p[b]).
        # `blocks` is a view of the information, with a (covariate, covariate) block for each a, b.
        information = np.diag(self.free_precision)
        blocks = information.reshape(self.others.size, width, self.others.size, width)
        for (i, a), (j, b) in product(enumerate(self.others), repeat=2):
            weights = expected[:, a] * ((a == b) - chance[:, b])
            blocks[i, :, j] += (covariates.T * weights) @ covariates
        self.covariance = np.linalg.inv(information)

    def newton_step(self) -> Floats:
        """The log odds after one step, which is halved until it is an improvement."""
        step = self._as_log_odds(self.covariance @ self.gradient)
        before = self._log_posterior(self.log_odds, self.logs)
        for _ in range(HALVINGS):
            tried = self.log_odds + step
            if self._log_posterior(tried, log_transitions(tried, self.covariates)) >= before:
                return tried
            step /= 2
        return self.log_odds

    def squared_bias(self) -> Floats:
        """The prior's bias in each coefficient, squared and averaged over the prior.

        True coefficients b are biased by -C P b, for the posterior's covariance C and the prior's
        precision P. Since b has the covariance 1 / P, that bias has the covariance C P C.
        """
        return self._as_log_odds(self.covariance**2 @ self.free_precision)

    def _log_posterior(self, log_odds: Floats, logs: Floats) -> float:
        """Up to a constant. `logs` are the (pattern, to) log probabilities at these log odds."""
        return np.vdot(self.counts, logs) - np.sum(log_odds**2 * self.precision) / 2

    def _as_log_odds(self, values: Floats) -> Floats:
        """A (to, covariate) array from a value for each free coefficient, with 0 for staying."""
        full = np.zeros_like(self.log_odds)
        full[self.others] = values.reshape(-1, self.precision.size)
        return full
