"""The models in two dimensions: a trial to drag, the two bases of Q_Λ, EM and WPCML."""

from functools import lru_cache, partial

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps, sleep_cancellably
from explorer.dashboard.tabs.base import Page, Tab
from explorer.dashboard.tabs.card_widgets import OptionSlider, stack_widgets
from explorer.dashboard.view import PAGE_SETTINGS, View
from explorer.experiments import Experiment, Settings
from explorer.experiments.playground import MetricView, Trial, learn_metric, run_em
from explorer.experiments.playground.em import SPEAKER_COUNT, VECTORS_PER_SPEAKER
from explorer.experiments.playground.trial import TRIAL_COUNT
from explorer.experiments.result_table import ResultTable
from explorer.plots import Plot
from explorer.plots.playground import TrialPlot, define_em_step, define_metric, define_residual
from explorer.systems.full_posterior import format_fp_name

_USED_SETTINGS = {"q_gamma", "q_lambda", "q_y", "basis", "beta", "gamma"}
_DURATIONS = {f"{seconds:g} s": seconds for seconds in (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 30.0, 60.0)}
_ANGLES = {f"{degrees}°": float(degrees) for degrees in range(0, 91, 5)}
_ITERATIONS = {str(count): count for count in range(16)}
_AUTOMATIC_GAMMA = 0.8 / 2  # the rule for gamma=auto, 0.8 / d, in two dimensions
_BASIS_SYSTEMS = ("fp", "fp-l", "fp-l-joint", "plda")
_BASIS_CAPTIONS = {
    False: "The axes are W's eigenvectors, so W is upright; but the test's uncertainty C is not. Q_Λ keeps only the "
    "upright ellipse, and so forgets which direction was reliable.",
    True: "These axes make W a circle and a typical C upright as well. W + C is then nearly upright already, so Q_Λ "
    "has almost nothing to discard, at the same cost per trial.",
}
_IMPORT = "from explorer.experiments.playground import "

_simulate_trials = lru_cache(maxsize=256)(Trial.simulate_trials)


class PlaygroundTab(Tab):
    title = "Playground"
    uses_settings = False

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        trial = Trial()
        self._sliders = {
            "enrol_seconds": OptionSlider("Enrolment duration", _DURATIONS, trial.enrol_seconds, self._rerun_steps),
            "test_seconds": OptionSlider("Test duration", _DURATIONS, trial.test_seconds, self._rerun_steps),
            "angle": OptionSlider("Angle between W and C", _ANGLES, trial.angle, self._rerun_steps),
        }
        self._iteration = OptionSlider("EM iterations", _ITERATIONS, 0, self._rerun_steps)
        # These first definitions are placeholders that need no compiled kernel: this runs on the event loop.
        self._trial_plot = TrialPlot(trial, systems=())
        self._trial_plot.on_move = self._show_scores
        self._residual_plots = {joint: Plot(define_residual(trial.compute_residual(joint))) for joint in (False, True)}
        self._em_plot, self._metric_plot = Plot(define_em_step(run_em(0))), Plot(define_metric(learn_metric()))

        *duration_sliders, angle_slider = self._sliders.values()
        self._trial_card = Card("A trial to drag", self._trial_plot, span=8, tall=True)
        self._scores_card = Card("Its scores", stack_widgets(*duration_sliders), span=4)
        self._residual_cards = {
            joint: Card(f"Q_Λ, {name} basis", self._residual_plots[joint], span=4)
            for joint, name in ((False, "paper's"), (True, "joint"))
        }
        self._loss_card = Card("What Q_Λ loses", stack_widgets(angle_slider), span=4)
        self._em_card = Card("Training by EM", self._em_plot, span=4)
        self._iteration_card = Card("Step through EM", stack_widgets(self._iteration), span=4)
        self._metric_card = Card("WPCML's metric", self._metric_plot, span=4, tall=True)
        self.cards = [self._trial_card, self._scores_card, *self._residual_cards.values(), self._loss_card]
        self.cards += [self._em_card, self._iteration_card, self._metric_card]

    def _rerun_steps(self) -> None:
        """Run the steps again, after one of this tab's widgets has changed."""
        self.page.change()

    def find_unused_settings(self, settings: Settings) -> set[str]:
        return set(PAGE_SETTINGS) - _USED_SETTINGS

    def steps(self, view: View, experiment: Experiment) -> Steps:
        settings, iteration_count = view.settings, self._iteration.selected
        switched = format_fp_name(settings.q_gamma, settings.q_lambda, settings.q_y, settings.basis == "joint")
        systems = tuple(dict.fromkeys(["plda", "fp", switched]))
        gamma = settings.gamma or _AUTOMATIC_GAMMA
        values = {name: slider.selected for name, slider in self._sliders.items()}
        trial, metric = Trial(**values), learn_metric(settings.beta, gamma)
        for system in systems:  # compiles any kernel here, so that a drag on the event loop does not
            trial.compute_contours(system)

        def draw() -> None:
            self._trial_plot.update(systems, **values)
            self._show_scores()
            self._draw_residuals(trial)
            self._draw_em(iteration_count)
            self._draw_metric(metric, settings.beta, gamma)

        yield draw
        sleep_cancellably(0.1)
        yield partial(self._show_losses, trial, _simulate_trials(trial, _BASIS_SYSTEMS))

    def _show_scores(self) -> None:
        trial, systems = self._trial_plot.trial, self._trial_plot.systems
        scores = {system: trial.compute_contours(system).score for system in systems}
        table = ResultTable("Scores", "", {"System": "", "Score (nats)": ""}, list(scores.items()))
        code = f"for system in {systems}:\n    print(system, trial.compute_contours(system).score)"
        _show_simulated(
            self._trial_card,
            "Drag either utterance, or click where the nearer should go. Shading is each one's uncertainty C. A test "
            "inside a thick contour scores above 0; the thin contours pass through the test.",
            table=table,
            python=_build_trial_python(trial, code),
        )
        rows = [
            [markup.render_system_label(name), markup.format_signed(score), "same" if score > 0 else "different"]
            for name, score in scores.items()
        ]
        _show_simulated(
            self._scores_card,
            "PLDA ignores the durations. FP-PLDA forgives a difference along the direction in which a short utterance "
            "is uncertain. The sidebar's switches choose the dashed approximation.",
            markup.render_grid(["System", "Score (nats)", "Speaker"], rows, "Scores"),
        )

    def _draw_residuals(self, trial: Trial) -> None:
        for joint, card in self._residual_cards.items():
            residual = trial.compute_residual(joint)
            self._residual_plots[joint].show(define_residual(residual))
            matrices = {"W": residual.within, "W + C": residual.exact, "kept": residual.kept}
            rows = [(name, *matrix.ravel()[[0, 1, 3]].tolist()) for name, matrix in matrices.items()]
            _show_simulated(
                card,
                _BASIS_CAPTIONS[joint],
                markup.render_figures({"Correlation discarded": f"{abs(residual.correlation):.2f}"}),
                ResultTable("Residual", "", dict.fromkeys(("Matrix", "(1, 1)", "(1, 2)", "(2, 2)"), ""), rows),
                _build_trial_python(
                    trial, f"view = trial.compute_residual(joint={joint})\nprint(view.within, view.exact, view.kept)"
                ),
            )

    def _show_losses(self, trial: Trial, results: dict[str, tuple[float, float]]) -> None:
        cells = [
            [markup.render_system_label(name), markup.format_percent(eer, 1), f"{error:.2f}"]
            for name, (eer, error) in results.items()
        ]
        rows = [(name, 100 * eer, error) for name, (eer, error) in results.items()]
        code = f"for system, (eer, error) in trial.simulate_trials({_BASIS_SYSTEMS}).items():\n"
        _show_simulated(
            self._loss_card,
            f"{2 * TRIAL_COUNT:,} trials at the durations above. Score error is the RMS difference from exact fp, in "
            "nats. fp-l is Q_Λ alone in the paper's basis. Set the angle to 0°: W's axes are then a typical C's too, "
            "and the two bases agree. This model exaggerates the loss: the Compare tab measures it on real speech.",
            markup.render_grid(["System", "EER", "Score error"], cells, "What Q_Λ loses"),
            ResultTable("Losses", "", dict.fromkeys(("System", "EER %", "RMS score error"), ""), rows),
            _build_trial_python(trial, code + "    print(system, 100 * eer, error)"),
        )

    def _draw_em(self, iteration_count: int) -> None:
        likelihoods = [run_em(count).log_likelihood for count in range(iteration_count + 1)]
        self._em_plot.show(define_em_step(run_em(iteration_count)))
        _show_simulated(
            self._em_card,
            f"{SPEAKER_COUNT} speakers of {VECTORS_PER_SPEAKER} vectors (grey), and each speaker's posterior mean "
            "(blue). Dotted ellipses are the truth.",
            table=ResultTable("EM", "", {"Iteration": "", "Log-likelihood": ""}, list(enumerate(likelihoods))),
            python=f"{_IMPORT}run_em\nfor count in range({len(likelihoods)}):\n"
            "    print(count, run_em(count).log_likelihood)",
        )
        gain = markup.format_signed(likelihoods[-1] - likelihoods[-2], "+.5f") if iteration_count else "–"
        figures = {"Log-likelihood per vector": markup.format_signed(likelihoods[-1], ".4f"), "Last gain": gain}
        _show_simulated(
            self._iteration_card,
            "The starting point takes each speaker's average for the speaker, so B holds half of W. Each E-step "
            "shrinks the averages to posterior means, and each M-step refits B and W to those posteriors. The "
            "log-likelihood never falls.",
            markup.render_figures(figures),
        )

    def _draw_metric(self, view: MetricView, beta: float, gamma: float) -> None:
        self._metric_plot.show(define_metric(view))
        figures = {
            "Active pairs": f"{view.is_active.sum()} of {len(view.dissimilar)}",
            "Eigenvalues of M": ", ".join(f"{abs(value):.2f}" for value in view.metric.spectrum),
        }
        _show_simulated(
            self._metric_card,
            "Move β and γ in the sidebar. Green is the margin, at distance 1 under M; γ pulls it to the dotted circle. "
            "β acts only on the ringed pairs, on or inside it.",
            markup.render_figures(figures),
            ResultTable("M", "", {"Column 1": "", "Column 2": ""}, list(map(tuple, view.metric.matrix.tolist()))),
            f"{_IMPORT}learn_metric\nprint(learn_metric({beta}, {gamma}).metric.matrix)",
        )


def _show_simulated(
    card: Card, caption: str, body: str = "", table: ResultTable | None = None, python: str = ""
) -> None:
    heading = f"{card.heading} (simulated)" if table else None  # it also names the downloads
    card.show(caption, body, heading=heading, table=table, code=(None, python) if python else None)


def _build_trial_python(trial: Trial, lines: str) -> str:
    return f"{_IMPORT}Trial\ntrial = {trial!r}\n{lines}"
