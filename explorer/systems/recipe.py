"""The values of the hyperparameters that a system is trained with."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from explorer.systems.full_posterior import KAPPA
from explorer.systems.registry import SYSTEMS, get_system
from explorer.systems.setting import parse_fields
from explorer.systems.specification import RANK, SEED, System
from explorer.systems.wpcml import BETA, GAMMA

Class = TypeVar("Class", bound=type)

#: Name → declaration of every hyperparameter that some system takes.
HYPERPARAMETERS = {setting.name: setting for system in SYSTEMS.values() for setting in system.hyperparameters}


def add_hyperparameter_fields(cls: Class) -> Class:
    """Append a field for each hyperparameter that ``cls`` does not declare. Apply it before ``dataclass``."""
    missing = [name for name in HYPERPARAMETERS if name not in cls.__annotations__]
    cls.__annotations__ = cls.__annotations__ | dict.fromkeys(missing, Any)
    for name in missing:
        setattr(cls, name, HYPERPARAMETERS[name].as_field())
    return cls


@dataclass(frozen=True)
@add_hyperparameter_fields
class Recipe:
    """The hyperparameters of training. Each system reads those that its specification lists.

    Attributes:
        rank: S, and the dimension after LDA. By default M, or 0.7 M for unaugmented i-vectors; at most 200.
        kappa: κ; None chooses it on held-out speakers.
        beta, gamma: WPCML's β and γ; by default γ is 0.8 / the dimension after LDA.
        seed: of the folds and the random pairs.
        reduce: ``"pca:N"`` or ``"lda:N"``, a dimension reduction before the system's own preprocessing.
        within_shrinkage, between_shrinkage: in [0, 1]; None chooses them on held-out speakers.
    """

    rank: int | None = RANK.as_field()
    kappa: float | None = KAPPA.as_field()
    beta: float = BETA.as_field()
    gamma: float | None = GAMMA.as_field()
    seed: int = SEED.as_field()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        parse_fields(self)

    def of(self, system: System | str) -> Self:
        """Reset the hyperparameters that a system ignores, so that changing them recomputes nothing.

        Args:
            system: a specification or its name.

        Returns:
            A copy with those hyperparameters at their defaults.
        """
        system = get_system(system) if isinstance(system, str) else system
        return self.replace(**{name: each.default for name, each in HYPERPARAMETERS.items() if not system.takes(name)})

    def replace(self, **changes: Any) -> Self:
        """Return a copy with ``changes``, given as values or as text."""
        return replace(self, **changes)
