"""Choosing κ, the shrinkage weights, β and γ on held-out training speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from explorer.arrays import Floats
from explorer.compute.cluster import parallel_map
from explorer.compute.progress import raise_if_cancelled, track
from explorer.compute.threads import serial_blas
from explorer.errors import InputError
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.models.backend import Backend
from explorer.models.pipeline import Wrapper
from explorer.models.wpcml import PairChoice, TrainingPairs
from explorer.systems.held_out import HeldOut
from explorer.systems.plda import PLDAStage
from explorer.systems.recipe import Recipe
from explorer.systems.registry import get_system
from explorer.systems.specification import System
from explorer.systems.wpcml import get_training_pairs

BETAS = (0.1, 0.3, 1.0, 3.0, 10.0)
GAMMAS = (0.002, 0.004, 0.008, 0.015, 0.03, 0.1, 1.0)
KAPPAS = (0.25, 1.0, 4.0, 16.0, 64.0)
SHRINKAGE_WEIGHTS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)

# The relative duality gap of the solves in a search, which only ranks them.
_SEARCH_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class KappaSearch:
    """The held-out ``cllrs`` at the ``kappas`` tried, and the ``best`` κ, to within 5 %."""

    kappas: Floats
    cllrs: Floats
    best: float


@dataclass(frozen=True, eq=False)
class MetricSearch:
    """The held-out ``eers`` and ``min_cllrs``, each (betas, gammas) and averaged over the folds."""

    betas: tuple[float, ...]
    gammas: tuple[float, ...]
    eers: Floats
    min_cllrs: Floats

    @property
    def best(self) -> tuple[float, float]:
        """The β and γ with the lowest minCllr, which depends on every trial and so is far less noisy than the EER."""
        row, column = np.unravel_index(self.min_cllrs.argmin(), self.eers.shape)
        return self.betas[row], self.gammas[column]


def search_kappa(held_out: HeldOut, system: System, recipe: Recipe) -> KappaSearch:
    """Find the κ that minimises the held-out Cllr of ``system``'s raw scores."""
    if not system.takes("kappa"):
        raise InputError(f"{system.name} has no kappa to fit.")
    surrogate = get_system(system.surrogate) if system.surrogate else system
    backends = held_out.map_trainers(lambda trainer: trainer.fit(surrogate, recipe.replace(kappa=1)))
    cllrs: dict[float, float] = {}

    def get_cllr(kappa: float) -> float:
        if kappa not in cllrs:
            folds = zip(held_out.folds, (_replace_kappa(backend, kappa) for backend in backends), strict=True)
            cllrs[kappa] = fmean(fold.trials.evaluate(fold.trials.score(backend)).cllr for fold, backend in folds)
        return cllrs[kappa]

    best = min(track(KAPPAS, "Fitting κ"), key=get_cllr)
    # Cllr rises far more steeply below its minimum than above it, so the minimum is bracketed, not interpolated.
    for factor in (2, 2**0.5, 2**0.25, 2**0.125):
        neighbours = (float(f"{kappa:.3g}") for kappa in (best, best / factor, best * factor))
        best = min((kappa for kappa in neighbours if KAPPAS[0] <= kappa <= KAPPAS[-1]), key=get_cllr)
    tried, values = np.array(sorted(cllrs.items())).T
    return KappaSearch(tried, values, best)


def search_shrinkage(held_out: HeldOut, recipe: Recipe, names: Sequence[str]) -> dict[str, float]:
    """Find the shrinkage weights ``names`` that minimise PLDA's held-out minCllr.

    The search descends over a grid from the best of its centre and its two corners, plain PLDA and cosine.
    """
    stage, unshrunk = PLDAStage(shrinkage=True), recipe.replace(within_shrinkage=0, between_shrinkage=0)
    with serial_blas:
        fitted = held_out.map_trainers(lambda each: (stage.fit(each, unshrunk), stage.fit_steps(each, recipe)[0]))
    problems = [
        (plda, fold.trials.transform(steps)) for fold, (plda, steps) in zip(held_out.folds, fitted, strict=True)
    ]

    def get_weights(indices: tuple[int, ...]) -> dict[str, float]:
        return {name: SHRINKAGE_WEIGHTS[index] for name, index in zip(names, indices, strict=True)}

    @cache
    def get_loss(indices: tuple[int, ...]) -> float:
        raise_if_cancelled()
        point = recipe.replace(**get_weights(indices))
        with serial_blas:
            models = {plda: plda.shrink(point.within_shrinkage, point.between_shrinkage) for plda in dict(problems)}
            return sum(trials.evaluate(trials.score(models[plda])).min_cllr for plda, trials in problems)

    # Ties go to the earliest candidate, so separable folds give the centre.
    size = len(SHRINKAGE_WEIGHTS)
    best, previous = min(((index,) * len(names) for index in (size // 2, size - 1, 0)), key=get_loss), None
    while best != previous:
        previous = best
        for axis, step in product(range(len(names)), (1, -1)):
            if 0 <= best[axis] + step < size:
                best = min(best, (*best[:axis], best[axis] + step, *best[axis + 1 :]), key=get_loss)
    return get_weights(best)


def search_metric(
    held_out: HeldOut,
    pairs: PairChoice,
    recipe: Recipe,
    betas: Sequence[float] = BETAS,
    gammas: Sequence[float] = GAMMAS,
) -> MetricSearch:
    """Compute WPCML's held-out errors over the grid ``betas`` × ``gammas``, on the cluster if one is active."""
    fitted = held_out.map_trainers(
        lambda trainer: (get_training_pairs(trainer, pairs, recipe), trainer.fit_discriminant_steps(recipe)[0])
    )
    problems = [
        (each, fold.trials.transform(steps)) for fold, (each, steps) in zip(held_out.folds, fitted, strict=True)
    ]
    # Each solve starts from that of the next larger γ.
    paths = [[(beta, gamma) for gamma in reversed(gammas)] for beta in betas]
    errors = list(track(parallel_map(_compute_metric_errors, paths, problems), "Searching β and γ", len(paths)))
    eers, min_cllrs = np.moveaxis(np.array(errors)[:, ::-1], 2, 0)
    return MetricSearch(tuple(betas), tuple(gammas), eers, min_cllrs)


def _compute_metric_errors(
    path: list[tuple[float, float]], problems: list[tuple[TrainingPairs, TrialMatrix]]
) -> Floats:
    """(points, 2): the mean EER and minCllr of the folds at each (β, γ) of ``path``."""
    metrics = {pairs: list(pairs.learn_path(path, _SEARCH_TOLERANCE)) for pairs in dict(problems)}
    results = [[trials.evaluate(trials.score(metric)) for metric in metrics[pairs]] for pairs, trials in problems]
    return np.mean([[(result.eer, result.min_cllr) for result in fold] for fold in results], axis=0)


def _replace_kappa(backend: Any, kappa: float) -> Backend:
    if isinstance(backend, Wrapper):
        return replace(backend, backend=_replace_kappa(backend.backend, kappa))
    return replace(backend, kappa=kappa)
