"""The likelihood against dense Gaussian algebra, and traps sampled exactly at long steps."""

import numpy as np
import pytest
from scipy import linalg, stats

import workbench as wb
from tests.langevin.truth import steady, system, trap
from workbench.langevin.fit.corrected._filter import kalman


def dense_covariance(times, mass, spring, memory=0.0, friction=1.0):
    """Of the positions, from a vague first one and a free mover's velocity."""
    drift, kick = system(mass, spring, memory, friction)
    free = system(mass, 0.0, memory)
    start = linalg.block_diag(1e4, steady(free[0][1:, 1:], free[1][1:]) if mass else np.eye(0))
    settled, carried = steady(drift, kick), np.array([linalg.expm(drift * t)[0] for t in times])
    lags, which = np.unique(abs(times[:, None] - times).round(9), return_inverse=True)
    lagged = (linalg.expm(drift * lags[:, None, None]) @ settled)[:, 0, 0]
    return lagged[which] + carried @ (start - settled) @ carried.T


def given_the_first_two(values, covariance, dims=1):
    whole = stats.multivariate_normal(
        cov=stats.Covariance.from_cholesky(linalg.cholesky(covariance, lower=True))
    )
    first = stats.multivariate_normal(cov=covariance[: 2 * dims, : 2 * dims])
    return whole.logpdf(values) - first.logpdf(values[: 2 * dims])


@pytest.mark.parametrize("seed", range(12))
def test_the_filter_equals_a_dense_gaussian(seed):
    is_even = seed >= 9  # but for a lost sample, which comes once the filter is in its steady state
    rng, n = np.random.default_rng(seed), 90 if is_even else 25
    mass, memory = [(0.0, 0.0), (0.3, 0.0), (0.3, 0.1)][seed % 3]
    spring, friction, tracker = rng.uniform(0.5, 8), rng.uniform(0.5, 3), rng.uniform(1e-3, 0.02)
    times, values = np.cumsum(rng.exponential(0.4, n)), rng.normal(0, 0.3, n)
    if is_even:
        times = np.delete(np.arange(n + 1), 70) * 0.25
    times, values[0] = times - times[0], 0.0
    predicted, variance, none = np.empty(n), np.empty(n), np.empty((n, 0))
    steps = np.diff(times, prepend=0.0), np.arange(n), np.zeros(n, np.int64)
    given = np.array([[mass, memory, spring, tracker]]), np.full(n, friction), *np.zeros((2, 1, n))
    kalman(*steps, *given, values, none[None], predicted, variance, none)
    ours = stats.norm.logpdf(values, predicted, np.sqrt(variance))[2:].sum()
    covariance = dense_covariance(times, mass, spring, memory, friction) + tracker * np.eye(n)
    assert ours == pytest.approx(given_the_first_two(values, covariance), abs=1e-4)


@pytest.mark.parametrize("mass", [0.0, 0.4])
def test_a_fits_likelihood_is_the_dense_one_at_its_estimates(mass):
    times = np.cumsum(np.random.default_rng(0).choice([0.05, 0.1, 0.4], 160)).round(2)
    ds = trap(1, times - times[0], mass, (2.0, 2.0), 1.0, trials=1, tracker=0.08 if mass else 0.25)
    fit = wb.fit_langevin(ds, wb.Well("home"), momentum=mass > 0, reml=False)
    spring, noise = 2 * fit.coefficients.estimate["home well"], fit.model.noise
    axis = dense_covariance(ds.time.values, fit.mass, spring)
    axis += np.eye(len(times)) * fit.tracker_noise[0] ** 2 / noise[0, 0]
    dense = given_the_first_two(ds.position.values.ravel(), np.kron(axis, noise), dims=2)
    assert fit.tracker_noise.all() and fit.log_likelihood == pytest.approx(dense, abs=0.05)


@pytest.mark.parametrize(("mass", "step"), [(0.0, 0.1), (0.0, 0.5), (0.5, 0.5)])
def test_long_steps_in_a_trap_are_exact(mass, step):
    ds = trap(2, np.arange(2500) * step, mass, (2.0, 2.0), 3.0, trials=8)
    fit = wb.fit_langevin(ds, wb.Well("home"), momentum=mass > 0)
    assert fit.coefficients.estimate["home well"] == pytest.approx(1.0, rel=0.05)
    assert fit.dynamics.set_index("term").estimate["diffusion"] == pytest.approx(1.5, rel=0.05)
    assert fit.mass == pytest.approx(mass, rel=0.05)


def test_a_skew_trap_is_exact_too():
    ds = trap(3, np.arange(2500) * 0.5, 0.0, (2.0, 0.6), 3.0, trials=8, turn=np.pi / 4)
    found = wb.fit_langevin(ds, wb.Polynomial(2), momentum=False)
    strengths = found.coefficients.estimate[["x^2", "y^2", "x y"]]
    np.testing.assert_allclose(strengths, [0.65, 0.65, 0.7], rtol=0.05)
    np.testing.assert_allclose(found.model.noise, 3 * np.eye(2), atol=0.15)


def test_an_overdamped_bead_is_not_given_inertia():
    ds = trap(4, np.arange(2000) * 0.02, 0.0, (2.0, 2.0), 3.0, trials=5, tracker=0.05)
    fit = wb.fit_langevin(ds, wb.Well("home"))
    assert np.isnan(fit.mass) and fit.model.mass == 0 and "no mass" in repr(fit)
    assert fit.coefficients.estimate["home well"] == pytest.approx(1.0, rel=0.2)


def test_a_smooth_random_force_is_found_only_where_there_is_one(bowl_fit):
    model = wb.LangevinModel(wb.Polynomial(2), {"x^2": 1, "y^2": 1}, mass=0.5, noise=4, rate=30)
    ds = wb.simulate(model.replace(force_memory=0.1), 40, 20, seed=0)
    for recorded in (ds, wb.resample(ds, 10)):
        found = wb.fit_langevin(recorded, wb.Polynomial(2)).model
        assert (found.mass, found.force_memory) == pytest.approx((0.5, 0.1), rel=0.15)
    assert bowl_fit.model.force_memory == 0


def test_a_coarsely_sampled_trap_holds():
    studies = [trap(seed, np.arange(400) * 0.5, 0.0, (2.0, 2.0), 3.0, 5) for seed in range(12)]
    fits = [wb.fit_langevin(ds, wb.Well("home"), momentum=False) for ds in studies]
    assert {fit.verdict for fit in fits} == {"holds"}


@pytest.mark.parametrize("seed", [4, 32, 76])
def test_tracker_noise_that_only_the_quadratics_ask_for_is_dropped(seed):
    ds = trap(seed, np.arange(2000) * 0.5, 0.125, (2.0, 2.0), 3.0, trials=5)
    fit = wb.fit_langevin(ds, wb.Well("home"))
    assert not fit.tracker_noise.any() and fit.mass == pytest.approx(0.125, rel=0.1)


@pytest.mark.parametrize("step", [0.03, 0.15, 0.25])
def test_a_mover_that_rings_is_not_taken_for_a_filter(step):
    ds = trap(0, np.arange(0, 120, step), 1.0, (40.0, 40.0), 3.0, trials=10)  # a period is 1 s
    fit = wb.fit_langevin(ds, wb.Well("home"))
    assert fit.step == pytest.approx(step)
    assert (fit.mass, fit.coefficients.estimate["home well"]) == pytest.approx((1, 20), rel=0.08)
