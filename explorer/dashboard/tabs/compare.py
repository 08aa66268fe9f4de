"""DET curves, score histograms with a threshold, and the table of errors and costs."""

from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.components.sidebar import format_value
from explorer.dashboard.runner import Steps, sleep_cancellably
from explorer.dashboard.tabs.base import NO_USABLE_SYSTEM, Page, Tab, build_code, show_unavailable
from explorer.dashboard.tabs.system_results import PYTHON, SystemResults
from explorer.dashboard.view import PAGE_SETTINGS, View, resolve_system
from explorer.evaluation import Cost, Evaluation
from explorer.experiments import Experiment, Settings
from explorer.experiments.comparison import collect_notes, describe_protocol
from explorer.experiments.metric_view import get_regularisation_notes
from explorer.experiments.result_table import ResultTable
from explorer.plots import DETPlot, get_colour
from explorer.plots.histogram import ThresholdPlot
from explorer.systems import get_system

_SLIDER = Markup(
    '<input type="range" class="threshold" data-setting="threshold" aria-label="Threshold" '
    'min="{:.5g}" max="{:.5g}" step="any" value="{:.5g}">'
)
_DET_PYTHON = """for name in {names}:
    curve = experiment.evaluation(name).det
    for point in zip(curve.thresholds, 100 * curve.miss_rates, 100 * curve.false_accept_rates):
        print(name, *point)"""
_SCORES_PYTHON = """result = experiment.evaluation({name!r})
print(result.at_threshold({threshold!r}))
bins = result.histograms()
for row in zip(bins.edges, bins.edges[1:], bins.targets, bins.nontargets):
    print(*row)"""


class CompareTab(Tab):
    title = "Compare"
    shows_systems = True

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._det, self._scores = DETPlot(), ThresholdPlot()
        self._scores.on_point(lambda x, _: page.change(threshold=f"{x:.4g}"), drag=True)
        self.cards = [Card("DET curves", self._det, tall=True), Card("Scores", self._scores)]
        self.cards.append(Card("Errors and costs", span=12))
        self._results: SystemResults | None = None

    def steps(self, view: View, experiment: Experiment) -> Steps:
        results, previous = self._get_results(experiment), self.page.previous
        protocol = describe_protocol(experiment)

        def draw_table() -> None:
            self._draw_table(results, protocol)

        def draw() -> None:
            self._results = results
            draw_table()
            self._draw_curves(view, results, previous)

        yield from (draw for _ in results.evaluate_provisionally())
        yield draw
        if results.is_complete:
            return
        sleep_cancellably()
        yield from (draw for _ in results.evaluate_fully())
        usable = results.select_usable_systems()
        results.notes = collect_notes(usable) + get_regularisation_notes(usable)
        results.measure()
        yield draw_table
        results.resample()
        yield draw_table

    def _get_results(self, experiment: Experiment) -> SystemResults:
        shown = self._results
        if shown and shown.matches(experiment):
            return shown
        results = SystemResults(experiment)
        if shown and shown.experiment.dataset == experiment.dataset:
            # Time and memory depend only on the data's sizes.
            for name in results.rows.keys() & shown.rows.keys():
                results.rows[name].measurement = shown.rows[name].measurement
        return results

    def _draw_curves(self, view: View, results: SystemResults, previous: Experiment | None) -> None:
        experiment, evaluations = results.experiment, results.evaluations
        if not evaluations:
            show_unavailable(self.cards[:2], NO_USABLE_SYSTEM)
            return
        ghosts = _find_ghosts(previous, results) if previous else {}
        label = _describe_previous(previous.settings, experiment.settings) if previous and ghosts else ""
        self._det.update(evaluations, experiment.settings.cost, ghosts, ghost_label=f"before: {label}")
        self.cards[0].show(
            "Lower left is better. ● equal error, ◆ least cost, ○ your threshold. "
            + (f"Faint curves: before your change, with {label}." if ghosts else "Point at a curve for its threshold."),
            table=lambda: build_det_table(evaluations),
            code=build_code(experiment, _DET_PYTHON.format(names=list(evaluations))),
            experiment=experiment,
            partial=results.is_partial,
        )
        entries = {resolve_system(experiment.settings, entry): entry for entry in experiment.settings.systems}
        usable = {name: entry for name, entry in entries.items() if not results.rows[name].error}
        focus = resolve_system(experiment.settings, view.focus or "")
        if (name := focus if focus in usable else next(iter(usable))) in evaluations:
            self._draw_scores(results, name, usable, view.threshold)

    def _draw_scores(self, results: SystemResults, name: str, entries: dict[str, str], threshold: float | None) -> None:
        experiment, result = results.experiment, results.evaluations[name]
        cost = Cost.parse(experiment.settings.cost)
        point = result.at_least_cost(cost) if threshold is None else result.at_threshold(threshold)
        self._scores.update_result(result, cost).mark(point.threshold)
        unit = " (log-likelihood ratio, nats)" * get_system(name).gives_likelihood_ratios
        self._scores.figure.xaxis.axis_label = f"Score of {name}{unit}"
        self._det.mark(point, get_colour(name))
        edges = result.histograms().edges
        buttons = [
            markup.render_button(markup.render_system_label(system), system == name, focus=entry, threshold="")
            for system, entry in entries.items()
        ]
        figures = {
            "Threshold": markup.format_signed(point.threshold, ".4g"),
            "Misses": markup.format_percent(point.miss_rate),
            "False accepts": markup.format_percent(point.false_accept_rate),
            "Cost": f"{cost.normalised(point.miss_rate, point.false_accept_rate):.3f}",
        }
        self.cards[1].show(
            "Drag the threshold: trials to its right are accepted. The overlap of the two distributions is the error.",
            _SLIDER.format(edges[0], edges[-1], point.threshold)
            + markup.render_figures(figures)
            + markup.render_row([*buttons, markup.render_button("Least cost", threshold is None, threshold="")]),
            table=lambda: build_histogram_table(result, name),
            code=build_code(experiment, _SCORES_PYTHON.format(name=name, threshold=point.threshold)),
            experiment=experiment,
            partial=results.rows[name].is_provisional,
        )

    def _draw_table(self, results: SystemResults, protocol: str) -> None:
        experiment, names = results.experiment, list(results.evaluations)
        counted = [result for name, result in results.evaluations.items() if not results.rows[name].is_provisional]
        trials = f": {counted[0].targets:,} target and {counted[0].nontargets:,} other trials" if counted else ""
        self.cards[2].show(
            f"{experiment.dataset.label}{trials}. {protocol} Small figures are 95 % intervals from resampling "
            "speakers; a difference whose interval holds 0 is not significant. Times are measured on one thread of "
            "the server.",
            results.render_table("Errors and costs") + markup.render_notes(results.notes),
            table=results.build_table if names and results.is_complete else None,
            code=build_code(results.select_usable_systems(), PYTHON, "compare") if names else None,
            experiment=experiment,
            partial=results.is_partial,
        )


def build_det_table(evaluations: dict[str, Evaluation]) -> ResultTable:
    """Return the points of the DET curves of ``evaluations``."""
    rows = [
        (name, threshold, 100 * miss_rate, 100 * false_accept_rate)
        for name, result in evaluations.items()
        for threshold, miss_rate, false_accept_rate in zip(
            *(each.tolist() for each in vars(result.det).values()), strict=True
        )
    ]
    return ResultTable(
        "DET curves", "", dict.fromkeys(("System", "Threshold", "Misses %", "False accepts %"), ""), rows
    )


def build_histogram_table(result: Evaluation, name: str) -> ResultTable:
    """Return the score histograms of the system ``name`` and their bins."""
    bins = result.histograms()
    columns = (bins.edges[:-1], bins.edges[1:], bins.targets, bins.nontargets)
    rows = [(name, *row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    headings = ("System", "From", "To", "Target density", "Non-target density")
    return ResultTable("Scores", "", dict.fromkeys(headings, ""), rows)


def _find_ghosts(previous: Experiment, results: SystemResults) -> dict[str, Evaluation]:
    """The cached curves of ``previous`` that the latest gesture has moved or renamed."""
    current, ghosts = results.experiment.settings, {}
    for entry in previous.settings.systems:
        name = resolve_system(previous.settings, entry)
        if entry in current.systems and previous.is_ready(name):
            ghosts[name] = previous.evaluation(name)
    return {name: ghost for name, ghost in ghosts.items() if results.evaluations.get(name) is not ghost}


def _describe_previous(previous: Settings, current: Settings) -> str:
    """The values of ``previous`` that differ in ``current``, such as ``Test = 1–10 s``."""
    return ", ".join(
        f"{setting.label.partition(',')[0]} = {format_value(setting, value)}"
        for name, setting in PAGE_SETTINGS.items()
        if (value := getattr(previous, name)) != getattr(current, name)
    )
