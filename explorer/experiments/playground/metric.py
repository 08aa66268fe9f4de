"""WPCML on simulated two-dimensional pair differences."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from explorer.arrays import Booleans, Floats
from explorer.models.wpcml import WPCML

PAIR_COUNT = 80

_WITHIN = np.array([[0.06, 0.045], [0.045, 0.05]])
_BETWEEN = np.array([[0.25, -0.1], [-0.1, 0.25]])
_TOLERANCE = 1e-9
# The solver leaves the pairs that lie on the margin within this of it.
_MARGIN_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class MetricView:
    """A learned metric and its training pairs.

    Attributes:
        metric: the model.
        similar, dissimilar: (`PAIR_COUNT`, 2), the difference between the two vectors of each pair.
    """

    metric: WPCML
    similar: Floats
    dissimilar: Floats

    @property
    def is_active(self) -> Booleans:
        """Which dissimilar pairs lie on or inside the margin xᵀ M x = 1. β acts only through them."""
        return np.vecdot(self.dissimilar @ self.metric.matrix, self.dissimilar) <= 1 + _MARGIN_TOLERANCE


@lru_cache(maxsize=64)
def learn_metric(beta: float = 1.0, gamma: float = 0.03, seed: int = 0) -> MetricView:
    """Run `WPCML.from_pairs` with ``beta`` and ``gamma`` on differences drawn with ``seed``."""
    rng = np.random.default_rng(seed)
    similar, dissimilar = (
        rng.multivariate_normal(np.zeros(2), 2 * covariance, PAIR_COUNT, method="cholesky")
        for covariance in (_WITHIN, _WITHIN + _BETWEEN)
    )
    return MetricView(WPCML.from_pairs(similar, dissimilar, beta, gamma, tolerance=_TOLERANCE), similar, dissimilar)
