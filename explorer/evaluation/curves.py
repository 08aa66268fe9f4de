"""Operating points, alone and as curves, and the normal-deviate scale that a DET plot draws them on."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from explorer.arrays import Floats

_NORMAL = NormalDist()
_MIN_RATE = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    """The error rates, as fractions, of accepting every score at or above ``threshold``."""

    threshold: float
    miss_rate: float
    false_accept_rate: float


@dataclass(frozen=True, eq=False)
class Curve:
    """Operating points in order of ascending threshold: three arrays of one length."""

    thresholds: Floats
    miss_rates: Floats
    false_accept_rates: Floats

    def __len__(self) -> int:
        return len(self.thresholds)

    def __getitem__(self, index: int) -> OperatingPoint:
        return OperatingPoint(*(float(column[index]) for column in vars(self).values()))

    @property
    def nbytes(self) -> int:
        """The size of the arrays in bytes."""
        return 3 * self.thresholds.nbytes

    def compute_eer(self) -> float:
        """The rate at which the linearly interpolated curve crosses P_miss = P_fa."""
        return float(np.interp(0, self.miss_rates - self.false_accept_rates, self.miss_rates))


@dataclass(frozen=True, eq=False)
class Histograms:
    """The score densities of each class, (bins,) each, between shared ``edges``, (bins + 1,)."""

    edges: Floats
    targets: Floats
    nontargets: Floats


def normal_deviate(rates: ArrayLike) -> Floats:
    """The probit of ``rates``, which is a DET plot's axis scale. Rates of 0 and 1 are clipped, to about ∓7."""
    clipped = np.clip(np.asarray(rates, dtype=np.float64), _MIN_RATE, 1 - _MIN_RATE)
    return np.array([_NORMAL.inv_cdf(rate) for rate in clipped.ravel().tolist()]).reshape(clipped.shape)


@cache
def make_rate_grid(step: float) -> Floats:
    """Ascending rates from almost 0 to almost 1 whose normal deviates lie ``step`` apart."""
    return np.array([_NORMAL.cdf(deviate) for deviate in np.arange(-6, 6 + step, step).tolist()])
