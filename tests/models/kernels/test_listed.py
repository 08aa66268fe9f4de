import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import PLDA, Cosine, Embeddings, FullPosteriorPLDA
from explorer.models.kernels.listed import sort_trials


@given(st.integers(0, 500), st.sampled_from([1, 255, 257, 10**6]), st.sampled_from([8, 1 << 20]))
def test_sorting_keeps_every_trial(trial_count, set_count, row_bytes):
    rows, columns = np.random.default_rng(trial_count).integers(set_count, size=(2, trial_count))
    trials = sort_trials(rows, columns, row_bytes)
    expected = np.column_stack([rows, columns, np.arange(trial_count)])
    assert np.array_equal(trials[trials[:, 2].argsort()], expected)


@pytest.mark.parametrize("shuffled_side", [0, 1])
def test_the_shuffled_side_is_sorted(shuffled_side):
    sides = [np.arange(1000) // 100] * 2
    sides[shuffled_side] = np.random.default_rng(0).integers(200, size=1000)
    assert (np.diff(sort_trials(*sides, 4096)[:, shuffled_side]) >= 0).all()


@pytest.mark.parametrize("set_size", [1, 3])
@pytest.mark.parametrize("name", ["cosine", "plda", "diagonal"])
def test_a_reordered_list_has_the_scores_of_the_matrix(name, set_size):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(1000, 16)).repeat(4, axis=0) + rng.normal(size=(4000, 16))
    vectors = Embeddings(means, speakers=np.arange(4000) // 4, precisions=rng.uniform(0.1, 1, means.shape))
    plda = PLDA.fit(vectors)
    diagonal = FullPosteriorPLDA(plda, q_gamma=True, q_lambda=True, q_y=True)
    backend = {"cosine": Cosine(), "plda": plda, "diagonal": diagonal}[name]
    sets = {f"m{index}": vectors.ids[4 * index : 4 * index + 1 + index % set_size] for index in range(20)}
    enrol, test = backend.prepare(vectors, "enrol", sets), backend.prepare(vectors, "test")
    rows, columns = np.sort(rng.integers(20, size=5000)), rng.integers(4000, size=5000)
    scores = backend.combine_trials(enrol, test, rows, columns)
    np.testing.assert_allclose(scores, backend.combine(enrol, test)[rows, columns], atol=1e-10)
