import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from explorer.compute.simd import cholesky
from explorer.compute.simd.packed import pack, unpack

sizes = {"count": st.integers(1, 19), "order": st.integers(1, 23), "seed": st.integers(0, 99)}


def positive_definite(rng, count, order):
    factors = rng.standard_normal((count, order, order + 3))
    return factors @ factors.transpose(0, 2, 1) + np.eye(order)


@given(**sizes)
@example(count=1, order=130, seed=0)
def test_solves_and_inverses_equal_lapack(count, order, seed):
    rng = np.random.default_rng(seed)
    matrices, right = positive_definite(rng, count, order), rng.standard_normal((count, order))
    inverses = np.linalg.inv(matrices)
    solutions = np.einsum("nij,nj->ni", inverses, right)
    assert_allclose(cholesky.solve(pack(matrices), right), solutions, atol=1e-12)
    assert_allclose(unpack(cholesky.invert(pack(matrices))), inverses, atol=1e-12)
    means, covariances = cholesky.posterior(pack(matrices), right)
    assert_allclose(means, solutions, atol=1e-12)
    assert_allclose(unpack(covariances), inverses, atol=1e-12)


@given(border=st.integers(1, 14), **sizes)
@example(count=1, order=130, border=9, seed=0)
def test_complements_equal_their_formula(count, order, border, seed):
    rng = np.random.default_rng(seed)
    leading, (shared,) = positive_definite(rng, count, order), positive_definite(rng, 1, order + border)
    last_rows = rng.standard_normal((count, order + border - 1))

    whole = np.tile(shared, (count, 1, 1))
    whole[:, :order, :order] += leading
    whole[:, -1, :-1] += last_rows
    whole[:, :-1, -1] += last_rows
    top, side = whole[:, :order, :order], whole[:, :order, order:]
    expected = whole[:, order:, order:] - side.transpose(0, 2, 1) @ np.linalg.solve(top, side)

    arguments = pack(leading), pack(shared), last_rows
    assert_allclose(unpack(cholesky.compute_complement(*arguments)), expected, atol=1e-10)
    arrow = np.hstack([np.diagonal(expected, axis1=1, axis2=2)[:, :-1], expected[:, -1]])
    assert_allclose(cholesky.compute_complement_diagonal(*arguments), arrow, atol=1e-10)
