import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import workbench as wb
from workbench.ktt.primitives.bells import PROFILES, as_profile
from workbench.ktt.primitives.curves import CURVES, as_curve
from workbench.ktt.primitives.profiles import MAX_REACH, NODES_PER_WIDTH, ONSET_SHARE, TAIL

WEIBULL = wb.Profile("weibull", stats.weibull_min, c=(2, 6))
EVERY = [*PROFILES.values(), WEIBULL, wb.Profile("logistic", stats.logistic)]
each_profile = pytest.mark.parametrize("profile", EVERY, ids=lambda profile: profile.name)


def density(profile, rows, time):
    return profile.distribution.pdf(time, *(x[:, None] for x in profile.law(rows)))


def done(profile, rows, time):
    return profile.distribution.cdf(time, *(x[:, None] for x in profile.law(rows)))


def bells(profile):
    unit_shapes = np.array([[0.1, 0.8], [0.5, 0.5], [0.9, 0.3]])
    return profile.from_timing(np.array([0.3, 2.0, -1.0]), np.array([0.05, 0.4, 0.1]), unit_shapes)


@each_profile
def test_timing_survives_the_table(profile):
    centre, width, unit_shapes = profile.timing(bells(profile))
    np.testing.assert_allclose(centre, [0.3, 2.0, -1.0])
    np.testing.assert_allclose(width, [0.05, 0.4, 0.1])
    if profile.free:
        np.testing.assert_allclose(unit_shapes[:, 0], [0.1, 0.5, 0.9])


@each_profile
def test_t0_is_the_onset(profile):
    rows = bells(profile)
    expected = ONSET_SHARE if profile.name in ("gaussian", "gev", "logistic") else 0
    np.testing.assert_allclose(np.diag(done(profile, rows, rows["t0"])), expected, atol=1e-12)


@each_profile
def test_moment_relations(profile):
    t0, mean, variance = np.array([0.2, 3.0]), np.array([0.6, 0.7]), np.array([0.001, 0.004])
    law = profile.law(profile.from_moments(t0, mean, variance, t0 + 1.3))
    found = [profile.distribution.mean(*law) - t0, profile.distribution.var(*law)]
    np.testing.assert_allclose(found, [mean, variance], 0.03 if profile.name == "dbl" else 1e-9)


def test_densities_are_the_papers_equations():
    t, one = np.array([0.35, 0.5, 0.8]), np.ones(1)
    rows = {"t0": 0.1, "mu": 0.2, "sigma": 0.3, "alpha": 3, "beta": 2.5, "te": 1.1, "xi": 0.1}
    rows, tau = {name: value * one for name, value in rows.items()}, t - 0.1
    s = (1 + 0.1 * (tau - 0.2) / 0.3) ** -10
    equations = {
        "gaussian": np.exp(-((tau - 0.2) ** 2) / 0.18) / (0.3 * np.sqrt(2 * np.pi)),
        "lognormal": np.exp(-((np.log(tau) - 0.2) ** 2) / 0.18) / (0.3 * np.sqrt(2 * np.pi) * tau),
        "gamma": tau**2 * np.exp(-tau / 2.5) / (2.5**3 * 2),
        "beta": tau**2 * (1 - tau) ** 1.5 / special.beta(3, 2.5),
        "dbl": np.exp(-((np.log(tau / (1 - tau)) - 0.2) ** 2) / 0.18)
        / (0.3 * tau * (1 - tau) * np.sqrt(2 * np.pi)),
        "gev": s**1.1 * np.exp(-s) / 0.3,
    }
    for name, expected in equations.items():
        np.testing.assert_allclose(density(PROFILES[name], rows, t)[0], expected, err_msg=name)


@each_profile
def test_the_lookup_is_the_cdf_with_its_tails_cut(profile):
    cdf, reach = profile.lookup
    z = np.arange(cdf.shape[2]) / NODES_PER_WIDTH - MAX_REACH
    rows = profile.from_timing(np.zeros(1), np.ones(1), np.array([[1.0, 0.0]]))
    np.testing.assert_allclose(cdf[-1, 0], done(profile, rows, z)[0], atol=1.01 * TAIL)
    assert np.all(cdf[1:, 1:][z <= reach[..., :1] + 1e-9] == 0)
    assert np.all(cdf[:-1, :-1][z >= reach[..., 1:] - 1e-9] == 1)


def test_a_clothoid_is_fresnels_spiral():
    u = np.linspace(0, 1, 50)  # the heading pi (2u)^2 / 2 is a turn and a bend of 2 pi
    twice = np.array([2 * np.pi])
    sine, cosine = special.fresnel(2 * u)
    found = CURVES["clothoid"].points(twice, twice, np.zeros(50, int), u)
    np.testing.assert_allclose(found, (cosine + 1j * sine) / 2, atol=1e-5)


def test_a_users_curve_loses_its_straight_part_and_pickles():
    curve = pickle.loads(pickle.dumps(wb.Curve("cubic", lambda u: u**3 + 2 * u + 1)))
    expected = integrate.quad(lambda u: np.exp(1j * (u + 2 * (u**3 - u))), 0, 1, complex_func=True)
    np.testing.assert_allclose(curve.chord(np.ones(1), np.full(1, 2.0)), expected[0], atol=1e-7)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: wb.Profile("w", stats.weibull_min), "shapes"),
        (lambda: wb.Profile("w", stats.weibull_min(2)), "without arguments"),
        (lambda: wb.Profile("w", stats.weibull_min, c=(3, 2)), "low, high"),
        (lambda: wb.Profile("w", stats.weibull_min, c=(-1, 3)), "not defined"),
        (lambda: as_profile(wb.Profile("gamma", stats.logistic)), "another name"),
        (lambda: as_profile("cauchy"), "lognormal, gamma"),
        (lambda: wb.Curve("c", lambda u: np.nan), "finite angle"),
        (lambda: as_curve(wb.Curve("arc", np.sin)), "another name"),
        (lambda: as_curve("spline"), "arc, clothoid or line"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_a_users_bell_whose_start_runs_off_begins_at_its_quantile():
    own, shapes = wb.Profile("extreme", stats.genextreme, c=(-0.2, 0.2)), np.full((3, 2), 0.5)
    shapes[:, 0] = 0.499, 0.5, 0.501
    rows = own.from_timing(np.ones(3), np.full(3, 0.1), shapes)
    np.testing.assert_allclose(own.distribution.cdf(rows["t0"], *own.law(rows)), ONSET_SHARE)
