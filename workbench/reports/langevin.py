"""What the potential and simulation reports share: the fit, its sample, and optional parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench._support.arguments import find_name, positive
from workbench._support.wording import number
from workbench.langevin.checks import diagnostics as checks
from workbench.langevin.fit import fit_what_works
from workbench.langevin.simulate import ordered_kinds
from workbench.langevin.terms import FeatureTerm
from workbench.reports.primitives import sample_of
from workbench.reports.report import Report
from workbench.trajectories.dataset import label, label_names, texts, units
from workbench.trajectories.measuring import RADIUS_SHARE, default_radius

SIDE_SAMPLES = 60_000
EXAMPLE_RADIUS = 0.5  # the paper's
SHAPES: dict[type, str] = {
    **{wb.Well: "a well", wb.Gaussian: "a Gaussian pit", wb.Gravity: "gravity", wb.Drag: "drag"},
    **{wb.Zohdi: "a Zohdi shape", wb.Barrier: "a barrier"},
    **{wb.Spline: "a spline surface", wb.Drift: "a constant drift"},
}
METHOD_NAMES = {"corrected": "corrected", "paper": "paper's"}
METHODS = {None: "corrected", "corrected": "corrected", "refined": "corrected", "paper": "paper"}


@contextmanager
def optional(report: Report, what: str) -> Iterator[None]:
    """A part that the data may not allow. The report then says so, and goes on."""
    try:
        yield
    except ValueError as error:
        report.left_out(f"{what}. {error}")


def fitted(report: Report, study: xr.Dataset) -> tuple[wb.LangevinFit, float]:
    """The fit that the parameters describe, less what the data cannot support, and the radius."""
    given = report.parameters
    _check_types(given)
    method, kinds = METHODS[given["method"]], ordered_kinds(wb.feature_table(study))
    radius = given["radius"] or (EXAMPLE_RADIUS if report.is_example else default_radius(study))
    drag = method == "corrected" if given["drag"] is None else given["drag"]
    if given["drag"] and not given["momentum"]:
        report.left_out("Drag, which only slows a mover that has momentum.")
    potential = wb.default_potential(
        study, radius, given["degree"], terms=given["terms"], drag=drag and given["momentum"]
    )
    if not kinds:
        report.left_out(
            "Everything about stimulus features: the data have none. The parameter features names "
            "a table of them, with the columns kind, x and y."
        )
    options = {"method": method, "momentum": given["momentum"], "executor": report.executor}
    fit, notes = fit_what_works(study, potential, _grouping(report, study), **options)
    for note in notes:
        report.left_out(note)
    return fit, default_radius(study) if radius == "estimate" else radius


def model_in_words(report: Report, fit: wb.LangevinFit, study: xr.Dataset) -> str:
    """The terms and the method, and where the radius came from."""
    felt: dict[tuple[str, float], list[str]] = {}
    for term in (term for term in fit.terms if isinstance(term, FeatureTerm)):
        felt.setdefault((term.kind, term.size), []).append(SHAPES[type(term)])
    alike: dict[tuple[str, float], list[str]] = {}
    for (kind, size), shapes in felt.items():
        alike.setdefault((" and ".join(shapes), size), []).append(f"each {kind}")
    parts = [
        f"{shapes} at {' and '.join(kinds)}"
        + (f" (radius {f'{number(size)} {units(study)}'.strip()})" if size < np.inf else "")
        for (shapes, size), kinds in alike.items()
    ]
    parts += [
        f"a polynomial of degree {term.degree}"
        if isinstance(term, wb.Polynomial)
        else SHAPES[type(term)]
        for term in without(fit.terms, FeatureTerm)
    ]
    method = METHOD_NAMES[fit.method]
    listed = ", and ".join(parts) or "no potential"
    words = f"The model has {listed}. It is fitted by the {method} method"
    words += "" if fit.design.momentum else " without momentum"
    words += f", with its own strengths for each {fit.by}." if fit.by and felt else "."
    if felt and not (
        report.parameters["radius"] or report.parameters["terms"] or report.is_example
    ):
        words += (
            f" The radius is about {RADIUS_SHARE:.0%} of the data's extent; set radius for another."
        )
    return words


def other_method(
    report: Report, fit: wb.LangevinFit, study: xr.Dataset
) -> dict[str, wb.LangevinFit]:
    """The fit beside one by the other method, if that can be made. The paper has no Drag."""
    method = "corrected" if fit.method == "paper" else "paper"
    terms = fit.terms if method == "corrected" else without(fit.terms, wb.Drag)
    fits, name = {fit.method: fit}, f"the {METHOD_NAMES[method]} method"
    with optional(report, f"The fit by {name}"):
        fits[method] = nearest(report, fit, study, terms, method, f"In the fit by {name}")
    return dict(sorted(fits.items()))


def nearest(
    report: Report,
    fit: wb.LangevinFit,
    ds: xr.Dataset,
    terms: wb.Potential,
    method: str,
    where: str,
) -> wb.LangevinFit:
    """As much of these terms as `method` can fit. The report says what is left out, and `where`."""
    options = {"method": method, "momentum": fit.design.momentum, "executor": report.executor}
    other, notes = fit_what_works(ds, terms, fit.by, **options)
    for note in notes:
        report.left_out(f"{where} only: {note}")
    return other


def varied(fit: wb.LangevinFit, ds: xr.Dataset, report: Report, **changes: Any) -> wb.LangevinFit:
    """The fit made again on `ds`, with some of `fit_langevin`'s arguments changed."""
    same: dict[str, Any] = {"potential": fit.terms, "by": fit.by, "method": fit.method}
    same |= {"momentum": fit.design.momentum, "executor": report.executor}
    return wb.fit_langevin(ds, **same | changes)


def without(potential: wb.Potential, *shapes: type) -> wb.Potential:
    """The potential less its terms of these classes."""
    return wb.Potential(tuple(term for term in potential if not isinstance(term, shapes)))


def side_sample(
    report: Report, fit: wb.LangevinFit, study: xr.Dataset, uses: str, most: int | None = None
) -> xr.Dataset:
    """A seeded sample of a large study, which the report states; a small study whole."""
    sample, words = sample_of(study, most or SIDE_SAMPLES, report.parameters["seed"] or 0, fit.by)
    if words:
        report.left_out(f"Part of the data, in {uses} only. They use {words}.")
    return sample


def note_long_trials(report: Report, fit: wb.LangevinFit, sample: xr.Dataset) -> None:
    """Say so if some trials are longer than their twins will be."""
    if sample.time.max() >= (seconds := checks.LONGEST_TWIN / fit.rate):
        report.left_out(f"In the simulated twins only: all after a trial's first {seconds:.3g} s.")


def shown_stimulus(fit: wb.LangevinFit, stimulus: Any) -> dict[str, str]:
    """The labels that the parameter `stimulus` means, checked."""
    labels = {} if stimulus is None else {"stimulus": texts([stimulus])[0]}
    fit.model.choices(labels)
    return labels


def _grouping(report: Report, study: xr.Dataset) -> str | None:
    by, names = report.parameters["by"], label_names(study)
    by = "group" if by is None and report.is_example else by
    if by is None:
        counts = {name: pd.Series(study[name].values).nunique() for name in names}
        few = [n for n, count in counts.items() if 1 < count <= 8 and n != "participant"]
        hint = f" Set the parameter by to one of: {', '.join(few)}." if few else ""
        report.left_out(f"Comparisons between groups: none were named.{hint}")
        return None
    if len(set(texts(label(study, by)))) < 2:
        report.left_out(f"Comparisons between groups: every trial has the same {by}.")
        return None
    return find_name(by, names)


def _check_types(given: dict[str, Any]) -> None:
    if not isinstance(given["method"], str | None) or given["method"] not in METHODS:
        raise ValueError(f'method must be "corrected" or "paper", not {given["method"]!r}.')
    if given["radius"] not in (None, "estimate"):
        positive("radius", given["radius"], 'a distance in the data\'s units, or "estimate"')
    if not isinstance(given["by"], str | None):
        raise ValueError(f"by must be the name of one label, such as group, not {given['by']!r}.")
    if not isinstance(given["degree"], Real | None):
        raise ValueError(f"degree must be a whole number, or 0 for none, not {given['degree']!r}.")
    for name, allowed in (("momentum", (True, False)), ("drag", (True, False, None))):
        if given[name] not in allowed:
            raise ValueError(f"{name} must be true or false, not {given[name]!r}.")
