from statistics import NormalDist

import holoviews as hv
import numpy as np
import panel as pn
import pytest
from bokeh.core.property.bases import validation_on
from bokeh.core.validation import check_integrity
from bokeh.models import PanTool, WheelZoomTool

from explorer import plots
from explorer.errors import InputError
from explorer.plots import DETPlot, EllipsePlot, GridMap, HeatMap, HistogramPlot, LinePlot, ScatterPlot, get_colour
from explorer.plots.colours import assign_strokes, get_stroke
from explorer.plots.det import define_det
from explorer.plots.maps import define_grid_map
from explorer.plots.series import define_lines, define_scatter
from explorer.systems import SYSTEM_NAMES


def get_data(plot, layer):
    return plot.figure.select_one({"name": layer}).data_source.data


def test_every_listed_system_has_a_unique_stroke_that_other_labels_avoid():
    names = {*SYSTEM_NAMES, "plda-shrinkage", "fp-gly-duration"}
    assert len({get_stroke(name) for name in names}) == len(names)
    other, plda = assign_strokes(["anything", "plda"])
    assert plda == get_stroke("plda") != other


def test_gaussian_scores_give_a_straight_det_curve_in_the_live_view_and_in_holoviews(evaluate_gaussians):
    results = {"fp-y": evaluate_gaussians(2)}
    curves = get_data(DETPlot().update(results), "curves")
    x, y = curves["xs"][0], curves["ys"][0]
    assert np.abs(x + y + 2)[(x > -2) & (y > -2)].max() < 0.08
    assert curves["colour"] == [get_colour("fp-y")]
    (curve,) = (element for element in plots.plot_det(results) if element.label == "fp-y")
    np.testing.assert_array_equal(curve.array([0, 1]).T, [x, y])


def test_holoviews_plots_overlay_and_lay_out_with_their_axes(evaluate_gaussians):
    first, second = (plots.plot_det({name: evaluate_gaussians(2)}) for name in ("plda", "fp"))
    overlay = first * second * hv.Points([(0, 0)])
    figure = hv.render(overlay)
    assert [item.label.value for item in figure.legend.items] == ["plda", "fp"]
    assert figure.xaxis.major_label_overrides[min(figure.xaxis.major_label_overrides)] == "0.1"
    assert len(hv.render(overlay + plots.plot_histogram(evaluate_gaussians(2))).children) == 2


@pytest.mark.parametrize(("separation", "cost"), [(1.5, "sre08"), (2.5, "sre10"), (4, "sre10")])
def test_det_markers_lie_at_their_rates_inside_the_limits(evaluate_gaussians, separation, cost):
    result = evaluate_gaussians(separation, 400_000)
    definition, point = define_det({"a": result}, cost), result.at_least_cost(cost)
    for name, axis, rate in (("x", definition.x, point.false_accept_rate), ("y", definition.y, point.miss_rate)):
        coordinates = definition.layers["markers"].columns[name]
        assert coordinates == pytest.approx([NormalDist().inv_cdf(each) for each in (result.eer, rate)])
        assert axis.limits[0] < min(coordinates) and max(coordinates) < axis.limits[1]


def test_det_markers_at_a_rate_of_zero_lie_on_the_frame(evaluate_gaussians):
    definition = define_det({"a": evaluate_gaussians(50)})
    assert definition.layers["markers"].columns["x"] == [definition.x.limits[0]] * 2


def test_ghost_curves_are_labelled_and_last_only_while_they_are_passed(evaluate_gaussians):
    results = {"plda": evaluate_gaussians(2)}
    plot = DETPlot().update(results, ghosts={"plda": evaluate_gaussians(1)}, ghost_label="before: 2 s")
    assert get_data(plot, "ghosts")["label"] == ["before: 2 s"]
    assert "ghosts" in [item.renderers[0].name for item in plot.figure.legend.items]
    assert get_data(plot.update(results), "ghosts")["xs"] == []


def test_an_update_reuses_every_model_and_an_unchanged_one_sends_nothing(evaluate_gaussians):
    plot, changes = DETPlot().update({"plda": evaluate_gaussians(2)}), []
    models = plot.figure.references()
    plot.figure.select_one({"name": "curves"}).data_source.on_change(
        "data", lambda attr, old, new: changes.append(attr)
    )
    plot.update({"plda": evaluate_gaussians(2)}).update({"plda": evaluate_gaussians(1), "fp": evaluate_gaussians(3)})
    assert plot.figure.references() == models and len(changes) == 1


def test_live_views_share_no_models_and_render_only_once(monkeypatch):
    first = DETPlot()
    monkeypatch.delattr(hv, "render")
    assert not first.figure.references() & DETPlot().figure.references()


def test_a_zoom_is_kept_until_the_limits_change():
    plot = LinePlot().update({"a": ([0, 1], [0, 1])})
    assert plot.figure.select(PanTool) and plot.figure.select_one(WheelZoomTool).modifiers == {"ctrl": True}
    plot.figure.x_range.update(start=0.4, end=0.6)
    assert plot.update({"a": ([0, 1], [1, 0])}).get_definition().x.limits == (0.4, 0.6)
    assert plot.update({"a": ([0, 20], [1, 0])}).get_definition().x.limits == (-1, 21)


def test_a_live_view_rejects_a_definition_of_another_kind():
    with pytest.raises(InputError, match="must have the layers"):
        LinePlot().show(define_det({}))


def test_histograms_have_unit_area_and_keep_their_threshold():
    plot = HistogramPlot().mark(3).update({"a": np.arange(100), "b": np.ones(7)})
    areas = get_data(plot, "densities")
    assert np.trapezoid(np.squeeze(areas["ys"]), np.squeeze(areas["xs"])) == pytest.approx([1, 1])
    assert get_data(plot, "threshold")["x"] == [3]


def test_an_ellipse_lies_at_its_mahalanobis_distance():
    mean, covariance = np.array([1.0, -2.0]), np.array([[3.0, 1.0], [1.0, 0.5]])
    outline = get_data(EllipsePlot(deviations=2).update({"a": (mean, covariance)}), "ellipses")
    offsets = np.column_stack([np.squeeze(outline["xs"]), np.squeeze(outline["ys"])]) - mean
    assert np.vecdot(offsets, np.linalg.solve(covariance, offsets.T).T) == pytest.approx(4)


@pytest.mark.parametrize("values", [[0, 0], [5, 5], [1e-9, 1e9], [np.nan, 2], [4.5, 4.6]])
def test_a_logarithmic_axis_always_has_positive_limits_and_a_few_ticks(values):
    axis = define_lines({"a": ([1, 2], values)}, log_y=True).y
    assert 0 < axis.limits[0] < axis.limits[1] and 1 <= len(axis.ticks) <= 8


def test_grid_colours_follow_the_printed_values():
    cells = define_grid_map(range(6), [0], [[5.001, 5.002, 5.1, 6.0, 7.0, 7.0]]).layers["cells"].columns["colour"]
    reds = [int(colour[1:3], 16) for colour in cells]
    assert cells[0] == cells[1] and cells[4] == cells[5]
    assert 0 < 5 * (reds[1] - reds[2]) < reds[2] - reds[3]


def test_each_label_is_joined_to_its_own_point_and_error_bars_are_within_the_limits():
    points = {"plda": (1, 5.0), "fp-y": (1.01, 5.0), "fp-gly": (1.02, 5.01), "fp": (900, 4.0)}
    definition = define_scatter(points, log_x=True, labelled=True, y_intervals={"fp": (1.0, 9.0)})
    labels, leaders, bars = (definition.layers[name].columns for name in ("labels", "leaders", "error_bars"))
    for row, name in enumerate(labels["text"]):
        ends = list(zip(leaders["xs"][row], leaders["ys"][row], strict=True))
        assert ends == [points[name], (labels["x"][row], labels["y"][row])]
        assert labels["colour"][row] == get_colour(name)
    assert len(set(zip(np.round(labels["y"][:3], 1), labels["align"], strict=False))) == 3
    assert (bars["xs"], bars["ys"]) == ([[900, 900]], [[1, 9]])
    assert definition.y.limits[0] < 1 and definition.y.limits[1] > 9


def test_every_live_view_is_a_valid_panel_object():
    views = [
        HeatMap().update(np.eye(3)),
        GridMap().update([1, 2], [3], [[0.1, 0.2]]).mark(2, 3),
        ScatterPlot(labelled=True).update({"a": (1, 1), "b": (1, 1)}),
        *(kind().update({}) for kind in (DETPlot, HistogramPlot, LinePlot, ScatterPlot, EllipsePlot)),
    ]
    assert not check_integrity(pn.Column(*views).get_root().references()).error


def test_a_label_with_control_characters_can_be_overlaid():
    overlay = plots.plot_lines({"a\x1b": ([0, 1], [0, 1])})
    assert "a\ufffd" in [element.label for element in overlay]


def test_an_update_leaves_bokehs_global_validation_on_for_other_threads():
    plot, states = LinePlot(), []
    source = plot.figure.select_one({"name": "lines"}).data_source
    source.on_change("data", lambda attr, old, new: states.append(validation_on()))
    plot.update({"a": ([0, 1], [0, 1])})
    assert states == [True]
