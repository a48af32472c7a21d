"""Quality on real recordings, judged where they are planar by an independent scorer."""

import pandas as pd
import pytest

import workbench as wb
from benchmarks.strokes import figures, load_scorer, reliability
from workbench.ktt.primitives.bells import PROFILES


@pytest.fixture(scope="module")
def signatures(recordings):
    return wb.read(recordings / "signatures" / "*.TXT")


def scored(recordings, found):
    scores = load_scorer(recordings).score(wb.to_frame(found.data), found.table)
    shared = scores.drop(columns="peaks")  # the scorer's peaks count noise
    own = found.quality.loc[shared.index, shared.columns]
    pd.testing.assert_frame_equal(own, shared, atol=0.01, check_dtype=False, check_names=False)
    return figures(scores)


def test_signatures(signatures):
    found = figures(wb.decompose(signatures).quality)
    assert found["SNR_t"] >= 47
    assert found["SNR_v"] >= 22.5
    assert found["strokes/peaks"] <= 1.3
    assert found["overlap"] <= 1.5
    assert found["over 15 dB"] >= 0.99


@pytest.mark.parametrize("method", ["refined", "paper"])
@pytest.mark.parametrize("curve", ["arc", "clothoid"])
@pytest.mark.parametrize("profile", [name for name in PROFILES if name != "minimum_jerk"])
def test_each_primitive(recordings, signatures, profile, curve, method):
    some = wb.select(signatures, trial=list(signatures.trial.values[::23]))
    found = scored(recordings, wb.decompose(some, profile, curve, method))
    assert found["SNR_t"] >= (38 if method == "refined" else 20)
    assert found["SNR_v"] >= (19 if method == "refined" else 12)


def test_genuine_signatures_repeat_and_ignore_the_clocks_scale(signatures):
    genuine = wb.select(signatures, signature=[1, 2, 3, 4, 5])
    features = wb.trial_features(wb.decompose(genuine))
    icc = reliability(features, ["strokes", "strokes_per_second"])
    assert icc.strokes >= 0.9
    assert icc.strokes_per_second >= 0.8
    some = wb.select(genuine, signature=1)
    for factor in (0.8, 1.25):
        counts = wb.decompose(some.assign(time=some.time * factor)).quality.strokes
        assert counts.equals(features.strokes[counts.index])


def test_children_with_dysgraphia_differ_in_mu_and_d(recordings):
    found = wb.decompose(wb.read(recordings / "children" / "samples.csv.gz"))
    names = ["strokes", "D", "peak_speed", "mu", "sigma", "response_time", "interval"]
    tests = wb.compare_groups(wb.trial_features(found), "group", names).set_index("term")
    assert (tests.p_adjusted[["mu", "D"]] < 0.05).all()
    assert (tests.estimate[["mu", "D"]] > 0).all()
    assert found.cautions == []


def test_gestures(recordings):
    found = scored(recordings, wb.decompose(wb.read(recordings / "gestures.csv")))
    assert found["SNR_t"] >= 38
    assert found["SNR_v"] >= 15.5
    assert found["strokes/peaks"] <= 1.4


def test_air_gestures_are_rebuilt_without_their_trackers_beat(recordings):
    """Every third step is half as long: that ripple is 12 dB below the velocity."""
    ds = wb.read(recordings / "air_gestures.csv")
    found = wb.decompose(wb.select(ds, trial=list(ds.trial.values[::3]))).quality
    assert found.snr_t.mean() >= 38
    assert found.strokes.sum() / found.seconds.sum() < 6


def test_hover_samples_are_scored_as_the_scorer_does(recordings):
    ink = wb.read(recordings / "formats" / "seconds.svc")
    assert scored(recordings, wb.decompose(ink))["SNR_v"] >= 20
