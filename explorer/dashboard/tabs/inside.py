"""The three matrices that the switches act on, a speaker's posterior, and what the switches do to the scores."""

import numpy as np

from explorer.arrays import Floats
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps
from explorer.dashboard.tabs.base import Page, Tab, build_code, show_unavailable
from explorer.dashboard.view import View
from explorer.embeddings import Embeddings
from explorer.experiments import Experiment, Settings, inside
from explorer.experiments.result_table import ResultTable
from explorer.experiments.schema import SWITCHED
from explorer.plots import EllipsePlot, HeatMap, ScatterPlot
from explorer.plots.colours import KINDS, ORANGE, PINK, PURPLE, SKY

_MAX_ROW_COUNT = 100
_COLOUR_LIMIT = 0.1
# By the field of `inside.Matrices`: the heading, the switch as a setting and as a symbol, and the caption.
_MAPS = {
    "precision": ("Precision Γ", "q_gamma", "Q_Γ", "The embedding's precision, after the U_T rotation."),
    "residual": (
        "Residual W + C",
        "q_lambda",
        "Q_Λ",
        "Channel noise plus this cut's own uncertainty. Try the other basis.",
    ),
    "speaker_precision": ("Speaker I + D", "q_y", "Q_Y", "The precision of the speaker's posterior."),
}
_IMPORT = "from explorer.experiments import inside\n"
_POSTERIORS_PYTHON = """for speech, (mean, covariance) in inside.speaker_posteriors(experiment, {}).items():
    print(speech, mean.tolist(), covariance.tolist())"""
_SCORES_PYTHON = """scores = inside.exact_and_approximate(experiment)
print("correlation and mean difference", inside.agreement(scores))
for is_target, (exact, approximate) in scores.items():
    print(is_target, exact.tolist(), approximate.tolist())"""


class InsideTab(Tab):
    title = "Inside FP-PLDA"

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._maps = [HeatMap("Dimension", "Dimension") for _ in _MAPS]
        self._ellipses = EllipsePlot("Strongest speaker factor", "Second speaker factor", match_aspect=False)
        self._scores = ScatterPlot("Exact score (nats)", "Score under the switches (nats)", diagonal=True, size=5)
        self.cards = [Card(about[0], plot, span=4) for about, plot in zip(_MAPS.values(), self._maps, strict=True)]
        self.cards += [Card("As a speaker talks", self._ellipses), Card("Exact against approximate", self._scores)]

    def find_unused_settings(self, settings: Settings) -> set[str]:
        return settings.replace(systems=[SWITCHED]).find_unused()

    def steps(self, view: View, experiment: Experiment) -> Steps:
        if reason := experiment.why_not(experiment.settings.switched_system):
            yield lambda: show_unavailable(self.cards, reason)
            return
        cut = inside.speaker_cuts(experiment.trials.test, view.example)[:1]
        assert cut.speakers is not None
        speaker, found = str(cut.speakers[0]), inside.matrices(experiment, cut)
        maps = {name: inside.normalised(getattr(found, name)) for name in _MAPS}
        fractions = {name: inside.off_diagonal_share(matrix) for name, matrix in maps.items()}
        yield lambda: self._draw_maps(view, experiment, _describe_cut(cut, speaker), maps, fractions)
        posteriors = inside.speaker_posteriors(experiment, view.example)
        yield lambda: self._draw_posteriors(view, experiment, speaker, posteriors)
        scores = inside.exact_and_approximate(experiment)
        yield lambda: self._draw_scores(experiment, scores)

    def _draw_maps(
        self, view: View, experiment: Experiment, cut_label: str, maps: dict[str, Floats], fractions: dict[str, float]
    ) -> None:
        for card, plot, (name, matrix) in zip(self.cards, self._maps, maps.items(), strict=False):
            _, setting, symbol, caption = _MAPS[name]
            on, corner = getattr(experiment.settings, setting), matrix[:_MAX_ROW_COUNT, :_MAX_ROW_COUNT]
            plot.update(np.triu(corner) if on else corner, _COLOUR_LIMIT)
            verdict = "drops" if on else "is off, but would drop"
            card.show(
                f"{caption} {cut_label}, scaled to a unit diagonal"
                + (f"; the first {len(corner)} rows." if len(corner) < len(matrix) else ".")
                + " Lower half: what is kept. Upper half: what was there." * on,
                markup.render_finding(
                    f"{symbol} {verdict}", f"{markup.format_percent(fractions[name], 1)} of the squared entries."
                ),
                table=lambda matrix=matrix: _build_matrix_table(matrix),  # type: ignore[misc]
                experiment=experiment,
                code=build_code(
                    experiment,
                    f"{_IMPORT}cut = inside.speaker_cuts(experiment.trials.test, {view.example})\n"
                    f"print(inside.normalised(inside.matrices(experiment, cut).{name}).tolist())",
                ),
            )

    def _draw_posteriors(
        self, view: View, experiment: Experiment, speaker: str, found: dict[str, tuple[Floats, Floats]]
    ) -> None:
        self._ellipses.update(found, colours=dict(zip(found, (ORANGE, PINK, PURPLE, SKY), strict=False)))
        rows = [
            (label, *mean.tolist(), *covariance.ravel()[[0, 1, 3]].tolist())
            for label, (mean, covariance) in found.items()
        ]
        columns = dict.fromkeys(("Speech", "Mean 1", "Mean 2", "Variance 1", "Covariance", "Variance 2"), "")
        self.cards[3].show(
            f"Where the model believes speaker {speaker} lies, to two standard deviations. More speech, smaller "
            "ellipse; PLDA would draw every single cut's the same size. Raise κ to widen the short ones.",
            markup.render_row([markup.render_button("Another speaker", example=view.example % 10_000 + 1)]),
            heading=f"As speaker {speaker} talks",
            table=ResultTable("Speaker posteriors", "", columns, rows),
            experiment=experiment,
            code=build_code(experiment, _IMPORT + _POSTERIORS_PYTHON.format(view.example)),
        )

    def _draw_scores(self, experiment: Experiment, scores: dict[bool, Floats]) -> None:
        name, (correlation, difference) = experiment.settings.switched_system, inside.agreement(scores)
        kinds = dict(zip(KINDS, scores.values(), strict=True))
        self._scores.update({label: (pair[0], pair[1]) for label, pair in kinds.items()}, KINDS)
        self._scores.figure.yaxis.axis_label = f"Score of {name} (nats)"
        rows = [(label, *trial) for label, pair in kinds.items() for trial in pair.T.tolist()]
        self.cards[4].show(
            "Each dot is one trial of a sample. On the dashed line the switches changed nothing; scatter about it "
            "reorders trials, which is what costs accuracy.",
            markup.render_finding(
                f"Correlation {correlation:.4f};", f"scores move by {difference:.2f} nats on average."
            ),
            table=ResultTable("Scores", "", dict.fromkeys(("Trial", "Exact", "Approximate"), ""), rows),
            experiment=experiment,
            code=build_code(experiment, _IMPORT + _SCORES_PYTHON),
        )


def _describe_cut(cut: Embeddings, speaker: str) -> str:
    speech = "" if cut.durations is None else f" with {cut.durations[0]:.1f}\N{NO-BREAK SPACE}s of speech"
    return f"One cut of speaker {speaker}{speech}"


def _build_matrix_table(matrix: Floats) -> ResultTable:
    columns = {f"Column {column + 1}": "" for column in range(len(matrix))}
    return ResultTable("Matrix", "", columns, list(map(tuple, matrix.tolist())))
