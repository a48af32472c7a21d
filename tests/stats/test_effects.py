import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multivariate import test_mvmean as hotelling

import workbench as wb
from workbench.stats import Formula, parse_formula


def learning(seed, people=(6, 6), days=4, trend=0.0, kept=1.0):
    """Two groups whose members differ in level and in trend."""
    rng, n = np.random.default_rng(seed), sum(people)
    index = pd.MultiIndex.from_product([range(n), range(1, days + 1), range(3)])
    table = index.to_frame(index=False, name=["participant", "day", "repeat"])
    level, slope = rng.normal(size=(2, n))[:, table.participant]
    table["group"] = np.where(table.participant < people[0], "a", "b")
    table["y"] = 3 * level + (slope + trend) * table.day + rng.normal(size=len(table))
    return table[rng.random(len(table)) < kept]


def test_a_balanced_design_gives_the_t_tests_of_each_participants_mean_and_slope():
    table = learning(0, trend=1.0)
    found = wb.effects(table, "group * day", "y").set_index("effect")
    slope, mean = np.polyfit(
        np.repeat([-1.5, -0.5, 0.5, 1.5], 3), table.y.values.reshape(12, -1).T, 1
    )
    assert list(found.index) == ["group", "day", "group:day"]
    for effect, values in (("group", mean), ("group:day", slope)):
        test = stats.ttest_ind(values[6:], values[:6], equal_var=False)
        expected = [test.df, test.pvalue, *test.confidence_interval()]
        assert_allclose(found.loc[effect, ["df", "p", "ci_low", "ci_high"]].astype(float), expected)
    assert_allclose(found.estimate["day"], slope.mean())
    assert_allclose(wb.effects(table, "1", "y").p, stats.ttest_1samp(mean, 0).pvalue)


def test_a_factor_within_participants_gives_hotellings_test():
    table = learning(1)
    means = table.pivot_table("y", "participant", "day").to_numpy()
    found = wb.effects(table, "C(day)", "y").iloc[0]
    assert (found.effect, round(found.df, 6)) == ("C(day)", 9) and np.isnan(found.estimate)
    assert_allclose(found.p, hotelling(np.diff(means)).pvalue)


def test_people_who_drop_out_make_no_trend():
    table = learning(2).assign(y=lambda t: 10.0 * t.participant + np.sin(np.arange(len(t))) / 100)
    table = table[(table.participant < 6) | (table.day < 3)]
    assert abs(wb.effects(table, "day", "y").estimate[0]) < 0.01


def test_what_one_participant_settles_is_not_tested():
    table = learning(3).assign(site=lambda t: t.participant == 0, z=np.nan)
    found = wb.effects(table, "site + group", ["y", "z"])
    assert found.p.isna().tolist() == [True, False, True, True]
    with pytest.raises(ValueError, match="fewer than two participants"):
        wb.effects(table, "site", "y")


def test_units_change_nothing():
    table = learning(4, kept=0.6)
    other = table.assign(y=table.y * 1e-9, day=table.day * 86400.0 + 1.7e9)
    assert_allclose(*(wb.effects(own, "group * day", "y").p for own in (table, other)))


def test_a_formula_expands_and_serves_other_rows():
    table = learning(5).rename(columns={"repeat": "try: nth"})
    formula = parse_formula("~ (group + `try: nth`) * C( day ) + group", table)
    assert list(dict.fromkeys(formula.effects)) == [
        *["(mean)", "group", "try: nth", "C(day)", "group:C(day)", "try: nth:C(day)"]
    ]
    matrix = formula.matrix(table)
    assert matrix.shape[1] == len(formula.effects)
    assert_allclose(matrix[:, 1:].sum(axis=0), 0, atol=1e-12)
    again = Formula(**json.loads(json.dumps(asdict(formula))))
    assert_allclose(again.matrix(table[5:9].astype({"day": float})), matrix[5:9])


def test_a_label_with_spaces_or_hyphens_needs_no_backticks():
    table = learning(5).rename(columns={"group": "day-group", "repeat": "class no"})
    effects = parse_formula("day-group + C(class no)", table).effects
    assert effects == ["(mean)", "day-group", "C(class no)", "C(class no)"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ group", "Cannot read"),
        ("", "Cannot read"),
        ("group) + (day", "Cannot read"),
        ("group `", "Cannot read"),
        ("group*day - group:day", "cannot take terms away"),
        ("group *", "Cannot read"),
        ("(group + day", "Cannot read"),
        ("print('ran')", "Cannot read"),
        ("day + (1|participant)", "no column"),
        ("group:day", r"group \* day"),
        ("day + C(day)", "cannot be told"),
        ("C(y) * C(day)", "the limit is 200"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "over 200 terms"),
        ("gap", "missing for 36"),
    ],
)
def test_a_bad_formula_is_named(formula, words):
    table = learning(6).assign(gap=lambda t: t.day.where(t.day > 1))
    with pytest.raises(ValueError, match=words):
        wb.effects(table, formula, "y")


def test_findings_and_means():
    table = learning(7, trend=5.0).assign(duration=lambda t: t.y + 100.0 * (t.group == "b"))
    table.attrs["units"] = {"duration": "s"}
    means = table.groupby(["group", "participant"]).duration.mean()
    found = wb.group_means(table, "group").loc["duration", "b"]
    assert_allclose(found, [means["b"].mean(), means["b"].sem(), 6])
    apart = f"Duration is {means['b'].mean() - means['a'].mean():.3g} s higher for b than for a"
    group, day = wb.describe_effects(wb.effects(table, "group * day", "duration"))
    assert group.startswith(apart) and day.startswith("Duration rises by 4.")
    assert wb.describe_effects(wb.compare_groups(table, "group", "duration"))[0].startswith(apart)
    table.attrs["words"] = {"duration": "the time taken"}
    assert "The time taken is" in wb.describe_effects(wb.effects(table, "group", "duration"))[0]
    assert "No clear" in wb.describe_effects(wb.compare_groups(table, "group", "y"))[0]
