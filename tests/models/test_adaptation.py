import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import inv
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from explorer import (
    PLDA,
    Cosine,
    Embeddings,
    FullPosteriorPLDA,
    InputError,
    Pipeline,
    load_model,
    read_embeddings,
    write_embeddings,
)
from explorer.files.kaldi.model import write_kaldi_plda
from explorer.models.adaptation import adapt_covariances, coral, interpolate_covariances, recentring
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration
from explorer.models.kaldi_plda import KaldiPLDA
from explorer.models.normalisation import ScoreNormalised
from explorer.models.provenance import Provenance
from explorer.models.transforms import Affine, LengthNormalisation
from tests import dense


def make_problem(seed, dimension=6, rank=3, counts=(4,) * 20):
    """A PLDA, and labelled vectors from another one."""
    rng = np.random.default_rng(seed)
    plda = PLDA(**vars(dense.random_model(rng, dimension, rank)))
    means, speakers = dense.sample_speakers(rng, dense.random_model(rng, dimension, rank), counts)
    return plda, Embeddings(means, speakers=speakers, precisions=rng.uniform(1, 9, means.shape))


def assert_parameters_equal(plda, mean, within, between):
    assert_allclose(plda.mean, mean, atol=1e-9)
    assert_allclose(plda.residual_covariance, within, atol=1e-9)
    assert_allclose(plda.loading @ plda.loading.T, between, atol=1e-9)


def test_vector_adaptation_gives_the_target_the_source_moments():
    rng = np.random.default_rng(1)
    source, target = (
        Embeddings(rng.multivariate_normal([mean] * 4, dense.random_covariance(rng, 4), 300)) for mean in (1, -5)
    )
    assert_allclose(recentring(source, target)(target).means.mean(axis=0), source.means.mean(axis=0))
    colour, shift = coral(source, target, regularisation=1e-12)
    adapted = shift(colour(target)).means
    assert_allclose(adapted.mean(axis=0), source.means.mean(axis=0))
    assert_allclose(np.cov(adapted.T), np.cov(source.means.T), atol=1e-9)


@given(st.integers(0, 99), st.sampled_from([(0.3, 0.7, 1.0), (0.75, 0.25, 1.0), (1.0, 0.0, 0.0)]), st.integers(2, 20))
def test_unsupervised_adaptation_equals_the_dense_formula(seed, scales, speaker_count):
    plda, target = make_problem(seed, counts=[2] * speaker_count)
    within, between, mean = plda.residual_covariance, plda.loading @ plda.loading.T, target.means.mean(axis=0)
    covariance = np.cov(target.means.T, bias=True) + scales[2] * np.outer(mean - plda.mean, mean - plda.mean)
    variances, basis = eigh(covariance, within + between)
    excess = inv(basis.T) @ np.diag(np.maximum(variances - 1, 0)) @ inv(basis)
    expected = mean, within + scales[0] * excess, between + scales[1] * excess
    assert_parameters_equal(adapt_covariances(plda, target, *scales), *expected)
    assert_parameters_equal(adapt_covariances(KaldiPLDA.from_plda(plda), target, *scales).to_plda(), *expected)


@pytest.mark.skipif(not shutil.which("ivector-adapt-plda"), reason="needs Kaldi's ivector-adapt-plda on PATH")
def test_unsupervised_adaptation_equals_kaldi(tmp_path):
    plda, target = make_problem(0, 20, 20)
    write_kaldi_plda(tmp_path / "plda", plda)
    write_embeddings(tmp_path / "x.ark", Embeddings(target.means))
    subprocess.run(["ivector-adapt-plda", "plda", "ark:x.ark", "adapted"], cwd=tmp_path, check=True)
    expected = load_model(tmp_path / "adapted").score(target, target)
    actual = adapt_covariances(load_model(tmp_path / "plda"), target).score(target, target)
    assert_allclose(actual, expected, rtol=0, atol=1e-4)


def test_unsupervised_adaptation_equals_scores_recorded_from_kaldi(samples):
    """From ivector-adapt-plda with its defaults, then ivector-plda-scoring."""
    vectors, models = (read_embeddings(samples / "kaldi" / name) for name in ("xvec128.ark", "enroll_mean.ark"))
    tests = ["ES2005a_0000-00000192-00000336", "ES2005a_0001-00000192-00000336", "ES2005a_0004-00000456-00000600"]
    adapted = adapt_covariances(load_model(samples / "kaldi/plda"), vectors)
    actual = adapted.score_trials(models, vectors, ["FEE019-n1"] * 3, tests)
    assert_allclose(actual, [-55.49829, -48.51394, -44.57761], rtol=0, atol=1e-4)


@given(st.integers(0, 99), st.sampled_from([0.0, 0.3, 0.9]), st.sampled_from([(2, 1, 3), (5, 2, 9, 3) * 5]))
def test_interpolation_equals_the_dense_formula(seed, weight, counts):
    plda, target = make_problem(seed, counts=counts)
    groups = [target.means[target.speakers == speaker] for speaker in np.unique(target.speakers)]
    scatter = sum(np.outer(row - group.mean(0), row - group.mean(0)) for group in groups for row in group)
    target_within = scatter / (len(target) - len(groups))
    target_between = np.cov([group.mean(0) for group in groups], rowvar=False)
    target_between -= np.mean([1 / len(group) for group in groups]) * target_within
    within = (1 - weight) * plda.residual_covariance + weight * target_within
    variances, basis = eigh((1 - weight) * plda.loading @ plda.loading.T + weight * target_between, within)
    between = inv(basis.T) @ np.diag(np.maximum(variances, 0)) @ inv(basis)
    assert_parameters_equal(interpolate_covariances(plda, target, weight), target.means.mean(axis=0), within, between)


@pytest.mark.parametrize("adapt", [adapt_covariances, interpolate_covariances])
def test_adaptation_passes_through_wrappers_and_removes_the_calibration(adapt):
    plda, target = make_problem(1)
    steps = Affine(np.ones(6)), LengthNormalisation()

    def wrap(inner):
        return ScoreNormalised.fit(Pipeline(FullPosteriorPLDA(inner, kappa=2), steps), target[:30])

    calibrated = Calibrated(wrap(plda), Calibration(np.array([[3.0], [1.0]]))).record_provenance(Provenance("ours"))
    adapted = adapt(calibrated, target)
    expected = wrap(adapt(plda, steps[1](steps[0](target))))
    dense.assert_scores_equal(adapted.score(target, target), expected.score(target, target))
    assert adapted.provenance.extractor == "ours"
    assert plda.provenance is None


def test_a_kaldi_model_is_adapted_on_normalised_inputs():
    plda, target = make_problem(2)
    kaldi = KaldiPLDA.from_plda(plda)
    scaled = target.means * 6**0.5 / np.linalg.norm(target.means, axis=1, keepdims=True)
    actual = adapt_covariances(replace(kaldi, normalise_input=True), target).score(target, target)
    dense.assert_scores_equal(actual, adapt_covariances(kaldi, scaled).score(scaled, scaled))


def test_invalid_adaptations_name_their_cause():
    plda, target = make_problem(3, counts=[2, 2])
    with pytest.raises(InputError, match="needs a PLDA model; got Cosine"):
        adapt_covariances(Cosine(), target)
    with pytest.raises(InputError, match="within_scale must lie between"):
        adapt_covariances(plda, target, -1)
    with pytest.raises(InputError, match="needs at least 2"):
        adapt_covariances(plda, target[0])
    with pytest.raises(InputError, match="weight must be below 1"):
        interpolate_covariances(plda, target, 1)
    with pytest.raises(InputError, match="speaker labels"):
        interpolate_covariances(plda, target.means)
