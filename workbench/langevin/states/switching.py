"""The transitions: from each state, a multinomial logit of leaving for another against staying.

Its covariates are nearby features, history, time and group. They are rounded finely, so that a
study's rows fall into few covariate patterns, and the transitions are worked out once for each.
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

# The log odds are piecewise linear in log distance, with bends at these doublings of the radius,
# and may jump at the radius itself, as a well's force does.
BENDS = (2, 1, 0, -1)
FARTHEST, *_, NEAREST = np.exp2(BENDS)  # in radii
GRADES = 8  # distances are told apart to an eighth of a doubling
MOMENTS = 40  # and times to this many parts of the trial
# Normal priors on the baseline log odds and on what each cue adds. They keep the odds finite, and
# nearly level, in places where a state is seldom seen.
PRIOR_SDS = (5.0, 1.5)
MAX_LOG_ODDS = 60.0  # so that no probability is exactly 0
HALVINGS = 12  # of a Newton step, after which it is too small to matter


class Visits:
    """For each kind, the feature that each mover is at, and those that it has visited."""

    def __init__(self, kinds: Collection[str], movers: int, layouts: Layouts) -> None:
        self.current = {kind: np.full(movers, -1) for kind in kinds}
        self.seen = {kind: np.zeros((movers, layouts.index(kind).most), bool) for kind in kinds}


class Patterns(NamedTuple):
    """Covariate patterns, by name. In an array, each is a row of these whole numbers."""

    grades: Ints  # (pattern, kind): of distance; 0 or less is within the radius
    known: Ints  # (pattern, kind): whether the nearest such feature was visited before
    moment: Ints
    level: Ints  # of `by`

    @classmethod
    def of(cls, rows: Ints) -> "Patterns":
        return cls(*np.hsplit(rows[:, :-2], 2), *rows[:, -2:].T)


@dataclass(frozen=True)
class Covariates:
    """What switching depends on."""

    radii: dict[str, float]
    visited: bool = False
    midtime: float | None = None  # time t counts as t / (t + midtime); None if it does not count
    by: str | None = None
    levels: Collection[object] = ("",)

    @property
    def names(self) -> list[str]:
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
        """For each covariate pattern, a value for each of `names`."""
        grades, known, moment, level = Patterns.of(rows)
        ramps = np.clip(np.subtract(BENDS[:-1], grades[:, :, None] / GRADES), 0.0, 1.0)
        columns = [np.ones(len(rows)), *ramps.swapaxes(0, 1), grades <= 0]
        if self.visited:
            columns.append(known)
        if self.midtime:
            columns.append(moment / MOMENTS)
        return np.column_stack([*columns, np.eye(len(self.levels))[level, 1:]])

    def patterns_at(self, place: Place, mover: Ints, level: Ints, visits: Visits) -> Ints:
        """The pattern at each point. Each mover's points come in order, and add to its visits."""
        from workbench.langevin.states._kernels import revisits

        distance = np.empty((len(self.radii), len(mover)))
        known = np.zeros(distance.shape, dtype=bool)
        for k, (kind, radius) in enumerate(self.radii.items()):
            distance[k], feature = place.nearest(
                kind, np.inf if self.visited else radius * FARTHEST
            )
            if self.visited:
                radii = distance[k] / radius
                known[k] = revisits(mover, feature, radii, visits.current[kind], visits.seen[kind])
        return self.patterns(distance.T, known.T, np.broadcast_to(place.time, mover.shape), level)

    def patterns(self, distance: Floats, known: Bools, time: Floats, level: Ints) -> Ints:
        """The pattern of each row; `distance` and `known` have a column for each kind."""
        doublings = np.log2(np.clip(distance / [*self.radii.values()], NEAREST, FARTHEST))
        grades = np.ceil(GRADES * doublings - 1e-9)  # the radius itself is within, despite rounding
        moment = MOMENTS * time / (time + (self.midtime or np.inf))
        return np.column_stack([grades, known, moment, level]).round().astype(np.int16)


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """For each row its index among the distinct rows, and those. Hashing keeps the time linear."""
    table = pd.DataFrame(rows)
    index = table.groupby(list(table), sort=False).ngroup().to_numpy()
    is_first = changes(np.maximum.accumulate(index))
    return index, rows[is_first].astype(np.int64)


def log_transitions(log_odds: Floats, covariates: Floats) -> Floats:
    """The (pattern, from, to) log probabilities, from (from, to, covariate) coefficients."""
    logs = np.clip(log_odds @ covariates.T, -MAX_LOG_ODDS, MAX_LOG_ODDS)
    logs -= np.log(np.exp(logs).sum(axis=-2, keepdims=True))
    return np.ascontiguousarray(np.moveaxis(logs, -1, 0))


def improve_log_odds(log_odds: Floats, covariates: Floats, switches: Floats) -> Floats:
    """Coefficients that fit the (pattern, from, to) counts better."""
    return np.array([exits.newton_step() for exits in _all_exits(log_odds, covariates, switches)])


def prior_variances(log_odds: Floats, covariates: Floats, switches: Floats) -> Floats:
    """The mean square of the bias that the priors give each coefficient, if they are true."""
    return np.array([exits.squared_bias() for exits in _all_exits(log_odds, covariates, switches)])


def _all_exits(log_odds: Floats, covariates: Floats, switches: Floats) -> list["_Exits"]:
    return [_Exits(k, exits, covariates, switches[:, k]) for k, exits in enumerate(log_odds)]


class _Exits:
    """The logit of the ways out of one state, with its slope and information at `log_odds`."""

    def __init__(self, state: int, log_odds: Floats, covariates: Floats, counts: Floats) -> None:
        self.log_odds = log_odds
        self.covariates = covariates
        self.counts = counts
        self.others = np.arange(len(log_odds)) != state  # staying has log odds of 0
        self.precision = np.repeat(PRIOR_SDS, [1, len(covariates.T) - 1]) ** -2.0
        self.logs = log_transitions(log_odds, covariates)

        chance = np.exp(self.logs)
        expected = chance * counts.sum(axis=1, keepdims=True)
        self.slope = ((counts - expected).T @ covariates - log_odds * self.precision)[self.others]
        information = np.empty(self.slope.shape * 2)
        for (i, a), (j, b) in product(enumerate(np.flatnonzero(self.others)), repeat=2):
            weights = expected[:, a] * ((a == b) - chance[:, b])
            information[i, :, j] = (covariates.T * weights) @ covariates
        self.prior = np.resize(self.precision, self.slope.size)
        self.inverse = np.linalg.inv(
            information.reshape(self.prior.shape * 2) + np.diag(self.prior)
        )

    def newton_step(self) -> Floats:
        """The log odds after one step, which is halved until it is an improvement."""
        step = self._as_log_odds(self.inverse @ self.slope.ravel())
        before = self._log_posterior(self.log_odds, self.logs)
        for _ in range(HALVINGS):
            tried = self.log_odds + step
            if self._log_posterior(tried, log_transitions(tried, self.covariates)) >= before:
                return tried
            step /= 2
        return self.log_odds

    def squared_bias(self) -> Floats:
        return self._as_log_odds(self.inverse**2 @ self.prior)

    def _log_posterior(self, log_odds: Floats, logs: Floats) -> float:
        return np.vdot(self.counts, logs) - np.sum(log_odds**2 * self.precision) / 2

    def _as_log_odds(self, values: Floats) -> Floats:
        full = np.zeros_like(self.log_odds)
        full[self.others] = values.reshape(self.slope.shape)
        return full
