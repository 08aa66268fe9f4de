from itertools import combinations

import cvxpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from explorer import WPCML, Embeddings, InputError
from explorer.models.wpcml import TrainingPairs, pairs
from tests import dense


@pytest.mark.parametrize(("beta", "gamma"), [(1, 0.03), (4, 0.003), (0.3, 0.3), (0.1, 0.001)])
def test_the_optimum_is_a_general_solvers(beta, gamma):
    rng = np.random.default_rng(0)
    similar, dissimilar = rng.normal(0, [0.1, 0.2, 0.5, 0.3, 0.6], (40, 5)), rng.normal(0, 0.45, (55, 5))
    matrix = cvxpy.Variable((5, 5), PSD=True)

    def distances(differences):
        return cvxpy.sum(cvxpy.multiply(differences @ matrix, differences), axis=1)

    objective = (
        cvxpy.sum(cvxpy.pos(1 + distances(similar)))
        + beta * cvxpy.sum(cvxpy.pos(1 - distances(dissimilar)))
        + gamma * 40 / 2 * cvxpy.sum_squares(matrix - np.eye(5))
    )
    optimum = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    metric = WPCML.from_pairs(similar, dissimilar, beta=beta, gamma=gamma)
    assert_allclose(WPCML.from_pairs(similar, dissimilar, beta, gamma, tolerance=1e-10).matrix, matrix.value, atol=1e-3)
    assert np.linalg.eigvalsh(metric.matrix).min() > -1e-12
    matrix.value = metric.matrix
    assert objective.value == pytest.approx(optimum, rel=2e-6)
    assert metric.objectives[-1, 0] == pytest.approx(objective.value)
    assert metric.objectives[:, 1].max() <= optimum * (1 + 1e-7)


def test_fit_equals_the_paper_step_by_step():
    rng = np.random.default_rng(1)
    means, speakers = dense.sample_speakers(rng, dense.random_model(rng, 6, 3), [2, 5, 3, 1] * 6)
    every = np.array(list(combinations(range(len(means)), 2)))
    same = speakers[every[:, 0]] == speakers[every[:, 1]]

    def differences(vectors, chosen):
        return vectors[chosen[:, 0]] - vectors[chosen[:, 1]]

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    variances, axes = np.linalg.eigh(differences(means, every[same]).T @ differences(means, every[same]))
    vectors = unit(means @ axes / np.sqrt(variances))
    far = differences(vectors, every[~same])
    nearest = far[np.argsort(np.linalg.norm(far, axis=1))[: same.sum()]]
    plain = WPCML.from_pairs(differences(vectors, every[same]), nearest, 2.0, 0.05, tolerance=1e-13)
    gaps = vectors[:, None] - vectors
    expected = -np.einsum("eti,ij,etj->et", gaps, plain.matrix, gaps)
    dense.assert_scores_equal(plain.score(Embeddings(vectors), Embeddings(vectors)), expected)

    train = Embeddings(means, speakers=speakers)
    metric = WPCML.fit(train, beta=2.0, gamma=0.05, pairs="nearest", tolerance=1e-13)
    dense.assert_scores_equal(metric.score(train, train), expected, 1e-4)
    pooled = unit(vectors[:3].mean(axis=0)) - vectors
    expected = -np.einsum("ti,ij,tj->t", pooled, plain.matrix, pooled)
    dense.assert_scores_equal(metric.score(train, train, enrol_sets={"set": ["0", "1", "2"]})[0], expected, 1e-4)


def test_a_warm_start_reaches_the_same_optimum_in_fewer_iterations():
    rng = np.random.default_rng(3)
    means, speakers = dense.sample_speakers(rng, dense.random_model(rng, 10, 6), [6] * 60)
    training_pairs = TrainingPairs.from_embeddings(Embeddings(means, speakers=speakers))
    points = [(beta, gamma) for beta in (3, 1) for gamma in (0.1, 0.03, 0.01, 0.003)[:: 1 if beta == 3 else -1]]
    warm, cold = list(training_pairs.learn_path(points)), [training_pairs.learn(*point) for point in points]
    assert_allclose([each.objectives[-1, 0] for each in warm], [each.objectives[-1, 0] for each in cold], rtol=2e-6)
    assert sum(len(each.objectives) for each in warm) < sum(len(each.objectives) for each in cold)


@given(
    counts=st.lists(st.integers(1, 6), min_size=2, max_size=14), requested=st.integers(1, 60), seed=st.integers(0, 99)
)
def test_pairs_are_as_specified(counts, requested, seed):
    rng = np.random.default_rng(seed)
    speakers = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    vectors = rng.standard_normal((len(speakers), 4))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    every = list(combinations(range(len(speakers)), 2))
    near = {pair for pair in every if speakers[pair[0]] == speakers[pair[1]]}
    far = sorted(set(every) - near, key=lambda pair: np.linalg.norm(vectors[pair[0]] - vectors[pair[1]]))
    count = min(requested, len(far))

    def as_set(found):
        return {tuple(sorted(pair)) for pair in found.tolist()}

    assert pairs.count_dissimilar_pairs(speakers) == len(far)
    assert as_set(pairs.sample_similar_pairs(speakers, rng)) == near
    assert len(as_set(pairs.sample_similar_pairs(speakers, rng, requested)) & near) == min(requested, len(near))
    assert len(as_set(pairs.sample_dissimilar_pairs(speakers, count, rng)) & set(far)) == count
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "_TILE_SIDE", 7)
        assert as_set(pairs.find_nearest_dissimilar_pairs(vectors, speakers, count)) == set(far[:count])


@pytest.mark.parametrize("options", [{"beta": 0}, {"gamma": -1}, {"gamma": np.nan}, {"pairs": "closest"}])
def test_bad_settings_are_named(options):
    train = Embeddings(np.random.default_rng(0).standard_normal((30, 2)), speakers=np.arange(30) // 3)
    with pytest.raises(InputError, match=next(iter(options))):
        WPCML.fit(train, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("count", "spread"), [(60, 1), (60, np.logspace(-1, 1, 5)), (2, 1)])
@pytest.mark.parametrize(("scale", "beta", "gamma"), [(10, 1, 0.03), (100, 10, 0.001), (1e4, 1, 1)])
def test_long_differences_reach_the_optimum_too(scale, beta, gamma, count, spread):
    rng = np.random.default_rng(2)
    similar, dissimilar = rng.normal(0, spread, (count, 5)), 1.6 * rng.normal(0, spread, (count, 5))
    # The general solver gets the same problem in terms of scale² M, where it is well scaled.
    matrix = cvxpy.Variable((5, 5), PSD=True)
    near, far = (cvxpy.sum(cvxpy.multiply(each @ matrix, each), axis=1) for each in (similar, dissimilar))
    pull = gamma * count / 2 * cvxpy.sum_squares(matrix / scale**2 - np.eye(5))
    objective = cvxpy.sum(1 + near) + beta * cvxpy.sum(cvxpy.pos(1 - far)) + pull
    optimum = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    metric = WPCML.from_pairs(scale * similar, scale * dissimilar, beta, gamma)
    matrix.save_value(metric.matrix * scale**2)  # its own check of M ⪰ 0 is absolute, and trips on rounding
    assert objective.value <= optimum * (1 + 2e-6)
    assert metric.objectives[-1, 1] <= optimum * (1 + 1e-7)
    assert np.linalg.eigvalsh(metric.matrix).min() > -1e-12 * metric.spectrum[0]


def test_differences_that_would_overflow_are_rejected():
    with pytest.raises(InputError, match="Scale them down"):
        WPCML.from_pairs([[1e90]], [[1.0]])
