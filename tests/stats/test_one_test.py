"""Equal designs give equal tests in every function, with the levels in their own order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import workbench as wb
from tests.trajectories.paths import study
from workbench.stats import describe_difference, ordered_levels

TEST = ["estimate", "se", "df", "p", "ci_low", "ci_high"]


def two_phases(seed, both, only_pre, only_post):
    """People with 1 to 3 trials in each of their phases, who vary more after than before."""
    rng = np.random.default_rng(seed)
    phases = [("pre", "post")] * both + [("pre",)] * only_pre + [("post",)] * only_post
    rows = [
        (f"p{person}", phase, rng.normal(person % 3, 3 if phase == "post" else 1))
        for person, had in enumerate(phases)
        for phase in had
        for _ in range(rng.integers(1, 4))
    ]
    table = pd.DataFrame(rows, columns=["participant", "phase", "y"])
    return table.assign(phase=pd.Categorical(table.phase, ["pre", "post"], ordered=True))


@pytest.mark.parametrize(
    "design", [(10, 0, 0), (0, 15, 5), (0, 2, 2), (5, 15, 0), (4, 4, 9), (2, 6, 7), (3, 4, 4)]
)
def test_effects_and_compare_groups_are_one_test(design):
    table = two_phases(0, *design)
    pair = wb.compare_groups(table, "phase").iloc[0]
    effect = wb.effects(table, "phase").iloc[0]
    assert_allclose(effect[TEST].astype(float), pair[TEST].astype(float))
    assert (effect.level_a, effect.level_b) == (pair.level_a, pair.level_b) == ("pre", "post")
    assert describe_difference("y", effect) == describe_difference("y", pair, "phase")


@pytest.mark.parametrize("people", [{}, {"participant": "p1"}])
def test_the_trials_are_the_unit_of_one_person_or_none(people):
    table = two_phases(1, 0, 8, 5).drop(columns="participant").assign(**people)
    pre, post = (rows.y for _, rows in table.groupby("phase"))
    welch = stats.ttest_ind(post, pre, equal_var=False)
    for tests in (wb.compare_groups(table, "phase"), wb.effects(table, "phase")):
        found = tests.iloc[0][["p", "ci_low", "ci_high"]].astype(float)
        assert_allclose(found, [welch.pvalue, *welch.confidence_interval()])
    strokes = table.rename_axis("trial").loc[table.index.repeat(3)]
    assert wb.compare_groups(strokes, "phase").p[0] == pytest.approx(welch.pvalue)


@pytest.mark.parametrize("groups", [2, 3])
def test_five_people_who_vary_four_times_more_raise_no_false_alarms(groups):
    group = np.repeat(["a", "b", "c"][:groups], [5, 15, 10][:groups])
    values = np.random.default_rng(0).normal(size=(len(group), 400))
    values[group == "a"] *= 4
    table = pd.DataFrame(values).add_prefix("y").assign(group=group)
    assert 0.02 < np.mean(wb.effects(table, "group").p < 0.05) < 0.075


def test_numbers_in_text_are_ordered_as_numbers():
    for levels in (
        ["day 1", "day 2", "day 10"],
        ["0.25 mg", "0.5 mg", "10 mg", "none"],
        ["-10", "-5", "3"],
        ["p-2", "p-10"],
        [2, 10, "other"],
    ):
        assert ordered_levels([*levels[::-1], np.nan, levels[0]]) == levels


@pytest.mark.parametrize("order", [["pre", "post", "later"], [10, 1, 5]])
@pytest.mark.parametrize("suffix", ["nc", "csv", "parquet"])
def test_a_categoricals_order_lasts_through_a_dataset_and_its_files(order, suffix, tmp_path):
    walks = np.random.default_rng(0).normal(size=(4, 9, 2))
    samples = wb.to_frame(study(*walks))
    phase = pd.Categorical(order[:2] * 2, order, ordered=True)
    trials = pd.DataFrame({"trial": samples.trial.unique(), "phase": phase})
    wb.write(wb.from_frame(samples, trials), tmp_path / f"study.{suffix}")
    table = wb.measures(wb.read(tmp_path / f"study.{suffix}"))
    for tests in (wb.compare_groups(table, "phase"), wb.effects(table, "phase")):
        assert [tests.level_a[0], tests.level_b[0]] == order[:2]
    assert list(wb.group_means(table, "phase").loc["speed"].index) == order[:2]


@pytest.mark.parametrize(
    ("row", "unit", "words"),
    [
        ({}, "s", "is 0.7 s lower for day 2 than for day 1 (95% interval 0.4 to 1 s, p = 0.01)."),
        (
            {},
            "log ratio",
            "is 2 times as high for day 1 as for day 2 (95% interval 1.5 to 2.7 times",
        ),
        ({"level_a": None}, "log ratio", "falls by a factor of 2 for each unit of day"),
        (
            {"p_adjusted": 0.2},
            "",
            "clearly differ between day 1 and day 2 (95% interval -1 to -0.4, adj",
        ),
    ],
)
def test_the_wording_of_a_difference(row, unit, words):
    test = {"effect": "day", "level_a": 1, "level_b": 2, "estimate": -0.7, "p": 0.01}
    test |= {"ci_low": -1.0, "ci_high": -0.4, "p_adjusted": 0.01}
    assert words in describe_difference("speed", pd.Series(test | row, dtype=object), unit=unit)


def test_the_order_of_a_column_of_samples_reaches_saved_tables_and_arrival_times(tmp_path):
    samples = wb.to_frame(study(*np.random.default_rng(0).normal(size=(4, 9, 2))))
    samples["phase"] = pd.Categorical(np.repeat(["post", "pre"], 18), ["pre", "post"], ordered=True)
    ds = wb.from_frame(samples, features=[{"kind": "target", "x": 0, "y": 0}])
    wb.save(wb.measures(ds), tmp_path / "measures.nc")
    assert wb.compare_groups(wb.load(tmp_path / "measures.nc"), "phase").level_a[0] == "pre"
    assert list(wb.arrival_times(ds, by="phase").table.index) == ["pre", "post"]
    renamed = ds.assign(
        phase=("trial", ["b", "b", "a", "a"])
    )  # the old order says nothing of these
    assert list(wb.arrival_times(renamed, by="phase").table.index) == ["a", "b"]
