"""Rebuilding, adopting, editing and storing stroke tables."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import workbench as wb
from benchmarks.strokes import simulated_words
from workbench.ktt.geometry import chords, link, points
from workbench.ktt.paper import solve_bend
from workbench.ktt.primitives.curves import CURVES
from workbench.ktt.table.rebuild import rebuild

WORDS, TRUTH = simulated_words(3)
CLOTHOID = CURVES["clothoid"]


@pytest.fixture(scope="module", params=[2, 3])
def found(request):
    frame = wb.to_frame(WORDS)
    frame = frame if request.param == 2 else frame.assign(z=np.sin(frame.x))
    return wb.decompose(wb.from_frame(frame.assign(run=(frame.time > 1.5) * 1)))


def test_one_arc_is_the_sigma_lognormals_closed_form():
    s, time = TRUTH.iloc[0], np.array([-1, 0.2, 0.25, 0.3, 9])
    done = stats.lognorm.cdf(time, s.sigma, s.t0, np.exp(s.mu))
    turn = s.theta_e - s.theta_s
    expected = s.D * np.exp(1j * s.theta_s) * (np.exp(1j * turn * done) - 1) / (1j * turn)
    np.testing.assert_allclose(rebuild(TRUTH.iloc[:1], time) @ [1, 1j], expected, atol=1e-7)


def test_curves_bells_and_paths_describe_the_table(found):
    np.testing.assert_allclose(found.curves()[:, -1], points(found.table, "end"), atol=1e-9)
    time, speed = np.moveaxis(found.bells(), -1, 0)
    np.testing.assert_allclose(np.trapezoid(speed, time), found.table.D, rtol=0.01)
    first, second = found.paths("word1", 1, 1.8)
    assert (first.run, second.run, first.time[0]) == pytest.approx((0, 1, 1))
    np.testing.assert_allclose(first.rebuilt, rebuild(found.rows("word1", 0), first.time))
    np.testing.assert_allclose(second.rebuilt, second.recorded, atol=0.03)


def test_a_list_of_edits_is_made_in_order(found):
    which = {"trial": "word1", "run": 0, "stroke": 1}
    edited = found.edit([{"remove_stroke": which}, {"retime": which | {"sigma": 0.4}}])
    expected = found.remove_stroke(**which).retime(**which, sigma=0.4)
    pd.testing.assert_frame_equal(edited.table, expected.table)
    for wrong, message in [("x", "a list"), ([{"save": {}}], "refine"), ([{"retime": {}}], "take")]:
        with pytest.raises(ValueError, match=message):
            found.edit(wrong)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(-2, 2), min_size=8, max_size=8))
def test_linked_strokes_reach_their_targets(values):
    end, normal, ((turn, bend),) = np.split(np.round([values], 3), [3, 6], axis=1)
    rows = link(np.zeros((1, 3)), end, normal, np.array([turn]), np.array([bend]), CLOTHOID)
    np.testing.assert_allclose(chords(rows, CLOTHOID), end, atol=1e-9)
    assert rows["nz"] >= 0


def test_the_papers_clothoid_meets_both_angles():
    leaving, arriving = np.random.default_rng(0).uniform(-2, 2, (2, 50))
    turn, ends = arriving - leaving, (np.zeros((50, 2)), np.tile([1.0, 0], (50, 1)))
    bend = solve_bend(leaving, arriving, CLOTHOID)
    rows = link(*ends, np.tile([0, 0, 1.0], (50, 1)), turn, bend, CLOTHOID)
    np.testing.assert_allclose([rows["theta_s"], rows["theta_e"]], [leaving, arriving], atol=1e-5)


def test_quality_and_reconstruction_agree(found):
    seen, rebuilt = (
        wb.select(ds, trial="word2").position for ds in (found.data, found.reconstruct())
    )
    snr = 10 * np.log10(((seen - seen.mean("sample")) ** 2).sum() / ((seen - rebuilt) ** 2).sum())
    scores = found.quality.loc["word2"]
    assert scores.snr_t == pytest.approx(snr.item(), abs=1e-3)
    assert scores.snr_v_per_stroke == scores.snr_v / scores.strokes


def test_a_table_comes_back_from_csv_in_any_order(found):
    text = found.table.sample(frac=1, random_state=0).to_csv(index=False) + ",,\n"
    again = wb.Decomposition.from_table(found.data, pd.read_csv(io.StringIO(text)))
    pd.testing.assert_frame_equal(again.table, found.table, atol=1e-8)
    pd.testing.assert_frame_equal(again.quality, found.quality)


def test_a_bare_table_is_laid_over_its_recording():
    bare = TRUTH[["trial", "t0", "mu", "sigma", "D", "theta_s", "theta_e"]]
    late = wb.from_frame(wb.to_frame(WORDS).query("time > 0.245"))
    given = wb.Decomposition.from_table(late, bare.assign(t0=bare.t0 - 0.25))
    assert given.quality.snr_t.min() > 44
    np.testing.assert_allclose(given.targets("word0", 0)[0], 0, atol=1e-3)


def test_one_chain_can_span_the_pen_lifts():
    chain = TRUTH[TRUTH.trial == "word0"]
    time = np.arange(230) / 100
    x, y = rebuild(chain, time).T + 5
    frame = pd.DataFrame({"trial": "word0", "time": time, "x": x, "y": y})
    ds = wb.from_frame(frame.assign(contact=1 * ~frame.time.between(0.7, 1.1)))
    chain = chain.drop(columns=["x_start", "y_start"])
    given = wb.Decomposition.from_table(ds, chain)
    assert given.quality.snr_t.item() > 79
    assert not wb.stroke_features(given).query("mark == ''").t0.duplicated().any()
    for wrong in (chain.assign(D=chain.D * 1.5), chain.assign(t0=1000 * chain.t0 + 500)):
        with pytest.raises(ValueError, match="times the size of its recording"):
            wb.Decomposition.from_table(ds, wrong)


def test_profiles_can_be_mixed():
    table = wb.decompose(WORDS, "gamma", strokes="peaks").table
    other = wb.decompose(WORDS, "dbl", strokes="peaks").table
    mixed = pd.concat([table[table.trial != "word1"], other[other.trial == "word1"]])
    given = wb.Decomposition.from_table(WORDS, mixed)
    assert given.quality.snr_t.min() > 35
    assert set(given.refine().table.profile) == {"gamma"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TRUTH.drop(columns="D"), 'no column "D"'),
        (TRUTH.assign(D=TRUTH.D.mask(TRUTH.index == 13)), 'word1, run 0, stroke 1: "D" must'),
        (TRUTH.assign(sigma=-1), "do not describe a lognormal"),
        (TRUTH.assign(run=4), "no samples for it"),
        (TRUTH.assign(run=0.5), "whole number"),
        (TRUTH.assign(trial="other"), "'other'"),
        (TRUTH.assign(profile="bell"), "no profile 'bell'"),
        (TRUTH.assign(nz=1), "in 3D"),
    ],
)
def test_a_faulty_table_is_explained(table, message):
    with pytest.raises(ValueError, match=message):
        wb.Decomposition.from_table(WORDS, table)


def test_a_result_is_stored_whole(found):
    again = wb.Decomposition.from_dataset(found.to_dataset())
    for name in ("table", "quality", "labels"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(found, name))
    assert again.data.identical(found.data)
    assert repr(again) == repr(found)


def test_moving_a_target_changes_only_its_two_strokes(found):
    before = found.table.copy()
    to = found.targets("word1", 0)[3] + 0.2
    edited = found.move_target("word1", 0, 3, to)
    np.testing.assert_allclose(edited.targets("word1", 0)[3], to)
    changed = edited.table[~np.isclose(edited.table.D, before.D)]
    assert changed[["trial", "stroke"]].values.tolist() == [["word1", 2], ["word1", 3]]
    assert (edited.quality.snr_t < found.quality.snr_t - 5).tolist() == [False, True, False]
    pd.testing.assert_frame_equal(found.table, before)
    scored = wb.Decomposition.from_table(found.data, edited.table)
    pd.testing.assert_frame_equal(edited.quality, scored.quality)
    assert edited.refine("word1").quality.snr_t["word1"] > found.quality.snr_t["word1"] - 1


def test_retiming(found):
    was = found.timing().iloc[2]
    assert found.retime("word0", 0, 2, sigma=0.4).table.sigma[2] == 0.4
    assert found.retime("word0", 0, 2, centre=0.5).timing().iloc[2].tolist() == pytest.approx(
        [0.5, was.width]
    )
    assert found.retime("word0", 0, 2, width=0.1).timing().iloc[2].tolist() == pytest.approx(
        [was.centre, 0.1]
    )


def test_adding_and_removing_strokes(found):
    count, via = found.quality.strokes["word0"], found.targets("word0", 0)
    more = found.add_stroke("word0", 0, found.timing().centre[4])
    np.testing.assert_allclose(np.delete(more.targets("word0", 0), 5, axis=0), via)
    assert more.quality.snr_t["word0"] > 28
    assert more.refine("word0").quality.strokes["word0"] == count + 1
    assert more.refine("word0", strokes="auto").quality.strokes["word0"] <= count
    for stroke, point in [(0, 1), (len(via) - 2, -2)]:
        fewer = found.remove_stroke("word0", 0, stroke)
        np.testing.assert_allclose(fewer.targets("word0", 0), np.delete(via, point, axis=0))
        assert fewer.rows("word0", 0).stroke.tolist() == list(range(len(via) - 2))


def test_refining_the_papers_strokes_keeps_their_number():
    paper = wb.decompose(WORDS, method="paper")
    better = paper.refine()
    assert better.quality.strokes.equals(paper.quality.strokes)
    assert (better.quality.snr_t > paper.quality.snr_t + 5).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.move_target("word0", 0, 99, (0, 0)), "no target point 99"),
        (lambda d: d.move_target("word0", 0, 1, (np.nan, 0)), "finite coordinates"),
        (lambda d: d.move_target("word9", 0, 1, (0, 0)), "no trial 'word9'"),
        (lambda d: d.retime("word0", 7, 1, t0=0), r"only in \[0, 1\]"),
        (lambda d: d.retime("word0", 0, 1, xi=0), "has no 'xi'"),
        (lambda d: d.retime("word0", 0, 1, sigma=-1), "do not describe"),
        (lambda d: d.retime("word0", 0, 1, width=0), "stroke 1"),
        (lambda d: d.remove_stroke("word0", 0, -1), "no stroke -1"),
        (lambda d: d.refine("word9"), "no trial 'word9'"),
    ],
)
def test_a_wrong_edit_is_explained(found, edit, message):
    with pytest.raises(ValueError, match=message):
        edit(found)
