import dataclasses
import inspect
import io
import json
import pkgutil
import struct
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import explorer.models
from explorer import PLDA, WPCML, Cosine, Embeddings, FullPosteriorPLDA, Pipeline
from explorer.errors import InputError
from explorer.files.embeddings import read_embeddings
from explorer.files.kaldi.model import read_kaldi_plda, write_kaldi_plda
from explorer.files.model import load_calibration, load_model, save_calibration, save_model
from explorer.files.model.schemas import SCHEMAS
from explorer.files.source import Upload
from explorer.models import transforms, variants
from explorer.models.backend import Backend
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration, Fusion
from explorer.models.duration_uncertainty import DurationUncertainty
from explorer.models.full_posterior import asymmetric
from explorer.models.kaldi_plda import KaldiPLDA
from explorer.models.normalisation import ScoreNormalised
from explorer.uncertainty import PrecisionModel, ZeroOrderStatistics
from tests import dense

# Written by the first release, from `build_backends(0)`. They are never made again: every release must open them.
VERSION_1 = Path(__file__).parent / "version_1"


def build_backends(seed):
    """Some simulated embeddings, and back ends that between them hold every kind."""
    rng = np.random.default_rng(seed)
    speakers = np.arange(12).repeat(4)
    train = Embeddings(
        rng.normal(size=(12, 4))[speakers] + rng.normal(size=(48, 4)),
        speakers=speakers,
        durations=rng.uniform(1, 9, 48),
        precisions=rng.uniform(2, 9, (48, 4)),
    )
    plda, unit = PLDA.fit(train, 3), transforms.LengthNormalisation()
    calibration = Calibration(rng.normal(size=(2, 4)), np.array([[1.0, 8], [2, 9]]))
    steps = (transforms.ApproximateExtraction(), transforms.whitening(train), unit)
    fast = FullPosteriorPLDA(plda, True, True, True, np.diag([1.0, 2, 3, 4]), 2.5, rng.normal(size=(4, 4)))
    return train[:5], {
        "plda": plda,
        "kaldi": dataclasses.replace(KaldiPLDA.from_plda(plda), length_mode="simple", use_counts=False),
        "fp": Calibrated(Pipeline(fast, steps), calibration),
        "afp": Pipeline(asymmetric.AsymmetricFullPosteriorPLDA(plda, 2), (DurationUncertainty(np.eye(4)[:, :2]),)),
        "naive": variants.NaivePLDA(plda),
        "oracle": variants.PriorFreePLDA(plda),
        "wpcml": WPCML.fit(train),
        "cosine-zt": Pipeline(ScoreNormalised.fit(Cosine(), train, "zt", 9), (transforms.centring(train),)),
    }


@settings(max_examples=3)
@given(st.integers(0, 99))
def test_every_backend_round_trips(tmp_path, seed):
    vectors, backends = build_backends(seed)
    for backend in backends.values():
        save_model(tmp_path / "model", backend)
        actual = load_model(Upload("model", (tmp_path / "model").read_bytes()))
        assert_allclose(actual.score(vectors, vectors), backend.score(vectors, vectors), atol=1e-12)


@pytest.mark.parametrize("method", ["s", "zt"])
@pytest.mark.parametrize("storage", ["diagonal", "full", "zero-order", "projected", "exact"])
def test_score_normalisation_is_saved_with_every_backend(tmp_path, method, storage):
    vectors, backends = build_backends(0)
    backends["wpcml"] = WPCML(np.diag([1.0, 2, 3, 4]))
    rng = np.random.default_rng(1)
    precisions = {
        "full": dense.random_precisions(rng, 20, 4),
        "zero-order": ZeroOrderStatistics(
            rng.uniform(0, 3, (20, 5)), PrecisionModel(rng.normal(size=(5, 2, 4)), np.eye(4))
        ),
    }.get(storage, rng.uniform(2, 9, (20, 4)))
    cohort = Embeddings(
        rng.normal(size=(20, 4)), speakers=np.arange(20) // 2, durations=rng.uniform(1, 9, 20), precisions=precisions
    )
    if storage in ("projected", "exact"):
        step = transforms.Affine(np.ones(4), rng.normal(size=(4, 4)))
        cohort = cohort.assume_exact() if storage == "exact" else transforms.LengthNormalisation()(step(cohort))
        backends = {"fp": FullPosteriorPLDA(backends["plda"])}
    for backend in backends.values():
        save_model(tmp_path / "model", normalised := ScoreNormalised.fit(backend, cohort, method, 9))
        actual = load_model(tmp_path / "model").score(vectors, vectors)
        assert_allclose(actual, normalised.score(vectors, vectors), atol=1e-9)


def test_a_version_1_cohort_can_be_saved_again(tmp_path):
    vectors, original = read_embeddings(VERSION_1 / "embeddings.npz"), load_model(VERSION_1 / "cosine-zt.npz")
    save_model(tmp_path / "model", original)
    assert_array_equal(load_model(tmp_path / "model").score(vectors, vectors), original.score(vectors, vectors))


def test_version_1_files_still_open_and_score_the_same():
    vectors = read_embeddings(VERSION_1 / "embeddings.npz")
    expected = json.loads((VERSION_1 / "scores.json").read_text())
    assert len(expected) == 8
    for name, scores in expected.items():
        assert_allclose(load_model(VERSION_1 / f"{name}.npz").score(vectors[:1], vectors)[0], scores, atol=1e-8)
    assert load_calibration(VERSION_1 / "fusion.npz").apply([[1.0], [10.0]]).tolist() == [2 + 30 - 1]


def test_every_model_class_and_field_is_in_the_schemas():
    actual = {}
    for module in pkgutil.walk_packages(explorer.models.__path__, "explorer.models."):
        for name, cls in inspect.getmembers(import_module(module.name), inspect.isclass):
            concrete = dataclasses.is_dataclass(cls) and not inspect.isabstract(cls) and name != "Wrapper"
            savable = issubclass(cls, Backend | transforms.Transform | Calibration | Fusion)
            if concrete and savable and cls.__module__ == module.name and name[0] != "_":
                actual[f"{module.name}.{name}"] = {field.name for field in dataclasses.fields(cls)}
    assert actual == {f"explorer.models.{kind.class_path}": set(kind.fields) for kind in SCHEMAS.values()}


@given(st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_calibrations_round_trip(tmp_path, systems, has_durations, seed):
    coefficients = np.random.default_rng(seed).normal(size=(systems + 1, 4 if has_durations else 1))
    original = (Calibration if systems == 1 else Fusion)(
        coefficients, np.array([[1.0, 2], [3, 4]]) if has_durations else None
    )
    save_calibration(tmp_path / "c", original)
    actual = load_calibration(tmp_path / "c")
    assert type(actual) is type(original)
    np.testing.assert_equal(vars(actual), vars(original))


def test_what_cannot_be_saved_is_rejected(tmp_path):
    class CustomCosine(Cosine):
        pass

    with pytest.raises(InputError, match="CustomCosine cannot be saved"):
        save_model(tmp_path / "m", CustomCosine())
    assert not list(tmp_path.iterdir())


def edit_model(name, old="", new="", **changes):
    arrays = dict(np.load(VERSION_1 / f"{name}.npz"))
    arrays["structure"] = str(arrays["structure"]).replace(old, new, 1)
    np.savez(file := io.BytesIO(), **arrays | changes)
    return Upload("model.npz", file.getvalue())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: edit_model("plda", '"plda"', '"collections.Counter"'), "kind must be one of .*'collections.Counter'"),
        (lambda: edit_model("plda", '"mean"', '"colour"'), "unknown field 'colour'"),
        (lambda: edit_model("plda", '"model.mean"', '"gone"'), "no array 'gone'"),
        (lambda: edit_model("plda", **{"model.mean": np.zeros(5)}), "does not fit"),
        (lambda: edit_model("plda", **{"model.mean": np.full(4, np.nan)}), "NaN"),
        (lambda: edit_model("plda", **{"model.residual_covariance": -np.eye(4)}), "positive definite"),
        (lambda: edit_model("plda", structure="[" * 100_000), "damaged"),
        (lambda: edit_model("plda", version=3), "Upgrade"),
        (lambda: edit_model("fp", "2.5", '"big"'), "kappa is not a valid number"),
        (lambda: edit_model("fp", **{"model.backend.steps.1.matrix": np.ones((3, 4))}), "gives 3 dimensions"),
        (lambda: edit_model("fp", **{"model.calibration.coefficients": np.ones((2, 1))}), "wrong shape"),
        (lambda: VERSION_1 / "embeddings.npz", "it is a 'plda-explorer embeddings' file"),
        (lambda: Upload("model.npz", b"a b target\n"), "neither a model"),
    ],
)
def test_damaged_models_are_rejected(source, message):
    with pytest.raises(InputError, match=message):
        load_model(source())


def count_outcomes(read, inputs):
    """How many inputs were read and how many rejected. Any exception but InputError fails the test."""
    rejected_count = 0
    for each in inputs:
        try:
            read(each)
        except InputError:
            rejected_count += 1
    return len(inputs) - rejected_count, rejected_count


def test_a_fuzzed_structure_is_rejected_unless_it_is_still_valid(mutations):
    original = str(np.load(VERSION_1 / "fp.npz")["structure"])
    vectors = read_embeddings(VERSION_1 / "embeddings.npz")

    def read(structure):
        model = load_model(edit_model("fp", structure=structure))
        assert json.loads(structure)["kind"] == "calibrated"
        assert np.isfinite(model.score(vectors, vectors)).all()

    read(original)
    read_count, rejected_count = count_outcomes(
        read, [text.decode("latin-1") for text in mutations(original.encode(), 300)]
    )
    assert read_count > 0 and rejected_count > 250


def test_kaldis_own_files(samples, tmp_path):
    binary, text = (read_kaldi_plda(samples / "kaldi" / name) for name in ("plda", "plda.txt"))
    for model in (binary, text):
        figures = [model.psi[0], model.psi[-1], model.mean[0], model.transform[0, 1]]
        assert_allclose(figures, [5.600419, 0.533966, -0.005615318, -8.340731], rtol=1e-6)
    write_kaldi_plda(tmp_path / "plda", binary)
    assert (tmp_path / "plda").read_bytes() == (samples / "kaldi/plda").read_bytes()


@given(st.integers(1, 5), st.booleans(), st.integers(0, 99))
def test_kaldi_models_round_trip_and_keep_our_scores(tmp_path, size, text, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size + 3))
    plda = PLDA(rng.normal(size=size), rng.normal(size=(size, max(1, size - 1))), root @ root.T)
    write_kaldi_plda(tmp_path / "plda", plda, text=text)
    actual, vectors = load_model(tmp_path / "plda"), Embeddings(rng.normal(size=(3, size)))
    assert_array_equal(actual.transform, KaldiPLDA.from_plda(plda).transform)
    for same in (actual.to_plda(), dataclasses.replace(actual, length_mode="none")):
        assert_allclose(same.score(vectors, vectors), plda.score(vectors, vectors), atol=1e-8)


@pytest.mark.parametrize("text", [False, True])
def test_fuzzed_kaldi_models_are_rejected_unless_still_valid(tmp_path, text, mutations):
    write_kaldi_plda(tmp_path / "plda", load_model(VERSION_1 / "kaldi.npz"), text=text)
    original = (tmp_path / "plda").read_bytes()

    def read(data):
        model = read_kaldi_plda(Upload("plda", data))
        assert np.isfinite(model.transform).all() and model.transform.shape == (4, 4)

    read(original)
    read_count, rejected_count = count_outcomes(read, list(mutations(original, 2000)))
    assert read_count > 50 and rejected_count > 1000
    for length in range(len(original) - 1):
        with pytest.raises(InputError):
            read_kaldi_plda(Upload("plda", original[:length]))


def test_a_kaldi_model_that_claims_a_huge_size():
    with pytest.raises(InputError, match="the model's mean is truncated"):
        read_kaldi_plda(Upload("plda", b"\0B<Plda> DV " + struct.pack("<bi", 4, 2**31 - 1)))
