import io

import numpy as np
import pytest
import soundfile

from explorer.datasets.dataset import Dataset
from explorer.datasets.stored import bundled
from explorer.errors import InputError
from explorer.evaluation import evaluate
from explorer.experiments import Experiment
from explorer.experiments.two_recordings import STEPS, SYSTEMS, DurationCalibratedScorer, hear
from explorer.speech import Clip


class TrainingOnly(Dataset):
    label, conditions = "training speakers", bundled().conditions

    def cuts(self, part, duration, seed, condition=None):
        assert part == "train"
        return bundled().cuts(part, duration, seed, condition)


def test_the_calibration_never_uses_an_evaluation_speaker():
    blind = DurationCalibratedScorer.fit(Experiment(dataset=TrainingOnly()), "plda")
    assert blind.grid == pytest.approx(DurationCalibratedScorer.from_name("plda").grid)


@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.parametrize("seconds", [(1, 1), (10, 3)])
@pytest.mark.parametrize("condition", ["clean", "room", "telephone"])
def test_ratios_and_margins_hold_for_evaluation_speakers(name, seconds, condition):
    trials = Experiment(enrol_duration=seconds[0], test_duration=seconds[1], test_condition=condition).trials
    enrol, test = trials.models.embeddings, trials.test
    starts = [np.unique(side.recordings, return_index=True)[1] for side in (enrol, test)]
    rows, columns = (grid.ravel() for grid in np.meshgrid(*starts))
    is_target = trials.is_target[rows, columns]
    kept = trials.valid[rows, columns] & (is_target | (np.arange(len(rows)) % 23 == 0))
    rows, columns, is_target = rows[kept], columns[kept], is_target[kept]

    def score(shift):
        sides = (enrol[rows + shift], test[columns + shift])
        return DurationCalibratedScorer.from_name(name).ratios(
            *(side.replace(ids=np.arange(len(rows)).astype(str)) for side in sides)
        )

    (ratios, margins), (again, _) = score(0), score(1)
    result = evaluate(ratios, is_target)
    assert result.cllr < result.min_cllr + 0.12
    assert 0.8 < np.mean(np.abs(ratios - again) / 2**0.5 < margins) < 0.97


def test_more_speech_gives_less_uncertainty_and_the_order_does_not_matter(samples):
    first, same, other = (
        Clip(samples / "audio" / name)
        for name in ("2412-153948-0000.flac", "2412-153948-0001.flac", "ES2011a.Headset-0-40s-46s.wav")
    )
    one, two, swapped = hear(first, same), hear(first, other), hear(other, first)
    assert two.seconds[:, -1].tolist() == list(two.voiced_seconds) and two.seconds[0, 0] == STEPS[0]
    assert (np.diff(one.variances) < 0).all() and (one.variances < 1).all()
    for name in SYSTEMS:
        assert one.probabilities(name)[-1] > 0.99 > 0.01 > two.probabilities(name)[-1]
        assert one.ratios[name][-1] > one.ratios[name][0] + one.margins[name][-1]
        assert swapped.ratios[name] == pytest.approx(two.ratios[name], abs=1e-4)


def make_noise(seconds, name):
    soundfile.write(
        file := io.BytesIO(),
        np.random.default_rng(0).normal(0, 0.1, n := int(8000 * seconds)) * (1.3 + np.sin(np.arange(n) * 25 / 8000)),
        8000,
        format="WAV",
    )
    return Clip(file, name)


def test_too_little_speech_is_rejected_and_too_much_is_cut():
    with pytest.raises(InputError, match=r"'blip' holds 0\.2\d s of speech"):
        hear(make_noise(2, "fine"), make_noise(0.3, "blip"))
    assert hear(make_noise(35, "long"), make_noise(1, "short")).seconds[0].tolist() == list(STEPS)
