"""Each system's error rates, intervals and costs, computed in stages for the Compare and Cost tabs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from explorer.compute.progress import report_progress, track
from explorer.dashboard.components.markup import (
    PENDING,
    format_bytes,
    format_percent,
    format_seconds,
    format_signed,
    render_grid,
    render_system_label,
    render_text,
    render_with_note,
)
from explorer.dashboard.runner import make_throttle
from explorer.dashboard.view import resolve_system
from explorer.errors import InputError
from explorer.evaluation import Evaluation
from explorer.experiments import Experiment
from explorer.experiments.comparison import BASELINE, compute_intervals
from explorer.experiments.provisional import get_provisional_evaluation
from explorer.experiments.result_table import ResultTable
from explorer.systems import get_system

if TYPE_CHECKING:
    from explorer.evaluation.measure import Measurement

#: What Table II counts the time of.
STAGES = ("utterance", "set", "trial")
#: Prints the numbers of `SystemResults.build_table`.
PYTHON = """from explorer.experiments.comparison import compare
for name, report in compare(experiment)["systems"].items():
    print(name, report)"""

_BLANK = "\N{NO-BREAK SPACE}"
_COST_HEADINGS = (("Posterior", "stored"), ("Model", "prepared"), *(("Time", f"per {stage}") for stage in STAGES))
_CSV_COLUMNS = (
    *("System", "EER %", "EER % low", "EER % high", "minDCF", "minDCF low", "minDCF high"),
    *("EER % less PLDA's", "Difference % low", "Difference % high", "Verdict", "Cllr (bits)"),
    *("Bytes per posterior", "Bytes per model", *(f"Seconds per {stage}" for stage in STAGES)),
)


@dataclass
class SystemResult:
    """One system's figures, each None until it is computed. ``error`` says why there will be none."""

    error: str | None = None
    evaluation: Evaluation | None = None
    is_provisional: bool = False
    intervals: dict[str, Any] | None = None
    measurement: "Measurement | None" = None


@dataclass
class SystemResults:
    """The results of an experiment's systems. An `InputError` of one system is recorded, and the others go on.

    The methods that compute resume where a cancelled job left off. Those that are generators yield when a partial
    result is worth drawing.
    """

    experiment: Experiment
    rows: dict[str, SystemResult] = field(init=False)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        names = self.experiment.settings.system_names
        self.rows = {name: SystemResult(self.experiment.why_not(name)) for name in names}

    def matches(self, experiment: Experiment) -> bool:
        """Return whether these are the results of ``experiment``."""
        return (self.experiment.settings, self.experiment.dataset) == (experiment.settings, experiment.dataset)

    @property
    def evaluations(self) -> dict[str, Evaluation]:
        """Those computed so far, by system."""
        return {name: row.evaluation for name, row in self.rows.items() if row.evaluation and not row.error}

    @property
    def is_partial(self) -> bool:
        """Whether an evaluation is missing or provisional."""
        return any(row.is_provisional or not row.evaluation for row in self.rows.values() if not row.error)

    @property
    def is_complete(self) -> bool:
        """Whether every figure is computed."""
        usable = [row for row in self.rows.values() if not row.error]
        return not self.is_partial and all(row.intervals is not None and row.measurement for row in usable)

    def select_usable_systems(self) -> Experiment:
        """Return the experiment without the systems that cannot run. At least one must be able to."""
        settings = self.experiment.settings
        usable = [entry for entry in settings.systems if not self.rows[resolve_system(settings, entry)].error]
        return self.experiment.replace(systems=usable)

    def evaluate_provisionally(self) -> Iterator[None]:
        """Evaluate each system; a slow one on a sample of the trials."""
        is_due = make_throttle()
        for name, row in self.rows.items():
            if not (row.error or row.evaluation):
                if self.evaluations and is_due():
                    yield
                report_progress(f"Scoring with {name}", 0, None)
                with _record_error(row):
                    row.evaluation, row.is_provisional = get_provisional_evaluation(self.experiment, name)

    def evaluate_fully(self) -> Iterator[None]:
        """Replace each provisional evaluation by one on all the trials."""
        for name in [name for name in self.evaluations if self.rows[name].is_provisional]:
            report_progress(f"Scoring every trial with {name}", 0, None)
            with _record_error(row := self.rows[name]):
                row.evaluation, row.is_provisional = self.experiment.evaluation(name), False
            yield

    def measure(self, repetition: int = 0) -> None:
        """Measure each system's time and memory, once for each value of ``repetition``."""
        for name in track(list(self.evaluations), "Measuring time and memory"):
            self.rows[name].measurement = self.experiment.measurement(name, repetition)

    def resample(self) -> None:
        """Compute the intervals, and the paired differences from PLDA."""
        for name in track(list(self.evaluations), "Resampling speakers"):
            try:
                self.rows[name].intervals = compute_intervals(self.experiment, name)
            except InputError as error:
                self.rows[name].intervals = {}
                self.notes = list(dict.fromkeys([*self.notes, f"There are no intervals. {error}"]))

    def render_table(self, label: str, time_notes: Mapping[str, tuple[str, ...]] | None = None) -> Markup:
        """Render the table, named ``label`` for screen readers, with each system's ``time_notes`` under its times."""
        cost = self.experiment.settings.cost
        headings = [("System", _BLANK), ("EER", _BLANK), ("minDCF", cost), ("EER less PLDA's", "percentage points")]
        headings += [("Cllr", "bits"), *_COST_HEADINGS]
        cells = [_render_cells(name, row, cost, (time_notes or {}).get(name)) for name, row in self.rows.items()]
        return render_grid([render_with_note(*heading) for heading in headings], cells, label)

    def build_table(self) -> ResultTable:
        """Return the table as unrounded numbers."""
        lines, cost = [], self.experiment.settings.cost
        for name, evaluation in self.evaluations.items():
            row, no_interval = self.rows[name], (None, None)
            intervals = row.intervals or {}
            against = intervals.get("against_plda", {})
            lines.append(
                (
                    name,
                    *_to_percent(evaluation.eer, *intervals.get("eer_interval", no_interval)),
                    *(evaluation.min_dcf(cost), *intervals.get("min_dcf_interval", no_interval)),
                    *_to_percent(against.get("eer_difference"), *against.get("eer_interval", no_interval)),
                    against.get("verdict"),
                    evaluation.cllr if get_system(name).gives_likelihood_ratios else None,
                    *(astuple(row.measurement) if row.measurement else [None] * len(_COST_HEADINGS)),
                )
            )
        return ResultTable("Errors and costs", "", dict.fromkeys(_CSV_COLUMNS, ""), lines)


def render_difference(difference: float, interval: tuple[float, float], verdict: str) -> Markup:
    """Render a ``difference`` of two EERs in percentage points, after its ``verdict`` and above its ``interval``."""
    main = Markup('<span class="verdict {0}">{0}</span> {1}').format(verdict, format_signed(100 * difference))
    return render_with_note(main, " to ".join(format_signed(100 * end) for end in interval))


@contextmanager
def _record_error(row: SystemResult) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        row.error = str(error)


def _to_percent(*rates: float | None) -> list[float | None]:
    return [None if rate is None else 100 * rate for rate in rates]


def _render_cells(name: str, row: SystemResult, cost: str, time_notes: tuple[str, ...] | None) -> list[str]:
    system = get_system(name)
    label = render_with_note(render_system_label(name), render_text(system.description))
    if row.error or row.evaluation is None:
        return [label, render_text(row.error) if row.error else PENDING]
    eer_note = cost_note = "provisional" if row.is_provisional else PENDING if row.intervals is None else _BLANK
    difference: str = PENDING if name != BASELINE and row.intervals is None else "–"
    if row.intervals:
        eer_note = "{:.2f}–{:.2f}".format(*(100 * end for end in row.intervals["eer_interval"]))
        cost_note = "{:.3f}–{:.3f}".format(*row.intervals["min_dcf_interval"])
        if against := row.intervals.get("against_plda"):
            difference = render_difference(against["eer_difference"], against["eer_interval"], against["verdict"])
    costs: list[str] = [PENDING] * len(_COST_HEADINGS)
    if row.measurement:
        measured = astuple(row.measurement)
        times: list[str] = [format_seconds(time) for time in measured[2:]]
        costs = [*map(format_bytes, measured[:2]), *(map(render_with_note, times, time_notes) if time_notes else times)]
    return [
        label,
        render_with_note(Markup("<b>{}</b>").format(format_percent(row.evaluation.eer)), eer_note),
        render_with_note(Markup("<b>{:.3f}</b>").format(row.evaluation.min_dcf(cost)), cost_note),
        difference,
        f"{row.evaluation.cllr:.2f}" if system.gives_likelihood_ratios else "–",
        *costs,
    ]
