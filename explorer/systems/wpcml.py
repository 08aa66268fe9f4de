"""Lei's metric learners: SUB-ML (β = 1) and WPCML, each with random or nearest dissimilar pairs."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

from explorer.systems.setting import Setting, make_logarithmic_stops
from explorer.systems.specification import RANK, REDUCE, System

if TYPE_CHECKING:
    from explorer import Backend
    from explorer.models.wpcml import PairChoice, TrainingPairs
    from explorer.systems.held_out import HeldOut
    from explorer.systems.recipe import Recipe
    from explorer.systems.trainer import Trainer

#: The relative duality gap at which training stops. A smaller one changes no printed digit of an error rate.
METRIC_TOLERANCE = 1e-4
_PROVISIONAL_TOLERANCE = 0.03
_MIN_SLOW_PAIR_COUNT = 30_000
#: System name → its dissimilar pairs.
PAIR_CHOICES: dict[str, "PairChoice"] = {
    "sub-ml": "random",
    "sub-ml-n": "nearest",
    "wpcml": "random",
    "wpcml-n": "nearest",
}


def _search_metric(held_out: "HeldOut", system: System, recipe: "Recipe", names: list[str]) -> dict[str, float]:
    from explorer.systems.search import BETAS, GAMMAS, search_metric

    betas = BETAS if "beta" in names else [recipe.beta if system.takes("beta") else 1.0]
    gammas = GAMMAS if "gamma" in names else [get_gamma(held_out.folds[0].full_trainer, recipe)]
    best = search_metric(held_out, PAIR_CHOICES[system.name], recipe, betas, gammas).best
    return {name: value for name, value in zip(("beta", "gamma"), best, strict=True) if name in names}


# The defaults have the lowest held-out minCllr on the bundled speech, among the γ at which β has an effect.
BETA = Setting(
    "beta",
    "β, weight of dissimilar pairs",
    "WPCML: the weight of dissimilar pairs.",
    3.0,
    bounds=(1e-3, 1e3),
    group="WPCML",
    stops=make_logarithmic_stops(0.1, 10),
    search=_search_metric,
)
GAMMA = Setting(
    "gamma",
    "γ, pull of M towards I",
    "WPCML: the weight of the regulariser that keeps the metric near I. auto is 0.8 / the dimension after LDA.",
    None,
    bounds=(1e-4, 1e6),
    none_text="auto",
    group="WPCML",
    stops=make_logarithmic_stops(0.002, 1),
    search=_search_metric,
)


def get_gamma(trainer: "Trainer", recipe: "Recipe") -> float:
    """Return the recipe's γ, or 0.8 / d: a pair's pull on each of d directions is about 1 / d, and γ must match it."""
    # In a few dimensions the nearest dissimilar pairs are too short to resist that pull, so γ must be larger.
    dimension = trainer.fit_discriminant_steps(recipe)[1].dimension
    return recipe.gamma or float(f"{max(0.8 / dimension, 6 / dimension**2):.2g}")


def get_training_pairs(trainer: "Trainer", choice: "PairChoice", recipe: "Recipe") -> "TrainingPairs":
    """Return the cached pairs that the metric learners train on, which do not depend on β or γ."""
    from explorer.models.wpcml import TrainingPairs

    return trainer.get_or_compute(
        ("pairs", choice, recipe.rank, recipe.reduce, recipe.seed),
        lambda: TrainingPairs.from_embeddings(trainer.fit_discriminant_steps(recipe)[1], choice, recipe.seed),
    )


def _fit(
    choice: "PairChoice", weighted: bool, trainer: "Trainer", recipe: "Recipe", tolerance: float = METRIC_TOLERANCE
) -> "Backend":
    from explorer import Pipeline

    beta, gamma = weights = _get_weights(weighted, trainer, recipe)
    metric = trainer.get_or_compute(
        _get_metric_key(choice, recipe, weights, tolerance),
        lambda: get_training_pairs(trainer, choice, recipe).learn(beta, gamma, tolerance),
    )
    return Pipeline(metric, trainer.fit_discriminant_steps(recipe)[0])


def _fit_provisional(choice: "PairChoice", weighted: bool, trainer: "Trainer", recipe: "Recipe") -> "Backend | None":
    if trainer.is_cached(_get_metric_key(choice, recipe, _get_weights(weighted, trainer, recipe), METRIC_TOLERANCE)):
        return None
    is_slow = len(get_training_pairs(trainer, choice, recipe).dissimilar) >= _MIN_SLOW_PAIR_COUNT
    return _fit(choice, weighted, trainer, recipe, _PROVISIONAL_TOLERANCE) if is_slow else None


def _get_weights(weighted: bool, trainer: "Trainer", recipe: "Recipe") -> tuple[float, float]:
    return recipe.beta if weighted else 1.0, get_gamma(trainer, recipe)


def _get_metric_key(choice: "PairChoice", recipe: "Recipe", weights: tuple[float, float], tolerance: float) -> Hashable:
    return "metric", choice, recipe.rank, recipe.reduce, recipe.seed, weights, tolerance


def _specify(name: str, weighted: bool) -> System:
    return System(
        name,
        f"{'WPCML' if weighted else 'learned metric, β = 1'}, {PAIR_CHOICES[name]} dissimilar pairs",
        partial(_fit, PAIR_CHOICES[name], weighted),
        (RANK, REDUCE, *[BETA] * weighted, GAMMA),
        family="metric",
        fit_provisional=partial(_fit_provisional, PAIR_CHOICES[name], weighted),
    )


SYSTEMS = (_specify("sub-ml", False), _specify("sub-ml-n", False), _specify("wpcml", True), _specify("wpcml-n", True))
