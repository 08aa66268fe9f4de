"""What each setting of the switches costs in time, memory and accuracy, and how the time grows."""

from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from markupsafe import Markup

from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps, sleep_cancellably
from explorer.dashboard.tabs.base import NO_USABLE_SYSTEM, Page, Tab, build_code, show_unavailable
from explorer.dashboard.tabs.system_results import PYTHON, STAGES, SystemResults
from explorer.dashboard.view import View
from explorer.experiments import Experiment, Settings
from explorer.experiments.result_table import ResultTable
from explorer.experiments.schema import SWITCHED
from explorer.experiments.tables.paper_figures import TABLE_I, TABLE_II
from explorer.plots import LinePlot, ScatterPlot
from explorer.plots.colours import OLIVE, PURPLE, SKY
from explorer.systems import get_system
from explorer.systems.full_posterior import SWITCHES, format_fp_name

if TYPE_CHECKING:
    from explorer.experiments.growth import Growth

_STAGE_COLOURS = {"per utterance": SKY, "per set": OLIVE, "per trial": PURPLE}
# By their name in a URL: a button's label, an axis label, and the fields of a measurement that are summed.
_TIMES = {
    "all": ("All three", "Time to prepare a test and score it once (µs)", [f"seconds_per_{each}" for each in STAGES]),
    **{stage: (f"Per {stage}", f"Time per {stage} (µs)", [f"seconds_per_{stage}"]) for stage in STAGES},
}
_SIZES = {
    "all": ("Both", "A stored posterior and a prepared model (kB)", ["bytes_per_posterior", "bytes_per_model"]),
    "posterior": ("Stored posterior", "A stored posterior (kB)", ["bytes_per_posterior"]),
    "model": ("Prepared model", "A prepared model (kB)", ["bytes_per_model"]),
}
_GROWTH_PYTHON = """from explorer.experiments.growth import growth
measured = growth({name!r}, {axis!r})
for size, seconds in zip(measured.sizes, measured.seconds):
    print(size, *seconds)
print("slopes", measured.exponents)"""
_MEASURE_AGAIN = Markup('<button type="button" name="measure">Measure the times again</button>')
# Measurements are cached for all sessions, so a repetition's number must be new to the process.
_repetitions = count(1)


class CostTab(Tab):
    title = "Cost"

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._time, self._memory = (
            ScatterPlot("Cost", "EER (%)", log_x=True, labelled=True, size=11, alpha=0.9) for _ in range(2)
        )
        self._growth = {
            axis: LinePlot(label, "Time (µs)", log_x=True, log_y=True, markers=True, legend="above")
            for axis, label in {"M": "M, size of an i-vector", "S": "S, speaker dimensions"}.items()
        }
        self.cards = [
            Card("Error against time", self._time, tall=True),
            Card("Error against memory", self._memory, tall=True),
            Card("Measured beside Table II", span=12),
            *(Card(f"Growth with {axis}", plot) for axis, plot in self._growth.items()),
        ]
        self.cards[2].on_input = self._measure_again
        self._repetition = 0

    def find_unused_settings(self, settings: Settings) -> set[str]:
        return settings.replace(systems=[SWITCHED]).find_unused()

    def steps(self, view: View, experiment: Experiment) -> Steps:
        from explorer.experiments.growth import growth

        settings, repetition = experiment.settings, self._repetition
        fastest_first = sorted(SWITCHES, key=lambda name: (get_system(name).is_slow, -sum(SWITCHES[name])))
        joint = settings.basis == "joint"
        orders = {"plda": TABLE_I["plda"]}
        orders |= {settings.get_fp_name(*SWITCHES[name], joint): TABLE_II[name] for name in fastest_first}
        results = SystemResults(experiment.replace(systems=list(orders)))
        draw = partial(self._draw_costs, view, results, orders)

        for _ in results.evaluate_provisionally():
            results.measure(repetition)
            yield draw
        results.measure(repetition)
        yield draw
        sleep_cancellably()
        yield from (draw for _ in results.evaluate_fully())
        results.resample()
        yield draw

        name = format_fp_name(settings.q_gamma, settings.q_lambda, settings.q_y)
        for axis in self._growth:
            yield partial(self._draw_growth, name, axis, growth(name, axis))

    def _measure_again(self, name: str, value: str) -> None:
        self._repetition = next(_repetitions)
        self.page.change()

    def _draw_costs(self, view: View, results: SystemResults, orders: dict[str, tuple[str, str, str]]) -> None:
        if not results.evaluations:
            show_unavailable(self.cards[:3], results.rows["plda"].error or NO_USABLE_SYSTEM)
            return
        show = partial(
            Card.show,
            table=results.build_table if results.is_complete else None,
            code=build_code(results.select_usable_systems(), PYTHON, "compare"),
            experiment=results.experiment,
            partial=results.is_partial,
        )
        error = next((row.error for row in results.rows.values() if row.error), None)
        plots = (
            (self._time, "time", _TIMES, 1e6, "Only Q_Y makes a trial cheaper; an utterance needs both Q_Γ and Q_Λ."),
            (self._memory, "memory", _SIZES, 1e-3, "Q_Γ shrinks a stored posterior, and Q_Y a prepared model."),
        )
        for card, (plot, option, kinds, scale, caption) in zip(self.cards, plots, strict=False):
            selected = getattr(view, option)
            _, plot.figure.xaxis.axis_label, fields = kinds[selected]
            rows = {name: results.rows[name] for name in results.evaluations}
            points = {
                name: (scale * sum(getattr(rows[name].measurement, each) for each in fields), 100 * result.eer)
                for name, result in results.evaluations.items()
            }
            intervals = {name: row.intervals["eer_interval"] for name, row in rows.items() if row.intervals}
            plot.update(points, y_intervals={name: (100 * low, 100 * high) for name, (low, high) in intervals.items()})
            buttons = [
                markup.render_button(label, kind == selected, **{option: kind}) for kind, (label, *_) in kinds.items()
            ]
            caption = (
                "Lower left is better. Bars are 95 % intervals; the table's paired differences are tighter. The "
                f"letters g, l and y name the switches that are on. {caption}"
            )
            show(card, error or caption, markup.render_row(buttons))
        show(
            self.cards[2],
            "Small figures are 95 % intervals from resampling speakers. Times are measured on one thread of the "
            "server. Under each is its order of growth in Cumani's Tables I and II, for i-vectors of size M and S "
            "speaker dimensions. Without Q_Λ, a set's M²S work is done in each utterance's factorisation, and is "
            "counted there.",
            results.render_table("Measured beside Table II", orders)
            + markup.render_notes(results.notes)
            + markup.render_row([_MEASURE_AGAIN]),
        )

    def _draw_growth(self, name: str, axis: str, measured: "Growth") -> None:
        times = zip(STAGES, measured.seconds.T, strict=True)
        self._growth[axis].update(
            {f"per {stage}": (measured.sizes, 1e6 * seconds) for stage, seconds in times}, _STAGE_COLOURS
        )
        slopes = {
            f"Slope per {stage}": markup.render_inline_note(
                markup.format_signed(round(slope, 1) + 0, ".1f"), f"paper: {order}"
            )
            for stage, slope, order in zip(STAGES, measured.exponents, TABLE_II[name], strict=True)
        }
        sizes = zip(measured.sizes.tolist(), measured.seconds.tolist(), strict=True)
        rows = [(name, size, *seconds, "Simulated i-vectors") for size, seconds in sizes]
        columns = ("System", axis, *(f"Seconds per {stage}" for stage in STAGES), "Data")
        self.cards[3 + "MS".index(axis)].show(
            f"Timed on simulated i-vectors; flip a switch to time another setting. A slope of 3 means {axis}³. At "
            "these sizes fixed costs still count, so slopes can fall short of the paper's orders.",
            markup.render_figures(slopes),
            heading=f"Growth with {axis}: {name}",
            table=ResultTable("Growth", "", dict.fromkeys(columns, ""), rows),
            code=("plda-explorer tables --only growth", _GROWTH_PYTHON.format(name=name, axis=axis)),
        )
