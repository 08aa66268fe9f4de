"""Two bundled clips to play, see and score."""

import base64
from functools import partial

import numpy as np
from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page, Tab
from explorer.dashboard.tabs.card_widgets import OptionSlider, create_menu, stack_widgets
from explorer.dashboard.view import PAGE_SETTINGS, View
from explorer.datasets.clips import CREDIT, SAMPLE_RATE, list_clips
from explorer.experiments import Experiment, Settings
from explorer.experiments.listening import Excerpt, score_excerpts
from explorer.experiments.result_table import ResultTable
from explorer.experiments.two_recordings import SYSTEMS, Hearing
from explorer.plots import Plot
from explorer.plots.bands import BandPlot
from explorer.plots.definition import Definition
from explorer.plots.spectrogram import define_spectrogram

_SIDES = ("Enrolment", "Test")
_DURATIONS = {f"{seconds:g} s": seconds for seconds in (1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 10.0)}
_DEFAULT_SECONDS = 5.0
_CONDITIONS = {"Clean": "clean", "Room (simulated)": "room", "Telephone (simulated)": "telephone"}
_CONDITION_CAPTIONS = {
    "clean": "As recorded. Horizontal stripes are the harmonics of the voice's pitch.",
    "room": "Real speech in a simulated room: reverberation smears each sound to the right, and noise fills the gaps.",
    "telephone": "Real speech through a simulated telephone, which keeps only about 0.3 to 3.4 kHz.",
}
_GENDERS = {"f": "female", "m": "male"}
_PYTHON = """from explorer.experiments.listening import Excerpt, score_excerpts
hearing = score_excerpts({!r}, {!r})
print(hearing.seconds, hearing.ratios, hearing.margins)"""


class ListenTab(Tab):
    title = "Listen"
    uses_settings = False

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        enrol, test = (clip.name for clip in list_clips()[:2])
        self._enrol = create_menu("Enrolment", _get_clip_options(), enrol, self._handle_enrol_change)
        self._test = create_menu("Test", _get_clip_options(excluded=enrol), test, self._rerun_steps)
        self._conditions = [create_menu(f"{side} channel", _CONDITIONS, "clean", self._rerun_steps) for side in _SIDES]
        self._duration = OptionSlider("Duration of each", _DURATIONS, _DEFAULT_SECONDS, self._rerun_steps)
        ticks = (0.5, 1, 2, 3, 5, 10)
        self._scores = BandPlot(
            "Seconds of speech, without pauses",
            "Calibrated score (nats)",
            log_x=True,
            x_ticks=ticks,
            x_range=(0.9 * ticks[0], 1.1 * ticks[-1]),
            markers=True,
            legend="above",
        )
        self._spectrograms = [Plot(define_spectrogram(np.zeros(SAMPLE_RATE), SAMPLE_RATE)) for _ in _SIDES]
        widgets = stack_widgets(self._enrol, self._test, *self._conditions, self._duration)
        self._picker_card = Card("Pick two recordings", widgets, span=4)
        self._verdict_card = Card("Same speaker?", self._scores, span=8)
        self._audio_cards = [Card(side, plot) for side, plot in zip(_SIDES, self._spectrograms, strict=True)]
        self.cards = [self._picker_card, self._verdict_card, *self._audio_cards]

    def _rerun_steps(self) -> None:
        """Run the steps again, after one of this tab's widgets has changed."""
        self.page.change()

    def find_unused_settings(self, settings: Settings) -> set[str]:
        return set(PAGE_SETTINGS)

    def steps(self, view: View, experiment: Experiment) -> Steps:
        enrol, test = excerpts = [
            Excerpt(menu.value, self._duration.selected, condition.value)
            for menu, condition in zip((self._enrol, self._test), self._conditions, strict=True)
        ]
        spectrograms = [define_spectrogram(excerpt.samples, SAMPLE_RATE) for excerpt in excerpts]
        players = [_render_player(side, excerpt) for side, excerpt in zip(_SIDES, excerpts, strict=True)]
        yield partial(self._draw_audio, excerpts, spectrograms, players)
        yield partial(self._draw_verdict, enrol, test, score_excerpts(enrol, test))

    def _handle_enrol_change(self) -> None:
        """Remove the enrolment's recording from the test's menu; if it was selected there, swap the two."""
        options = _get_clip_options(excluded=self._enrol.value)
        previous_enrol = next(name for name in _get_clip_options().values() if name not in self._test.values)
        self._test.param.update(
            options=options, value=self._test.value if self._test.value in options.values() else previous_enrol
        )
        self.page.change()

    def _draw_audio(self, excerpts: list[Excerpt], spectrograms: list[Definition], players: list[Markup]) -> None:
        self._picker_card.show(f"Two cuts of one recording are too easy a trial, so they are not offered. {CREDIT}")
        for index, (side, excerpt) in enumerate(zip(_SIDES, excerpts, strict=True)):
            self._spectrograms[index].show(spectrograms[index])
            self._audio_cards[index].show(
                _CONDITION_CAPTIONS[excerpt.condition],
                players[index],
                heading=f"{side}: {excerpt.name}, {excerpt.seconds:g} s{_describe_channel(excerpt)}",
            )

    def _draw_verdict(self, enrol: Excerpt, test: Excerpt, hearing: Hearing) -> None:
        self._scores.update_bands(hearing.seconds.max(axis=0), hearing.ratios, hearing.margins)
        is_target = enrol.clip.speaker == test.clip.speaker
        figures = {"Truth": "one speaker" if is_target else "two speakers"}
        for name in SYSTEMS:
            score = hearing.ratios[name][-1]
            verdict = f"{'one speaker' if score > 0 else 'two speakers'}, {markup.format_signed(score, '+.1f')}"
            figures[f"{name}: {'right' if (score > 0) == is_target else 'wrong'}"] = verdict
        columns = {f"{side} speech (s)": seconds for side, seconds in zip(_SIDES, hearing.seconds, strict=True)}
        for name in SYSTEMS:
            columns |= {f"{name} score": hearing.ratios[name], f"{name} margin": hearing.margins[name]}
        rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
        self._verdict_card.show(
            "A log-likelihood ratio above 0 favours one speaker; the verdict is the last point. Other stretches of the "
            "same recordings would score in a band this wide, 9 times in 10. The calibration mixes genders, so with "
            "little speech two voices of one gender often pass for one speaker.",
            markup.render_figures(figures),
            table=ResultTable("Scores", "", dict.fromkeys(columns, ""), rows),
            code=(None, _PYTHON.format(enrol, test)),
            heading=self._verdict_card.heading + _describe_channel(enrol, test),
        )


def _get_clip_options(excluded: str = "") -> dict[str, str]:
    return {
        f"Speaker {clip.speaker} ({_GENDERS[clip.gender]}), chapter {clip.chapter}": clip.name
        for clip in list_clips()
        if clip.name != excluded
    }


def _describe_channel(*excerpts: Excerpt) -> str:
    return " (simulated channel)" * any(excerpt.condition != "clean" for excerpt in excerpts)


def _render_player(side: str, excerpt: Excerpt) -> Markup:
    player = Markup('<audio controls aria-label="{}" style="width: 100%; height: 2.4rem" src="{}"></audio>')
    return player.format(f"{side} audio", f"data:audio/flac;base64,{base64.b64encode(excerpt.flac).decode()}")
