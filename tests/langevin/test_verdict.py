import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter1d

import workbench as wb
from tests.langevin.searches import TERMS, fit, study
from workbench.langevin.checks import diagnostics as checks
from workbench.langevin.checks import verdict
from workbench.langevin.fit import judge


def test_a_true_model_is_believed():
    found = wb.check_fit(fit(), study())
    assert [each.grade for each in found] == ["passes"] * 4
    assert found.verdict == "holds"
    assert repr(found).startswith("The fit holds") and repr(fit()).startswith("The fit holds")
    assert found["simulated trials"].numbers.equals(wb.compare_simulated(fit(), study(), 1.0))


def test_movement_with_a_longer_memory_fails_on_its_residuals():
    smoothed = uniform_filter1d(study().position.values.reshape(24, -1, 2), 6, axis=1)
    ds = study().assign(position=study().position.copy(data=smoothed.reshape(-1, 2)))
    wrong = wb.fit_langevin(ds, TERMS, clean=False)
    found = wb.check_fit(wrong, ds)
    assert (found["residuals"].grade, found.verdict) == ("fails", "fails")
    assert (wrong.verdict, wrong.findings, wrong.summary().tables) == ("fails", [], {})
    assert "wb.measures" in repr(wrong) and "attracts" not in repr(wrong)


@pytest.mark.parametrize(
    ("rate", "mass", "margin", "grade"),
    [
        (10, 0.33, 0.001, "passes"),  # significant, but small
        (10, 0.9, 0.7, "passes"),  # large, but within chance
        (10, 0.45, 0.01, "is doubtful"),
        (10, 0.9, 0.01, "fails"),
        (1, 0.9, 0.01, "cannot be judged"),  # a step is longer than the mass
    ],
)
def test_a_change_with_the_rate_counts_if_it_is_real_large_and_resolvable(
    rate, mass, margin, grade
):
    rows = [("mass", 20, 0.3, 0.29, 0.31), ("mass", rate, mass, mass - margin, mass + margin)]
    table = pd.DataFrame(rows, columns=["term", "rate", "estimate", "ci_low", "ci_high"])
    assert (
        verdict.judge_rates(table.assign(level="").set_index(["term", "rate"]), fit()).grade
        == grade
    )


def test_a_small_change_in_a_strength_near_zero_is_no_flaw():
    braked = wb.fit_langevin(study(), TERMS + wb.Drag("target", 1.0))
    rows = [(term, 20, 0.01, -0.01, 0.03) for term in ("target drag", "target well")]
    rows += [(term, 10, 0.15, 0.12, 0.18) for term in ("target drag", "target well")]
    table = pd.DataFrame(rows, columns=["term", "rate", "estimate", "ci_low", "ci_high"])
    assert (
        verdict.judge_rates(table.assign(level="").set_index(["term", "rate"]), braked).grade
        == "passes"
    )


def test_twins_that_move_three_times_too_fast_fail_and_a_few_are_not_judged():
    real, made = checks.twins(fit(), study())
    table = checks.compare_twins(real, made.assign(time=made.time / 3), 1.0)
    assert verdict.judge_twins(table, 24).grade == "fails"
    few = verdict.judge_twins(table, 4)
    assert judge(True, [*fit().checks, few])[0] == "doubtful"


def test_strengths_are_on_one_scale_by_either_method():
    ours = fit().feature_strengths
    table = fit().coefficients.loc[[f"target well [{level}]" for level in ours.level]]
    assert ours.iloc[:, 3:].to_numpy() == pytest.approx(table[ours.columns[3:]].to_numpy())
    paper = wb.fit_langevin(study(), TERMS, "group", "paper")
    assert np.array(paper.feature_strengths.estimate) == pytest.approx(
        paper.model.strengths.loc["target well"].to_numpy()
    )
