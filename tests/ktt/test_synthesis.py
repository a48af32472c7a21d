from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import workbench as wb
from benchmarks.strokes import held_out, spreads
from tests.ktt.ink import example, in_the_air, with_still_trial
from workbench.ktt.primitives.bells import PROFILES

NONE = {"length": 0, "angle": 0, "timing": 0, "width": 0}


@pytest.fixture(scope="module")
def strokes():
    return wb.decompose(wb.select(example(), participant="w02"))


@pytest.mark.parametrize("profile", PROFILES)
def test_without_perturbation_a_variant_is_the_reconstruction(profile):
    for ds in (with_still_trial(), in_the_air()):
        result = wb.decompose(ds, profile)
        same = wb.synthesize(result, 1, **NONE).position.values
        np.testing.assert_allclose(same, result.reconstruct().position.values, atol=1e-8)
        varied = wb.synthesize(result, 1, length=0.05).position.values
        assert 0.01 < np.abs(varied - same).max() < 15
        assert np.isfinite(wb.synthesize(result, 1).position).all()


def test_each_spread_is_the_sd_that_it_names():
    time = np.arange(1500) / 1000
    line = wb.from_frame(pd.DataFrame({"trial": "a", "time": time, "x": time, "y": 0}))
    stroke = {"trial": "a", "profile": "gaussian", "t0": 0, "mu": 0.7, "sigma": 0.08, "D": 2.0}
    table = pd.DataFrame([stroke | {"theta_s": 0, "theta_e": 0}])
    one = wb.Decomposition.from_table(line, table)
    variants = wb.synthesize(one, 300, length=0.1, angle=0.04, timing=0.5, width=0.2)
    steps = np.diff((variants.position.values @ [1, 1j]).reshape(300, -1))
    length = np.abs(steps).sum(axis=1)
    shares = np.abs(steps) / length[:, None]
    centre = shares @ time[1:]
    width = np.sqrt(shares @ time[1:] ** 2 - centre**2)
    found = [np.log(length), np.angle(steps.sum(axis=1)), centre, np.log(width)]
    assert np.std(found, axis=1) == pytest.approx([0.1, 0.04 / 2**0.5, 0.04, 0.2], rel=0.15)


def test_each_writers_spread_of_duration_and_size_is_learned():
    one, rng, frames = (
        wb.to_frame(wb.select(example(), trial="w01-1")),
        np.random.default_rng(0),
        [],
    )
    for (writer, sd), k in product({"steady": 0.02, "erratic": 0.2}.items(), range(12)):
        slower, larger = np.exp(rng.normal(0, sd, 2))
        changed = {"time": one.time * slower, "x": one.x * larger, "y": one.y * larger}
        frames.append(one.assign(**changed, trial=f"{writer}{k}", participant=writer, take=k))
    real = wb.from_frame(pd.concat(frames))
    variants = wb.synthesize(wb.decompose(real), 8)
    for writer in ("steady", "erratic"):
        own = spreads(wb.select(real, participant=writer), "participant")
        made = spreads(wb.select(variants, participant=writer), "source_trial")
        assert made[:2].tolist() == pytest.approx(own[:2].tolist(), rel=0.3, abs=0.015)


def test_variants_of_real_signatures_lie_as_far_apart_as_repetitions(recordings):
    genuine = held_out(wb.read(recordings / "signatures" / "U*S?.TXT"))
    variants = wb.synthesize(wb.decompose(genuine), 4)
    ratio = spreads(variants, "source_trial") / spreads(genuine, "participant")
    assert ratio.between(0.7, 1.3).all()


def test_variants_are_seeded_and_say_what_they_are(strokes, tmp_path):
    two, three = wb.synthesize(strokes, 2, seed=4), wb.synthesize(strokes, 3, seed=4)
    xr.testing.assert_equal(wb.select(three, variant=[1, 2]), two)
    assert not two.position.equals(wb.synthesize(strokes, 2, seed=5).position)
    wb.write(two, tmp_path / "variants.csv")
    labels = wb.trial_labels(wb.read(tmp_path / "variants.csv"))
    assert set(labels.origin) == {"simulated"}
    assert labels.source_trial.tolist() == ["w02-1", "w02-2", "w02-3"] * 2
    assert labels.kind.tolist() == ["genuine", "genuine", "forged"] * 2


def test_pressure_and_labels_stay():
    ds = wb.select(example(), trial="w01-1")
    ds = ds.assign(pressure=ds.time + 1, azimuth=ds.time, origin=("trial", ["Spain"]))
    variants = wb.synthesize(wb.decompose(ds), 1)
    assert "azimuth" not in variants
    stretch = variants.time.max() / ds.time.max()
    np.testing.assert_allclose(variants.pressure, variants.time / stretch + 1, atol=0.02)
    assert np.median(np.diff(variants.time)) == pytest.approx(np.median(np.diff(ds.time)))
    assert (variants.origin.item(), variants.origin_.item()) == ("simulated", "Spain")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "1 or more"),
        ({"n": 10**6}, "the limit is"),
        ({"angle": 5}, "angle is an SD"),
        ({"speed": 0}, "An SD must"),
    ],
)
def test_mistakes(strokes, options, message):
    with pytest.raises(ValueError, match=message):
        wb.synthesize(strokes, **options)
