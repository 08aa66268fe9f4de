"""Error against duration, and Cumani's Table V on this data."""

from functools import partial

from explorer.compute.progress import track
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps, make_throttle, sleep_cancellably
from explorer.dashboard.tabs.base import NO_USABLE_SYSTEM, Page, Tab, build_code, show_unavailable
from explorer.dashboard.tabs.system_results import SystemResults
from explorer.dashboard.view import View
from explorer.datasets.duration import Duration
from explorer.errors import InputError
from explorer.evaluation import Evaluation
from explorer.experiments import Experiment
from explorer.experiments.duration_curves import SECONDS, by_test_duration, cut_to
from explorer.experiments.result_table import ResultTable
from explorer.experiments.settings import SET_BY_TABLES
from explorer.experiments.tables import corpus_notice, table_v
from explorer.plots import LinePlot

#: System → seconds → evaluation.
_Curves = dict[str, dict[float, Evaluation]]

_CUT_PYTHON = """from explorer.experiments.duration_curves import cut_to
for name in {names}:
    for seconds in {seconds}:
        result = cut_to(experiment, seconds, {vary!r}).evaluation(name)
        print(name, seconds, 100 * result.eer, result.min_dcf({cost!r}))"""
_BANDED_PYTHON = """from explorer.experiments.duration_curves import by_test_duration
for name in {names}:
    for seconds, result in by_test_duration(experiment, name).items():
        print(name, seconds, 100 * result.eer, result.min_dcf({cost!r}))"""
_TABLE_PYTHON = """from explorer.experiments.tables import table_v
for row in table_v(experiment).records():
    print(row)"""


class DurationTab(Tab):
    title = "Duration"
    shows_systems = True

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._eer = LinePlot("Seconds of speech", "EER (%)", log_x=True, log_y=True, markers=True)
        self._cost = LinePlot("Seconds of speech", "minDCF", log_x=True, markers=True)
        self.cards = [
            Card("Equal error rate", self._eer, tall=True),
            Card("Least cost", self._cost, tall=True),
            Card("Cumani's Table V on this data", span=12),
        ]

    def steps(self, view: View, experiment: Experiment) -> Steps:
        if experiment.dataset.has_durations:
            yield from self._generate_curve_steps(view, experiment)
            yield from self._generate_table_steps(experiment)
            return
        yield partial(
            self.cards[2].show_unavailable, "Table V needs speech cut to given durations; embeddings cannot be cut."
        )
        results = SystemResults(experiment)
        list(results.evaluate_provisionally())
        try:
            curves = {name: by_test_duration(experiment, name) for name in results.evaluations}
        except InputError as error:
            yield partial(show_unavailable, self.cards[:2], str(error))
        else:
            yield partial(self._draw_curves, view, results, curves, is_partial=False)

    def _generate_curve_steps(self, view: View, experiment: Experiment) -> Steps:
        # A stored data set serves the nearest duration that it has, which is then the one to plot.
        served = dict.fromkeys(experiment.dataset.served(Duration.parse(seconds)) for seconds in SECONDS)
        by_seconds = {each.low: SystemResults(cut_to(experiment, each.low, view.vary)) for each in served}
        overall = SystemResults(experiment)

        def draw() -> None:
            curves: _Curves = {name: {} for name in overall.rows}
            for seconds, results in by_seconds.items():
                for name, row in results.rows.items():
                    overall.rows[name].error = overall.rows[name].error or row.error
                for name, evaluation in results.evaluations.items():
                    curves[name][seconds] = evaluation
            usable = {name: curve for name, curve in curves.items() if curve and not overall.rows[name].error}
            self._draw_curves(view, overall, usable, any(results.is_partial for results in by_seconds.values()))

        is_due = make_throttle()
        for results in track(list(by_seconds.values()), "Cutting and scoring"):
            list(results.evaluate_provisionally())
            if is_due():
                yield draw
        yield draw
        sleep_cancellably()
        for results in by_seconds.values():
            yield from (draw for _ in results.evaluate_fully())

    def _generate_table_steps(self, experiment: Experiment) -> Steps:
        if reason := experiment.why_not("fp"):
            yield partial(
                self.cards[2].show_unavailable, f"Table V compares the extractor's own uncertainties. {reason}"
            )
            return
        fixed = experiment.replace(**{name: experiment.settings.get_default(name) for name in SET_BY_TABLES})
        table = table_v(fixed)
        command, python = build_code(fixed, _TABLE_PYTHON, "tables")
        yield lambda: self.cards[2].show(
            f"{corpus_notice(fixed)} {table.note}",
            markup.render_table(table),
            table=table,
            code=(f"{command} --only V", python),
            experiment=fixed.replace(same_gender=bool(fixed.trials.genders)),
        )

    def _draw_curves(self, view: View, results: SystemResults, curves: _Curves, is_partial: bool) -> None:
        if not curves:
            show_unavailable(self.cards[:2], NO_USABLE_SYSTEM)
            return
        experiment = results.select_usable_systems()
        settings, can_cut = experiment.settings, experiment.dataset.has_durations
        rows = [
            (name, seconds, 100 * result.eer, result.min_dcf(settings.cost))
            for name, curve in curves.items()
            for seconds, result in curve.items()
        ]
        cuts_both = can_cut and view.vary == "both"
        x_label = "Seconds of speech " + ("on each side" if cuts_both else "in the test")
        for plot, column in ((self._eer, 2), (self._cost, 3)):
            series = {name: (list(curves[name]), [row[column] for row in rows if row[0] == name]) for name in curves}
            x_range = (0.9 * SECONDS[0], 1.1 * SECONDS[-1]) if can_cut else None
            plot.update(series, x_range=x_range, y_range=(0, 1.02) if plot is self._cost else None)
            plot.figure.xaxis.axis_label = x_label
        self._cost.figure.yaxis.axis_label = f"minDCF ({settings.cost})"

        durations = list(next(iter(curves.values())))
        python = (_CUT_PYTHON if can_cut else _BANDED_PYTHON).format(
            names=list(curves), seconds=durations, vary=view.vary, cost=settings.cost
        )
        command, python = build_code(experiment, python, "compare" if can_cut else None)
        if command:
            sides = " ".join(f"--{side}-duration $seconds" for side in ("enrol", "test")[not cuts_both :])
            command = f"for seconds in {' '.join(f'{each:g}' for each in durations)}; do {command} {sides}; done"
        buttons = [
            markup.render_button("Cut both sides", cuts_both, vary="both"),
            markup.render_button(
                f"Cut the test only; enrol with {settings.enrol_duration.label}", not cuts_both, vary="test"
            ),
        ]
        notes = markup.render_notes(
            f"{name} is left out. {row.error}" for name, row in results.rows.items() if row.error
        )
        captions = (
            "Follow a line leftwards to see what short speech costs. Both axes are logarithmic, so the gap between "
            "two lines is their relative difference.",
            "The same trials at the threshold of least cost. A cost of 1 is no better than rejecting everybody."
            + ("" if can_cut else " Embeddings cannot be cut, so the tests are sorted into bands of duration."),
        )
        columns = dict.fromkeys(("System", x_label, "EER %", f"minDCF ({settings.cost})"), "")
        for card, caption in zip(self.cards, captions, strict=False):
            card.show(
                caption,
                markup.render_row(buttons * can_cut) + notes,
                table=ResultTable("Error against duration", "", columns, rows),
                code=(command, python),
                experiment=experiment,
                partial=is_partial,
            )
