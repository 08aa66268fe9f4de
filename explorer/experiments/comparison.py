"""The comparison of an experiment's systems as plain values: what ``compare --json`` prints and the page shows."""

from dataclasses import asdict, astuple
from typing import Any

from explorer.compute.progress import track
from explorer.datasets.own import OwnDataset
from explorer.datasets.simulator import SimulatedDataset
from explorer.errors import InputError, format_parameter
from explorer.evaluation import Cost
from explorer.evaluation.intervals import Verdict
from explorer.experiments.experiment import Experiment
from explorer.experiments.protocol import ProtocolDataset
from explorer.experiments.result_table import ResultTable
from explorer.models.pipeline import get_innermost_backend
from explorer.models.wpcml import WPCML
from explorer.systems import get_system

#: The system that differences are measured from.
BASELINE = "plda"

_MIN_ACTIVE_FRACTION = 0.02
_MAX_COLLAPSED_FRACTION = 0.25


def compare(experiment: Experiment) -> dict[str, Any]:
    """Evaluate and measure an experiment's systems.

    Returns:
        Every system's metrics, 95 % intervals, difference from PLDA, time and memory. Rates are fractions.
    """
    settings = experiment.settings
    if not (names := experiment.list_runnable_systems()):
        raise InputError(" ".join(collect_notes(experiment)))
    return {
        "data": experiment.dataset.label,
        "simulated": isinstance(experiment.dataset, SimulatedDataset),
        "protocol": describe_protocol(experiment),
        "settings": dict(settings.changed()),
        "training_vectors": len(experiment.trainer.train),
        "cost": Cost.parse(settings.cost).name,
        "systems": {name: _report_system(experiment, name) for name in track(names, "Comparing systems")},
        "notes": collect_notes(experiment),
    }


def build_comparison_table(result: dict[str, Any]) -> ResultTable:
    """Return the ``result`` of `compare` as a table."""
    rows = []
    for name, report in result["systems"].items():
        low, high = report["eer_interval"]
        rows.append(
            (
                name,
                100 * report["eer"],
                f"{100 * low:.2f}–{100 * high:.2f}",
                report.get("against_plda", {}).get("verdict"),
                report["min_dcf"][result["cost"]],
                report["cllr"] if get_system(name).gives_likelihood_ratios else None,
                report["bytes_per_posterior"],
                report["bytes_per_model"],
                1e6 * report["seconds_per_utterance"],
                1e6 * report["seconds_per_set"],
                1e9 * report["seconds_per_trial"],
            )
        )
    columns = {"System": "", "EER %": ".2f", "95 % interval": "", "vs PLDA": "", "minDCF": ".3f", "Cllr": ".2f"}
    columns |= {"B/posterior": ",d", "B/model": ",d", "µs/utt": ".2f", "µs/set": ".2f", "ns/trial": ",.1f"}
    first = next(iter(result["systems"].values()))
    note = (
        f"{result['protocol']} {first['targets']:,} target and {first['nontargets']:,} non-target trials; "
        f"minDCF is {result['cost']}."
    )
    centred = f" Here cosine is {get_system('cosine').description}." * ("cosine" in result["systems"])
    return ResultTable(result["data"], note + centred, columns, rows)


def describe_protocol(experiment: Experiment) -> str:
    """Return the sentences that head a result: the durations, the conditions and the size of the training set."""
    settings, dataset = experiment.settings, experiment.dataset
    text = f"{len(experiment.trainer.train):,} training vectors."
    if isinstance(dataset, OwnDataset) and not dataset.has_recordings:
        return f"{text} Recordings are unknown, so a trial may pair two cuts of one, which lowers the error rates."
    if not dataset.has_durations:
        return text
    enrol, test = (dataset.served(side).label for side in (settings.enrol_duration, settings.test_duration))
    if len(dataset.conditions) == 1:
        return f"Enrolment {enrol}, test {test}. {text}"
    training = "all conditions" if settings.train_condition == "all" else settings.train_condition
    return (
        f"Enrolment {enrol}, {settings.enrol_condition}; test {test}, {settings.test_condition}. "
        f"{text[:-1]}, {training}. Room and telephone channels are simulated."
    )


def compute_intervals(experiment: Experiment, name: str) -> dict[str, Any]:
    """Return intervals for a system's EER and minDCF, and for its differences from PLDA, by resampling speakers."""
    replicates, cost = experiment.replicates(name), experiment.settings.cost
    result: dict[str, Any] = {
        "eer_interval": astuple(replicates.eer()),
        "min_dcf_interval": astuple(replicates.min_dcf(cost)),
    }
    if name != BASELINE and not experiment.why_not(BASELINE):
        difference = replicates - experiment.replicates(BASELINE)
        verdict = difference.eer().get_verdict()
        result["against_plda"] = {
            "eer_difference": experiment.evaluation(name).eer - experiment.evaluation(BASELINE).eer,
            "eer_interval": astuple(difference.eer()),
            "min_dcf_interval": astuple(difference.min_dcf(cost)),
            "within_noise": verdict == Verdict.NOT_SIGNIFICANT,
            "verdict": verdict,
        }
    return result


def collect_notes(experiment: Experiment) -> list[str]:
    """Return the caveats of the figures: substituted durations, sampled trials, fitted values, a degenerate metric."""
    settings, dataset, notes = experiment.settings, experiment.dataset, []
    sides = {"Enrolment": settings.enrol_duration, "Test": settings.test_duration, "Training": settings.train_duration}
    for side, duration in sides.items():
        if dataset.has_durations and (served := dataset.served(duration)) != duration:
            notes.append(f"{side} cuts last {served.label}: the nearest that this data has to {duration.label}.")
    enrol, test = experiment.get_candidate_sides()
    if len(experiment.trials.test) < len(test) and not isinstance(dataset, ProtocolDataset):
        notes.append(
            f"The trials are a sample of at most {settings.max_trials:,} of the {len(enrol) * len(test):,} possible. "
            f"Set {format_parameter('max_trials')} to all for every one."
        )
    for name in settings.system_names:
        if reason := experiment.why_not(name):
            notes.append(f"{name} is left out. {reason}")
        else:
            notes += [f"{name}: {note}" for note in _collect_system_notes(experiment, name)]
    return notes


def _collect_system_notes(experiment: Experiment, name: str) -> list[str]:
    system, notes = get_system(name), []
    if fitted := [
        each.name for each in system.hyperparameters if each.is_fitted(getattr(experiment.settings, each.name))
    ]:
        recipe = experiment.recipe(name)
        values = ", ".join(f"{'κ' if each == 'kappa' else each} = {getattr(recipe, each):g}" for each in fitted)
        error = experiment.choose_defaults(name)[1]
        notes.append(f"{values}, fixed. {error}" if error else f"{values}, fitted on held-out training speakers.")
    if system.family == "oracle" and experiment.settings.heavy_tails:
        notes.append("with heavy tails it is the Gaussian of the true covariances, no longer the best possible.")
    if system.takes("gamma") and isinstance(metric := get_innermost_backend(experiment.backend(name)), WPCML):
        rank = int((metric.spectrum > 1e-9).sum())
        if rank <= _MAX_COLLAPSED_FRACTION * len(metric.spectrum):
            notes.append(f"M has collapsed to {rank} of {len(metric.spectrum)} directions. Raise β or γ.")
        if metric.active_share is not None and metric.active_share < _MIN_ACTIVE_FRACTION:
            notes.append(
                f"only {metric.active_share:.1%} of the dissimilar pairs are active, so β does almost nothing."
            )
    return notes


def _report_system(experiment: Experiment, name: str) -> dict[str, Any]:
    system, cost = get_system(name), experiment.settings.cost
    report: dict[str, Any] = {"description": system.description} | experiment.evaluation(name).summary([cost])
    report |= compute_intervals(experiment, name) | asdict(experiment.measurement(name))
    report |= {each.name: getattr(experiment.recipe(name), each.name) for each in system.hyperparameters if each.search}
    trials = experiment.trials
    for gender in trials.genders if experiment.settings.gender is None else ():
        valid = trials.get_valid(gender)
        if (valid & trials.is_target).any() and (valid & ~trials.is_target).any():
            summary = experiment.replace(gender=gender).evaluation(name).summary([cost])
            report.setdefault("by_gender", {})[gender] = {"eer": summary["eer"], "min_dcf": summary["min_dcf"]}
    return report
