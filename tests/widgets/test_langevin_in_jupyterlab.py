import pytest
from playwright.sync_api import expect

SETUP = """import workbench as wb
study = wb.read("data/search_samples.csv.gz", "data/search_trials.csv", "data/search_features.csv")
"""
TARGET = (
    "w.features.table.query('stimulus == \"s01\" and kind == \"target\"')[['x', 'y']].values[0]"
)


def test_potential_fitter(open_widget):
    lab = open_widget(f"{SETUP}w = wb.widgets.PotentialFitter(study)\nw")
    expect(lab.widget).to_contain_text("The check of simulated trials", timeout=120_000)
    with lab.changing("w.result.bic"):
        lab.control("Degree").press("ArrowLeft")
    with lab.changing("w.result.bic", plot=1):
        lab.control("Compare by").select_option("group")
    with lab.changing("w.level.value"):
        lab.control("Level").select_option("sighted")

    lab.zoom((-7, -7), (-2, -2))
    zoomed = lab.limits()
    with lab.changing("w.result.bic"):
        lab.control("Radius").press("ArrowRight")
    assert lab.limits() == zoomed
    with lab.changing("w.result.bic"):
        lab.drag(lab.value(TARGET), (-4, -4))
    assert lab.value(TARGET) == pytest.approx([-4, -4], abs=0.1)
    expect(lab.control("Python")).to_contain_text("wb.with_features(study, features)")
    expect(lab.widget.locator(".wb-tried tbody tr")).to_have_count(5)


def test_simulator(open_widget):
    fit = 'fit = wb.fit_langevin(study, wb.Well("target", 0.5) + wb.Polynomial(2), by="group")'
    lab = open_widget(f"{SETUP}{fit}\nw = wb.widgets.Simulator(fit)\nw")
    before = lab.value("w.result.sizes['sample']")
    with lab.changing("w.result.sizes['sample']", plot=1):
        lab.drag(lab.value(TARGET), (-4.5, -3.5))
    assert lab.value("w.result.feature_position.values[0]") == pytest.approx([-4.5, -3.5], abs=0.1)
    assert lab.value("w.result.sizes['sample']") < before  # nearer the start, so found sooner

    with lab.changing("w.result.sizes['sample']"):
        lab.control("x").fill("-3")
        lab.control("x").press("Enter")
    with lab.changing("w.result.sizes['sample']"):
        lab.control("Mass").press("ArrowRight")
    expect(lab.control("Python")).to_contain_text("fit.model.replace(mass=")
