"""A fitted model of hidden states, and its tables. `result.StateFit` adds its words and storage.

The model was fitted to the *steps* of an even grid of times, `dt` seconds apart, which need not be
the recorded samples. The other terms:

- A *pause* is a run of steps of length zero, and a *stay* a run of steps in one state.
- The *covariates*, or cues, are what switching depends on. A *pattern* is one distinct set of their
  values; see `switching`.
- The states regress on several earlier steps. A state's *plain* regression is the equivalent one
  on the last step alone (the paper's Eq. 9), whose coefficients give its mass and strengths.

Both regressions are a `StateDynamics`, with (state, column) coefficients `beta` and the errors'
(state, axis, axis) `covariance`. The columns are the potential's forces, the last step (whose
coefficient is *phi*), and then, except in the plain one, the earlier steps. The fit's `_parameters`
have the full regression as `dynamics`, each state's `initial` probability, and `log_odds`, the
(from, to, covariate) coefficients of switching against staying.

An `Equation` converts between a plain regression and the Langevin equation. It has the `mass` that
phi implies, and its `gains` are the coefficients that strengths of 1 would have. Its `model` makes
a `LangevinModel`, given the study's `surroundings`: its features, starts and extent.
`Covariates.patterns` codes some points' cues as rows of integers, and `Covariates.matrix` turns
those into the (pattern, covariate) design of the log odds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels
from workbench._support.arrays import Bools, Floats, Ints, changes, offsets_at
from workbench.langevin.fit import DataSummary, Equation, surroundings
from workbench.langevin.model import LangevinModel
from workbench.langevin.states.dynamics import StateDynamics
from workbench.langevin.states.em import MarkovParameters, bic
from workbench.langevin.states.intervals import jackknife
from workbench.langevin.states.study import GriddedStudy
from workbench.langevin.states.switching import Covariates, log_transitions
from workbench.langevin.terms import Potential
from workbench.stats import compare_groups, independent_units
from workbench.trajectories.dataset import AXES, label, sample_trials, texts
from workbench.trajectories.runs import located

JITTER = 1.1  # a step covers the samples up to so many times its length after its start


@dataclass(frozen=True)
class Decoding:
    """What the fitted model says of the study's steps."""

    source: Ints  # the sample from which each step is taken
    moving: Bools  # False for a step of length zero
    path: np.ndarray  # each step's state in the likeliest sequence
    blind_path: np.ndarray  # the same, decoded without knowing the level of `by`
    probabilities: Floats  # (state, step)
    pause_lengths: Ints  # in steps
    patterns: Ints  # the distinct patterns, a row for each
    switches: Floats  # (pattern, from, to): the expected number of transitions
    step_length: Floats  # each state's mean, in the data's units
    correlation: Floats  # of successive errors, in each state
    degenerate: Bools  # for each state: whether it has too few steps, or too little noise
    log_likelihood: float
    converged: bool


@dataclass(frozen=True, repr=False, eq=False)
class HiddenStates:
    """Hidden states, numbered from 0 in order of speed, and the recording they were found in."""

    data: xr.Dataset
    terms: Potential
    momentum: bool
    dt: float  # seconds in a step
    _survey: DataSummary  # the study's trials, features and extent
    _covariates: Covariates
    _parameters: MarkovParameters
    _plain: StateDynamics  # each state's plain regression
    _decoding: Decoding
    one_state_bic: float | None = None  # to compare with; None if this fit has one state

    @property
    def n_states(self) -> int:
        """The number of hidden states."""
        return len(self._parameters.initial)

    @property
    def dims(self) -> int:
        """The number of axes."""
        return self.data.space.size

    @property
    def by(self) -> str | None:
        """The trial label between whose levels switching may differ, if any."""
        return self._covariates.by

    @property
    def rate(self) -> float:
        """Steps in a second."""
        return 1 / self.dt

    @property
    def memory(self) -> int:
        """How many steps before the last the states regress on, to leave independent errors."""
        return int(self._earlier_steps.any(axis=1).sum())

    @property
    def converged(self) -> bool:
        """Whether EM stopped because the likelihood no longer changed."""
        return self._decoding.converged

    @cached_property
    def state(self) -> xr.DataArray:
        """The likeliest sequence: for each sample, the state of the step taken from it.

        A sample without a fitted step, such as a run's first or last, takes the state of the
        nearest one in its trial. It is -1 where the position is lost or the trial has no steps.
        """
        # A sample without a step has the index -1, which picks the value that is appended here.
        path = np.append(self._decoding.path, -1)
        return xr.DataArray(path[self._nearest_steps], dims="sample", name="state")

    @cached_property
    def probabilities(self) -> xr.DataArray:
        """Each state's probability at each sample; NaN where `state` is -1."""
        padded = np.vstack([self._decoding.probabilities.T, np.full(self.n_states, np.nan)])
        coords = {"state": np.arange(self.n_states)}
        return xr.DataArray(padded[self._nearest_steps], coords, ("sample", "state"), "probability")

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of all the study's steps and pauses."""
        return self._decoding.log_likelihood

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, as BIC counts them."""
        return self._parameters.count(self._covariates.matrix(self._decoding.patterns))

    @property
    def bic(self) -> float:
        """Lower is better. Each axis of each step or pause counts as an observation."""
        rows = self._decoding.moving.sum() + self._decoding.pause_lengths.size
        return bic(self.log_likelihood, self.n_parameters, rows, self.dims)

    @cached_property
    def models(self) -> list[LangevinModel]:
        """Each state's own equation, to draw or to simulate alone."""
        shared = surroundings(self._survey, self.by, self.rate)
        levels = texts(self._covariates.levels)
        models = []
        for state, strengths in self.strengths.items():
            equation = self._equation(self._plain.beta[state])
            by_level = pd.DataFrame(dict.fromkeys(levels, strengths))
            covariance = self._plain.covariance[state]
            symmetric = (covariance + covariance.T) / 2
            models.append(equation.model(self.terms, by_level, symmetric, **shared))
        return models

    @property
    def dynamics(self) -> pd.DataFrame:
        """A row for each state: its share of the time, mean dwell and speed, and its regression.

        ``noise`` is the standard deviation of a step's error, ``still`` the share of zero steps,
        and ``error_correlation`` that of successive errors, which the model takes to be zero.
        """
        durations = self._durations(self.stays)
        total = durations.sum()
        speed = self._decoding.step_length * self.rate
        columns = {"share": total / total.sum(), "dwell": durations.mean(), "speed": speed}
        table = pd.DataFrame(columns).join(self._inertias(self._plain))
        noises = np.sqrt(self._parameters.dynamics.covariance.diagonal(axis1=1, axis2=2))
        for axis, noise in zip(AXES, noises.T, strict=False):
            table[f"noise_{axis}"] = noise
        weights = self._decoding.probabilities
        still = weights @ ~self._decoding.moving / weights.sum(axis=1)
        return table.assign(still=still, error_correlation=self._decoding.correlation)

    @property
    def strengths(self) -> pd.DataFrame:
        """The strength of each term (rows) in each state (columns), with friction 1."""
        return self._strengths(self._plain).rename_axis("state").T

    @property
    def switching(self) -> pd.DataFrame:
        """What each cue (rows) adds to the log odds of each switch (columns) against staying."""
        pairs = permutations(range(self.n_states), 2)
        columns = {f"{a} to {b}": self._parameters.log_odds[a, b] for a, b in pairs}
        return pd.DataFrame(columns, pd.Index(self._covariates.names, name="cue"))

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """95% intervals for each state's momentum, mass, strengths and log odds of leaving.

        They come from fitting again without some of the participants, ten times over, when they
        are first asked for. With one participant the trials are the unit, and with one trial its
        tenths.
        """
        # The regression's rows are not kept, so they are made again just as the fit had them. That
        # is with a column for every earlier step, of which only the first `memory` are in use.
        study = GriddedStudy.of(
            self.data,
            self._survey,
            self.terms,
            self.momentum,
            self._covariates,
            rate=self.rate,
            lags=len(self._earlier_steps),
        )
        return jackknife(
            self.data, study, self._parameters, self._plain, self.memory, self._quantities
        )

    def transitions(
        self,
        distance: Mapping[str, ArrayLike] | None = None,
        *,
        time: float | None = None,
        visited: bool = False,
        labels: Labels | None = None,
        **named: Any,
    ) -> Floats:
        """The (from, to) probabilities for one step, or (n, from, to) for arrays of distances.

        Kinds that `distance` does not name are far away. `time` is by default the middle of a
        typical trial, and a fit with `by` needs its level, such as ``group="blind"``.
        """
        covariates = self._covariates
        radii_away: dict[str, Any] = dict.fromkeys(covariates.radii, np.inf)
        for kind, given in (distance or {}).items():
            if kind not in radii_away:
                raise ValueError(
                    f'Switching does not depend on "{kind}" in this fit, only on the distance '
                    f"to: {', '.join(radii_away) or 'nothing'}."
                )
            radii_away[kind] = np.divide(given, covariates.radii[kind])
        model = self.models[0]
        # `choices` gives the stimuli and the levels that agree with the labels. One level must.
        _, (level, *others) = model.choices({**(labels or {}), **named})
        if others:
            raise ValueError(f'Switching differs by {self.by}: pass {self.by}="{level}", say.')
        if time is None:
            time = covariates.midtime or 0.0

        # A row for each point asked about: its time, its level, and its distance from each kind.
        cues = np.broadcast_arrays(time, model.levels.index(level), *radii_away.values())
        points = np.column_stack([*map(np.ravel, cues)])
        away = points[:, 2:]
        known = np.full(away.shape, visited)
        patterns = covariates.patterns(away, known, time=points[:, 0], level=points[:, 1])
        logs = log_transitions(self._parameters.log_odds, covariates.matrix(patterns))
        return np.exp(logs).reshape(*cues[0].shape, self.n_states, self.n_states)

    @cached_property
    def stays(self) -> pd.DataFrame:
        """A row for each stay in a state of the likeliest sequence: trial, start and duration."""
        return self._stays(self._decoding.path)

    def occupancy(self, by: str | None = None) -> pd.DataFrame:
        """Each participant's share of time and mean dwell in each state, for each level of `by`.

        Where the data name one participant or none, the rows are trials.
        """
        return self._occupancy(self.stays, by or self.by)

    def compare(self, by: str | None = None) -> pd.DataFrame:
        """Test `occupancy` between the levels of a label, as `wb.compare_groups` does.

        The tests use states decoded without the fit's `by`, so that no label is its own evidence.
        """
        if (by := by or self.by) is None:
            raise ValueError('Name the label whose levels to compare, such as compare("group").')
        table = self._occupancy(self._stays(self._decoding.blind_path), by)
        if self.n_states == 2:
            del table["share_1"]  # the other share says it all
        return compare_groups(table, by, list(table))

    @property
    def _earlier_steps(self) -> Floats:
        """The (lag, state) coefficients that the plain regressions do not have."""
        return self._parameters.dynamics.beta.T[len(self._plain.beta.T) :]

    def _equation(self, beta: Floats) -> Equation:
        """The mass and friction of one state's plain regression, whose last coefficient is phi."""
        return Equation.of_phi(beta.item(-1) if self.momentum else 0.0, self.dt, self.momentum)

    def _inertias(self, plain: StateDynamics) -> pd.DataFrame:
        """Each state's momentum (phi) and mass; no columns for a fit without momentum.

        The mass is NaN unless steps carry over and die away, with phi between 0 and 1.
        """
        rows = [
            (equation.phi, equation.mass if 0 < equation.phi < 1 else np.nan)
            for equation in map(self._equation, plain.beta)
        ]
        table = pd.DataFrame(rows, columns=["momentum", "mass"])
        return table if self.momentum else table[[]]

    def _strengths(self, plain: StateDynamics) -> pd.DataFrame:
        """The (state, term) strengths: the plain coefficients over those of a unit strength."""
        names = self.terms.names(self.dims)
        gains = [self._equation(beta).gains(self.terms, self.dims) for beta in plain.beta]
        return pd.DataFrame(plain.beta[:, : len(names)] / gains, columns=names)

    def _quantities(self, plain: StateDynamics) -> pd.DataFrame:
        """All that `intervals` reports of each state, apart from its switching."""
        return pd.concat([self._inertias(plain), self._strengths(plain)], axis=1)

    @cached_property
    def _nearest_steps(self) -> Ints:
        """For each sample, the fitted step that covers it or is nearest in its trial; or -1.

        Where one step follows another directly, its samples end where the next begins. Where a gap
        follows it, they end halfway to the next step, but not before the step itself is over.
        """
        source = self._decoding.source
        trial = sample_trials(self.data)
        time = self.data.time.values
        # One clock for the whole study. Trials lie at least twice the longest one's duration apart,
        # so the point halfway between two trials' steps is outside both.
        clock = time + trial * 3 * (time.max() + self.dt)
        begins = clock[source[:-1]]
        following = clock[source[1:]]
        ends = np.clip((begins + following) / 2, begins + JITTER * self.dt, following)
        nearest = np.searchsorted(ends, clock, "right")
        has_step = located(self.data.position.values) & (trial[source[nearest]] == trial)
        return np.where(has_step, nearest, -1)

    def _stays(self, path: np.ndarray) -> pd.DataFrame:
        """The stays, given each step's state. A gap neither ends a stay nor adds to it."""
        source = self._decoding.source
        trial = sample_trials(self.data)[source]
        begins = changes(trial, path)
        columns = {
            "trial": self.data.trial.values[trial[begins]],
            "state": path[begins].astype(np.int64),
            "start": self.data.time.values[source[begins]],
            "duration": np.diff(offsets_at(begins)) * self.dt,
        }
        return pd.DataFrame(columns)

    def _durations(self, stays: pd.DataFrame) -> pd.DataFrame:
        """A (stay, state) table with each stay's duration under its state, and NaN elsewhere."""
        return stays.pivot(columns="state", values="duration").reindex(columns=range(self.n_states))

    def _occupancy(self, stays: pd.DataFrame, by: str | None) -> pd.DataFrame:
        """`occupancy` for these stays. The dwell is NaN in a state that was never entered."""
        trial = self.data.get_index("trial").get_indexer(stays.trial)
        unit, _ = independent_units(self._survey.trials.iloc[trial])
        names = dict.fromkeys([unit, by or unit])
        keys = [pd.Series(label(self.data, name)[trial], name=name) for name in names]
        grouped = self._durations(stays).rename_axis(columns=None).groupby(keys)
        total = grouped.sum()
        share = total.div(total.sum(axis=1), axis=0)
        return share.add_prefix("share_").join(grouped.mean().add_prefix("dwell_"))
