import numpy as np
import pytest

from explorer import Embeddings
from explorer.datasets import own
from explorer.datasets.duration import WHOLE, Duration
from explorer.datasets.own import OwnDataset, open_own
from explorer.errors import InputError
from explorer.files.embeddings import write_embeddings
from explorer.files.source import Upload


def labelled(speakers=30, each=6, **more):
    owners = np.arange(speakers).repeat(each)
    rng = np.random.default_rng(0)
    means = rng.normal(size=(speakers, 4))[owners] + 0.3 * rng.normal(size=(len(owners), 4))
    return Embeddings(means, ids=[f"u{row}" for row in range(len(owners))], speakers=owners, **more)


def parts(dataset, seed=0):
    return [dataset.cuts(part, Duration(1, 10), seed) for part in ("train", "enrol", "test")]


@pytest.mark.parametrize("seed", [0, 1])
def test_no_speaker_trains_and_is_evaluated_and_no_recording_is_on_both_sides(seed):
    dataset = OwnDataset(labelled(recordings=[0, 0, 1, 1, 2, 2] * 30))
    train, enrol, test = parts(dataset, seed)
    assert set(enrol.speakers) == set(test.speakers) == set(dataset.evaluation_speakers)
    assert (len(set(enrol.speakers)), len(set(train.speakers) | set(test.speakers))) == (10, 30)
    assert not set(train.speakers) & set(enrol.speakers)
    assert not set(enrol.recordings) & set(test.recordings)
    assert len(train) + len(enrol) + len(test) == 180
    assert dataset.served(Duration(1, 10)) == WHOLE


def test_the_order_of_the_rows_changes_nothing():
    embeddings = labelled()
    shuffled = embeddings[np.random.default_rng(1).permutation(len(embeddings))]
    for one, other in zip(parts(OwnDataset(embeddings)), parts(OwnDataset(shuffled)), strict=True):
        assert one.ids.tolist() == other.ids.tolist()


def test_a_large_set_is_sampled_speaker_by_speaker():
    _, enrol, test = parts(OwnDataset(labelled(1000, 14)))
    assert len(enrol) == len(test) == own.MAX_VECTORS_PER_SIDE
    assert len(set(test.speakers)) == own.MAX_EVALUATION_SPEAKERS


def test_what_cannot_be_split_is_rejected():
    with pytest.raises(InputError, match="0 of 30 speakers have two or more recordings"):
        OwnDataset(labelled(each=1))
    with pytest.raises(InputError, match="utt2spk"):
        OwnDataset(Embeddings(np.eye(3)))


def test_a_kaldi_directory_a_file_in_it_and_uploads_give_the_same(tmp_path):
    embeddings = labelled()
    write_embeddings(tmp_path / "xvector.scp", embeddings)
    (tmp_path / "utt2spk").write_text("".join(map("{} {}\n".format, embeddings.ids, embeddings.speakers)))
    vectors, speakers = (Upload(name, (tmp_path / name).read_bytes()) for name in ("xvector.ark", "utt2spk"))
    expected = [part.ids.tolist() for part in parts(OwnDataset(embeddings))]
    for dataset in (open_own(tmp_path), open_own(tmp_path / "xvector.ark"), open_own(vectors, utt2spk=speakers)):
        assert [part.ids.tolist() for part in parts(dataset)] == expected
    with pytest.raises(InputError, match="No speakers"):
        open_own(Upload(str(tmp_path / "xvector.ark"), vectors.data))


def test_overwriting_gives_the_same_parts_with_no_copy_of_the_training_vectors():
    means = np.random.default_rng(0).normal(size=(180, 40))
    embeddings = labelled().replace(means=means.copy())
    dataset = OwnDataset(embeddings, overwrite=True)
    assert np.shares_memory(parts(dataset)[0].means, embeddings.means)
    for part, expected in zip(parts(dataset), parts(OwnDataset(labelled().replace(means=means))), strict=True):
        assert part.ids.tolist() == expected.ids.tolist()
        assert np.array_equal(part.means, means[[int(id_[1:]) for id_ in part.ids]])
