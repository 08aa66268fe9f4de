import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explorer import Embeddings, evaluate
from explorer.datasets.own import OwnDataset
from explorer.errors import InputError, InputWarning
from explorer.evaluation.trial_matrix import TrialMatrix
from explorer.experiments import Experiment, fit_system
from explorer.files.embeddings import write_embeddings
from explorer.files.model import load_model
from explorer.models.calibrated import Calibrated
from explorer.models.normalisation import ScoreNormalised
from explorer.models.pipeline import get_innermost_backend

TRAIN = "train train.npz --utt2spk utt2spk --out model.npz"


def simulate(speakers=60, each=8, dimension=8, seed=0, understated=1.0):
    """Shorter vectors are noisier; their precisions claim ``understated`` times too little noise."""
    rng = np.random.default_rng(seed)
    labels = np.arange(speakers).repeat(each)
    seconds = np.exp(rng.uniform(-1, 4, len(labels)))
    variances = np.tile(3 / (seconds[:, None] + 1), dimension)
    means = rng.normal(size=(speakers, dimension))[labels] + rng.normal(0, np.sqrt(0.1 + variances))
    return Embeddings(means, speakers=labels, durations=seconds, precisions=understated / variances)


def save(embeddings):
    write_embeddings("train.npz", embeddings.replace(speakers=None))
    Path("utt2spk").write_text("".join(map("{} s{}\n".format, embeddings.ids, embeddings.speakers)))


def evaluate_on_new_speakers(**sizes):
    new = simulate(seed=1, **sizes)
    scores = load_model("model.npz").score(new, new)
    return evaluate(scores, new.speakers[:, None] == new.speakers, ~np.eye(len(new), dtype=bool))


@pytest.mark.parametrize("system", ["plda", "cosine-zt", "afp", "sub-ml", "wpcml-n --search --gamma 0.03"])
def test_each_family_trains_a_calibrated_model(run, system):
    save(simulate())
    run(f"{TRAIN} --system {system}")
    result = evaluate_on_new_speakers()
    assert result.eer < 0.25
    assert result.cllr < result.min_cllr + 0.08


def test_the_default_is_calibrated_shrinkage_reported_beside_cosine(run):
    save(simulate().replace(uncertainty=None, durations=None))
    printed = run(TRAIN).stdout
    result = evaluate_on_new_speakers()
    assert isinstance(load_model("model.npz"), Calibrated)
    assert result.cllr < result.min_cllr + 0.03
    assert re.search(r"within_shrinkage = [\d.]+, between_shrinkage = [\d.]+, fitted on held-out", printed)
    rows = dict(re.findall(r"^  (\S+) +EER +([\d.]+)%  minDCF [\d.]+  Cllr [\d.]+", printed, re.MULTILINE))
    assert list(rows) == ["plda-shrinkage", "cosine"]
    assert float(rows["plda-shrinkage"]) == pytest.approx(100 * result.eer, abs=3)
    assert "Recordings are unknown" in printed


@pytest.mark.parametrize("name", ["fp-gly", "fp-gly-joint", "plda-shrinkage", "wpcml-n", "cosine"])
def test_a_name_is_one_model_in_train_in_compare_and_in_python(run, name):
    experiment = Experiment(dataset=OwnDataset(simulate(speakers=45)))
    train, test = experiment.trainer.train, experiment.trials.test
    write_embeddings("train.npz", train)
    run(f"train train.npz --system {name} --no-calibrate --out model.npz")
    expected = experiment.backend(name).score(test, test)
    assert_allclose(load_model("model.npz").score(test, test), expected, atol=1e-9)
    assert_allclose(fit_system(name, train).score(test, test), expected, atol=1e-9)


def test_the_joint_basis_and_a_fitted_kappa_on_request(run):
    kappas = []
    for understated in (1, 8):
        save(simulate(understated=understated))
        printed = run(f"{TRAIN} --system fp-gly --basis joint --kappa fitted").stdout
        model = get_innermost_backend(load_model("model.npz"))
        assert model.reference_covariance is not None
        assert f"kappa = {model.kappa:g}, fitted" in printed
        kappas.append(model.kappa)
    assert kappas[1] > 3 * kappas[0]


def test_too_few_speakers_give_fixed_weights_and_no_calibration(run):
    save(simulate(speakers=5))
    printed = run(TRAIN).stdout
    assert "Using fixed weights: within_shrinkage = 0.5, between_shrinkage = 0.5" in printed
    assert "not calibrated" in printed
    assert not isinstance(load_model("model.npz"), Calibrated)
    for options in ("--system fp-gly --kappa fitted", "--calibrate"):
        with pytest.raises(InputError, match=r"held-out speakers needs 6 .* got 5"):
            run(f"{TRAIN} {options}")


def test_shrinkage_trains_on_fewer_vectors_than_plain_plda_needs(run):
    save(simulate(speakers=20, each=3, dimension=64))
    with pytest.raises(InputError, match="too few for 64 dimensions"):
        run(f"{TRAIN} --system plda")
    run(TRAIN)
    assert evaluate_on_new_speakers(dimension=64).eer < 0.05


@pytest.mark.parametrize("method", ["pca", "lda"])
def test_reduce_sets_the_dimension_of_the_model(run, method):
    save(simulate())
    run(f"{TRAIN} --reduce {method}:5")
    assert get_innermost_backend(load_model("model.npz")).dimension == 5
    assert evaluate_on_new_speakers().eer < 0.3


def test_score_normalisation_is_saved_inside_the_calibration(run):
    save(simulate())
    run(f"{TRAIN} --system cosine --cohort-top 50")
    normalised = load_model("model.npz").backend
    assert isinstance(normalised, ScoreNormalised)
    assert (normalised.method, normalised.top) == ("s", 50)
    result = evaluate_on_new_speakers()
    assert result.cllr < result.min_cllr + 0.05


def test_an_uncertainty_from_durations_is_explicit_and_tested_against_plda(run):
    save(simulate().replace(uncertainty=None))
    with pytest.raises(InputError, match=r"no uncertainty.*-duration"):
        run(f"{TRAIN} --system fp-gly")
    report = run(f"{TRAIN} --system fp-gly-duration").stdout
    for words in ("fitted from durations", "  plda ", "  fp-gly-duration ", "The change in EER from plda is"):
        assert words in report


def test_a_rank_that_the_speakers_cannot_support_is_lowered(run):
    save(simulate(speakers=5, each=10, dimension=20))
    with pytest.warns(InputWarning, match="rank 4"):
        run(f"{TRAIN} --system plda --rank 10")
    assert get_innermost_backend(load_model("model.npz")).rank == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TRAIN, "[Nn]o speaker has two"),
        ("train train.npz --out model.npz", "--utt2spk"),
        (f"{TRAIN} --kappa 2", "--kappa has no effect on plda-shrinkage"),
        (f"{TRAIN} --system cosine --rank 50", "--rank has no effect on cosine"),
        (f"{TRAIN} --system sub-ml --beta 2", "--beta has no effect on sub-ml"),
        (f"{TRAIN} --system plda --search", "--search has no effect on plda"),
        (f"{TRAIN} --system fp-y --basis joint", "--basis has no effect on fp-y"),
        (f"{TRAIN} --system magic", "no system 'magic'"),
        (f"{TRAIN} --reduce pca", r"--reduce must be pca:N\|lda:N or 'none'; got 'pca'"),
        (
            f"{TRAIN} --system fp-gly --kappa big",
            r"--kappa must be a number in \[0.001, 1,000\] or 'fitted'; got 'big'",
        ),
    ],
)
def test_an_error_leaves_the_earlier_model(run, options, message):
    save(simulate(each=1))
    Path("model.npz").write_text("earlier")
    with pytest.raises(InputError, match=message):
        run(options)
    assert Path("model.npz").read_text() == "earlier"


DEGENERATE = {
    "tiny": lambda x: x * 1e-30,
    "huge": lambda x: x * 1e30,
    "offset": lambda x: x + 1e9,
    "constant column": lambda x: np.where(np.arange(x.shape[1]) == 0, 3.0, x),
    "repeated columns": lambda x: np.hstack([x, x]),
}


@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.parametrize("system", ["plda-shrinkage", "plda", "wpcml-n"])
def test_degenerate_training_sets_give_a_model_that_verifies_speakers(run, case, system):
    train, new = (
        each.replace(means=DEGENERATE[case](each.means), uncertainty=None) for each in (simulate(), simulate(seed=1))
    )
    save(train)
    run(f"{TRAIN} --system {system}")
    scores = load_model("model.npz").score(new, new)
    assert evaluate(scores, new.speakers[:, None] == new.speakers, ~np.eye(len(new), dtype=bool)).eer < 0.25


def test_identical_training_vectors_are_rejected(run):
    save((vectors := simulate()).replace(means=np.ones_like(vectors.means)))
    with pytest.raises(InputError, match="zero length"):
        run(TRAIN)


def test_one_very_large_speaker_does_not_decide_the_default_model(run):
    small = simulate(each=4).replace(uncertainty=None)
    large = 2 + np.random.default_rng(2).normal(size=(3000, 8))
    save(Embeddings(np.vstack([small.means, large]), speakers=[*small.speakers, *["large"] * 3000]))
    run(TRAIN)
    result = evaluate_on_new_speakers()
    assert result.cllr < result.min_cllr + 0.06


def test_a_vector_listed_twice_makes_no_trial_with_itself():
    vectors = simulate(each=4)
    doubled = Embeddings(vectors.means.repeat(2, axis=0), speakers=vectors.speakers.repeat(2))
    trials = TrialMatrix.from_embeddings(doubled, doubled)
    assert np.count_nonzero(trials.is_target & trials.valid) == len(doubled) * 6


def test_the_cosine_baseline_is_not_reduced(run):
    save(simulate())
    full, reduced = (
        re.search(r"  cosine +EER +\S+", run(f"{TRAIN} {each}").stdout)[0] for each in ("", "--reduce lda:2")
    )
    assert reduced == full


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_the_default_metric_does_not_collapse_in_few_dimensions(run, dimension):
    save(simulate(dimension=dimension))
    run(f"{TRAIN} --system sub-ml-n")
    assert evaluate_on_new_speakers(dimension=dimension).eer < 0.4
    with pytest.raises(InputError, match=r"collapsed.*--gamma; got 0\.001"):
        run(f"{TRAIN} --system sub-ml-n --gamma 0.001")


def test_lda_beyond_the_speakers_is_rejected(run):
    save(simulate(speakers=5))
    with pytest.raises(InputError, match="at most lda:4 for 5 speakers"):
        run(f"{TRAIN} --reduce lda:6")
