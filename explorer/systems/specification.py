"""What the registry holds for each system, and the hyperparameters that most systems share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from explorer.systems.setting import Setting

if TYPE_CHECKING:
    from explorer.models.backend import Backend
    from explorer.systems.recipe import Recipe
    from explorer.systems.trainer import Trainer


@dataclass(frozen=True)
class System:
    """The specification of one system. Two specifications are equal if their names are.

    Attributes:
        name: the same in Python, on the command line and on the page.
        description: a few words for tables and menus.
        fit: ``fit(trainer, recipe)`` → the back end with its preprocessing.
        hyperparameters: the settings that ``fit`` reads from the recipe, besides the seed.
        requirements: each returns why the system cannot be trained by a `Trainer`, or None if it can.
        gives_likelihood_ratios: whether its scores are log-likelihood ratios, so that Cllr and actual DCF apply.
        is_slow: whether a trial costs O(S³).
        surrogate: a faster system with nearly the same scores, on which hyperparameters are searched.
        family: groups related systems on the page. It selects no behaviour in training.
        fit_provisional: like ``fit``, but quick and approximate, for the page to show first; it returns None if
            ``fit`` would be quick too.
    """

    name: str
    description: str = field(compare=False)
    fit: Callable[["Trainer", "Recipe"], "Backend"] = field(compare=False, repr=False)
    hyperparameters: tuple[Setting, ...] = field(default=(), compare=False, repr=False)
    requirements: tuple[Callable[["Trainer"], str | None], ...] = field(default=(), compare=False, repr=False)
    gives_likelihood_ratios: bool = field(default=False, compare=False)
    is_slow: bool = field(default=False, compare=False)
    surrogate: str | None = field(default=None, compare=False)
    family: str = field(default="other", compare=False)
    fit_provisional: Callable[["Trainer", "Recipe"], "Backend | None"] | None = field(
        default=None, compare=False, repr=False
    )

    def takes(self, name: str) -> bool:
        """Return whether the hyperparameter ``name`` changes this system."""
        return any(setting.name == name for setting in self.hyperparameters)


def _parse_reduction(value: Any) -> str:
    if not (match := re.fullmatch(r"(pca|lda):0*([1-9]\d{0,5})", str(value).strip().lower())):
        raise ValueError(value)
    return f"{match[1]}:{match[2]}"


SEED = Setting(
    "seed",
    "Seed of the random draws",
    "The seed of every random draw: cuts, folds, pairs, simulation and intervals.",
    0,
    "integer",
    bounds=(0, 2**31),
    group="Trials",
    stops=tuple(range(21)),
)
RANK = Setting(
    "rank",
    "S, speaker rank",
    "The speaker rank S, or the dimension after LDA.",
    None,
    "integer",
    bounds=(1, 10_000),
    none_text="auto",
)
REDUCE = Setting(
    "reduce",
    "Dimension reduction",
    "First reduce the vectors to N dimensions, by PCA or LDA.",
    None,
    "text",
    none_text="none",
    convert=_parse_reduction,
    metavar="pca:N|lda:N",
)
