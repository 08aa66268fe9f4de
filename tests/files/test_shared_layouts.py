"""Files in other tools' layouts, with known results."""

import pytest

from explorer.evaluation import evaluate
from explorer.files.embeddings import read_embeddings
from explorer.files.join import read_labelled_scores
from explorer.files.labels import read_spk2utt
from explorer.files.trials import read_trials
from explorer.models.inner_product import Cosine


@pytest.fixture(autouse=True)
def change_to_layouts_directory(shared, monkeypatch):
    monkeypatch.chdir(shared / "layouts")


@pytest.mark.parametrize(
    ("files", "eer"),
    [
        ("espnet/scores", 0.15333),
        ("bob/four", 0.15333),
        ("bob/scores.csv", 0.15333),
        ("bob/four_two_clients", 0.12),
        ("wespeaker-asnorm/scores", 0.15333),
        ("asvspoof/sasv_scores.txt", 0.15333),
        ("asvspoof/scores asvspoof/protocol.txt", 0.15333),
        ("sre18/output.tsv sre18/key.tsv", 0.15333),
    ],
)
@pytest.mark.filterwarnings("ignore:30 of the 210 trials")
def test_score_files(files, eer):
    trials = read_labelled_scores(*files.split())
    assert evaluate(trials.scores, trials.is_target).eer == pytest.approx(eer, abs=1e-5)


@pytest.mark.parametrize(
    ("directory", "vectors", "key", "enrol_map", "expected"),
    [
        ("asvspoof-enrolment", "x.ark", "trials", "enrol.trn.txt", (0.252713, 0.133333)),
        ("sdsv", "x.ark", "key", "task1.txt", (0.252713, 0.133333)),
        ("directories", "npy", "trials", None, (0.369766, 0.213333)),
        ("directories", "shards", "trials", None, (0.369766, 0.213333)),
        ("parquet", "x.parquet", "trials", None, (0.369766, 0.213333)),
    ],
)
def test_embeddings_and_enrolment_maps(monkeypatch, directory, vectors, key, enrol_map, expected):
    monkeypatch.chdir(directory)
    embeddings, trials, sets = read_embeddings(vectors), read_trials(key), enrol_map and read_spk2utt(enrol_map)
    scores = Cosine().score_trials(embeddings, embeddings, trials.enrol.tolist(), trials.test.tolist(), enrol_sets=sets)
    assert (scores[0], evaluate(scores, trials.is_target).eer) == pytest.approx(expected, abs=1e-6)
