"""Hidden states: an EM iteration beside hmmlearn's, recovery of the truth, and held-out scores."""

import os
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from hmmlearn.hmm import GaussianHMM

import workbench as wb
from benchmarks.preparation import cpu_seconds
from tests.langevin import truth
from tests.states import searches
from workbench._support.parallel import one_blas_thread
from workbench.langevin.states.fitting import prepare

ITERATIONS = 3


def walks(samples: int, trials: int) -> xr.Dataset:
    """Walks of uneven length whose steps are short or long, in stays of about 20 samples."""
    rng = np.random.default_rng(0)
    counts = 5 + rng.multinomial(samples - 5 * trials, rng.dirichlet([3] * trials))
    fast = np.cumsum(rng.random(samples) < 0.05) % 2
    x, y = np.cumsum(rng.normal(size=(2, samples)) * (1 + 3 * fast), axis=1)
    columns = {"trial": np.repeat(np.arange(trials), counts), "time": np.arange(samples) / 100}
    return wb.from_frame(pd.DataFrame(columns | {"x": x, "y": y}))


@one_blas_thread
def iteration(samples: int) -> None:
    ds = walks(samples, samples // 1000)
    whole = partial(wb.fit_states, ds, wb.Drift(), momentum=False)
    parameters, problem = whole()._parameters, prepare(ds, wb.Drift(), momentum=False).problem
    ours = cpu_seconds(lambda: problem.maximise(parameters, problem.expect(parameters)))
    steps = problem.rows.values[:, -1].T.copy()
    lengths = np.diff(np.flatnonzero(problem.rows.begins), append=len(steps))

    def peer(implementation: str) -> None:
        model = GaussianHMM(2, "full", init_params="", n_iter=ITERATIONS, tol=-np.inf)
        model.implementation, model.startprob_ = implementation, parameters.initial
        model.transmat_ = np.array([[0.9, 0.1], [0.1, 0.9]])
        model.means_, model.covars_ = parameters.dynamics.beta, parameters.dynamics.covariance
        model.fit(steps, lengths)

    log, scaling = (cpu_seconds(partial(peer, way), 1) / ITERATIONS for way in ("log", "scaling"))
    print(
        f"{samples:>10,} samples: an iteration {ours:.3f} s; hmmlearn {log:.3f} s by default "
        f"({log / ours:.1f} times) and {scaling:.3f} s at best ({scaling / ours:.1f} times); "
        f"the whole fit {cpu_seconds(whole, 1):.2f} s"
    )


def recovery() -> None:
    ds, state = searches.search(1, trials=400)
    fit = wb.fit_states(ds, searches.POTENTIAL, near="target")
    near = fit.transitions({"target": searches.RADIUS / 2})
    ratios = {
        "momentum": fit.dynamics.momentum / searches.MOMENTUM,
        "noise": fit.dynamics[["noise_x", "noise_y"]].T / searches.NOISE,
        "strengths": fit.strengths.values / [searches.TARGET_WELL, searches.CENTRE_WELL],
        "switching": near[[1, 0], [0, 1]] / [searches.ENTER_NEAR, searches.LEAVE],
    }
    errors = ", ".join(f"{name} {np.max(abs(np.array(v) - 1)):.1%}" for name, v in ratios.items())
    print(f"Simulated searches: {np.mean(fit.state.values == state):.1%} of states right")
    print(f"  largest errors: {errors}")


def coverage(studies: int = 20) -> None:
    """People vary in each number. The two groups do not differ."""
    for people, vary in ((6, 0.2), (12, 0.0), (12, 0.2), (24, 0.3)):
        groups = np.arange(5 * people) // 5 % 2
        found = []
        for seed in range(studies):
            ds, _ = searches.search(seed, trials=5 * people, samples=250, groups=groups, vary=vary)
            fit = wb.fit_states(ds, searches.POTENTIAL, near="target", by="group", restarts=3)
            found.append(searches.covered(fit))
        shares = pd.DataFrame(found).mean()
        kind = shares.index.get_level_values("term").str.replace(r"to .*", "log odds", regex=True)
        print(f"{people} people who vary by {vary:.0%}: {shares.mean():.0%} of intervals cover")
        print(f"  {shares.groupby(kind).mean().round(2).to_dict()}")
        print(f"  the groups' log odds: {shares.filter(like='group').mean():.0%}")
        print(f"  worst: {shares.nsmallest(3).to_dict()}")


def sampling_rates() -> None:
    for rate, noise in ((12, 0.0), (12, 0.055), (60, 0.0), (60, 0.055), (240, 0.0), (240, 0.055)):
        ds = truth.study(1, rate=rate, trials=40, noise=noise)
        one, two = (wb.fit_states(ds, truth.POTENTIAL, states, restarts=3) for states in (1, 2))
        print(
            f"One true state at {rate:3} Hz, tracker noise {noise:5}: at {one.rate:3.0f} Hz; "
            f"BIC picks {1 + (two.bic < one.bic)}; "
            f"mass {one.dynamics.mass[0] / truth.MASS - 1:+.0%}, "
            f"strength {one.strengths.iloc[0, 0] / truth.DEPTH - 1:+.0%}"
        )
    for name, device in searches.DEVICES.items():
        errors = [
            wb.fit_states(searches.switching(seed, device), restarts=3).dynamics.mass
            / searches.MASSES
            for seed in range(5)
        ]
        slow, fast = np.mean(errors, axis=0) - 1
        print(f"Two true states, {name}: masses {slow:+.0%} and {fast:+.0%}")


def memory() -> None:
    ds = walks(8_640_000, 1)
    features = truth.FEATURES.assign(x=100 * truth.WELLS[:, 0], y=100 * truth.WELLS[:, 1])
    ds, potential = wb.with_features(ds, features), wb.Gaussian("target", 1000) + wb.Polynomial(4)
    tracemalloc.start()
    seconds = cpu_seconds(partial(wb.fit_states, ds, potential), 1)
    peak = tracemalloc.get_traced_memory()[1] + ds.nbytes
    tracemalloc.stop()
    print(f"A day at 100 Hz: {seconds:.0f} s, and at most {peak / 1e9:.2f} GB with the data")


def held_out(folder: Path) -> None:
    wells = wb.Well("target", 300) + wb.Well("distractor", 300)
    studies = {
        "watermaze": (wb.read(folder / "watermaze"), wb.Well("target", 20) + wb.Polynomial(2)),
        "mouse": (wb.read(folder / "mouse"), wells + wb.Polynomial(2)),
        "elk": (wb.read(folder / "elk.csv", rate=1), None),
    }
    for name, (ds, potential) in studies.items():
        start = time.process_time()
        wb.fit_states(ds, potential)
        seconds = time.process_time() - start
        one, two = wb.compare_states(ds, potential, states=2).itertuples()
        print(
            f"{name}: fitted in {seconds:.1f} s; held-out log-likelihood per step "
            f"{one.held_out:.3f} with one state, {two.held_out:.3f} with two "
            f"({two.gain:+.3f}, standard error {two.se:.3f})"
        )


def main() -> None:
    for samples in (100_000, 1_000_000, 4_000_000):
        iteration(samples)
    recovery()
    coverage()
    sampling_rates()
    memory()
    if folder := os.environ.get("WORKBENCH_TEST_DATA"):
        held_out(Path(folder))


if __name__ == "__main__":
    main()
