"""Choosing between Langevin models: by BIC, and by how well they predict held-out data."""

from collections.abc import Mapping, Sequence
from functools import partial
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
    for fit in fits.values() if isinstance(fits, Mapping) else (fits := list(fits)):
        instance(fit, LangevinFit, "the result of wb.fit_langevin")
    named = list(fits.items()) if isinstance(fits, Mapping) else [(_name(f), f) for f in fits]
    if not named:
        raise ValueError("There are no fits to compare.")
    first = named[0][1]
    for name, fit in named:
        same = fit.steps == first.steps and fit.model.dims == first.model.dims
        if not same or not np.isclose(fit.step_length / first.step_length, 1.0):
            raise Refusal(
                f'"{name}" and "{named[0][0]}" were fitted to different rows, so their BICs cannot '
                "be compared.",
                "Fit both to one dataset, by one method or with clean=False.",
            )
    columns = ["n_parameters", "log_likelihood", "bic", "mass"]
    rows = [[getattr(fit, column) for column in columns] for _, fit in named]
    table = pd.DataFrame(rows, pd.Index([name for name, _ in named], name="model"), columns)
    table.insert(3, "delta_bic", table.bic - table.bic.min())
    return table.sort_values("bic", kind="stable")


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
    parts, by = loaders(ds, PART_SAMPLES), options.get("by")
    labels = list(run_all(partial(_labels, names=[hold_out, by or hold_out]), parts, executor))
    unit, fold = held_out_folds(xr.concat(labels, "trial"), hold_out, folds, seed, by)
    divided = np.split(fold, np.cumsum([own.sizes["trial"] for own in labels])[:-1])
    jobs = [(potential, k) for potential in potentials.values() for k in range(fold.max() + 1)]
    job = partial(_score_fold, parts=list(zip(parts, divided, strict=True)), options=options)
    scores = np.reshape(
        list(run_all(job, jobs, executor, "Cross-validating")), (len(potentials), -1, 2, len(fold))
    ).sum(axis=1)
    totals, steps = scores[:, 0], scores[0, 1]
    difference, se = per_step(totals - totals[totals.sum(axis=1).argmax()], steps, unit)
    table = pd.DataFrame(index=pd.Index(list(potentials), name="model"))
    table = table.assign(
        log_likelihood=totals.sum(axis=1) / steps.sum(), difference=difference, se=se
    )
    return table.sort_values("log_likelihood", ascending=False, kind="stable")


def _labels(load: Loader, names: list[str]) -> xr.Dataset:
    ds = load()
    labels = {name: ("trial", label(ds, name)) for name in names if name != "trial"}
    return xr.Dataset(labels, {"trial": ds.trial.values})


def _taken(load: Loader, trials: Ints) -> xr.Dataset:
    return take(load(), trials)


def _score_fold(
    job: tuple[Terms, int], parts: list[tuple[Loader, Ints]], options: dict[str, Any]
) -> Floats:
    """For each trial, its log-likelihood and its number of rows; zeros unless it is held out."""
    potential, k = job
    kept = [partial(_taken, load, np.flatnonzero(f != k)) for load, f in parts if np.any(f != k)]
    try:
        fit = fit_langevin(Parts(tuple(kept)), potential, **options)
    except Refusal as refusal:
        raise Refusal(f"With fold {k + 1} held out: {refusal.reason}", refusal.advice) from None
    return np.hstack([_scores(fit, load, fold == k) for load, fold in parts])


def _scores(fit: LangevinFit, load: Loader, chosen: Bools) -> Floats:
    held = np.flatnonzero(chosen)
    ds = _taken(load, held) if len(held) else None
    if ds is None or not np.any(fit.treatment.runs(ds)[0].lengths > 2):
        return np.zeros((2, len(chosen)))
    own = residuals_of(fit, ds)
    weights = -own.deviance / 2, np.ones(len(own.trial))
    return np.array([np.bincount(held[own.trial], each, len(chosen)) for each in weights])


def _name(fit: LangevinFit) -> str:
    groups = fit.formula or fit.by
    extras = {
        f"by {groups}": groups,
        "no momentum": not fit.momentum,
        "paper": fit.method == "paper",
    }
    return ", ".join([repr(fit.terms), *(name for name, holds in extras.items() if holds)])
