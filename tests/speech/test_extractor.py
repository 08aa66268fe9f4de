import io

import numpy as np
import pytest
import soundfile
from scipy.special import softmax
from scipy.stats import norm

from explorer.datasets.duration import WHOLE
from explorer.datasets.stored import bundled
from explorer.errors import InputError
from explorer.speech import Clip


@pytest.fixture
def extractor():
    return bundled().extractor


@pytest.fixture
def frames():
    return np.random.default_rng(0).standard_normal((400, 60)) * np.repeat([1, 0.3, 0.1], 20)


def test_overlapping_spans_equal_the_papers_equations(extractor, frames):
    spans = [(100, 400), (0, 400), (7, 8), (50, 150), (100, 400)]
    embeddings = extractor.embed(frames, spans)
    ubm, deviations = extractor.ubm, np.sqrt(extractor.ubm.covariances)
    posteriors = softmax(np.log(ubm.weights) + norm.logpdf(frames[:, None], ubm.means, deviations).sum(axis=2), axis=1)
    matrix = (extractor.model.loading * deviations[..., None]).reshape(-1, 100)
    for row, (start, end) in enumerate(spans):
        counts = posteriors[start:end].sum(axis=0)
        centred = posteriors[start:end].T @ frames[start:end] - counts[:, None] * ubm.means
        precision = np.eye(100) + matrix.T * (counts[:, None] / ubm.covariances).ravel() @ matrix
        mean = np.linalg.solve(precision, matrix.T @ (centred / ubm.covariances).ravel())
        np.testing.assert_allclose(embeddings.means[row], mean, atol=1e-4)
        np.testing.assert_allclose(embeddings.precisions[row], precision, rtol=1e-4, atol=1e-4)
        approximate = extractor.embed(frames[start:end], approximate=True).means[0]
        np.testing.assert_allclose(approximate, precision @ mean / np.diag(precision), atol=1e-4)
    assert embeddings.durations.tolist() == [3, 4, 0.01, 1, 3]


def test_uncertainty_shrinks_with_more_speech(extractor, frames):
    beginnings = extractor.embed_beginnings(frames, [0.5, 1, 2, 60])
    assert beginnings.durations.tolist() == [0.5, 1, 2, 4]
    assert (np.diff(np.linalg.trace(beginnings.uncertainty.covariances())) < 0).all()


@pytest.mark.parametrize("spans", [[(0, 401)], [(5, 5)], [(-1, 5)], [(0.5, 2)], [0, 5], []])
def test_impossible_spans_are_rejected(extractor, frames, spans):
    with pytest.raises(InputError, match="span"):
        extractor.embed(frames, spans)


def test_audio_gives_the_i_vector_that_is_bundled_for_it(extractor, shared):
    stored = bundled().cuts("test", WHOLE, 0)[0]
    files = sorted((shared / "librispeech/eval" / stored.recordings[0].replace("-", "/")).glob("*.opus"))
    samples = np.concatenate([Clip(file).samples(16000) for file in files])
    soundfile.write(audio := io.BytesIO(), samples, 16000, "FLOAT", format="WAV")
    fresh = extractor.embed(extractor.features(audio))
    assert fresh.durations == pytest.approx(stored.durations, abs=0.05)
    np.testing.assert_allclose(fresh.means, stored.means, atol=0.02)
