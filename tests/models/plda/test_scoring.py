from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import inv

from explorer import PLDA, AsymmetricFullPosteriorPLDA, Embeddings, FullPosteriorPLDA, InputError, Pipeline
from explorer.errors import InputWarning
from explorer.models.kaldi_plda import KaldiPLDA
from explorer.models.transforms import Affine, LengthNormalisation
from explorer.models.variants import NaivePLDA, PriorFreePLDA
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics
from tests import dense

SWITCHES = list(product([False, True], repeat=3))
problems = {"size": st.integers(1, 14), "rank": st.integers(1, 11), "seed": st.integers(0, 999)}
ENROL_SETS = {"one": ["0"], "three": ["3", "1", "2"], "two": ["4", "0"], "other": ["2"], "pair": ["1", "4"]}
TEST_SETS = {f"t{row}": [str(row)] for row in range(9)} | {"both": ["0", "8"]}


class Problem:
    def __init__(self, size, rank, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.model = dense.random_model(rng, size, rank)
        self.plda = PLDA(**vars(self.model))
        self.enrol, self.test = (
            Embeddings(2 * rng.standard_normal((count, size)), precisions=dense.random_precisions(rng, count, size))
            for count in (5, 9)
        )

    def check(self, backend, reference):
        """``reference(enrolment rows, test rows)`` against the matrix and the list, with and without sets."""
        single = [[reference([row], [column]) for column in range(9)] for row in range(5)]
        dense.assert_scores_equal(backend.score(self.enrol, self.test), single)
        rows_of = [[list(map(int, ids)) for ids in sets.values()] for sets in (ENROL_SETS, TEST_SETS)]
        pooled = np.array([[reference(rows, columns) for columns in rows_of[1]] for rows in rows_of[0]])
        sets = {"enrol_sets": ENROL_SETS, "test_sets": TEST_SETS}
        dense.assert_scores_equal(backend.score(self.enrol, self.test, **sets), pooled)
        rows, columns = self.rng.integers(5, size=11), self.rng.integers(10, size=11)
        names = np.array(list(ENROL_SETS))[rows], np.array(list(TEST_SETS))[columns]
        dense.assert_scores_equal(backend.score_trials(self.enrol, self.test, *names, **sets), pooled[rows, columns])

    def joint_gaussian(self, enrol_covariances, test_covariances):
        return lambda rows, columns: dense.joint_gaussian_llr(
            self.model,
            self.enrol.means[rows],
            enrol_covariances[rows],
            self.test.means[columns],
            test_covariances[columns],
        )


@given(**problems)
def test_exact_scorers_equal_the_joint_gaussian(size, rank, seed):
    problem = Problem(size, rank, seed)
    enrol, test = inv(problem.enrol.precisions), inv(problem.test.precisions)
    kaldi = KaldiPLDA.from_plda(problem.plda)
    bare_kaldi = KaldiPLDA(kaldi.mean, kaldi.transform, kaldi.psi, "none")
    for backend in (problem.plda, NaivePLDA(problem.plda), bare_kaldi, kaldi.to_plda()):
        problem.check(backend, problem.joint_gaussian(0 * enrol, 0 * test))
    problem.check(FullPosteriorPLDA(problem.plda), problem.joint_gaussian(enrol, test))
    problem.check(FullPosteriorPLDA(problem.plda, kappa=3.0), problem.joint_gaussian(3 * enrol, 3 * test))
    problem.check(AsymmetricFullPosteriorPLDA(problem.plda, kappa=2.0), problem.joint_gaussian(0 * enrol, 2 * test))


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(("q_gamma", "q_lambda", "q_y"), SWITCHES)
@pytest.mark.parametrize(("size", "rank", "kept"), [(1, 1, 1), (13, 9, 13), (10, 3, 7)])
def test_each_setting_equals_its_formula_behind_transforms(size, rank, kept, q_gamma, q_lambda, q_y, joint):
    problem = Problem(size, rank, seed=size)
    rng = problem.rng
    model = dense.random_model(rng, kept, rank)
    centre, matrix = rng.standard_normal(size), rng.standard_normal((kept, size))
    reference = dense.random_covariance(rng, kept) if joint else None
    inner = FullPosteriorPLDA(PLDA(**vars(model)), q_gamma, q_lambda, q_y, reference, kappa=1.7)

    def transformed(side, rows):
        means = (side.means[rows] - centre) @ matrix.T
        lengths = np.linalg.norm(means, axis=1)
        precisions = side.precisions[rows] * (np.eye(size) if q_gamma else 1)
        return means / lengths[:, None], 1.7 * matrix @ inv(precisions) @ matrix.T / lengths[:, None, None] ** 2

    problem.check(
        Pipeline(inner, (Affine(centre, matrix), LengthNormalisation())),
        lambda rows, columns: dense.approximate_llr(
            model, *transformed(problem.enrol, rows), *transformed(problem.test, columns), q_lambda, q_y, reference
        ),
    )


@pytest.mark.parametrize("switches", SWITCHES)
def test_every_setting_becomes_plda_as_the_uncertainty_vanishes(switches):
    problem = Problem(9, 5, 0)
    exact_sides = [Embeddings(side.means, precisions=side.precisions * 1e13) for side in (problem.enrol, problem.test)]
    expected = problem.plda.score(*exact_sides)
    for reference in (None, dense.random_covariance(problem.rng, 9)):
        backend = FullPosteriorPLDA(problem.plda, *switches, reference)
        dense.assert_scores_equal(backend.score(*exact_sides), expected)
        dense.assert_scores_equal(backend.score(*(side.assume_exact() for side in exact_sides)), expected)
        with pytest.warns(InputWarning, match="enrolment embeddings have no precisions"):
            dense.assert_scores_equal(backend.score(exact_sides[0].means, exact_sides[1]), expected)
        with pytest.raises(InputError, match=r"no precisions in the test embeddings.*assume_exact"):
            backend.score(exact_sides[0], exact_sides[1].means)


@pytest.mark.parametrize("switches", SWITCHES)
def test_every_way_of_storing_a_precision_gives_one_score(switches):
    problem = Problem(8, 4, 1)
    loading, counts = problem.rng.standard_normal((6, 3, 8)), problem.rng.uniform(0, 5, (9, 6)).astype(np.float16)
    full = np.eye(8) + np.einsum("nc,cfi,cfj->nij", counts.astype(float), loading, loading)
    diagonal = problem.rng.uniform(1, 9, (9, 8))
    backend = FullPosteriorPLDA(problem.plda, *switches, precision_basis=problem.rng.standard_normal((8, 8)))
    statistics = ZeroOrderStatistics(counts, PrecisionModel(loading, np.eye(8)))
    for small, large in ((statistics, full), (diagonal, diagonal[:, None] * np.eye(8))):
        sides = [Embeddings(problem.test.means, precisions=each) for each in (small, large)]
        dense.assert_scores_equal(*(backend.score(side, side) for side in sides))


def test_q_gamma_can_act_in_other_coordinates():
    problem = Problem(6, 3, 2)
    basis = problem.rng.standard_normal((6, 6))
    enrol, test = (
        basis @ inv(basis.T @ side.precisions @ basis * np.eye(6)) @ basis.T for side in (problem.enrol, problem.test)
    )
    problem.check(
        FullPosteriorPLDA(problem.plda, q_gamma=True, precision_basis=basis), problem.joint_gaussian(enrol, test)
    )


def test_removing_the_prior_equals_the_joint_gaussian_of_the_likelihoods():
    problem = Problem(7, 4, 3)
    sides = problem.enrol, problem.test
    posteriors = [
        Embeddings(
            np.matvec(inv(side.precisions + np.eye(7)) @ side.precisions, side.means),
            precisions=side.precisions + np.eye(7),
        )
        for side in sides
    ]
    expected = FullPosteriorPLDA(problem.plda).score(*sides, enrol_sets=ENROL_SETS)
    dense.assert_scores_equal(PriorFreePLDA(problem.plda).score(*posteriors, enrol_sets=ENROL_SETS), expected)
    silence = Embeddings(np.zeros((1, 7)), precisions=np.ones((1, 7)))
    dense.assert_scores_equal(PriorFreePLDA(problem.plda).score(posteriors[0], silence), np.zeros((5, 1)))


@pytest.mark.parametrize(
    "switches", [(False, False, False), (False, False, True), (True, True, False), (True, True, True)]
)
def test_rank_600_with_precisions_over_twelve_orders_of_magnitude(switches):
    rng = np.random.default_rng(4)
    model = dense.random_model(rng, 600, 600)
    model.loading *= 30
    means, _ = dense.sample_speakers(rng, model, [2, 6])
    precisions = 10 ** rng.uniform(-3, 9, (8, 600))
    precisions[0], precisions[7] = 1e-3, 1e9
    side = Embeddings(means, precisions=precisions)
    scores = FullPosteriorPLDA(PLDA(**vars(model)), *switches).score(side[:4], side)
    for row, column in [(0, 1), (2, 7)]:
        enrol, test = ((means[[each]], [np.diag(1 / precisions[each])]) for each in (row, column))
        dense.assert_scores_equal(scores[row, column], dense.approximate_llr(model, *enrol, *test, *switches[1:]))


@pytest.mark.parametrize(("dtype", "strength", "tolerance"), [(np.float64, 1e6, 1e-8), (np.float32, 1e3, 1e-3)])
def test_the_running_product_survives_huge_speaker_precisions(dtype, strength, tolerance):
    rng = np.random.default_rng(5)
    plda = PLDA(np.zeros(400), np.eye(400) * strength, np.eye(400))
    side = Embeddings(rng.standard_normal((20, 400)), precisions=np.ones((20, 400)))
    halved = PLDA(plda.mean, plda.loading, 2 * np.eye(400)).score(side, side)
    backend = FullPosteriorPLDA(plda, True, True, True)
    dense.assert_scores_equal(backend.score(side, side, dtype=dtype), halved, tolerance)
    dense.assert_scores_equal(backend.score(side[:1], side, dtype=dtype), halved[:1], tolerance)


def test_known_answers_of_the_unit_model():
    unit = PLDA(mean=[0], loading=[[1]], residual_covariance=[[1]])
    one = Embeddings([[1]])
    assert unit.score(one, Embeddings([[1], [-1]]))[0] == pytest.approx([0.310508, -0.356159], abs=1e-6)
    three = Embeddings([[1], [2], [3]], ids=list("abc"), speakers=["s"] * 3)
    assert unit.score(three, Embeddings([[2]]), enrol_sets={"s": list("abc")}).item() == pytest.approx(
        1.135002, abs=1e-6
    )
    assert unit.score(three, one).shape == (3, 1)
    uncertain = Embeddings([[1]], precisions=[[1 / 3]])
    assert AsymmetricFullPosteriorPLDA(unit).score(one, uncertain).item() == pytest.approx(0.124902, abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"residual_covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"loading": [[1.0]]}, "loading must be"),
        ({"mean": [0, np.nan]}, "mean must be finite"),
    ],
)
def test_an_unusable_model_is_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        PLDA(**{"mean": [0, 0], "loading": [[1], [1]], "residual_covariance": np.eye(2)} | changes)
