"""Detection cost functions: a target prior and the costs of a miss and of a false accept."""

import math
from dataclasses import dataclass
from typing import Any

from explorer.errors import InputError, check_positive


@dataclass(frozen=True)
class Cost:
    """A detection cost function: ``miss · prior · P_miss + false_accept · (1 − prior) · P_fa``.

    Attributes:
        prior: the probability of a target trial, between 0 and 1.
        miss: the cost of rejecting a target trial.
        false_accept: the cost of accepting a non-target trial.
    """

    prior: float
    miss: float = 1.0
    false_accept: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.prior < 1:
            raise InputError(f"The target prior must lie between 0 and 1, both excluded; got {self.prior}.")
        check_positive("The cost of a miss", self.miss)
        check_positive("The cost of a false accept", self.false_accept)
        if not (self.miss * self.prior > 0 and 1e-100 < self.ratio < 1e100):
            raise InputError(f"The ratio of the two weighted costs must lie between 1e-100 and 1e100; got {self}.")

    @classmethod
    def parse(cls, value: "CostLike") -> "Cost":
        """Convert any accepted form of a cost.

        Args:
            value: a name in `COSTS`, a prior, ``(prior, miss, false_accept)`` or ``"prior,miss,false_accept"``.

        Returns:
            The cost function.
        """
        if isinstance(value, Cost):
            return value
        if isinstance(value, str) and value.strip().lower() in COSTS:
            return COSTS[value.strip().lower()]
        parts = value if isinstance(value, tuple | list) else str(value).split(",")
        try:
            numbers = [float(part) for part in parts]
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) not in (1, 3):
            raise InputError(
                f"A cost must be one of {', '.join(COSTS)}, a target prior such as 0.01, "
                f"or a prior with the costs of a miss and a false accept such as 0.01,10,1; got {value!r}."
            )
        return cls(*numbers)

    @property
    def name(self) -> str:
        """Its name in `COSTS`, or else text that `parse` reads."""
        text = f"{self.prior:.12g},{self.miss:.12g},{self.false_accept:.12g}"
        return next((name for name, cost in COSTS.items() if cost == self), text)

    @property
    def ratio(self) -> float:
        """The weight of P_fa divided by the weight of P_miss."""
        return self.false_accept * (1 - self.prior) / (self.miss * self.prior)

    @property
    def weights(self) -> tuple[float, float]:
        """The weights of P_miss and P_fa, scaled so that the better of accept-all and reject-all costs 1."""
        return max(1.0, 1 / self.ratio), max(1.0, self.ratio)

    @property
    def bayes_threshold(self) -> float:
        """The threshold of minimum expected cost for natural-log likelihood ratios: ln `ratio`."""
        return math.log(self.ratio)

    def normalised(self, miss_rate: Any, false_accept_rate: Any) -> Any:
        """The normalised cost of ``miss_rate`` and ``false_accept_rate``: fractions, or arrays of them."""
        miss_weight, false_accept_weight = self.weights
        return miss_weight * miss_rate + false_accept_weight * false_accept_rate

    def __str__(self) -> str:
        return f"prior {self.prior:g}, miss {self.miss:g}, false accept {self.false_accept:g}"


CostLike = Cost | str | float | tuple[float, float, float]

COSTS = {
    "sre08": Cost(0.01, 10, 1),
    "sre10": Cost(0.001, 1, 1),
    "ivec14": Cost(1 / 101, 1, 1),
    "voxsrc": Cost(0.05, 1, 1),
}
