import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import workbench as wb
from tests.ktt.ink import example, with_still_trial
from workbench.ktt.primitives.bells import PROFILES


@pytest.fixture(scope="module")
def strokes():
    return wb.decompose(example())


def test_lognormal_features_equal_their_closed_forms(strokes):
    table, found = strokes.table, wb.stroke_features(strokes)
    t0, mu, sigma = table.t0, table.mu, table.sigma
    mode = t0 + np.exp(mu - sigma**2)
    expected = {
        "t0": t0,
        "D": table.D,
        "mu": mu,
        "sigma": sigma,
        "mode": mode,
        "median": t0 + np.exp(mu),
        "time_delay": t0 + np.exp(mu + sigma**2 / 2),
        "response_time": np.exp(mu + sigma**2 / 2) * np.sqrt(np.expm1(sigma**2)),
        "asymmetry": 1 - np.exp(-(sigma**2)),
        "peak_speed": table.D * np.exp(sigma**2 / 2 - mu) / (sigma * np.sqrt(2 * np.pi)),
        "interval": mode.groupby([table.trial, table.run]).diff(),
    }
    pd.testing.assert_frame_equal(found[list(expected)], pd.DataFrame(expected), atol=1e-6)


@pytest.mark.parametrize("profile", [*PROFILES, wb.Profile("weibull", stats.weibull_min, c=(2, 6))])
@pytest.mark.parametrize("method", ["paper", "refined"])
def test_every_profile_s_features_describe_its_bells(profile, method):
    result = wb.decompose(wb.select(example(), trial="w03-1"), profile, method=method)
    found, time = wb.stroke_features(result), np.linspace(-3, 12, 60001)
    bells = result.profile.distribution.pdf(
        time, *(x[:, None] for x in result.profile.law(result.table))
    )
    mean = integrate.trapezoid(bells * time, time)
    sd = np.sqrt(integrate.trapezoid(bells * (time - mean[:, None]) ** 2, time))
    assert found["mode"].to_numpy() == pytest.approx(time[bells.argmax(axis=1)], abs=3e-4)
    assert found.time_delay.to_numpy() == pytest.approx(mean, abs=1e-3)
    assert found.response_time.to_numpy() == pytest.approx(sd, rel=0.02)
    like = stats.lognorm(found.sigma, found.t0, np.exp(found.mu))
    assert like.mean() == pytest.approx(found.time_delay.to_numpy())
    assert like.std() == pytest.approx(found.response_time.to_numpy())


def test_groups_find_that_the_forgeries_were_made_slower(strokes):
    for table in (wb.trial_features(strokes), wb.stroke_features(strokes)):
        tests = wb.compare_groups(table, "kind").set_index("term")
        assert not {"run", "stroke", "t0", "mode", "median", "time_delay", "rate"} & set(
            tests.index
        )
        interval = tests.loc["interval"]
        assert (interval.level_b, interval.test) == ("genuine", "paired")
        assert interval.estimate < 0
        assert interval.p_adjusted < 0.01


def test_a_trial_without_strokes_keeps_its_row_and_a_label_keeps_its_values():
    ds = with_still_trial().assign(mode=("trial", ["pen", "finger"]))
    result = wb.decompose(ds)
    table = wb.trial_features(result)
    assert table.strokes.tolist() == [0, len(result.table)]
    assert table.D.tolist() == pytest.approx([np.nan, result.table.D.mean()], nan_ok=True)
    assert table.mode_.tolist() == ["pen", "finger"]
    assert wb.stroke_features(result.select(trial="still")).empty


def test_a_dataset_is_refused():
    with pytest.raises(TypeError, match=r"result of wb\.decompose"):
        wb.trial_features(example())
