"""The metric that WPCML has learned, and its effect on the training pairs."""

import numpy as np

from explorer.arrays import Floats
from explorer.experiments.experiment import Experiment
from explorer.models.pipeline import get_innermost_backend
from explorer.models.wpcml import WPCML
from explorer.systems.wpcml import get_training_pairs

_MAX_IDENTITY_DEVIATION = 0.05


def learned_metric(experiment: Experiment) -> WPCML:
    """Return the metric of the experiment's β, γ and pair choice."""
    metric = get_innermost_backend(experiment.backend(experiment.settings.paired_system))
    assert isinstance(metric, WPCML)
    return metric


def get_regularisation_notes(experiment: Experiment) -> list[str]:
    """Return a note if the selected WPCML is so close to the identity that β has little effect."""
    name = experiment.settings.paired_system
    if (
        name not in experiment.settings.system_names
        or np.abs(learned_metric(experiment).spectrum - 1).max() > _MAX_IDENTITY_DEVIATION
    ):
        return []
    return [f"{name}: this γ keeps M close to I, so β changes little. Lower γ to let it learn."]


def pair_distances(experiment: Experiment) -> dict[str, dict[str, Floats]]:
    """Return the squared distances of ``similar`` and ``dissimilar`` training pairs, ``before`` and ``after``."""
    settings, factor = experiment.settings, learned_metric(experiment).factor
    pairs = get_training_pairs(experiment.trainer, settings.pairs, experiment.recipe(settings.paired_system))
    return {
        stage: {"similar": pairs.similar.distances(each), "dissimilar": pairs.dissimilar.distances(each)}
        for stage, each in {"before": np.eye(len(factor)), "after": factor}.items()
    }
