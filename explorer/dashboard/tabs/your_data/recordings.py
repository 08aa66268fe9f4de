"""Two recordings, and how the evidence that they share a speaker grows with their duration."""

import io
import shlex

from markupsafe import Markup

from explorer.arrays import Floats
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card, Code
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page
from explorer.dashboard.tabs.your_data.code import format_call
from explorer.dashboard.tabs.your_data.section import Section
from explorer.dashboard.tabs.your_data.state import Slot, UploadState
from explorer.experiments import Experiment
from explorer.experiments.result_table import ResultTable
from explorer.experiments.two_recordings import STEPS, SYSTEMS, Hearing, hear
from explorer.files.source import Upload
from explorer.plots import LinePlot
from explorer.plots.bands import BandPlot
from explorer.plots.colours import GREEN, PINK
from explorer.speech import Clip

_MAX_MINUTES = 10
_SIDES = ("first", "second")
_X_LABEL = "Seconds of speech"
_TICKS = (0.5, 1, 2, 3, 5, 10, 20, 30)
_NAMES = dict(zip(SYSTEMS, ("PLDA", "FP-PLDA"), strict=True))
_CAUTION = markup.render_notes(
    [
        "The bundled model knows read English only: ten hours of audiobooks. On other languages, conversation, "
        "telephones or noise its scores can be confidently wrong. It is for learning, not for deciding who spoke."
    ]
)


class RecordingsSection(Section):
    title = "Two recordings"
    question = "Is it the same speaker?"
    limits = f"{_MAX_MINUTES} minutes"
    slots = tuple(
        Slot(side, f"{side.title()} recording", "WAV, FLAC, Ogg, MP3 or SPHERE; one voice", is_default=True)
        for side in _SIDES
    )
    has_example = False

    def __init__(self, page: Page) -> None:
        self._ratios = BandPlot(
            _X_LABEL, "Calibrated score (nats)", log_x=True, x_ticks=_TICKS, markers=True, legend="above"
        )
        self._variances = LinePlot(_X_LABEL, "Mean posterior variance", log_x=True, x_ticks=_TICKS, markers=True)
        self._steps, self._voices = Card("Second by second", span=7), Card("Each voice", self._variances, span=5)
        main_card = Card("Same speaker?", self._ratios, span=8)
        super().__init__(page, main_card, [self._steps, self._voices], [self._ratios, self._variances])

    def generate_steps(self, state: UploadState, experiment: Experiment) -> Steps:
        if len(state.files) < len(_SIDES):
            instructions = markup.render_finding(
                "Drop the other recording." if state.files else "Drop two recordings, each of one voice.",
                f"PLDA and FP-PLDA score them after {STEPS[0]:g} s of speech, then after more and more, up to "
                f"{STEPS[-1]:g} s. Any sample rate will do, and channels are mixed to one.",
            )
            yield lambda: self.show_instructions(instructions + _CAUTION)
            return
        files = [state.files[side][0] for side in _SIDES]
        clips = [Clip(io.BytesIO(file.data), file.name, longest_seconds=60 * _MAX_MINUTES) for file in files]
        outcome = state.get_or_compute("hearing", lambda: hear(*clips))
        if (hearing := outcome.value) is None:
            yield lambda: self.show_error(outcome)
        else:
            yield lambda: self._draw(hearing, outcome.warnings, _build_code(*files))

    def _draw(self, hearing: Hearing, notes: list[str], code: Code) -> None:
        self._steps.visible = self._voices.visible = True
        table = _build_table(hearing)
        self._ratios.update_bands(hearing.seconds.max(axis=0), hearing.ratios, hearing.margins)
        verdicts = {
            f"{label}, after {_format_durations(hearing, -1)}": _render_verdict(hearing, name)
            for name, label in _NAMES.items()
        }
        self.main_card.show(
            "The score is a log-likelihood ratio: above 0 favours one speaker. Other segments as long from the same "
            "recordings would score in a band this wide, 9 times in 10. Both come from held-out training speakers, "
            "not from the sidebar.",
            markup.render_figures(verdicts) + _CAUTION + markup.render_notes(notes),
            table=table,
            code=code,
        )
        rows = [
            [
                _format_durations(hearing, step),
                *(cell for name in SYSTEMS for cell in _format_cells(hearing, name, step)),
            ]
            for step in range(hearing.seconds.shape[1])
        ]
        headings = [cell for name in SYSTEMS for cell in (markup.render_system_label(name), "Same speaker")]
        first, second = hearing.voiced_seconds
        self._steps.show(
            f"The recordings hold {first:.1f} s and {second:.1f} s of speech, pauses left out; at most {STEPS[-1]:g} s "
            "is used. “Same speaker” is the posterior probability for a prior of 0.5.",
            markup.render_grid(["Speech", *headings], rows, "Scores second by second"),
            table=table,
            code=code,
        )
        labels = [f"{side} recording" for side in _SIDES]
        self._variances.update(
            dict(zip(labels, zip(hearing.seconds, hearing.variances, strict=True), strict=True)),
            dict(zip(labels, (GREEN, PINK), strict=True)),
            y_range=(0, 1.1 * hearing.variances.max()),
        )
        self._voices.show(
            "The posterior variance of each i-vector; 1 with no speech. FP-PLDA scores with this "
            "uncertainty, and PLDA leaves it to the calibration.",
            table=table,
            code=code,
        )


def _build_code(first: Upload, second: Upload) -> Code:
    lines = ["from explorer.experiments.two_recordings import hear", "from explorer.speech import Clip"]
    lines.append(f"print(hear({format_call('Clip', first)}, {format_call('Clip', second)}))")
    return shlex.join(["python", "-c", "; ".join(lines)]), "\n".join(lines)


def _format_durations(hearing: Hearing, step: int) -> str:
    return " and ".join(dict.fromkeys(f"{seconds:.3g}\N{NO-BREAK SPACE}s" for seconds in hearing.seconds[:, step]))


def _format_cells(hearing: Hearing, name: str, step: int) -> tuple[str, str]:
    probability = hearing.probabilities(name)[step]
    # A few hundred held-out trials cannot support more certainty than this.
    bound = "over " if probability > 0.99 else "under " if probability < 0.01 else ""
    return (
        f"{markup.format_signed(hearing.ratios[name][step], '+.1f')} ± {hearing.margins[name][step]:.1f}",
        bound + markup.format_percent(min(max(probability, 0.01), 0.99), 0),
    )


def _render_verdict(hearing: Hearing, name: str) -> Markup:
    ratio, margin = hearing.ratios[name][-1], hearing.margins[name][-1]
    words = "undecided" if abs(ratio) <= margin else "favours one speaker" if ratio > 0 else "favours two speakers"
    return Markup("{}: {}").format(_format_cells(hearing, name, -1)[0], words)


def _build_table(hearing: Hearing) -> ResultTable:
    columns: dict[str, Floats] = {}
    for side, seconds, variances in zip(_SIDES, hearing.seconds, hearing.variances, strict=True):
        columns |= {f"Seconds of the {side}": seconds, f"Mean variance of the {side}": variances}
    for name in SYSTEMS:
        columns |= {f"{name} log-likelihood ratio": hearing.ratios[name], f"{name} 90 % margin": hearing.margins[name]}
    rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    return ResultTable("Two recordings", "", dict.fromkeys(columns, ""), rows)
