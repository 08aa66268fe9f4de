"""The checks, exercise feedback and widgets of `explorer.plots.course`."""

import numpy as np
import pytest

from explorer.plots import LinePlot
from explorer.plots.course import check, check_increasing, live, self_check, slider, switch
from explorer.plots.course.widgets import MAX_STATE_COUNT, STATIC_VARIABLE


@pytest.mark.parametrize("actual", [1.001, np.nan, [1.0, 0.0]])
def test_check_raises_on_a_difference(actual):
    with pytest.raises(AssertionError, match="the claim"):
        check("the claim", actual, 1.0, 1e-4)


@pytest.mark.parametrize("values", [(2, 1), (1, 1), (1, 3, 2), (1, np.nan), (1,)])
def test_check_increasing_raises_on_any_other_order(values):
    with pytest.raises(AssertionError, match="the claim"):
        check_increasing("the claim", *values)


def test_self_check_accepts_only_the_right_answer(capsys):
    for answer in (2.0, 2.1, [2.0, 2.0], np.nan, "two"):
        self_check(answer, 2.0)
    for answer in (np.eye(2), np.ones((2, 2)), np.ones(3)):
        self_check(answer, [1, 0], transform=lambda matrix: matrix @ [1, 0])
    verdicts = [line[:7] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == ["Correct", *["Not yet"] * 4, "Correct", "Not yet", "Not yet"]


def make_widget(value_count):
    plot = LinePlot()

    def update_view(height, negate):
        plot.update({"line": ([0, 1], [0, -height if negate else height])})
        return f"{height} {negate}"

    return plot, live(update_view, plot, height=slider("Height", list(range(value_count)), 1), negate=switch("Negate"))


def test_controls_update_the_plot_and_the_caption():
    plot, ((height, negate), caption, _) = make_widget(3)
    height.value, negate.value = 2, True
    assert caption.value == "2 True" and plot.get_definition().layers["lines"].columns["ys"][0][1] == -2


def test_static_widget_with_too_many_states_is_disabled_and_says_so(monkeypatch):
    monkeypatch.setenv(STATIC_VARIABLE, "1")
    (height, negate, note), caption, _ = make_widget(MAX_STATE_COUNT)[1]
    assert height.disabled and negate.disabled and "plda-explorer lab" in note.value and caption.value == "1 False"
