"""Adaptation to a new domain: of its vectors (`recentring`, `coral`), or of a PLDA's mean and covariances."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.arrays import Floats
from explorer.embeddings import (
    Embeddings,
    EmbeddingsLike,
    Labels,
    as_embeddings,
    check_embeddings,
    is_positive_definite,
)
from explorer.errors import InputError, check_between, check_positive
from explorer.models.backend import Backend, check_compatible
from explorer.models.calibration_layer import remove_calibration
from explorer.models.kaldi_plda import KaldiPLDA
from explorer.models.pipeline import Pipeline, iterate_layers, map_layers
from explorer.models.plda import PLDA
from explorer.models.provenance import Provenance, check_same_extractor, compute_signatures
from explorer.models.scatter import SpeakerStatistics, compute_scatter
from explorer.models.transforms import Affine, compute_lengths

#: From a PLDA and the target vectors at its input, to the new mean, W and B.
_Update = Callable[[PLDA, Embeddings], tuple[Floats, Floats, Floats]]


def recentring(source: EmbeddingsLike, target: EmbeddingsLike) -> Affine:
    """Fit the step that gives a new domain's vectors the training mean.

    Args:
        source: the training embeddings.
        target: embeddings of the new domain.

    Returns:
        The step, to put in a `Pipeline` before the model.
    """
    source, target = _validate_domains(source, target)
    return Affine(target.means.mean(axis=0) - source.means.mean(axis=0))


def coral(source: EmbeddingsLike, target: EmbeddingsLike, regularisation: float = 0.01) -> tuple[Affine, Affine]:
    """Fit CORAL, which gives a new domain's vectors the training mean and covariance.

    They are whitened by their own covariance and coloured by the source's, both by symmetric square roots.

    Args:
        source, target: as for `recentring`. Each needs more vectors than dimensions.
        regularisation: the multiple of its mean variance that is added to each covariance's diagonal.

    Returns:
        The two steps, to put in a `Pipeline` before the model.
    """
    source, target = _validate_domains(source, target)
    check_positive("regularisation", regularisation)
    whitening = _compute_covariance_power(target, -0.5, regularisation)
    colouring = _compute_covariance_power(source, 0.5, regularisation)
    return Affine(target.means.mean(axis=0), colouring @ whitening), Affine(-source.means.mean(axis=0))


def adapt_covariances(
    backend: Backend,
    target: EmbeddingsLike,
    within_scale: float = 0.3,
    between_scale: float = 0.7,
    mean_difference_scale: float = 1.0,
) -> Backend:
    """Adapt a PLDA to unlabelled vectors, as Kaldi's ``ivector-adapt-plda`` does, and with its defaults.

    The mean becomes the target's. In each direction where the target's variance exceeds the model's, B + W, fractions
    of the excess are added to W and to B = U Uᵀ.

    Args:
        backend: a PLDA, Kaldi PLDA or FP-PLDA, alone or inside wrappers.
        target: embeddings of the new domain, as ``backend`` takes them.
        within_scale, between_scale: the fractions of the excess for W and for B.
        mean_difference_scale: the weight with which the shift of the mean counts as variance.

    Returns:
        ``backend`` with the adapted PLDA, and without any calibration, which no longer applies.
    """
    check_between("within_scale", within_scale, 0, 100)
    check_between("between_scale", between_scale, 0, 100)
    check_between("mean_difference_scale", mean_difference_scale, 0, 100)

    def update(plda: PLDA, vectors: Embeddings) -> tuple[Floats, Floats, Floats]:
        mean, between = vectors.means.mean(axis=0), plda.loading @ plda.loading.T
        covariance = compute_scatter(vectors.means, mean) / len(vectors)
        covariance += mean_difference_scale * np.outer(mean - plda.mean, mean - plda.mean)
        total = between + plda.residual_covariance
        factor = _factor_positive_part(covariance - total, total)
        excess = factor @ factor.T
        return mean, plda.residual_covariance + within_scale * excess, between + between_scale * excess

    return _replace_plda(backend, as_embeddings("target domain", target), update)


def interpolate_covariances(
    backend: Backend, target: EmbeddingsLike, weight: float = 0.5, *, speakers: Labels | None = None
) -> Backend:
    """Adapt a PLDA to a small labelled set, by mixing its covariances with that set's unbiased estimates.

    The mean becomes the target's. The set may have fewer vectors than dimensions, unless ``weight`` is 1.

    Args:
        backend: as for `adapt_covariances`.
        target: embeddings of the new domain, with speakers. They count as training vectors from then on.
        weight: w in [0, 1]: W ← (1 − w) W + w W_target, and likewise B, whose negative eigenvalues then become 0.
        speakers: the speakers of ``target``, if it is a plain array.

    Returns:
        ``backend`` with the adapted PLDA, and without any calibration, which no longer applies.
    """
    check_between("weight", weight, 0, 1)
    target = as_embeddings("target domain", target, speakers)

    def update(plda: PLDA, vectors: Embeddings) -> tuple[Floats, Floats, Floats]:
        statistics = SpeakerStatistics.from_embeddings(vectors)
        residuals, counts = statistics.compute_residuals(vectors), statistics.counts
        target_within = residuals.T @ residuals / (len(vectors) - len(counts))
        # A speaker's mean of n vectors has the covariance B + W / n.
        target_between = np.cov((statistics.sums / counts[:, None]).T) - np.mean(1 / counts) * target_within
        within = (1 - weight) * plda.residual_covariance + weight * target_within
        if weight == 1 and (len(vectors) - len(counts) < vectors.dimension or not is_positive_definite(within)):
            raise InputError("weight must be below 1, since the target's within-speaker scatter is singular; got 1.")
        return statistics.mean, within, (1 - weight) * plda.loading @ plda.loading.T + weight * target_between

    origin = backend.provenance or Provenance()
    signatures = [each for each in (origin.signatures, compute_signatures(target)) if each is not None]
    provenance = Provenance(origin.extractor, np.concatenate(signatures) if signatures else None)
    return _replace_plda(backend, target, update).record_provenance(provenance)


def _replace_plda(backend: Backend, target: Embeddings, update: _Update) -> Backend:
    check_embeddings("target domain", target, 2)
    check_compatible(backend, target, "the target domain")
    backend = remove_calibration(backend)
    scorer: Any
    for scorer in iterate_layers(backend):
        target = scorer.transform(target) if isinstance(scorer, Pipeline) else target
    if isinstance(scorer, KaldiPLDA):
        if scorer.normalise_input:
            target = target.replace(means=target.means * (scorer.dimension**0.5 / compute_lengths(target))[:, None])
        plda = scorer.to_plda()
    elif not isinstance(plda := getattr(scorer, "plda", scorer), PLDA):
        raise InputError(f"Adapting the covariances needs a PLDA model; got {type(scorer).__name__}.")
    mean, within, between = update(plda, target)
    adapted: Any = PLDA(mean, _factor_positive_part(between, within), within)
    if isinstance(scorer, KaldiPLDA):
        kaldi = KaldiPLDA.from_plda(adapted)
        adapted = replace(scorer, mean=kaldi.mean, transform=kaldi.transform, psi=kaldi.psi)
    elif scorer is not plda:
        adapted = replace(scorer, plda=adapted)
    return map_layers(backend, lambda layer: adapted if layer is scorer else layer)


def _factor_positive_part(matrix: Floats, metric: Floats) -> Floats:
    """An F, of at least one column, with F Fᵀ = ``matrix`` without its negative eigenvalues relative to ``metric``."""
    colouring = np.linalg.cholesky(metric)
    values, axes = np.linalg.eigh(np.linalg.solve(colouring, np.linalg.solve(colouring, matrix).T))
    rank = max(1, int((values > 1e-12 * np.abs(values).max()).sum()))
    return colouring @ axes[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0.0))


def _compute_covariance_power(embeddings: Embeddings, power: float, regularisation: float) -> Floats:
    if len(embeddings) <= embeddings.dimension:
        raise InputError(
            f"CORAL needs more vectors of each domain than the {embeddings.dimension} dimensions, but one has "
            f"{len(embeddings)}. Recentring has no such minimum."
        )
    variances, axes = np.linalg.eigh(compute_scatter(embeddings.means, embeddings.means.mean(axis=0)) / len(embeddings))
    if variances[-1] <= 0:
        raise InputError("Every vector of one domain is the same.")
    return axes * (np.maximum(variances, 0.0) + regularisation * variances.mean()) ** power @ axes.T


def _validate_domains(source: EmbeddingsLike, target: EmbeddingsLike) -> tuple[Embeddings, Embeddings]:
    source, target = as_embeddings("source domain", source), as_embeddings("target domain", target)
    check_embeddings("source domain", source)
    check_embeddings("target domain", target)
    check_same_extractor(source.extractor, target.extractor, "the source domain", "the target domain")
    if source.dimension != target.dimension:
        raise InputError(f"The domains' vectors have {source.dimension} and {target.dimension} dimensions.")
    return source, target
