"""The simulation report's twins, schemes and people, and what they show in words."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.checks import Check
from workbench.langevin.simulate import search_times as searching
from workbench.plot.thinning import spread
from workbench.reports.langevin import METHOD_NAMES, optional, varied, without
from workbench.reports.report import Report
from workbench.trajectories.dataset import layout, units
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.selection import take

SCHEME_PATHS, SCHEME_SAMPLES = 40, 120
EULER, FINE = "Eqs. 12-13", "Eqs. 12-13 with substeps"


def settings(fit: wb.LangevinFit) -> pd.DataFrame:
    """The numbers that the parameters `mass` and `noise` replace."""
    mass = pd.DataFrame([[fit.mass, *fit.mass_interval]], ["mass (s)"], fit.noise.columns)
    return pd.concat([mass, fit.noise.rename(index="noise {}".format)]).rename_axis("quantity")


def pairs(
    fit: wb.LangevinFit, real: xr.Dataset, made: xr.Dataset, labels: dict[str, str]
) -> tuple[xr.Dataset, xr.Dataset]:
    """Two real trials and their twins, numbered alike as the label ``pair``."""
    stimuli = trial_stimuli(real)
    wanted = labels.get("stimulus", searching.typical_stimulus(fit.model))
    own = np.flatnonzero(stimuli == wanted) if wanted in stimuli else np.arange(len(stimuli))
    own = own[np.argsort(real.n_samples.values[own], kind="stable")]
    own = np.unique(own[[len(own) // 2, 3 * len(own) // 4]])
    pair = {"pair": ("trial", np.arange(1, len(own) + 1))}
    return take(real, own).assign(pair), take(made, own).assign(pair)


def describe_twins(method: str, outcome: Check) -> str:
    """The check of one method's twins."""
    name = METHOD_NAMES[method]
    return f"Against the real trials, the {name} model {outcome.grade}: {outcome.reason}."


def caution(outcome: Check | None) -> str:
    """What to add to a prediction of a model whose twins are not like the real trials."""
    if outcome is not None and outcome.grade == "fails":
        return " Do not rely on these times: the model does not move as the real trials did."
    return "" if outcome and outcome.grade == "passes" else " Take these times as rough."


def by_scheme(
    report: Report, fits: dict[str, wb.LangevinFit], sample: xr.Dataset, real: xr.Dataset
) -> dict[str, xr.Dataset]:
    """The beginnings of some `real` trials, and their twins by each scheme that the fits allow."""
    jobs: dict[str, tuple[wb.LangevinFit, dict[str, Any]]] = {}
    paper, corrected = fits.get("paper"), fits.get("corrected")
    if paper is not None and paper.model.mass > 0:
        jobs["Eq. 9"] = paper, {"scheme": "eq9"}
        jobs[EULER] = paper, {"scheme": "euler", "substeps": 1}
        jobs[FINE] = paper, {"scheme": "euler"}
    elif paper is not None:
        report.left_out("Eq. 9 and Eqs. 12-13: they need a mass, and the paper's fit has none.")
    if paper is not None:
        with optional(report, "Eq. 10"):
            terms = without(paper.terms, wb.Drag)
            jobs["Eq. 10"] = varied(paper, sample, report, potential=terms, momentum=False), {}
    if corrected is not None:
        jobs["BAOAB" if corrected.model.mass > 0 else "corrected, no mass"] = corrected, {}
    first = next(iter(fits.values()))
    real = take(real, spread(real.sizes["trial"], SCHEME_PATHS))
    early = real.time.values <= SCHEME_SAMPLES / first.rate
    real = real.isel(sample=early).assign(layout(np.add.reduceat(early, real.first_sample.values)))
    paths, seed = {"real": real}, report.parameters["seed"]
    for name, (fit, options) in jobs.items():
        with optional(report, f"The scheme {name}"):
            cast, seconds = _cast(fit, real)
            paths[name] = wb.simulate(fit, len(cast), seconds, seed, start=cast, **options)
    return paths


def _cast(fit: wb.LangevinFit, real: xr.Dataset) -> tuple[pd.DataFrame, Floats]:
    """Each real trial's stimulus, level and start, and its duration."""
    ends = real.time.values[real.first_sample.values + real.n_samples.values - 1]
    return fit.model.starts.loc[real.trial.values], np.maximum(ends, 1 / fit.rate)  # type: ignore[union-attr]


def one_of_each(paths: dict[str, xr.Dataset]) -> xr.Dataset:
    """Each scheme's twin of one long trial with many kinds of feature, labelled ``scheme:``."""
    real = paths["real"]
    kinds = wb.feature_table(real).groupby("stimulus").kind.nunique()
    richness = kinds.reindex(trial_stimuli(real), fill_value=0)
    index = np.lexsort([real.n_samples.values, richness])[-1:]
    shown = {name: take(ds, index) for name, ds in paths.items() if name not in ("real", FINE)}
    frames = [wb.to_frame(ds).assign(trial=name, **{"scheme:": name}) for name, ds in shown.items()]
    if not frames:
        raise ValueError("No scheme could be run.")
    one = next(iter(shown.values()))
    return wb.from_frame(pd.concat(frames), features=wb.feature_table(one), units=units(one))


def scheme_table(paths: dict[str, xr.Dataset]) -> pd.DataFrame:
    """Each scheme's mean speed and spread of positions, beside the real trials'."""
    rows = {
        name: [wb.measures(ds).speed.mean(), float(np.sqrt(ds.position.var("sample").sum()))]
        for name, ds in paths.items()
    }
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="scheme"), ["speed", "spread"])
    return table.assign(speed_ratio=table.speed / table.speed["real"])


def describe_schemes(table: pd.DataFrame) -> str:
    """Each scheme's speed as a share of the real one."""
    ratios = table.speed_ratio.drop("real")
    listed = "; ".join(f"{number(round(100 * ratio))}% by {name}" for name, ratio in ratios.items())
    words = f"Simulated speed, as a share of the real: {listed}."
    if EULER in ratios and ratios[EULER] > 1.1 * ratios.get(FINE, np.inf):
        words += " At this rate Eqs. 12-13 need substeps: one step a sample pumps energy in."
    return words


def between_people(
    fit: wb.LangevinFit, real: xr.Dataset, typical: xr.Dataset | None, seed: int | None
) -> pd.DataFrame:
    """How far participants' mean speeds lie apart within a level, really and in simulation."""
    if "participant" not in real or len(set(real.participant.values)) < 2:
        raise ValueError("That needs two participants or more.")
    if typical is None:
        raise ValueError("The model could not be simulated.")
    cast, seconds = _cast(fit, real)
    people = pd.Series(real.participant.values).groupby(cast.level.to_numpy()).nunique().max()
    if people < 2:
        raise ValueError(f"That needs two participants or more with the same {fit.by}.")
    tables = {"real": wb.measures(real), "simulated, all typical": wb.measures(typical)}
    new = wb.simulate(fit, len(cast), seconds, seed, start=cast, participants=int(people))
    tables["simulated, new people"] = wb.measures(new)
    rows = {}
    for name, table in tables.items():
        person = table.participant if "new" in name else real.participant
        means = table.speed.groupby([cast.level.to_numpy(), np.asarray(person)]).mean()
        rows[name] = [means.mean(), np.sqrt(means.groupby(level=0).var().mean())]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="trials"), ["speed", "sd_between"])


def describe_people(table: pd.DataFrame) -> str:
    """The table of `between_people`."""
    real, typical, new = (f"{share:.1%}" for share in table.sd_between / table.speed)
    return (
        f"Participants' mean speeds differ by {real} (SD). In simulation, newly drawn people "
        f"differ by {new}, and people who are all alike by {typical} through chance alone."
    )
