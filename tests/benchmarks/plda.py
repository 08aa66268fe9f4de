"""PLDA against hyperion, SpeechBrain and Kaldi."""

import tempfile
from pathlib import Path

import numpy as np

from explorer import PLDA, Embeddings, evaluate
from explorer.files.embeddings import write_embeddings
from tests.benchmarks import inputs, peers
from tests.benchmarks.timing import Command, agreement, explorer_command, in_turn, report


def _speechbrain_vectors(module, means, labels):
    ids, unknown = np.array(inputs.names("vector", len(means)), object), np.full(len(means), None)
    models = ids if labels is None else labels.astype(object)
    return module.StatObject_SB(models, ids, unknown, unknown, np.ones((len(means), 1)), means)


def plda_training():
    truth = inputs.true_plda(400, 120)
    train = inputs.vectors(truth, 30_000, 3000, "train")
    means, labels = train.means, train.speakers.astype(int)
    hyperion, speechbrain = peers.hyperion("pdfs.plda.splda"), peers.speechbrain_plda()
    statistics = _speechbrain_vectors(speechbrain, means, train.speakers)

    def ours():
        return PLDA.fit(Embeddings(means, speakers=labels), rank=120, iterations=10)

    def with_hyperion():
        model = hyperion.SPLDA(y_dim=120)
        model.fit(means, labels, epochs=10)
        return model

    def with_speechbrain():
        model = speechbrain.PLDA(rank_f=120, nb_iter=10)
        model.plda(statistics)
        return model

    enrol, test = (inputs.vectors(truth, 2000, 200, side) for side in ("enrol", "test"))

    def same_error_rates(*models):
        # EM starts from a different point in each library, so the models are close, not equal.
        rates = [evaluate(model.score(enrol, test), enrol.speakers[:, None] == test.speakers).eer for model in models]
        agreement(*rates, 0.002, "EERs")
        return f"EER {100 * rates[0]:.2f} % / {100 * rates[1]:.2f} %"

    work = "PLDA training: 30,000 × 400, 3,000 speakers, rank 120, 10 iterations"
    own, other = in_turn(ours, with_hyperion)
    theirs = PLDA(other.output.mu, other.output.V.T, np.linalg.inv(other.output.W))
    report(work, "hyperion", own, other, same_error_rates(own.output, theirs), faster=2)
    own, other = in_turn(ours, with_speechbrain, budget=0)
    theirs = PLDA(other.output.mean, other.output.F, other.output.Sigma)
    report("the same", "SpeechBrain", own, other, same_error_rates(own.output, theirs), faster=2)


def plda_matrix():
    plda = inputs.true_plda(400, 120)
    enrol, test = (inputs.vectors(plda, 2000, 200, side).means for side in ("enrol", "test"))
    precision = np.linalg.inv(plda.residual_covariance)
    hyperion = peers.hyperion("pdfs.plda.splda").SPLDA(mu=plda.mean, V=plda.loading.T.copy(), W=precision)
    speechbrain = peers.speechbrain_plda()
    sides = [_speechbrain_vectors(speechbrain, side, None) for side in (enrol, test)]
    parameters = speechbrain.Ndx(), plda.mean, plda.loading, plda.residual_covariance
    rivals = {
        "hyperion": lambda: hyperion.llr_1vs1(enrol, test),
        "SpeechBrain": lambda: speechbrain.fast_PLDA_scoring(*sides, *parameters, check_missing=False).scoremat,
    }
    for work, name in zip(("PLDA 2,000 × 2,000 matrix, from raw vectors", "the same"), rivals, strict=True):
        own, other = in_turn(lambda: plda.score(Embeddings(enrol), Embeddings(test)), rivals[name], budget=2)
        report(work, name, own, other, agreement(own.output, other.output, 1e-8), faster=2)


def trial_files():
    trainer, scorer = peers.kaldi("ivector-compute-plda"), peers.kaldi("ivector-plda-scoring")
    for dimension in (400, 128):
        with tempfile.TemporaryDirectory() as name:
            _score_files(Path(name), dimension, trainer, scorer)


def _score_files(directory, dimension, trainer, scorer):
    truth, random = inputs.true_plda(dimension, 120), np.random.default_rng(0)
    sides = {side: inputs.vectors(truth, 2000, 500, side) for side in ("train", "enrol", "test")}
    for side, embeddings in sides.items():
        write_embeddings(directory / f"{side}.ark", embeddings)
    speakers = inputs.sets_of(sides["train"], 4)
    (directory / "spk2utt").write_text("".join(f"{name} {' '.join(ids)}\n" for name, ids in speakers.items()))
    model, enrol, test, trials = (directory / name for name in ("plda", "enrol.ark", "test.ark", "trials"))
    Command([trainer, "--num-em-iters=3", f"ark:{directory}/spk2utt", f"ark:{directory}/train.ark", model]).run()
    rows, columns = np.divmod(np.sort(random.choice(2000**2, 500_000, replace=False)), 2000)
    inputs.write_columns(
        trials, inputs.from_codes(rows, sides["enrol"].ids), inputs.from_codes(columns, sides["test"].ids)
    )
    own, other = in_turn(
        explorer_command(
            "score", model, "--enrol", enrol, "--test", test, "--trials", trials, "--out", directory / "ours"
        ),
        Command([scorer, model, f"ark:{enrol}", f"ark:{test}", trials, directory / "theirs"]),
    )
    agreed = agreement(*(inputs.read_last_column(directory / name) for name in ("ours", "theirs")), 1e-4)
    work = f"500,000 listed trials, M = {dimension}, file to file, whole process"
    report(work, "Kaldi's `ivector-plda-scoring`", own, other, agreed, faster=5 if dimension == 400 else 8)
