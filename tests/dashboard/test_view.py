import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.dashboard.view import MAX_SYSTEM_COUNT, PAGE_SETTINGS, View, check_page_range, get_page_choices
from explorer.experiments import Settings
from explorer.systems import SYSTEM_NAMES


def make_text_strategy(setting):
    if setting.kind == "boolean":
        return st.sampled_from(["true", "false"])
    if setting.kind == "duration":
        ends = st.lists(st.sampled_from(setting.stops), min_size=2, max_size=2).map(sorted)
        return ends.map(lambda pair: "{}:{}".format(*pair)) | st.just("whole")
    choices = [*(setting.stops or get_page_choices(setting)), *filter(None, [setting.none_text])]
    if setting.kind == "systems":
        return st.lists(st.sampled_from(choices), min_size=1, max_size=MAX_SYSTEM_COUNT).map(",".join)
    return st.sampled_from(choices).map(str)


OPTIONS = {"threshold": st.floats(allow_nan=False, allow_infinity=False).map(repr), "focus": st.just("wpcml-pairs")}
CHANGES = st.fixed_dictionaries(
    {}, optional={name: make_text_strategy(setting) for name, setting in PAGE_SETTINGS.items()} | OPTIONS
)


@given(CHANGES, CHANGES)
def test_a_query_restores_every_view_that_the_controls_reach_from_any_base(changes, base_changes):
    view, errors = View().apply_changes(changes)
    assert all("speaker_rank must be at most dimension" in error for error in errors)
    assert View().apply_changes(view.format_query()) == (view, [])
    base = View(View().apply_changes(base_changes)[0].settings)
    assert base.apply_changes(view.format_query(base)) == (view, [])


@given(st.dictionaries(st.sampled_from([*PAGE_SETTINGS, *vars(View())]) | st.text(), st.text() | st.floats().map(str)))
def test_any_query_gives_a_view_within_the_controls(changes):
    view, _ = View().apply_changes(changes)
    for name, setting in PAGE_SETTINGS.items():
        check_page_range(setting, getattr(view.settings, name))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("gamma", "1000", "On the page it must be between"),
        ("kappa", "500", "between 1 and 16"),
        ("beta", "nan", "beta must be a number"),
        ("seed", "99999", "between 0 and 20"),
        ("dimension", "5000", "dimension must be an integer"),
        ("speaker_rank", "120", "at most dimension"),
        ("duration", "1:3000", "between 0.5 and 60"),
        ("test_duration", "10:1", "shorter end first"),
        ("condition", "cave", "clean, room, telephone"),
        ("rank", "9000", "no such control"),
        ("data", "/etc", "bundled, neural, simulated"),
        ("cost", "0.3", "sre08"),
        ("systems", ",".join(SYSTEM_NAMES), "at most"),
        ("systems", "fp-gl-hlda", "not in the page's list"),
        ("threshold", "inf", "a finite number"),
        ("step", "0", "step must be an integer"),
    ],
)
def test_an_invalid_parameter_is_named_and_ignored(name, text, expected):
    view, errors = View().apply_changes({name: text, "q_y": "off"})
    assert view == View(Settings(q_y=False))
    assert len(errors) == 1 and errors[0].startswith(f"Ignored {name}=") and expected in errors[0]


def test_the_opening_view_is_within_the_controls_and_has_no_query():
    for name, setting in PAGE_SETTINGS.items():
        check_page_range(setting, getattr(Settings(), name))
    assert View().format_query() == {}
    assert View().apply_changes({"data": "neural"})[0].format_query() == {"data": "neural"}


def test_the_focus_follows_the_switches_and_a_threshold_stays_with_its_system():
    view, _ = View().apply_changes({"focus": "fp-gly", "threshold": "-3"})
    assert (view.focus, view.threshold) == ("fp-switches", -3)
    assert view.apply_changes({"test_duration": "2"})[0].threshold == -3
    flipped, _ = view.apply_changes({"q_lambda": "false"})
    assert (flipped.focus, flipped.threshold) == ("fp-switches", None)
    for changes in ({"focus": "plda"}, {"systems": "cosine"}, {"data": "simulated"}):
        assert view.apply_changes(changes)[0].threshold is None
