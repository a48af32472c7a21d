"""Strokes describe the mover, whatever the device, and say how well they are known."""

from time import sleep

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from benchmarks.strokes import (
    change,
    halved,
    held_out,
    reaches,
    shrunk,
    simulated_words,
    slow_words,
)
from workbench.ktt import pieces
from workbench.ktt.refined.fit import TrialFit
from workbench.ktt.table.rebuild import rebuild

WORDS, TRUTH = simulated_words(1)
WORD = wb.to_frame(WORDS).drop(columns="run")


@pytest.mark.parametrize("jitter", [0, 0.002])
@pytest.mark.parametrize("size", [25, 50, 400])
def test_the_grid_and_the_clock_buy_no_strokes(size, jitter):
    assert wb.decompose(slow_words(4, size, jitter)).quality.strokes.tolist() == [4] * 4


@pytest.mark.parametrize("device", [125, 80, 60])
def test_a_devices_beat_against_its_logger_buys_no_strokes(device):
    slow = TRUTH[:4].assign(t0=3 * TRUTH.t0, mu=TRUTH.mu + np.log(3))
    time = np.arange(330) / 100
    x, y = rebuild(slow, np.floor(time * device + 0.3) / device).T
    found = wb.decompose(wb.from_frame(pd.DataFrame({"time": time, "x": x, "y": y})))
    assert wb.trial_features(found).strokes.item() == 4


def test_no_pressure_is_a_pen_lift_unless_there_never_is_any():
    down = ~WORD.time.between(0.8, 1.2)
    pressed = wb.from_frame(WORD.assign(pressure=down * (1 + WORD.time)))
    found, expected = (
        wb.decompose(pressed),
        wb.decompose(wb.from_frame(WORD.assign(contact=down * 1))),
    )
    pd.testing.assert_frame_equal(found.quality, expected.quality)
    each = wb.stroke_features(wb.decompose(pressed, hover=True)).query("mark == ''")
    assert each.in_air.tolist() == each["median"].between(0.8, 1.2).tolist()
    np.testing.assert_allclose(each.pressure, (1 + each["median"]) * ~each.in_air, atol=0.02)
    assert len(wb.decompose(wb.from_frame(WORD.assign(pressure=0.0))).table) == 12


@pytest.mark.parametrize("method", ["refined", "paper"])
@pytest.mark.parametrize("samples", [2, 4])
def test_a_dash_is_rebuilt_and_not_counted(samples, method):
    dash = pd.DataFrame({"time": 3 + np.arange(samples) / 100, "x": np.linspace(0, 0.3, samples)})
    ds = wb.from_frame(pd.concat([WORD.assign(run=0), dash.assign(trial="word0", y=0, run=1)]))
    found = wb.decompose(ds, method=method)
    assert found.rows("word0", 1)["mark"].tolist() == ["partial"]
    np.testing.assert_allclose(found.reconstruct().position[-samples:, 0], dash.x, atol=0.05)
    assert found.quality.status.item() == "ok"


def test_marked_strokes_stay_out_of_the_trials_features():
    flick = TRUTH[5:6].assign(t0=0.85, mu=np.log(0.03), sigma=0.2, D=0.3)
    time = np.arange(round(500 * (TRUTH.t0[11] + np.exp(TRUTH.mu[11])))) / 500  # cuts the last
    x, y = rebuild(pd.concat([TRUTH, flick]), time).T
    found = wb.decompose(wb.from_frame(pd.DataFrame({"time": time, "x": x, "y": y})))
    each, trial = wb.stroke_features(found), wb.trial_features(found).iloc[0]
    assert each["mark"].iloc[-1] == "partial"
    assert each.query("mark == 'brief'")["median"].tolist() == pytest.approx([0.88], abs=0.005)
    kept = each.query("mark == ''")
    assert (trial.strokes, trial.marked) == (len(kept), len(each) - len(kept))
    assert [trial.mu, trial.D_sd] == pytest.approx([kept.mu.mean(), kept.D.std()])
    assert trial.strokes_per_second == pytest.approx(len(kept) / time[-1])


def test_a_shape_that_its_range_holds_is_marked():
    narrow = wb.Profile("narrow", stats.lognorm, s=(0.05, 0.15))
    assert (
        wb.decompose(simulated_words(1, noise=1e-4)[0], narrow, strokes=12).table["mark"] == "bound"
    ).mean() > 0.25


def test_intervals_cover_the_truth():
    ds, truth = simulated_words(25, seed=9)
    found = wb.decompose(ds, strokes=12).table
    assert found.sigma.corr(truth.sigma) >= 0.75
    for name in ("t0", "mu", "sigma", "D"):
        z = (found[name] - truth[name]) / found[f"{name}_se"]
        assert (z.abs() < 1.96).mean() >= 0.85
        assert z.abs().median() > 0.3


@pytest.mark.parametrize("parts", [1, 2])
def test_reaches_get_their_true_count(parts):
    found = wb.decompose(reaches(30, parts), "minimum_jerk", "line")
    assert (found.quality.strokes == parts).mean() >= 0.9
    assert found.table.theta_s.equals(found.table.theta_e)
    assert found.table.groupby("trial").t0.min().median() == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize("noise", [0.1, 0.5, 2])
def test_noise_makes_no_peaks(noise):
    assert (wb.decompose(reaches(20, 1, noise), method="paper").quality.peaks == 1).mean() >= 0.9


@pytest.mark.parametrize("method", ["refined", "paper"])
@pytest.mark.parametrize("number", [1, 5, 20])
def test_a_fixed_number_of_strokes(number, method):
    assert len(wb.decompose(WORDS, method=method, strokes=number).table) == number


def test_a_profile_with_fixed_shapes_is_minimum_jerk():
    ds, own = reaches(3, 1), wb.Profile("own", stats.beta, a=3, b=3)
    a, b = (wb.decompose(ds, each, "line").table for each in (own, "minimum_jerk"))
    np.testing.assert_allclose(a.t0 + a.scale, b.te)
    assert set(wb.decompose(ds, wb.Profile("half", stats.beta, a=3, b=(2, 5))).table.a) == {3}


def test_a_long_run_in_pieces_has_no_seams(monkeypatch):
    ds, truth = simulated_words(1, strokes=300)
    monkeypatch.setattr(pieces, "PIECE", 1000)
    monkeypatch.setattr(pieces, "OVERLAP", 200)
    found = wb.decompose(ds)
    assert found.table.stroke.tolist() == list(range(300))
    assert np.abs(found.reconstruct().position - ds.position).max() < 0.03
    assert (found.table.D / truth.D - 1).abs().median() < 0.02
    np.testing.assert_array_equal(found.table.x_start[1:], found.table.x_end[:-1])


def test_ctrl_c_ends_the_fits_that_are_under_way(monkeypatch):
    ds, apply, sweeps = simulated_words(1, strokes=300)[0], TrialFit.apply, []

    def slow(fit, *move):
        if fit.tracks[0].time[0] == 0:
            raise KeyboardInterrupt
        sleep(0.2)
        sweeps.append(fit)
        return apply(fit, *move)

    monkeypatch.setattr(pieces, "PIECE", 1000)
    monkeypatch.setattr(TrialFit, "apply", slow)
    with pytest.raises(KeyboardInterrupt):
        wb.decompose(ds)
    assert all(sweeps.count(fit) < 4 for fit in sweeps)


def test_real_signatures_at_half_the_rate_and_a_fifth_of_the_size(recordings):
    ink = held_out(wb.read(recordings / "signatures" / "*.TXT"))
    for other in (halved(ink), shrunk(ink)):
        found = change(ink, other)
        assert abs(found["change, %"]) < 10
        assert abs(found["mu"]) < 0.1


def test_real_cursors_raw_and_at_50_hz(recordings):
    mouse = wb.read(recordings / "mouse" / "samples.csv.gz")
    mouse = wb.select(mouse, trial=list(mouse.trial.values[570::6]))
    assert abs(change(mouse, wb.resample(mouse, 50))["change, %"]) < 25
