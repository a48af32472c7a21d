"""Choosing between Langevin models: by BIC, and by how well they predict held-out data.

Cross-validation deals the *units*, which are the levels of the label `hold_out`, into *folds*. Each
fold in turn is left out of a fit, and then scored by that fit. A large study comes in *parts*, each
a function that loads some trials, so that the whole is never in memory.

`loaders` cuts a study into such parts, and `run_all` maps a function over jobs, in order and
perhaps in parallel. `residuals_of` gives a fit's errors of prediction on a dataset. For each step
it has the `trial`, and the `deviance`, which is -2 times the step's log-likelihood.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, instance
from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.checks.diagnostics import residuals_of
from workbench.langevin.fit import PART_SAMPLES, LangevinFit, fit_langevin
from workbench.langevin.held_out import held_out_folds, per_step
from workbench.langevin.model import Terms
from workbench.langevin.terms import Potential, Term
from workbench.trajectories.dataset import label
from workbench.trajectories.parts import Loader, Parts, loaders
from workbench.trajectories.selection import take


def compare_models(fits: Mapping[str, LangevinFit] | Sequence[LangevinFit]) -> pd.DataFrame:
    """Fits of the same rows, best first by BIC. A ``delta_bic`` over 10 is strong evidence.

    Args:
        fits: results of `fit_langevin`, in a list or under names of your own.

    Example:
        >>> wb.compare_models([fit, fit.refit(study, momentum=False)])
    """
    named = list(fits.items()) if isinstance(fits, Mapping) else [("", fit) for fit in fits]
    if not named:
        raise ValueError("There are no fits to compare.")
    _, first = named[0]
    rows = []
    for name, fit in named:
        instance(fit, LangevinFit, "the result of wb.fit_langevin")
        name = _name(fit) if name == "" else name
        # A fit does not keep its rows. Two fits are taken to have the same ones if they agree in
        # the number of steps, the number of axes and the root mean square length of a step.
        same_count = (fit.steps, fit.model.dims) == (first.steps, first.model.dims)
        if not (same_count and math.isclose(fit._step_length, first._step_length, rel_tol=1e-5)):
            raise Refusal(
                f'"{name}" and the first were fitted to different rows, so their BICs cannot be '
                "compared.",
                "Fit both to one dataset, by one method or with clean=False.",
            )
        rows.append([name, fit.n_parameters, fit.log_likelihood, fit.bic, fit.mass])
    table = pd.DataFrame(rows, columns=["model", "n_parameters", "log_likelihood", "bic", "mass"])
    table.insert(4, "delta_bic", table.bic - table.bic.min())
    return table.set_index("model").sort_values("bic", kind="stable")


def cross_validate(
    ds: xr.Dataset | Parts,
    potentials: Terms | Sequence[Terms] | Mapping[str, Terms],
    hold_out: str = "participant",
    folds: int = 5,
    *,
    seed: int | None = 0,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Each potential's log-likelihood per step on data that were held out of its fit, best first.

    Args:
        potentials: one, a list, or several under names of your own.
        hold_out: the label whose levels are left out whole, such as participants or stimuli.
        **options: those of `fit_langevin`.

    Returns:
        ``difference`` is from the best potential, and ``se`` its standard error between the levels.

    Example:
        >>> wb.cross_validate(study, [wb.Polynomial(2), wb.Polynomial(4)], "stimulus", folds=2)
    """
    if isinstance(potentials, Term | Potential | None):
        potentials = [potentials]
    if not isinstance(potentials, Mapping):
        potentials = {repr(Potential.of(potential)): potential for potential in potentials}
    by = options.get("by")
    parts = loaders(ds, PART_SAMPLES)
    labels = list(run_all(partial(_labels, names=[hold_out, by or hold_out]), parts, executor))
    trials = xr.concat(labels, "trial")
    # For each trial of the study: the numbers of its unit, its fold and its part.
    unit, fold = held_out_folds(trials, hold_out, folds, seed, by)
    part = np.repeat(range(len(parts)), [each.trial.size for each in labels])
    job = partial(_score_fold, parts=parts, part=part, fold=fold, options=options)
    jobs = list(product(potentials.values(), np.unique(fold)))
    results = list(run_all(job, jobs, executor, "Cross-validating"))
    # Each trial is scored in one fold alone, so the sum over the folds joins them.
    by_fold = np.reshape(results, (len(potentials), -1, 2, fold.size))
    joined = by_fold.sum(axis=1)  # (potential, log-likelihood or steps, trial)
    scores = joined[:, 0]
    steps = joined[0, 1]  # all potentials have the same steps

    # `per_step` gives each potential's total score over the total steps, and its standard error.
    mean, _ = per_step(scores, steps, unit)
    difference, se = per_step(scores - scores[mean.argmax()], steps, unit)
    columns = {"log_likelihood": mean, "difference": difference, "se": se}
    table = pd.DataFrame(columns, list(potentials)).rename_axis("model")
    return table.sort_values("log_likelihood", ascending=False, kind="stable")


def _labels(load: Loader, names: list[str]) -> xr.Dataset:
    """The named labels of a part's trials, without its samples."""
    ds = load()
    labels = {name: ("trial", label(ds, name)) for name in names if name != "trial"}
    return xr.Dataset(labels, {"trial": ds.trial.values})


def _taken(load: Loader, trials: Bools) -> xr.Dataset:
    """The flagged trials of a part."""
    return take(load(), np.flatnonzero(trials))


def _score_fold(
    job: tuple[Terms, int], parts: list[Loader], part: Ints, fold: Ints, options: dict[str, Any]
) -> Floats:
    """Fit one potential without one fold, and score the trials of that fold.

    `job` is the potential and the fold's number. `part` and `fold` say where each trial is. The
    result is (2, trial): the log-likelihood and the number of steps, which are 0 in other folds.
    """
    potential, number = job
    held = fold == number

    def loaders_of(chosen: Bools) -> dict[int, Loader]:
        """For each part that has any of the chosen trials, a function that loads just those."""
        return {k: partial(_taken, parts[k], chosen[part == k]) for k in np.unique(part[chosen])}

    try:
        fit = fit_langevin(Parts(tuple(loaders_of(~held).values())), potential, **options)
    except Refusal as refusal:
        reason = f"With fold {number + 1} held out: {refusal.reason}"
        raise Refusal(reason, refusal.advice) from None
    scores, steps = result = np.zeros((2, fold.size))
    for k, load in loaders_of(held).items():
        ds = load()
        stretches = fit._treatment.runs(ds).runs  # cleaned and thinned as the fitted data were
        if np.any(stretches.lengths > 2):  # a prediction needs two samples before it
            found = residuals_of(fit, ds)
            # `found.trial` numbers each step's trial within `ds`. This is its number in the study.
            trial = np.flatnonzero(held & (part == k))[found.trial]
            np.add.at(scores, trial, -found.deviance / 2)
            np.add.at(steps, trial, 1)
    return result


def _name(fit: LangevinFit) -> str:
    """A name for a fit that the user gave none: its terms, and how else it is not the default."""
    groups = fit.formula or fit.by
    extras = {
        f"by {groups}": groups,
        "no momentum": not fit.momentum,
        "paper": fit.method == "paper",
    }
    return ", ".join([repr(fit.terms), *(name for name, holds in extras.items() if holds)])
