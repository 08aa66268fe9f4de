"""Every system by name, on training sets that are valid but ill-conditioned."""

import numpy as np
import pytest

from explorer import Embeddings
from explorer.compute.cache import Cache
from explorer.experiments import Recipe, fit_system
from explorer.systems import SYSTEM_NAMES, get_system
from explorer.systems.trainer import Trainer

RNG = np.random.default_rng(0)
SPEAKERS = np.arange(40).repeat(6)
MEANS = RNG.normal(size=(40, 12))[SPEAKERS] + RNG.normal(size=(240, 12))
FLAT = MEANS[:, :3] @ RNG.normal(size=(3, 12))
PRECISIONS, DURATIONS = RNG.uniform(1, 9, MEANS.shape), RNG.uniform(1, 20, 240)
CASES = {
    "tiny": MEANS * 1e-60,
    "columns far apart in scale": MEANS * np.logspace(-8, 8, 12),
    "far from the origin": MEANS + 1e9,
    "flat, in float32": FLAT.astype(np.float32),
    "nearly flat": FLAT + 1e-5 * MEANS,
    "one column": MEANS[:, :1],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_every_system_gives_finite_scores(case):
    means = CASES[case]
    train = Embeddings(means, speakers=SPEAKERS, precisions=PRECISIONS[:, : means.shape[1]], durations=DURATIONS)
    for name in set(SYSTEM_NAMES) - {"oracle", "fp-gly-plain"}:
        assert np.isfinite(fit_system(name, train).score(train[:5], train[:17])).all(), name


def test_trainers_that_share_a_cache_do_not_share_models():
    cache, system = Cache(), get_system("plda")
    first, second = (Embeddings(means, speakers=SPEAKERS) for means in (MEANS, MEANS**3))
    Trainer(first, cache).fit(system, Recipe())
    shared, alone = Trainer(second, cache).fit(system, Recipe()), fit_system("plda", second)
    assert np.allclose(shared.score(first, first), alone.score(first, first))
