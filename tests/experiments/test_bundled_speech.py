"""What the back ends must achieve on the real speech."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from explorer import evaluate, read_embeddings
from explorer.datasets.corpus import group_recordings
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.experiments import Experiment
from explorer.experiments.comparison import collect_notes
from explorer.experiments.metric_view import get_regularisation_notes
from explorer.experiments.provisional import get_provisional_evaluation
from explorer.experiments.settings import SETTINGS
from explorer.experiments.tuning import train_system
from explorer.files.audio_directory import read_audio_directory
from explorer.systems import SYSTEM_NAMES
from explorer.systems.held_out import HeldOut
from explorer.systems.search import search_metric

LONG_TELEPHONE = {"duration": 30, "condition": "telephone"}


def get_eer(name, **settings):
    return Experiment(**settings).evaluation(name).eer


def test_no_trial_lies_within_a_recording_or_uses_a_training_speaker():
    experiment = Experiment(test_condition="telephone")
    trials = experiment.trials
    enrol = trials.models.embeddings
    assert np.array_equal(trials.valid, enrol.recordings[:, None] != trials.test.recordings)
    assert np.array_equal(trials.is_target, enrol.speakers[:, None] == trials.test.speakers)
    assert not trials.valid.all()
    evaluated = {*enrol.speakers, *trials.test.speakers}
    assert not evaluated & set(experiment.trainer.train.source_speakers)
    for fold in experiment.held_out.folds:
        held_out = {*fold.trials.test.speakers, *fold.trials.models.embeddings.speakers}
        assert not held_out & (evaluated | set(fold.trainer.train.source_speakers))


def test_plda_is_accurate_on_long_cuts():
    assert get_eer("plda", duration=30) < 0.03


def test_plda_compensates_for_the_channels_that_it_was_trained_on():
    eer = get_eer("plda", test_condition="telephone")
    assert eer <= 0.7 * get_eer("cosine", test_condition="telephone")
    assert get_eer("plda", test_condition="telephone", train_condition="clean") >= 1.5 * eer


@pytest.mark.parametrize(("duration", "min_gain"), [("1:10", 0.1), ("1", 0.06)])
def test_the_joint_basis_keeps_the_gain_of_exact_scoring(duration, min_gain):
    plda, exact, joint = (get_eer(name, duration=duration) for name in ("plda", "fp", "fp-gly-joint"))
    assert plda - joint >= max(min_gain * plda, 0.9 * (plda - exact))


def test_a_fitted_kappa_calibrates_the_scores():
    fitted, unit = (Experiment(kappa=kappa).evaluation("fp-gly-joint") for kappa in ("fitted", 1))
    assert fitted.cllr < min(fitted.min_cllr + 0.15, unit.cllr)


@pytest.mark.parametrize("name", ["beta", "gamma"])
def test_each_metric_slider_changes_the_result(name):
    assert get_eer("wpcml-n", **{name: SETTINGS[name].stops[0]}) >= 1.1 * get_eer("wpcml-n")


def test_the_default_experiment_has_no_caveat():
    assert collect_notes(Experiment()) + get_regularisation_notes(Experiment()) == []


def test_the_learned_metric_helps_long_telephone_speech():
    assert get_eer("wpcml-n", **LONG_TELEPHONE) <= 0.92 * get_eer("wpcml-n", gamma=1, **LONG_TELEPHONE)
    eers = [get_eer(name, **LONG_TELEPHONE) for name in ("sub-ml", "sub-ml-n", "wpcml", "wpcml-n")]
    assert np.diff(np.sort(eers)).min() > 0.001


def test_the_default_beta_and_gamma_are_near_the_held_out_optimum():
    experiment = Experiment()
    recipe = experiment.recipe("wpcml-n")
    assert recipe.gamma == experiment.replace(gamma="auto").recipe("wpcml-n").gamma
    gammas = (recipe.gamma, 2 * recipe.gamma, 1)
    default, optimum, identity = search_metric(
        HeldOut.from_trainer(experiment.trainer), "nearest", recipe, [recipe.beta], gammas
    ).min_cllrs[0]
    assert default < min(1.01 * optimum, 0.96 * identity)


@pytest.mark.parametrize("condition", ["all", "clean"])
def test_every_training_duration_gives_a_result(condition):
    for seconds in (*SETTINGS["train_duration"].stops, "whole"):
        experiment = Experiment(train_duration=seconds, train_condition=condition, max_trials=40_000)
        assert experiment.evaluation("plda").eer < 0.25, seconds
        assert experiment.evaluation("cosine-lda").eer < 0.25, seconds


def test_files_of_one_second_have_the_error_rate_of_the_stored_cuts(shared, cli, tmp_path):
    """The files are the first seconds of each recording's utterances, so they share no code with the stored cuts."""
    for label, utterances in group_recordings(read_audio_directory(shared / "librispeech" / "eval")).items():
        directory = tmp_path / "audio" / utterances[0].speaker / label.replace("/", "-")
        directory.mkdir(parents=True)
        pieces = [
            piece
            for each in [each for each in utterances[:5] if each.clip.probe()[0] > 2.5][:4]
            for piece in np.array_split(replace(each.clip, end=2.5).samples(16000), [8000, 24000, 40000])[1:3]
        ]
        for index, piece in enumerate(piece for piece in pieces if len(piece) == 16000):
            soundfile.write(directory / f"{index}.wav", piece, 16000)
    cli("extract", tmp_path / "audio", "--out", tmp_path / "vectors.npz", "--skip-unreadable")
    vectors, experiment = read_embeddings(tmp_path / "vectors.npz"), Experiment(duration=1)
    trials = TrialMatrix.from_embeddings(vectors, vectors)
    for name in ("plda", "fp-gly-joint"):
        eer = trials.evaluate(trials.score(experiment.backend(name))).eer
        print(name, len(vectors), eer, experiment.evaluation(name).eer)
        assert eer == pytest.approx(experiment.evaluation(name).eer, rel=0.1)


def test_the_default_model_beats_cosine_on_neural_embeddings_and_is_calibrated():
    base = Experiment(data="neural")
    backend = train_system("plda-shrinkage", base.trainer.train).backend
    experiments = [
        base.replace(duration=seconds, condition=each) for seconds in (1, 2, 5, 10) for each in base.dataset.conditions
    ]
    labels = np.concatenate([each.trials.is_target[each.trials.valid] for each in experiments])
    default, cosine = (
        evaluate(np.concatenate([each.trials.score(model)[each.trials.valid] for each in experiments]), labels)
        for model in (backend, base.backend("cosine"))
    )
    assert default.eer <= 0.85 * cosine.eer
    assert default.cllr <= default.min_cllr + 0.08


def test_the_switches_use_durations_on_neural_embeddings():
    experiment = Experiment(data="neural", basis="joint")
    assert experiment.settings.system_names == ("cosine", "plda", "plda-shrinkage", "fp-gly-joint-duration")
    assert experiment.evaluation("fp-gly-joint-duration").eer < 0.07


@pytest.mark.parametrize("name", ["plda", "fp-gly-joint", "wpcml-n", "cosine-zt", "afp"])
def test_float32_moves_the_eer_by_under_a_hundredth_of_a_point(name):
    experiment = Experiment()
    trials = experiment.trials
    scores = experiment.backend(name).score(trials.models.embeddings, trials.test, dtype=np.float32)
    assert trials.evaluate(scores).eer == pytest.approx(experiment.evaluation(name).eer, abs=1e-4)


@pytest.mark.parametrize("name", [name for name in SYSTEM_NAMES if name not in ("oracle", "fp-trained")])
def test_every_system_verifies_speakers(name):
    assert Experiment(train_duration=30, train_condition="clean").provisional(name).eer < 0.2


def test_each_switch_saves_the_memory_that_it_should():
    measured = {name: Experiment().measurement(name) for name in ("plda", "fp", "fp-g", "fp-y")}
    assert [each.bytes_per_posterior // 8 for each in measured.values()] == [100, 100 + 5050, 200, 100 + 5050]
    assert [each.bytes_per_model // 8 for each in measured.values()] == [104, 101 * 102 // 2, 101 * 102 // 2, 201]


def test_a_provisional_metric_is_close_to_the_exact_one_and_is_used_only_until_that_is_trained():
    experiment = Experiment(beta=3.7)
    provisional, is_provisional = get_provisional_evaluation(experiment, "wpcml-n")
    exact = experiment.evaluation("wpcml-n")
    assert is_provisional and provisional.eer != exact.eer
    assert provisional.eer == pytest.approx(exact.eer, rel=0.02)
    assert not get_provisional_evaluation(experiment.replace(duration=3), "wpcml-n")[1]
