"""Scoring keeps to its working memory however many cores there are."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from explorer import PLDA, AsymmetricFullPosteriorPLDA, Embeddings, FullPosteriorPLDA, InputError, thread_limit
from explorer.compute import threads
from explorer.models.normalisation import ScoreNormalised
from tests import dense
from tests.memory import with_peak_bytes

RNG = np.random.default_rng(0)
MODEL = PLDA(**vars(dense.random_model(RNG, 400, 120)))
DATA = Embeddings(RNG.normal(size=(4096, 400)), precisions=RNG.uniform(1, 9, (4096, 400)))
#: Each back end, and enough utterances to fill its blocks.
CASES = {
    "plda": (lambda: MODEL, 4096),
    "fp": (lambda: FullPosteriorPLDA(MODEL), 32),
    "fp-ly": (lambda: FullPosteriorPLDA(MODEL, q_lambda=True, q_y=True), 32),
    "fp-gly": (lambda: FullPosteriorPLDA(MODEL, True, True, True), 1024),
    "afp": (lambda: AsymmetricFullPosteriorPLDA(MODEL), 80),
    "adaptive s-norm": (lambda: ScoreNormalised.fit(MODEL, DATA, "s", 300), 1024),
}


@pytest.mark.parametrize("name", CASES)
def test_a_thread_holds_no_more_than_its_back_end_declares(name):
    build, count = CASES[name]
    backend, data = build(), DATA[:count]
    sets = {str(row): data.ids[row : row + 1 + (row % 50 == 0)].tolist() for row in range(count)}
    backend.score(data[:9], data[:9])
    with thread_limit(1):
        enrol = backend.prepare(data, "enrol", sets)
        test, preparing = with_peak_bytes(lambda: backend.prepare(data, "test", sets))
        scores, combining = with_peak_bytes(lambda: backend.combine(enrol, test))
    assert preparing - test.nbytes <= backend.preparing_bytes(400)
    assert combining - scores.nbytes <= backend.combining_bytes


def test_sixty_four_threads_stay_within_256_mb_unless_given_more(monkeypatch):
    backend = AsymmetricFullPosteriorPLDA(MODEL)
    backend.score(DATA[:9], DATA[:9])
    with ThreadPoolExecutor(64) as pool, thread_limit(64):
        monkeypatch.setattr(threads, "_get_pool", lambda: pool)
        test, preparing = with_peak_bytes(lambda: backend.prepare(DATA, "test"))
        monkeypatch.setenv("PLDA_EXPLORER_WORKING_MB", "4000")
        same, with_higher_limit = with_peak_bytes(lambda: backend.prepare(DATA, "test"))
    assert preparing - test.nbytes < 256e6 < with_higher_limit - same.nbytes
    assert np.array_equal(test.parts[0], same.parts[0])


def test_a_limit_that_is_no_number_is_rejected(monkeypatch):
    monkeypatch.setenv("PLDA_EXPLORER_WORKING_MB", "4 GB")
    with pytest.raises(InputError, match=r"PLDA_EXPLORER_WORKING_MB .* got '4 GB'"):
        MODEL.score(DATA[:2], DATA[:2])
