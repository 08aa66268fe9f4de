"""What β and γ do to the learned metric."""

from contextlib import suppress
from functools import partial
from itertools import pairwise, product

import numpy as np

from explorer.arrays import Floats
from explorer.dashboard.components import markup
from explorer.dashboard.components.card import Card
from explorer.dashboard.runner import Steps, sleep_cancellably
from explorer.dashboard.tabs.base import Page, Tab, build_code
from explorer.dashboard.tabs.system_results import render_difference
from explorer.dashboard.view import View
from explorer.errors import InputError
from explorer.evaluation.intervals import Interval
from explorer.experiments import Experiment, Settings
from explorer.experiments.comparison import collect_notes, describe_protocol
from explorer.experiments.metric_view import get_regularisation_notes, learned_metric, pair_distances
from explorer.experiments.result_table import ResultTable
from explorer.experiments.schema import PAIRED
from explorer.models.wpcml import WPCML
from explorer.plots import GridMap, HistogramPlot, LinePlot, get_colour
from explorer.plots.colours import DIFFERENT, GREY, SAME
from explorer.plots.definition import compute_limits
from explorer.systems.search import MetricSearch
from explorer.systems.wpcml import METRIC_TOLERANCE

_PAIR_COLOURS = {"similar": SAME, "dissimilar": DIFFERENT}
_METRIC_PYTHON = """from explorer.experiments.metric_view import learned_metric
for number, value in enumerate(learned_metric(experiment).{}, 1):
    print(number, value)"""
_DISTANCES_PYTHON = """from explorer.experiments.metric_view import pair_distances
for kind, distances in pair_distances(experiment)[{!r}].items():
    print(kind, distances.tolist())"""
_SEARCH_PYTHON = """search = experiment.metric_search()
print(search.betas, search.gammas, search.min_cllrs.tolist(), (100 * search.eers).tolist())"""
_GAINS_PYTHON = """identity = experiment.replace(beta=1, gamma={gamma})
stages = [(experiment, "cosine"), (identity, {name!r}), (experiment, {name!r})]
eers = [each.evaluation(name).eer for each, name in stages]
replicates = [each.replicates(name) for each, name in stages]
print("EER %", *(100 * eer for eer in eers))
for index in (1, 2):
    interval = (replicates[index] - replicates[index - 1]).eer()
    print("change", 100 * (eers[index] - eers[index - 1]), 100 * interval.low, 100 * interval.high)"""
_TOLERANCE_LABEL = "tolerance"
#: A γ so large that M stays at I.
IDENTITY_GAMMA = 1e6
_STAGES = ("Cosine after centring", "WPCML's preprocessing (LDA, WCCN), with M = I", "The same, with the learned M")


class WPCMLTab(Tab):
    title = "WPCML"

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._map = GridMap("γ, pull of M towards I", "β, dissimilar weight")
        self._map.on_cell(lambda gamma, beta: page.change(beta=beta, gamma=gamma))
        self._spectrum = LinePlot("Direction, strongest first", "Eigenvalue of M", legend="above")
        self._distances = {when: HistogramPlot("Squared distance") for when in ("before", "after")}
        self._gaps = LinePlot("Iteration", "Relative duality gap", log_y=True, markers=True)
        self._map_card = Card("Held-out minCllr", self._map, span=7)
        self._spectrum_card = Card("The spectrum of M", self._spectrum, span=5)
        self._gains_card = Card("Where the gain comes from", span=12)
        self._distance_cards = [Card(f"Pairs {when}", plot, span=4) for when, plot in self._distances.items()]
        self._gaps_card = Card("Convergence", self._gaps, span=4)
        self.cards = [self._map_card, self._spectrum_card, self._gains_card, *self._distance_cards, self._gaps_card]
        self._searches: dict[object, MetricSearch] = {}

    def find_unused_settings(self, settings: Settings) -> set[str]:
        return settings.replace(systems=[PAIRED]).find_unused()

    def steps(self, view: View, experiment: Experiment) -> Steps:
        experiment = experiment.replace(systems=[PAIRED])
        name = experiment.settings.paired_system
        stages = (experiment, "cosine"), (experiment.replace(beta=1, gamma=IDENTITY_GAMMA), name), (experiment, name)
        metric, distances = learned_metric(experiment), pair_distances(experiment)
        notes = collect_notes(experiment) + get_regularisation_notes(experiment)
        eers = [each.evaluation(system).eer for each, system in stages]
        settings = experiment.settings
        key = experiment.dataset, settings.train_duration, settings.train_condition, settings.seed, settings.pairs
        search = self._searches.get(key)

        def draw() -> None:
            self._draw_metric(experiment, metric, notes)
            self._draw_gains(experiment, eers, None)
            self._draw_distances(experiment, distances)
            if search:
                self._draw_map(experiment, search)

        yield draw
        sleep_cancellably()
        changes: list[Interval] = []
        with suppress(InputError):  # too few speakers to resample; the Compare tab says so
            replicates = [each.replicates(system) for each, system in stages]
            changes = [(after - before).eer() for before, after in pairwise(replicates)]
        yield partial(self._draw_gains, experiment, eers, changes)
        if search is None:
            try:
                self._searches = {key: (search := experiment.metric_search())}
            except InputError as error:
                yield partial(self._map_card.show_unavailable, str(error))
            else:
                yield partial(self._draw_map, experiment, search)

    def _draw_gains(self, experiment: Experiment, eers: list[float], changes: list[Interval] | None) -> None:
        """``changes`` is None until the intervals are computed."""
        cells, rows = [], []
        for index, (stage, eer) in enumerate(zip(_STAGES, eers, strict=True)):
            change: str = markup.PENDING if index and changes is None else "–"
            numbers: tuple[object, ...] = (None,) * 4
            if index and changes:
                interval, difference = changes[index - 1], eer - eers[index - 1]
                change = render_difference(difference, (interval.low, interval.high), interval.get_verdict())
                numbers = 100 * difference, 100 * interval.low, 100 * interval.high, interval.get_verdict()
            cells.append([stage, markup.format_percent(eer), change])
            rows.append((stage, 100 * eer, *numbers))
        headings = ("Stage", "EER", "Change from the row above, percentage points")
        columns = dict.fromkeys(("Stage", "EER %", "Change %", "Change % low", "Change % high", "Verdict"), "")
        self._gains_card.show(
            "WPCML starts from vectors that LDA and WCCN have already transformed, so only the last row is the gain "
            f"of the learned M. {describe_protocol(experiment)} Small figures are paired 95 % intervals.",
            markup.render_grid(headings, cells, "Where the gain comes from"),
            table=None if changes is None else ResultTable("Gains", "", columns, rows),
            code=build_code(
                experiment, _GAINS_PYTHON.format(name=experiment.settings.paired_system, gamma=IDENTITY_GAMMA)
            ),
            experiment=experiment,
        )

    def _draw_map(self, experiment: Experiment, search: MetricSearch) -> None:
        settings, (beta, gamma) = experiment.settings, search.best
        gamma_in_use = experiment.recipe(settings.paired_system).gamma
        assert gamma_in_use is not None
        self._map.update(search.gammas, search.betas, search.min_cllrs, digits=3).mark(gamma_in_use, settings.beta)
        cells = zip(
            product(search.betas, search.gammas),
            search.min_cllrs.ravel().tolist(),
            (100 * search.eers).ravel().tolist(),
            strict=True,
        )
        self._map_card.show(
            "Click a cell to set the sliders; lighter is better. minCllr, in bits, is a less noisy measure of error "
            "than the EER. The speakers are held out of training, so choosing here never uses the evaluation trials.",
            markup.render_row(
                [markup.render_button(f"Go to the best: β = {beta:g}, γ = {gamma:g}", beta=beta, gamma=gamma)]
            ),
            table=ResultTable(
                "Search",
                "",
                dict.fromkeys(("β", "γ", "minCllr (bits)", "EER %"), ""),
                [(*cell, *errors) for cell, *errors in cells],
            ),
            experiment=experiment,
            code=build_code(experiment, _SEARCH_PYTHON),
        )

    def _draw_metric(self, experiment: Experiment, metric: WPCML, notes: list[str]) -> None:
        name, spectrum, gaps = experiment.settings.paired_system, metric.spectrum, metric.relative_gaps
        self._spectrum.update(
            {"I, before learning": ([1, len(spectrum)], [1, 1]), name: (_make_numbers(spectrum), spectrum)},
            {"I, before learning": GREY},
            dashed=["I, before learning"],
            y_range=(-0.03, 1.08 * max(1, spectrum[0])),
        )
        self._spectrum_card.show(
            "How M stretches each direction. A large γ holds them all at 1; a small one lets some fall to 0.",
            markup.render_notes(notes),
            table=_build_numbered_table("Direction", "Eigenvalue", spectrum),
            experiment=experiment,
            code=build_code(experiment, _METRIC_PYTHON.format("spectrum")),
        )
        last, min_gap = max(len(gaps) + 1, 8), METRIC_TOLERANCE / 100
        self._gaps.update(
            {
                _TOLERANCE_LABEL: ([-last, 2 * last], [METRIC_TOLERANCE] * 2),
                "gap": (_make_numbers(gaps), gaps.clip(min_gap)),
            },
            {_TOLERANCE_LABEL: GREY, "gap": get_colour(name)},
            dashed=[_TOLERANCE_LABEL],
            x_range=(0, last),
            y_range=(min_gap / 2, max(1, 2 * gaps.max())),
        )
        self._gaps_card.show(
            f"The gap bounds how far M is from the best. FISTA closed it in {len(gaps):,} "
            f"iteration{'s' * (len(gaps) > 1)}; a smaller γ needs more.",
            table=_build_numbered_table("Iteration", "Relative duality gap", gaps),
            experiment=experiment,
            code=build_code(experiment, _METRIC_PYTHON.format("relative_gaps")),
        )

    def _draw_distances(self, experiment: Experiment, distances: dict[str, dict[str, Floats]]) -> None:
        span = 0.0, compute_limits([1.0, *(values for kinds in distances.values() for values in kinds.values())])[1]
        inside = {when: markup.format_percent((kinds["dissimilar"] < 1).mean(), 1) for when, kinds in distances.items()}
        captions = {
            "before": f"Training pairs under M = I. {inside['before']} of the dissimilar pairs lie left of the line at "
            "1, the margin. Learning pulls similar pairs left, and pushes those right.",
            "after": f"The same pairs under M. {inside['after']} of the dissimilar pairs lie left of the margin. "
            "β weighs only those and the ones on it.",
        }
        for card, (when, kinds) in zip(self._distance_cards, distances.items(), strict=False):
            self._distances[when].update(kinds, 50, span, _PAIR_COLOURS).mark(1)
            card.show(
                captions[when],
                table=lambda kinds=kinds: _build_distance_table(kinds),  # type: ignore[misc]
                experiment=experiment,
                code=build_code(experiment, _DISTANCES_PYTHON.format(when)),
            )


def _make_numbers(values: Floats) -> Floats:
    return np.arange(1.0, len(values) + 1)


def _build_numbered_table(counter: str, heading: str, values: Floats) -> ResultTable:
    return ResultTable(heading, "", {counter: "", heading: ""}, list(enumerate(values.tolist(), 1)))


def _build_distance_table(kinds: dict[str, Floats]) -> ResultTable:
    rows = [(kind, distance) for kind, values in kinds.items() for distance in values.tolist()]
    return ResultTable("Pairs", "", {"Pair": "", "Squared distance": ""}, rows)
