import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import workbench as wb
from tests.trajectories.paths import study
from workbench.stats import holm


@pytest.fixture
def table():
    index = pd.MultiIndex.from_product(
        [range(12), ["easy", "hard"], range(5)], names=["participant", "task", "trial"]
    )
    table = index.to_frame(index=False)
    noise = np.random.default_rng(0).normal(size=len(table))
    return table.assign(group=table.participant // 4, y=table.participant + noise)


def test_between_participants_is_welch_on_their_means(table):
    result = wb.compare_groups(table, "group")
    means = table.groupby("participant").y.mean()
    expected = stats.ttest_ind(means[8:], means[:4], equal_var=False)
    assert list(zip(result.level_a, result.level_b, strict=True)) == [(0, 1), (0, 2), (1, 2)]
    row = result.iloc[1]
    assert [row.estimate / row.se, row.p] == pytest.approx([expected.statistic, expected.pvalue])
    assert result.p_adjusted.min() == pytest.approx(3 * result.p.min())


def test_within_participants_is_paired_on_those_with_both_levels(table):
    table.loc[(table.participant == 0) & (table.task == "hard"), "y"] = np.nan
    row = wb.compare_groups(table, "task", "y").iloc[0]
    means = table.groupby(["participant", "task"]).y.mean().unstack().dropna()
    expected = stats.ttest_rel(means.hard, means.easy)
    assert [row.estimate / row.se, row.p] == pytest.approx([expected.statistic, expected.pvalue])
    assert (row.test, row.df) == ("paired", 10)


def test_labels_are_not_compared_and_a_constant_is_not_tested():
    walks = np.random.default_rng(0).normal(size=(4, 9, 2))
    ds = study(*walks, participant="abcd", group="xxyy", age=[20, 30, 40, 50])
    result = wb.compare_groups(wb.measures(ds), "group").set_index("term")
    assert "age" not in result.index
    assert list(result.index[result.p.isna()]) == ["duration", "initiation_time"]


def test_what_cannot_be_compared_is_explained(table):
    with pytest.raises(ValueError, match='group "1" has only one participant'):
        wb.compare_groups(table[table.participant < 5], "group")
    with pytest.raises(ValueError, match="fewer than two levels"):
        wb.compare_groups(table[table.group == 0], "group")
    with pytest.raises(ValueError, match='no column "sex"'):
        wb.compare_groups(table, "sex")


def test_holm_equals_statsmodels_and_skips_what_is_missing():
    p = np.random.default_rng(0).random(20) ** 4
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03]), [0.06, np.nan, 0.03, 0.06])


@pytest.mark.parametrize("name", ["duration", "speed"])
def test_a_label_with_a_measures_name_is_still_the_label(name):
    paths = [np.c_[np.arange(n), np.zeros(n)] for n in (3, 5, 11, 13)]
    ds = study(*paths, participant="abcd", **{name: ["short", "short", "long", "long"]})
    test = wb.compare_groups(wb.measures(ds), name, "duration").iloc[0]
    assert (test.level_a, test.level_b) == ("long", "short")
    assert test.estimate == pytest.approx(-0.8)
