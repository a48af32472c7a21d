"""Real studies whose answer is known, and versions of them with nothing to find."""

import re

import numpy as np
import pytest

import workbench as wb
from tests.langevin import real
from tests.preferences import movers, recorded


@pytest.fixture(scope="module")
def rats(recordings):
    return real.rats(recordings)


def test_larvae_favour_food_once_it_is_there(recordings):
    after = wb.preference(recorded.larvae(recordings, "after"), "odour")
    assert after.comparisons.p.item() < 0.01
    assert "higher for food than for water" in after.findings[0]
    assert not any("avoided" in sentence for sentence in after.findings)

    before = wb.preference(recorded.larvae(recordings, "before"), "odour")
    assert before.comparisons.p.item() > 0.05
    assert before.table.p.min() > 0.05


def test_larvae_favour_the_half_that_has_the_food(recordings):
    after = movers.shape(
        recorded.larvae(recordings, "after"), half="POLYGON ((0 0, 40 0, 40 30, 0 30, 0 0))"
    )
    food, water = wb.preference(after, "odour").table.itertuples()
    assert [food.share, water.share] == pytest.approx([0.69, 0.41], abs=0.01)
    assert food.p < 0.01


def test_a_formula_opens_with_the_effect_that_it_finds(recordings):
    first = wb.preference(recorded.larvae(recordings), formula="odour * phase").findings[0]
    assert re.search(r"The time there is [\d.]+ times chance for food/after", first)


def test_the_trap_and_the_platform_are_favoured(recordings, rats):
    assert wb.preference(recorded.bead(recordings)).findings[0].startswith("The trap is favoured")
    assert wb.preference(rats).findings[0].startswith("The target is favoured")


def test_empty_water_and_random_layouts_are_not_claimed(rats):
    rng = np.random.default_rng(0)
    places = real.empty_places(rats, 500)
    fixed = [movers.point(rats, *place) for place in places[:4]]
    # Where a rat starts depends on the trial's number, which must not pass for a preference.
    number = (rats.trial_number.values - 1) % 4
    moved = [movers.points_by_trial(rats, rng.choice(places, 4)[number]) for _ in range(6)]
    assert sum(wb.preference(ds).table.p.item() < 0.05 for ds in fixed + moved) <= 1
