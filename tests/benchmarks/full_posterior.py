"""FP-PLDA, which no peer has, against the plain ways to compute it and against PLDA."""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from explorer import Embeddings, FullPosteriorPLDA, evaluate
from explorer.speech import Extractor, FrontEnd
from tests.benchmarks import inputs
from tests.benchmarks.timing import agreement, in_turn, report, size


def _plain_terms(plda, side):
    """Each utterance's D (N, S, S) and F (N, S) in the coordinates V_Y (C21, C22), for diagonal precisions."""
    loading = plda.loading @ np.linalg.eigh(plda.loading.T @ np.linalg.solve(plda.residual_covariance, plda.loading))[1]
    weighted = np.array(
        [np.linalg.solve(plda.residual_covariance + np.diag(1 / own), loading) for own in side.precisions]
    )
    return loading.T @ weighted, np.vecmat(side.means - plda.mean, weighted)


def _sides(count, **switches):
    plda = inputs.true_plda(150, 120)
    sides = [inputs.vectors(plda, count, 32, side, "diagonal") for side in ("enrol", "test")]
    return FullPosteriorPLDA(plda, **switches), sides, [_plain_terms(plda, side) for side in sides]


def combining(backend, sides, dtype):
    prepared = [backend.prepare(side, role, dtype=dtype) for side, role in zip(sides, ("enrol", "test"), strict=True)]
    return partial(backend.combine, *prepared)


def diagonal_trial():
    backend, sides, terms = _sides(1024, q_y=True)
    (enrol_d, enrol_f), (test_d, test_f) = ((np.einsum("nii->ni", d).copy(), f) for d, f in terms)

    def twice_sigma(precisions, first_order):
        first_order *= first_order
        first_order /= precisions
        first_order -= np.log(precisions, out=precisions)
        return first_order.sum(axis=-1)

    own_terms = twice_sigma(1 + enrol_d, enrol_f.copy())[:, None] + twice_sigma(1 + test_d, test_f.copy())

    def with_numpy(block=128):
        """In place, on blocks that stay in the cache: far quicker than one broadcast of everything."""
        scores, (d, f), shifted = np.empty_like(own_terms), np.empty((2, 2, block, 120)), 1 + enrol_d[:, None]
        for columns in (slice(start, start + block) for start in range(0, len(test_d), block)):
            for rows in (slice(start, start + 2) for start in range(0, len(enrol_d), 2)):
                np.add(shifted[rows], test_d[columns], out=d)
                scores[rows, columns] = twice_sigma(d, np.add(enrol_f[rows, None], test_f[columns], out=f))
        return (scores - own_terms) / 2

    double, single, other = in_turn(*(combining(backend, sides, dtype) for dtype in (float, np.float32)), with_numpy)
    against, per = "NumPy broadcast in float64, in cache-sized blocks", (own_terms.size,) * 2
    agreed = agreement(double.output, other.output, 1e-8)
    report("diagonal FP-PLDA trial, S = 120", against, double, other, agreed, faster=20, per=per)
    report("the same in float32", "the same", single, other, _in_float32(single, other, sides), faster=40, per=per)


def exact_trial():
    backend, sides, terms = _sides(128)
    # [[½ I + D, F], [Fᵀ, large]]: the factor's last row solves for F, so that a trial is a single call of LAPACK.
    enrol, test = bordered = np.full((2, 128, 121, 121), 1e6)
    for matrices, (d, f) in zip(bordered, terms, strict=True):
        matrices[:, :-1, :-1], matrices[:, -1, :-1], matrices[:, :-1, -1] = d + np.eye(120) / 2, f, f

    def sigmas(one, others):
        room, (pivots, solved) = np.empty_like(one), np.empty((2, len(others), 120))
        factor = room.T  # Fortran's order, so nothing is copied
        diagonal, last_row = factor.diagonal()[:-1], factor[-1, :-1]
        for index, other in enumerate(others):
            np.add(one, other, out=room)
            dpotrf(factor, lower=1, clean=0, overwrite_a=1)
            pivots[index], solved[index] = diagonal, last_row
        return np.vecdot(solved, solved) / 2 - np.log(pivots).sum(axis=1)

    own_terms = sigmas(np.eye(121) / 2, enrol)[:, None] + sigmas(np.eye(121) / 2, test)
    double, single, other = in_turn(
        *(combining(backend, sides, dtype) for dtype in (float, np.float32)),
        lambda: np.array([sigmas(model, test) for model in enrol]) - own_terms,
    )
    agreed, per = agreement(double.output, other.output, 1e-8), (own_terms.size,) * 2
    report("exact FP-PLDA trial, S = 120", "a loop over LAPACK's Cholesky", double, other, agreed, faster=2, per=per)
    report("the same in float32", "the same, in float64", single, other, _in_float32(single, other, sides), per=per)


def _in_float32(single, double, sides):
    is_target = sides[0].speakers[:, None] == sides[1].speakers
    rates = [100 * evaluate(run.output, is_target).eer for run in (single, double)]
    agreement(rates[0] - rates[1], 0, 0.01, "EERs in per cent")
    return f"{agreement(single.output, double.output, 1e-3)}; EER moves {abs(rates[0] - rates[1]):.4f} points"


def verification():
    """A stored model meets a new test utterance, as in Cumani's Table VI."""
    plda = inputs.true_plda(400, 200)
    systems = FullPosteriorPLDA(plda, q_gamma=True, q_lambda=True, q_y=True), plda
    enrol, test = inputs.vectors(plda, 1, 1, "enrol", "diagonal"), inputs.vectors(plda, 2000, 1, "test", "diagonal")
    models = {system: system.prepare(enrol, "enrol") for system in systems}
    means, precisions, (ubm, frames) = test.means, test.precisions, inputs.ubm_and_frames(200)
    extractor = Extractor(FrontEnd(), ubm, inputs.total_variability(400))

    def verify(system, rows):
        given = Embeddings(means[rows], precisions=None if system is plda else precisions[rows])
        return system.combine(models[system], system.prepare(given, "test"))

    def one_at_a_time(system):
        return np.hstack([verify(system, slice(row, row + 1)) for row in range(200)])

    def from_frames(system, approximate):
        return system.combine(models[system], system.prepare(extractor.embed(frames, approximate=approximate), "test"))

    certain = [side.replace(uncertainty=None) for side in (enrol, test)]
    sharp = [Embeddings(side.means, precisions=1e14 * side.precisions) for side in (enrol, test)]
    agreed = agreement(systems[0].score(*sharp), plda.score(*certain), 1e-8, "without uncertainty, scores")
    model_bytes = models[systems[0]].nbytes
    small = (f" and 3.3 KB a model ({size(model_bytes)})", model_bytes <= 3300)
    work = "one verification by all-diagonal FP-PLDA, i-vector to score; M = 400, S = 200"
    runs = in_turn(*(partial(one_at_a_time, system) for system in systems), budget=2)
    report(work, "our PLDA", *runs, agreed, at_most=4, per=(200, 200), also=small)
    runs = in_turn(*(partial(verify, system, slice(None)) for system in systems), budget=2)
    report("the same, 2,000 at once", "the same", *runs, "as above", at_most=4, per=(len(test),) * 2)
    for approximate, kind in ((False, "exact"), (True, "approximate")):
        runs = in_turn(*(partial(from_frames, system, approximate) for system in systems), budget=1)
        work = f"one, with {kind} extraction from 2 s of features (C = 256)"
        report(work, "the same", *runs, "as above", as_cost=True)
