"""Exact FP-PLDA against the joint Gaussian computed to 70 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from explorer import PLDA, Embeddings, FullPosteriorPLDA
from tests import dense

decimals = np.vectorize(Decimal, otypes=[object])


def inverse_and_log_determinant(matrix):
    size = len(matrix)
    rows, logarithm = np.hstack([matrix, decimals(np.eye(size))]), 0
    for pivot in range(size):
        logarithm += rows[pivot, pivot].ln()
        unit = rows[pivot] / rows[pivot, pivot]
        rows = rows - np.outer(rows[:, pivot], unit)
        rows[pivot] = unit
    return rows[:, size:], logarithm


def log_density(x, covariance):
    inverse, logarithm = inverse_and_log_determinant(covariance)
    return -(logarithm + x @ inverse @ x) / 2


@pytest.mark.parametrize("rank", [1, 5, 11])
@pytest.mark.parametrize(
    ("full", "low", "high", "tolerance"),
    [(False, -3, 9, 1e-8), (True, -3, 5, 1e-8), (True, 0, 9, 1e-8), (True, -3, 9, 1e-6)],
)
def test_precisions_over_many_orders_of_magnitude(full, low, high, tolerance, rank):
    rng = np.random.default_rng(rank)
    model = dense.random_model(rng, 8, rank)
    axes = np.linalg.qr(rng.standard_normal((2, 8, 8)))[0] if full else np.array([np.eye(8), np.eye(8)[::-1]])
    precisions = axes * np.logspace(low, high, 8) @ axes.mT
    precisions = (precisions + precisions.mT) / 2
    means, _ = dense.sample_speakers(rng, model, [2])
    with localcontext(prec=70):
        centred, between = decimals(means) - decimals(model.mean), decimals(model.loading) @ decimals(model.loading).T
        first, second = (
            between + decimals(model.residual_covariance) + inverse_and_log_determinant(decimals(each))[0]
            for each in precisions
        )
        together = log_density(centred.ravel(), np.block([[first, between], [between, second]]))
        expected = float(together - log_density(centred[0], first) - log_density(centred[1], second))
    side = Embeddings(means, precisions=precisions)
    dense.assert_scores_equal(FullPosteriorPLDA(PLDA(**vars(model))).score(side[0], side[1]), [[expected]], tolerance)
