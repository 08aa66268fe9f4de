"""Several systems on the same trials: metrics, paired differences and conditions, as JSON and as tables.

`explorer.plots.report` renders a report's plots and its HTML file.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Booleans, Floats, Integers, Rows, as_floats
from explorer.errors import InputError, InputWarning
from explorer.evaluation import Cost, CostLike, Evaluation, evaluate
from explorer.experiments.report.conditions import combine_side_labels, split_by_condition
from explorer.experiments.report.tables import TABLE_BUILDERS
from explorer.experiments.result_table import ResultTable
from explorer.experiments.score_report import evaluated, summarise, summarise_intervals
from explorer.files.ids import Ids
from explorer.files.source import Source
from explorer.files.trials import TrialList

if TYPE_CHECKING:
    import pandas as pd

    from explorer.evaluation.intervals import Interval
    from explorer.evaluation.trial_matrix import TrialMatrix

Summary = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Report:
    """The scores of one or more systems on one list of trials. Results are computed on first access.

    Attributes:
        trials: the labels and, optionally, the ids of the trials.
        scores: system name → one score per trial. The first system is the baseline of the paired differences.
        speakers: the speaker of each trial's enrolment and of its test, to resample; None for no intervals.
        conditions: column name → one label per trial.
        costs: costs besides the four named ones. The tables and plots use the first, or else ``sre08``.
        false_accept_rates: rates to find thresholds for; by default those of 1 % and 0.1 % that can be measured.
        thresholds: thresholds to give the error rates at.
        spoof_scores: system name → its scores of spoof trials, which are not among ``trials``.
        description: a sentence on the data, for the HTML file.
        command: the command that made the report, for the HTML file.
        inputs: the input files, whose checksums the HTML file lists.
    """

    trials: TrialList
    scores: Mapping[str, ArrayLike]
    speakers: tuple[Integers, Integers] | None = None
    conditions: Mapping[str, Ids | ArrayLike] = field(default_factory=dict)
    costs: Sequence[CostLike] = ()
    false_accept_rates: Sequence[float] | None = None
    thresholds: Sequence[float] = ()
    spoof_scores: Mapping[str, Floats] = field(default_factory=dict)
    description: str = ""
    command: str = ""
    inputs: Sequence[Source] = ()

    def __post_init__(self) -> None:
        if not self.scores:
            raise InputError("scores must have at least one system; got none.")

    @classmethod
    def from_trial_matrix(
        cls, trials: "TrialMatrix", scores: Mapping[str, Floats], by_gender: bool = False, **options: Any
    ) -> Self:
        """Report on an experiment's valid trials, with intervals over its speakers.

        Args:
            trials: the trials, as a matrix or listed.
            scores: system name → scores in the shape of ``trials.is_target``.
            by_gender: add the condition ``gender``, if both sides have genders.
            options: the other attributes of `Report`.

        Returns:
            The report.
        """
        rows, columns = trials.get_indices(trials.valid)
        enrol = Ids.from_names(map(trials.models.name, range(len(trials.models))))[rows]
        test = Ids.from_names(trials.test.ids)[columns]
        if by_gender and trials.model_genders is not None and trials.test.genders is not None:
            sides = Ids.from_names(trials.model_genders)[rows], Ids.from_names(trials.test.genders)[columns]
            options["conditions"] = {"gender": combine_side_labels(*sides), **options.get("conditions", {})}
        return cls(
            TrialList(enrol, test, is_target=trials.is_target[trials.valid]),
            {name: values[trials.valid] for name, values in scores.items()},
            (trials.model_speakers[rows], trials.test_speakers[columns]),
            **options,
        )

    @property
    def cost(self) -> Cost:
        """The cost of the tables and plots."""
        return Cost.parse(self.costs[0] if self.costs else "sre08")

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        """System name → its evaluation on all trials."""
        return {name: evaluated(replace(self.trials, scores=self.get_scores(name), name=name)) for name in self.scores}

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """System name → every result, as plain JSON values."""
        condition_rows = split_by_condition(self.conditions, len(self.trials))
        summaries = {
            name: summarise(result, self.costs, self.false_accept_rates, self.thresholds)
            for name, result in self.evaluations.items()
        }
        self._add_intervals(summaries, slice(None), "all trials")
        for name, spoofs in self.spoof_scores.items():
            summaries[name]["spoof"] = _summarise_spoofs(self.evaluations[name], spoofs, summaries[name])
        for condition, rows in condition_rows.items():
            labels = self.trials.labels()[rows]
            parts = {
                name: self._summarise_condition(self.get_scores(name)[rows], labels, pooled)
                for name, pooled in summaries.items()
            }
            if labels.any() and not labels.all():
                self._add_intervals(parts, rows, condition)
            for name, part in parts.items():
                summaries[name].setdefault("conditions", {})[condition] = part
        return summaries

    def get_scores(self, system: str) -> Floats:
        """Return the scores of ``system`` as an array."""
        return as_floats(f"The scores of {system}", self.scores[system])

    def to_dict(self) -> Summary:
        """Return the JSON of ``eval --json``: one system's summary, or ``{"systems": summaries}`` for several."""
        return {"systems": self.summaries} if len(self.scores) > 1 else next(iter(self.summaries.values()))

    def get_table(self, name: str) -> ResultTable:
        """Build one table of results.

        Args:
            name: ``systems``, ``differences``, ``conditions``, ``costs``, ``thresholds``, ``spoof`` or
                ``worst_trials``.

        Returns:
            The table, with rates as fractions. One that does not apply to this report has no rows.
        """
        if name not in TABLE_BUILDERS:
            raise InputError(f"name must be one of {', '.join(TABLE_BUILDERS)}; got {name!r}.")
        return TABLE_BUILDERS[name](self)

    def to_dataframe(self, name: str = "systems") -> "pd.DataFrame":
        """Return the table ``name`` of `get_table` as a pandas DataFrame."""
        import pandas as pd

        table = self.get_table(name)
        return pd.DataFrame(table.rows, columns=list(table.columns))

    def _summarise_condition(self, scores: Floats, labels: Booleans, pooled: Summary) -> Summary:
        targets, nontargets = scores[labels], scores[~labels]
        summary: Summary = {"targets": len(targets), "nontargets": len(nontargets)}
        if len(targets) and len(nontargets):
            result, rates = evaluate(scores, labels), map(float, pooled["thresholds"]["false_accept"])
            summary = summarise(
                result, self.costs, filter(result.can_measure_false_accept_rate, rates), self.thresholds
            )
        return summary | {"pooled_thresholds": _count_errors(pooled["thresholds"], targets, nontargets)}

    def _add_intervals(self, summaries: dict[str, Summary], rows: Rows, condition: str) -> None:
        """Add each system's intervals on the trials ``rows``, and its paired difference from the first system."""
        if self.speakers is None:
            return
        from explorer.evaluation.intervals import MIN_SPEAKERS, resample  # it loads Numba

        labels, (enrol, test) = self.trials.labels()[rows], (np.asarray(side)[rows] for side in self.speakers)
        if (speaker_count := len(np.union1d(enrol, test))) < MIN_SPEAKERS:
            message = f"No intervals for {condition}: they need at least {MIN_SPEAKERS} speakers; got {speaker_count}."
            warnings.warn(message, InputWarning, stacklevel=2)
            return
        baseline_name, baseline = next(iter(summaries.items()))
        costs = list(baseline["costs"])
        draws = {name: resample(self.get_scores(name)[rows], labels, enrol, test, costs=costs) for name in summaries}
        for name, summary in summaries.items():
            summary["intervals"] = summarise_intervals(draws[name])
            if name == baseline_name:
                continue
            paired = draws[name] - draws[baseline_name]
            summary["difference"] = {
                "baseline": baseline_name,
                "eer": _describe_difference(summary["eer"] - baseline["eer"], paired.eer()),
                "min_dcf": {
                    cost: _describe_difference(value - baseline["min_dcf"][cost], paired.min_dcf(cost))
                    for cost, value in summary["min_dcf"].items()
                },
            }


def _describe_difference(value: float, interval: "Interval") -> Summary:
    return {"value": value, **asdict(interval), "verdict": str(interval.get_verdict())}


def _count_errors(points: Summary, targets: Floats, nontargets: Floats) -> Summary:
    """The errors of these scores at every operating point in the nested dictionary ``points``."""
    if "threshold" not in points:
        return {name: _count_errors(each, targets, nontargets) for name, each in points.items()}
    threshold = points["threshold"]
    misses, false_accepts = int(np.count_nonzero(targets < threshold)), int(np.count_nonzero(nontargets >= threshold))
    return {
        "threshold": threshold,
        "miss_rate": misses / len(targets) if len(targets) else None,
        "false_accept_rate": false_accepts / len(nontargets) if len(nontargets) else None,
        "misses": misses,
        "false_accepts": false_accepts,
    }


def _summarise_spoofs(result: Evaluation, spoofs: Floats, pooled: Summary) -> Summary:
    targets = result.target_ranking.values

    def compute_eer(*impostors: Floats) -> float:
        scores = np.concatenate([targets, *impostors])
        return evaluate(scores, np.arange(len(scores)) < len(targets)).eer

    return {
        "trials": len(spoofs),
        "eer": compute_eer(spoofs),
        "eer_as_nontargets": compute_eer(spoofs, result.nontarget_ranking.values),
        "pooled_thresholds": _count_errors(pooled["thresholds"], targets, spoofs),
    }
