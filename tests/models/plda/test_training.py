import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.linalg import inv
from numpy.testing import assert_allclose

from explorer import PLDA, WPCML, Embeddings, InputError, evaluate
from explorer.errors import InputWarning
from explorer.models.transforms import Affine, lda, pca, wccn, whitening
from tests import dense


def compute_likelihood(model, train, covariances):
    speakers = (train.speakers == name for name in np.unique(train.speakers))
    return sum(dense.same_speaker_density(model, train.means[rows], covariances[rows]) for rows in speakers)


def sample_problem(seed, size, rank, counts):
    rng = np.random.default_rng(seed)
    model = dense.random_model(rng, size, rank)
    return (rng, model, *dense.sample_speakers(rng, model, counts))


@pytest.mark.parametrize("options", [{}, {"channel_rank": 2}, {"use_uncertainty": True}])
def test_no_em_step_lowers_the_likelihood(options):
    rng, _, means, speakers = sample_problem(0, 6, 3, [1, 2, 7, 3, 4] * 8)
    shuffled = rng.permutation(len(means))
    train = Embeddings(means, speakers=speakers, precisions=dense.random_precisions(rng, len(means), 6))[shuffled]
    train = Affine(np.zeros(6), rng.standard_normal((5, 6)))(train)
    covariances = train.uncertainty.covariances() * options.get("use_uncertainty", 0)
    values = [compute_likelihood(PLDA.fit(train, 3, steps, **options), train, covariances) for steps in range(8)]
    assert np.diff(values).min() > -1e-9
    assert values[-1] > values[0] + 1


def test_em_reaches_the_closed_form_of_balanced_data():
    _, _, means, speakers = sample_problem(1, 4, 4, [6] * 300)
    means = means + 2 * np.repeat(np.random.default_rng(0).standard_normal((300, 4)), 6, axis=0)
    grouped = means.reshape(300, 6, 4)
    residuals = (grouped - grouped.mean(axis=1, keepdims=True)).reshape(-1, 4)
    within = residuals.T @ residuals / (300 * 5)
    model = PLDA.fit(Embeddings(means, speakers=speakers), iterations=50)
    assert_allclose(model.residual_covariance, within, atol=1e-8)
    assert_allclose(model.loading @ model.loading.T, np.cov(grouped.mean(axis=1).T, bias=True) - within / 6, atol=1e-8)


def test_training_with_uncertainty_separates_the_noise_from_the_residual():
    rng, truth, means, speakers = sample_problem(2, 3, 2, [6] * 1500)
    variances = rng.choice([0.05, 3.0], (len(means), 3))
    train = Embeddings(means + rng.normal(0, np.sqrt(variances)), speakers=speakers, precisions=1 / variances)
    assert_allclose(
        PLDA.fit(train, 2, 40, use_uncertainty=True).residual_covariance, truth.residual_covariance, atol=0.12
    )
    assert np.diag(PLDA.fit(train, 2).residual_covariance - truth.residual_covariance).min() > 1


def test_eigenchannels_recover_a_low_rank_plus_diagonal_residual():
    rng = np.random.default_rng(3)
    truth = dense.random_model(rng, 8, 2)
    channel = rng.standard_normal((8, 1))
    truth.residual_covariance = channel @ channel.T + np.diag(rng.uniform(0.2, 1, 8))
    means, speakers = dense.sample_speakers(rng, truth, [10] * 2000)
    residual = PLDA.fit(Embeddings(means, speakers=speakers), 2, 30, channel_rank=1).residual_covariance
    assert_allclose(residual, truth.residual_covariance, rtol=0.1, atol=0.05)
    assert np.linalg.matrix_rank(residual[:4, 4:], tol=1e-9) == 1


def test_a_rank_beyond_the_speakers_is_lowered_with_a_warning():
    _, _, means, speakers = sample_problem(4, 20, 10, [10] * 5)
    with pytest.warns(InputWarning, match="rank 4, not the requested 10: 5 speakers"):
        assert PLDA.fit(Embeddings(means, speakers=speakers), rank=10).rank == 4


FITS = [PLDA.fit, WPCML.fit, wccn, lambda train: lda(train, 3)]


@pytest.mark.parametrize("fit", FITS)
def test_unusable_training_sets_are_rejected_with_their_cause(fit):
    _, _, means, speakers = sample_problem(5, 20, 4, [10] * 6)
    cases = {
        "No speaker has two vectors": Embeddings(means, speakers=range(60)),
        "at least two speakers": Embeddings(means, speakers=["solo"] * 60),
        "speaker labels": Embeddings(means),
        "12 vectors of 6 speakers are too few": Embeddings(means[::5], speakers=speakers[::5]),
        "never within one": Embeddings(np.column_stack([means, speakers]), speakers=speakers),
        "is the same": Embeddings(np.full((60, 3), 0.1), speakers=speakers),
    }
    for message, train in cases.items():
        with pytest.raises(InputError, match=message):
            fit(train)


def test_units_offsets_and_redundant_columns_change_no_score():
    rng, _, means, speakers = sample_problem(6, 6, 3, [5] * 40)
    plain = Embeddings(means, speakers=speakers)
    scales = 10.0 ** np.array([-9, -4, 0, 3, 6, 9])
    for changed in (
        means * scales,
        means + 1e6,
        np.column_stack([means, means[:, 0] - means[:, 1], np.full(200, 0.1), np.zeros(200)]),
        means @ rng.standard_normal((6, 15)),
    ):
        train = Embeddings(changed, speakers=speakers)
        actual = PLDA.fit(train, 3, covariance_floor=0).score(train, train)
        dense.assert_scores_equal(actual, PLDA.fit(plain, 3).score(plain, plain), 1e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(counts=st.lists(st.integers(1, 4), min_size=1, max_size=9), size=st.integers(2, 9), power=st.integers(-20, 20))
@example(counts=[2, 4, 4], size=8, power=0)
def test_a_tiny_set_is_fitted_exactly_if_its_within_speaker_scatter_has_full_rank(counts, size, power):
    _, _, means, speakers = sample_problem(7, size, 1, counts)
    train = Embeddings(means * 10.0**power, speakers=speakers)
    for fit in FITS[:2]:
        if len(counts) > 1 and len(train) - len(counts) >= size:
            assert np.isfinite(fit(train).score(train, train)).all()
        else:
            with pytest.raises(InputError, match=r"two speakers|two vectors|too few"):
                fit(train)


def test_the_floor_limits_the_effect_of_a_nearly_constant_dimension():
    rng, _, means, speakers = sample_problem(9, 8, 8, [6] * 100)
    plain = Embeddings(means, speakers=speakers)
    assert np.array_equal(PLDA.fit(plain).score(plain, plain), PLDA.fit(plain, covariance_floor=0).score(plain, plain))
    column = 1e-5 * (rng.normal(size=100)[speakers] + rng.normal(size=600))
    train = Embeddings(np.column_stack([means, column]), speakers=speakers)
    shifted = train.means[:20] + np.eye(9)[-1] * 1e-3

    def compute_max_change(plda):
        return np.abs(plda.score(train, shifted) - plda.score(train, train[:20])).max()

    assert compute_max_change(PLDA.fit(train)) < 0.01 < 100 < compute_max_change(PLDA.fit(train, covariance_floor=0))


@pytest.mark.parametrize(("value", "shrinkage"), [(0.5, 0), (0.5, 0.3), (20, 0.3)])
def test_a_dimension_that_is_non_zero_in_one_single_vector_speaker_is_fitted(value, shrinkage):
    _, _, means, speakers = sample_problem(14, 8, 8, [1] + [6] * 100)
    sparse = np.column_stack([means, value * (speakers == 0)])
    actual, expected = (
        PLDA.fit(vectors, speakers=speakers, within_shrinkage=shrinkage).score(vectors[1:], vectors[1:])
        for vectors in (sparse, means)
    )
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.999


@given(st.sampled_from([0, 0.3, 1]), st.sampled_from([0, 0.6, 1]))
def test_shrinkage_equals_its_formula(within_weight, between_weight):
    _, _, means, speakers = sample_problem(10, 6, 3, [5] * 30)
    plain = PLDA.fit(means, 3, speakers=speakers)
    shrunk = PLDA.fit(means, 3, speakers=speakers, within_shrinkage=within_weight, between_shrinkage=between_weight)
    for actual, original, weight in (
        (shrunk.residual_covariance, plain.residual_covariance, within_weight),
        (shrunk.loading @ shrunk.loading.T, plain.loading @ plain.loading.T, between_weight),
    ):
        assert_allclose(actual, (1 - weight) * original + weight * np.trace(original) / 6 * np.eye(6), atol=1e-12)


def test_full_shrinkage_ranks_as_centred_cosine():
    _, _, means, speakers = sample_problem(11, 6, 3, [5] * 30)
    unit = means / np.linalg.norm(means, axis=1, keepdims=True)
    # With each vector's negative as another speaker's, the unit vectors are centred.
    labels = [*speakers, *(speakers + 30)]
    plda = PLDA.fit(np.vstack([unit, -unit]), speakers=labels, within_shrinkage=1, between_shrinkage=1)
    assert np.array_equal(plda.score(unit[:9], unit[9:]).argsort(None), (unit[:9] @ unit[9:].T).argsort(None))


def test_shrinkage_fits_fewer_vectors_than_dimensions_with_constant_columns():
    _, _, means, speakers = sample_problem(12, 128, 20, [10] * 20)
    means[:, :5] = 0
    plda = PLDA.fit(means[:100], speakers=speakers[:100], within_shrinkage=0.5, between_shrinkage=0.5)
    scores = plda.score(means[100::2], means[101::2])
    assert evaluate(scores, speakers[100::2, None] == speakers[101::2]).eer < 0.05


def test_pca_keeps_the_leading_singular_vectors():
    _, _, means, _ = sample_problem(13, 7, 3, [4] * 20)
    leading = np.linalg.svd(means - means.mean(axis=0))[2][:3]
    assert_allclose(np.abs(pca(Embeddings(means), 3).matrix @ leading.T), np.eye(3), atol=1e-9)


def compute_speaker_covariances(embeddings):
    """L5 and L7, both divided by the number of speakers."""
    groups = [embeddings.means[embeddings.speakers == name] for name in np.unique(embeddings.speakers)]
    centres = np.array([group.mean(axis=0) for group in groups]) - embeddings.means.mean(axis=0)
    return centres.T @ centres / len(groups), np.mean([np.cov(group.T, bias=True) for group in groups], axis=0)


def test_whitening_lda_and_wccn_do_what_they_say():
    rng, _, means, speakers = sample_problem(8, 7, 5, [2, 9, 4] * 12)
    train = Embeddings(means, speakers=speakers, precisions=dense.random_precisions(rng, len(means), 7))
    assert_allclose(np.cov(whitening(train)(train).means.T, bias=True), np.eye(7), atol=1e-10)
    assert_allclose(compute_speaker_covariances(wccn(train)(train))[1], np.eye(7), atol=1e-10)

    def compute_ratios(embeddings):
        between, within = compute_speaker_covariances(embeddings)
        return np.sort(np.linalg.eigvals(inv(within) @ between).real)

    first = lda(train, 3)
    assert_allclose(compute_ratios(first(train)), compute_ratios(train)[-3:])
    second = wccn(first(train))
    both = second.matrix @ first.matrix
    covariances = both @ inv(train.precisions) @ both.T
    assert_allclose(second(first(train)).uncertainty.covariances(), covariances, atol=1e-10)
    assert_allclose(second(first(train)).uncertainty.mean_covariance(), covariances.mean(axis=0), atol=1e-10)
