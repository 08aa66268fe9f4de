import gc
import re
import weakref
from pathlib import Path
from urllib.parse import parse_qsl

import panel as pn
import param
import pytest

from explorer import InputError
from explorer.compute.cache import SHARED
from explorer.dashboard.lessons import LESSONS, get_step_view
from explorer.dashboard.tabs import TABS
from explorer.dashboard.view import PAGE_SETTINGS, View
from explorer.experiments import Experiment
from tests.dashboard.conftest import make_own_dataset

RESULT_TABS = ("compare", "duration", "cost", "inside", "wpcml")
SMALL = {"data": "simulated", "dimension": "20", "speaker_rank": "10"}
TABLE = "Errors and costs"


def get_query(session):
    return dict(parse_qsl(session.bridge.state["query"]))


def move_slider(session, name, *positions):
    """Drag a slider through ``positions`` and release it."""
    slider = session.get_roots()[name]
    for position in positions:
        slider.value = position
        session.finish()
    with param.edit_constant(slider):
        slider.value_throttled = positions[-1]


def test_every_setting_with_a_group_has_a_panel_widget(open_session):
    roots = open_session(**SMALL).get_roots()
    assert len(PAGE_SETTINGS) >= 25 and all(isinstance(roots[name], pn.widgets.Widget) for name in PAGE_SETTINGS)


@pytest.mark.parametrize(
    ("extras", "unavailable_count"), [((), 7), (("durations",), 0), (("durations", "precisions"), 0)]
)
def test_every_tab_works_on_own_data_or_says_why_not(open_session, extras, unavailable_count):
    session = open_session(same_gender="true")
    session.use_dataset(make_own_dataset(*extras))
    cards = [card for tab in RESULT_TABS for card in session.finish(tab=tab).values()]
    assert sum(card.parts["empty"] for card in cards if "Table V" not in card.heading) == unavailable_count
    disabled = {name for name, control in session.sidebar.controls.items() if control.widget.disabled}
    assert {"test_duration", "test_condition", "same_gender"} <= disabled and ("q_y" in disabled) == (not extras)

    table = session.finish(tab="compare")[TABLE].parts
    assert "&lt;b&gt;mine" in table["caption"] and ("fp-gly-duration" in table["body"]) == (extras == ("durations",))
    assert get_query(session) == {"data": "own", "gamma": "auto"}
    assert "LibriSpeech" in session.finish(data="bundled")[TABLE].parts["caption"]
    assert get_query(session) == {}
    assert "mine" in session.finish(data="own")[TABLE].parts["caption"]


def test_own_data_is_private_and_released_with_its_session(open_session):
    session, dataset = open_session(), make_own_dataset()
    session.finish()
    computed_count, reference = SHARED.computed, weakref.ref(dataset)
    session.use_dataset(dataset)
    session.finish()
    assert SHARED.computed == computed_count
    session.close(None)
    del dataset
    gc.collect()
    assert reference() is None


def test_forgetting_own_data_removes_its_figures_from_every_tab(open_session):
    session, dataset = open_session(systems="plda"), make_own_dataset()
    reference = weakref.ref(dataset)
    session.use_dataset(dataset)
    session.finish(seed=1)
    session.finish(tab="your-data")
    session.use_dataset(None)
    session.finish()
    del dataset
    gc.collect()
    assert session.panels["compare"].objects == [] and reference() is None
    assert "own" not in session.get_roots()["data"].values


def test_leaving_own_data_by_a_link_or_a_reload_gives_a_message(open_session):
    session = open_session(systems="plda")
    session.use_dataset(make_own_dataset())
    query = get_query(session)
    session.follow_link(**query)
    assert "mine" in session.finish()[TABLE].parts["caption"]
    session.follow_link()
    assert "not on your embeddings" in session.bridge.state["messages"][0]
    reloaded = open_session(**query).bridge.state
    assert reloaded["source"] == "bundled" and "Drop them again" in reloaded["messages"][0]


def test_another_upload_of_the_same_name_is_measured_again(open_session):
    session, sizes = open_session(systems="plda"), []
    for dimension in (12, 6):
        session.use_dataset(make_own_dataset(dimension=dimension))
        sizes.append(session.finish()[TABLE].exports.table().records()[0]["Bytes per posterior"])
    assert sizes == [96, 48]


def test_a_system_that_cannot_be_trained_is_marked_and_the_others_run(open_session):
    session = open_session(systems="plda,cosine")
    session.finish()
    dataset = make_own_dataset(speaker_count=40, vectors_per_speaker=10, dimension=512)
    with pytest.raises(InputError) as error:
        Experiment(dataset=dataset).evaluation("plda")
    session.use_dataset(dataset)
    cards = session.finish()
    assert str(error.value)[:30] in cards[TABLE].parts["body"]
    assert {row[0] for row in cards["DET curves"].exports.table().rows} == {"cosine"}


@pytest.mark.parametrize("has_earlier_result", [False, True])
def test_an_error_replaces_every_unfinished_card(open_session, monkeypatch, has_earlier_result):
    def raise_error(*arguments):
        raise InputError("Too few pairs.")

    session = open_session(tab="wpcml" if has_earlier_result else "your-data", **SMALL)
    session.finish()
    monkeypatch.setattr("explorer.dashboard.tabs.wpcml.learned_metric", raise_error)
    for card in session.finish(allow_messages=True, tab="wpcml", seed=1).values():
        assert card.parts["empty"] and card.parts["tools"] == [] and "Too few pairs." in card.parts["body"]
    assert session.bridge.state["error"] == "Too few pairs."


def test_ghosts_are_the_view_before_the_gesture_and_are_labelled(open_session):
    session = open_session(systems="plda", test_duration="10", **SMALL)
    assert "Faint" not in session.finish()["DET curves"].parts["caption"]
    move_slider(session, "test_duration", (5, 5), (4, 4), (3, 3))
    assert "with Test = 10 s." in session.cards["DET curves"].parts["caption"]
    assert "with Test = 10 s." in session.finish(threshold=1)["DET curves"].parts["caption"]
    move_slider(session, "test_duration", (2, 2), (1, 1))
    assert "with Test = 2 s." in session.cards["DET curves"].parts["caption"]
    session.follow_link(systems="plda", **SMALL)
    assert "Faint" not in session.finish()["DET curves"].parts["caption"]


@pytest.mark.parametrize(("name", "text", "override"), [("kappa", "3.3", "fitted"), ("test_duration", "2:8", "whole")])
def test_a_sliders_value_returns_when_its_checkbox_is_cleared(open_session, name, text, override):
    session = open_session(**{name: text}, **SMALL)
    checkbox = session.get_roots()[f"{name}_override"]
    checkbox.value = True
    assert session.view.format_query()[name] == override
    checkbox.value = False
    assert session.view.format_query()[name] == text


def test_the_speaker_rank_returns_when_the_dimension_is_raised_again(open_session):
    session = open_session(data="simulated", tab="your-data")
    move_slider(session, "dimension", 0)
    assert session.view.settings.speaker_rank == 20
    move_slider(session, "dimension", 1, 2)
    assert session.view.settings.speaker_rank == 70


def test_controls_that_no_shown_system_uses_are_dimmed_with_a_hint(open_session):
    session = open_session(systems="plda,fp-y", **SMALL)
    state = session.bridge.state
    assert {"beta", "q_y", "within_shrinkage"} <= set(state["dimmed"]) and "kappa" not in state["dimmed"]
    assert "systems=plda%2Cfp-y%2Cwpcml-pairs" in state["texts"]["hint-WPCML"]
    session.change(tab="wpcml")
    assert "beta" not in session.bridge.state["dimmed"] and session.bridge.state["texts"]["hint-WPCML"] == ""
    assert "Add" not in session.bridge.state["texts"]["hint-Shrinkage"]


def test_the_picker_keeps_the_order_of_selection_and_at_least_one_system(open_session):
    session = open_session(systems="plda", **SMALL)
    picker = session.get_roots()["systems"]
    picker.value = ["cosine", "plda"]
    assert session.view.settings.systems == ("plda", "cosine")
    picker.value = ["cosine"]
    picker.value = []
    assert picker.value == ["cosine"]


def test_the_cost_tab_has_intervals_and_measures_again_on_request(open_session):
    session = open_session(tab="cost", **SMALL)
    card = session.finish()["Measured beside Table II"]
    first = card.exports.table().records()
    assert len(first) == 9 and all(row["EER % low"] < row["EER %"] < row["EER % high"] for row in first)
    assert all(row["Difference % low"] < row["Difference % high"] and row["Verdict"] for row in first[1:])
    card.handle_request({"input": "measure", "value": ""})
    session.finish()
    for old, new in zip(first, card.exports.table().records(), strict=True):
        assert old["EER %"] == new["EER %"] and old["Seconds per trial"] != new["Seconds per trial"]


def test_inside_names_its_speaker(open_session):
    speaker = sorted(set(Experiment(**SMALL).trials.test.speakers))[2]
    cards = open_session(tab="inside", example="3", **SMALL).finish()
    assert cards["As a speaker talks"].parts["heading"] == f"As speaker {speaker} talks"
    assert f"speaker {speaker} " in cards["Precision Γ"].parts["caption"]


def test_the_caption_of_the_pairs_counts_what_the_plot_shows(open_session):
    cards = open_session(tab="wpcml", **SMALL).finish()
    for card in (cards["Pairs before"], cards["Pairs after"]):
        is_inside = [distance < 1 for kind, distance in card.exports.table().rows if kind == "dissimilar"]
        assert f"{100 * sum(is_inside) / len(is_inside):.1f}\N{NO-BREAK SPACE}%" in card.parts["caption"]


def test_a_lesson_link_sets_the_controls_and_its_url_keeps_later_changes(open_session):
    session = open_session(lesson="short", step="2", cost="voxsrc")
    session.finish()
    assert (str(session.view.settings.test_duration), session.view.settings.cost) == ("1", "voxsrc")
    assert not open_session(lesson="short", step="2").bridge.state["differs_from_step"]
    session.finish(duration="", systems="")
    assert session.bridge.state["differs_from_step"] and "Step 2" in session.bridge.lesson
    assert open_session(**get_query(session)).view == session.view


def test_every_link_in_the_lessons_and_the_docs_is_valid():
    queries = [step.query for lesson in LESSONS.values() for step in lesson.steps]
    pages = Path(__file__).parents[2].glob("docs/*.md")
    linked = [query for page in pages for query in re.findall(r":5006/\?([^)>\s`]+)", page.read_text())]
    assert len(LESSONS) >= 6 and len(linked) >= 10
    for query in map(dict, map(parse_qsl, queries + linked)):
        view, errors = View().apply_changes(query)
        assert not errors and view.tab in TABS and get_step_view(query).lesson == view.lesson
