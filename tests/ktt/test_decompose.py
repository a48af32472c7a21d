import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

import workbench as wb
from benchmarks.strokes import GENTLE, recovery, simulated_words
from workbench.ktt.geometry import points
from workbench.ktt.primitives.bells import PROFILES
from workbench.ktt.refined import fit as refined
from workbench.ktt.settings import FitSettings
from workbench.ktt.table.rebuild import rebuild
from workbench.trajectories.parts import Parts

both_methods = pytest.mark.parametrize("method", ["refined", "paper"])
WORDS, TRUTH = simulated_words(4)
WORD = wb.to_frame(wb.select(WORDS, trial="word0"))


def decomposed(frame, **options):
    return wb.decompose(wb.from_frame(frame), **options)


def drawn(time, path):
    return pd.DataFrame({"time": time, "x": np.real(path), "y": np.imag(path)})


def in_space(frame):
    """The word bent out of its plane."""
    return frame.assign(z=np.sin(frame.x) + 0.3 * frame.y)


@pytest.mark.parametrize(
    ("rate", "noise", "error"),
    [(100, 0.002, 0.02), (100, 0, 0.005), (100, 0.01, 0.06), (50, 0.002, 0.02), (500, 0.002, 0.02)],
)
def test_the_true_strokes_are_found(rate, noise, error):
    ds, truth = simulated_words(20, rate=rate, noise=noise, seed=5)
    right, found_error = recovery(wb.decompose(ds), truth)
    assert right >= 0.8
    assert found_error < error


def test_strokes_are_told_apart_at_gentle_corners():
    ds, truth = simulated_words(40, seed=5, corners=GENTLE)
    right, error = recovery(wb.decompose(ds), truth)
    assert right >= 0.9
    assert error < 0.02


def test_noise_at_the_far_end_of_a_rest_gets_no_stroke():
    rng, time = np.random.default_rng(0), np.arange(-300, 500) / 100
    path = rebuild(TRUTH[TRUTH.trial == "word0"], time)
    noisy = [(path + rng.normal(0, 0.002, path.shape)) @ [1, 1j] for _ in range(30)]
    frame = pd.concat(drawn(time, each).assign(trial=k) for k, each in enumerate(noisy))
    assert (decomposed(frame).quality.strokes == 12).all()


def test_a_stroke_hidden_under_its_neighbour_is_found():
    two = TRUTH.iloc[:2].assign(t0=[0, 0.11], mu=-1.6, sigma=0.25, D=[1, 0.6])
    time = np.arange(70) / 100
    path = rebuild(two.assign(theta_s=[0, 0.6], theta_e=[0.3, 0.9]), time)
    path += np.random.default_rng(0).normal(0, 0.0005, path.shape)
    found = decomposed(drawn(time, path @ [1, 1j]))
    assert found.quality[["peaks", "strokes"]].values.tolist() == [[1, 2]]
    np.testing.assert_allclose(found.table.D, [1, 0.6], atol=0.15)


def test_strokes_in_3d_find_their_planes():
    normals = Rotation.random(12, rng=1).apply([0, 0, 1])
    truth = TRUTH.iloc[:12].assign(
        z_start=0.0, nx=normals[:, 0], ny=normals[:, 1], nz=normals[:, 2]
    )
    truth = truth.assign(theta_e=truth.theta_s + 2, t0=truth.t0 + 0.05 * truth.stroke)
    time = np.arange(300) / 100
    frame = pd.DataFrame(rebuild(truth, time), columns=list("xyz")).assign(time=time)
    table = decomposed(frame, curve="arc").table
    np.testing.assert_allclose(table.D, truth.D, rtol=0.03)
    assert np.abs((table[["nx", "ny", "nz"]] * normals).sum(axis=1)).min() > 0.999


@both_methods
@pytest.mark.parametrize("curve", ["arc", "clothoid"])
@pytest.mark.parametrize("profile", PROFILES)
def test_every_primitive_can_have_a_stroke_for_each_peak(profile, curve, method):
    found = wb.decompose(WORDS, profile, curve, method, strokes="peaks")
    assert found.quality.strokes.equals(found.quality.peaks)
    assert found.quality.snr_t.mean() > (35 if method == "refined" else 20)
    assert (found.table.bend != 0).any() == (curve == "clothoid")


@both_methods
def test_a_users_own_profile_and_curve(method):
    profile = wb.Profile("weibull", stats.weibull_min, c=(2, 6))
    curve = wb.Curve("wave", lambda u: np.sin(2 * np.pi * u))
    found = wb.decompose(WORDS, profile, curve, method)
    assert found.quality.snr_t.mean() > (40 if method == "refined" else 20)
    assert {"c", "loc", "scale", "curve"} < set(found.table)
    packed = found.to_dataset()
    again = wb.Decomposition.from_dataset(packed, profile=profile, curve=curve)
    assert again.reconstruct().identical(found.reconstruct())
    with pytest.raises(ValueError, match="no profile 'weibull'"):
        wb.Decomposition.from_dataset(packed)
    with pytest.raises(ValueError, match="no curve 'wave'"):
        wb.Decomposition.from_table(WORDS, found.table, profile=profile)
    assert pickle.loads(pickle.dumps(FitSettings(profile, curve, method))).curve.bends


def test_a_target_snr_is_reached_or_reported():
    clean, _ = simulated_words(3, noise=0)
    low, high = (wb.decompose(clean, "gaussian", target_snr=db).quality for db in (22, 32))
    assert low.snr_v.between(22, 28).all() and high.snr_v.between(32, 38).all()
    assert (high.strokes > low.strokes).all()
    assert decomposed(WORD, target_snr=70).quality.status.item() == "70 dB was not reached"


@both_methods
@pytest.mark.parametrize("dim", [2, 3])
def test_moving_turning_and_rescaling_moves_the_strokes_along(dim, method):
    frame, axes = (WORD if dim == 2 else in_space(WORD)), list("xyz")[:dim]
    turn = Rotation.from_rotvec([0, 0, 2] if dim == 2 else [1, -2, 0.5]).as_matrix()[:dim, :dim]

    def move(at):
        return 37.5 * at @ turn.T + 1e4

    moved = frame.assign(**dict(zip(axes, move(frame[axes].to_numpy()).T, strict=True)))
    a, b = decomposed(frame, method=method), decomposed(moved, method=method)
    pd.testing.assert_frame_equal(a.quality, b.quality, atol=1e-4)
    np.testing.assert_allclose(points(b.table, "end"), move(points(a.table, "end")), atol=1e-3)


@pytest.mark.parametrize("factor", [1e-3, 1e4])
def test_the_tempo_does_not_matter(factor):
    usual, other = decomposed(WORD), decomposed(WORD.assign(time=WORD.time * factor))
    np.testing.assert_allclose(other.table.D, usual.table.D, rtol=1e-6)
    np.testing.assert_allclose(other.table.t0 / factor, usual.table.t0, atol=1e-6)
    paper = decomposed(WORD.assign(time=WORD.time * factor), method="paper")
    assert paper.quality.snr_t.item() > 20


def as_they_come():
    rng, held = np.random.default_rng(0), WORD.loc[WORD.index.repeat(3)]
    rest = WORD.iloc[[-1] * 3000].assign(time=WORD.time.max() + np.arange(1, 3001) / 100)
    rest[["x", "y"]] += rng.normal(0, 0.002, (3000, 2))
    return {
        "uneven steps": WORD.sample(frac=0.85, random_state=1).sort_index(),
        "repeated times": held,
        "whole pixels": WORD.assign(x=(WORD.x * 100).round(), y=(WORD.y * 100).round()),
        "a long pause": pd.concat([WORD, rest]),
        "landing in motion": WORD.iloc[24:],
        "a constant z": WORD.assign(z=3.0),
    }


@pytest.mark.parametrize("case", as_they_come())
def test_recordings_as_they_come(case):
    scores = decomposed(as_they_come()[case]).quality.iloc[0]
    assert 11 <= scores.strokes <= 14
    assert scores.snr_t > 35
    assert scores.status == "ok"


def test_a_long_gap_in_the_clock_does_not_spoil_the_strokes():
    found = decomposed(WORD.assign(time=WORD.time + 30 * (WORD.index > 90)))
    assert found.quality.snr_v.item() > 22
    assert found.quality.overlap.item() < 1.5
    np.testing.assert_allclose(found.table.D[-7:], TRUTH.D[5:12], rtol=0.05)


def test_writing_beside_a_long_slow_drift_is_not_taken_for_a_glitch():
    time, end = np.arange(1, 3001) / 100, WORD.iloc[-1]
    drift = drawn(end.time + time, complex(end.x, end.y) + 0.01 * (np.exp(1j * time) - 1))
    scores = decomposed(pd.concat([WORD[list(drift)], drift])).quality.iloc[0]
    assert scores.snr_v > 22
    assert scores.overlap < 1.5
    assert scores.strokes < 25


def test_a_worker_process_keeps_its_own_built_in_profiles():
    assert all(pickle.loads(pickle.dumps(each)) is each for each in PROFILES.values())


def test_held_samples_give_the_same_strokes():
    held = WORD.loc[WORD.index.repeat(3)].assign(time=np.arange(3 * len(WORD)) / 300)
    right, error = recovery(decomposed(held), TRUTH[TRUTH.trial == "word0"])
    assert right == 1
    assert error < 0.03


def test_a_glitch_does_not_cost_the_other_strokes():
    found = decomposed(WORD.assign(x=WORD.x + 50 * (WORD.index == 150)))
    error = found.reconstruct().position.values[:100] - WORD[["x", "y"]].to_numpy()[:100]
    assert np.abs(error).max() < 0.03


def test_noise_on_a_line_is_not_chased():
    time = np.arange(300) / 100
    x = np.sin(4 * time) + np.random.default_rng(0).normal(0, 0.005, 300)
    assert decomposed(drawn(time, x)).quality.strokes.item() < 9


def test_a_long_line_at_constant_speed():
    time = np.arange(1000) / 100
    assert decomposed(drawn(time, time * (2 + 1j))).quality.snr_t.item() > 35


def test_a_spiral_with_one_speed_peak():
    time = np.arange(600) / 100
    scores = decomposed(drawn(time, time * np.exp(2j * np.pi * time))).quality.iloc[0]
    assert scores.peaks == 1
    assert scores.snr_v > 25


@both_methods
def test_bad_runs_are_reported_and_stop_nothing(method):
    end, time = WORD.time.max(), np.arange(20) / 100
    extra = [
        drawn(end + 1 + time[:1], [1]).assign(run=1),
        drawn(end + 2 + time, 1j).assign(run=2),
        drawn(end + 3 + time + 1e6 * (time > 0.1), time).assign(run=3),
    ]
    frames = [WORD, *(frame.assign(trial="word0") for frame in extra)]
    frames += [
        drawn(time, 0).assign(trial="still", run=0),
        drawn([0], 0).assign(trial="dot", run=0),
    ]
    found = decomposed(pd.concat(frames), method=method)
    assert found.quality.status.to_dict() == {
        "word0": "run 1: too short; run 3: too uneven in time; run 2: no movement",
        "still": "run 0: no movement",
        "dot": "run 0: too short",
    }
    assert found.quality.snr_t.notna().tolist() == [True, False, False]
    assert set(found.table.run) == {0}
    assert "3 trials could not be decomposed well, or in full" in repr(found)
    assert np.isfinite(found.reconstruct().position).all()


def test_a_failing_fit_costs_only_its_own_run(monkeypatch):
    expected, prepare = wb.decompose(WORDS), refined.prepare

    def fragile(tracks):
        if np.allclose(tracks[0].path[0], WORD[["x", "y"]].iloc[0]):
            raise FloatingPointError
        return prepare(tracks)

    monkeypatch.setattr(refined, "prepare", fragile)
    found = wb.decompose(WORDS)
    assert found.quality.status["word0"] == "run 0: could not be fitted"
    pd.testing.assert_frame_equal(found.quality.iloc[1:], expected.quality.iloc[1:])


@both_methods
@pytest.mark.parametrize("frame", [WORD.assign(x=1, y=2), WORD.assign(contact=0), WORD.iloc[:1]])
def test_nothing_to_decompose_gives_an_empty_table(frame, method):
    found = decomposed(frame, method=method)
    assert found.table.empty
    assert "0 strokes in 1 trial." in repr(found)
    assert found.reconstruct().sizes["sample"] == len(frame)


def test_hover_is_left_out_unless_asked_for():
    frame = WORD.drop(columns="run").assign(contact=~WORD.time.between(0.8, 1.2) * 1)
    ink, everything = decomposed(frame), decomposed(frame, hover=True)
    assert (ink.table.run.nunique(), everything.table.run.nunique()) == (2, 3)
    assert np.array_equal(np.isnan(ink.reconstruct().position[:, 0]), frame.contact == 0)
    assert np.isfinite(everything.reconstruct().position).all()


def test_a_run_number_that_returns_is_one_run():
    found = decomposed(WORD.assign(run=WORD.time.between(0.8, 1.2) * 1))
    assert not found.table.duplicated(["run", "stroke"]).any()


@both_methods
def test_results_do_not_depend_on_workers_or_parts(method):
    ds, _ = simulated_words(24)
    with ThreadPoolExecutor(1) as pool:
        alone = wb.decompose(ds, method=method, executor=pool)
    pd.testing.assert_frame_equal(
        wb.decompose(ds, method=method).table, alone.table, rtol=0, atol=0
    )
    parts = Parts(
        tuple(partial(wb.select, ds, trial=list(t)) for t in np.split(ds.trial.values, 3))
    )
    apart = wb.decompose(parts, method=method)
    pd.testing.assert_frame_equal(apart.table, alone.table)
    assert apart.labels.index.equals(alone.quality.index)
    with pytest.raises(ValueError, match="read in parts"):
        apart.reconstruct()
    with pytest.raises(ValueError, match="both have a trial 'word0'"):
        wb.decompose(Parts(parts.loaders[:1] * 2), method=method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "method must be"),
        ({"strokes": 0}, "strokes must be"),
        ({"target_snr": "high"}, "number of dB"),
        ({"target_snr": 20, "method": "paper"}, "cannot go with"),
    ],
)
def test_wrong_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        wb.decompose(WORDS, **options)


def test_one_axis_is_refused():
    with pytest.raises(ValueError, match="need x and y"):
        decomposed(WORD.drop(columns="y"))
