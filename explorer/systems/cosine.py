"""Cosine systems: centred, or after LDA and WCCN with optional score normalisation."""

from functools import partial
from typing import TYPE_CHECKING

from explorer.systems.specification import RANK, REDUCE, System

if TYPE_CHECKING:
    from explorer.models.backend import Backend
    from explorer.models.normalisation import Method
    from explorer.systems.recipe import Recipe
    from explorer.systems.trainer import Trainer


def _fit_centred(trainer: "Trainer", recipe: "Recipe") -> "Backend":
    from explorer import Cosine, Pipeline
    from explorer.models.transforms import centring

    return Pipeline(Cosine(), trainer.fit_steps(recipe, [centring])[0])


def _fit_discriminant(trainer: "Trainer", recipe: "Recipe", method: "Method | None" = None) -> "Backend":
    from explorer import Cosine, Pipeline
    from explorer.models.normalisation import ScoreNormalised
    from explorer.systems.trainer import select_cohort

    steps, train = trainer.fit_discriminant_steps(recipe)
    if method is None:
        return Pipeline(Cosine(), steps)
    normalise = partial(ScoreNormalised.fit, Cosine(), select_cohort(train), method)
    return Pipeline(trainer.get_or_compute(("cosine", method, recipe), normalise), steps)


_METHODS: tuple["Method", ...] = ("z", "t", "zt")
SYSTEMS = (
    System("cosine", "cosine after centring on the training mean", _fit_centred, (REDUCE,), family="cosine"),
    System(
        "cosine-lda",
        "cosine after LDA, WCCN and length normalisation",
        _fit_discriminant,
        (RANK, REDUCE),
        family="cosine",
    ),
    *(
        System(
            f"cosine-{method}",
            f"cosine after LDA and WCCN, with {method.upper()}-norm",
            partial(_fit_discriminant, method=method),
            (RANK, REDUCE),
            family="cosine",
        )
        for method in _METHODS
    ),
)
