"""A step's results, formatted for its text."""

from typing import Self

from explorer.dashboard.components.markup import format_bytes, format_percent, format_seconds, format_signed
from explorer.evaluation import Cost, OperatingPoint
from explorer.evaluation.intervals import Verdict
from explorer.experiments import Experiment, inside
from explorer.experiments.metric_view import learned_metric

_VERDICT_TEXTS = {
    Verdict.BETTER: "a significant gain",
    Verdict.WORSE: "a significant loss",
    Verdict.NOT_SIGNIFICANT: "not a significant difference",
}


class Figures:
    """Formats the results of ``experiment``, with their units. ``name`` is a system's name in every method."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.settings = experiment, experiment.settings
        self.cost = Cost.parse(self.settings.cost)
        self.test_label, self.training_label = self.settings.test_duration.label, self.settings.train_duration.label

    def replace(self, **changes: object) -> Self:
        """Return the figures with ``changes`` to the settings."""
        return type(self)(self.experiment.replace(**changes))

    def format_eer(self, name: str) -> str:
        return format_percent(self.experiment.evaluation(name).eer)

    def format_min_dcf(self, name: str) -> str:
        return f"{self.experiment.evaluation(name).min_dcf(self.cost):.3f}"

    def format_cllr(self, name: str) -> str:
        return f"{self.experiment.evaluation(name).cllr:.2f} bits"

    def format_training_size(self) -> str:
        return f"{len(self.experiment.trainer.train):,} vectors"

    def get_verdict(self, name: str, baseline: str) -> Verdict:
        """Return whether resampling the speakers separates the EERs of ``name`` and ``baseline``."""
        return (self.experiment.replicates(name) - self.experiment.replicates(baseline)).eer().get_verdict()

    def compare_eers(self, name: str, baseline: str) -> str:
        """Return a clause with both EERs and the verdict on their difference."""
        verdict = _VERDICT_TEXTS[self.get_verdict(name, baseline)]
        return (
            f"{name} has an EER of {self.format_eer(name)} against {baseline}'s {self.format_eer(baseline)}, {verdict}"
        )

    def describe_errors(self, name: str, threshold: float | None = None) -> str:
        """Return a clause with both error rates at ``threshold``, by default the one of minimum cost."""
        point = self._get_point(name, threshold)
        misses, false_accepts = format_percent(point.miss_rate), format_percent(point.false_accept_rate)
        return f"misses {misses} of true speakers and accepts {false_accepts} of impostors"

    def format_threshold(self, name: str) -> str:
        return format_signed(self._get_point(name, None).threshold, ".1f")

    def format_time(self, name: str, stage: str) -> str:
        """Return the time per ``stage``: ``utterance``, ``set`` or ``trial``."""
        return format_seconds(getattr(self.experiment.measurement(name), f"seconds_per_{stage}"))

    def format_size(self, name: str, kind: str) -> str:
        """Return the size of one ``kind``: ``posterior`` or ``model``."""
        return format_bytes(getattr(self.experiment.measurement(name), f"bytes_per_{kind}"))

    def compute_dropped_fraction(self) -> float:
        """Return the fraction of the first example's residual that Q_Λ drops."""
        cuts = inside.speaker_cuts(self.experiment.trials.test, 1)
        return inside.off_diagonal_share(inside.matrices(self.experiment, cuts).residual)

    def format_dropped_fraction(self) -> str:
        return format_percent(self.compute_dropped_fraction(), 1)

    def describe_spectrum(self) -> str:
        values = learned_metric(self.experiment).spectrum
        return f"between {abs(values[-1]):.2f} and {values[0]:.2f}"

    def format_active_fraction(self) -> str:
        return format_percent(learned_metric(self.experiment).active_share or 0, 1)

    def _get_point(self, name: str, threshold: float | None) -> OperatingPoint:
        result = self.experiment.evaluation(name)
        return result.at_least_cost(self.cost) if threshold is None else result.at_threshold(threshold)
