"""A fitted model of hidden states, and its tables."""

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
from workbench._support.arrays import Bools, Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.states import occupancy
from workbench.langevin.states.covariates import Covariates
from workbench.langevin.states.dynamics import Dynamics
from workbench.langevin.states.em import Parameters
from workbench.langevin.states.equations import equation, shared_model
from workbench.langevin.states.switching import log_transitions
from workbench.langevin.terms import Potential
from workbench.stats import compare_groups
from workbench.trajectories.dataset import AXES


@dataclass(frozen=True)
class Decoding:
    """What the fitted model says of the study's steps."""

    source: Ints  # the sample from which each step is taken
    moving: Bools  # False where it is zero
    path: np.ndarray  # its state in the likeliest sequence
    blind_path: np.ndarray  # the same, decoded without knowing the level of `by`
    probabilities: Floats  # (state, step)
    pause_lengths: Ints  # in steps
    situations: Ints
    switches: Floats  # (situation, from, to): the expected number of transitions
    step_length: Floats  # each state's mean
    correlation: Floats  # of successive errors, in each state
    degenerate: Bools
    log_likelihood: float
    converged: bool


@dataclass(frozen=True, repr=False, eq=False)
class HiddenStates:
    """Hidden states, numbered from 0 in order of speed, and the recording they were found in."""

    data: xr.Dataset
    terms: Potential
    momentum: bool
    dt: float
    covariates: Covariates
    parameters: Parameters
    plain: Dynamics  # the regressions on the last step alone, with the same masses and strengths
    decoding: Decoding
    one_state_bic: float | None = None

    @property
    def n_states(self) -> int:
        return len(self.parameters.initial)

    @property
    def dims(self) -> int:
        return self.data.sizes["space"]

    @property
    def by(self) -> str | None:
        return self.covariates.by

    @property
    def rate(self) -> float:
        return 1 / self.dt

    @property
    def memory(self) -> int:
        """How many steps before the last the states regress on, to leave independent errors."""
        return int(self.parameters.dynamics.beta[:, self.plain.beta.shape[1] :].any(axis=0).sum())

    @property
    def converged(self) -> bool:
        return self.decoding.converged

    @cached_property
    def state(self) -> xr.DataArray:
        """The likeliest sequence: for each sample, the state of the step taken from it.

        A sample without a fitted step, such as a run's first or last, takes the state of the
        nearest one in its trial. It is -1 where the position is lost or the trial has no steps.
        """
        path = np.append(self.decoding.path, -1).astype(np.int64)
        return xr.DataArray(path[self._steps], dims="sample", name="state")

    @cached_property
    def probabilities(self) -> xr.DataArray:
        """Each state's probability at each sample; NaN where `state` is -1."""
        padded = np.vstack([self.decoding.probabilities.T, np.full(self.n_states, np.nan)])
        coords = {"state": np.arange(self.n_states)}
        return xr.DataArray(padded[self._steps], coords, ("sample", "state"), "probability")

    @cached_property
    def _steps(self) -> Ints:
        return occupancy.nearest_steps(self.data, self.decoding.source, self.dt)

    @property
    def log_likelihood(self) -> float:
        return self.decoding.log_likelihood

    @property
    def n_parameters(self) -> int:
        dynamics, states, dims = self.parameters.dynamics, self.n_states, self.dims
        each = self.plain.beta.shape[1] + self.memory + dims * (dims + 1) // 2
        each += bool(dynamics.pausing.any())
        cues = np.linalg.matrix_rank(self.covariates.matrix(self.decoding.situations))
        return int(states * each + (states - 1) * (1 + states * cues))

    @property
    def bic(self) -> float:
        """Lower is better. Each axis of each step or pause counts as an observation."""
        rows = self.decoding.moving.sum() + len(self.decoding.pause_lengths)
        observations = rows * self.dims
        return float(self.n_parameters * np.log(observations) - 2 * self.log_likelihood)

    @cached_property
    def models(self) -> list[LangevinModel]:
        """Each state's own equation, to draw or to simulate alone."""
        shared = shared_model(self.data, self.decoding.source, self.terms, self.dt, self.by)
        each = zip(self.plain.beta, self.plain.covariance, strict=True)
        return [equation(shared, *own, self.momentum) for own in each]

    @property
    def dynamics(self) -> pd.DataFrame:
        """A row for each state: its share of the time, mean dwell and speed, and its regression.

        ``noise`` is the standard deviation of a step's error, ``still`` the share of zero steps,
        and ``error_correlation`` that of successive errors, which the model takes to be zero.
        """
        dynamics, stays = self.parameters.dynamics, self.stays.groupby("state").duration
        table = pd.DataFrame(index=pd.RangeIndex(self.n_states, name="state"))
        table["share"] = stays.sum().reindex(table.index, fill_value=0.0) / stays.sum().sum()
        table["dwell"], table["speed"] = stays.mean(), self.decoding.step_length * self.rate
        if self.momentum:
            table["momentum"] = phi = self.plain.beta[:, -1]
            table["mass"] = np.where((phi > 0) & (phi < 1), [m.mass for m in self.models], np.nan)
        for k, axis in enumerate(AXES[: self.dims]):
            table[f"noise_{axis}"] = np.sqrt(dynamics.covariance[:, k, k])
        weights = self.decoding.probabilities
        still = weights @ ~self.decoding.moving / weights.sum(axis=1)
        table = table.assign(still=still, error_correlation=self.decoding.correlation)
        return table.set_axis(pd.Index(list(table.index), name="state"))

    @property
    def strengths(self) -> pd.DataFrame:
        """The strength of each term (rows) in each state (columns), with friction 1."""
        columns = {k: model.strengths.iloc[:, 0] for k, model in enumerate(self.models)}
        return pd.DataFrame(columns).rename_axis(columns="state")

    @property
    def switching(self) -> pd.DataFrame:
        """What each cue (rows) adds to the log odds of each switch (columns) against staying."""
        pairs = permutations(range(self.n_states), 2)
        columns = {f"{a} to {b}": self.parameters.log_odds[a, b] for a, b in pairs}
        return pd.DataFrame(columns, pd.Index(self.covariates.names, name="cue"))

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
        given = dict(distance or {})
        if unknown := [kind for kind in given if kind not in self.covariates.radii]:
            raise ValueError(
                f'Switching does not depend on "{unknown[0]}" in this fit, only on the distance '
                f"to: {', '.join(self.covariates.radii) or 'nothing'}."
            )
        _, levels = self.models[0].choices({**(labels or {}), **named})
        if len(levels) > 1:
            raise ValueError(f'Switching differs by {self.by}: pass {self.by}="{levels[0]}", say.')
        each = [given.get(kind, np.inf) for kind in self.covariates.radii]
        when = (self.covariates.midtime or 0.0) if time is None else time
        arrays = np.broadcast_arrays(when, self.models[0].levels.index(levels[0]), *each)
        rows = np.stack(arrays, axis=-1).reshape(-1, len(arrays))
        known = np.full(rows[:, 2:].shape, bool(visited))
        situations = self.covariates.situations(rows[:, 2:], known, rows[:, 0], rows[:, 1])
        logs = log_transitions(self.parameters.log_odds, self.covariates.matrix(situations))
        return np.exp(logs).reshape(arrays[0].shape + logs.shape[1:])

    @cached_property
    def stays(self) -> pd.DataFrame:
        """A row for each stay in a state of the likeliest sequence: trial, start and duration."""
        return occupancy.stays(self.data, self.decoding.source, self.decoding.path, self.dt)

    def occupancy(self, by: str | None = None) -> pd.DataFrame:
        """Each participant's share of time and mean dwell in each state, for each level of `by`.

        Where the data name one participant or none, the rows are trials.
        """
        return occupancy.by_participant(self.data, self.stays, self.n_states, by or self.by)

    def compare(self, by: str | None = None) -> pd.DataFrame:
        """Test `occupancy` between the levels of a label, as `wb.compare_groups` does.

        The tests use states decoded without the fit's `by`, so that no label is its own evidence.
        """
        if (by := by or self.by) is None:
            raise ValueError('Name the label whose levels to compare, such as compare("group").')
        stays = occupancy.stays(self.data, self.decoding.source, self.decoding.blind_path, self.dt)
        table = occupancy.by_participant(self.data, stays, self.n_states, by)
        values = list(table.columns.drop(["share_1"] * (self.n_states == 2)))  # one says it all
        table, unit = table.reset_index(), table.index.names[0]
        return compare_groups(table.assign(participant=table[unit]), by, values)
