from dataclasses import replace

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from tests.ktt.ink import example, in_the_air, scribble, with_still_trial


@pytest.fixture(scope="module")
def strokes():
    return wb.decompose(with_still_trial())


@pytest.fixture(scope="module")
def compared():
    ink = wb.select(example(), participant=["w01", "w02"])
    return wb.compare_primitives(ink, "kind", profiles=["gaussian", "lognormal", "gamma"])


def layer(figure, label):
    hv.render(figure)
    return next(part for part in figure if part.label == label).array([0, 1])


def pieces(line):
    parts = np.split(line, np.flatnonzero(np.isnan(line[:, 0])))
    return [part[np.isfinite(part[:, 0])] for part in parts]


def test_the_map_draws_the_result(strokes):
    figure = wb.plot.strokes(strokes)
    targets = np.concatenate([strokes.targets("w01-1", run) for run in (0, 1)])
    np.testing.assert_allclose(layer(figure, "target points"), targets)
    rebuilt = strokes.select(trial="w01-1").reconstruct().position.values
    np.testing.assert_allclose(np.concatenate(pieces(layer(figure, "rebuilt"))), rebuilt, atol=1e-6)
    ends = [curve[-1] for curve in pieces(layer(figure, "strokes"))]
    np.testing.assert_allclose(ends, strokes.table[["x_end", "y_end"]], atol=1e-6)
    assert f"SNR_t {strokes.quality.snr_t['w01-1']:.1f} dB with {len(ends)}" in wb.plot.description(
        figure
    )


def test_the_area_under_a_bell_is_its_stroke_s_length(strokes):
    bells = pieces(layer(wb.plot.bells(strokes), "bells"))
    assert len(bells) == len(strokes.table)
    areas = [np.trapezoid(bell[:, 1], bell[:, 0]) for bell in bells]
    assert areas[2:10] == pytest.approx(strokes.table.D[2:10].tolist(), rel=0.01)


def test_3d_is_seen_from_two_sides():
    result = wb.decompose(in_the_air())
    above, side = wb.plot.strokes(result)
    assert layer(above, "target points")[-1, 1] == result.table.y_end.iloc[-1]
    assert layer(side, "target points")[-1, 1] == result.table.z_end.iloc[-1]


def test_a_long_trial_is_drawn_in_part():
    result = wb.decompose(scribble(), method="paper")
    figure = wb.plot.bells(result, start=10)
    assert len(pieces(layer(figure, "bells"))) == 80
    assert layer(figure, "recorded")[0, 0] == pytest.approx(10, abs=0.2)
    assert f"80 of the {len(result.table)} strokes" in wb.plot.description(figure)
    with pytest.raises(ValueError, match="no strokes after 99"):
        wb.plot.strokes(result, start=99)


def test_the_means_are_the_table_s(compared):
    _, velocity = wb.plot.primitives(compared, "forged")
    means = compared.table.snr_v.xs(("forged", "paper", "arc"), level=["level", "method", "curve"])
    assert layer(velocity, "paper, arc")[:, 0].tolist() == means.tolist()


def test_the_ranking_stresses_the_primitives_that_no_other_beats(compared):
    figure = wb.plot.ranking(compared)
    behind, row = layer(figure, "first, or tied").T
    names = dict(figure.opts.get("plot").kwargs["yticks"])
    assert [tuple(names[k].split(", ")) for k in row] == compared.best
    assert behind.tolist() == compared.ranking.behind[compared.best].tolist()
    assert compared.findings()[0] in wb.plot.description(figure)


def test_each_cell_has_its_own_test(compared):
    _, refined = wb.plot.p_values(compared, "profile", "mann-whitney", curve="arc")
    cells = {(x, y): mark for x, y, mark in refined.Labels.I.array()}
    tests = compared.tests.query("level == '(all)' and method == 'refined' and curve == 'arc'")
    tests = tests.set_index(["score", "a", "b"]).p_mann_whitney
    for score, cell, arrow in (
        ("snr_t", ("gaussian", "lognormal"), "▲"),
        ("snr_v", ("lognormal", "gaussian"), "▼"),
    ):
        p = tests[score, "gaussian", "lognormal"]
        assert p < 0.05
        assert cells[cell] == f"{p:.3f} {arrow}".lstrip("0")
    for contrast in ("curve", "method"):
        figure = wb.plot.p_values(compared, contrast)
        hv.render(figure)
        assert len(wb.plot.numbers(figure)) == (compared.tests.contrast == contrast).sum()
        assert all(len(set(map(tuple, f.Labels.I.array([0, 1])))) == 18 for f in figure)


def test_mistakes(strokes, compared):
    for call, message in [
        (lambda: wb.plot.strokes(strokes, "still"), "has no strokes .*no movement"),
        (lambda: wb.plot.bells(example()), r"result of wb\.decompose"),
        (lambda: wb.plot.primitives(strokes), r"result of wb\.compare_primitives"),
        (lambda: wb.plot.primitives(compared, "copied"), '"forged" or "genuine"'),
        (lambda: wb.plot.p_values(compared, test="t"), '"paired" or "mann-whitney"'),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_tests_of_many_levels_say_how_many_are_shown(compared):
    labels = pd.concat([compared.labels, compared.labels.rename(index=str.upper)])
    again = compared.scores.assign(trial=compared.scores.trial.str.upper())
    scores, labels = pd.concat([compared.scores, again]), labels.assign(kind=labels.index)
    figure = wb.plot.p_values(replace(compared, scores=scores, labels=labels))
    assert "shows 8 of the 12 levels" in wb.plot.description(figure)


def test_marked_strokes_are_drawn_apart_and_ink_that_runs_down_is_upright(strokes):
    table = strokes.table.assign(mark=np.where(strokes.table.index == 2, "brief", ""))
    result = replace(strokes, table=table, source=strokes.data.assign_attrs(y_down=1))
    figure = wb.plot.strokes(result)
    (marked,) = pieces(layer(figure, "marked"))
    assert marked[-1] == pytest.approx(table.loc[2, ["x_end", "y_end"]].tolist(), abs=1e-6)
    assert len(pieces(layer(wb.plot.bells(result), "bells"))) == len(table) - 1
    assert (y := hv.render(figure).y_range).start > y.end


def test_strokes_in_the_air_are_drawn_unlike_ink():
    frame = wb.to_frame(scribble(3)).drop(columns="run")
    up = frame.time.between(1, 2)
    result = wb.decompose(wb.from_frame(frame.assign(contact=1 - up)), hover=True)
    air = layer(wb.plot.strokes(result), "in the air")
    np.testing.assert_allclose(air, frame[["x", "y"]][up], atol=1e-6)
    times = layer(wb.plot.bells(result), "in the air")[:, 0]
    assert 1 < times.min() < times.max() < 2


def test_groups_have_a_point_for_each_person_and_the_interval_of_their_mean():
    speed = np.random.default_rng(0).normal(size=24)
    people = np.arange(24) // 2
    table = pd.DataFrame({"participant": people, "day": 2 + 8 * (people > 4), "speed": speed})
    figure = wb.plot.groups(table, "day")
    hv.render(figure)
    means = speed.reshape(12, 2).mean(axis=1)
    early, late, _ = figure.traverse(specs=[hv.Points])
    np.testing.assert_allclose(np.r_[early["y"], late["y"]], means)
    interval = stats.ttest_1samp(means[5:], 0).confidence_interval()
    found = wb.plot.numbers(figure).loc[("speed", "10")]
    assert found.tolist() == pytest.approx([means[5:].mean(), *interval, 7])
    assert "(5 participants)" in wb.plot.description(figure)
