import numpy as np
import pytest

from explorer.embeddings import Embeddings
from explorer.errors import InputError
from explorer.evaluation import evaluate
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration
from explorer.models.full_posterior import FullPosteriorPLDA
from explorer.models.inner_product import Cosine
from explorer.models.plda import PLDA

MODEL = PLDA(np.zeros(8), np.eye(8), np.eye(8))


def simulate_embeddings(seed, speakers=40, utterance_count=6):
    rng = np.random.default_rng(seed)
    labels = np.arange(speakers).repeat(utterance_count)
    seconds = rng.uniform(1, 10, len(labels))
    means = rng.normal(size=(speakers, 8))[labels] + rng.normal(size=(len(labels), 8)) * 3 / seconds[:, None]
    return Embeddings(means, speakers=labels, durations=seconds, precisions=np.outer(seconds, np.ones(8)))


@pytest.mark.parametrize("backend", [Cosine(), MODEL, FullPosteriorPLDA(MODEL), FullPosteriorPLDA(MODEL, q_y=True)])
@pytest.mark.parametrize("use_durations", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-3)])
def test_scores_are_the_calibrated_inner_scores(backend, use_durations, dtype, tolerance):
    calibrated, data = (
        Calibrated.fit(backend, simulate_embeddings(0, 12), use_durations=use_durations),
        simulate_embeddings(1, 5),
    )
    sets = {"a": ["0", "1", "2"], "b": ["7"]}
    seconds = [data.durations[:3].sum(), data.durations[7]]
    expected = calibrated.calibration.apply(backend.score(data, data, enrol_sets=sets), (seconds, data.durations))
    scores = calibrated.score(data, data, enrol_sets=sets, dtype=dtype)
    listed = calibrated.score_trials(data, data, ["b", "a"], ["3", "9"], enrol_sets=sets, dtype=dtype)
    assert scores.dtype == listed.dtype == dtype
    np.testing.assert_allclose(scores, expected, atol=tolerance)
    np.testing.assert_allclose(listed, expected[[1, 0], [3, 9]], atol=tolerance)


def test_new_speakers_come_out_calibrated_and_durations_help():
    data = simulate_embeddings(1, 150)
    key = data.speakers[:, None] == data.speakers, ~np.eye(len(data), dtype=bool)
    without_durations, with_durations = (
        evaluate(Calibrated.fit(Cosine(), held_out, use_durations=use).score(data, data), *key)
        for held_out, use in ((simulate_embeddings(0, 700), False), (simulate_embeddings(0, 100), True))
    )
    raw = Cosine().score(data, data)
    assert without_durations.cllr < evaluate(Calibration.fit(raw, *key).apply(raw), *key).cllr + 0.005
    assert with_durations.cllr < without_durations.min_cllr


def test_missing_labels_and_side_information_are_rejected():
    data = simulate_embeddings(0, 12)
    with pytest.raises(InputError, match="durations needs those of the test"):
        Calibrated.fit(Cosine(), data, use_durations=True).score(data, Embeddings(data.means))
    with pytest.raises(InputError, match="no target"):
        Calibrated.fit(Cosine(), data.replace(recordings=data.speakers))
    with pytest.raises(InputError, match="speaker of each"):
        Calibrated.fit(Cosine(), Embeddings(data.means))
    with pytest.raises(InputError, match=r"quality measures.*snr"):
        Calibrated(Cosine(), Calibration(np.ones((2, 1)), None, None, ("snr",), np.ones(1), np.ones((1, 2))))
