import subprocess
import sys

import numpy as np
import pytest

from explorer import Embeddings, InputError
from explorer.experiments import fit_system
from explorer.systems import SYSTEM_NAMES, Recipe, System, get_system
from explorer.systems.recipe import HYPERPARAMETERS
from explorer.systems.trainer import Trainer

RNG = np.random.default_rng(0)
SPEAKERS = np.arange(30).repeat(6)
TRAIN = Embeddings(
    0.5 * RNG.normal(size=(30, 8))[SPEAKERS] + RNG.normal(size=(180, 8)),
    speakers=SPEAKERS,
    precisions=RNG.uniform(1, 9, (180, 8)),
    durations=RNG.uniform(1, 20, 180),
)
BASE = Recipe(gamma=0.8, within_shrinkage=0.2, between_shrinkage=0.2)
OTHER_VALUES = {
    "rank": 3,
    "reduce": "pca:4",
    "kappa": 5,
    "beta": 7,
    "gamma": 5,
    "within_shrinkage": 0.9,
    "between_shrinkage": 0.9,
}


def test_a_specification_needs_a_fit_function():
    with pytest.raises(TypeError, match="fit"):
        System("new", "a system with only a name")


@pytest.mark.parametrize("name", sorted({*SYSTEM_NAMES} - {"oracle", "fp-gly-plain", "fp-gly-joint-duration"}))
def test_a_system_depends_on_exactly_the_hyperparameters_that_it_declares(name):
    assert OTHER_VALUES.keys() == HYPERPARAMETERS.keys()
    system, vectors = get_system(name), TRAIN[:9]
    # The fit function is called directly, so that Recipe.of cannot hide an undeclared dependency.
    scores = system.fit(Trainer(TRAIN), BASE).score(vectors, vectors)
    for hyperparameter, value in OTHER_VALUES.items():
        changed = system.fit(Trainer(TRAIN), BASE.replace(**{hyperparameter: value})).score(vectors, vectors)
        assert np.array_equal(changed, scores) != system.takes(hyperparameter), hyperparameter


def test_cached_stages_do_not_leak_between_systems_or_recipes():
    trainer, vectors = Trainer(TRAIN), TRAIN[:9]
    for recipe in (BASE, BASE.replace(reduce="lda:5"), BASE.replace(rank=3)):
        for name in sorted({*SYSTEM_NAMES} - {"oracle", "fp-gly-plain"}):
            shared, alone = trainer.fit(get_system(name), recipe), fit_system(name, TRAIN, recipe)
            assert np.array_equal(shared.score(vectors, vectors), alone.score(vectors, vectors)), name


def test_options_may_come_in_any_order_and_case():
    assert get_system(" FP-gly-shrinkage-Duration-joint").name == "fp-gly-joint-duration-shrinkage"


@pytest.mark.parametrize("name", ["fp-", "fp-yg", "fp-y-plain", "plda-joint", "fp-gly-hlda-duration", "fp-joint-joint"])
def test_an_unknown_name_is_rejected(name):
    with pytest.raises(InputError, match=f"no system '{name}'"):
        get_system(name)


def test_the_schema_imports_no_numpy():
    script = "import sys, explorer.experiments.settings; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
