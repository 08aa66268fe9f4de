import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from explorer.errors import InputError
from explorer.evaluation import evaluate
from explorer.plots import HeatMap, LinePlot, get_colour, plot_ellipses, plot_grid_map, plot_scatter, save_plot
from explorer.plots.det_export import save_det

NAMES = ["<script>alert(1)</script>", r"$\oops$ & co", "_hidden\0"]


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(0)
    is_target = np.arange(5000) < 500
    return {name: evaluate(rng.normal(gap * is_target), is_target) for name, gap in zip(NAMES, (3, 0, 50), strict=True)}


def test_svg_keeps_names_as_text_beside_their_metrics(results, tmp_path):
    save_det(results, tmp_path / "det.SVG")
    texts = [element.text for element in ElementTree.parse(tmp_path / "det.SVG").iterfind(".//{*}text")]
    assert {NAMES[0], NAMES[1], "_hidden\ufffd", "EER 0.00 %, minDCF 0.000", "Misses (%)"} <= set(texts)


def test_html_runs_and_fetches_nothing(results, tmp_path):
    save_det(results, tmp_path / "det.html")
    page = (tmp_path / "det.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "src=", 'href="http'))


def test_png_shows_a_curve_in_the_systems_own_colour(results, tmp_path):
    save_det({"fp-gly": results[NAMES[0]]}, tmp_path / "det.png")
    pixels = (imread(tmp_path / "det.png")[..., :3] * 255).round()
    assert (pixels == tuple(bytes.fromhex(get_colour("fp-gly")[1:]))).all(axis=2).sum() > 1000


def test_an_error_leaves_the_existing_file_unchanged(results, tmp_path):
    (tmp_path / "det.png").write_text("earlier")
    with pytest.raises(InputError, match="at least one"):
        save_det({}, tmp_path / "det.png")
    with pytest.raises(InputError, match="must end in"):
        save_det(results, tmp_path / "det.jpg")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("legend", ["above", "right"])
def test_a_live_view_exports_its_current_labels_at_full_size_with_the_legend_outside(legend):
    plot = LinePlot("old", legend=legend).update({"plda": ([0, 1], [0, 1])})
    plot.figure.xaxis.axis_label = "new"
    svg = ElementTree.fromstring(plot.export("svg", title="Heading {1}"))
    texts = {element.text for element in svg.iterfind(".//{*}text")}
    assert {"new", "plda", "Heading {1}"} <= texts and "old" not in texts
    frame = svg.find(".//{*}clipPath/{*}rect")
    assert float(frame.get("width")) > 300 and float(frame.get("height")) > 200


def test_an_exported_heat_map_has_its_first_row_on_top():
    red, _, blue, _ = np.moveaxis(imread(io.BytesIO(HeatMap().update([[1, 1], [-1, -1]]).export("png"))), 2, 0)
    height, width = red.shape
    assert (red - blue)[height // 4, width // 3] > 0.5 and (red - blue)[3 * height // 4, width // 3] < -0.5


def test_a_holoviews_layout_saves_as_pdf(tmp_path):
    overlay = plot_ellipses({"a": ([0, 0], np.eye(2))}) * plot_scatter({"b": ([0, 1], [1, 0])})
    save_plot(overlay + plot_grid_map([1], [2], [[3]]), tmp_path / "plots.pdf")
    assert (tmp_path / "plots.pdf").read_bytes().startswith(b"%PDF")
