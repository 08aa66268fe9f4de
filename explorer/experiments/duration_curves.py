"""How a system's errors depend on the length of the speech."""

import numpy as np

from explorer.errors import InputError, format_parameter
from explorer.evaluation import Evaluation, evaluate
from explorer.experiments.experiment import Experiment

SECONDS = (0.5, 1, 2, 3, 5, 10, 20, 30)
_BAND_COUNT = 5


def cut_to(experiment: Experiment, seconds: float, vary: str = "both") -> Experiment:
    """Return ``experiment`` with cuts of ``seconds``: on ``both`` sides, or if ``vary`` is ``test`` on that side."""
    return experiment.replace(**{"duration" if vary == "both" else "test_duration": seconds})


def by_test_duration(experiment: Experiment, name: str) -> dict[float, Evaluation]:
    """Return median duration → the system ``name``'s evaluation, for up to five bands of test duration."""
    trials = experiment.trials
    if (durations := trials.test.durations) is None:
        raise InputError(f"These embeddings cannot be cut, and have no durations. Give {format_parameter('utt2dur')}.")
    bands = np.quantile(durations, np.arange(1, _BAND_COUNT) / _BAND_COUNT).searchsorted(durations)
    results = {}
    for band in np.unique(bands):
        valid = trials.valid & trials.broadcast(trials.model_speakers, bands == band)[1]
        if (valid & trials.is_target).any() and (valid & ~trials.is_target).any():
            median = float(np.median(durations[bands == band]))
            results[median] = evaluate(experiment.scores(name), trials.is_target, valid).compact()
    return results
