import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import workbench as wb
from benchmarks.strokes import held_out, rebuilt_from
from tests.ktt.ink import example, with_still_trial
from workbench.ktt.compare.comparison import PrimitiveComparison
from workbench.trajectories.parts import Parts

FEW = {"profiles": ["gaussian", "lognormal"], "curves": ["arc", "clothoid"]}


@pytest.fixture(scope="module")
def four():
    return wb.select(example(), trial=["w01-1", "w01-3", "w02-1", "w02-3"])


@pytest.fixture(scope="module")
def compared(four):
    return wb.compare_primitives(four, by="kind")


def invented(gain, participants, by=None, seed=0):
    """Scores in which the clothoid gains `gain` in each trial, and profiles differ by noise."""
    rng, trials = np.random.default_rng(seed), [f"t{k}" for k in range(len(gain))]
    base, rows = rng.normal(20, 3, len(gain)), []
    for profile, curve in product(["gamma", "beta", "gev"], ["arc", "clothoid"]):
        snr = base + (curve == "clothoid") * np.array(gain) + rng.normal(0, 0.01, len(gain))
        scores = dict.fromkeys(["snr_t", "snr_v", "snr_t_per_stroke", "snr_v_per_stroke"], snr)
        keys = {"trial": trials, "method": "paper", "profile": profile, "curve": curve}
        rows.append(pd.DataFrame(keys | scores | {"strokes": 5, "overlap": 1.1}))
    labels = {} if participants is None else {"participant": participants}
    labels = pd.DataFrame(labels | {"dose": np.arange(len(gain)) % 2 * 8 + 2}, trials)
    scores = pd.concat(rows, ignore_index=True)
    criteria = scores.assign(bic=-scores.snr_v, parameters=30, coordinates=400)
    return PrimitiveComparison(scores, labels.rename_axis("trial"), by, criteria)


def test_all_primitives_get_the_same_strokes_and_decompose_s_scores(four, compared):
    scores = compared.scores
    assert len(scores) == 4 * 24
    assert (scores.strokes == scores.peaks).all()
    assert compared.left_out == []
    for method in ("paper", "refined"):
        quality = wb.decompose(four, "beta", "arc", method, strokes="peaks").quality
        forged = quality.loc[["w01-3", "w02-3"]]
        row = compared.table.loc["forged", method, "beta", "arc"]
        assert (row.trials, row.strokes) == (2, forged.strokes.mean())
        expected = [forged.snr_v.mean(), forged.snr_t.std(), forged.overlap.mean()]
        assert [row.snr_v, row.snr_t_sd, row.overlap] == pytest.approx(expected)
        printed = compared.printable().loc[("forged", "beta", "arc", method), "SNR_v (dB)"]
        assert printed == f"{forged.snr_v.mean():.2f} ({forged.snr_v.std():.2f})"


def test_the_tests_equal_scipy_s_on_the_right_units():
    people = np.repeat(list("abcdefghi"), [1, 2, 3] * 3)
    result = invented(np.random.default_rng(1).normal(0.5, 1, 18), people)
    snr = result.scores.set_index(["profile", "curve"]).sort_index(kind="stable").snr_v
    tests = result.tests.query("contrast == 'curve' and score == 'snr_v'")
    for row in tests.itertuples():
        a, b = snr[row.profile, row.a].to_numpy(), snr[row.profile, row.b].to_numpy()
        gains = pd.Series(b - a).groupby(people).mean()
        assert (row.unit, row.n, row.b_better) == ("participant", 9, (gains > 0).sum())
        assert row.estimate == pytest.approx(gains.mean(), abs=1e-6)
        assert row.p == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)
        assert row.p_mann_whitney == pytest.approx(stats.mannwhitneyu(a, b).pvalue)
        normality = result.normality.snr_v["(all)", "paper", row.profile, "arc"]
        assert normality == pytest.approx(stats.jarque_bera(a).pvalue)
    assert len(tests) == 3
    assert tests.p_adjusted.tolist() == pytest.approx(multipletests(tests.p, method="holm")[1])


def test_many_trials_of_a_few_people_prove_nothing():
    gain = np.repeat([1.0, 1.1, -0.1], 30)
    people = invented(gain, np.repeat(list("abc"), 30))
    assert (people.tests.query("contrast == 'curve'").p > 0.2).all()
    assert people.findings()[0].startswith("There is a tie")
    assert "too few people" in people.findings()[1]
    assert (people.ranking.n == 3).all()
    for participants in (None, ["a"] * 90):
        alone = invented(gain, participants)
        assert {curve for _, curve in alone.best} == {"clothoid"}
        assert "count as 1" in alone.findings()[1]


def test_the_ranking_is_a_paired_test_against_the_winner():
    result = invented(np.linspace(-3, 0.1, 12), list("abcdefghijkl"))
    assert {curve for _, curve in result.best} == {"arc"}
    bic = result.criteria.pivot_table("bic", "trial", ["profile", "curve"])
    last = result.ranking.iloc[-1]
    test = stats.ttest_rel(bic[last.name], bic[result.best[0]])
    assert [last.ci_low, last.ci_high, last.p] == pytest.approx(
        [*test.confidence_interval(), test.pvalue], rel=0.05
    )
    assert (last.worse, last.n, last.best) == (11, 12, False)
    assert "of 12 participants" in result.findings()[1]


def test_one_trial_cannot_turn_the_ranking():
    result = invented(np.r_[np.linspace(0.5, 1.5, 11), -500], list("abcdefghijkl"))
    assert result.best[0][1] == "clothoid"


def test_a_clear_winner_is_named_first():
    both = invented(np.linspace(0.5, 1.5, 12), list("abcdefghijkl"))
    one = replace(both, criteria=both.criteria.query("profile == 'gev'"))
    assert one.findings()[0].startswith("The best description is gev on clothoids")


def test_the_example_ranks_its_true_primitive_first_and_fits_it_better_forwards():
    profiles = ["lognormal", "gamma"]
    result = wb.compare_primitives(example(), profiles=profiles, curves="clothoid", methods="paper")
    assert result.best[0] == ("lognormal", "clothoid")
    assert "higher for the same played backwards" in result.findings()[-2]
    assert "direction in time" in result.findings()[-3]


def test_a_symmetric_bell_claims_nothing_from_playing_backwards():
    result = wb.compare_primitives(
        example(), profiles="gaussian", curves="clothoid", methods="paper"
    )
    assert "no evidence" in result.findings()[-3]


def test_equal_scores_are_no_difference():
    result = invented(np.zeros(12), None)
    capped = result.scores.assign(snr_t=80 + 1e-12 * (result.scores.curve == "arc"))
    tests = PrimitiveComparison(capped, result.labels, None).tests
    assert not (tests.p[tests.score == "snr_t"] < 0.05).any()


def test_levels_are_in_their_own_order():
    assert list(invented(np.ones(8), None, "dose").table.index.unique(0)) == ["(all)", "2", "10"]
    assert invented(np.ones(3), None, "trial").tests.groupby("level").n.max().sum() == 6


@pytest.mark.filterwarnings("error")
def test_one_trial_and_one_that_does_not_move():
    result = wb.compare_primitives(with_still_trial(), **FEW)
    assert result.left_out == ["still"]
    assert (result.table.trials == 1).all()
    assert result.tests[["p", "p_mann_whitney", "p_adjusted"]].isna().all(axis=None)
    assert "With one trial" in repr(result)
    assert "nan" not in repr(result)
    with pytest.raises(ValueError, match="No trial has strokes"):
        wb.compare_primitives(wb.select(with_still_trial(), trial="still"), **FEW)


def test_one_primitive_has_a_table_and_no_tests(four):
    result = wb.compare_primitives(four, profiles="gev", curves="arc", methods="paper")
    assert (len(result.table), len(result.tests)) == (1, 0)
    assert "1 primitive rebuilt 4 trials" in repr(result)


class Pickling(ThreadPoolExecutor):
    """Hands each job over as a process pool or Dask would."""

    def submit(self, *call):
        return super().submit(*pickle.loads(pickle.dumps(call)))


def test_workers_and_parts_change_nothing(four):
    whole = wb.compare_primitives(four, "kind", **FEW)
    parts = Parts(tuple(partial(wb.select, four, participant=name) for name in ("w01", "w02")))
    with ThreadPoolExecutor(1) as one, Pickling(3) as three:
        a, b = (wb.compare_primitives(parts, "kind", **FEW, executor=e) for e in (one, three))
    pd.testing.assert_frame_equal(a.scores, b.scores, check_exact=True)
    pd.testing.assert_frame_equal(a.table, whole.table, atol=1e-3)


def test_saved_and_loaded(compared, tmp_path):
    wb.save(compared, tmp_path / "c.nc")
    loaded = wb.load(tmp_path / "c.nc")
    pd.testing.assert_frame_equal(loaded.tests, compared.tests)
    assert repr(loaded) == repr(compared)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "hand"}, "The labels are: trial, participant"),
        ({"profiles": ["gev", "GEV"]}, "a name of its own"),
        ({"curves": []}, "one or more"),
        ({"methods": ["best"]}, "Each method must be"),
    ],
)
def test_mistakes(four, options, message):
    with pytest.raises(ValueError, match=message):
        wb.compare_primitives(four, **options)


def test_on_real_signatures_clothoids_help_the_path_as_in_the_paper(recordings):
    ink = wb.read(recordings / "signatures" / "U*S1.TXT")
    tests = wb.compare_primitives(ink, profiles=["lognormal"]).tests.query("score == 'snr_t'")
    assert len(tests) == 4
    assert (tests.estimate > 0).all()
    assert (tests.p_adjusted < 0.05).all()


@pytest.mark.parametrize("truth", [("lognormal", "arc"), ("gaussian", "clothoid")])
def test_the_true_primitive_is_not_beaten_by_a_more_flexible_one(recordings, truth):
    ink = rebuilt_from(
        held_out(wb.read(recordings / "signatures" / "U*S[12].TXT")), *truth, noise=2
    )
    result = wb.compare_primitives(ink, profiles=["gaussian", "lognormal", "dbl"], methods="paper")
    assert truth in result.best
    assert len(result.best) <= 3


def test_by_may_differ_from_its_label_in_case():
    ink = wb.select(example(), trial=["w01-1", "w02-1"])
    result = wb.compare_primitives(ink, "Participant", profiles="gaussian", curves="arc")
    assert result.table.index.unique("level").tolist() == ["(all)", "w01", "w02"]
