import base64
import io
import re
from contextlib import redirect_stdout

import numpy as np
import pytest
import soundfile
from bokeh.document import Document
from bokeh.events import Pan, PanEnd, PanStart, Tap
from panel.widgets import Widget

from explorer.datasets.clips import SAMPLE_RATE, list_clips
from explorer.errors import InputError
from explorer.experiments.listening import Excerpt, score_excerpts
from explorer.experiments.playground import Trial, learn_metric, run_em
from explorer.plots.spectrogram import define_spectrogram


def get_widget(card, label):
    return next(widget for widget in card.content.objects if isinstance(widget, Widget) and widget.label == label)


def move_slider(card, label, value):
    slider = get_widget(card, label)
    slider.value = slider.option_values.index(value)


def get_rows(card):
    return card.exports.table.rows


def run_code(card):
    with redirect_stdout(io.StringIO()) as output:
        exec(card.exports.code[1], {})
    return output.getvalue()


def test_the_playground_follows_its_sliders_and_the_sidebar(open_session):
    session = open_session(tab="playground", q_y="false", basis="joint", beta="2", gamma="0.05")
    cards = session.finish()
    move_slider(cards["Its scores"], "Test duration", 3.0)
    move_slider(cards["What Q_Λ loses"], "Angle between W and C", 20.0)
    move_slider(cards["Step through EM"], "EM iterations", 2)
    session.finish()
    trial = Trial(test_seconds=3, angle=20)
    expected = [(name, trial.compute_contours(name).score) for name in ("plda", "fp", "fp-gl-joint")]
    assert get_rows(cards["A trial to drag"]) == expected
    assert run_code(cards["A trial to drag"]).split() == [str(cell) for row in expected for cell in row]
    assert get_rows(cards["Training by EM"])[-1] == (2, run_em(2).log_likelihood)
    np.testing.assert_array_equal(get_rows(cards["WPCML's metric"]), learn_metric(2, 0.05).metric.matrix)
    for heading in ("Q_Λ, joint basis", "What Q_Λ loses", "Training by EM", "WPCML's metric"):
        assert "simulated" in cards[heading].parts["heading"]
        printed = [float(number) for number in re.findall(r"-?\d+\.\d*(?:e-?\d+)?", run_code(cards[heading]))]
        assert np.isclose(printed, get_rows(cards[heading])[-1][-1], atol=1e-6).any()
    np.testing.assert_array_equal(
        get_rows(session.finish(gamma="auto")["WPCML's metric"]), learn_metric(2, 0.4).metric.matrix
    )


def test_a_drag_keeps_its_utterance_when_it_passes_the_other(open_session):
    card = open_session(tab="playground").finish()["A trial to drag"]
    figure, trial, document = card.content.object, Trial(), Document()
    document.add_root(figure)

    def send(event_type, point):
        document.callbacks.trigger_event(event_type(figure, x=point[0], y=point[1]))

    send(PanStart, trial.test)
    send(Pan, trial.enrol)
    send(Pan, (0.5, 0.5))
    send(PanEnd, (0.5, 0.5))
    assert repr(Trial(test=(0.5, 0.5))) in card.exports.code[1]
    send(Tap, (-1.0, 0.0))
    assert repr(Trial(enrol=(-1.0, 0.0), test=(0.5, 0.5))) in card.exports.code[1]


def test_listen_plays_what_it_scores_and_never_offers_one_recording_twice(open_session):
    session = open_session(tab="listen")
    cards = session.finish()
    picker, verdict, names = cards["Pick two recordings"], cards["Same speaker?"], [clip.name for clip in list_clips()]
    enrol_menu, test_menu = get_widget(picker, "Enrolment"), get_widget(picker, "Test")
    assert "<dd>one speaker</dd>" in verdict.parts["body"] and "simulated" not in verdict.parts["heading"]
    enrol_menu.value = names[1]
    assert test_menu.value == names[0] and set(test_menu.values) == set(names) - {names[1]}

    test_menu.value = names[-1]
    get_widget(picker, "Test channel").value = "telephone"
    move_slider(picker, "Duration of each", 3.0)
    session.finish()
    test = Excerpt(names[-1], 3.0, "telephone")
    assert get_rows(verdict)[-1][-2] == score_excerpts(Excerpt(names[1], 3.0), test).ratios["fp-y"][-1] < 0
    assert "<dd>two speakers</dd>" in verdict.parts["body"] and "fp-y: right" in verdict.parts["body"]
    assert all("simulated" in card.parts["heading"] for card in (verdict, cards["Test"]))
    played = base64.b64decode(re.search(r'base64,([^"]+)', cards["Test"].parts["body"])[1])
    np.testing.assert_allclose(soundfile.read(io.BytesIO(played))[0], test.samples, atol=1e-4)
    assert len(test.samples) == 3 * SAMPLE_RATE


def test_two_excerpts_of_one_recording_are_rejected():
    name = list_clips()[0].name
    with pytest.raises(InputError, match="must be different recordings"):
        score_excerpts(Excerpt(name, 2), Excerpt(name, 5, "room"))


def test_a_spectrogram_shows_a_tone_at_its_frequency_and_time():
    times = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    definition = define_spectrogram(np.sin(2 * np.pi * 2000 * times) * (times > 1), SAMPLE_RATE)
    (levels,) = definition.layers["power"].columns["image"]
    assert levels[:, -1].argmax() / len(levels) * definition.y.limits[1] == pytest.approx(2, abs=0.05)
    assert levels[:, :90].max() == 0 and definition.x.limits == (0, 2)
