"""The UBM, i-vector extraction, and building a corpus."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from explorer.compute.simd.packed import unpack
from explorer.speech.total_variability import compute_posteriors
from tests.benchmarks import inputs, peers
from tests.benchmarks.timing import agreement, explorer_command, in_turn, report


def ubm():
    start, frames = inputs.ubm_and_frames(200_000)
    parameters = start.weights, start.means, 1 / start.covariances
    hyperion, mixture = peers.hyperion("pdfs.mixtures.gmm_diag_cov"), peers.load("sklearn.mixture")

    def ours():
        model = start.maximise(start.compute_moments(frames))
        return model.means, model.covariances

    def with_hyperion(dtype, batch, patched=False):
        peers.hyperion("hyp_defs").set_float_cpu(dtype)
        weights, means, precisions = (part.astype(dtype) for part in parameters)
        model = hyperion.GMMDiagCov(pi=weights, mu=means, Lambda=precisions, x_dim=frames.shape[1])
        if patched:  # this one array is float64 whatever the setting, and takes the posteriors with it
            model.A = model.A.astype(dtype)
        model.Mstep(*model.Estep(frames, batch_size=batch))
        return model.mu, model.Sigma

    def with_scikit_learn():
        # Its `fit` would add a start and a last E-step, which are no part of an iteration.
        model = mixture.GaussianMixture(len(start.weights), covariance_type="diag")
        model.weights_, model.means_, precisions = (part.astype(np.float32) for part in parameters)
        model.precisions_cholesky_ = np.sqrt(precisions)
        model._m_step(frames, model._e_step(frames)[1])
        return model.means_, model.covariances_

    settings = list(product(("float32", "float64"), (512, 2048)))
    rivals = [with_scikit_learn, partial(with_hyperion, "float32", 512, patched=True)]
    own, learn, patched, *others = in_turn(ours, *rivals, *(partial(with_hyperion, *each) for each in settings))
    (dtype, batch), best = min(zip(settings, others, strict=True), key=lambda pair: pair[1].time)
    for work, against, other, target in (
        ("UBM iteration: 256 × 200,000 × 60", f"hyperion at its best settings ({dtype}, batch {batch:,})", best, 2),
        ("the same", "scikit-learn in float32", learn, 2),
        ("the same", "hyperion, patched by us to stay in float32", patched, None),
    ):
        report(work, against, own, other, agreement(own.output, other.output, 1e-3, "parameters"), faster=target)


def utterance_statistics(count):
    random = np.random.default_rng(0)
    counts = inputs.frame_counts(random, random.uniform(1, 30, count), 256)
    return counts, (random.normal(size=(count, 256, 60)) * np.sqrt(counts)[:, :, None]).astype(np.float32)


def ivectors():
    model, (counts, sums) = inputs.total_variability(100), utterance_statistics(2000)
    exact = model.loading.astype(float)
    terms, loading = (exact.mT @ exact).reshape(256, -1), model.loading.reshape(-1, 100)

    def with_numpy(batch=250):
        means, covariances = np.empty((len(counts), 100)), np.empty((len(counts), 100, 100))
        for rows in (slice(start, start + batch) for start in range(0, len(counts), batch)):
            precisions = counts[rows] @ terms
            precisions[:, ::101] += 1
            covariances[rows] = np.linalg.inv(precisions.reshape(-1, 100, 100))
            means[rows] = np.matvec(covariances[rows], sums[rows].reshape(batch, -1) @ loading)
        return means, covariances

    own, other = in_turn(lambda: compute_posteriors(model, counts, sums), with_numpy, budget=3)
    agreed = agreement(own.output[0], other.output[0], 1e-5, "means")
    agreed += "; " + agreement(unpack(own.output[1]), other.output[1], 1e-10, "covariances")
    work = "i-vector with its covariance: C = 256, F = 60, M = 100"
    report(work, "batched NumPy `inv`", own, other, agreed, faster=2, per=(len(counts),) * 2)


def corpus():
    """Two hours of noise with a changing spectrum: it takes the time that speech would, and means nothing."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for number in range(288):
            path = (
                directory / ("train" if number < 240 else "eval") / f"speaker{number // 3}" / f"take{number}" / "0.flac"
            )
            path.parent.mkdir(parents=True)
            envelopes = np.exp(random.normal(size=(250, 16)) / 2).repeat(50, axis=1)
            sounds = np.fft.irfft(np.fft.rfft(random.normal(size=(250, 1600)))[:, :800] * envelopes, 1600)
            soundfile.write(path, 0.05 * sounds.ravel(), 16_000)
        build = partial(explorer_command, "corpus", directory / "train", directory / "eval", "--out")
        two, one = (build(directory / count, OMP_NUM_THREADS=count).run() for count in "21")
    cores = f"{two.cpu_seconds / two.seconds:.2f} cores busy"
    report("`corpus` on two hours of audio, two threads", "itself on one", two, one, cores)
