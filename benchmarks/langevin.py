"""Langevin fits and simulation beside lme4, mixedlm, celerite2, StochasticForceInference and NumPy.

The Python peers are installed in benchmarks/.peers on first use. lme4 needs R with that package.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from benchmarks.timing import cpu_seconds, peak_megabytes, wall_seconds
from data import make_search
from tests.langevin import truth
from workbench.langevin.fit.paper.equation import paper_columns
from workbench.langevin.fit.paper.regression import coefficient_index
from workbench.langevin.fit.recording.samples import LEAD

HERE = Path(__file__).parent
PEERS = ["mixedlm==1.3.0", "StochasticForceInference==2.0.4", "celerite2==0.3.2"]
PATIENCE = 300  # seconds


def peers_python() -> Path:
    folder = Path(os.environ.get("WORKBENCH_PEERS", HERE / ".peers"))
    if not (folder / PEERS[-1]).exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS], check=True)
        (folder / PEERS[-1]).touch()
    return folder / "bin/python"


def race(name: str, ours: float, found: str, *command: object) -> None:
    """Print a peer's time beside ours. The peer prints its own seconds, and then one estimate."""
    if shutil.which(str(command[0])) is None:
        print(f"  {name:10}not installed")
        return
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        print(f"  {name:10}stopped after {PATIENCE} s: over {PATIENCE / ours:.0f} times ours")
        return
    if done.returncode:
        print(f"  {name:10}failed with status {done.returncode}: {done.stderr[-200:]!r}")
        return
    seconds, estimate = map(float, done.stdout.split()[-2:])
    print(f"  {name:10}{seconds:7.2f} s, {found} {estimate:.2f}: {seconds / ours:.0f} times ours")


def stacked(fit: wb.LangevinFit, ds: xr.Dataset) -> tuple[pd.DataFrame, str]:
    """The paper's rows as a table, and its model as a formula."""
    terms, parts = fit.model.terms, []
    for block in fit._treatment.samples(ds).blocks():
        used = block.runs.ages() >= LEAD
        columns = paper_columns(block, terms, True, fit.step).mT[:, used].swapaxes(0, 1)
        parts.append((columns, block.runs.sample_trials()[used]))
    columns, trials = map(np.concatenate, zip(*parts, strict=True))
    trial, index = np.repeat(trials, 2), coefficient_index(terms, 2, True, 2)
    expansion, flat = np.eye(index.max() + 1)[index], columns.reshape(len(trial), -1)
    level = (ds.group.values == fit.model.levels[1])[trial]
    x = np.where(level[:, None], flat[:, :-1] @ expansion[1], flat[:, :-1] @ expansion[0])
    table = pd.DataFrame(x[:, 1:]).add_prefix("x")  # the peers add the intercept
    formula = f"y ~ {' + '.join(table)} + (1 | person) + (1 | trial) + (1 | instant)"
    person = pd.factorize(ds.participant.values)[0][trial]
    groups = {"person": person, "trial": trial, "instant": np.arange(len(trial)) // 2}
    return table.assign(y=flat[:, -1], **groups), formula


def paper_model(rows: int, folder: Path | None = None) -> None:
    """With a `folder` for the peers' files, they are timed too."""
    model = make_search.published_model(make_search.sheets(np.random.default_rng(0)))
    varied = model.replace(variation={"intercept": 0.5}, noise=[[5.8, 1.0], [1.0, 5.8]])
    ds = wb.simulate(varied, rows // 400, 201 / 12, seed=0, start=(-4.5, -4.5), participants=15)
    fit = partial(wb.fit_langevin, ds, make_search.POTENTIAL, "group", "paper", reml=False)
    seconds, result = wall_seconds(lambda: fit().coefficients, 3), fit()
    print(
        f"The paper's model, {2 * result.steps:,} rows: {seconds:.2f} s from the "
        f"dataset, {peak_megabytes(fit):.0f} MB, log-likelihood {result.log_likelihood:.2f}"
    )
    if folder is None:
        return
    table, formula = stacked(result, ds)
    file = folder / "rows.csv"
    table.to_csv(file, index=False, float_format="%.9g")
    script = HERE / "peers/run_mixedlm.py"
    race("mixedlm", seconds, "log-likelihood", peers_python(), script, file, formula)
    race("lme4", seconds, "log-likelihood", "Rscript", HERE / "peers/lme4.R", file, formula)


def corrected_model(folder: Path) -> None:
    ds = truth.study(0, rate=12)
    fit = partial(wb.fit_langevin, ds, truth.POTENTIAL)
    seconds = wall_seconds(lambda: fit().coefficients, 3)
    print(f"The corrected fit, 80 trials at 12 Hz: {seconds:.2f} s, b/m {1 / fit().mass:.2f}")
    paths = ds.position.values.reshape(80, -1, 2).transpose(1, 0, 2)
    np.savez(folder / "study.npz", paths=paths, dt=1 / 12, wells=truth.WELLS, width=truth.WIDTH)
    race("SFI", seconds, "b/m", peers_python(), HERE / "peers/run_sfi.py", folder / "study.npz")


def uneven_trap(folder: Path) -> None:
    steps = np.random.default_rng(0).uniform(0.005, 0.035, 100_000).round(4)
    ds = truth.trap(0, np.cumsum(steps) - steps[0], 0.2, (2, 2), 3, trials=1, tracker=0.02)
    fit = partial(wb.fit_langevin, ds, wb.Well("home"))
    seconds = cpu_seconds(fit, 3)
    print(f"100,000 uneven samples in a well: {seconds:.2f} CPU s, b/m {1 / fit().mass:.2f}")
    file = folder / "trap.npz"
    np.savez(file, time=ds.time, position=ds.position)
    race("celerite2", seconds, "b/m", peers_python(), HERE / "peers/run_celerite.py", file)


def term_costs() -> None:
    ds, quartic = truth.study(0, rate=60, trials=67), wb.Polynomial(4)
    potentials = {
        "plain": truth.POTENTIAL,
        "no feature, and so no shams": quartic,
        "a Spline": wb.Gaussian("target", truth.WIDTH) + wb.Spline(),
        "an estimated width": wb.Gaussian("target", "estimate") + quartic,
    }
    times = {k: cpu_seconds(partial(wb.fit_langevin, ds, own), 3) for k, own in potentials.items()}
    print("60,000 even samples, in CPU s:", {name: round(own, 2) for name, own in times.items()})


def numpy_loop(paths: int, steps: int, h: float = 1 / 60) -> np.ndarray:
    rng, out = np.random.default_rng(0), np.empty((steps, paths, 2))
    r, v = np.zeros((2, paths, 2))
    for step in range(steps):
        v += h * (-0.4 * r**3 - 5.5 * v) + np.sqrt(176 * h) * rng.standard_normal(r.shape)
        r += h * v
        out[step] = r
    return out


def simulation() -> None:
    bowl = {"x^4": truth.BOWL, "y^4": truth.BOWL}
    model = wb.LangevinModel(wb.Polynomial(4), bowl, mass=truth.MASS, noise=32 * truth.MASS)
    ours = wall_seconds(partial(wb.simulate, model, 10_000, 1000 / 60, seed=0), 5)
    loop = wall_seconds(partial(numpy_loop, 10_000, 1000), 3)
    print(f"10,000 paths of 1,000 steps in a quartic bowl: {ours:.2f} s")
    print(f"  {'NumPy':10}{loop:7.2f} s: {loop / ours:.1f} times ours")


def main() -> None:
    simulation()
    with tempfile.TemporaryDirectory() as folder:
        term_costs()
        uneven_trap(Path(folder))
        corrected_model(Path(folder))
        paper_model(300_000, Path(folder))
    paper_model(3_000_000)  # which takes the peers minutes


if __name__ == "__main__":
    main()
