import base64
import re
from xml.etree import ElementTree

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import workbench as wb
from tests.langevin.searches import fit, study
from tests.plot.test_paths import FEATURES, charts, walks
from workbench.plot import layout


def texts(svg):
    return {each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def saved(figure, path):
    wb.plot.save(figure, path)
    return path.read_bytes()


def where(colour, path):
    """The mean row and column of a PNG's pixels of about this colour."""
    pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)
    return np.argwhere(abs(pixels - colour).sum(axis=2) < 30).mean(axis=0)


def test_an_svg_has_its_labels_legend_colour_bar_and_note_as_text(tmp_path):
    figure = wb.plot.surface(fit(), arrows=True)
    svg = saved(figure, tmp_path / "a.svg")
    titles = {chart.title.text for chart in charts(figure)}
    expected = {"x (cm)", "y (cm)", "potential (cm²/s)", "target", "Of the 2 stimuli this is a."}
    assert len(titles) == 2
    assert titles | expected <= texts(svg)
    assert svg == saved(figure, tmp_path / "again.SVG")


def test_a_pdf_embeds_a_font_and_a_page_loads_nothing(tmp_path):
    figure = wb.plot.paths(walks(features=FEATURES))
    pdf = saved(figure, tmp_path / "a.pdf")
    assert b"/FontFile2" in pdf and b"/ToUnicode" in pdf
    page = saved(figure, tmp_path / "a.html").decode()
    assert "Stimulus a: the paths of 2 trials" in page
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)


@pytest.mark.parametrize("down", [False, True])
def test_images_and_points_land_where_their_coordinates_say_at_equal_scales(down, tmp_path):
    image = hv.Image(([0.5, 1.5], [0.5, 1.5], [[0, 0], [0, 1]])).opts(cmap=["#ffffff", "#0000ff"])
    point = hv.Points([(0.5, 0.5)]).opts(color="#ff0000", size=20)
    figure = layout.finish([image, point], "", extent=((0, 2), (0, 2)), invert_yaxis=down)
    wb.plot.save(layout.grid([figure], (192, 384)), path := tmp_path / "a.png")
    offset = where((0, 0, 255), path) - where((255, 0, 0), path)
    assert offset == pytest.approx([300 if down else -300, 300], abs=3)  # an inch each way


@pytest.mark.parametrize("label", [r"_$x^2$ $$ \(a\) żółw", "<b>&</script>"])
def test_labels_stay_text_in_every_format(label, tmp_path):
    frame = pd.DataFrame({"time": [0, 0.1], "x": [0, 1], "y": [0, 2], "pen": label})
    figure = wb.plot.paths(wb.from_frame(frame), by="pen", colour="pen")
    assert {label, f"pen {label}"} <= texts(saved(figure, tmp_path / "a.svg"))
    assert "<b>&" not in wb.plot.html(figure) + saved(figure, tmp_path / "a.html").decode()


@pytest.mark.filterwarnings("error")
def test_labels_in_any_script_make_an_svg_without_warnings():
    frame = pd.DataFrame({"time": [0, 0.1], "x": [0, 1], "y": [0, 2], "pen": "笔 🐀"})
    assert "pen 笔 🐀" in wb.plot.html(wb.plot.paths(wb.from_frame(frame), by="pen")).lower()


def test_a_page_gets_an_image_with_its_own_words_for_each_panel():
    figure = wb.plot.occupancy(study(), "group")
    found = re.findall(r'base64,([^"]+)" alt="([^"]+)"', wb.plot.html(figure))
    assert [alt for _, alt in found] == list(map(wb.plot.description, wb.plot.panels(figure)))
    assert "group slow" in texts(base64.b64decode(found[1][0]))


def test_making_a_picture_leaves_the_figure_its_tools_and_words():
    figure = wb.plot.paths(walks(features=FEATURES), stimulus="a")
    wb.plot.html(figure)
    chart = hv.render(figure)
    assert (chart.toolbar_location, len(chart.tools) > 3) == ("above", True)
    assert chart.html_attributes["aria-label"] == wb.plot.description(figure)


def test_a_users_own_figures_and_options_are_saved(tmp_path):
    figure = hv.Bars([("left", 1), ("right", 3)]) + wb.plot.speed(walks()).opts(title="Mine")
    assert {"left", "right", "Mine"} <= texts(saved(figure, tmp_path / "a.svg"))


def test_what_cannot_be_saved_is_explained_and_spoils_no_file(tmp_path):
    (path := tmp_path / "a.pdf").write_text("mine")
    keyed = hv.Points([(0, 0, "a")], vdims="k").opts(color="k", cmap="Set1")
    for own in (hv.Table([(1, 2)], "a", "b"), hv.Curve([1, 2]) * hv.ErrorBars([(0, 1, 1)]), keyed):
        with pytest.raises(ValueError, match=r'Save it as "\.html"'):
            wb.plot.save(own, path)
    with pytest.raises(TypeError, match="Expected a figure"):
        wb.plot.save(path, wb.plot.speed(walks()))
    with pytest.raises(ValueError, match=r"\.svg"):
        wb.plot.save(wb.plot.speed(walks()), tmp_path / "a.jpg")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
    assert "<iframe" in wb.plot.html(hv.Table([(1, 2)], "a", "b"))
