"""Strokes describe the mover, whatever the device, and say how well they are known."""

from dataclasses import replace
from time import sleep

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from benchmarks.strokes import (
    OTHER_DEVICES,
    change,
    halved,
    harmonised_change,
    held_out,
    reaches,
    shrunk,
    side_by_side,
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
def test_a_dash_is_rebuilt_and_marked(samples, method):
    dash = pd.DataFrame({"time": 3 + np.arange(samples) / 100, "x": np.linspace(0, 0.3, samples)})
    ds = wb.from_frame(pd.concat([WORD.assign(run=0), dash.assign(trial="word0", y=0, run=1)]))
    found = wb.decompose(ds, method=method)
    assert found.rows("word0", 1)["mark"].tolist() == ["partial"]
    np.testing.assert_allclose(found.reconstruct().position[-samples:, 0], dash.x, atol=0.05)
    assert found.quality.status.item() == "ok"


def test_marked_strokes_count_in_the_trials_features():
    flick = TRUTH[5:6].assign(t0=0.85, mu=np.log(0.03), sigma=0.2, D=0.3)
    time = np.arange(round(500 * (TRUTH.t0[11] + np.exp(TRUTH.mu[11])))) / 500  # cuts the last
    x, y = rebuild(pd.concat([TRUTH, flick]), time).T
    found = wb.decompose(wb.from_frame(pd.DataFrame({"time": time, "x": x, "y": y})))
    each, trial = wb.stroke_features(found), wb.trial_features(found).iloc[0]
    assert each["mark"].iloc[-1] == "partial"
    assert each.query("mark == 'brief'")["median"].tolist() == pytest.approx([0.88], abs=0.005)
    assert (trial.strokes, trial.marked) == (len(each), each["mark"].ne("").sum())
    assert [trial.mu, trial.D_sd] == pytest.approx([each.mu.mean(), each.D.std()])
    assert trial.strokes_per_second == pytest.approx(len(each) / time[-1])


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


def test_real_signatures_at_a_fifth_of_the_size(recordings):
    ink = held_out(wb.read(recordings / "signatures" / "U*S[12].TXT"))
    found = change(ink, shrunk(ink))
    assert abs(found["change, %"]) < 10
    assert abs(found["mu"]) < 0.1


@pytest.mark.parametrize("device", OTHER_DEVICES.values())
def test_harmonised_signatures_give_one_answer_on_two_devices(recordings, device):
    ink = held_out(wb.read(recordings / "signatures" / "U*S[123].TXT"))
    found = harmonised_change(ink, device(ink))
    assert abs(found["change, %"]) < 5
    assert abs(found["mu"]) < 0.05


def test_a_mixture_of_rates_points_to_harmonise():
    mixed = side_by_side(WORDS, halved(WORDS))
    found = wb.decompose(mixed)
    with pytest.warns(UserWarning, match=r"from 50 Hz to 100 Hz.*wb\.harmonise"):
        wb.trial_features(found)
    assert "wb.harmonise" in repr(found)
    alike = wb.decompose(wb.harmonise(mixed))
    assert alike.quality.rate.tolist() == pytest.approx([50, 50])
    assert alike.cautions == []


def test_harmonise_keeps_slow_movement_and_halves_it_at_the_bandwidth():
    time = np.arange(2000) / 200
    waves = pd.DataFrame(
        {"time": time, "x": np.sin(2 * np.pi * time), "y": np.sin(12 * np.pi * time)}
    )
    fast = wb.from_frame(waves.assign(trial="a"))
    alike = wb.to_frame(wb.harmonise(side_by_side(fast, halved(fast)), bandwidth=6))
    sizes = alike.query("1 <= time < 9").groupby("trial")[["x", "y"]].std() * np.sqrt(2)
    np.testing.assert_allclose(sizes, [[1, 0.5]] * 2, atol=0.01)
    with pytest.raises(ValueError, match="Trial a-copy was recorded at 100 Hz"):
        wb.harmonise(side_by_side(fast, halved(fast)), bandwidth=50)


def test_a_jump_in_the_air_starts_a_run_and_lifts_no_score():
    hovering = WORD.assign(contact=1 - WORD.time.between(0.5, 1.5))
    steady = wb.decompose(wb.from_frame(hovering), hover=True)
    jumping = hovering.assign(x=WORD.x + 30 * (WORD.time > 1))
    found = wb.decompose(wb.from_frame(jumping), hover=True)
    assert (steady.table.run.max(), found.table.run.max()) == (2, 3)
    assert found.table.D.max() < 3
    assert found.quality.snr_v.item() == pytest.approx(steady.quality.snr_v.item(), abs=1)
    again = wb.Decomposition.from_table(wb.from_frame(jumping), found.table, hover=True)
    pd.testing.assert_frame_equal(again.quality, found.quality)


def test_a_tablet_that_freezes_while_the_pen_is_away_buys_no_huge_strokes():
    away = WORD.time.between(0.7, 1.2)
    frame = WORD.assign(contact=1 - WORD.time.between(0.5, 1.5), x=WORD.x + 30 * (WORD.time > 1.2))
    frame[["x", "y"]] = frame[["x", "y"]].mask(away).ffill()
    found = wb.decompose(wb.from_frame(frame), hover=True)
    assert found.quality.overlap.item() < 1.5
    assert found.quality.status.item() == "ok"


def test_a_poor_fit_says_so():
    good = wb.decompose(WORDS)
    too_few = wb.decompose(WORDS, strokes=2)
    there = TRUTH[:1].assign(D=20.0)
    back = there.assign(theta_s=there.theta_s + np.pi, theta_e=there.theta_e + np.pi)
    padded = pd.concat([TRUTH, there, back]).drop(columns="stroke").reset_index(drop=True)
    cancelling = wb.Decomposition.from_table(WORDS, padded)
    assert (good.quality.status.item(), good.cautions) == ("ok", [])
    assert too_few.quality.status.item() == "poor fit: an SNR is under 10 dB"
    assert cancelling.quality.status.item() == "poor fit: its strokes cancel each other"
    assert all("poor in 1 of 1 trial" in repr(each) for each in (too_few, cancelling))


@pytest.mark.parametrize(
    ("edit", "arguments", "touched"),
    [
        ("move_target", {"point": 4, "to": [1, 1]}, [3, 4]),
        ("retime", {"stroke": 5, "width": 0.06}, [5]),
        ("add_stroke", {"time": 0}, [0, 1]),
        ("remove_stroke", {"stroke": 11}, [10]),
    ],
)
def test_an_edit_changes_only_the_marks_of_the_strokes_that_it_touches(edit, arguments, touched):
    found = wb.decompose(WORDS)
    all_marked = replace(found, table=found.table.assign(mark="bound"))
    marks = getattr(all_marked, edit)("word0", 0, **arguments).table["mark"]
    assert marks.index[marks != "bound"].tolist() == touched


def test_real_cursors_raw_and_at_50_hz(recordings):
    mouse = wb.read(recordings / "mouse" / "samples.csv.gz")
    mouse = wb.select(mouse, trial=list(mouse.trial.values[570::6]))
    assert abs(change(mouse, wb.resample(mouse, 50))["change, %"]) < 25
