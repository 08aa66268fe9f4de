"""Scoring with a Kaldi recipe's preprocessing, and with WeSpeaker's PLDA."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from explorer import PLDA, Embeddings, InputError, load_model, write_embeddings
from explorer.files.kaldi.model import write_kaldi_plda
from explorer.files.kaldi.objects import BINARY_MARK, encode_binary_array, encode_text_array
from explorer.models.kaldi_plda import KaldiPLDA
from tests import dense

RNG = np.random.default_rng(0)
MODEL = PLDA(**vars(dense.random_model(RNG, 4, 4)))
KALDI = KaldiPLDA.from_plda(MODEL)
SIDES = "--enrol x.ark --test x.ark --enrol-map map --trials trials --out scores"


def read_score():
    return np.loadtxt("scores", usecols=2).item()


def scale_to_sqrt_dimension(vector):
    return vector * len(vector) ** 0.5 / np.linalg.norm(vector)


@pytest.fixture
def write_vectors(run):
    def write(dimension):
        vectors = np.random.default_rng(1).normal(20, 1, (12, dimension)).astype(np.float32)
        write_embeddings("x.ark", Embeddings(vectors))
        Path("map").write_text("m 0 1 2\n")
        Path("trials").write_text("m 3\n")
        write_kaldi_plda("plda", MODEL)
        return vectors[:3].mean(axis=0, dtype=float), vectors[3].astype(float)

    return write


@pytest.mark.parametrize("serialise", [encode_text_array, lambda array: BINARY_MARK + encode_binary_array(array)])
@pytest.mark.parametrize("column_count", [None, 6, 7])
def test_a_recipe_averages_centres_transforms_and_normalises(run, write_vectors, column_count, serialise):
    sides = write_vectors(6 if column_count else 4)
    mean, matrix = RNG.normal(20, 0.1, len(sides[0])), RNG.normal(size=(4, column_count)) if column_count else np.eye(4)
    Path("mean.vec").write_bytes(serialise(mean))
    Path("transform.mat").write_bytes(serialise(matrix))
    run(f"score plda {SIDES} --length-norm none --mean mean.vec {'--transform transform.mat' * bool(column_count)}")
    enrol, test = (scale_to_sqrt_dimension(matrix @ np.append(side - mean, 1)[: matrix.shape[1]]) for side in sides)
    zeros = np.zeros((3, 4, 4))
    assert read_score() == pytest.approx(
        dense.joint_gaussian_llr(MODEL, np.tile(enrol, (3, 1)), zeros, test[None], zeros[:1])
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("plda", "far from the mean.*--mean and --transform"),
        ("plda --mean three.vec", "three.vec must have the embeddings' 4 dimensions; got 3"),
        ("plda --transform three.mat", r"three.mat must have the model's 4 rows.*\(3, 3\)"),
        ("plda --mean three.mat", "three.mat must be 1-dimensional"),
        ("plda --mean trials", "The vector in trials is not a vector"),
        ("cosine --mean three.vec", "for Kaldi models"),
    ],
)
def test_missing_or_invalid_preprocessing_is_rejected(run, write_vectors, options, message):
    write_vectors(4)
    Path("three.vec").write_bytes(encode_text_array(np.ones(3)))
    Path("three.mat").write_bytes(encode_text_array(np.eye(3)))
    with pytest.raises(InputError, match=message):
        run(f"score {SIDES} {options}")


def write_wespeaker_plda(**changes):
    arrays = {"mu": KALDI.mean, "transform": KALDI.transform, "psi": KALDI.psi, "offset": -KALDI.transform @ KALDI.mean}
    with h5py.File("wespeaker", "w") as file:
        file.update(arrays | changes)


@pytest.mark.parametrize("flags", [{}, {"normalize_length": 1}, {"normalize_length": 0}])
def test_wespeaker_normalises_before_and_after_its_transform(run, write_vectors, flags):
    sides = write_vectors(4)
    write_wespeaker_plda(**flags)
    run(f"score wespeaker {SIDES} --allow-mismatch")
    normalise = scale_to_sqrt_dimension if flags.get("normalize_length", 1) else np.asarray
    enrol, test = (normalise(KALDI.transform @ (normalise(side) - KALDI.mean))[None] for side in sides)
    diagonal, zeros = PLDA(np.zeros(4), np.diag(np.sqrt(KALDI.psi)), np.eye(4)), np.zeros((1, 4, 4))
    assert read_score() == pytest.approx(dense.joint_gaussian_llr(diagonal, enrol, zeros, test, zeros))


@pytest.mark.parametrize("changes", [{"offset": np.ones(4)}, {"psi": np.ones(3)}, {"transform": np.ones(4)}])
def test_an_inconsistent_wespeaker_model_is_rejected(run, changes):
    write_wespeaker_plda(**changes)
    with pytest.raises(InputError, match=f"wespeaker: .*{next(iter(changes))}"):
        load_model("wespeaker")


@pytest.mark.parametrize(
    ("layout", "options", "expected"),
    [
        ("kaldi-transform", "{0}/plda8 --mean {0}/mean.vec --transform {0}/transform8.mat", 1.199246),
        ("kaldi-transform", "{0}/plda16 --mean {0}/mean.vec --transform {0}/transform16.mat", 1.454296),
        ("wespeaker-plda", "{0}/plda", 2.393113),
    ],
)
def test_reference_scores_of_the_layouts(run, shared, layout, options, expected):
    command = f"score {options} --enrol {{0}}/x.ark --test {{0}}/x.ark --trials {{0}}/trials --out scores"
    run(command.format(shared / "layouts" / layout))
    assert_allclose(read_score(), expected, atol=2e-6)
