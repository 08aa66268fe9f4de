"""The behaviour that all back ends share."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from explorer import (
    PLDA,
    WPCML,
    AsymmetricFullPosteriorPLDA,
    Backend,
    Cosine,
    Embeddings,
    FullPosteriorPLDA,
    InputError,
    thread_limit,
)
from explorer.models.identification import identify
from explorer.models.normalisation import ScoreNormalised
from explorer.models.transforms import Affine
from tests import dense
from tests.memory import with_peak_bytes

RNG = np.random.default_rng(0)
MODEL = dense.random_model(RNG, 12, 5)
MEANS, SPEAKERS = dense.sample_speakers(RNG, MODEL, [5] * 140)
DATA = Embeddings(MEANS, speakers=SPEAKERS, precisions=RNG.uniform(1, 9, MEANS.shape))
BUILDERS = {
    "cosine": Cosine,
    "plda": lambda: PLDA(**vars(MODEL)),
    "fp": lambda: FullPosteriorPLDA(PLDA(**vars(MODEL))),
    "fp-gly": lambda: FullPosteriorPLDA(PLDA(**vars(MODEL)), True, True, True),
    "afp": lambda: AsymmetricFullPosteriorPLDA(PLDA(**vars(MODEL))),
    "wpcml": lambda: WPCML.fit(DATA),
    "zt": lambda: ScoreNormalised.fit(PLDA(**vars(MODEL)), DATA[:50], "zt"),
}


@pytest.fixture(params=BUILDERS, scope="module")
def backend(request):
    return BUILDERS[request.param]()


def test_a_score_depends_on_neither_blocks_threads_nor_other_trials(backend, monkeypatch):
    sets = {"many": DATA.ids[:600].tolist()} | {name: [name] for name in DATA.ids[:40]}
    expected = backend.score(DATA, DATA, enrol_sets=sets)
    dense.assert_scores_equal(backend.score(DATA[7], DATA[333]), expected[8:9, 333:334], 1e-11)
    dense.assert_scores_equal(
        backend.score_trials(DATA, DATA, [7, 0, 7], [333, 2, 5]), expected[[8, 1, 8], [333, 2, 5]], 1e-11
    )
    with thread_limit(1):
        assert np.array_equal(backend.score(DATA, DATA, enrol_sets=sets), expected)
    monkeypatch.setattr(type(backend), "trials_per_block", 500)
    monkeypatch.setattr(type(backend), "utterances_per_block", lambda *_: 24)
    dense.assert_scores_equal(backend.score(DATA, DATA, enrol_sets=sets), expected, 1e-11)


def test_float32_is_close(backend):
    exact, single = backend.score(DATA[:50], DATA), backend.score(DATA[:50], DATA, dtype=np.float32)
    listed = backend.score_trials(DATA, DATA, range(50), range(50, 100), dtype=np.float32)
    assert single.dtype == listed.dtype == np.float32
    dense.assert_scores_equal(single, exact, 1e-4)
    dense.assert_scores_equal(listed, exact[range(50), range(50, 100)], 1e-4)


def test_scoring_does_not_modify_its_input(backend):
    before = DATA.means.copy(), DATA.precisions.copy()
    backend.score(DATA[:9], DATA)
    assert np.array_equal(DATA.means, before[0])
    assert np.array_equal(DATA.precisions, before[1])


def test_a_sparse_list_costs_its_length(backend):
    many = Embeddings(np.tile(MEANS, (30, 1)), precisions=np.ones((21_000, 12)))
    backend.score_trials(many, many, [0], [0])
    scores, peak = with_peak_bytes(lambda: backend.score_trials(many, many, many.ids, many.ids[::-1]))
    assert scores.shape == (21_000,)
    assert peak < 30e6  # the matrix would take 3.5 GB


def test_cohort_errors_name_the_cohort():
    with pytest.raises(InputError, match="no precisions in the cohort"):
        ScoreNormalised.fit(BUILDERS["fp-gly"](), Embeddings(MEANS))
    with pytest.raises(InputError, match="cohort have 5 dimensions, but the model takes 12"):
        ScoreNormalised.fit(BUILDERS["plda"](), Embeddings(MEANS[:, :5]))


def test_bad_requests_name_their_cause(backend):
    with pytest.raises(InputError, match=r"'nobody' \(and 1 other\) has no vector among the test"):
        backend.score_trials(DATA, DATA, ["0", "1", "2"], ["nobody", "3", "else"])
    with pytest.raises(InputError, match="2 enrolments but 1 tests"):
        backend.score_trials(DATA, DATA, ["0", "1"], ["3"])
    with pytest.raises(InputError, match="set 'empty'"):
        backend.score(DATA, DATA, enrol_sets={"empty": []})
    with pytest.raises(InputError, match="dimension"):
        backend.score(DATA, Embeddings(np.ones((2, 3))))
    with pytest.raises(InputError, match="from 0 to 699"):
        backend.combine_trials(backend.prepare(DATA, "enrol"), backend.prepare(DATA, "test"), [700], [0])
    assert backend.score_trials(DATA, DATA, [], []).shape == (0,)


def test_no_rows_give_no_scores(backend):
    assert backend.score(DATA[[]], DATA[:3]).shape == (0, 3)
    assert backend.score(DATA[:3], DATA[DATA.ids == "nobody"]).shape == (3, 0)


def test_sides_belong_to_the_back_end_that_prepared_them(backend):
    enrol, test = backend.prepare(DATA[:5], "enrol"), backend.prepare(DATA[:9], "test")
    copy = pickle.loads(pickle.dumps(backend))
    vars(copy).pop("fingerprint")
    dense.assert_scores_equal(copy.combine(enrol[2], test), backend.score(DATA[2], DATA[:9]), 1e-11)
    other = PLDA(MODEL.mean + 1, MODEL.loading, MODEL.residual_covariance)
    for other_backend in (other, FullPosteriorPLDA(other), FullPosteriorPLDA(other, True, True, True)):
        with pytest.raises(InputError, match="prepared by this back end"):
            backend.combine(enrol, other_backend.prepare(DATA, "test"))
        with pytest.raises(InputError, match="prepared by this back end"):
            other_backend.combine_trials(enrol, test, [0], [0])


class Scaled(Backend):
    """A back end that is not a dataclass."""

    dimension = None

    def __init__(self, state):
        self.state = state

    def utterance_terms(self, embeddings, role):
        return embeddings.means

    def set_terms(self, totals, counts, role):
        return (totals,)

    def combine_listed(self, enrol, test, rows, columns, out):
        out[:] = np.vecdot(enrol[0][rows], test[0][columns])


class Slotted(Scaled):
    __slots__ = ("state",)


class ExtendedCosine(Cosine):
    """It inherits from a dataclass, but its state is not a field."""

    def __init__(self, state):
        self.state = state


@pytest.mark.parametrize("cls", [Scaled, Slotted, ExtendedCosine])
@pytest.mark.parametrize(
    "states",
    [
        (1, 100),
        (np.ones(3), np.zeros(3)),
        (np.ones((2, 3)), np.ones((3, 2))),
        ({"scale": 1}, {"scale": 2}),
        (lambda x: x, lambda x: 2 * x),
        (SimpleNamespace(scale=1), SimpleNamespace(scale=2)),
    ],
)
def test_the_fingerprint_covers_state_outside_dataclass_fields(cls, states):
    first, second = map(cls, states)
    enrol = first.prepare(DATA[:2], "enrol")
    assert first.combine(enrol, first.prepare(DATA[:3], "test")).shape == (2, 3)
    with pytest.raises(InputError, match="prepared by this back end"):
        first.combine(enrol, second.prepare(DATA[:3], "test"))


@pytest.mark.parametrize("name", BUILDERS)
def test_the_fingerprint_does_not_depend_on_caches(name):
    used = BUILDERS[name]()
    used.score(DATA[:3], DATA[:3])
    del vars(used)["fingerprint"]
    assert used.fingerprint == BUILDERS[name]().fingerprint


@pytest.mark.parametrize("name", ["cosine", "plda", "wpcml", "zt"])
def test_arrays_vectors_and_data_frames_are_accepted(name):
    backend, table = BUILDERS[name](), pd.DataFrame(MEANS[:3], index=["a", "b", "c"])
    expected = backend.score(DATA[:3], DATA[:3])
    dense.assert_scores_equal(backend.score(MEANS[:3], MEANS[:3].tolist()), expected)
    dense.assert_scores_equal(backend.score(MEANS[1], table), expected[1:2])
    dense.assert_scores_equal(backend.score_trials(table, table.loc["c"], ["b", "a"], ["c", "c"]), expected[[1, 0], 2])
    with pytest.raises(InputError, match=r"test side must be .* shape \(1, 3, 12\)"):
        backend.score(table, MEANS[None, :3])
    with pytest.raises(InputError, match="enrolment side must be a rectangular array of real numbers"):
        backend.score(table.assign(speaker="alice"), table)


@pytest.mark.parametrize("cls", [PLDA, WPCML])
def test_fit_accepts_a_data_frame_and_speakers(cls):
    fitted = cls.fit(pd.DataFrame(MEANS[:100]), speakers=pd.Series(SPEAKERS[:100]))
    dense.assert_scores_equal(fitted.score(DATA[:5], DATA[:5]), cls.fit(DATA[:100]).score(DATA[:5], DATA[:5]), 1e-6)


def test_threads_share_one_back_end(backend):
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: backend.score(DATA[row], DATA[:40]), range(16)))
    dense.assert_scores_equal(np.vstack(rows), backend.score(DATA[:16], DATA[:40]), 1e-11)


def test_pandas_and_bytes_serve_as_ids_and_sets(backend):
    table = pd.DataFrame(MEANS[:10], index=range(100, 110))
    side = Embeddings(table, ids=table.index, precisions=DATA.precisions[:10])
    sets = pd.Series(table.index).groupby(["a"] * 5 + ["é"] * 5).apply(list)
    listed = backend.score_trials(side, side, ["é".encode(), "a"], pd.Series([101, 107]), enrol_sets=sets)
    expected = backend.score(DATA, DATA[:10], enrol_sets={"a": range(5), "b": range(5, 10)})
    dense.assert_scores_equal(listed, expected[[1, 0], [1, 7]], 1e-11)


def test_a_model_copies_its_arrays():
    matrix = np.eye(12)
    metric, step = WPCML(matrix, matrix), Affine(matrix[0], matrix)
    fast = FullPosteriorPLDA(PLDA(matrix[0], matrix, matrix), reference_covariance=matrix, precision_basis=matrix)
    matrix[:] = 0
    for kept in (metric.matrix, metric.whitening, step.matrix, fast.precision_basis, fast.plda.loading):
        assert np.array_equal(kept, np.eye(12))
        assert not kept.flags.writeable


def measure_extra_bytes(work):
    work()
    result, peak = with_peak_bytes(work)
    return peak - result.nbytes


def test_a_long_list_of_ids_is_looked_up_in_blocks():
    plda, rows = BUILDERS["plda"](), np.random.default_rng(1).integers(100, 700, size=(2, 600_000))
    enrol_ids, test_ids = DATA.ids[rows]
    with thread_limit(1):
        assert (
            measure_extra_bytes(lambda: plda.score_trials(DATA, DATA, enrol_ids, test_ids)) < 20e6
        )  # as objects: 36 MB
    dense.assert_scores_equal(plda.score_trials(DATA, DATA, enrol_ids, test_ids), plda.score(DATA, DATA)[*rows])
    with pytest.raises(InputError, match=r"'x' \(and 1 other\)"):
        plda.score_trials(DATA, DATA, ["x", *enrol_ids[:70_000], "x", "y"], test_ids)


@pytest.mark.parametrize("basis", [None, np.eye(100)[::-1]])
def test_sets_do_not_copy_full_precisions(basis):
    rng = np.random.default_rng(2)
    plda, precisions = PLDA(**vars(dense.random_model(rng, 100, 8))), dense.random_precisions(rng, 400, 100)
    side = Embeddings(rng.standard_normal((400, 100)), precisions=precisions)
    backwards = {name: [name] for name in side.ids[::-1]}
    fast = FullPosteriorPLDA(plda, True, True, True, precision_basis=basis)
    assert measure_extra_bytes(lambda: fast.prepare(side, "enrol", backwards)) < precisions.nbytes / 2
    for each in (fast, FullPosteriorPLDA(plda)):
        dense.assert_scores_equal(each.score(side, side[:2], enrol_sets=backwards), each.score(side, side[:2])[::-1])


def test_the_largest_exact_model_is_prepared_in_100_mb_a_thread():
    exact = FullPosteriorPLDA(PLDA(np.zeros(600), np.eye(600), np.eye(600)))
    side = Embeddings(np.ones((16, 600)), precisions=np.ones((16, 600)))
    with thread_limit(1):
        assert measure_extra_bytes(lambda: exact.prepare(side, "test")) < 100e6


def test_identification_returns_the_best_first(backend):
    enrol, test = backend.prepare(DATA[:60], "enrol"), backend.prepare(DATA[60:90], "test")
    rows, best = identify(backend, enrol, test, top=3)
    scores = backend.combine(enrol, test).T
    assert np.array_equal(rows, np.argsort(-scores, axis=1)[:, :3])
    dense.assert_scores_equal(best, -np.sort(-scores, axis=1)[:, :3])


def test_cosine():
    sides = Embeddings([[1, 0], [3, 4]]), Embeddings([[1, 1], [0, 2]])
    assert Cosine().score(sides[0][0], sides[1][0]).item() == pytest.approx(0.707107, abs=1e-6)
    assert Cosine().score(*sides) == pytest.approx(np.array([[0.707107, 0], [0.989949, 0.8]]), abs=1e-6)
    with pytest.raises(InputError, match="'flat' has zero length"):
        Cosine().score(Embeddings([[1, 1], [0, 0]], ids=["fine", "flat"]), sides[1])
    with pytest.raises(InputError, match="'torn' cannot be scored"):
        Cosine().score(Embeddings([[1, 1], [-1, -1]]), sides[1], enrol_sets={"torn": ["0", "1"]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": [[1, 2], [np.nan, 1]]}, "'b' holds NaN"),
        ({"means": [1, 2]}, r"shape \(N, M\)"),
        ({"means": [[1, 2], [1]]}, "rectangular"),
        ({"ids": ["a", "a"]}, "'a' occurs more than once"),
        ({"speakers": ["s"]}, "speakers must hold one value"),
        ({"speakers": ["s", None]}, "speakers has no value in row '1'"),
        ({"recordings": pd.Series([np.nan, "r"])}, "recordings has no value in row '0'"),
        ({"means": np.ma.masked_equal([[1, 2], [3, 4]], 4)}, "masked"),
        ({"durations": [1, 0]}, "'b' has a duration"),
        ({"precisions": [[1, 1], [1, -1]]}, "'b' has a precision"),
        ({"precisions": [np.eye(2), [[1, 2], [2, 1]]]}, "'b' has a precision that is not a symmetric positive"),
        ({"precisions": [np.eye(2), [[1, 0.5], [0, 1]]]}, "'b' has a precision that is not a symmetric positive"),
        ({"precisions": np.ones((2, 3))}, "precisions must have shape"),
    ],
)
def test_invalid_embeddings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Embeddings(**{"means": [[1, 2], [3, 4]], "ids": ["a", "b"]} | arguments)
