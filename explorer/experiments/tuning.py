"""Training one system by name, with its hyperparameters and calibration chosen on held-out training speakers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from explorer.embeddings import Embeddings
from explorer.errors import InputError, format_parameter
from explorer.models.backend import Backend
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration
from explorer.models.pipeline import get_innermost_backend
from explorer.models.wpcml import WPCML
from explorer.systems import Recipe, System, get_system
from explorer.systems.held_out import HeldOut, HeldOutScores, choose_defaults
from explorer.systems.trainer import Trainer
from explorer.systems.wpcml import get_gamma

_MIN_EIGENVALUE = 1e-9

#: Wraps a back end that a trainer has fitted, for example in score normalisation.
Wrap = Callable[[Backend, Trainer], Backend]


@dataclass(eq=False)
class TrainingResult:
    """A trained system, and what its training found on held-out speakers.

    Attributes:
        backend: the model to save.
        recipe: its hyperparameters.
        searched: the names of those that were chosen on held-out speakers.
        held_out_scores: by name, the held-out scores of the system and of its baselines; calibrated if it is.
        calibration: part of ``backend``; None if the scores are not calibrated.
        held_out_error: why no speakers could be held out, or None.
    """

    backend: Backend
    recipe: Recipe
    searched: list[str]
    held_out_scores: dict[str, HeldOutScores] = field(default_factory=dict)
    calibration: Calibration | None = None
    held_out_error: str | None = None


def fit_system(name: str, train: Embeddings, recipe: Recipe | None = None) -> Backend:
    """Train a system by name: the model of ``compare``, and of ``train --no-calibrate``.

    Args:
        name: any system but the oracle.
        train: labelled embeddings.
        recipe: the hyperparameters. κ and the shrinkage weights, if None, are chosen on held-out speakers.

    Returns:
        The back end with its preprocessing.
    """
    return _fit(Trainer(train), get_system(name), recipe or Recipe(), ()).backend


def train_system(
    name: str,
    train: Embeddings,
    recipe: Recipe | None = None,
    *,
    search: Collection[str] = (),
    calibrate: bool | None = None,
    baselines: Collection[str] = ("cosine",),
    wrap: Wrap | None = None,
) -> TrainingResult:
    """Train a system as ``plda-explorer train`` does: fit it, test it on held-out speakers and calibrate it.

    Args:
        name, train, recipe: as for `fit_system`.
        search: further hyperparameters to choose on held-out speakers.
        calibrate: True to require a calibration, False for none; by default one if enough speakers can be held out.
        baselines: the systems to test beside it.
        wrap: applied to the system in each fold and in the result, before calibration.

    Returns:
        The model and the held-out findings.
    """
    trainer, system = Trainer(train), get_system(name)
    result = _fit(trainer, system, recipe or Recipe(), search)

    def fit(system: System, wrap: Wrap | None, trainer: Trainer) -> Backend:
        # The cosine baseline shows what the whole model gains, its dimension reduction included.
        backend = trainer.fit(system, Recipe() if system.name == "cosine" != name.lower() else result.recipe)
        return wrap(backend, trainer) if wrap else backend

    if wrap:
        result.backend = wrap(result.backend, trainer)
    try:
        held_out = HeldOut.from_trainer(trainer, result.recipe.seed, is_default=not calibrate)
        scores = {system.name: held_out.score(partial(fit, system, wrap))}
        if calibrate is not False:
            result.calibration = Calibration.fit(*scores[system.name][:2])
            result.backend = Calibrated(result.backend, result.calibration, is_optional=calibrate is None)
    except InputError as error:
        if calibrate:
            raise
        result.held_out_error = str(error)
        return result
    for baseline in map(get_system, baselines):
        if baseline != system:
            scores[baseline.name] = held_out.score(partial(fit, baseline, None))
    for key, each in scores.items():
        calibration = result.calibration and (result.calibration if key == system.name else Calibration.fit(*each[:2]))
        result.held_out_scores[key] = each._replace(scores=calibration.apply(each.scores)) if calibration else each
    return result


def _fit(trainer: Trainer, system: System, recipe: Recipe, search: Collection[str]) -> TrainingResult:
    recipe = recipe.of(system)
    unset = [each for each in system.hyperparameters if each.is_fitted(getattr(recipe, each.name))]
    # First on all speakers, so that an error describes the whole set and not a fold.
    trainer.fit(system, recipe.replace(**{each.name: each.fallback or each.default for each in unset}))
    recipe, error = choose_defaults(trainer, system, recipe)
    searched = [each.name for each in unset if each.fallback is not None and not error]
    remaining = [
        each.name
        for each in system.hyperparameters
        if each.name not in searched and (each.name in search or each.is_fitted(getattr(recipe, each.name)))
    ]
    if remaining:
        recipe = HeldOut.from_trainer(trainer, recipe.seed).search(system, recipe, remaining)
    backend = trainer.fit(system, recipe)
    if isinstance(metric := get_innermost_backend(backend), WPCML) and metric.spectrum[0] <= _MIN_EIGENVALUE:
        raise InputError(
            f"The metric collapsed to zero, so all scores would be equal. Raise {format_parameter('gamma')}; "
            f"got {get_gamma(trainer, recipe):g}."
        )
    return TrainingResult(backend, recipe, [*searched, *remaining], held_out_error=error)
