"""The errors that keep `score`, `identify` and `export` from giving a wrong figure, and their overrides."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explorer import (
    PLDA,
    AsymmetricFullPosteriorPLDA,
    Embeddings,
    FullPosteriorPLDA,
    InputError,
    Pipeline,
    load_model,
    save_model,
    write_embeddings,
)
from explorer.errors import InputWarning
from explorer.files.model import save_calibration
from explorer.files.trials import list_scoring
from explorer.models.calibrated import Calibrated
from explorer.models.normalisation import ScoreNormalised
from explorer.models.transforms import Affine

SIDES = "--enrol eval.ark --test eval.ark --trials key --out scores"


def simulate(seed, speaker_count=30):
    rng, speakers = np.random.default_rng(seed), np.arange(speaker_count).repeat(6)
    means = rng.normal(size=(speaker_count, 8))[speakers] + rng.normal(0, 0.6, (len(speakers), 8))
    return Embeddings(means, ids=[f"u{row}" for row in range(len(means))], speakers=speakers)


TRAIN, EVAL, HELD_OUT = map(simulate, range(3))
MODEL = PLDA.fit(TRAIN)
CALIBRATED = Calibrated.fit(MODEL, HELD_OUT)
ROWS, COLUMNS = np.nonzero(np.arange(0, 180, 6)[:, None] != np.arange(180))
ROWS *= 6


def write_vectors(path, means, ids=EVAL.ids):
    write_embeddings(path, Embeddings(means, ids=ids))


def read_scores():
    return np.loadtxt("scores", usecols=2, ndmin=1)


@pytest.fixture(autouse=True)
def write_inputs(run):
    """The training set and the evaluation set share their ids, but no vector."""
    save_model("model", MODEL)
    save_model("calibrated", CALIBRATED)
    write_vectors("eval.ark", EVAL.means)
    write_vectors("train.ark", TRAIN.means)
    Path("key").write_text("".join(map("u{} u{} {}\n".format, ROWS, COLUMNS, ROWS // 6 == COLUMNS // 6)))


def test_equal_ids_and_vectors_on_both_sides_of_the_list_are_no_overlap(run):
    assert "not calibrated" in run(f"score model {SIDES} --cohort train.ark").stderr
    assert_allclose(read_scores(), ScoreNormalised.fit(MODEL, TRAIN).score(EVAL, EVAL)[ROWS, COLUMNS], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "trials", "message"),
    [
        ("model", "u0 u1 1\nu0 u7 0\nu5 u5 1\nu9 u9 1\n", "In 2 trials, first 'u5 u5', the enrolment contains"),
        ("cosine --test copy.txt", "u0 c1 1\nu0 c7 0\nu3 c3 1\n", "In 1 trial, first 'u3 c3'"),
        ("model --enrol-map map", "a u2 1\nb u1 0\nb u7 1\n", "In 1 trial, first 'b u7'"),
        ("model --test train.ark", "u0 u1 1\nu0 u7 0\n", r"test vector 'u1' \(and 1 other\) .* training set"),
        ("calibrated --enrol train.ark", "u0 u1 1\nu0 u7 0\n", "enrolment vector 'u0' is also in .* training set"),
        ("cosine --cohort copy.txt", "u0 u1 1\nu0 u7 0\n", "also in the cohort"),
        ("normalised", "u0 u1 1\nu0 u7 0\n", "also in the cohort"),
    ],
)
def test_overlap_is_rejected_in_a_labelled_list_only(run, monkeypatch, options, trials, message):
    monkeypatch.setattr(list_scoring, "_BLOCK_TRIALS", 2)
    save_model("normalised", ScoreNormalised.fit(MODEL, EVAL))
    lines = (f"c{row} [ {' '.join(f'{value:.6g}' for value in vector)} ]\n" for row, vector in enumerate(EVAL.means))
    Path("copy.txt").write_text("".join(lines))
    Path("map").write_text("a u0 u1\nb u6 u7 u8\n")
    Path("key").write_text(trials)
    with pytest.raises(InputError, match=f"{message}.*--allow-overlap"):
        run(f"score {SIDES} {options}")
    assert not Path("scores").exists()
    run(f"score {SIDES} {options} --allow-overlap")
    allowed = read_scores()
    Path("key").write_text(trials.replace(" 1\n", "\n").replace(" 0\n", "\n"))
    run(f"score {SIDES} {options}")
    assert_allclose(read_scores(), allowed)


def test_training_vectors_that_the_list_does_not_use_are_no_overlap(run):
    write_vectors("eval.ark", np.vstack([EVAL.means, TRAIN.means]), [f"u{row}" for row in range(360)])
    run(f"score model {SIDES}")
    assert_allclose(read_scores(), MODEL.score(EVAL, EVAL)[ROWS, COLUMNS], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "missing"),
    [
        ("fp --test eval.npz", "eval.ark.*--enrol-variances"),
        ("fp --enrol eval.npz", "eval.ark.*--test-variances"),
        ("afp", "eval.ark.*--test-variances"),
        ("fp --enrol eval.npz --test eval.npz --cohort train.ark", "train.ark.*--cohort-variances"),
    ],
)
def test_fp_plda_rejects_embeddings_without_uncertainty(run, options, missing):
    save_model("fp", FullPosteriorPLDA(MODEL))
    save_model("afp", AsymmetricFullPosteriorPLDA(MODEL))
    write_embeddings("eval.npz", Embeddings(EVAL.means, ids=EVAL.ids, precisions=np.full((180, 8), 1e12)))
    with pytest.raises(InputError, match=f"uncertainty.*{missing}.*--allow-mismatch"):
        run(f"score {SIDES} {options}")
    run(f"score {SIDES} {options} --allow-mismatch")
    expected = ScoreNormalised.fit(MODEL, TRAIN) if "cohort" in options else MODEL
    assert_allclose(read_scores(), expected.score(EVAL, EVAL)[ROWS, COLUMNS], atol=1e-4)


def test_embeddings_of_another_extractor_are_rejected(run):
    save_model("model", PLDA.fit(TRAIN.replace(extractor="first")))
    write_embeddings("first.npz", EVAL.replace(extractor="first"))
    write_embeddings("second.npz", EVAL.replace(extractor="second"))
    for options in ("model --enrol second.npz --test second.npz", "cosine --enrol first.npz --cohort second.npz"):
        with pytest.raises(InputError, match=r"got first for .*, and second for second\.npz"):
            run(f"score {SIDES} {options}")


def test_a_calibration_is_applied_only_to_scores_like_those_of_its_fit(run):
    save_calibration("calibration", CALIBRATED.calibration)
    save_model("adapted", Pipeline(CALIBRATED, (Affine(np.zeros(8)),)))
    write_vectors("scaled.ark", 10 * EVAL.means)
    for options in ("calibrated", "adapted", "model --calibration calibration"):
        assert "are calibrated log-likelihood ratios" in run(f"score {SIDES} {options}").stderr
        assert_allclose(read_scores(), CALIBRATED.score(EVAL, EVAL)[ROWS, COLUMNS], atol=1e-4)
    scaled = "--enrol scaled.ark --test scaled.ark"
    for command in (
        f"score {SIDES} cosine --calibration calibration",
        f"score {SIDES} calibrated {scaled}",
        f"score {SIDES} adapted {scaled}",
        f"identify calibrated {scaled} --out scores",
    ):
        Path("scores").unlink()
        with pytest.raises(InputError, match=r"calibration.*--allow-mismatch"):
            run(command)
        assert not Path("scores").exists()
        run(f"{command} --allow-mismatch")


def test_a_cohort_never_cancels_a_requested_calibration(run):
    with pytest.raises(InputError, match=r"cancel the calibration.*--no-calibrate"):
        run(f"score calibrated {SIDES} --cohort train.ark")
    save_model("default", replace(CALIBRATED, is_optional=True))
    for model in ("calibrated --no-calibrate", "default"):
        assert "not the model's log-likelihood ratios" in run(f"score {model} {SIDES} --cohort train.ark").stderr
        assert_allclose(read_scores(), ScoreNormalised.fit(MODEL, TRAIN).score(EVAL, EVAL)[ROWS, COLUMNS], atol=1e-4)


def test_export_never_drops_a_requested_calibration_or_a_normalisation(run):
    save_model("normalised", ScoreNormalised.fit(MODEL, TRAIN))
    for model, message in (("calibrated", "calibration.*LLR = .*--no-calibrate"), ("normalised", "normalisation")):
        with pytest.raises(InputError, match=message):
            run(f"export {model} --out plda")
    assert not Path("plda").exists()
    assert "uncalibrated" in run("export calibrated --out plda --no-calibrate").stderr
    dense_scores = load_model("plda").to_plda().score(EVAL, EVAL)
    assert_allclose(dense_scores, MODEL.score(EVAL, EVAL), atol=1e-8)


def test_an_exported_default_model_and_its_formula_give_the_scores_of_the_model(run):
    write_embeddings("train.npz", TRAIN)
    run("train train.npz --out default")
    with pytest.warns(InputWarning, match="convert --preprocess"):
        exported = run("export default --out plda")
    assert "uncalibrated" in exported.stderr
    slope, offset = map(float, exported.stdout.partition("LLR =")[2].split("* score"))
    run("convert eval.ark --preprocess default --out ready.scp")
    run(f"score plda {SIDES} --length-norm none --enrol ready.scp --test ready.scp")
    kaldi_scores = read_scores()
    run(f"score default {SIDES}")
    assert_allclose(slope * kaldi_scores + offset, read_scores(), atol=1e-4)
    run(f"score default {SIDES} --no-calibrate")
    assert_allclose(kaldi_scores, read_scores(), atol=1e-4)


def test_the_word_cosine_is_described_as_uncentred(run):
    for command in (f"score {{}} {SIDES}", "identify {} --enrol eval.ark --test eval.ark"):
        assert "bare, uncentred cosine" in run(command.format("cosine")).stderr
        assert "cosine" not in run(command.format("model")).stderr
