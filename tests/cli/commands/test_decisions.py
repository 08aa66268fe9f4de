"""`verify`, and the open-set threshold and the accuracy of `identify`."""

import json
from pathlib import Path

import numpy as np
import pytest

from explorer import PLDA, Embeddings, InputError, read_embeddings, save_model, write_embeddings
from explorer.datasets.stored import get_data_directory
from explorer.experiments import Experiment
from explorer.models.calibrated import Calibrated
from explorer.models.calibration import Calibration

UNIT = PLDA([0.0], [[1.0]], [[1.0]])


@pytest.fixture(autouse=True)
def write_inputs(run):
    """The unit model scores a against b as 0.310508, and against c as -0.356159."""
    save_model("raw", UNIT)
    save_model("calibrated", Calibrated(UNIT, Calibration(np.array([[10.0], [1.0]]))))
    for name, text in {"a": "a [ 1 ]\n", "b": "b [ 1 ]\n", "c": "c [ -1 ]\n", "all": "a [ 1 ]\nc [ -1 ]\n"}.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("arguments", "llr", "prior", "is_same"),
    [
        ("a b", 4.10508, 0.5, True),
        ("a b --prior 0.01", 4.10508, 0.01, False),
        ("a c --embeddings all", -2.56159, 0.5, False),
        ("a c --prior 0.95", -2.56159, 0.95, True),
    ],
)
def test_verify_applies_bayes_rule(run, arguments, llr, prior, is_same):
    result = json.loads(run(f"verify calibrated {arguments} --json").stdout)
    posterior = prior * np.exp(llr) / (prior * np.exp(llr) + 1 - prior)
    assert (result["score"], result["posterior"]) == pytest.approx((llr, posterior), abs=1e-5)
    assert result["same_speaker"] is is_same
    printed = run(f"verify calibrated {arguments}").stdout
    assert f"Likelihood ratio: {np.exp(llr):.4g} " in printed
    assert f"Decision at prior {prior}" in printed
    assert printed.endswith("same speaker\n" if is_same else "different speakers\n")


@pytest.mark.parametrize("model", ["raw", "cosine", "calibrated --no-calibrate"])
def test_verify_never_calls_an_uncalibrated_score_a_likelihood_ratio(run, model):
    result = run(f"verify {model} a b")
    assert "not calibrated" in result.stdout and "No decision" in result.stdout
    assert "likelihood" not in result.output.lower()
    assert ("uncentred" in result.stderr) == (model == "cosine")
    assert run(f"verify {model} a b --threshold 0.3").stdout.endswith("same speaker\n")
    assert run(f"verify {model} a c --threshold 0.3").stdout.endswith("different speakers\n")
    with pytest.raises(InputError, match="not calibrated"):
        run(f"verify {model} a b --prior 0.5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a all", "all must hold one embedding; got 2"),
        ("a z --embeddings all", "'z' has no vector"),
        ("a b --prior 1", "--prior must lie between 0 and 1"),
        ("a b --prior 0.1 --threshold 2", "not both"),
    ],
)
def test_verify_rejects_invalid_input(run, arguments, message):
    with pytest.raises(InputError, match=message):
        run(f"verify calibrated {arguments}")


def test_verify_reads_one_dimensional_npy_files(run):
    np.save("x.npy", [1.0, 0.0])
    np.save("y.npy", [1.0, 1.0])
    assert "Score: 0.707107" in run("verify cosine x.npy y.npy").stdout


def test_verify_on_audio_equals_extracting_and_scoring(run):
    first, second = sorted((get_data_directory() / "clips").glob("*.opus"))[:2]
    save_model("model", backend := Experiment().backend("fp-gly"))
    run(f"extract {first} {second} --out both.npz")
    both = read_embeddings("both.npz")
    result = json.loads(run(f"verify model {first} {second} --json").stdout)
    assert result["score"] == pytest.approx(backend.score(both[0], both[1]).item(), abs=0.01)


@pytest.fixture
def identify(run):
    """By cosine, t0 is alice, t1 is bob but nearer to alice, and t2 and t3 are of an unknown speaker."""
    vectors = [[1, 0, 0, 0], [0, 1, 0, 0], [4, 3, 0, 0], [0.8, 0.6, 0, 0.1], [0, 0.28, 0.96, 0], [0, 0.96, 0.28, 0]]
    write_embeddings("all.ark", everything := Embeddings(vectors, ids=["e0", "e1", "t0", "t1", "t2", "t3"]))
    write_embeddings("test.ark", everything[2:])
    Path("map").write_text("A e0\nB e1\n")
    Path("utt2spk").write_text("e0 alice\ne1 bob\nt0 alice\nt1 bob\nt2 eve\nt3 eve\n")
    return lambda options: run(f"identify cosine --enrol all.ark --enrol-map map --test test.ark {options}")


def test_an_open_set_threshold_omits_candidates_and_marks_unknown_speakers(identify):
    lines = [line.split() for line in identify("--threshold 0.599").stdout.splitlines()]
    assert [" ".join(line[:3]) for line in lines] == ["t0 1 A", "t0 2 B", "t1 1 A", "t2 1 <unknown>", "t3 1 B"]
    assert float(lines[3][3]) == pytest.approx(0.28)


@pytest.mark.parametrize("test", ["test.ark", "all.ark"])
def test_accuracy_counts_known_and_unknown_speakers_but_no_enrolled_vector(identify, test):
    printed = identify(f"--test {test} --utt2spk utt2spk --threshold 0.5 --out best.csv").stdout.splitlines()
    assert printed == [
        "Accuracy: 50.00% (2 of 4 tests)",
        "Enrolled speakers identified: 50.00% (1 of 2 tests)",
        "Enrolled speakers among the top 2: 100.00% (2 of 2 tests)",
        "Unknown speakers rejected: 50.00% (1 of 2 tests)",
        *["Not counted: 2 test vectors that are themselves enrolled."] * (test == "all.ark"),
    ]
    assert Path("best.csv").read_text().startswith("test,rank,enrol,score\n")
    assert "Accuracy: 25.00%" in identify("--utt2spk utt2spk").stderr


def test_accuracy_is_not_computed_from_overlapping_vectors(identify, run):
    with pytest.raises(InputError, match="also in the cohort"):
        identify("--utt2spk utt2spk --cohort test.ark")
    with pytest.raises(InputError, match="Every test vector is itself enrolled"):
        run("identify cosine --enrol all.ark --test test.ark --utt2spk utt2spk")
    allowed = run("identify cosine --enrol all.ark --test test.ark --utt2spk utt2spk --allow-overlap")
    assert "Accuracy: 100.00%" in allowed.stderr
