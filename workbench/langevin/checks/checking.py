"""Every check of a Langevin fit in one call.

A fit already carries three quick checks, from `fit.verdict`. `check_fit` adds the slow one, of
simulated trials, and gives each check the means to compute a closer look when it is asked for.

A `Check` has a `name`, a `grade` and a `sentence`. `judge` combines the checks and the fit's
convergence into the verdict, as a word and a sentence. ``fit.refit(ds)`` fits the same model to
`ds`, `fit._trials` has a row for each fitted trial, and `fit.model.sizes()` lists the radii and
widths of the terms.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr

from workbench._support.arguments import Refusal, instance
from workbench._support.display import Summarised, Summary
from workbench._support.parallel import Executor
from workbench.langevin.checks.diagnostics import compare_rates, residual_pacf
from workbench.langevin.checks.simulated import check_simulated
from workbench.langevin.fit import Check, LangevinFit, Verdict, judge
from workbench.trajectories.approach import default_radius


@dataclass(frozen=True, repr=False, eq=False)
class FitChecks(Summarised):
    """The result of `check_fit`. Iterate over it, or take a check by name: ``checks["residuals"]``.

    Each check has a ``name``, a ``grade``, a ``sentence`` and its ``numbers``, which are None if
    the data do not allow them.

    Attributes:
        fit: The same fit, carrying every check. Plot, simulate and save this one.
    """

    fit: LangevinFit

    @property
    def verdict(self) -> Verdict:
        """``"holds"``, ``"doubtful"`` or ``"fails"``."""
        return self.fit.verdict

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        return judge(self.fit.converged, self.fit.checks)[1]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.fit.checks)

    def __len__(self) -> int:
        return len(self.fit.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self}[name]

    def summary(self) -> Summary:
        """What the result prints: the verdict, and a sentence for each check."""
        return Summary(self.sentence, [check.sentence for check in self])


def check_fit(
    fit: LangevinFit,
    ds: xr.Dataset,
    *,
    radius: float | None = None,
    seed: int | None = 0,
    walls: Any = "auto",
    executor: Executor | None = None,
) -> FitChecks:
    """Whether to believe a fit: its own three checks, and whether its simulations look real.

    Args:
        fit: The result of `fit_langevin`.
        ds: The data that it was fitted to, or some of their trials.
        radius: What counts as near a feature. None is the size of the fit's narrowest term, or two
            steps if that is more, as the samples do not show what happens within less.
        seed: For the simulated trials.
        walls: Those of the simulated trials, as for `simulate`.
        executor: Where those are simulated.

    Returns:
        The ``verdict``, its ``sentence``, the ``fit`` that carries them, and the checks
        ``"residuals"``, ``"the time course"``, ``"sampling rates"`` and ``"simulated trials"``.
        Their ``numbers`` are those of `residual_pacf`, `compare_rates` and `compare_simulated`.

    Example:
        >>> study = wb.read("data/search_samples.csv.gz")
        >>> fit = wb.fit_langevin(study, wb.default_potential(study))
        >>> fit = wb.check_fit(fit, study).fit
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")

    # The first release stored no checks, so those of the same model are made anew.
    made = fit.checks or fit.refit(ds).checks
    # `_numbers` is a function, which a check calls when its ``numbers`` are first asked for.
    checks = {
        check.name: replace(check, _numbers=partial(_numbers, check.name, fit, ds))
        for check in made
    }
    narrowest = min(fit.model.sizes() or [default_radius(ds)])
    radius = radius or max(narrowest, 2 * fit._step_length)  # the root mean square step
    simulated = check_simulated(fit, ds, radius, seed, walls=walls, executor=executor)
    checks[simulated.name] = simulated
    return FitChecks(replace(fit, checks=tuple(checks.values())))


def _numbers(name: str, fit: LangevinFit, ds: xr.Dataset) -> Any:
    """The closer look at what the named check tests, if there is one and the data allow it."""
    with suppress(Refusal):
        if name == "residuals":
            return residual_pacf(fit, ds)
        if name == "sampling rates":
            # The lower rates are fitted to `ds`. If that has only some of the fitted trials, the
            # full rate is fitted to those too, so that all rates have the same trials.
            whole = ds.trial.size == len(fit._trials)
            return compare_rates(fit if whole else fit.refit(ds), ds)
    return None
