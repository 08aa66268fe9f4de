from dataclasses import replace

import numpy as np
import pytest

from explorer import Embeddings
from explorer.compute.cluster import cluster
from explorer.experiments import Experiment, Recipe, fit_system
from explorer.experiments.tuning import train_system
from explorer.models.pipeline import get_innermost_backend
from explorer.systems.held_out import HeldOut
from explorer.systems.search import search_metric
from explorer.systems.trainer import Trainer

SMALL = {"data": "simulated", "dimension": 20, "speaker_rank": 8}


def test_the_fitted_kappa_compensates_for_an_overconfident_extractor():
    train = Experiment(**SMALL, train_duration="0.5:4").trainer.train

    def fit_kappa(scale):
        scaled = train.replace(uncertainty=replace(train.uncertainty, scale=np.full(len(train), scale)))
        return get_innermost_backend(fit_system("fp-gly-joint", scaled, Recipe(kappa=None))).kappa

    assert fit_kappa(0.01) == pytest.approx(10 * fit_kappa(0.1), rel=0.1)


def test_the_metric_search_gives_the_same_grid_on_a_cluster():
    held_out, grid = Experiment(**SMALL).held_out, {"betas": (0.3, 3.0), "gammas": (0.1, 0.3)}
    local = search_metric(held_out, "nearest", Recipe(8), **grid)
    with cluster(workers=2):
        distributed = search_metric(held_out, "nearest", Recipe(8), **grid)
    assert len(np.unique(local.eers)) == 4
    np.testing.assert_allclose(distributed.eers, local.eers, atol=1e-9)


def test_shrinkage_is_strong_for_spherical_data_and_weak_for_anisotropic_noise():
    rng, speakers = np.random.default_rng(0), np.arange(90).repeat(5)

    def choose_within_shrinkage(deviations):
        means = rng.normal(size=(90, 40))[speakers] + deviations * rng.normal(size=(450, 40))
        return train_system("plda-shrinkage", Embeddings(means, speakers=speakers)).recipe.within_shrinkage

    assert choose_within_shrinkage(1.5) >= 0.7
    assert choose_within_shrinkage(np.geomspace(0.5, 10, 40)) <= 0.1


def test_all_copies_of_a_speaker_share_a_fold_and_only_originals_make_trials():
    sources = np.arange(12).repeat(8).astype(str)
    speakers = np.strings.add(sources, np.tile(["", "@0.9"], 48))
    recordings = (np.arange(96) // 2).astype(str)
    means = np.random.default_rng(0).normal(size=(96, 3))
    train = Embeddings(means, speakers=speakers, source_speakers=sources, recordings=recordings)
    tested = []
    for fold in HeldOut.from_trainer(Trainer(train)).folds:
        tested += set(fold.trials.test.speakers)
        assert not set(fold.trials.test.source_speakers) & set(fold.trainer.train.source_speakers)
    assert sorted(tested) == sorted(set(sources))


def test_a_large_set_trains_one_system_for_all_folds():
    speakers = np.arange(1500).repeat(2)
    held_out = HeldOut.from_trainer(Trainer(Embeddings(np.ones((3000, 2)), speakers=speakers)))
    first, *others = held_out.map_trainers(lambda trainer: set(trainer.train.speakers))
    tested = {speaker for fold in held_out.folds for speaker in fold.trials.test.speakers}
    assert all(each is first for each in others)
    assert (len(first), len(tested), first & tested) == (1200, 300, set())
