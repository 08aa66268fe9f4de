"""Small simulated files in the forms that users bring, to try the page with or to copy the layout of."""

from collections.abc import Iterable

import numpy as np

from explorer.arrays import Booleans, Floats, Texts
from explorer.datasets.duration import Duration
from explorer.datasets.simulator import SimulatedDataset
from explorer.experiments.experiment import Experiment
from explorer.files.source import Upload

#: The prefix of every example file name.
EXAMPLE_PREFIX = "simulated-"

_SIMULATOR = SimulatedDataset(dimension=30, rank=20, evaluation_speakers=40)
_DURATION = Duration(1, 15)


def make_example_embeddings() -> dict[str, Upload]:
    """Return the files ``vectors``, ``speakers``, ``durations``, ``genders`` and ``variances``."""
    cuts = _SIMULATOR.cuts("train", _DURATION, seed=0)
    assert not (cuts.speakers is None or cuts.durations is None or cuts.genders is None or cuts.uncertainty is None)
    ids, speakers = np.strings.replace(cuts.ids, "train-", "utt"), np.strings.replace(cuts.speakers, "train", "spk")
    variances = cuts.uncertainty.covariances().diagonal(axis1=1, axis2=2)
    return {
        "vectors": _make_vector_file("vectors.txt", ids, cuts.means),
        "speakers": _make_text_file("utt2spk", zip(ids, speakers, strict=True)),
        "durations": _make_text_file("utt2dur", zip(ids, cuts.durations, strict=True)),
        "genders": _make_text_file("spk2gender", dict(zip(speakers, cuts.genders, strict=True)).items()),
        "variances": _make_vector_file("variances.txt", ids, variances),
    }


def make_example_scores() -> dict[str, Upload]:
    """Return the files ``scores`` (cosines, which need calibrating), ``plda_scores`` and their ``key``."""
    experiment = Experiment(dataset=_SIMULATOR, duration=_DURATION)
    selected, key = _select_trials(experiment)
    return {
        role: _make_text_file(name, zip(key["enrol"], key["test"], experiment.scores(system)[selected], strict=True))
        for role, name, system in (("scores", "cosine.scores", "cosine-lda"), ("plda_scores", "plda.scores", "plda"))
    } | {"key": _make_table_file("key.txt", key)}


def make_example_protocol() -> dict[str, Upload]:
    """Return the files ``train``, ``enrol``, ``test``, ``trials`` and ``utt2spk``, as `open_protocol` names them."""
    experiment = Experiment(dataset=_SIMULATOR, duration=_DURATION)
    train, trials = _SIMULATOR.cuts("train", _DURATION, seed=0), experiment.trials
    assert train.speakers is not None
    parts = {"train": train, "enrol": trials.models.embeddings, "test": trials.test}
    return {role: _make_vector_file(f"{role}.txt", part.ids, part.means) for role, part in parts.items()} | {
        "trials": _make_table_file("trials.txt", _select_trials(experiment)[1]),
        "utt2spk": _make_text_file("utt2spk", zip(train.ids, train.speakers, strict=True)),
    }


def _select_trials(experiment: Experiment) -> tuple[Booleans, dict[str, Texts]]:
    """A mask of all target trials and a quarter of the others, and the columns of their key."""
    trials = experiment.trials
    assert trials.model_genders is not None
    selected = trials.valid & (trials.is_target | (np.random.default_rng(0).random(trials.valid.shape) < 0.25))
    rows, columns = selected.nonzero()
    return selected, {
        "enrol": trials.models.embeddings.ids[rows],
        "test": trials.test.ids[columns],
        "label": np.where(trials.is_target[selected], "target", "nontarget"),
        "gender": trials.model_genders[rows],
    }


def _make_vector_file(name: str, ids: Texts, vectors: Floats) -> Upload:
    return _make_text_file(name, ((id_, " [", *row, "]") for id_, row in zip(ids, vectors, strict=True)))


def _make_table_file(name: str, columns: dict[str, Texts]) -> Upload:
    return _make_text_file(name, [columns, *zip(*columns.values(), strict=True)])


def _make_text_file(name: str, rows: Iterable[Iterable[object]]) -> Upload:
    lines = (" ".join(f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows)
    return Upload(EXAMPLE_PREFIX + name, "".join(f"{line}\n" for line in lines).encode())
