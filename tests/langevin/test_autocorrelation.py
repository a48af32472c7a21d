import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa import stattools

import workbench as wb
from tests.langevin import devices
from tests.trajectories.paths import path, study


def walk(n, phi, seed=0):
    steps = lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=(n, 2)), axis=0)
    return steps.cumsum(axis=0)


def test_yule_walker_equals_r(recordings):
    ds = wb.from_frame(pd.read_csv(recordings / "reference/samples.csv"))
    r = pd.read_csv(recordings / "reference/pacf.csv")
    ours = wb.pacf(ds, int(r.lag.max()), method="yule-walker").pacf.to_series()
    keys = zip(r.participant.astype(str) + "/" + r.trial.astype(str), r.axis, r.lag, strict=True)
    np.testing.assert_allclose(ours.loc[list(keys)], r.pacf, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("method", "theirs"), [("burg", "burg"), ("yule-walker", "ywm")])
def test_unbroken_trials_equal_statsmodels(method, theirs):
    walks = [walk(n, 0.7, n) for n in (25, 400)]
    result = wb.pacf(study(*walks, group=["a", "b"]), method=method)
    expected = [[stattools.pacf(x, 10, method=theirs)[1:] for x in w.T] for w in walks]
    np.testing.assert_allclose(result.pacf, expected, atol=1e-9)
    np.testing.assert_allclose(result.threshold[:, 3], [1.96 / 5, 1.96 / 20], rtol=1e-4)
    assert list(result.group.values) == ["a", "b"]


@pytest.mark.parametrize("method", ["burg", "yule-walker"])
def test_no_pair_spans_a_missed_sample(method):
    x = walk(50, 0.5)[:, 0]
    once = wb.pacf(path(x), method=method)
    twice = wb.pacf(path(np.tile(x, 2), time=np.r_[0:50, 51:101], run=0), method=method)
    np.testing.assert_allclose(twice.pacf, once.pacf, atol=1e-10)
    assert (twice.threshold < once.threshold).all()


@pytest.mark.parametrize("method", ["burg", "yule-walker"])
def test_short_and_motionless_trials_have_no_estimate(method):
    ds = study(walk(1, 0), walk(3, 0), np.full((50, 2), 0.1), walk(6, 0))
    known = wb.pacf(ds, method=method).pacf.notnull().sum("lag")
    assert known.values.tolist() == [[0, 0], [0, 0], [0, 0], [5, 5]]


@pytest.mark.parametrize(
    ("phi", "noise", "verdict"),
    [(0.7, 0, "show momentum"), (0, 0, "no clear momentum"), (0.3, 3, "noise may hide")],
)
def test_the_sentence_follows_the_truth(phi, noise, verdict):
    errors = np.random.default_rng(99).normal(0, noise, (300, 2))
    ds = study(*[walk(300, phi, seed) + errors for seed in range(20)])
    assert verdict in wb.describe_momentum(wb.pacf(ds))


def trap(relaxation, exposure, noise):
    """An overdamped bead, exactly sampled. Times are in frames, and the noise in steps."""
    rng, phi = np.random.default_rng(0), np.exp(-1 / (20 * relaxation))
    fine = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(6, 20_000, 2)), axis=1)
    seen = fine.reshape(6, -1, 20, 2)[:, :, : max(round(20 * exposure), 1)].mean(axis=2)
    return study(*seen + noise * np.diff(seen, axis=1).std() * rng.normal(size=seen.shape))


@pytest.mark.parametrize("relaxation", [1, 30])
@pytest.mark.parametrize(("exposure", "noise"), [(0, 0), (0, 0.7), (0.5, 0), (1, 0), (1, 0.2)])
def test_a_bead_needs_no_inertia(relaxation, exposure, noise):
    assert "without inertia" in wb.describe_momentum(wb.pacf(trap(relaxation, exposure, noise)))


@pytest.mark.parametrize(
    "device",
    [
        "60 Hz, 1% glitches",
        "40 Hz logged at 120",
        "random times, 20 Hz",
        "bursts",
        "even, 240 Hz",
        "120 Hz, zero-phase 10 Hz",
    ],
)
def test_no_device_hides_momentum(device):
    result = wb.pacf(devices.deliver(device, 0, noise=0.05, trials=6))
    assert "needs its inertia" in wb.describe_momentum(result)


@pytest.mark.parametrize("cutoff", [0.5, 1, 2])
def test_a_filter_gives_a_bead_no_inertia(cutoff):
    smoothed = wb.smooth(trap(30, 0, 0), cutoff)
    assert "without inertia" in wb.describe_momentum(wb.pacf(smoothed))


def test_a_part_of_a_result_is_judged_by_its_own_second_lag():
    result = wb.pacf(study(*[walk(300, 0.7 * (k < 9), k) for k in range(12)]))
    assert "needs its inertia" in wb.describe_momentum(result.isel(trial=slice(9)))
    assert "without inertia" in wb.describe_momentum(result.isel(trial=slice(9, None)))


def test_one_axis_is_judged_by_itself():
    result = wb.pacf(
        study(*[np.c_[walk(300, 0.8, k)[:, 0], walk(300, 0, k)[:, 1] / 9] for k in range(8)])
    )
    assert "Along x, the data show momentum" in wb.describe_momentum(result.sel(space="x"))
    assert "Along y, the data show no clear" in wb.describe_momentum(result.sel(space=["y"]))


def test_momentum_that_the_plot_hides_is_not_claimed_from_the_plot():
    result = wb.pacf(devices.deliver("even, 240 Hz", 0, noise=0.05, trials=1))
    assert (result.pacf.sel(lag=2) > 0).all()
    words = wb.describe_momentum(result)
    assert "comes from a fit" in words and "series" not in words


def test_what_cannot_be_judged_says_so():
    assert "cannot be judged" in wb.describe_momentum(wb.pacf(path([1, 2])))
    assert "2 lags" in wb.describe_momentum(wb.pacf(path([1, 2]), lags=1))
    with pytest.raises(ValueError, match="whole number"):
        wb.pacf(path([1, 2]), lags=0)
    with pytest.raises(ValueError, match="yule-walker"):
        wb.pacf(path([1, 2]), method="ols")
