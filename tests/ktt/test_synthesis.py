import numpy as np
import pandas as pd
import pytest
import xarray as xr

import workbench as wb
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
        assert 0.01 < np.abs(wb.synthesize(result, 1).position.values - same).max() < 15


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


def test_variants_are_seeded_and_say_what_they_are(strokes, tmp_path):
    two, three = wb.synthesize(strokes, 2, seed=4), wb.synthesize(strokes, 3, seed=4)
    xr.testing.assert_equal(wb.select(three, variant=[1, 2]), two)
    assert not two.position.equals(wb.synthesize(strokes, 2, seed=5).position)
    wb.write(two, tmp_path / "variants.csv")
    labels = wb.trial_labels(wb.read(tmp_path / "variants.csv"))
    assert set(labels.origin) == {"simulated"}
    assert labels.source_trial.tolist() == ["w02-1", "w02-2", "w02-3"] * 2
    assert labels.kind.tolist() == ["genuine", "genuine", "forged"] * 2


def test_recorded_channels_go_and_labels_stay():
    ds = wb.select(example(), trial="w01-1")
    ds = ds.assign(pressure=ds.time * 2, origin=("trial", ["Spain"]))
    variants = wb.synthesize(wb.decompose(ds), 1)
    assert "pressure" not in variants
    assert (variants.origin.item(), variants.origin_.item()) == ("simulated", "Spain")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n": 0}, "1 or more"), ({"n": 10**6}, "the limit is"), ({"angle": 5}, "angle is an SD")],
)
def test_mistakes(strokes, options, message):
    with pytest.raises(ValueError, match=message):
        wb.synthesize(strokes, **options)
