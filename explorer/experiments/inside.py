"""FP-PLDA's intermediate values for one utterance under the current switches, as dense matrices for display."""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Floats
from explorer.compute.progress import track
from explorer.compute.simd.packed import unpack
from explorer.datasets.duration import Duration
from explorer.embeddings import Embeddings
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.experiments.experiment import Experiment
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.pipeline import Pipeline

EXAMPLE_SECONDS = (0.5, 2, 8, 30)
_POOLED_COUNTS = (1, 2, 4, 8)
_SAMPLED_TRIALS = 10_000
_POINTS_PER_CLASS = 400


@dataclass(frozen=True, eq=False)
class Matrices:
    """The input of each switch, after the switches before it, in the coordinates where it acts.

    Attributes:
        precision: (M, M), Γ (C3).
        residual: (M, M), Bᵀ (W + κ C) B (C46).
        speaker_precision: (S, S), I + D (C22).
        first_order: (S,), F (C21).
    """

    precision: Floats
    residual: Floats
    speaker_precision: Floats
    first_order: Floats


def speaker_cuts(test: Embeddings, example: int) -> Embeddings:
    """Return the cuts in ``test`` of speaker number ``example``, counted from 1 modulo the number of speakers."""
    assert test.speakers is not None
    names = np.unique(test.speakers)
    return test[test.speakers == names[(example - 1) % len(names)]]


def matrices(experiment: Experiment, cut: Embeddings) -> Matrices:
    """Return the matrices of the first utterance of ``cut``."""
    settings = experiment.settings
    system = experiment.backend(settings.get_fp_name(settings.q_gamma, True, True, settings.basis == "joint"))
    kappa = experiment.recipe(settings.switched_system).kappa
    assert isinstance(system, Pipeline) and isinstance(system.backend, FullPosteriorPLDA)
    model = system.backend
    transformed, plda, basis = system.transform(cut[:1]), model.plda, model.residual_basis[0]
    assert transformed.uncertainty is not None and kappa is not None
    covariance = kappa / model.kappa * model.effective_uncertainty(transformed.uncertainty).covariances()[0]
    residual = basis.T @ (plda.residual_covariance + covariance) @ basis
    loading = basis.T @ plda.rotated_loading
    weighted = np.linalg.solve(np.diag(np.diag(residual)) if settings.q_lambda else residual, loading).T
    return Matrices(
        unpack(transformed.uncertainty.precisions.packed())[0],
        residual,
        np.eye(plda.rank) + weighted @ loading,
        weighted @ (basis.T @ (transformed.means[0] - plda.mean)),
    )


def normalised(matrix: Floats) -> Floats:
    """Return ``matrix`` scaled to a unit diagonal, so that each entry lies between −1 and 1."""
    scale = np.sqrt(np.diag(matrix))
    return matrix / np.outer(scale, scale)


def off_diagonal_share(matrix: Floats) -> float:
    """Return the fraction of the `normalised` matrix's squared entries that lies off the diagonal."""
    return float(1 - len(matrix) / np.square(normalised(matrix)).sum())


def speaker_posteriors(experiment: Experiment, example: int) -> dict[str, tuple[Floats, Floats]]:
    """Return amount of speech → the posterior mean and covariance of speaker ``example``'s two strongest factors.

    The amounts are increasing durations or, if the data cannot be cut, increasing numbers of utterances.
    """
    if experiment.dataset.has_durations:
        durations = dict.fromkeys(experiment.dataset.served(Duration.parse(seconds)) for seconds in EXAMPLE_SECONDS)
        amounts = {
            duration.label: speaker_cuts(experiment.cuts("test", duration), example)[:1]
            for duration in track(durations, "Computing speaker posteriors")
        }
    else:
        cuts = speaker_cuts(experiment.trials.test, example)
        counts = dict.fromkeys(min(count, len(cuts)) for count in _POOLED_COUNTS)
        amounts = {f"{count} utterance{'s' * (count > 1)}": cuts[:count] for count in counts}
    return {label: _compute_posterior(experiment, cuts) for label, cuts in amounts.items()}


def exact_and_approximate(experiment: Experiment) -> dict[bool, Floats]:
    """Return is_target → (2, trials): exact FP-PLDA's scores, and those under the switches."""
    settings, name = experiment.settings, experiment.settings.switched_system
    exact = experiment.replace(kappa=experiment.recipe(name).kappa)
    sample: TrialMatrix = experiment.trials.sample(_SAMPLED_TRIALS)
    selected = {}
    for label in (True, False):
        rows, columns = sample.get_indices(sample.valid & (sample.is_target == label))
        kept = np.random.default_rng(settings.seed).permutation(len(rows))[:_POINTS_PER_CLASS]
        selected[label] = rows[kept], columns[kept]
    scores: dict[bool, list[Floats]] = {label: [] for label in selected}
    for backend in (exact.backend(settings.get_fp_name(False, False, False)), experiment.backend(name)):
        sides = sample.prepare(backend)
        for label, trials in selected.items():
            scores[label].append(backend.combine_trials(*sides, *trials))
    return {label: np.array(pair) for label, pair in scores.items()}


def agreement(scores: dict[bool, Floats]) -> tuple[float, float]:
    """Return the correlation of `exact_and_approximate`'s two rows, and their mean absolute difference in nats."""
    both = np.hstack(list(scores.values()))
    return float(np.asarray(np.corrcoef(both))[0, 1]), float(np.abs(both[0] - both[1]).mean())


def _compute_posterior(experiment: Experiment, cuts: Embeddings) -> tuple[Floats, Floats]:
    each = [matrices(experiment, cuts[row : row + 1]) for row in range(len(cuts))]
    prior = np.eye(len(each[0].first_order))
    precision = prior + sum(one.speaker_precision - prior for one in each)
    covariance = np.linalg.inv(np.diag(np.diag(precision)) if experiment.settings.q_y else precision)
    first_order = np.array([one.first_order for one in each]).sum(axis=0)
    return covariance[:2] @ first_order, covariance[:2, :2]
