"""Every check of a Langevin fit in one call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from workbench._support.arguments import Refusal, instance
from workbench._support.display import Summarised, Summary
from workbench._support.parallel import Executor
from workbench.langevin.checks import diagnostics, verdict
from workbench.langevin.fit import GRADES, Check, LangevinFit, Verdict, judge
from workbench.trajectories.approach import default_radius

MANY_LEVELS = 20


@dataclass(frozen=True, repr=False, eq=False)
class FitChecks(Summarised):
    """The result of `check_fit`. Iterate over it, or take a check by name: ``checks["residuals"]``.

    Each check has a ``name``, a ``grade``, a ``sentence`` and its ``numbers``, which are None if
    the data did not allow it.
    """

    fit: LangevinFit
    checks: tuple[Check, ...]

    @property
    def verdict(self) -> Verdict:
        """``"holds"``, ``"doubtful"`` or ``"fails"``."""
        return judge(self.fit.converged, self.checks)[0]

    @property
    def sentence(self) -> str:
        """The verdict in plain words."""
        return judge(self.fit.converged, self.checks)[1]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self}[name]

    def summary(self) -> Summary:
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
    """Whether to believe a fit, by its residuals, lower sampling rates and simulated trials.

    Args:
        fit: The result of `fit_langevin`.
        ds: The data that it was fitted to, or some of their trials.
        radius: What counts as near a feature. None is the size of the fit's narrowest term.
        seed: For the simulated trials.
        walls: Those of the simulated trials, as for `simulate`.
        executor: Where the refits run.

    Returns:
        The ``verdict``, its ``sentence``, and the checks ``"residuals"``, ``"sampling rates"``,
        ``"simulated trials"`` and ``"the time course"``. The ``numbers`` of the first three are
        those of `residual_pacf`, `compare_rates` and `compare_simulated`. No grade is better than
        that of the fit's own quick check.

    Example:
        >>> study = wb.read("data/search_samples.csv.gz")
        >>> fit = wb.fit_langevin(study, wb.default_potential(study))
        >>> verdict = wb.check_fit(fit, study).verdict
    """
    return FitChecks(fit, tuple(each_check(fit, ds, radius, seed, walls, executor)))


def each_check(
    fit: LangevinFit,
    ds: xr.Dataset,
    radius: float | None = None,
    seed: int | None = 0,
    walls: Any = "auto",
    executor: Executor | None = None,
) -> Iterator[Check]:
    """The checks of `check_fit`, each made when it is asked for."""
    instance(fit, LangevinFit, "the result of wb.fit_langevin")

    def residuals() -> Check:
        return verdict.judge_residuals(diagnostics.residual_pacf(fit, ds))

    def rates() -> Check:
        own = fit
        if len(fit.model.levels) > MANY_LEVELS:  # each alone would say too little
            own = fit.refit(ds, by=None)
        elif ds.sizes["trial"] != len(fit.trials):
            own = fit.refit(ds)
        return verdict.judge_rates(diagnostics.compare_rates(own, ds, executor=executor), own)

    def simulated() -> Check:
        twins = diagnostics.twins(fit, ds, seed, walls)
        table = diagnostics.compare_twins(
            *twins, radius or min(fit.model.sizes() or [default_radius(ds)])
        )
        return replace(verdict.judge_twins(table, twins[0].sizes["trial"]), twins=twins)

    checks = {"residuals": residuals, "sampling rates": rates, "simulated trials": simulated}
    quick = {check.name: check for check in fit.checks}
    for name, check in checks.items():
        try:
            found = check()
        except Refusal as refusal:
            reason = refusal.reason.rstrip(".")
            found = Check(name, "cannot be judged", reason[:1].lower() + reason[1:])
        own = quick.pop(name, found)
        if GRADES.index(own.grade) > GRADES.index(found.grade) or found.grade == "cannot be judged":
            found = replace(found, grade=own.grade, reason=own.reason)
        yield found
    yield from quick.values()
