"""The first result to show for a system: exact, or provisional if its trials or its training are slow."""

from explorer.evaluation import Evaluation
from explorer.experiments.experiment import Experiment
from explorer.systems import get_system

ProvisionalEvaluation = tuple[Evaluation, bool]


def get_provisional_evaluation(experiment: Experiment, name: str) -> ProvisionalEvaluation:
    """Return the evaluation of the system ``name``, and whether it is provisional."""
    if experiment.is_ready(name):
        return experiment.evaluation(name), False
    system = get_system(name)
    if system.is_slow:
        return experiment.provisional(name), True
    if system.fit_provisional and (backend := system.fit_provisional(experiment.trainer, experiment.recipe(name))):
        trials = experiment.trials
        return trials.evaluate(trials.score(backend), experiment.settings.gender), True
    return experiment.evaluation(name), False
