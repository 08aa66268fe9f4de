"""The metrics, thresholds and calibration of one system's scored, labelled trials."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from explorer.errors import InputWarning
from explorer.evaluation import CostLike, Evaluation, evaluate
from explorer.files.source import prefix_errors_with_filename
from explorer.files.trials import TrialList

if TYPE_CHECKING:
    from explorer.evaluation.intervals import Replicates
    from explorer.models.calibration import Calibration

FALSE_ACCEPT_RATES = (0.01, 0.001)


def evaluated(trials: TrialList) -> Evaluation:
    """Evaluate scored, labelled ``trials``, with a warning if targets score lower than non-targets."""
    scores, labels = trials.values(), trials.labels()
    with prefix_errors_with_filename(trials.name):
        result = evaluate(scores, labels)
    if result.eer > 0.5:
        message = f"Targets score lower than non-targets in {trials.name}. Negate distances, and check the labels."
        warnings.warn(message, InputWarning, stacklevel=2)
    return result


def summarise(
    result: Evaluation,
    costs: Iterable[CostLike] = (),
    false_accept_rates: Iterable[float] | None = None,
    thresholds: Iterable[float] = (),
) -> dict[str, Any]:
    """Extend `Evaluation.summary` with further operating points.

    Args:
        result: the evaluation to summarise.
        costs: costs besides the four named ones.
        false_accept_rates: the rates to find a threshold for; by default those of 1 % and 0.1 % that can be measured.
        thresholds: the thresholds to give the error rates at.

    Returns:
        Plain JSON values.
    """
    if false_accept_rates is None:
        false_accept_rates = filter(result.can_measure_false_accept_rate, FALSE_ACCEPT_RATES)
    summary = result.summary(costs)
    summary["thresholds"] |= {
        "false_accept": {f"{rate:g}": asdict(result.at_false_accept_rate(rate)) for rate in false_accept_rates},
        "given": {f"{each:g}": asdict(result.at_threshold(each)) for each in thresholds},
    }
    return summary


def get_named_thresholds(summary: dict[str, Any], key: str = "thresholds") -> dict[str, dict[str, float]]:
    """Every operating point under ``summary[key]``, keyed by its description."""
    thresholds = summary[key]
    return {
        "equal errors": thresholds["equal_error"],
        **{f"least cost, {name}": point for name, point in thresholds["least_cost"].items()},
        **{
            f"false accepts at most {100 * float(rate):g}%": point for rate, point in thresholds["false_accept"].items()
        },
        **{f"given, {name}": point for name, point in thresholds["given"].items()},
    }


def summarise_intervals(draws: "Replicates") -> dict[str, Any]:
    """The 95 % intervals of the EER and of each minDCF in ``draws``, as plain JSON values."""
    return {"eer": asdict(draws.eer()), "min_dcf": {cost.name: asdict(draws.min_dcf(cost)) for cost in draws.costs}}


def calibrated(trials: TrialList) -> tuple["Calibration", Evaluation]:
    """Fit a calibration on ``trials``; return it with their evaluation after it, which is optimistically biased."""
    from explorer.models.calibration import Calibration

    calibration = Calibration.fit(trials.values(), trials.labels())
    return calibration, evaluate(calibration.apply(trials.values(), allow_mismatch=True), trials.labels()).compact()
