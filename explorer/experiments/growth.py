"""How a system's measured costs grow with M and with S, on simulated i-vectors."""

from dataclasses import dataclass

import numpy as np

from explorer.arrays import Floats
from explorer.compute.cache import SHARED
from explorer.compute.progress import track
from explorer.datasets.duration import Duration
from explorer.datasets.simulator import SimulatedDataset
from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.evaluation.measure import measure
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.plda import PLDA
from explorer.systems.full_posterior import SWITCHES

#: (M, S): M varies at a fixed S, and S at a fixed M.
SIZES = {"M": tuple((size, 40) for size in (50, 100, 200, 400)), "S": tuple((200, size) for size in (24, 48, 96, 192))}
STEPS = ("utterance", "set", "trial")


@dataclass(frozen=True, eq=False)
class Growth:
    """``seconds`` is (sizes, 3): per utterance, per set and per trial."""

    sizes: Floats
    seconds: Floats

    @property
    def exponents(self) -> Floats:
        """(3,): each step's log-log slope over the three largest sizes, where fixed costs matter least."""
        return np.polyfit(np.log(self.sizes[-3:]), np.log(self.seconds[-3:]), 1)[0]


def growth(name: str, axis: str) -> Growth:
    """Measure the costs of ``name``, plda or a setting of the switches, as ``axis``, "M" or "S", grows; cached."""
    if name not in ("plda", *SWITCHES) or axis not in SIZES:
        raise InputError(f"name must be plda or one of {', '.join(SWITCHES)}, and axis M or S; got {name!r}, {axis!r}.")

    def measure_at(size: tuple[int, int]) -> tuple[float, float, float]:
        plda, cuts = SHARED.get(("growth data", size), lambda: _simulate(*size))
        backend = plda if name == "plda" else FullPosteriorPLDA(plda, *SWITCHES[name])
        measured = measure(backend, cuts, cuts)
        return measured.seconds_per_utterance, measured.seconds_per_set, measured.seconds_per_trial

    def measure_all() -> Growth:
        seconds = [measure_at(size) for size in track(SIZES[axis], f"Timing {name} as {axis} grows")]
        return Growth(np.array(SIZES[axis], float)[:, "MS".index(axis)], np.array(seconds))

    return SHARED.get(("growth", name, axis), measure_all)


def _simulate(dimension: int, rank: int) -> tuple[PLDA, Embeddings]:
    data = SimulatedDataset(dimension, rank, evaluation_speakers=64, test_cuts=8)
    return data.true_model(), data.cuts("test", Duration(1, 10), 0)
