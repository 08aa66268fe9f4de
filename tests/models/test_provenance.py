from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import PLDA, WPCML, Cosine, Embeddings, FullPosteriorPLDA, InputError, Pipeline, load_model, save_model
from explorer.models.adaptation import adapt_covariances, recentring
from explorer.models.normalisation import ScoreNormalised
from explorer.models.provenance import compute_signatures, find_equal_vectors
from explorer.models.transforms import centring

VERSION_1 = Path(__file__).parents[1] / "files/model/version_1"
RNG = np.random.default_rng(0)
FIRST = Embeddings(
    RNG.normal(size=(40, 4)), speakers=np.arange(40) // 4, precisions=np.ones((40, 4)), extractor="ivector-v2-aaa"
)
SECOND = FIRST.replace(extractor="ivector-v2-bbb")
BOTH_NAMES = "ivector-v2-aaa.*ivector-v2-bbb"


def test_labels_and_the_extractor_survive_indexing():
    selected = Embeddings(np.eye(3), source_speakers=["a", "b", "c"], extractor="x")[[2, 0]].replace(speakers=None)
    assert (selected.source_speakers.tolist(), selected.extractor) == (["c", "a"], "x")


@pytest.mark.parametrize(
    "fit",
    [
        PLDA.fit,
        WPCML.fit,
        lambda train: PLDA.fit(train).shrink(0.5, 0.5),
        lambda train: Pipeline(FullPosteriorPLDA(PLDA.fit(train)), (centring(train),)),
        lambda train: adapt_covariances(PLDA.fit(train), train),
        lambda train: ScoreNormalised.fit(Cosine(), train),
    ],
)
def test_a_model_rejects_another_extractor_before_and_after_saving(fit, tmp_path):
    save_model(tmp_path / "model", fitted := fit(FIRST))
    for model in (fitted, load_model(tmp_path / "model")):
        assert np.array_equal(model.score(FIRST, FIRST), model.score(FIRST.replace(extractor=None), FIRST))
        with pytest.raises(InputError, match=BOTH_NAMES):
            model.score(SECOND, SECOND)


def test_sides_cohorts_and_domains_of_two_extractors_are_rejected():
    for mix in (Cosine().score, recentring, lambda first, second: ScoreNormalised.fit(PLDA.fit(first), second)):
        with pytest.raises(InputError, match=BOTH_NAMES):
            mix(FIRST, SECOND)


def test_a_version_1_model_rejects_only_version_2_extractors(tmp_path):
    save_model(tmp_path / "resaved", original := load_model(VERSION_1 / "plda.npz"))
    for model in (original, load_model(tmp_path / "resaved")):
        with pytest.raises(InputError, match=r"older than format version 2.*ivector-v2-aaa"):
            model.score(FIRST, FIRST)
        earlier = FIRST.replace(extractor="ivector-v1-ccc")
        assert np.array_equal(model.score(earlier, earlier), original.score(FIRST.means, FIRST.means))


ROUND_TRIPS = [lambda x: x, np.float32, lambda x: np.char.mod("%.7g", x).astype(float)]


@given(st.integers(0, 999), st.sampled_from(ROUND_TRIPS), st.sampled_from([4, 50]), st.integers(-9, 9), st.booleans())
def test_equal_vectors_are_those_of_a_brute_force_comparison(seed, round_trip, dimension, exponent, has_offset):
    rng = np.random.default_rng(seed)
    pool = (rng.normal(size=(150, dimension)) + 30 * has_offset) * 10.0**exponent
    query_rows, reference_rows = rng.integers(150, size=(2, 200))
    references = compute_signatures(Embeddings(pool[reference_rows]))
    matches = find_equal_vectors(compute_signatures(Embeddings(round_trip(pool[query_rows]))), references)
    assert np.array_equal(matches >= 0, np.isin(query_rows, reference_rows))
    assert np.array_equal(reference_rows[matches[matches >= 0]], query_rows[matches >= 0])
    classes = find_equal_vectors(references, references)
    assert np.array_equal(classes[:, None] == classes, reference_rows[:, None] == reference_rows)


def test_similar_vectors_are_not_equal():
    vectors = RNG.normal(size=(20_000, 16))
    perturbed = compute_signatures(Embeddings(vectors + RNG.normal(0, 0.01, vectors.shape)))
    assert (find_equal_vectors(perturbed, compute_signatures(Embeddings(vectors))) == -1).all()
